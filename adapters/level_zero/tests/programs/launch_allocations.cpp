// Counts the heap allocations that launches make through the C API, once a queue has warmed up.
// Usage: launch_allocations MODULE.spv KERNEL, where the kernel takes one pointer.
#include <ur_api.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#define OK(call)                                                                                                       \
  if (int code = (call))                                                                                               \
  std::exit(std::printf(#call " gave %d\n", code))

static long allocations;

extern "C" {
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return ++allocations, __libc_realloc(old, size); }
}

int main(int, char **argv) {
  std::ifstream file(argv[1], std::ios::binary);
  const std::string module{std::istreambuf_iterator<char>(file), {}};
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  void *memory;
  OK(urLoaderInit(0, nullptr));
  OK(urAdapterGet(1, &adapter, nullptr));
  OK(urPlatformGet(adapter, 1, &platform, nullptr));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, nullptr));
  OK(urContextCreate(1, &device, nullptr, &context));
  OK(urProgramCreateWithIL(context, module.data(), module.size(), nullptr, &program));
  OK(urProgramBuild(context, program, nullptr));
  OK(urKernelCreate(program, argv[2], &kernel));
  OK(urUSMDeviceAlloc(context, device, nullptr, nullptr, 4096, &memory));
  std::printf("set-up: %s\n", allocations > 0 ? "some" : "none");

  for (ur_queue_flags_t flags : {0, +UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE, +UR_QUEUE_FLAG_PROFILING_ENABLE}) {
    const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, flags};
    ur_queue_handle_t queue;
    OK(urQueueCreate(context, device, &properties, &queue));
    ur_event_handle_t last = nullptr;
    auto launch = [&](int times) {
      const size_t range = 1024;
      for (int i = 0; i < times; ++i) {
        ur_event_handle_t next;
        OK(urKernelSetArgPointer(kernel, 0, nullptr, memory));
        OK(urEnqueueKernelLaunch(queue, kernel, 1, nullptr, &range, nullptr, 0, nullptr, 0, nullptr, nullptr));
        OK(urEnqueueKernelLaunch(queue, kernel, 1, nullptr, &range, nullptr, 0, nullptr, last != nullptr,
                                 last ? &last : nullptr, &next));
        if (last)
          OK(urEventRelease(last));
        last = next;
      }
    };
    launch(100);
    const long before = allocations;
    launch(10000);
    // For each launch with an event. The list of profiles may also grow a few times.
    const long count = allocations - before;
    std::printf("launches: %ld\n", flags == UR_QUEUE_FLAG_PROFILING_ENABLE ? count / 10000 : count);
  }
}
