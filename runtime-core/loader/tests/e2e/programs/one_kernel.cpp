#include <iostream>
#include <sycl/sycl.hpp>

int main(int count, char **arguments) {
  std::string mode = count > 1 ? arguments[1] : "";
  sycl::queue queue(mode == "gpu" ? sycl::gpu_selector_v : mode == "cpu" ? sycl::cpu_selector_v : sycl::default_selector_v);
  int *answer = sycl::malloc_shared<int>(1, queue);
  queue.single_task([=] { *answer = 42; }).wait();
  std::cout << *answer << "\n";
  sycl::free(answer, queue);
  return mode == "fail" ? 3 : 0;
}
