// Random programs in several threads, beside a long kernel that none of them depends on.
#pragma once

#include "random_program.hpp"

#include <future>
#include <mutex>

// Spins until the host sets the first word, having set the second. The count ends it even if the host never does.
struct Spin {
  unsigned *words;
  unsigned turns = kSimulated ? 1u << 31 : 1u << 24;
  void operator()() const {
    using Word = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::system>;
    Word(words[1]).store(1);
    for (unsigned turn = 0; turn < turns && !Word(words[0]).load(); ++turn) {
    }
  }
};

struct Outcome {
  // The threads, where the long kernel ran, and the kinds of step.
  std::string plan;
  // Whether the clock ended the long kernel, before the programs were done.
  bool ranOut = false;
  std::string slowest;
  double slowestMicroseconds = 0;
};

class Rounds {
public:
  // The host releases each round's long kernel when the programs are done, or after `limit`.
  Rounds(sycl::queue &q, std::chrono::milliseconds limit, size_t largestTemporary)
      : q(q), words(q, 2, kHost), limit(limit), largestTemporary(largestTemporary) {
    // Loading a kernel waits for the device on any adapter, so each of the program's own has run before.
    words.get()[0] = 1;
    q.single_task(Spin{words.get()}).wait_and_throw();
    RandomProgram({q}, 0, {.steps = Steps().set(), .largestTemporary = 4096}).loadKernels();
  }

  // Each round takes about half of the `allowed` kinds of step, so that one which blocks does not hide the others.
  Outcome run(unsigned seed, Steps allowed, std::function<void()> afterAllocation = [] {}) {
    std::mt19937 random(seed);
    const unsigned threadCount = 1 + random() % 3;
    const bool sharesAQueue = random() % 2;
    const Steps steps = (Steps(random()) & allowed).set(kMix);
    Outcome outcome{text(threadCount, " threads, ", sharesAQueue ? "shared" : "own", " queue:")};
    for (size_t step = 0; step < kStepCount; ++step) outcome.plan += steps[step] ? text(" ", kStepNames[step]) : "";

    std::mutex lock;
    auto timed = [&](Step step, double microseconds) {
      const std::lock_guard held(lock);
      if (microseconds > outcome.slowestMicroseconds)
        outcome.slowest = kStepNames[step], outcome.slowestMicroseconds = microseconds;
    };
    sycl::queue unordered = queueBeside(q), longQueue = sharesAQueue ? unordered : queueBeside(q, kInOrder);
    const sycl::property_list profiled{kInOrder, sycl::property::queue::enable_profiling{}};
    std::deque<RandomProgram> programs;
    for (unsigned t = 0; t < threadCount; ++t) {
      const std::vector queues{q, unordered, random() % 3 ? queueBeside(q, kInOrder) : queueBeside(q, profiled)};
      programs.emplace_back(queues, random(), Options{steps, largestTemporary, timed, afterAllocation});
    }

    const std::atomic_ref released(words.get()[0]), started(words.get()[1]);
    released = started = 0;
    longQueue.single_task(Spin{words.get()});
    while (!started) std::this_thread::yield();
    const auto end = std::chrono::steady_clock::now() + limit;
    std::vector<std::future<void>> threads;
    for (RandomProgram &program : programs) threads.push_back(std::async(std::launch::async, [&] { program.run(40); }));
    for (auto &thread : threads) outcome.ranOut |= thread.wait_until(end) == std::future_status::timeout;
    released = 1;
    for (auto &thread : threads) thread.wait();
    longQueue.wait_and_throw();
    for (auto &thread : threads) thread.get();
    return outcome;
  }

private:
  sycl::queue q;
  Memory<unsigned> words;
  std::chrono::milliseconds limit;
  size_t largestTemporary;
};
