// The time of kernels that keep a GPU busy, to compare the code made from spir64 with that made for nvptx64.
#include "../sycl/memory.hpp"
#include "rows.hpp"

#include <cmath>

using Item = sycl::nd_item<1>;

constexpr int kRepeats = 10;
constexpr size_t kGroup = 256;

// Interpreted kernels get a sixteenth of each side.
const size_t kShrink = std::getenv("UROX_TEST_SIMULATED") ? 16 : 1;
const size_t kSide = 4096 / kShrink, kCount = kSide * kSide;

template <class Submit, class Check> void row(sycl::queue &q, const std::string &name, Submit submit, Check check) {
  auto body = [&] {
    for (int i = 0; i < kRepeats; ++i) submit();
    q.wait_and_throw();
  };
  bench::row("kernel." + name, kRepeats, body, check);
}

template <class T, class Make> void generate(sycl::queue &q, T *items, size_t count, Make make) {
  q.parallel_for(count, [=](size_t i) { items[i] = make(i); });
}

template <class T> T at(sycl::queue &q, const T *item) {
  T value;
  q.copy(item, &value, 1).wait_and_throw();
  return value;
}

void stream(sycl::queue &q) {
  const size_t count = 2 * kCount;
  Memory<double> memory(q, 3 * count);
  double *a = memory.get(), *b = a + count, *c = b + count;
  generate(q, b, 2 * count, [](size_t i) { return i % 8; });
  auto triad = [&] { q.parallel_for(count, [=](size_t i) { a[i] = b[i] + 3 * c[i]; }); };
  row(q, "stream_triad", triad, [&] { return at(q, a + count - 1) == 28; });
}

void matrixMultiply(sycl::queue &q) {
  constexpr size_t kTile = 16;
  const size_t n = kSide / 2 / (kShrink > 1 ? 4 : 1);
  Memory<float> memory(q, 3 * n * n);
  float *a = memory.get(), *b = a + n * n, *c = b + n * n;
  generate(q, a, 2 * n * n, [](size_t i) { return i % 4; });
  auto multiply = [&] {
    q.submit([&](sycl::handler &handler) {
      sycl::local_accessor<float, 2> left({kTile, kTile}, handler), right({kTile, kTile}, handler);
      handler.parallel_for(sycl::nd_range<2>({n, n}, {kTile, kTile}), [=](sycl::nd_item<2> item) {
        const size_t row = item.get_global_id(0), column = item.get_global_id(1), y = item.get_local_id(0),
                     x = item.get_local_id(1);
        float sum = 0;
        for (size_t start = 0; start < n; start += kTile) {
          left[y][x] = a[row * n + start + x];
          right[y][x] = b[(start + y) * n + column];
          sycl::group_barrier(item.get_group());
          for (size_t k = 0; k < kTile; ++k) sum += left[y][k] * right[k][x];
          sycl::group_barrier(item.get_group());
        }
        c[row * n + column] = sum;
      });
    });
  };
  row(q, "tiled_matrix_multiply", multiply, [&] { return at(q, c + n * n - 1) == 4.5f * n; });
}

void reductionAndScan(sycl::queue &q) {
  const size_t count = kCount;
  Memory<int> memory(q, 2 * count + 1);
  int *values = memory.get(), *sums = values + count, *total = sums + count;
  generate(q, values, count, [](size_t i) { return i % 4; });
  auto reduce = [&] {
    auto sum = sycl::reduction(total, sycl::plus<>(), sycl::property::reduction::initialize_to_identity());
    q.parallel_for(sycl::range(count), sum, [=](sycl::id<1> i, auto &sum) { sum += values[i]; });
  };
  row(q, "reduction", reduce, [&] { return at(q, total) == int(count / 4 * 6); });
  auto scan = [&] {
    q.parallel_for(sycl::nd_range<1>(count, kGroup), [=](Item item) {
      const size_t i = item.get_global_id(0);
      sums[i] = sycl::inclusive_scan_over_group(item.get_group(), values[i], sycl::plus<>());
    });
  };
  row(q, "scan", scan, [&] { return at(q, sums + count - 1) == kGroup / 4 * 6; });
}

void stencil(sycl::queue &q) {
  const size_t n = kSide;
  Memory<float> memory(q, 2 * n * n);
  float *from = memory.get(), *to = from + n * n;
  generate(q, from, n * n, [](size_t i) { return i % 4; });
  auto sweep = [&] {
    q.parallel_for(sycl::nd_range<2>({n, n}, {8, 32}), [=](sycl::nd_item<2> item) {
      const size_t y = item.get_global_id(0), x = item.get_global_id(1), i = y * n + x;
      if (y > 0 && x > 0 && y < n - 1 && x < n - 1)
        to[i] = 0.5f * from[i] + 0.125f * (from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
    });
  };
  row(q, "stencil", sweep, [&] { return at(q, to + n + 4) == 0.5f; });
}

void bodies(sycl::queue &q) {
  const size_t count = 32768 / kShrink / kShrink / (kShrink > 1 ? 2 : 1);
  Memory<sycl::float4> memory(q, 2 * count);
  sycl::float4 *places = memory.get(), *pulls = places + count;
  generate(q, places, count, [](size_t i) { return sycl::float4(i % 2, 0, 0, 1); });
  auto attract = [&] {
    q.parallel_for(sycl::nd_range<1>(count, 64), [=](Item item) {
      const sycl::float4 own = places[item.get_global_id(0)];
      float x = 0, y = 0, z = 0;
      for (size_t other = 0; other < count; ++other) {
        const sycl::float4 body = places[other];
        const float dx = body.x() - own.x(), dy = body.y() - own.y(), dz = body.z() - own.z();
        const float near = sycl::rsqrt(dx * dx + dy * dy + dz * dz + 3), pull = body.w() * near * near * near;
        x += dx * pull, y += dy * pull, z += dz * pull;
      }
      pulls[item.get_global_id(0)] = {x, y, z, 0};
    });
  };
  row(q, "n_body", attract, [&] { return std::abs(at(q, pulls).x() * 16 / count - 1) < 1e-3; });
}

int main(int argc, char **argv) {
  bench::readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  for (auto run : {stream, matrixMultiply, reductionAndScan, stencil, bodies}) run(q);
  return bench::status;
}
