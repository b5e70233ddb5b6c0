// Usage: hot MODE MILLISECONDS. Launches one kernel for that long, checks it, and leaves as MODE says.
#include <sycl/sycl.hpp>

#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>

class Sums;

int main(int, char **argv) {
  const std::string mode = argv[1];
  sycl::queue q(sycl::property::queue::in_order{}), beside(q.get_context(), q.get_device());
  constexpr int kItems = 64, kMost = 4000;
  float *from = sycl::malloc_shared<float>(kMost, q), *to = sycl::malloc_shared<float>(kItems, q);
  std::fill_n(from, kMost, 1.f);
  int *flag = sycl::malloc_host<int>(1, q), rounds = 0;
  const auto launch = [&] {
    // The quotient is slow unless the divisor is a constant.
    const int count = mode == "creeping" ? 1000 + rounds++ % 3000 : 2000, divisor = 7 + (mode == "creeping");
    q.fill(to, 0.f, kItems);
    q.parallel_for<Sums>(sycl::nd_range<1>(kItems, 32), [=](sycl::nd_item<1> item) {
       for (int i = 0; i < count; ++i) to[item.get_global_id(0)] += from[i / divisor];
     }).wait();
    if (to[kItems - 1] != count)
      std::cout << "wrong sum " << to[kItems - 1] << std::endl;
  };
  if (mode != "idle")
    launch();
  // While this runs, loading a form would wait for ever.
  *flag = 0;
  if (mode == "beside")
    beside.single_task([=] {
      using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::system>;
      while (!Flag(*flag).load()) {}
    });
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(std::atoi(argv[2]));
  while (std::chrono::steady_clock::now() < end)
    mode == "idle" ? std::this_thread::sleep_until(end) : launch();
  reinterpret_cast<std::atomic<int> *>(flag)->store(1);
  beside.wait();
  std::cout << "done" << std::endl;
  if (mode == "exit_from_thread")
    std::thread([] { std::exit(0); }).join();
}
