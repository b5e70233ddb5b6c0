// STREAM's triad, on `count` floats. The time is for one pass.
#pragma once

#include "../../sycl/memory.hpp"
#include "../rows.hpp"

inline void triad(sycl::queue &q, const std::string &name, size_t count) {
  const int passes = count < (1 << 20) ? 1000 : 20;
  Memory<float> first(q, count), second(q, count), third(q, count);
  float *a = first.get(), *b = second.get(), *c = third.get();
  q.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) {
     b[i] = 0;
     c[i] = i % 5;
   }).wait();

  // Each pass reads the last one's result, so that none can be lost unnoticed. An even number ends in `second`.
  bench::row(
      name, passes,
      [&] {
        for (int pass = 0; pass < passes; ++pass) {
          q.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { a[i] = b[i] + 2 * c[i]; });
          std::swap(a, b);
        }
        q.wait();
      },
      [&] {
        const std::vector<float> sums = second.read();
        for (size_t i = 0; i < count; ++i)
          if (sums[i] != 2.0f * (i % 5) * passes * bench::runs())
            return false;
        return true;
      });
}
