// What the pools cost in time and in device memory, and random programs beside a long kernel. A row that ends in _MiB is
// a size. The random rows fill the card, and print a note for each round, so that two adapters can be compared.
#include "../sycl/driver.hpp"
#include "../sycl/random_round.hpp"
#include "rows.hpp"

using namespace bench;

constexpr size_t kMiB = 1 << 20;

size_t scaled(size_t bytes) { return kSimulated ? bytes / 64 : bytes; }

// As the driver tells another library.
size_t freeMemory() {
  static void *const context = [] {
    void *primary = nullptr;
    callDriver("libcuda.so.1", "cuDevicePrimaryCtxRetain", &primary, 0);
    return primary;
  }();
  size_t free = 0, total = 0;
  callDriver("libcuda.so.1", "cuCtxSetCurrent", context);
  callDriver("libcuda.so.1", "cuMemGetInfo_v2", &free, &total);
  return free;
}

// The most device memory that has been seen in use, beyond `ballast` and what was before the first row.
class Peak {
public:
  explicit Peak(size_t ballast = 0) : ballast(ballast) { start(); }
  void look() {
    const size_t now = freeMemory();
    for (size_t seen = least; now < seen && !least.compare_exchange_weak(seen, now);) {
    }
  }
  double mebibytes() const { return (double(start() - least) - ballast) / kMiB; }
  static size_t start() {
    static const size_t first = freeMemory();
    return first;
  }

private:
  size_t ballast;
  std::atomic<size_t> least = freeMemory();
};

struct Touch {
  unsigned *words;
  void operator()(sycl::id<1> page) const { ++words[page * 1024]; }
};

// Allocates, launches and frees, with `alive` allocations at a time, whose sizes hardly ever repeat.
void changingSizes(sycl::queue &q, const std::string &name, bool isAsync, size_t alive, std::function<size_t(int)> size) {
  constexpr int n = 100;
  if (!wanted(name))
    return;
  Peak peak;
  auto body = [&] {
    std::deque<void *> live;
    for (int i = 0; i < n || !live.empty(); ++i) {
      if (i < n) {
        const size_t bytes = scaled(size(i)) + 4;
        live.push_back(isAsync ? syclex::async_malloc(q, kDevice, bytes) : sycl::malloc_device(bytes, q));
        q.parallel_for(1, Touch{static_cast<unsigned *>(live.back())});
      }
      if (i % 10 == 9)
        peak.look();
      if (i >= n || live.size() > alive) {
        isAsync ? syclex::async_free(q, live.front()) : (q.wait_and_throw(), sycl::free(live.front(), q));
        live.pop_front();
      }
    }
    q.wait_and_throw();
  };
  row(name, n, body, [] { return true; }, 3);
  report(name + "_peak_MiB", peak.mebibytes());
}

// The host fills new shared memory, and a kernel adds to each page.
void sharedTemporaries(sycl::queue &q, const char *name, size_t bytes) {
  bool isRight = true;
  auto body = [&] {
    Memory<unsigned> memory(q, bytes / 4, kShared);
    std::fill_n(memory.get(), bytes / 4, 7);
    q.parallel_for(bytes / 4096, Touch{memory.get()}).wait_and_throw();
    isRight = isRight && memory.get()[0] == 8;
  };
  row(name, 1, body, [&] { return isRight; });
}

// Frees a block that is larger than the pool keeps, and waits for that queue, while another runs a kernel for 20 ms.
void freeBesideAKernel(sycl::queue &q) {
  if (!wanted("memory.async_free_beside"))
    return;
  sycl::queue other = queueBeside(q, kInOrder);
  Memory<unsigned> words(q, 2, kHost);
  std::vector<double> times;
  for (int run = 0; run < runs(); ++run) {
    auto *block = static_cast<unsigned *>(syclex::async_malloc(q, kDevice, scaled(3072 * kMiB)));
    q.parallel_for(1, Touch{block}).wait_and_throw();
    words.get()[0] = 0;
    other.single_task(Spin{words.get()});
    const auto release = std::async(std::launch::async, [&] { usleep(20'000), std::atomic_ref(words.get()[0]) = 1; });
    times.push_back(microsecondsFor([&] { syclex::async_free(q, block), q.wait_and_throw(); }));
    other.wait_and_throw();
  }
  report("memory.async_free_beside_first", times[0]);
  report("memory.async_free_beside", median(times));
}

// The time of a round's slowest step is the time that it was blocked, if it was.
void randomRounds(sycl::queue &q, const std::string &name, unsigned firstSeed, Steps allowed, bool fillsTheCard) {
  if (!wanted(name))
    return;
  const size_t largest = scaled(256 * kMiB);
  Rounds rounds(q, std::chrono::milliseconds(60), largest);
  const size_t filled = fillsTheCard ? Peak::start() - 7 * largest : 1;
  Memory<char> ballast(q, filled);
  Peak peak(filled);
  double total = 0;
  for (unsigned seed = firstSeed; seed < firstSeed + 4 * samples; ++seed) {
    const Outcome outcome = rounds.run(seed, allowed, [&] { peak.look(); });
    std::printf("# round %u %.0f us in %s; %s\n", seed, outcome.slowestMicroseconds, outcome.slowest.c_str(),
                outcome.plan.c_str());
    total += outcome.slowestMicroseconds;
  }
  report(name + ".slowest_step", total / (4 * samples));
  report(name + ".peak_MiB", peak.mebibytes());
}

int main(int argc, char **argv) try {
  readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  Memory<unsigned> first(q, 1);
  q.parallel_for(1, Touch{first.get()}).wait_and_throw();
  for (bool isAsync : {false, true}) {
    const std::string name = isAsync ? "memory.async_" : "memory.sync_";
    changingSizes(q, name + "growing", isAsync, 1, [](int i) { return (64 + 9 * i) * kMiB; });
    changingSizes(q, name + "random", isAsync, 8, [random = std::mt19937(3)](int) mutable {
      return size_t(std::exp2(12 + random() % 18000 / 1000.0));
    });
  }
  sharedTemporaries(q, "memory.shared_64KiB", 64 << 10);
  sharedTemporaries(q, "memory.shared_32MiB", scaled(32 * kMiB));
  freeBesideAKernel(q);
  randomRounds(q, "random.never_blocking", 1000, kNeverBlocking, false);
  randomRounds(q, "random.any_step", 2000, Steps().set(), false);
  randomRounds(q, "random.full_card", 3000, Steps().set(), true);
  return status;
} catch (const std::exception &error) {
  std::printf("memory\tFAILED: %s\n", error.what());
  return 1;
}
