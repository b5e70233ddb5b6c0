// Usage: hot MODE [MILLISECONDS]. Launches one kernel for that long, or else until its input ends. Checks it, and leaves as
// MODE says.
#include <sycl/sycl.hpp>

#include <atomic>
#include <chrono>
#include <iostream>
#include <poll.h>
#include <thread>

#ifdef AS_DPCTL
namespace dpctl {
class Sums;
}
using dpctl::Sums;
#else
class Sums;
#endif

int main(int argc, char **argv) {
  const std::string mode = argv[1];
  sycl::queue q(sycl::property::queue::in_order{}), beside(q.get_context(), q.get_device());
  constexpr int kItems = 64, kMost = 4000, kOddShapes = 40;
  float *from = sycl::malloc_shared<float>(kMost, q), *to = sycl::malloc_shared<float>(kItems + 32 * kOddShapes, q);
  std::fill_n(from, kMost, 1.f);
  int *flag = sycl::malloc_host<int>(1, q), rounds = 0;
  const auto launch = [&] {
    // The quotient is slow unless the divisor is a constant.
    const int more = mode == "settling" ? std::max(kOddShapes - rounds++, 0) : 0, divisor = 7 + (mode == "creeping");
    const int count = mode == "creeping" ? 1000 + rounds++ % 3000 : 2000 / (1 + more);
    // A form is loaded only at a launch that finds the GPU idle.
    q.fill(to, 0.f, kItems).wait();
    q.parallel_for<Sums>(sycl::nd_range<1>(kItems + 32 * more, 32), [=](sycl::nd_item<1> item) {
       for (int i = 0; i < count; ++i) to[item.get_global_id(0)] += from[i / divisor];
     }).wait();
    if (to[kItems - 1] != count)
      std::cout << "wrong sum " << to[kItems - 1] << std::endl;
  };
  *flag = 0;
  if (mode == "beside") {
    // While the other kernel runs, any load would wait for ever. So the generic form is loaded first.
    const auto id = sycl::get_kernel_id<Sums>();
    sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {id}).get_kernel(id);
    beside.single_task([=] {
      using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::system>;
      while (!Flag(*flag).load()) {}
    });
  }
  pollfd input{0, POLLIN, 0};
  if (mode == "idle") {
    poll(&input, 1, -1);
  } else if (argc > 2) {
    launch();
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(std::atoi(argv[2]));
    while (std::chrono::steady_clock::now() < end) launch();
  } else {
    // The last few meet whatever the test was waiting for.
    for (int last = 3; last > 0; last -= poll(&input, 1, 0)) launch();
  }
  reinterpret_cast<std::atomic<int> *>(flag)->store(1);
  beside.wait();
  std::cout << "done" << std::endl;
  if (mode == "compile_at_exit") {
    static sycl::queue &late = *new sycl::queue(q);
    // For its doubles, this kernel gets a module of its own, and so is not compiled ahead.
    std::atexit([] { late.single_task([sum = sycl::malloc_device<double>(1, late)] { *sum += 1; }).wait(); });
  }
  if (mode == "exit_from_thread")
    std::thread([] { std::exit(0); }).join();
}
