// Random programs from several threads, on queues that they share, must give what a sequential model gives.
#include "../random_round.hpp"

template <unsigned Threads, bool WithHostTasks> void randomPrograms(sycl::queue &q) {
  const std::vector shared{q, queueBeside(q, kInOrder), queueBeside(q)};
  Steps steps = kCommands;
  steps[kHostTask] = WithHostTasks;
  std::vector<std::future<void>> threads;
  for (unsigned t = 0; t < Threads; ++t)
    threads.push_back(std::async(std::launch::async, [&, t] {
      std::vector queues = shared;
      queues.push_back(queueBeside(q, kInOrder));
      for (unsigned round = 0; round < 4; ++round)
        RandomProgram(queues, 100 * Threads + 10 * t + round, {.steps = steps}).run(400);
    }));
  for (auto &thread : threads) thread.get();
}

// None of these steps may wait for a kernel that it does not depend on.
void besideALongKernel(sycl::queue &q) {
  skipUnless(isCuda(q) || q.get_backend() == sycl::backend::ext_oneapi_hip, "a kernel that spins may hold up others");
  skipUnless(kSimulated, "on a real GPU some rounds block, on upstream's adapter too; `bench random` compares the two");
  Rounds rounds(q, std::chrono::seconds(15), 16 << 20);
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Outcome outcome = rounds.run(seed, kNeverBlocking);
    CHECK(!outcome.ranOut, "seed ", seed, ": ", outcome.slowest, " waited for the long kernel, in ", outcome.plan);
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"one_thread", randomPrograms<1, false>},
                      {"four_threads", randomPrograms<4, false>},
                      {"one_thread_with_host_tasks", randomPrograms<1, true>},
                      {"four_threads_with_host_tasks", randomPrograms<4, true>},
                      {"beside_a_long_kernel", besideALongKernel},
                  });
}
