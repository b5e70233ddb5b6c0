// An adapter's own cost for each call, over a test driver that does nothing. Usage: adapter_cost BACKEND [ARGUMENTS]
// No kernel runs, so all that a row can check is that each call succeeds.
#include "ur_session.hpp"

#include <urox.h>

#pragma clang diagnostic ignored "-Wc23-extensions"

constexpr unsigned char kSpirv[] = {
#embed "../kernels/built/small.spv"
};
constexpr unsigned char kPtx[] = {
#embed "../kernels/built/small.ptx"
    , 0};
constexpr unsigned char kCodeObjects[] = {
#embed "../kernels/built/small.hipfb"
};

template <size_t Size> void measure(const std::string &name, ur_backend_t backend, const unsigned char (&image)[Size]) {
  constexpr int kCalls = 50'000;
  Session session(backend);
  session.loadKernel({image, image + Size}, "triple");
  auto allocate = [&] {
    void *block;
    OK(urUSMDeviceAlloc(session.context, session.device, nullptr, nullptr, 4096, &block));
    return block;
  };
  auto row = [&](const char *call, auto operation) {
    bench::row(
        "cost." + name + "." + call, kCalls,
        [&] {
          for (int i = 0; i < kCalls; ++i) operation();
          OK(urQueueFinish(session.queue));
        },
        [] { return true; });
  };

  void *data = allocate();
  const urox_range_t range{1, {1}, {1}, {}};
  const urox_argument_t argument{UROX_ARGUMENT_POINTER, 0, data};
  ur_event_handle_t event;
  row("launch", [&] { session.launch(data, nullptr); });
  row("launch_in_one_call",
      [&] { OK(urKernelLaunch(session.queue, session.kernel, &range, 1, &argument, 0, nullptr, nullptr)); });
  row("launch_with_event", [&] {
    session.launch(data, &event);
    OK(urEventRelease(event));
  });
  row("event", [&] {
    OK(urEnqueueEventsWait(session.queue, 0, nullptr, &event));
    OK(urEventRelease(event));
  });
  row("alloc_and_free", [&] { OK(urUSMFree(session.context, allocate())); });
}

int main(int argc, char **argv) {
  const std::string backend = argc > 1 ? argv[1] : "";
  bench::readArguments(argc - 1, argv + 1);
  if (backend == "cuda")
    measure(backend, UR_BACKEND_CUDA, kPtx);
  else if (backend == "hip")
    measure(backend, UR_BACKEND_HIP, kCodeObjects);
  else if (backend == "level_zero")
    measure(backend, UR_BACKEND_LEVEL_ZERO, kSpirv);
  else if (backend == "opencl")
    measure(backend, UR_BACKEND_OPENCL, kSpirv);
  else
    return std::puts("the first argument must be cuda, hip, level_zero or opencl"), 2;
  return bench::status;
}
