// What only NVIDIA's GPUs have: cuBLAS between SYCL kernels, CUDA IPC, clusters and tensor cores.
#include "../ipc.hpp"

#include <sycl/ext/oneapi/experimental/cluster_group_prop.hpp>

#include <functional>
#include <span>

constexpr auto kCuda = sycl::backend::ext_oneapi_cuda;

void needsNvidia(sycl::queue &q) { skipUnless(isDrivenThroughCuda(q), "the device is not driven through CUDA"); }

constexpr int kSide = 32, kCells = kSide * kSide;

// Puts on `stream` work that writes `to` from `from`.
using NativeWork = std::function<void(void *stream, float *to, float *from)>;

// Each round is a burst that adds to x, native work that makes y = factor * x, and a burst that adds y to the sum.
void betweenBatches(sycl::queue &q, bool asCommand, float factor, const NativeWork &work) {
  const int rounds = 4, burst = kSimulated ? 100 : 1000;
  const std::vector<float> zeros(kCells);
  Memory<float> x(q, zeros), y(q, zeros), sum(q, zeros);
  const size_t touched = kSimulated ? kSide : kCells;
  auto addTo = [&](float *to, float *from) {
    for (int i = 0; i < burst; ++i)
      q.parallel_for(touched, [=](size_t cell) { to[cell] += from ? (i == burst - 1) * from[cell] : 1 + cell % 3; });
  };
  for (int round = 0; round < rounds; ++round) {
    addTo(x.get(), nullptr);
    q.submit([&](sycl::handler &h) {
      auto call = [&, asCommand](sycl::interop_handle handle) {
        void *stream = handle.get_native_queue<kCuda>(), *context = nullptr;
        callDriver(kDriver, "cuStreamGetCtx", stream, &context);
        callDriver(kDriver, "cuCtxSetCurrent", context);
        work(stream, y.get(), x.get());
        if (!asCommand)
          callDriver(kDriver, "cuStreamSynchronize", stream);
      };
      asCommand ? h.ext_codeplay_enqueue_native_command(call) : h.host_task(call);
    });
    addTo(sum.get(), y.get());
  }
  q.wait_and_throw();
  const float total = factor * burst * rounds * (rounds + 1) / 2;
  checkEach(sum.read(), [&](size_t cell) { return cell < touched ? total * (1 + cell % 3) : 0; }, "the sum");
}

template <bool kAsCommand> void driverCopy(sycl::queue &q) {
  skipUnless(isCuda(q), "the queue has no CUDA stream");
  betweenBatches(q, kAsCommand, 1, [](void *stream, float *to, float *from) {
    callDriver(kDriver, "cuMemcpyAsync", to, from, kCells * sizeof(float), stream);
  });
}

const char *findCublas() {
  for (const char *name : {"libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"})
    if (dlopen(name, RTLD_NOW))
      return name;
  throw Skipped{"libcublas is neither on the library path nor in /usr/local/cuda"};
}

template <bool kAsCommand> void cublas(sycl::queue &q) {
  skipUnless(isCuda(q), "the queue has no CUDA stream");
  skipUnless(!kSimulated, "cuBLAS needs a real GPU");
  const char *library = findCublas();
  std::vector<float> diagonal(kCells);
  for (int i = 0; i < kSide; ++i) diagonal[i * kSide + i] = 3;
  Memory<float> triple(q, diagonal);
  void *blas = nullptr;
  betweenBatches(q, kAsCommand, 3, [&](void *stream, float *to, float *from) {
    constexpr int kAsItIs = 0;
    const float one = 1, zero = 0;
    if (!blas)
      callDriver(library, "cublasCreate_v2", &blas);
    callDriver(library, "cublasSetStream_v2", blas, stream);
    callDriver(library, "cublasSgemm_v2", blas, kAsItIs, kAsItIs, kSide, kSide, kSide, &one, from, kSide, triple.get(),
               kSide, &zero, to, kSide);
  });
  callDriver(library, "cublasDestroy_v2", blas);
}

// CUipcMemHandle.
struct IpcHandle {
  unsigned char bytes[64];
};

// As GPU-aware MPI does it: with the driver's own calls, on a pointer from sycl::malloc_device.
void anotherProcessOpensPooledMemory(sycl::queue &q) {
  needsNvidia(q);
  for (size_t count : {kShownItems, size_t(2) << 20}) {
    // A large block is kept only the second time.
    Memory<int>(q, count).get();
    const int *earlier = Memory<int>(q, count).get();
    Memory<int> neighbour(q, std::vector<int>(count / 2, -1)), shared(q, std::vector<int>(count, 40));
    CHECK(shared.get() == earlier, "the block did not come from the pool");
    IpcHandle handle;
    callDriver(kDriver, "cuIpcGetMemHandle", &handle, shared.get());
    sendHandle("opens_a_handle", &handle, sizeof handle);
    checkEach(shared.read(), [](size_t i) { return i < kShownItems ? 80 + int(i) : 40; }, "the shared memory");
    checkEach(neighbour.read(), [](size_t) { return -1; }, "its neighbour");
  }
}

void childOpensAHandle(sycl::queue &q) {
  IpcHandle handle;
  std::ranges::copy(receivedHandle(), handle.bytes);
  Counter makesTheContextCurrent(q);
  int *items = nullptr;
  callDriver(kDriver, "cuIpcOpenMemHandle_v2", &items, handle, 1u);
  q.parallel_for(kShownItems, DoubleAndCount{items}).wait_and_throw();
  callDriver(kDriver, "cuIpcCloseMemHandle", items);
}

constexpr const char *kAddOne = R"(.version 7.0
.target sm_50
.address_size 64
.visible .entry add_one(.param .u64 counter) {
  .reg .u64 %p;
  .reg .u32 %v;
  ld.param.u64 %p, [counter];
  ld.global.u32 %v, [%p];
  add.u32 %v, %v, 1;
  st.global.u32 [%p], %v;
  ret;
})";

// The caller's module, function, stream and event go with their wrappers only if they were handed over.
void nativeObjectsKeepTheirOwners(sycl::queue &q) {
  skipUnless(isCuda(q), "the queue has no CUDA objects");
  constexpr int kBurst = 500;
  UrContext ur;
  Counter counter(q);
  auto *live = reinterpret_cast<uint64_t (*)(const char *)>(dlsym(dlopen(kDriver, RTLD_NOW), "uroxFakeLiveObjects"));
  for (bool owned : {false, true}) {
    void *module, *function, *stream, *marker;
    callDriver(kDriver, "cuModuleLoadData", &module, kAddOne);
    callDriver(kDriver, "cuModuleGetFunction", &function, module, "add_one");
    callDriver(kDriver, "cuStreamCreate", &stream, 1u);
    callDriver(kDriver, "cuEventCreate", &marker, 0u);
    const ur_program_native_properties_t ofProgram{UR_STRUCTURE_TYPE_PROGRAM_NATIVE_PROPERTIES, nullptr, owned};
    const ur_queue_native_properties_t ofQueue{UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES, nullptr, owned};
    const ur_event_native_properties_t ofEvent{UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES, nullptr, owned};
    void *program, *kernel, *queue, *event;
    callDriver(kLoader, "urProgramCreateWithNativeHandle", module, ur.context, &ofProgram, &program);
    callDriver(kLoader, "urKernelCreateWithNativeHandle", function, ur.context, program, nullptr, &kernel);
    callDriver(kLoader, "urQueueCreateWithNativeHandle", stream, ur.context, ur.device, &ofQueue, &queue);
    callDriver(kLoader, "urEventCreateWithNativeHandle", marker, ur.context, &ofEvent, &event);
    callDriver(kLoader, "urKernelSetArgPointer", kernel, 0u, nullptr, counter.get());
    const size_t one = 1;
    for (int i = 0; i < kBurst; ++i)
      callDriver(kLoader, "urEnqueueKernelLaunch", queue, kernel, 1u, nullptr, &one, nullptr, 0u, nullptr, 0u, nullptr,
                 nullptr);
    callDriver(kLoader, "urQueueFinish", queue);
    auto count = [&] { return live ? live("module") + live("stream") : 0; };
    const uint64_t before = count(), eventsBefore = live ? live("event") : 0;
    callDriver(kLoader, "urEventRelease", event);
    CHECK(!live || live("event") == eventsBefore - owned);
    callDriver(kLoader, "urQueueRelease", queue);
    callDriver(kLoader, "urKernelRelease", kernel);
    callDriver(kLoader, "urProgramRelease", program);
    CHECK(!live || count() == before - 2 * owned);
    if (!owned) {
      callDriver(kDriver, "cuEventDestroy_v2", marker);
      callDriver(kDriver, "cuStreamDestroy_v2", stream);
      callDriver(kDriver, "cuModuleUnload", module);
    }
  }
  CHECK(counter.value() == 2 * kBurst);
}

// Each work-group writes 100 times its cluster's width plus its height, or 1 where it cannot tell.
struct ClusterShape {
  int *shapes;
  bool asks;
  void operator()(sycl::nd_item<2> item) const {
    unsigned width = 0, height = 1;
#if __SYCL_CUDA_ARCH__ >= 900
    if (asks)
      asm volatile("mov.u32 %0, %%cluster_nctaid.x; mov.u32 %1, %%cluster_nctaid.y;" : "=r"(width), "=r"(height));
#endif
    shapes[item.get_group_linear_id()] = 100 * width + height;
  }
};

void clusters(sycl::queue &q) {
  skipUnless(q.get_device().has(sycl::aspect::ext_oneapi_cuda_cluster_group), "the device has no clusters");
  const bool asks = isCuda(q) && !kSimulated;
  Memory<int> shapes(q, 4 * 16);
  auto launch = [&](size_t height, size_t width) {
    const syclex::properties properties{syclex::cuda::cluster_size(sycl::range(height, width))};
    syclex::nd_launch(q, syclex::launch_config(sycl::nd_range<2>({4, 16 * 32}, {1, 32}), properties),
                      ClusterShape{shapes.get(), asks});
  };
  // Sixteen work-groups are more than a kernel gets without asking.
  for (auto [height, width] : {std::pair(2, 4), std::pair(1, 8), std::pair(2, 8)}) {
    q.memset(shapes.get(), 0, 4 * 16 * sizeof(int));
    launch(height, width);
    checkEach(shapes.read(), [&](size_t) { return asks ? 100 * width + height : 1; }, "cluster shapes");
  }
  CHECK(throwsError(sycl::errc::nd_range, [&] { launch(1, 3); }));
}

constexpr int kTile = 16, kOrder = 64;

// C = A * B, with a tile of C to each sub-group.
struct TensorProduct {
  sycl::half *a, *b;
  float *c;

  void operator()([[maybe_unused]] sycl::nd_item<2> item) const {
#ifdef __SYCL_DEVICE_ONLY__
    const size_t row = item.get_group(0) * kTile * kOrder, column = item.get_group(1) * kTile;
    auto global = [](auto *pointer) {
      return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
    };
#endif
#ifdef __NVPTX__
    using namespace syclex::matrix;
    const sycl::sub_group group = item.get_sub_group();
    joint_matrix<sycl::sub_group, sycl::half, use::a, kTile, kTile, layout::row_major> left;
    joint_matrix<sycl::sub_group, sycl::half, use::b, kTile, kTile, layout::row_major> right;
    joint_matrix<sycl::sub_group, float, use::accumulator, kTile, kTile> sum;
    joint_matrix_fill(group, sum, 0);
    for (int k = 0; k < kOrder; k += kTile) {
      joint_matrix_load(group, left, global(a + row + k), kOrder);
      joint_matrix_load(group, right, global(b + k * kOrder + column), kOrder);
      joint_matrix_mad(group, sum, left, right, sum);
    }
    joint_matrix_store(group, sum, global(c + row + column), kOrder, layout::row_major);
#elif defined(__SPIR__)
    // libsycl refuses a spir64 kernel that names joint_matrix unless the device is Intel's. These are what it calls.
    using enum __spv::MatrixUse;
    using Half = __attribute__((opencl_global)) sycl::half;
    using Float = __attribute__((opencl_global)) float;
    constexpr auto kRows = __spv::MatrixLayout::RowMajor;
    auto *sum = __spirv_CompositeConstruct<float, float, kTile, kTile, Accumulator>(0);
    for (int k = 0; k < kOrder; k += kTile) {
      auto *left = __spirv_CooperativeMatrixLoadKHR<Half, sycl::half, kTile, kTile, MatrixA>(
          global(a + row + k).get_decorated(), kRows, kOrder);
      auto *right = __spirv_CooperativeMatrixLoadKHR<Half, sycl::half, kTile, kTile, MatrixB>(
          global(b + k * kOrder + column).get_decorated(), kRows, kOrder);
      sum = __spirv_CooperativeMatrixMulAddKHR<sycl::half, sycl::half, float, float>(left, right, sum);
    }
    __spirv_CooperativeMatrixStoreKHR<Float, float>(global(c + row + column).get_decorated(), sum, kRows, kOrder);
#endif
  }
};

void tensorCores(sycl::queue &q) {
  needsNvidia(q);
  skipUnless(!(kSimulated && isCuda(q)), "the fake GPU has no wmma instructions");
  skipUnless(!isCuda(q) || !q.get_device().get_info<syclex::info::device::matrix_combinations>().empty(),
             "libsycl knows of no tensor cores on this GPU");
  auto smallNumbers = [](unsigned seed) {
    std::vector<sycl::half> values;
    for (unsigned char byte : noise(kOrder * kOrder, seed)) values.push_back(byte % 9 - 4);
    return values;
  };
  const std::vector<sycl::half> left = smallNumbers(1), right = smallNumbers(2);
  Memory<sycl::half> a(q, left), b(q, right);
  Memory<float> c(q, std::vector<float>(kOrder * kOrder, -1));
  q.parallel_for(sycl::nd_range<2>({kOrder / kTile, kOrder / kTile * 32}, {1, 32}),
                 TensorProduct{a.get(), b.get(), c.get()});
  auto product = [&](size_t cell) {
    float sum = 0;
    for (int k = 0; k < kOrder; ++k) sum += float(left[cell / kOrder * kOrder + k]) * right[k * kOrder + cell % kOrder];
    return sum;
  };
  checkEach(c.read(), product, "the product");
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {{"driver_copy_in_a_host_task", driverCopy<false>},
                   {"driver_copy_in_a_native_command", driverCopy<true>},
                   {"cublas_in_a_host_task", cublas<false>},
                   {"cublas_in_a_native_command", cublas<true>},
                   {"another_process_opens_pooled_memory", anotherProcessOpensPooledMemory},
                   {"child.opens_a_handle", childOpensAHandle},
                   {"native_objects_keep_their_owners", nativeObjectsKeepTheirOwners},
                   {"clusters", clusters},
                   {"tensor_cores", tensorCores}});
}
