// An ordinary SYCL program, which knows nothing of Urox: it estimates pi on the default device.
#include "loaded_libraries.hpp"

#include <sycl/sycl.hpp>

#include <cmath>

int main() {
  constexpr int kSide = 4000;
  sycl::queue q;
  std::printf("Device: %s\n", q.get_device().get_info<sycl::info::device::name>().c_str());

  int inside = 0;
  {
    sycl::buffer<int> total(&inside, 1);
    q.submit([&](sycl::handler &h) {
      h.parallel_for(sycl::range<2>(kSide, kSide), sycl::reduction(total, h, sycl::plus<>()),
                     [](sycl::id<2> cell, auto &count) {
                       const int x = 2 * cell[0] + 1, y = 2 * cell[1] + 1;
                       count += x * x + y * y <= 4 * kSide * kSide;
                     });
    });
  }
  const double pi = 4.0 * inside / kSide / kSide;
  std::printf("%d of %d cells lie inside the circle, so pi is about %.4f\n", inside, kSide * kSide, pi);
  printLoadedLibraries();
  return std::abs(pi - M_PI) < 1e-3 ? 0 : 1;
}
