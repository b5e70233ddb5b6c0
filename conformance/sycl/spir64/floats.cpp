// Floating-point controls and halves. Built with fast math, -foffload-fp32-prec-div and -fno-strict-aliasing.
#include "../harness.hpp"

using sycl::half;
using Item = sycl::nd_item<1>;

constexpr size_t kCount = 2048;

// Runs `operation(x, y)` on pairs of floats between 1 and 256, and compares it with `expected(x, y)`.
template <class Operation, class Expected> void checkPairs(sycl::queue &q, Operation operation, Expected expected) {
  std::vector<float> values = noise<float>(kCount + 1, 1);
  for (float &value : values) value = 1 + value / 65'800;
  Memory<float> inputs(q, values), results(q, kCount);
  q.parallel_for(sycl::nd_range<1>(kCount, 64), [=, inputs = inputs.get(), results = results.get()](Item item) {
    const size_t i = item.get_global_id(0);
    results[i] = operation(inputs[i], inputs[i + 1]);
  });
  checkEach(results.read(), [&](size_t i) { return expected(values[i], values[i + 1]); }, "results");
}

// The host's compiler has fast math too.
template <class T> T kept(T value) {
  volatile T copy = value;
  return copy;
}

void preciseDivision(sycl::queue &q) {
  checkPairs(q, [](float x, float y) { return x / y; }, [](double x, double y) { return kept(kept(x) / kept(y)); });
}

// Without -ffast-math, neither a huge divisor nor an exponent that a float rounds is cut short.
void extremeOperands(sycl::queue &q) {
  Memory<float> cells(q, std::vector{3e38f, 1.5e38f, -1.0000001f});
  q.single_task([cells = cells.get(), odd = kept((1 << 25) + 1)] {
    cells[0] = sycl::half_precision::divide(cells[0], cells[1]), cells[2] = sycl::pown(cells[2], odd);
  });
  const std::vector<float> found = cells.read();
  CHECK(std::abs(found[0] - 2) < 1e-3 && std::abs(found[2] + 54.59814) < 1e-3, found[0], " and ", found[2]);
}

// A fused product would give its own rounding error.
void arithmeticFence(sycl::queue &q) {
  checkPairs(
      q, [](float x, float y) { return __arithmetic_fence(x * y) - float(double(x) * kept(double(y))); },
      [](float, float) { return 0; });
}

void atomicDenormals(sycl::queue &q) {
  // Denormals are added to one, zero to another, and a third cancels down to one.
  Memory<uint32_t> cells(q, std::vector<uint32_t>{0, 0x77, 0x0080'0003, 0x100, 0, 0x8080'0000});
  q.parallel_for(sycl::nd_range<1>(40, 40), [cells = reinterpret_cast<float *>(cells.get())](Item item) {
    using Cell = sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    for (int i = 0; i < 2 + item.get_group().leader(); ++i) Cell(cells[i]).fetch_add(cells[3 + i]);
  });
  checkEqual<uint32_t>(cells.read(), {40 * 0x100, 0x77, 3, 0x100, 0, 0x8080'0000}, "bits");
}

// As llama.cpp does, this moves halves as integers.
void halvesAsWords(sycl::queue &q) {
  std::vector<half> values(8 * 32);
  for (size_t i = 0; i < values.size(); ++i) values[i] = float(i % 13);
  Memory<half> inputs(q, values);
  Memory<float> sums(q, 32);
  q.parallel_for(sycl::nd_range<1>(32, 32), [inputs = inputs.get(), sums = sums.get()](Item item) {
    sycl::half2 pairs[4];
    *reinterpret_cast<sycl::int4 *>(pairs) = reinterpret_cast<sycl::int4 *>(inputs)[item.get_local_id(0)];
    float sum = 0;
    for (int i = 0; i < 4; ++i) sum += pairs[i].x() * float(i + 1) + pairs[i].y();
    sums[item.get_local_id(0)] = sum;
  });
  auto expected = [](size_t id) {
    float sum = 0;
    for (size_t i = 0; i < 8; ++i) sum += (8 * id + i) % 13 * (i % 2 ? 1 : i / 2 + 1);
    return sum;
  };
  checkEach(sums.read(), expected, "sums");
}

template <int N> void halfVectors(sycl::queue &q) {
  checkPairs(
      q,
      [](float first, float second) {
        sycl::vec<half, N> x, y;
        for (int i = 0; i < N; ++i) x[i] = int(first) % 16 + i, y[i] = int64_t(second) % 8 + 1;
        const auto all = sycl::fma(x, y, -x) + (x * y) / y - sycl::fmax(x, y);
        return float(all[0]) + 1000 * double(all[N - 1]) + (x[0] < y[0]) / 2.f;
      },
      [](float first, float second) {
        const int x = int(first) % 16, y = int(second) % 8 + 1;
        auto one = [=](int x) { return x * y - std::max(x, y); };
        return one(x) + 1000 * one(x + N - 1) + (x < y) / 2.f;
      });
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"precise_division", preciseDivision},
                      {"arithmetic_fence", arithmeticFence},
                      {"extreme_operands", extremeOperands},
                      {"atomic_denormals", atomicDenormals},
                      {"halves_as_words", halvesAsWords},
                      {"pairs_of_halves", halfVectors<2>},
                      {"triples_of_halves", halfVectors<3>},
                      {"eights_of_halves", halfVectors<8>},
                  });
}
