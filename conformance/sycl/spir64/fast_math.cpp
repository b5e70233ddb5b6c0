// Built with -ffast-math, under which powers and quotients come from the hardware's approximations.
#include "../harness.hpp"

#include <cmath>

void powersAndQuotients(sycl::queue &q) {
  const std::vector<float> bases{-2, -2, -1.5f, 0, 0, 3, 0.9f, -7}, exponents{3, 4, -3, 0, 2, 0, 200, 1};
  const size_t count = bases.size();
  Memory<float> x(q, bases), y(q, exponents), results(q, 3 * count);
  q.parallel_for(count, [=, x = x.get(), y = y.get(), results = results.get()](size_t i) {
    results[i] = sycl::pow(x[i], y[i]), results[count + i] = sycl::pown(x[i], int(y[i]));
    results[2 * count + i] = x[i] / (y[i] + 0.5f);
  });
  const std::vector<float> found = results.read();
  for (size_t i = 0; i < found.size(); ++i) {
    const double base = bases[i % count], exponent = exponents[i % count];
    const double right = i < 2 * count ? std::pow(base, exponent) : base / (exponent + 0.5);
    CHECK(std::abs(found[i] - right) <= 1e-4 * std::abs(right), "result ", i, " is ", found[i]);
  }
}

int main(int argc, char **argv) { return runCases(argc, argv, {{"powers_and_quotients", powersAndQuotients}}); }
