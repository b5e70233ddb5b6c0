// Kernels that gain from knowing their launch, written as applications write them. Compare with UROX_SPECIALIZE=off.
#include "../sycl/memory.hpp"
#include "rows.hpp"

using Item = sycl::nd_item<1>;
using Clock = std::chrono::steady_clock;

constexpr int kRepeats = 20;
const bool kSimulated = std::getenv("UROX_TEST_SIMULATED");
// Long enough for a kernel's forms to be compiled and tried.
const auto kWarmUp = std::chrono::milliseconds(kSimulated ? 0 : 700);

// Read at run time, so that no size is a constant in the program's own code.
size_t sized(size_t real, size_t simulated) { return kSimulated ? simulated : real; }

struct Arrays {
  sycl::queue &q;
  const size_t count = sized(1 << 26, 1 << 14);
  Memory<float> first{q, count}, second{q, count}, result{q, count};

  // Every input is one. `expected` is the result at `at` of one launch.
  template <class Submit, class Expected> void row(const std::string &name, size_t at, Submit submit, Expected expected) {
    if (!bench::wanted("specialized." + name))
      return;
    q.fill(first.get(), 1.f, count), q.fill(second.get(), 1.f, count), q.fill(result.get(), 0.f, count).wait();
    const auto body = [&] {
      for (int i = 0; i < (kSimulated ? 1 : kRepeats); ++i) submit(first.get(), second.get(), result.get());
      q.wait_and_throw();
    };
    for (const auto start = Clock::now(); Clock::now() - start < kWarmUp;) body();
    bench::row("specialized." + name, kRepeats, body, [&] {
      float found;
      q.fill(result.get(), 0.f, count), submit(first.get(), second.get(), result.get());
      q.copy(result.get() + at, &found, 1).wait_and_throw();
      return found == expected;
    });
  }

  // A kernel with one work-item for each of `items`, in work-groups of 256.
  template <class Kernel> void row(const std::string &name, size_t items, size_t at, float expected, Kernel kernel) {
    const auto submit = [&](const float *a, const float *b, float *c) {
      q.parallel_for(sycl::nd_range<1>(items / 256 * 256, 256), [=](Item item) { kernel(item.get_global_id(0), a, b, c); });
    };
    row(name, at, submit, expected);
  }
};

void plainKernels(Arrays &arrays) {
  using In = const float *;
  arrays.row("triad", sized(1 << 25, 256), 0, 4, [](size_t i, In a, In b, float *c) { c[i] = a[i] + 3 * b[i]; });
  const size_t order = sized(1024, 16);
  arrays.row("product", order * order, 0, order, [n = order, k = order](size_t id, In a, In b, float *c) {
    for (size_t i = id / n, j = id % n, p = 0; p < k; ++p) c[i * n + j] += a[i * k + p] * b[p * n + j];
  });
  const size_t width = sized(4000, 16);
  arrays.row("convolution", width * width, 0, 25, [n = width, k = sized(5, 5)](size_t id, In a, In b, float *c) {
    float sum = 0;
    for (size_t y = id / n, x = id % n, r = 0; r < k; ++r)
      for (size_t s = 0; s < k; ++s) sum += a[(y + r) * (n + k) + x + s] * b[r * k + s];
    c[id] = sum;
  });
  const size_t side = sized(250, 8), inside = side * side + side + 1;
  arrays.row("stencil", side * side * side, inside, 1, [n = side](size_t id, In a, In, float *c) {
    const size_t x = id % n, y = id / n % n, z = id / (n * n);
    if (x && y && z && x < n - 1 && y < n - 1 && z < n - 1)
      c[id] = a[id - 1] + a[id + 1] + a[id - n] + a[id + n] + a[id - n * n] + a[id + n * n] - 5 * a[id];
  });
  const size_t centres = sized(16, 2), dimensions = sized(8, 2);
  arrays.row("nearest_centre", sized(1 << 22, 256), 0, 1, [=](size_t id, In a, In b, float *c) {
    float best = 1e30f;
    for (size_t centre = 0; centre < centres; ++centre) {
      float distance = 1;
      for (size_t d = 0; d < dimensions; ++d) {
        const float apart = a[id * dimensions + d] - b[centre * dimensions + d];
        distance += apart * apart;
      }
      best = sycl::fmin(best, distance);
    }
    c[id] = best;
  });
}

void treeReduction(Arrays &arrays, const std::string &name, size_t size) {
  const auto submit = [&](const float *a, const float *, float *c) {
    arrays.q.submit([&](sycl::handler &handler) {
      sycl::local_accessor<float> partial(size, handler);
      handler.parallel_for(sycl::nd_range<1>(sized(1 << 24, 256), size), [=](Item item) {
        const size_t own = item.get_local_id(0);
        partial[own] = a[item.get_global_id(0)];
        for (size_t stride = item.get_local_range(0) / 2; stride; stride /= 2) {
          sycl::group_barrier(item.get_group());
          if (own < stride)
            partial[own] += partial[own + stride];
        }
        if (own == 0)
          c[item.get_group(0)] = partial[0];
      });
    });
  };
  arrays.row(name, 0, submit, size);
}

int main(int argc, char **argv) {
  bench::readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  Arrays arrays{q};
  plainKernels(arrays);
  treeReduction(arrays, "reduction", 256);
  treeReduction(arrays, "reduction_in_groups_of_16", 16);
  return bench::status;
}
