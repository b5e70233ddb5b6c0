// Order between commands: events, barriers, profiling, host tasks, threads, native handles, and work that starts
// with no further call.
#include "../driver.hpp"

#include <future>
#include <thread>

// Long enough for an adapter to start batching.
constexpr int kBurst = 3000;

void burst(sycl::queue &q, int *counter) {
  for (int i = 0; i < kBurst; ++i) q.parallel_for(kOneItem, Increment{counter});
}

int readAfter(sycl::queue &q, int *value, const std::vector<sycl::event> &dependencies = {}) {
  int found = -1;
  q.copy(value, &found, 1, dependencies).wait_and_throw();
  return found;
}

bool isComplete(const sycl::event &event) {
  return event.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
}

void dependenciesAcrossQueues(sycl::queue &q) {
  sycl::queue queues[] = {q, queueBeside(q, kInOrder), queueBeside(q), queueBeside(q)};
  Counter counter(q);
  sycl::event last = q.single_task(SlowAdd{counter.get(), 1});
  for (unsigned choice : noise<unsigned>(500, 1))
    last = queues[choice % 4].parallel_for(kOneItem, last, Increment{counter.get()});
  CHECK(readAfter(queues[3], counter.get(), {last}) == 501);
}

void barriers(sycl::queue &q) {
  constexpr int kBranches = 20;
  sycl::queue unordered = queueBeside(q), other = queueBeside(q);
  Memory<int> branches(q, std::vector<int>(kBranches));
  auto fanOut = [&] {
    std::vector<sycl::event> events;
    for (int i = 0; i < kBranches; ++i) events.push_back(unordered.single_task(SlowAdd{branches.get() + i, 1}));
    return events;
  };
  auto checkThrough = [&](sycl::queue &reader, int expected, const char *what) {
    std::vector<int> found(kBranches);
    reader.copy(branches.get(), found.data(), kBranches).wait_and_throw();
    checkEach(found, [&](size_t) { return expected; }, what);
  };
  fanOut();
  unordered.ext_oneapi_submit_barrier();
  checkThrough(unordered, 1, "barrier over the queue");
  other.ext_oneapi_submit_barrier(fanOut());
  checkThrough(other, 2, "barrier over another queue's events");
  fanOut();
  unordered.ext_oneapi_submit_barrier().wait_and_throw();
  checkThrough(q, 3, "the barrier's event");
}

void profilingFollowsExecution(sycl::queue &q) {
  namespace stamp = sycl::info::event_profiling;
  sycl::queue profiled = queueBeside(q, {kInOrder, sycl::property::queue::enable_profiling{}});
  Memory<int> memory(q, std::vector<int>(2));
  std::vector events{profiled.single_task(SlowAdd{memory.get(), 1}), profiled.copy(memory.get(), memory.get() + 1, 1),
                     profiled.memset(memory.get(), 0, sizeof(int))};
  for (int i = 0; i < 300; ++i) events.push_back(profiled.parallel_for(kOneItem, Increment{memory.get()}));
  uint64_t previousEnd = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const uint64_t submitted = events[i].get_profiling_info<stamp::command_submit>(),
                   start = events[i].get_profiling_info<stamp::command_start>(),
                   end = events[i].get_profiling_info<stamp::command_end>();
    CHECK(submitted <= start && start <= end, "command ", i, ": ", submitted, " ", start, " ", end);
    CHECK(previousEnd <= start, "command ", i, ": ", previousEnd, " ", start);
    CHECK(i > 0 || start < end, "the slow kernel took no time");
    previousEnd = end;
  }
  checkEqual(memory.read(), {300, 1}, "results");
}

void pollingAloneMakesProgress(sycl::queue &q) {
  Counter counter(q);
  sycl::queue reader = queueBeside(q);
  burst(q, counter.get());
  const sycl::event last = q.single_task(SlowAdd{counter.get(), 1});
  while (!isComplete(last)) std::this_thread::yield();
  CHECK(readAfter(reader, counter.get()) == kBurst + 1);
  burst(q, counter.get());
  while (!q.ext_oneapi_empty()) std::this_thread::yield();
  CHECK(readAfter(reader, counter.get()) == 2 * kBurst + 1);
}

void workStartsWithNoFurtherCall(sycl::queue &q) {
  Counter counter(q);
  Memory<int> flag(q, std::vector{0}, kHost);
  int expected = 0;
  for (int length : {0, 1, 7, 17, 100, kBurst}) {
    for (int i = 0; i < length; ++i) syclex::nd_launch(q, kOneItem, Increment{counter.get()});
    syclex::single_task(
        q, [flag = flag.get(), counter = counter.get()] { *static_cast<volatile int *>(flag) = ++*counter; });
    expected += length + 1;
    while (*static_cast<volatile int *>(flag.get()) != expected) std::this_thread::yield();
  }
  CHECK(counter.value() == expected);
}

struct SpinUntilSet {
  volatile int *flag;
  void operator()() const {
    while (!*flag) {}
  }
};

void waitIgnoresLaterKernels(sycl::queue &q) {
  skipUnless(!q.get_device().is_cpu(), "Intel's OpenCL driver for CPUs does not return from the wait");
  Counter counter(q);
  Memory<int> memory(q, std::vector{1}, kHost);
  volatile int *flag = memory.get();
  // A driver may wait for running kernels when it loads a new one, so both are loaded first.
  q.single_task(SpinUntilSet{flag});
  q.parallel_for(kOneItem, Increment{counter.get()}).wait_and_throw();
  int expected = 1;
  for (int length : {0, 5, 40, kBurst}) {
    *flag = 0;
    for (int i = 0; i < length; ++i) q.parallel_for(kOneItem, Increment{counter.get()});
    sycl::event awaited = q.parallel_for(kOneItem, Increment{counter.get()}),
                spinning = q.single_task(SpinUntilSet{flag});
    awaited.wait_and_throw();
    const bool endedEarly = isComplete(spinning);
    *flag = 1;
    CHECK(counter.value() == (expected += length + 1));
    CHECK(!endedEarly);
  }
}

void independentKernelsOverlap(sycl::queue &q) {
  skipUnless(isCuda(q), "only CUDA devices are known to run two kernels at once");
  sycl::queue unordered = queueBeside(q);
  Memory<int> flag(q, std::vector{1}), counter(q, std::vector{0});
  q.single_task(SpinUntilSet{flag.get()});
  q.parallel_for(kOneItem, Increment{counter.get()});
  q.memset(flag.get(), 0, sizeof(int)).wait_and_throw();
  unordered.single_task(SpinUntilSet{flag.get()});
  unordered.parallel_for(kOneItem, Increment{flag.get()});
  unordered.wait_and_throw();
  CHECK(flag.read()[0] == 1);
}

void argumentsAreCopiedAtTheCall(sycl::queue &q) {
  Memory<int> slots(q, std::vector<int>(2 * kBurst));
  q.single_task(SlowAdd{slots.get(), 0});
  for (int i = 0; i < kBurst; ++i) {
    q.single_task([slot = slots.get() + 2 * i, i] { *slot = i; });
    if (i % 3 == 0)
      q.fill(slots.get() + 2 * i + 1, -i, 1);
  }
  checkEach(slots.read(), [](int i) { return i % 2 == 0 ? i / 2 : i / 2 % 3 == 0 ? -(i / 2) : 0; }, "slots");
}

void hostTasks(sycl::queue &q) {
  for (sycl::queue queue : {q, queueBeside(q)}) {
    Memory<int> memory(q, std::vector{0}, kHost);
    int *value = memory.get(), expected = 1;
    sycl::event last = queue.single_task(SlowAdd{value, 1});
    for (int round = 0; round < 10; ++round, expected = (expected + 50) * 2) {
      for (int i = 0; i < 50; ++i) last = queue.parallel_for(kOneItem, last, Increment{value});
      last = queue.submit([&](sycl::handler &h) { h.depends_on(last), h.host_task([=] { *value *= 2; }); });
    }
    queue.wait_and_throw();
    CHECK(*value == expected, *value);
  }
}

void threadsShareAQueueAndAKernel(sycl::queue &q) {
  constexpr int kThreads = 4;
  Memory<int> counters(q, std::vector<int>(kThreads + 1));
  std::vector<std::future<void>> threads;
  for (int t = 0; t < kThreads; ++t)
    threads.push_back(std::async(std::launch::async, [&, t] {
      sycl::queue own = queueBeside(q, kInOrder);
      for (int i = 0; i < 500 * (t + 1); ++i) {
        q.parallel_for(kOneItem, Increment{counters.get() + kThreads});
        own.parallel_for(kOneItem, Increment{counters.get() + t});
      }
      own.wait_and_throw();
    }));
  for (auto &thread : threads) thread.get();
  checkEqual(counters.read(), {500, 1000, 1500, 2000, 5000}, "counters");
}

// The CUDA adapter's SPIR-V platform also reports OpenCL, but has no OpenCL handles to give.
bool isOpenCl(const sycl::queue &q) { return q.get_backend() == sycl::backend::opencl && q.get_device().is_cpu(); }

// The handle is taken in the middle of the work: commands before and after that moment must both be on it.
void nativeQueueHoldsEarlierCommands(sycl::queue &q) {
  const bool cuda = isCuda(q);
  skipUnless(cuda || isOpenCl(q), "the case speaks only CUDA and OpenCL");
  Counter counter(q);
  sycl::queue reader = queueBeside(q);
  burst(q, counter.get());
  void *native = cuda ? static_cast<void *>(sycl::get_native<sycl::backend::ext_oneapi_cuda>(q))
                      : static_cast<void *>(sycl::get_native<sycl::backend::opencl>(q));
  auto finish = [&] {
    cuda ? callDriver("libcuda.so.1", "cuStreamSynchronize", native) : callDriver("libOpenCL.so.1", "clFinish", native);
  };
  finish();
  CHECK(readAfter(reader, counter.get()) == kBurst);
  burst(q, counter.get());
  q.single_task(SlowAdd{counter.get(), 1});
  finish();
  CHECK(readAfter(reader, counter.get()) == 2 * kBurst + 1);
  if (!cuda)
    callDriver("libOpenCL.so.1", "clReleaseCommandQueue", native);
}

void objectsFromNativeHandles(sycl::queue &q) {
  constexpr auto kOpenCL = sycl::backend::opencl;
  skipUnless(isOpenCl(q), "the case speaks only OpenCL");
  CHECK(sycl::make_device<kOpenCL>(sycl::get_native<kOpenCL>(q.get_device())) == q.get_device());
  const sycl::context context = sycl::make_context<kOpenCL>(sycl::get_native<kOpenCL>(q.get_context()));
  sycl::queue adopted = sycl::make_queue<kOpenCL>(sycl::get_native<kOpenCL>(q), context);
  Counter counter(adopted);
  burst(adopted, counter.get());
  CHECK(counter.value() == kBurst);
}

// A wait that follows each launch may end by another way than the driver's.
void eachWaitShowsTheKernelsWrites(sycl::queue &q) {
  constexpr int kItems = 64;
  for (auto kind : {sycl::usm::alloc::host, sycl::usm::alloc::shared}) {
    if (!q.get_device().has(kind == sycl::usm::alloc::host ? sycl::aspect::usm_host_allocations
                                                           : sycl::aspect::usm_shared_allocations))
      continue;
    Memory<int> memory(q, kItems, kind);
    int *values = memory.get();
    for (int round = 1; round <= kBurst / 2; ++round) {
      q.parallel_for(kItems, [=](sycl::id<1> i) { values[i] = round; }).wait_and_throw();
      CHECK(std::count(values, values + kItems, round) == kItems);
    }
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"dependencies_across_queues", dependenciesAcrossQueues},
                      {"barriers", barriers},
                      {"profiling_follows_execution", profilingFollowsExecution},
                      {"polling_alone_makes_progress", pollingAloneMakesProgress},
                      {"work_starts_with_no_further_call", workStartsWithNoFurtherCall},
                      {"wait_ignores_later_kernels", waitIgnoresLaterKernels},
                      {"each_wait_shows_the_kernels_writes", eachWaitShowsTheKernelsWrites},
                      {"independent_kernels_overlap", independentKernelsOverlap},
                      {"arguments_are_copied_at_the_call", argumentsAreCopiedAtTheCall},
                      {"host_tasks", hostTasks},
                      {"threads_share_a_queue_and_a_kernel", threadsShareAQueueAndAKernel},
                      {"native_queue_holds_earlier_commands", nativeQueueHoldsEarlierCommands},
                      {"objects_from_native_handles", objectsFromNativeHandles},
                  });
}
