// Lets one source compile as OpenCL C (for SPIR-V, or by the driver) and as C (for PTX and AMD code objects).
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

// The language decides, not the target: a GPU's own OpenCL compiler also defines __NVPTX__ or __AMDGCN__.
#if !defined(__OPENCL_VERSION__) && !defined(__OPENCL_C_VERSION__)
#define AS_C
#define KERNEL __attribute__((device_kernel)) void
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))
#define GROUP_ARRAY(name, count) static LOCAL u32 name[count] __attribute__((loader_uninitialized))
#define REQUIRED_GROUP(x, y, z)
#ifdef __NVPTX__
#define BARRIER() __syncthreads()
#define REGISTER(name, axis) BY_AXIS(__nvvm_read_ptx_sreg_##name, axis)
#define LOCAL_ID(axis) REGISTER(tid, axis)
#define LOCAL_SIZE(axis) REGISTER(ntid, axis)
#define GROUP_ID(axis) REGISTER(ctaid, axis)
#define GROUP_COUNT(axis) REGISTER(nctaid, axis)
#else
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#define BARRIER() (FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE))
#define LOCAL_ID(axis) BY_AXIS(__builtin_amdgcn_workitem_id, axis)
#define LOCAL_SIZE(axis) BY_AXIS(__builtin_amdgcn_workgroup_size, axis)
#define GROUP_ID(axis) BY_AXIS(__builtin_amdgcn_workgroup_id, axis)
#define GROUP_COUNT(axis) (BY_AXIS(__builtin_amdgcn_grid_size, axis) / LOCAL_SIZE(axis))
#endif
#define BY_AXIS(stem, axis) ((u32)(axis == 0 ? stem##_x() : axis == 1 ? stem##_y() : stem##_z()))
#define GLOBAL_ID(axis) ((u64)GROUP_ID(axis) * LOCAL_SIZE(axis) + LOCAL_ID(axis))

// DPC++ passes a local argument as a byte offset into dynamic shared memory.
extern LOCAL u8 dynamic_local[] __attribute__((aligned(16)));
#define LOCAL_ARGUMENT(type, name) u32 name
#define LOCAL_POINTER(type, name) ((LOCAL type *)(dynamic_local + name))
#else
#define KERNEL kernel void
#define GLOBAL global
#define LOCAL local
#define GROUP_ARRAY(name, count) local u32 name[count]
#define REQUIRED_GROUP(x, y, z) __attribute__((reqd_work_group_size(x, y, z)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ID(axis) ((u32)get_local_id(axis))
#define LOCAL_SIZE(axis) ((u32)get_local_size(axis))
#define GROUP_COUNT(axis) ((u32)get_num_groups(axis))
#define GLOBAL_ID(axis) ((u64)get_global_id(axis))
#define LOCAL_ARGUMENT(type, name) local type *name
#define LOCAL_POINTER(type, name) name
#endif

// Order-sensitive: folding two values in the other order gives another result. The host has the same function.
#define MIX(state, value) (((state) ^ (value)) * 16777619u + 1u)
