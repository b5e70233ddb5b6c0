// What works on Intel's GPUs because a sub-group's lanes run in lockstep, whether or not SYCL promises it.
#include "../harness.hpp"

using sycl::memory_order, sycl::memory_scope;
using Item = sycl::nd_item<1>;
using Sum = sycl::plus<int>;

// Runs `body(sub-group, lane, memory)` in two work-groups of three sub-groups, and compares what it returns with
// `expected(lane)`. Each sub-group has 2 * Size words of local or global memory to itself.
template <int Size, bool IsLocal = true, class Body, class Expected>
void checkLanes(sycl::queue &q, Body body, Expected expected) {
  constexpr int kItems = 6 * Size;
  Memory<int> results(q, std::vector<int>(kItems, -1)), global(q, std::vector<int>(2 * kItems));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(kItems, handler);
    auto kernel = [=, results = results.get(), global = global.get()](Item item) [[sycl::reqd_sub_group_size(Size)]] {
      const auto group = item.get_sub_group();
      const int lane = group.get_local_linear_id(), first = 2 * Size * group.get_group_linear_id();
      int *memory = IsLocal ? &local[first] : global + kItems * item.get_group(0) + first;
      results[item.get_global_id(0)] = body(group, lane, memory);
    };
    handler.parallel_for(sycl::nd_range<1>(kItems, kItems / 2), kernel);
  });
  // Unless the index is volatile, DPC++ 2025.3 gets its remainder wrong on the host.
  checkEach(results.read(), [&](const volatile size_t &id) { return expected(int(id % Size)); }, text("sub-groups of ", Size));
}

// The sum of `term(lane)` over the first `count` lanes.
template <class Term> int sumOver(int count, Term term) {
  int sum = 0;
  for (int lane = 0; lane < count; ++lane) sum += term(lane);
  return sum;
}

template <int Size> void collectivesInBranches(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *) {
    int x = 0;
    if (lane % 3 == 0)
      x = sycl::reduce_over_group(group, lane, Sum());
    else if (lane > 4)
      x = 1000 + sycl::exclusive_scan_over_group(group, 1, Sum());
    // Both sides of the condition lead to one collective.
    if (lane < 2 || x >= 1002)
      x += 10'000 * sycl::reduce_over_group(group, 1, Sum());
    return x + 1'000'000 * sycl::reduce_over_group(group, 1, Sum());
  };
  auto first = [](int lane) {
    if (lane % 3 == 0)
      return sumOver(Size, [](int other) { return other % 3 ? 0 : other; });
    return lane > 4 ? 1000 + sumOver(lane, [](int other) { return other % 3 && other > 4; }) : 0;
  };
  auto again = [=](int lane) { return lane < 2 || first(lane) >= 1002; };
  checkLanes<Size>(q, body,
                   [=](int lane) { return first(lane) + 10'000 * again(lane) * sumOver(Size, again) + 1'000'000 * Size; });
}

// Lanes leave the loops in different rounds and by different ways, and skip some rounds.
template <int Size> void collectivesInLoops(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *) {
    int total = 0;
    for (int round = 0; round < 1 + lane % 5; ++round) {
      if ((lane + round) % 4 == 0)
        continue;
      for (int step = lane % 2; step < 3; ++step) total += sycl::reduce_over_group(group, round + 1, Sum());
      if (lane == 7 && round == 0)
        break;
    }
    return total + 100'000 * sycl::group_broadcast(group, total, 3);
  };
  auto reaches = [](int lane, int round) { return round < (lane == 7 ? 1 : 1 + lane % 5) && (lane + round) % 4; };
  auto total = [=](int lane) {
    return sumOver(5, [=](int round) {
      return sumOver(reaches(lane, round) ? 3 - lane % 2 : 0, [=](int pass) {
        return (round + 1) * sumOver(Size, [=](int other) { return reaches(other, round) && pass < 3 - other % 2; });
      });
    });
  };
  checkLanes<Size>(q, body, [=](int lane) { return total(lane) + 100'000 * total(3); });
}

// A loop with two entries has no order that is the right one, but every lane must still get through it.
void loopWithTwoEntries(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *) {
    int left = lane % 4, passes = 0;
    if (lane % 3 == 0)
      goto middle;
    do {
      passes += sycl::any_of_group(group, left >= 0);
    middle:
      passes += 10 * sycl::all_of_group(group, left >= 0);
    } while (left-- > 0);
    return passes + 100 * sycl::reduce_over_group(group, 1, Sum());
  };
  checkLanes<32>(q, body, [](int lane) { return 11 * (lane % 4 + 1) - (lane % 3 == 0) + 3200; });
}

void shuffleFromIdleLanes(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *) {
    int sum = lane * lane;
    for (int half = 16; half > 0; half /= 2)
      if (lane < half)
        sum += sycl::shift_group_left(group, sum, half);
    return lane == 0 ? sum : 0;
  };
  checkLanes<32>(q, body, [](int lane) { return (lane == 0) * (31 * 32 * 63 / 6); });
}

// A broadcast is a shuffle there, so its result differs between lanes if its source does.
void broadcastFromSeveralLanes(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *) {
    int count = 0;
    if (sycl::group_broadcast(group, lane, lane ^ 1) % 4 == 0)
      count = sycl::reduce_over_group(group, 1, Sum());
    return count + 100 * sycl::reduce_over_group(group, 2, Sum());
  };
  checkLanes<32>(q, body, [](int lane) { return 8 * (lane % 4 == 1) + 6400; });
}

void partialGroups(sycl::queue &q) {
  checkLanes<32>(
      q,
      [](sycl::sub_group group, int lane, int *) {
        const auto chunk = syclex::get_fixed_size_group<8>(group);
        int x = lane;
        if (chunk.get_group_linear_id() == 2)
          x = sycl::select_from_group(chunk, 100 + x, 3) + sycl::reduce_over_group(chunk, 1000, Sum());
        return sycl::select_from_group(group, x, 31 - lane) + 10'000 * sycl::inclusive_scan_over_group(chunk, 1, Sum());
      },
      [](int lane) { return (lane / 8 == 1 ? 8119 : 31 - lane) + 10'000 * (lane % 8 + 1); });
  checkLanes<16>(
      q,
      [](sycl::sub_group group, int lane, int *) {
        const auto side = syclex::get_ballot_group(group, lane % 4 == 1);
        int x = sycl::reduce_over_group(side, lane, Sum()) + 1000 * sycl::group_broadcast(side, lane, 2);
        if (lane >= 10) {
          x += 100'000 * sycl::exclusive_scan_over_group(syclex::get_tangle_group(group), 1, Sum());
          x += 1'000'000 * syclex::this_kernel::get_opportunistic_group().get_local_linear_range();
        }
        return x;
      },
      [](int lane) { return (lane % 4 == 1 ? 9028 : 3092) + (lane >= 10 ? 100'000 * (lane - 10) + 6'000'000 : 0); });
}

// DPC++ makes the barrier of a part of a sub-group out of a fence alone.
void barrierAfterPolling(sycl::queue &q) {
  auto body = [](sycl::sub_group group, int lane, int *memory) {
    sycl::atomic_ref<int, memory_order::relaxed, memory_scope::device> count(memory[32 + lane]);
    while (count.load() < 9 * lane) ++count;
    memory[lane] = lane + 1;
    sycl::group_barrier(syclex::get_fixed_size_group<8>(group));
    return memory[lane ^ 7];
  };
  checkLanes<32, false>(q, body, [](int lane) { return (lane ^ 7) + 1; });
}

template <int Size, bool IsLocal> void sharedWithNoBarrier(sycl::queue &q) {
  // A scan in place: each lane reads its neighbour's word before that is written, and after.
  checkLanes<Size, IsLocal>(
      q,
      [](sycl::sub_group group, int lane, int *memory) {
        memory[lane] = 0;
        int *mine = &memory[Size + lane];
        *mine = lane + 1;
        for (int distance = 1; distance < int(group.get_local_linear_range()); distance *= 2) *mine += mine[-distance];
        return mine[lane ? -1 : 0];
      },
      [](int lane) { return lane ? lane * (lane + 1) / 2 : 1; });
  checkLanes<Size, IsLocal>(
      q,
      [](sycl::sub_group, int lane, int *memory) {
        if (lane == Size - 1)
          memory[0] = 77;
        return memory[0] + lane;
      },
      [](int lane) { return 77 + lane; });
  // The lanes take turns, inside a branch that some of them skip.
  checkLanes<Size, IsLocal>(
      q,
      [](sycl::sub_group, int lane, int *memory) {
        memory[lane] = 1;
        if (lane % 4 != 3)
          for (int turn = Size - 1; turn >= 0; --turn) {
            for (int wait = 0; wait < lane % 3; ++wait) memory[Size + lane] = wait;
            if (turn == lane)
              memory[lane % 2] = memory[lane % 2] * 3 % 1000 + lane;
          }
        return memory[0] + 10'000 * memory[1];
      },
      [](int) {
        int words[2] = {1, 1};
        for (int lane = Size - 1; lane >= 0; --lane)
          words[lane % 2] = lane % 4 == 3 ? words[lane % 2] : words[lane % 2] * 3 % 1000 + lane;
        return words[0] + 10'000 * words[1];
      });
}

// It finds its lane from the size of a sub-group, and asks nothing else.
void laneFromTheSize(sycl::queue &q) {
  Memory<int> words(q, std::vector<int>(64)), results(q, 64);
  q.parallel_for(sycl::nd_range<1>(64, 64), [words = words.get(), results = results.get()](Item item) {
    const int id = item.get_local_id(0), lane = id % item.get_sub_group().get_max_local_range()[0];
    if (lane == 31)
      words[id] = id;
    results[id] = words[id | 31];
  });
  checkEach(results.read(), [](size_t id) { return id | 31; }, "words");
}

// Makes the lanes come apart, through memory that nothing reads.
void dawdle(volatile int *unread, int lane) {
  for (int wait = 0; wait < lane % 3 * 20; ++wait) *unread = wait;
}

// In one copy, each lane writes the record that its neighbour reads.
void overlappingCopies(sycl::queue &q) {
  struct Record {
    char bytes[6];
  };
  Memory<int> unread(q, 1);
  auto body = [unread = unread.get()](sycl::sub_group group, int lane, int *memory) {
    Record *records = reinterpret_cast<Record *>(memory);
    records[lane + 1].bytes[5] = lane + 1;
    sycl::group_barrier(group);
    dawdle(unread, lane);
    records[lane] = records[lane + 1];
    sycl::group_barrier(group);
    return int(records[lane].bytes[5]);
  };
  checkLanes<32>(q, body, [](int lane) { return lane + 1; });
}

// All lanes write one word, and exactly one finds that it has won.
void electionByStores(sycl::queue &q) {
  Memory<int> unread(q, 1);
  auto body = [unread = unread.get()](sycl::sub_group group, int lane, volatile int *memory) {
    dawdle(unread, lane);
    *memory = lane;
    return sycl::reduce_over_group(group, int(*memory == lane), Sum());
  };
  checkLanes<32>(q, body, [](int) { return 1; });
}

// A sub-group comes to a barrier if any of its lanes does.
void barrierInABranch(sycl::queue &q) {
  Memory<int> results(q, std::vector<int>(64));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(64, handler);
    handler.parallel_for(sycl::nd_range<1>(64, 64), [=, results = results.get()](Item item) {
      const int id = item.get_local_id(0);
      int seen = 0;
      if (id % 32 < 5) {
        local[id] = id + 1;
        sycl::group_barrier(item.get_group());
        seen = local[id ^ 32];
      }
      sycl::group_barrier(item.get_group());
      results[id] = seen + 1000 * local[32];
    });
  });
  checkEach(results.read(), [](size_t id) { return (id % 32 < 5 ? (id ^ 32) + 1 : 0) + 33'000; }, "values");
}

// The two sub-groups of one warp wait for each other at different barriers.
void barrierInEachArm(sycl::queue &q) {
  Memory<int> results(q, std::vector<int>(64));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(64, handler);
    auto kernel = [=, results = results.get()](Item item) [[sycl::reqd_sub_group_size(16)]] {
      const int id = item.get_local_id(0);
      if (item.get_sub_group().get_group_linear_id() % 2) {
        local[id] = id;
        sycl::group_barrier(item.get_group());
      } else {
        sycl::group_barrier(item.get_group());
        results[id] = local[id ^ 48];
      }
      results[id] += 100 * sycl::any_of_group(item.get_group(), id == 50);
      results[id] += 1000 * sycl::all_of_group(item.get_group(), id != 20);
    };
    handler.parallel_for(sycl::nd_range<1>(64, 64), kernel);
  });
  checkEach(results.read(), [](size_t id) { return 100 + (id & 16 ? 0 : id ^ 48); }, "values");
}

using Lock = sycl::atomic_ref<int, memory_order::acq_rel, memory_scope::work_group>;

// Every spin has a bound, so that a mistake is a wrong value.
constexpr int kTries = 100'000;

// `takes(lock, ticket)` is one attempt, and `frees(lock)` undoes it.
template <class Take, class Free> void checkLock(sycl::queue &q, const char *kind, Take takes, Free frees) {
  Counter total(q);
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(3, handler);
    handler.parallel_for(sycl::nd_range<1>(64, 64), [=, total = total.get()](Item item) {
      if (item.get_group().leader())
        local[0] = local[1] = local[2] = 0;
      sycl::group_barrier(item.get_group());
      const int ticket = Lock(local[2])++;
      // The fake GPU gives the other lanes a turn at each store.
      for (int tries = 0; !takes(Lock(local[0]), ticket) && tries < kTries; ++tries) *(volatile int *)total = tries;
      local[1] += item.get_local_id(0);
      frees(Lock(local[0]));
      sycl::group_barrier(item.get_group());
      *total = local[1];
    });
  });
  CHECK(total.value() == 63 * 32, total.value(), " with a lock by ", kind);
}

// These would hang in lockstep, so no barrier must be added while they are held.
void lockForEachWorkItem(sycl::queue &q) {
  skipUnless(kSimulated, "hardware need not give way to a lock's holder during a spin that has a bound");
  checkLock(q, "exchange", [](Lock lock, int) { return !lock.exchange(1); }, [](Lock lock) { lock.store(0); });
  auto signs = [](Lock lock, int ticket) {
    int nobody = 0;
    return lock.compare_exchange_strong(nobody, ticket + 1);
  };
  checkLock(q, "owner", signs, [](Lock lock) { lock.exchange(0); });
#ifndef UNOPTIMIZED
  // Without optimisation, these cannot be told from other atomics in a loop.
  checkLock(q, "bit", [](Lock lock, int) { return !(lock.fetch_or(1) & 1); }, [](Lock lock) { lock &= ~1; });
  checkLock(q, "ticket", [](Lock lock, int ticket) { return lock.load() == ticket; }, [](Lock lock) { ++lock; });
#endif
}

// The lanes are in lockstep up to a lock and after it. Each has its own here, and so never waits.
void sharedAroundALock(sycl::queue &q) {
  Memory<int> unread(q, 1);
  auto body = [unread = unread.get()](sycl::sub_group, int lane, int *memory) {
    memory[32 + lane] = 0;
    dawdle(unread, lane);
    memory[lane] = lane + 1;
    Lock lock(memory[32 + lane]);
    for (int tries = 0; lock.exchange(1) && tries < kTries; ++tries) {}
    const int first = memory[lane ^ 1];
    lock.store(0);
    dawdle(unread, lane);
    memory[lane] = 100 * first;
    return first + memory[lane ^ 2];
  };
  checkLanes<32>(q, body, [](int lane) { return (lane ^ 1) + 1 + 100 * ((lane ^ 3) + 1); });
}

// The first sub-group writes and the second reads. One lane of each sets the flag or waits for it, for all of them.
template <class Flag> void leadersPassAFlag(sycl::queue &q) {
  Memory<int> words(q, std::vector<int>(32)), flag(q, std::vector<int>(1)), unread(q, 1), results(q, 32);
  auto kernel = [words = words.get(), flag = flag.get(), unread = unread.get(), results = results.get()](Item item) {
    const auto group = item.get_sub_group();
    const int lane = group.get_local_linear_id();
    if (group.get_group_linear_id() == 0) {
      // Long enough for the readers to have begun.
      for (int round = 0; round < 40; ++round) dawdle(unread, lane);
      words[lane] = lane + 1;
      if (lane == 0)
        Flag::set(flag);
    } else {
      if (lane == 0)
        for (int tries = 0; !Flag::isSet(flag) && tries < 10 * kTries; ++tries) {}
      results[lane] = words[lane];
    }
  };
  q.parallel_for(sycl::nd_range<1>(64, 64), kernel);
  checkEach(results.read(), [](size_t lane) { return lane + 1; }, "words");
}

struct AtomicFlag {
  static void set(int *flag) { Lock(*flag).store(1); }
  static bool isSet(int *flag) { return Lock(*flag).load(); }
};

struct VolatileFlag {
  static void set(volatile int *flag) {
    sycl::atomic_fence(memory_order::release, memory_scope::work_group);
    *flag = 1;
  }
  static bool isSet(volatile int *flag) { return *flag; }
};

// One lane takes a lock for its whole sub-group.
void lockForEachSubGroup(sycl::queue &q) {
  Memory<int> sums(q, std::vector<int>(32)), lock(q, std::vector<int>(1)), unread(q, 1);
  q.parallel_for(sycl::nd_range<1>(96, 96), [sums = sums.get(), lock = lock.get(), unread = unread.get()](Item item) {
    const int lane = item.get_sub_group().get_local_linear_id();
    if (lane == 0)
      for (int tries = 0; Lock(*lock).exchange(1) && tries < 10 * kTries; ++tries) {}
    const int sum = sums[lane];
    for (int round = 0; round < 40; ++round) dawdle(unread, lane);
    sums[lane] = sum + lane;
    if (lane == 0)
      Lock(*lock).store(0);
  });
  checkEach(sums.read(), [](size_t lane) { return 3 * lane; }, "sums");
}

// In each round a lane adds to the word that its neighbour added to in the round before. Only hardware can get this
// wrong, since it is the assembler that moves the loads.
void slidingSums(sycl::queue &q) {
  auto body = [rounds = 24](sycl::sub_group group, int lane, int *memory) {
    memory[lane] = memory[32 + lane] = 0;
    sycl::group_barrier(group);
    for (int round = 0; round < rounds; ++round) memory[lane + round] += round + 1;
    sycl::group_barrier(group);
    return memory[lane];
  };
  checkLanes<32>(q, body, [](int lane) { return sumOver(std::min(lane + 2, 25), [](int term) { return term; }); });
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"collectives_in_branches", collectivesInBranches<32>},
                      {"collectives_in_branches_of_8", collectivesInBranches<8>},
                      {"collectives_in_loops", collectivesInLoops<32>},
                      {"collectives_in_loops_of_16", collectivesInLoops<16>},
                      {"loop_with_two_entries", loopWithTwoEntries},
#ifndef UNOPTIMIZED
                      // Without optimisation the value is in memory, which the idle lanes do not read.
                      {"shuffle_from_idle_lanes", shuffleFromIdleLanes},
#endif
                      {"broadcast_from_several_lanes", broadcastFromSeveralLanes},
                      {"partial_groups", partialGroups},
                      {"barrier_after_polling", barrierAfterPolling},
                      {"local_memory_with_no_barrier", sharedWithNoBarrier<32, true>},
                      {"local_memory_with_no_barrier_of_16", sharedWithNoBarrier<16, true>},
                      {"global_memory_with_no_barrier", sharedWithNoBarrier<32, false>},
                      {"lane_from_the_size", laneFromTheSize},
                      {"overlapping_copies", overlappingCopies},
                      {"election_by_stores", electionByStores},
                      {"barrier_in_a_branch", barrierInABranch},
                      {"barrier_in_each_arm_of_16", barrierInEachArm},
                      {"lock_for_each_work_item", lockForEachWorkItem},
                      {"shared_around_a_lock", sharedAroundALock},
#ifndef UNOPTIMIZED
                      // Without optimisation, a loop that waits cannot be told from any other.
                      {"leaders_pass_an_atomic_flag", leadersPassAFlag<AtomicFlag>},
                      {"leaders_pass_a_volatile_flag", leadersPassAFlag<VolatileFlag>},
                      {"lock_for_each_sub_group", lockForEachSubGroup},
#endif
                      {"sliding_sums", slidingSums},
                  });
}
