// What outlives what: frees and releases with work pending, exit, device faults, and a process that runs for long.
#include "../harness.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <ctime>
#include <fstream>
#include <optional>
#include <thread>

constexpr int kBurst = 2000;

void pendingIncrements(sycl::queue &q, int *counter, int count = kBurst) {
  q.single_task(SlowAdd{counter, 1});
  for (int i = 1; i < count; ++i) q.parallel_for(kOneItem, Increment{counter});
}

// libsycl frees without waiting, and programs rely on the block staying theirs until its work is done.
void freeWithWorkPending(sycl::queue &q) {
  sycl::queue other = queueBeside(q, kInOrder);
  for (auto kind : usmKinds(q))
    for (size_t count : {1, 1 << 20}) {
      Counter result(q);
      {
        Memory<int> freed(q, std::vector<int>(count), kind);
        pendingIncrements(q, freed.get(), 200);
        q.copy(freed.get(), result.get(), 1);
      }
      Memory<int> successor(other, count, kind);
      if (kind == kDevice)
        other.fill(successor.get(), -7, count).wait_and_throw();
      else
        std::fill_n(successor.get(), count, -7);
      CHECK(result.value() == 200, kindName(kind), " ", count);
      checkEach(successor.read(), [](size_t) { return -7; }, text("the next ", kindName(kind), " block"));
    }
}

void queueReleasedWithWorkPending(sycl::queue &q) {
  Memory<int> counter(q, std::vector{0}, kHost), done(q, std::vector{0}, kHost);
  {
    sycl::queue brief = queueBeside(q, kInOrder);
    pendingIncrements(brief, counter.get());
    brief.parallel_for(kOneItem, Increment{done.get()});
  }
  while (!*static_cast<volatile int *>(done.get())) std::this_thread::yield();
  CHECK(counter.read()[0] == kBurst);
}

// Programs and kernels belong to a context's cache, and go when it does.
void contextsComeAndGo(sycl::queue &q) {
  for (int round = 0; round < 3; ++round) {
    sycl::queue own(sycl::context(q.get_device()), q.get_device(), kInOrder);
    Counter counter(own);
    pendingIncrements(own, counter.get());
    CHECK(counter.value() == kBurst);
  }
}

// A file in memory that a child inherits under a fixed number, and writes its result to.
constexpr int kResultFile = 99;
int *mapResult() {
  void *mapped = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, kResultFile, 0);
  CHECK(mapped != MAP_FAILED);
  return static_cast<int *>(mapped);
}

void checkChildLeaves(const char *child, int expected) {
  CHECK(dup2(memfd_create("result", MFD_CLOEXEC), kResultFile) == kResultFile &&
        ftruncate(kResultFile, sizeof(int)) == 0);
  const ChildResult result = runChild(child);
  CHECK(result.status == 0, "wait status ", result.status, ": ", result.output);
  CHECK(*mapResult() == expected, *mapResult());
}

void exitWithWorkPending(sycl::queue &q) {
  int *counter = sycl::malloc_device<int>(1, q);
  q.memset(counter, 0, sizeof(int));
  pendingIncrements(q, counter);
  q.copy(counter, mapResult(), 1);
}

// Made before the runtime starts, so destroyed after the exit handlers of adapters and drivers have run.
struct EarlyStatic {
  std::optional<Counter> counter;
  std::optional<sycl::event> event;
} earlyStatic;

void useStatics(sycl::queue &q) {
  static struct LateStatic {
    sycl::queue q;
    ~LateStatic() {
      Counter counter(q);
      pendingIncrements(q, counter.get());
      *mapResult() = counter.value();
    }
  } lateStatic{q};
  earlyStatic.counter.emplace(q);
  pendingIncrements(q, earlyStatic.counter->get());
  earlyStatic.event = q.parallel_for(kOneItem, Increment{earlyStatic.counter->get()});
}

class DoomedKernel;

void trapAmidBurst(sycl::queue &q) {
  Counter counter(q);
  try {
    pendingIncrements(q, counter.get());
    q.single_task<DoomedKernel>([] {
#ifdef __NVPTX__
      __builtin_trap();
#endif
    });
    q.wait_and_throw();
  } catch (const sycl::exception &error) {
    std::printf("caught: %s\n", error.what());
    std::fflush(stdout);
  }
  // The context is lost, and libsycl's destructors abort when they find that out.
  _exit(0);
}

void errorNamesItsKernel(sycl::queue &q) {
  skipUnless(isCuda(q), "a fault on this device would end the process");
  const std::string output = runChild("trap").output;
  CHECK(output.find("caught: ") != output.npos, output);
  CHECK(output.find("DoomedKernel") != output.npos, output);
}

void idleProcessUsesNoCpu(sycl::queue &q) {
  using namespace std::chrono_literals;
  Counter counter(q);
  pendingIncrements(q, counter.get());
  std::vector<char> large(32 << 20);
  Memory<char>(q, large).read();
  std::this_thread::sleep_for(300ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(500ms);
  const double milliseconds = 1000.0 * (std::clock() - before) / CLOCKS_PER_SEC;
  CHECK(milliseconds < 50, milliseconds, " ms of CPU in 500 ms of sleep");
}

size_t residentBytes() {
  size_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  CHECK(resident > 0);
  return resident * getpagesize();
}

// Only the CUDA adapter bounds its backlog; OpenCL and Level Zero drivers queue without limit, so they get waits.
void checkMemoryIsFlat(sycl::queue &q, int launches) {
  const bool bounded = isCuda(q);
  Counter counter(q);
  auto launch = [&](int count) {
    for (int i = 1; i <= count; ++i) {
      q.parallel_for(kOneItem, Increment{counter.get()});
      if (i % 1000 == 0 && !bounded)
        q.wait_and_throw();
    }
  };
  launch(launches / 5);
  const size_t before = residentBytes();
  launch(launches);
  const size_t after = residentBytes();
  CHECK(counter.value() == launches + launches / 5);
  CHECK(after < before + (4 << 20), "grew from ", before, " to ", after, " bytes");
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"free_with_work_pending", freeWithWorkPending},
                      {"queue_released_with_work_pending", queueReleasedWithWorkPending},
                      {"contexts_come_and_go", contextsComeAndGo},
                      {"work_pending_at_exit", [](sycl::queue &) { checkChildLeaves("exit", kBurst); }},
                      {"statics_at_exit", [](sycl::queue &) { checkChildLeaves("statics", kBurst); }},
                      {"error_names_its_kernel", errorNamesItsKernel},
                      {"idle_process_uses_no_cpu", idleProcessUsesNoCpu},
                      {"memory_is_flat",
                       [](sycl::queue &q) { checkMemoryIsFlat(q, isCuda(q) && !kSimulated ? 1'000'000 : 150'000); }},
                      {"soak_ten_million_launches",
                       [](sycl::queue &q) { alarm(10 * kCaseSeconds), checkMemoryIsFlat(q, 10'000'000); }},
                      {"child.exit", exitWithWorkPending},
                      {"child.statics", useStatics},
                      {"child.trap", trapAmidBurst},
                  });
}
