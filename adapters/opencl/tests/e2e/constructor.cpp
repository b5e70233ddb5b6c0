// A library whose constructor fills memory while `dlopen` holds the dynamic loader's lock, and ends the process if the
// result is wrong.
#include <sycl/sycl.hpp>

#include <algorithm>

[[gnu::constructor]] static void fill() {
  constexpr size_t kWords = 16 << 20;
  sycl::queue q{sycl::property::queue::in_order{}};
  int *data = sycl::malloc_shared<int>(kWords, q);
  q.fill(data, 0x01020304, kWords).wait();
  if (std::count(data, data + kWords, 0x01020304) != kWords) std::abort();
  sycl::free(data, q);
}
