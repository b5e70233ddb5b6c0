// Launches that a specialized form must take correctly, or leave to the generic kernel. Under UROX_SPECIALIZE=verify each
// kernel gets its forms at its first launch, so the later ones here meet them. It is also built for nvptx64, with NVPTX64.
#include "../harness.hpp"

#include <cmath>
#include <limits>

using Item = sycl::nd_item<1>;

// A prime number of work-groups of `size`, which is enough for forms that merge them.
size_t manyGroups(const sycl::queue &q, size_t size) {
  size_t count = q.get_device().get_info<sycl::info::device::max_compute_units>() * (size > 32 ? 8 * 2048 / size : 64);
  for (size_t factor = 2; factor * factor <= count; ++factor)
    if (count % factor == 0)
      ++count, factor = 1;
  return count;
}

struct Captured {
  int *out, scale, table[41];
};

[[gnu::noinline]] int readCopy(Captured copy, int at) { return copy.scale * copy.table[at]; }
[[gnu::noinline]] int changeCopy(Captured copy, int at) { return copy.table[at / 2] = 0, readCopy(copy, at); }

// A copy that is only read is replaced by the argument, whose fields a form then counts on.
void argumentsThatArePassedOn(sycl::queue &q) {
  Memory<int> out(q, std::vector(41, 0));
  Captured captured{out.get()};
  for (int i = 0; i < 41; ++i) captured.table[i] = i + 1;
  for (int scale : {2, 2, 3}) {
    captured.scale = scale;
    q.parallel_for(sycl::nd_range<1>(41, 41), [=](Item item) {
      const int at = item.get_global_id(0);
      captured.out[at] = changeCopy(captured, at) + 1000 * readCopy(captured, at / 2);
    });
    const auto got = out.read();
    for (int i = 0; i < 41; ++i) CHECK(got[i] == scale * ((i ? i + 1 : 0) + 1000 * (i / 2 + 1)), scale, i, got[i]);
  }
}

struct alignas(8) Padded {
  int x[3];
};

[[gnu::noinline]] void put(Padded *to, const Padded *from, int at) { *to = from[at]; }

// Each copy's last four bytes are padding, which the argument does not have.
void copiesThatAreLongerThanTheArgument(sycl::queue &q) {
  Memory<int> out(q, std::vector(12, 0));
  const struct {
    long first;
    int rest[8];
  } last{0, {0, 1, 2, 3, 4, 5, 6, 7}};
  q.parallel_for(sycl::nd_range<1>(2, 2), [to = reinterpret_cast<Padded *>(out.get()), last](Item item) {
    const int at = item.get_global_id(0);
    Padded one, two[2];
    __builtin_memcpy(&one, last.rest + 5, 12);
    __builtin_memcpy(two, last.rest + 1, 28);
    if (at) put(to + 2, &one, 0);
    put(to + at, two, at);
  });
  const auto got = out.read();
  for (int i = 0; i < 3; ++i) CHECK(got[i] == 1 + i && got[4 + i] == 5 + i && got[8 + i] == 5 + i, i);
}

// The sum is kept in memory, so it can move to a register only if `to` and `from` are apart.
void pointersThatBeginToAlias(sycl::queue &q) {
  const auto sum = [&](int *to, const int *from, int count) {
    q.parallel_for(kOneItem, [=](Item) {
      for (int i = 0; i < count; ++i) *to += from[i];
    });
  };
  Memory<int> first(q, std::vector(8, 1)), second(q, std::vector(8, 1));
  sum(first.get(), second.get(), 8);
  CHECK(first.read()[0] == 9);
  sum(second.get() + 4, second.get(), 8);
  CHECK(second.read()[4] == 13, second.read()[4]);
}

// Allocations of this size often have no gap between them, so that one's end is the other's start.
void aPointerPastTheEnd(sycl::queue &q) {
  constexpr int kCount = 1 << 19;
  Memory<int> first(q, std::vector(kCount, 1)), second(q, std::vector(kCount, 1));
  for (Memory<int> *memory : {&first, &second}) {
    q.parallel_for(kOneItem, [begin = memory->get(), end = memory->get() + kCount, count = kCount](Item) {
      for (int i = count - 4; i < count; ++i) end[-2] += begin[i];
    });
    CHECK(memory->read()[kCount - 2] == 7, memory->read()[kCount - 2]);
  }
}

// As in code that came from Fortran.
void aPointerThatCountsFromOne(sycl::queue &q) {
  Memory<int> values(q, std::vector(64, 1)), results(q, 64);
  q.parallel_for(sycl::nd_range<1>(64, 32), [x = values.get() - 1, y = values.get(), to = results.get()](Item item) {
    const int id = item.get_global_id(0);
    x[id + 1] = y[id] + 5;
    to[id] = y[id];
  });
  checkEach(results.read(), [](size_t) { return 6; }, "what was written");
}

// DPC++ rounds such a range up, in a kernel that it wraps around this one.
void aRoundedRange(sycl::queue &q) {
  constexpr size_t kCount = 140001;
  Memory<int> first(q, std::vector(kCount, 1)), second(q, std::vector(kCount, 1));
  for (const int *from : {second.get(), first.get()})
    q.parallel_for(sycl::range<1>(kCount), [from, to = first.get()](sycl::id<1> id) { to[id] += from[id], to[id] += from[id]; });
  checkEach(first.read(), [](size_t) { return 12; }, "the sums");
}

void aPointerThatIsReadFromMemory(sycl::queue &q) {
  Memory<int> values(q, std::vector{1, 0}), results(q, 1);
  Memory<int *> table(q, std::vector{values.get()});
  q.parallel_for(kOneItem, [values = values.get(), table = table.get(), results = results.get()](Item) {
    const int before = *values;
    **table = 5;
    *results = 10 * before + *values;
  });
  CHECK(results.read()[0] == 15, results.read()[0]);
}

void globalMemoryAcrossABarrier(sycl::queue &q) {
  Memory<int> ring(q, std::vector(64, 1)), steps(q, std::vector{3});
  q.parallel_for(sycl::nd_range<1>(64, 64), [ring = ring.get(), steps = steps.get()](Item item) {
    const int id = item.get_local_id(0);
    for (int round = 0; round < *steps; ++round) {
      const int next = ring[(id + 32) % 64];
      sycl::group_barrier(item.get_group());
      ring[id] += next;
      sycl::group_barrier(item.get_group());
    }
  });
  checkEach(ring.read(), [](size_t) { return 8; }, "the ring");
}

// More kinds of launch than a kernel gets forms for.
void argumentsThatChange(sycl::queue &q) {
  struct Step {
    int8_t small;
    int16_t medium;
    int64_t large;
    const int *from;
  };
  const std::vector<int> numbers = noise<int>(400, 1);
  Memory<int> from(q, numbers);
  Memory<int64_t> to(q, 96);
  for (int round = 0; round < 24; ++round) {
    const size_t size = 16 << round % 2, items = size * (1 + round % 3);
    const Step step{int8_t(round * 13), int16_t(round * 3000 + 1), int64_t(round) << (round * 2), from.get() + round / 7};
    const auto value = [](const Step &step, const int *from, int64_t id) {
      return (from[4 * id] + from[4 * id + 1] + from[4 * id + 2] + from[4 * id + 3]) / step.medium + step.large / 3 +
             step.small;
    };
    q.parallel_for(sycl::nd_range<1>(items, size), [=, to = to.get()](Item item) {
      to[item.get_global_id(0)] = value(step, step.from, item.get_global_id(0)) + item.get_group_range(0);
    });
    std::vector<int64_t> found = to.read();
    found.resize(items);
    const auto expected = [&](size_t id) { return value(step, numbers.data() + round / 7, id) + items / size; };
    checkEach(found, expected, text("round ", round));
  }
}

// Once `count` is a constant, a compiler could work out much of this itself, and fuse the rest in another way.
void floatsFromIntegers(sycl::queue &q) {
  constexpr int kItems = 64, kColumns = 4;
  Memory<float> from(q, noise<float>(kItems, 2)), to(q, kItems * kColumns);
  q.parallel_for(sycl::nd_range<1>(kItems, 32), [from = from.get(), to = to.get(), count = 7 + kSimulated](Item item) {
    const size_t id = item.get_global_id(0);
    float *row = to + id * kColumns, scale = 1.1f, product = from[id];
    row[0] = from[id] / float(count * 3);
    row[1] = sycl::exp(float(count) * 0.37f) + sycl::native::sin(float(count));
    for (int i = 0; i < count; ++i) scale = sycl::rsqrt(scale + 2), product = i % 2 ? product + scale : product * 1.3f;
    row[2] = scale, row[3] = product;
  });
  const std::vector<float> given = noise<float>(kItems, 2), found = to.read();
  const int count = 7 + kSimulated;
  for (int id = 0; id < kItems; ++id) {
    double scale = 1.1f, product = given[id];
    for (int i = 0; i < count; ++i) scale = 1 / std::sqrt(scale + 2), product = i % 2 ? product + scale : product * 1.3f;
    const double right[] = {given[id] / (count * 3.0), std::exp(count * 0.37) + std::sin(count), scale, product};
    for (int column = 0; column < kColumns; ++column)
      CHECK(std::abs(found[id * kColumns + column] - right[column]) <= 1e-5 * right[column], id, " and ", column);
  }
}

// The divisors become constants, and so do the numbers that are made of them. Each `kRow` is a kernel with its own forms.
template <typename T, int kRow> void divideBy(sycl::queue &q, T first, T second) {
  constexpr T kLeast = std::numeric_limits<T>::min(), kMost = std::numeric_limits<T>::max();
  std::vector<T> given{0, 1, T(-1), T(kLeast + 1), kMost, T(kMost - 1), T(kMost / 2), T(kMost / 2 + 1)};
  for (const T divisor : {first, second})
    for (const T multiple : {divisor, T(kMost / divisor * divisor), T(kLeast / divisor * divisor)})
      for (const int step : {-1, 0, 1}) given.push_back(T(uint64_t(multiple) + step));
  Memory<T> from(q, given), to(q, given.size() * 5);
  const auto result = [=](T x, size_t column) {
    return column == 0 ? x / first : column == 1 ? x % second : column == 2 ? x / second : column == 3 ? x % first
                                                                                                       : x / (first / 2 * 2 | 1);
  };
  q.parallel_for(sycl::nd_range<1>(given.size(), 2), [=, from = from.get(), to = to.get()](Item item) {
    const size_t id = item.get_global_id(0);
    for (size_t column = 0; column < 5; ++column) to[id * 5 + column] = result(from[id], column);
  });
  checkEach(to.read(), [&](size_t at) { return result(given[at / 5], at % 5); }, text(first, " and ", second));
}

void divisorsThatBecomeConstants(sycl::queue &q) {
  const auto ofType = [&]<typename T>(T most) {
    divideBy<T, 0>(q, 1, 2), divideBy<T, 0>(q, 3, 7), divideBy<T, 0>(q, 641, 1024), divideBy<T, 0>(q, 100, T(-6));
    divideBy<T, 1>(q, most, most / 2 + 1), divideBy<T, 1>(q, most - 1, most / 2 + 2);
  };
  ofType(INT32_MAX), ofType(UINT32_MAX), ofType((int64_t(1) << 40) - 1), ofType((uint64_t(1) << 40) - 1);
}

#ifndef NVPTX64
// Programs shift by a word's width unawares, which on Intel's GPUs changes nothing.
void aShiftByTheWholeWidth(sycl::queue &q) {
  Memory<unsigned> word(q, std::vector{0x1234u});
  volatile unsigned width = 32;
  q.parallel_for(kOneItem, [word = word.get(), distance = unsigned(width)](Item) { *word >>= distance; });
  CHECK(word.read()[0] == 0x1234u, word.read()[0]);
}

// C++ leaves these undefined, but programs count on the hardware's answers.
void overflowsAndNumbersOutOfRange(sycl::queue &q) {
  volatile int one = 1;
  Memory<int> hashes(q, 64), converted(q, 64), written(q, std::vector(64, 0));
  const sycl::nd_range<1> range(64, 32);
  q.parallel_for(range, [to = hashes.get(), large = 123456789 * one](Item item) {
    const int id = item.get_global_id(0);
    to[id] = id * large % 1024;
  });
  checkEach(hashes.read(), [](size_t id) { return int(unsigned(id) * 123456789u) % 1024; }, "the hashes");
  q.parallel_for(range, [to = converted.get(), three = 3 * one](Item item) {
    to[item.get_global_id(0)] = 1000 + uint8_t(three * 100.5f) + unsigned(three * -1.5f);
  });
  checkEach(converted.read(), [](size_t) { return 1000 + 301 % 256; }, "the conversions");
  q.parallel_for(range, [to = written.get(), zero = one - 1](Item item) {
    const int id = item.get_global_id(0);
    to[id] = id % zero | 1;
  });
  for (const int value : written.read()) CHECK(value != 0, "a store after a division by zero was lost");
}
#endif

void wovenGroups(sycl::queue &q) {
  const size_t groups = manyGroups(q, 256), items = groups * 256, used = items - 100;
  Memory<unsigned> values(q, std::vector(items + 4096, 1u));
  q.parallel_for(sycl::nd_range<1>(items, 256), [=, values = values.get()](Item item) {
    if (item.get_global_id(0) < used)
      values[item.get_global_id(0)] += item.get_group(0) * 1000 + item.get_local_id(0) + item.get_group_range(0);
  });
  checkEach(values.read(), [&](size_t id) { return id < used ? 1 + id / 256 * 1000 + id % 256 + groups : 1; }, "a row");

  const size_t columns = 7 * 16, rows = items / columns / 16 * 16 + 16;
  Memory<unsigned> cells(q, std::vector(rows * columns, 1u));
  q.parallel_for(sycl::nd_range<2>({rows, columns}, {16, 16}), [=, cells = cells.get()](sycl::nd_item<2> item) {
    cells[item.get_global_linear_id()] += item.get_group_linear_id();
  });
  checkEach(cells.read(), [&](size_t id) { return 1 + id / columns / 16 * 7 + id % columns / 16; }, "a grid");
}

// Each guard parts the woven groups of some block, before or after something has been written.
void wovenGroupsThatPart(sycl::queue &q) {
  const size_t groups = manyGroups(q, 64), items = groups * 64, used = items - 64 - 9;
  const std::vector<unsigned> numbers = noise<unsigned>(items, 3);
  const auto work = [=](const unsigned *from, unsigned *to, size_t id) {
    if (id >= used || id % 1000 == 7)
      return;
    unsigned own[4] = {1, 2, 3, 4}, sum = 0, rounds = 0;
    for (int i = 0; i < 5; ++i) own[from[i] % 4] += from[id] >> i, sum += from[i + 9];
    to[id] += sum;
    if (id % 777 == 3)
      return;
    for (unsigned left = from[id] % 4; left && own[left] % 5; --left, ++rounds) sum = sum * 3 + own[left];
    switch (id / 64 % 3) {
    case 0: sum += from[id / 2]; break;
    case 1: to[id] *= 3; break;
    }
    to[id] += sum + own[id / 64 % 4] + 1000 * rounds;
  };
  Memory<unsigned> from(q, numbers), to(q, std::vector(items, 1u));
  q.parallel_for(sycl::nd_range<1>(items, 64), [=, from = from.get(), to = to.get()](Item item) {
    work(from, to, item.get_global_id(0));
  });
  std::vector<unsigned> expected(items, 1u);
  for (size_t id = 0; id < items; ++id) work(numbers.data(), expected.data(), id);
  checkEach(to.read(), [&](size_t id) { return expected[id]; }, "the sums");
}

// What is the same for every group must still happen once for each.
void wovenGroupsThatCount(sycl::queue &q) {
  const size_t groups = manyGroups(q, 64);
  Memory<unsigned> counts(q, std::vector(64, 0u));
  q.parallel_for(sycl::nd_range<2>({groups, 64}, {1, 64}), [counts = counts.get()](sycl::nd_item<2> item) {
    using sycl::memory_order, sycl::memory_scope;
    sycl::atomic_ref<unsigned, memory_order::relaxed, memory_scope::device>(counts[item.get_local_id(1)]) += 2;
  });
  checkEach(counts.read(), [&](size_t) { return 2 * groups; }, "the counts");
}

// Each group waits for the one before, with no fence and no atomic load. It gives up in the end, so a wrong order cannot hang.
void groupsThatWaitForEachOther(sycl::queue &q) {
  const size_t groups = manyGroups(q, 64);
  Memory<unsigned> chain(q, std::vector(groups, 0u));
  q.parallel_for(sycl::nd_range<1>(groups * 64, 64), [chain = chain.get()](Item item) {
    using Link = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    const size_t number = item.get_group(0);
    unsigned before = number % 8 == 0;
    if (item.get_local_id(0) == 0) {
      for (int tries = 0; !before && tries < 2'000'000; ++tries) before = Link(chain[number - 1]).fetch_add(0u);
      Link(chain[number]) += before + 1;
    }
  });
  checkEach(chain.read(), [](size_t number) { return number % 8 + 2; }, "the chain");
}

// Neighbouring groups come to different numbers of barriers, and some to none.
void wovenGroupsWithBarriers(sycl::queue &q) {
  constexpr int kSize = 160;
  const size_t groups = manyGroups(q, kSize);
  Memory<int> results(q, std::vector(groups * kSize, -1));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> ring(kSize, handler);
    handler.parallel_for(sycl::nd_range<1>(groups * kSize, kSize), [=, results = results.get()](Item item) {
      const auto group = item.get_group();
      const int id = item.get_local_id(0), number = item.get_group(0);
      if (number % 11 == 5)
        return;
      int &own = *sycl::ext::oneapi::group_local_memory_for_overwrite<int>(group), value = id + number;
      const auto pass = [&] {
        ring[id] = value;
        sycl::group_barrier(group);
        value = ring[(id + 33) % kSize];
        sycl::group_barrier(group);
      };
      if (id == 0)
        own = number;
      pass();
      for (int round = 0; round < number % 3; ++round) pass();
      results[item.get_global_id(0)] = value + 1000 * (own % 7) + 10'000 * sycl::reduce_over_group(group, own % 5, sycl::plus<>());
    });
  });
  const auto expected = [&](const volatile size_t &item) -> int {
    const int number = item / kSize, source = (item % kSize + 33 * (1 + number % 3)) % kSize;
    return number % 11 == 5 ? -1 : source + number + 1000 * (number % 7) + 10'000 * kSize * (number % 5);
  };
  checkEach(results.read(), expected, "the ring");
}

// A thread that went on to another group, instead of ending, would be missed at the barrier.
void itemsThatEndAheadOfABarrier(sycl::queue &q) {
  const size_t groups = manyGroups(q, 64);
  Memory<int> results(q, std::vector(groups * 64, -1));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> row(64, handler);
    handler.parallel_for(sycl::nd_range<1>(groups * 64, 64), [=, results = results.get()](Item item) {
      const int id = item.get_local_id(0), count = item.get_group(0) % 2 ? 32 : 64;
      if (id >= count)
        return;
      row[id] = item.get_global_id(0);
      sycl::group_barrier(item.get_group());
      results[item.get_global_id(0)] = row[count - 1 - id];
    });
  });
  const auto expected = [](const volatile size_t &item) -> int {
    const int count = item / 64 % 2 ? 32 : 64, id = item % 64;
    return id < count ? item - id + count - 1 - id : -1;
  };
  checkEach(results.read(), expected, "the mirrored rows");
}

void groupsInParts(sycl::queue &q) {
  for (const sycl::range<3> size : {sycl::range<3>(1, 1, 192), {1, 16, 16}, {4, 3, 32}}) {
    const sycl::range<3> all = size * sycl::range<3>(1, 2, 2);
    Memory<unsigned> places(q, std::vector(all.size(), 1u));
    q.parallel_for(sycl::nd_range<3>(all, size), [places = places.get()](sycl::nd_item<3> item) {
      const auto lanes = item.get_sub_group();
      const unsigned first = sycl::group_broadcast(lanes, unsigned(item.get_local_linear_id()));
      places[item.get_group_linear_id() * item.get_local_range().size() + first + lanes.get_local_linear_id()] +=
          item.get_global_linear_id() + 10'000 * lanes.get_group_linear_id();
    });
    const auto expected = [&](const volatile size_t &place) {
      const size_t group = place / size.size(), own = place % size.size();
      const size_t x = group % 2 * size[2] + own % size[2], y = group / 2 * size[1] + own / size[2] % size[1];
      return 1 + (own / size[2] / size[1] * all[1] + y) * all[2] + x + 10'000 * (own / 32);
    };
    checkEach(places.read(), expected, text("groups of ", size.size()));
  }
}

// Neighbouring groups take different paths, so none may wait at another's barrier.
void stackedGroups(sycl::queue &q) {
  for (const size_t size : {8, 16, 32}) {
    const size_t groups = manyGroups(q, size);
    Memory<int> results(q, std::vector(groups * size + 128, -1));
    q.submit([&](sycl::handler &handler) {
      sycl::local_accessor<int> ring(size, handler);
      handler.parallel_for(sycl::nd_range<1>(groups * size, size), [=, results = results.get()](Item item) {
        const auto group = item.get_group();
        const int id = item.get_local_id(0), number = item.get_group(0), count = item.get_local_range(0);
        int &own = *sycl::ext::oneapi::group_local_memory_for_overwrite<int>(group);
        if (id == 0)
          own = number;
        int value = id;
        for (int round = 0; round <= number % 3; ++round) {
          ring[id] = value;
          sycl::group_barrier(group);
          value = ring[(id + 1) % count];
          sycl::group_barrier(group);
        }
        value += 100 * sycl::reduce_over_group(group, number % 5, sycl::plus<>());
        value += 100'000 * sycl::any_of_group(group, id == 3 && number % 2) +
                 200'000 * sycl::all_of_group(group, id != 5 || number % 4);
        results[item.get_global_id(0)] = value + 1'000'000 * (sycl::group_broadcast(group, own, 2) % 7);
      });
    });
    const auto expected = [&](const volatile size_t &item) -> int {
      const int number = item / size, id = item % size;
      return item >= groups * size ? -1
                                   : (id + number % 3 + 1) % size + 100 * size * (number % 5) + 100'000 * (number % 2) +
                                         200'000 * (number % 4 != 0) + 1'000'000 * (number % 7);
    };
    checkEach(results.read(), expected, text("groups of ", size));
  }
}

#ifndef NVPTX64
// A form may find that a guard holds for all, or for whole sub-groups. With a count or a row that is one off, it must not.
void guardsThatMayPartLanes(sycl::queue &q) {
  const size_t groups = manyGroups(q, 128);
  for (const auto [row, spare] : {std::pair(32, 0), {32, 64}, {32, 33}, {64, 1}, {16, 32}, {48, 0}}) {
    const int items = groups * 128, count = items - spare;
    Memory<int> results(q, std::vector(items, -1));
    const auto takesPart = [=](int id) { return id < count && id / row % 3 != 1 && id % 128 > row - 1; };
    q.parallel_for(sycl::nd_range<1>(items, 128), [=, results = results.get()](Item item) {
      if (const int id = item.get_global_id(0); takesPart(id))
        results[id] = sycl::reduce_over_group(item.get_sub_group(), 1.f + id % 2, sycl::plus<>());
    });
    const auto expected = [&](const volatile size_t &id) {
      int sum = 0;
      for (int other = id / 32 * 32; other < int(id / 32 * 32 + 32); ++other) sum += takesPart(other) * (1 + other % 2);
      return takesPart(id) ? sum : -1;
    };
    checkEach(results.read(), expected, text("rows of ", row, " with ", spare, " spare"));
  }
}

// The lanes add up a row with no barrier, in a branch that only some groups take.
void wovenGroupsInLockstep(sycl::queue &q) {
  const size_t groups = manyGroups(q, 64);
  Memory<int> results(q, std::vector(groups * 64, -1));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> sums(96, handler);
    handler.parallel_for(sycl::nd_range<1>(groups * 64, 64), [=, results = results.get()](Item item) {
      const int lane = item.get_local_id(0) % 32, number = item.get_group(0), half = item.get_local_id(0) / 32;
      int *row = &sums[48 * half];
      row[lane] = number + sycl::permute_group_by_xor(item.get_sub_group(), lane, 1);
      if (number % 3 == 0)
        return;
      for (int distance = 16; distance > 0; distance /= 2)
        if (lane < distance)
          row[lane] += row[lane + distance];
      results[item.get_global_id(0)] = row[0];
    });
  });
  checkEach(results.read(), [](size_t at) -> int { return at / 64 % 3 ? 32 * (at / 64) + 496 : -1; }, "the sums");
}

void stackedSubGroups(sycl::queue &q) {
  const size_t groups = manyGroups(q, 16);
  Memory<int> results(q, groups * 16);
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> sums(2, handler);
    auto kernel = [=, results = results.get()](Item item) [[sycl::reqd_sub_group_size(8)]] {
      const auto lanes = item.get_sub_group();
      sums[lanes.get_group_linear_id()] = sycl::reduce_over_group(lanes, int(item.get_global_id(0)), sycl::plus<>());
      sycl::group_barrier(item.get_group());
      results[item.get_global_id(0)] = sums[1 - lanes.get_group_linear_id()] + lanes.get_group_linear_range();
    };
    handler.parallel_for(sycl::nd_range<1>(groups * 16, 16), kernel);
  });
  checkEach(results.read(), [](size_t id) { return (id / 8 ^ 1) * 64 + 28 + 2; }, "the other half's sum");
}
#endif

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"arguments_that_are_passed_on", argumentsThatArePassedOn},
                      {"copies_that_are_longer_than_the_argument", copiesThatAreLongerThanTheArgument},
                      {"pointers_that_begin_to_alias", pointersThatBeginToAlias},
                      {"a_pointer_past_the_end", aPointerPastTheEnd},
                      {"a_pointer_that_counts_from_one", aPointerThatCountsFromOne},
                      {"a_rounded_range", aRoundedRange},
                      {"a_pointer_that_is_read_from_memory", aPointerThatIsReadFromMemory},
                      {"global_memory_across_a_barrier", globalMemoryAcrossABarrier},
                      {"arguments_that_change", argumentsThatChange},
                      {"floats_from_integers", floatsFromIntegers},
                      {"divisors_that_become_constants", divisorsThatBecomeConstants},
                      {"woven_groups", wovenGroups},
                      {"woven_groups_that_part", wovenGroupsThatPart},
                      {"woven_groups_that_count", wovenGroupsThatCount},
                      {"groups_that_wait_for_each_other", groupsThatWaitForEachOther},
                      {"woven_groups_with_barriers", wovenGroupsWithBarriers},
                      {"items_that_end_ahead_of_a_barrier", itemsThatEndAheadOfABarrier},
                      {"groups_in_parts", groupsInParts},
                      {"stacked_groups", stackedGroups},
#ifndef NVPTX64
                      {"a_shift_by_the_whole_width", aShiftByTheWholeWidth},
                      {"overflows_and_numbers_out_of_range", overflowsAndNumbersOutOfRange},
                      {"guards_that_may_part_lanes", guardsThatMayPartLanes},
                      {"woven_groups_in_lockstep", wovenGroupsInLockstep},
                      {"stacked_sub_groups", stackedSubGroups},
#endif
                  });
}
