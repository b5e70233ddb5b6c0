// Language and library features that a translator must get right. This program is also built with -O0 -g.
#include "../harness.hpp"

#include <cassert>
#include <complex>

using Item = sycl::nd_item<1>;
using sycl::access::address_space;
using sycl::ext::oneapi::bfloat16;

void print(sycl::queue &q) {
  Memory<float> number(q, std::vector{1.5f});
  q.single_task([number = number.get()] { syclex::printf("%d %.2f %s %ld %c\n", -3, *number, "text", 1L << 40, 'x'); });
  q.submit([&](sycl::handler &handler) {
    sycl::stream out(256, 64, handler);
    handler.single_task([=, number = number.get()] { out << "stream " << *number << sycl::endl; });
  });
  q.wait_and_throw();
}

void printfAndStream(sycl::queue &) {
  const auto [status, output] = runChild("print");
  CHECK(status == 0 && output.find("-3 1.50 text 1099511627776 x\n") != output.npos, output);
  CHECK(output.find("stream 1.5\n") != output.npos, output);
}

void failAssertion(sycl::queue &q) {
  Counter counter(q);
  // Only one work-item fails, in a work-group that would not be a woven form's first.
  const size_t units = q.get_device().get_info<sycl::info::device::max_compute_units>();
  q.parallel_for(sycl::nd_range<1>(units * 4096, 64), [counter = counter.get()](sycl::nd_item<1> item) {
     if (item.get_global_id(0) == 64) assert(*counter == 42);
   }).wait_and_throw();
}

void failedAssertion(sycl::queue &q) {
  skipUnless(q.get_device().get_info<sycl::info::device::vendor_id>() == 0x10de,
             "only NVIDIA's driver is known to print it");
  const auto [status, output] = runChild("assert");
  CHECK(status != 0 && output.find("*counter == 42") != output.npos && output.find("features.cpp") != output.npos,
        output);
}

void shortFloats(sycl::queue &q) {
  // One is denormal, and the last two lie exactly between two bfloat16 values.
  const std::vector<float> values{0.1f, -3.14159f, 1000.5f, 0x1.234p-128f, 1 + 0x1p-8f, 1 + 0x3p-8f};
  Memory<float> cells(q, values), results(q, 2 * values.size());
  q.parallel_for(values.size(), [cells = cells.get(), results = results.get()](size_t i) {
    results[2 * i] = bfloat16(cells[i]);
    results[2 * i + 1] = sycl::half(cells[i]) * sycl::half(4);
  });
  auto expected = [&](size_t i) {
    return i % 2 ? float(sycl::half(values[i / 2])) * 4 : float(bfloat16(values[i / 2]));
  };
  checkEach(results.read(), expected, "bfloat16 and half");
}

void complexNumbers(sycl::queue &q) {
  Memory<std::complex<double>> cells(q, std::vector<std::complex<double>>{{1, 2}, {3, -4}});
  q.single_task([cells = cells.get()] { cells[0] = cells[0] * cells[1] + cells[1].imag(); });
  CHECK(cells.read()[0] == std::complex<double>(7, 2));
}

void addressSpaces(sycl::queue &q) {
  Memory<int> cells(q, std::vector<int>(3));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(1, handler);
    handler.parallel_for(kOneItem, [=, cells = cells.get()](Item) {
      int own = 0, *pointers[] = {cells, &local[0], &own};
      const int zero = cells[0];
      for (int i = zero; i < 3; ++i) {
        *pointers[i] = 10 * i;
        cells[i] = *pointers[i] + bool(syclex::dynamic_address_cast<address_space::global_space>(pointers[i]).get()) +
                   2 * bool(syclex::dynamic_address_cast<address_space::local_space>(pointers[i]).get());
      }
    });
  });
  checkEqual(cells.read(), {1, 12, 20}, "casts");
}

struct [[gnu::packed]] Packed {
  char tag;
  double weight;
  short counts[3];
};

[[gnu::noinline]] double consume(Packed copy, int index) { return copy.weight * ++copy.counts[index] + copy.tag; }

constexpr const char *kWords[] = {"alpha", "beta", "gamma"};

void structsTablesAndSwitches(sycl::queue &q) {
  Memory<double> results(q, 12);
  q.parallel_for(12, [results = results.get(), packed = Packed{2, 1.5, {10, 20, 30}}](size_t i) {
    double result = consume(packed, i % 3) + consume(packed, i % 3) + kWords[i % 3][1];
    switch (i << 32) {
    case 1UL << 32:
    case 7UL << 32:
      result += 1000;
      [[fallthrough]];
    case 4UL << 32:
      result *= 2;
      break;
    case 9UL << 32:
      result = -result;
    }
    results[i] = result;
  });
  auto expected = [](size_t i) {
    const double result = 2 * (1.5 * (10 * (i % 3) + 11) + 2) + kWords[i % 3][1];
    return i == 1 || i == 7 ? 2 * (result + 1000) : i == 4 ? 2 * result : i == 9 ? -result : result;
  };
  checkEach(results.read(), expected, "results");
}

// Tail padding that a derived class may use makes the compiler describe a struct as packed, though it is aligned.
struct Strided {
  Strided(int64_t stride) : stride(stride) {}

private:
  int64_t stride;
  char used = 1;

public:
  int64_t operator()(int64_t i) const { return i * stride + used; }
};

struct Shifted : Strided {
  int shift;
};

void alignedAfterANarrowArgument(sycl::queue &q) {
  Memory<int64_t> results(q, 4);
  q.parallel_for(sycl::nd_range<1>(4, 4), [results = results.get(), narrow = 5, index = Shifted{{3}, 100}](Item item) {
    results[item.get_global_id(0)] = index(item.get_global_id(0)) + index.shift + narrow;
  });
  checkEqual<int64_t>(results.read(), {106, 109, 112, 115}, "results");
}

void localMemoryAndAtomics(sycl::queue &q) {
  constexpr int kItems = 40;
  Memory<int> cells(q, noise<int>(2 * kItems, 1));
  Counter sum(q);
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> tile(kItems, handler);
    handler.parallel_for(sycl::nd_range<1>(kItems, kItems), [=, cells = cells.get(), sum = sum.get()](Item item) {
      const auto group = item.get_group();
      const int id = item.get_local_id(0);
      const auto global = sycl::address_space_cast<address_space::global_space, sycl::access::decorated::yes>(cells);
      group.wait_for(
          group.async_work_group_copy(tile.get_multi_ptr<sycl::access::decorated::yes>(), global, kItems, 2));
      auto &mirror = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[kItems]>(group);
      mirror[kItems - 1 - id] = tile[id];
      sycl::group_barrier(group);
      cells[2 * id + 1] = mirror[id];
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*sum) +=
          sycl::reduce_over_group(group, id, sycl::plus<>());
    });
  });
  const auto values = noise<int>(2 * kItems, 1);
  checkEach(cells.read(), [&](size_t i) { return values[i % 2 ? 2 * kItems - 1 - i : i]; }, "mirrored");
  CHECK(sum.value() == kItems * kItems * (kItems - 1) / 2);
}

void hierarchical(sycl::queue &q) {
  Memory<int> results(q, 3 * 20);
  q.submit([&](sycl::handler &handler) {
    handler.parallel_for_work_group(sycl::range(3), sycl::range(20), [results = results.get()](sycl::group<1> group) {
      int shared[20], base = 100 * group.get_group_id(0);
      group.parallel_for_work_item(
          [&](sycl::h_item<1> item) { shared[item.get_local_id(0)] = base + item.get_local_id(0); });
      group.parallel_for_work_item(
          [&](sycl::h_item<1> item) { results[item.get_global_id(0)] = shared[19 - item.get_local_id(0)]; });
    });
  });
  checkEach(results.read(), [](size_t i) { return int(i / 20 * 100 + 19 - i % 20); }, "results");
}

// Code for other devices takes it that any kernel runs in the device's largest work-group.
void manyRegistersInTheLargestGroup(sycl::queue &q) {
  skipUnless(q.get_backend() != sycl::backend::ext_oneapi_cuda, "nvptx64 code is not compiled anew");
  auto churn = [](uint64_t seed, int rounds) {
    uint64_t state[48], sum = 0;
#pragma unroll
    for (int i = 0; i < 48; ++i) state[i] = seed + i;
    for (int round = 0; round < rounds; ++round)
#pragma unroll
      for (int i = 0; i < 48; ++i) sum += state[i] = state[i] * state[(i + 7) % 48] + sum;
    return sum;
  };
  const size_t items = std::min<size_t>(1024, q.get_device().get_info<sycl::info::device::max_work_group_size>());
  Memory<uint64_t> cells(q, std::vector<uint64_t>(items, 3));
  q.parallel_for(sycl::nd_range<1>(items, items), [=, cells = cells.get()](Item item) {
    cells[item.get_global_id(0)] = churn(item.get_global_id(0), cells[item.get_global_id(0)]);
  });
  checkEach(cells.read(), [&](size_t i) { return churn(i, 3); }, "results");
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"child.print", print},
                      {"child.assert", failAssertion},
                      {"printf_and_stream", printfAndStream},
                      {"failed_assertion", failedAssertion},
                      {"half_and_bfloat16", shortFloats},
                      {"complex_numbers", complexNumbers},
                      {"address_spaces", addressSpaces},
                      {"structs_tables_and_switches", structsTablesAndSwitches},
                      {"aligned_after_a_narrow_argument", alignedAfterANarrowArgument},
                      {"local_memory_and_atomics", localMemoryAndAtomics},
                      {"hierarchical", hierarchical},
                      {"many_registers_in_the_largest_group", manyRegistersInTheLargestGroup},
                  });
}
