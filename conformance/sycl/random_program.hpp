// A seeded generator of SYCL programs, with a sequential model of what each must compute.
#pragma once

#include "harness.hpp"

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>

#include <bitset>
#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <random>

constexpr size_t kWords = 96, kSlots = 5;
using Words = std::vector<unsigned>;

// clang-format off
enum Step {
  kMix, kRotate, kBurst, kCopy, kFill, kUpload, kReadBack, kWait, kListedBarrier, kHostTask, kWideFill, kLargeCopy,
  kNewQueue, kAsyncTemporary, kBarrier, kReplace, kTemporary, kSharedTemporary, kBuffer, kStepCount
};
inline const char *kStepNames[kStepCount] = {
  "mix", "rotate", "burst", "copy", "fill", "upload", "read_back", "wait", "listed_barrier", "host_task", "wide_fill",
  "large_copy", "new_queue", "async_temporary", "barrier", "replace", "temporary", "shared_temporary", "buffer"
};
// clang-format on
using Steps = std::bitset<kStepCount>;
// The steps after these wait for a whole queue, or call the free that waits for the whole device on upstream's adapter.
inline const Steps kNeverBlocking((1 << kBarrier) - 1);
// Those that any device takes, and quickly.
inline const Steps kCommands(((1 << kHostTask) - 1) | 1 << kBarrier | 1 << kReplace);

struct Options {
  Steps steps;
  size_t largestTemporary = 0;
  std::function<void(Step, double microseconds)> timed = [](Step, double) {};
  std::function<void()> afterAllocation = [] {};
};

template <class Action> double microsecondsFor(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// One thread's program. Each command depends on the last command of the slots that it touches, and on nothing else.
class RandomProgram {
public:
  RandomProgram(std::vector<sycl::queue> queues, unsigned seed, Options options)
      : queues(queues), random(seed), seed(seed), options(options), withHostTasks(options.steps[kHostTask]) {
    for (Slot &slot : slots) allocate(slot);
    if (options.steps[kLargeCopy])
      large.emplace(queue(), kLargeWords);
  }

  void run(int count) {
    while (count > 0) {
      const Step step = Step(pick(kStepCount));
      if (!options.steps[step])
        continue;
      // Staying on one queue for a while gives an adapter runs of commands to batch.
      if (pick(4) == 0)
        current = pick(queues.size());
      options.timed(step, microsecondsFor([&] { take(step); }));
      --count;
    }
    options.timed(kWait, microsecondsFor([&] { checkReadings(); }));
  }

  // Runs each kernel of the program's own once, and leaves those of the adapter alone.
  void loadKernels() {
    for (Step step : {kMix, kRotate, kTemporary, kBuffer}) take(step);
    checkReadings();
  }

private:
  static constexpr size_t kLargeWords = 1 << 19;

  struct Slot {
    std::optional<Memory<unsigned>> memory;
    bool onHost;
    Words model;
    sycl::event last;
    size_t lastQueue;
    unsigned *words() { return memory->get(); }
  };
  struct Reading {
    Words found, expected;
    sycl::event done;
  };

  size_t pick(size_t choices) { return random() % choices; }
  sycl::queue &queue() { return queues[current]; }
  void touched(Slot &slot, sycl::event event) { slot.last = event, slot.lastQueue = current; }

  void take(Step step) {
    const size_t first = pick(kSlots);
    Slot &slot = slots[first], &other = slots[(first + 1 + pick(kSlots - 1)) % kSlots];
    switch (step) {
    case kRotate: return rotate(slot);
    case kBurst:
      for (size_t i = pick(100); i > 0; --i) pick(2) ? mix(slot, other) : rotate(other);
      return;
    case kCopy: return copy(slot, other);
    case kFill: return fill(slot);
    case kUpload: return upload(slot);
    case kReadBack: return readBack(slot);
    case kWait: return slot.last.wait_and_throw();
    case kListedBarrier: return listedBarrier(slot, other);
    case kHostTask: return hostTask(slot);
    case kWideFill: return wideFill(slot);
    case kLargeCopy: return largeCopy(slot);
    case kNewQueue: return onANewQueue(slot);
    case kAsyncTemporary: return asyncTemporary(slot, other);
    case kBarrier: return barrier();
    case kReplace: return replace(slot, other);
    case kTemporary: return temporary(slot, other, kDevice, temporarySize());
    case kSharedTemporary: return temporary(slot, other, kShared, 4096 << pick(8));
    case kBuffer: return throughABuffer(slot);
    default: return mix(slot, other);
    }
  }

  void checkReadings() {
    for (Slot &slot : slots) readBack(slot);
    for (Reading &reading : readings) reading.done.wait_and_throw();
    for (size_t i = 0; i < readings.size(); ++i)
      checkEqual(readings[i].found, readings[i].expected, text("seed ", seed, ", reading ", i));
  }

  void allocate(Slot &slot) {
    slot.onHost = pick(3) == 0;
    slot.memory.emplace(queue(), kWords, slot.onHost ? kHost : kDevice);
    slot.model.assign(kWords, random());
    touched(slot, queue().fill(slot.words(), slot.model[0], kWords));
  }

  // Frees a block that commands still use. libsycl holds commands back behind a host task, so then it must wait.
  void replace(Slot &slot, Slot &heir) {
    mix(heir, slot);
    if (withHostTasks)
      slot.last.wait_and_throw();
    allocate(slot);
  }

  void mix(Slot &target, Slot &source) {
    const unsigned factor = random() | 1, size = 32 * (1 + pick(kWords / 32));
    auto body = [=](unsigned *to, const unsigned *from, size_t i) { to[i] = to[i] * factor + from[kWords - 1 - i]; };
    for (size_t i = 0; i < size; ++i) body(target.model.data(), source.model.data(), i);
    touched(target, queue().parallel_for(sycl::nd_range<1>(size, 32), {target.last, source.last},
                                         [=, to = target.words(), from = source.words()](sycl::nd_item<1> item) {
                                           body(to, from, item.get_global_id(0));
                                         }));
    touched(source, target.last);
  }

  // Differs from `mix` in its grid and in the size of its arguments.
  void rotate(Slot &slot) {
    std::array<unsigned, 9> keys;
    std::generate(keys.begin(), keys.end(), std::ref(random));
    auto body = [=](unsigned *words, size_t i) { words[i] = (words[i] << 5 | words[i] >> 27) ^ keys[i % keys.size()]; };
    for (size_t i = 0; i < kWords; ++i) body(slot.model.data(), i);
    touched(slot, queue().parallel_for(sycl::range<1>(kWords), slot.last,
                                       [=, words = slot.words()](sycl::id<1> i) { body(words, i); }));
  }

  void copy(Slot &target, Slot &source) {
    const size_t count = 1 + pick(kWords / 2), offset = pick(kWords / 2);
    std::copy_n(source.model.begin(), count, target.model.begin() + offset);
    touched(target, queue().copy(source.words(), target.words() + offset, count, {target.last, source.last}));
    touched(source, target.last);
  }

  void fill(Slot &slot) {
    const unsigned value = random(), count = 1 + pick(kWords / 2);
    std::fill_n(slot.model.begin() + 3, count, value);
    touched(slot, queue().fill(slot.words() + 3, value, count, slot.last));
  }

  void upload(Slot &slot) {
    const Words &source = uploads.emplace_back(noise<unsigned>(kWords / 3, random()));
    std::copy(source.begin(), source.end(), slot.model.begin());
    touched(slot, queue().copy(source.data(), slot.words(), source.size(), slot.last));
  }

  void readBack(Slot &slot) {
    Reading &reading = readings.emplace_back(Words(kWords), slot.model);
    touched(slot, reading.done = queue().copy(slot.words(), reading.found.data(), kWords, slot.last));
  }

  // The barrier's event stands in for every earlier command of its queue.
  void barrier() {
    const sycl::event event = queue().ext_oneapi_submit_barrier();
    // Where threads share an out-of-order queue, libsycl's barrier can overtake a host task, on Intel's adapter too.
    if (withHostTasks && !queue().is_in_order())
      return;
    for (Slot &slot : slots)
      if (slot.lastQueue == current)
        touched(slot, event);
  }

  // Only the barrier orders the command after it. Its event is not used: on an in-order queue libsycl may return one that
  // is complete already, on Intel's adapter too.
  void listedBarrier(Slot &slot, Slot &other) {
    if (withHostTasks)
      return;
    queue().ext_oneapi_submit_barrier({std::exchange(slot.last, {}), std::exchange(other.last, {})});
    mix(slot, other);
  }

  // The drivers have no call for a pattern this long.
  void wideFill(Slot &slot) {
    const std::array<unsigned, 4> pattern{unsigned(random()), 1, 2, unsigned(random())};
    for (size_t i = 0; i < kWords / 2; ++i) slot.model[i] = pattern[i % 4];
    touched(slot, queue().fill(slot.words(), pattern, kWords / 8, slot.last));
  }

  // Ordinary memory goes to the device and back, with the slot's words put into it on the way.
  void largeCopy(Slot &slot) {
    const size_t count = kLargeWords >> pick(5), place = pick(count - kWords);
    const Words &source = uploads.emplace_back(count, random());
    Reading &reading = readings.emplace_back(Words(count), source);
    std::copy_n(slot.model.begin(), kWords, reading.expected.begin() + place);
    const sycl::event uploaded = queue().copy(source.data(), large->get(), count, largeIsFree);
    touched(slot, queue().copy(slot.words(), large->get() + place, kWords, {uploaded, slot.last}));
    largeIsFree = reading.done = queue().copy(large->get(), reading.found.data(), count, slot.last);
  }

  void onANewQueue(Slot &slot) {
    const size_t before = std::exchange(current, queues.size());
    queues.push_back(pick(2) ? queueBeside(queues[0], kInOrder) : queueBeside(queues[0]));
    rotate(slot);
    slot.last.wait_and_throw();
    queues.pop_back();
    slot.lastQueue = current = before;
  }

  // A few sizes come back often, and the others hardly ever.
  size_t temporarySize() {
    const size_t size = options.largestTemporary >> pick(12);
    return std::max(pick(2) ? size : size / 2 + pick(size / 2 + 1), sizeof(unsigned) * kWords) & ~size_t(3);
  }

  // Moves the source's words to the target, by way of the end of a temporary.
  void passThrough(Slot &target, Slot &source, void *memory, size_t size, sycl::event allocated = {}) {
    options.afterAllocation();
    unsigned *end = static_cast<unsigned *>(memory) + size / sizeof(unsigned) - kWords;
    auto move = [&](unsigned *to, unsigned *from, std::vector<sycl::event> after) {
      return queue().parallel_for(sycl::range<1>(kWords), after, [=](sycl::id<1> i) { to[i] = from[i]; });
    };
    touched(source, move(end, source.words(), {source.last, allocated}));
    touched(target, move(target.words(), end, {source.last, target.last}));
    target.model = source.model;
  }

  void temporary(Slot &target, Slot &source, sycl::usm::alloc kind, size_t size) {
    Memory<char> memory(queue(), size, kind);
    passThrough(target, source, memory.get(), size);
    target.last.wait_and_throw();
  }

  void asyncTemporary(Slot &target, Slot &source) {
    const size_t size = temporarySize();
    void *memory = nullptr;
    const auto allocated = queue().submit([&](sycl::handler &h) { memory = syclex::async_malloc(h, kDevice, size); });
    passThrough(target, source, memory, size, allocated);
    queue().submit([&](sycl::handler &h) {
      h.depends_on(target.last);
      syclex::async_free(h, memory);
    });
  }

  void throughABuffer(Slot &slot) {
    Reading &reading = readings.emplace_back(Words(kWords), slot.model);
    sycl::buffer buffer(reading.found);
    touched(slot, queue().submit([&](sycl::handler &h) {
      h.depends_on(slot.last);
      sycl::accessor to(buffer, h, sycl::write_only, sycl::no_init);
      h.parallel_for(sycl::range<1>(kWords), [=, from = slot.words()](sycl::id<1> i) { to[i] = from[i]; });
    }));
  }

  void hostTask(Slot &slot) {
    if (!slot.onHost)
      return;
    std::reverse(slot.model.begin(), slot.model.end());
    touched(slot, queue().submit([&](sycl::handler &h) {
      h.depends_on(slot.last);
      h.host_task([words = slot.words()] { std::reverse(words, words + kWords); });
    }));
  }

  std::vector<sycl::queue> queues;
  std::mt19937 random;
  unsigned seed;
  Options options;
  bool withHostTasks;
  size_t current = 0;
  Slot slots[kSlots];
  std::optional<Memory<unsigned>> large;
  sycl::event largeIsFree;
  std::deque<Words> uploads;
  std::deque<Reading> readings;
};
