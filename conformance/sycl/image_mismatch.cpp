// For every device: does sycl::is_compatible agree with what a launch then does, and what does the user read?
// Build it for the right target, for spir64 alone, and for an architecture newer than the device.
// Exits 1 where the answer and the launch disagree.
#include "loaded_libraries.hpp"

#include <sycl/sycl.hpp>

#include <iostream>

namespace syclex = sycl::ext::oneapi::experimental;
class Answer;

int main() {
  bool agree = true;
  for (const auto &device : sycl::device::get_devices()) {
    std::cout << device.get_info<sycl::info::device::name>()
              << "\n  matrix combinations: " << device.get_info<syclex::info::device::matrix_combinations>().size()
              << std::endl;
    const bool compatible = sycl::is_compatible<Answer>(device);
    std::cout << "  is_compatible: " << std::boolalpha << compatible << std::endl;
    bool ran = false;
    try {
      sycl::queue q{device};
      int *value = sycl::malloc_shared<int>(1, q);
      q.single_task<Answer>([=] { *value = 42; }).wait_and_throw();
      ran = *value == 42;
      sycl::free(value, q);
    } catch (const sycl::exception &e) {
      std::cout << "  exception (" << e.code().message() << "): " << e.what() << std::endl;
    }
    std::cout << "  ran: " << ran << std::endl;
    agree = agree && ran == compatible;
  }
  printLoadedLibraries();
  return agree ? 0 : 1;
}
