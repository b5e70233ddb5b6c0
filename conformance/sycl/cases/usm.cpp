// Unified shared memory: allocation, queries, copies and fills. Every write is checked with the bytes around it.
#include "../harness.hpp"

#include <list>

using Block = Memory<unsigned char>;

std::vector<sycl::usm::alloc> memoryKinds(const sycl::queue &q) {
  std::vector kinds = usmKinds(q);
  kinds.push_back(kPageable);
  return kinds;
}

void kernelsReachEveryKind(sycl::queue &q) {
  for (auto kind : usmKinds(q)) {
    const std::vector<int> before = noise<int>(1000, 1);
    Memory<int> memory(q, before, kind);
    int *values = memory.get();
    q.parallel_for(sycl::range<1>(before.size()), [=](sycl::id<1> i) { values[i] += i; }).wait_and_throw();
    const std::vector<int> after = kind == kDevice ? memory.read() : std::vector(values, values + before.size());
    checkEach(after, [&](size_t i) { return before[i] + i; }, kindName(kind));
  }
}

void alignment(sycl::queue &q) {
  for (auto kind : usmKinds(q))
    for (size_t alignment = 1; alignment <= 65536; alignment *= 2) {
      void *blocks[3];
      for (void *&block : blocks) block = sycl::aligned_alloc(alignment, 24, q, kind);
      for (void *block : blocks) {
        // SYCL lets a device refuse an alignment beyond that of its largest type.
        CHECK(block || alignment > 128, kindName(kind), " ", alignment);
        CHECK(reinterpret_cast<uintptr_t>(block) % alignment == 0, kindName(kind), " ", alignment);
        sycl::free(block, q);
      }
    }
}

void liveBlocksNeverOverlap(sycl::queue &q) {
  for (auto kind : usmKinds(q)) {
    std::list<Block> live;
    const std::vector<unsigned> random = noise<unsigned>(300, 2);
    for (size_t i = 0; i < random.size(); ++i) {
      live.emplace_back(q, Bytes(1 + random[i] % (2u << i % 20), i), kind);
      if (i % 3 == 2)
        live.erase(std::prev(live.end(), 2));
    }
    size_t i = 0;
    for (Block &block : live) {
      checkEach(block.read(), [&](size_t) { return i; }, text(kindName(kind), " block ", i));
      i += i % 3 == 0 ? 2 : 1;
    }
  }
}

void exhaustionLeavesTheQueueUsable(sycl::queue &q) {
  CHECK(sycl::malloc_device(size_t(1) << 50, q) == nullptr);
  Counter counter(q);
  q.parallel_for(kOneItem, Increment{counter.get()});
  CHECK(counter.value() == 1);
}

void pointerQueries(sycl::queue &q) {
  const sycl::context context = q.get_context();
  for (auto kind : usmKinds(q))
    for (size_t size : {1, 1000, 5 << 20}) {
      Block block(q, size, kind);
      for (size_t offset : {size_t(0), size / 2, size - 1}) {
        CHECK(sycl::get_pointer_type(block.get() + offset, context) == kind, kindName(kind), " ", size, " ", offset);
        CHECK(sycl::get_pointer_device(block.get() + offset, context) == q.get_device(), kindName(kind));
      }
    }
  int onStack = 0;
  CHECK(sycl::get_pointer_type(&onStack, context) == kPageable);
  CHECK(throwsError(sycl::errc::invalid, [&] { sycl::get_pointer_device(&onStack, context); }));
}

void prefetchAndAdviceKeepDataAndOrder(sycl::queue &q) {
  sycl::queue unordered = queueBeside(q);
  for (auto kind : usmKinds(q)) {
    Memory<int> memory(q, std::vector<int>(1 << 16, 5), kind);
    sycl::event last = unordered.single_task(SlowAdd{memory.get(), 1});
    last = unordered.prefetch(memory.get() + 3, 100'000, last);
    last = unordered.mem_advise(memory.get(), 4096, 0, last);
    int first = 0;
    unordered.copy(memory.get(), &first, 1, last).wait_and_throw();
    unordered.wait_and_throw();
    CHECK(first == 6, kindName(kind));
    checkEach(memory.read(), [](size_t i) { return i ? 5 : 6; }, kindName(kind));
  }
}

void copiesBetweenAllKinds(sycl::queue &q) {
  for (auto from : memoryKinds(q))
    for (auto to : memoryKinds(q))
      for (size_t size : {1, 7, 4096, 65537, (3 << 20) + 5}) {
        const Bytes source = noise(size + 3, size);
        Bytes expected(size + 40, 0xEE);
        Block input(q, source, from), output(q, expected, to);
        q.memcpy(output.get() + 17, input.get() + 3, size);
        std::copy_n(source.begin() + 3, size, expected.begin() + 17);
        checkEqual(output.read(), expected, text(size, " bytes, ", kindName(from), " to ", kindName(to)));
      }
}

// Calls fill(destination) on a guarded block, and expects `count` copies of `pattern` there.
template <class Fill> void checkFill(sycl::queue &q, const Bytes &pattern, size_t count, Fill fill) {
  for (auto kind : usmKinds(q))
    for (size_t offset : {256, 257, 258, 260, 264}) {
      Bytes expected(pattern.size() * count + 600, 0xEE);
      Block block(q, expected, kind);
      fill(block.get() + offset);
      for (size_t i = 0; i < count; ++i)
        std::copy(pattern.begin(), pattern.end(), &expected[offset + i * pattern.size()]);
      checkEqual(block.read(), expected,
                 text(count, " of ", pattern.size(), " bytes at ", kindName(kind), " + ", offset));
    }
}

template <size_t Size> void fillWithPatternOf(sycl::queue &q) {
  std::array<unsigned char, Size> pattern;
  std::iota(pattern.begin(), pattern.end(), 1);
  for (size_t count : {1, 3, 1031})
    checkFill(q, Bytes(pattern.begin(), pattern.end()), count, [&](void *start) { q.fill(start, pattern, count); });
}

void fillsOfEveryPatternSize(sycl::queue &q) {
  [&]<size_t... Sizes>(std::index_sequence<Sizes...>) {
    (fillWithPatternOf<Sizes + 1>(q), ...);
  }(std::make_index_sequence<33>());
  fillWithPatternOf<64>(q);
  fillWithPatternOf<128>(q);
  fillWithPatternOf<256>(q);
}

void largeFills(sycl::queue &q) {
  constexpr size_t kCount = 1'000'003;
  const std::array<unsigned char, 6> pattern{1, 2, 3, 4, 5, 6};
  checkFill(q, Bytes(pattern.begin(), pattern.end()), kCount, [&](void *start) { q.fill(start, pattern, kCount); });
  checkFill(q, {0x5A}, kCount, [&](void *start) { q.memset(start, 0x5A, kCount); });
}

struct Rectangle {
  size_t width, height, sourcePitch, pitch;
};
constexpr Rectangle kRectangles[] = {{1, 1, 1, 1}, {13, 7, 19, 31}, {64, 33, 64, 64}, {1001, 70, 1024, 1003}};

// What a guarded block holds after value(x, y) has been written to each item of the rectangle, one item in.
template <class T, class Value> std::vector<T> painted(Rectangle area, Value value) {
  std::vector<T> items(area.pitch * area.height + 9, 0x6E);
  for (size_t y = 0; y < area.height; ++y)
    for (size_t x = 0; x < area.width; ++x) items[1 + y * area.pitch + x] = value(x, y);
  return items;
}

void copies2dBetweenAllKinds(sycl::queue &q) {
  for (auto from : memoryKinds(q))
    for (auto to : memoryKinds(q))
      for (Rectangle area : kRectangles) {
        const Bytes source = noise(area.sourcePitch * area.height, 3);
        const Bytes expected =
            painted<unsigned char>(area, [&](size_t x, size_t y) { return source[y * area.sourcePitch + x]; });
        Block input(q, source, from), output(q, Bytes(expected.size(), 0x6E), to);
        q.ext_oneapi_memcpy2d(output.get() + 1, area.pitch, input.get(), area.sourcePitch, area.width, area.height)
            .wait_and_throw();
        checkEqual(output.read(), expected, text("width ", area.width, ", ", kindName(from), " to ", kindName(to)));
      }
}

template <class T, class Fill> void checkFill2d(sycl::queue &q, T value, Fill fill) {
  for (auto kind : usmKinds(q))
    for (Rectangle area : kRectangles) {
      const std::vector<T> expected = painted<T>(area, [&](size_t, size_t) { return value; });
      Memory<T> memory(q, std::vector<T>(expected.size(), 0x6E), kind);
      fill(memory.get() + 1, area.pitch, value, area.width, area.height).wait_and_throw();
      checkEqual(memory.read(), expected, text(sizeof(T), "-byte items, width ", area.width, ", ", kindName(kind)));
    }
}

void fills2d(sycl::queue &q) {
  checkFill2d<unsigned char>(q, 0x12, [&](auto... arguments) { return q.ext_oneapi_memset2d(arguments...); });
  auto fill = [&](auto... arguments) { return q.ext_oneapi_fill2d(arguments...); };
  checkFill2d<uint16_t>(q, 0x1234, fill);
  checkFill2d<uint64_t>(q, 0x0102030405060708, fill);
}

// No wait separates these commands, so a staged copy that reads or writes out of turn gives a wrong result.
void largePageableCopiesKeepQueueOrder(sycl::queue &q) {
  constexpr size_t kCount = (40 << 20) / sizeof(int) + 3;
  const std::vector<int> source = noise<int>(kCount, 4);
  for (bool inOrder : {true, false}) {
    sycl::queue queue = inOrder ? q : queueBeside(q);
    Memory<int> first(q, kCount), second(q, kCount);
    std::vector<int> between(kCount), result(kCount);
    sycl::event last = queue.copy(source.data(), first.get(), kCount);
    last = queue.single_task(last, SlowAdd{first.get(), 1});
    last = queue.copy(first.get(), between.data(), kCount, last);
    last = queue.copy(between.data(), second.get(), kCount, last);
    last = queue.parallel_for(kOneItem, last, Increment{second.get() + kCount - 1});
    last = queue.copy(second.get(), result.data(), kCount, last);
    last = queue.memset(second.get(), 0, kCount * sizeof(int), last);
    last.wait_and_throw();
    checkEach(
        result, [&](size_t i) { return source[i] + (i == 0 || i == kCount - 1); },
        inOrder ? "in order" : "out of order");
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"kernels_reach_every_kind", kernelsReachEveryKind},
                      {"alignment", alignment},
                      {"live_blocks_never_overlap", liveBlocksNeverOverlap},
                      {"exhaustion_leaves_the_queue_usable", exhaustionLeavesTheQueueUsable},
                      {"pointer_queries", pointerQueries},
                      {"prefetch_and_advice_keep_data_and_order", prefetchAndAdviceKeepDataAndOrder},
                      {"copies_between_all_kinds", copiesBetweenAllKinds},
                      {"fills_of_every_pattern_size", fillsOfEveryPatternSize},
                      {"large_fills", largeFills},
                      {"copies_2d_between_all_kinds", copies2dBetweenAllKinds},
                      {"fills_2d", fills2d},
                      {"large_pageable_copies_keep_queue_order", largePageableCopiesKeepQueueOrder},
                  });
}
