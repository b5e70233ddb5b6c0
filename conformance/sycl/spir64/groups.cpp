// What work-items do together: group algorithms, shuffles and atomics, also where the last sub-group is short.
#include "../harness.hpp"

#include <cmath>

using sycl::memory_order, sycl::memory_scope;
using Item = sycl::nd_item<1>;

constexpr size_t kGroups = 2;

std::vector<size_t> groupSizes(const sycl::queue &q) {
  const size_t largest = q.get_device().get_info<sycl::info::device::max_work_group_size>();
  return {1, 5, 32, 33, 100, 160, std::min<size_t>(largest, 1024)};
}

// A work-item's part of the range that it shares with the others of its group or sub-group.
struct Place {
  unsigned lane, size;
};

// Runs `body(group, x)` on each work-item, and compares with `expected(the values of its group, its place there)`.
template <class T, bool SubGroup, class Body, class Expected>
void checkCollective(sycl::queue &q, const std::string &what, Body body, Expected expected) {
  for (size_t local : groupSizes(q)) {
    // Small whole numbers, so that floating-point sums are exact in any order.
    std::vector<T> values(kGroups * local);
    for (size_t i = 0; i < values.size(); ++i) values[i] = T(int((i * i * 7 + i / 3) % 5) - (T(-1) < T(0) ? 2 : 0));
    Memory<T> data(q, values);
    Memory<Place> places(q, values.size());
    q.parallel_for(sycl::nd_range<1>(values.size(), local), [=, data = data.get(), places = places.get()](Item item) {
      auto run = [&](auto group) {
        const size_t i = item.get_global_id(0);
        places[i] = {unsigned(group.get_local_linear_id()), unsigned(group.get_local_linear_range())};
        data[i] = body(group, data[i]);
      };
      if constexpr (SubGroup)
        run(item.get_sub_group());
      else
        run(item.get_group());
    });
    const std::vector<Place> found = places.read();
    auto wanted = [&](size_t i) {
      const auto [lane, size] = found[i];
      CHECK(lane < size && lane <= i % local && i % local - lane + size <= local, what, ": the place of item ", i);
      return T(expected(std::vector<T>(&values[i - lane], &values[i - lane] + size), lane));
    };
    checkEach(data.read(), wanted, text(what, " of ", sizeof(T), " bytes, in groups of ", local));
  }
}

template <class T, bool SubGroup, class Op> void checkFolds(sycl::queue &q, const std::string &name, Op op) {
  auto fold = [=](const std::vector<T> &values, size_t count) {
    return std::accumulate(values.begin(), values.begin() + count, sycl::known_identity_v<Op, T>, op);
  };
  checkCollective<T, SubGroup>(
      q, name + " reduction", [=](auto group, T x) { return sycl::reduce_over_group(group, x, op); },
      [=](const auto &values, size_t) { return fold(values, values.size()); });
  checkCollective<T, SubGroup>(
      q, name + " inclusive scan", [=](auto group, T x) { return sycl::inclusive_scan_over_group(group, x, op); },
      [=](const auto &values, size_t lane) { return fold(values, lane + 1); });
  checkCollective<T, SubGroup>(
      q, name + " exclusive scan", [=](auto group, T x) { return sycl::exclusive_scan_over_group(group, x, op); },
      fold);
}

template <bool SubGroup> void folds(sycl::queue &q) {
  checkFolds<int, SubGroup>(q, "sum", sycl::plus<int>());
  checkFolds<double, SubGroup>(q, "sum", sycl::plus<double>());
  checkFolds<float, SubGroup>(q, "minimum", sycl::minimum<float>());
  checkFolds<int64_t, SubGroup>(q, "maximum", sycl::maximum<int64_t>());
  checkFolds<unsigned, SubGroup>(q, "xor", sycl::bit_xor<unsigned>());
  checkFolds<uint64_t, SubGroup>(q, "product", sycl::multiplies<uint64_t>());
}

template <bool SubGroup> void votesAndBroadcasts(sycl::queue &q) {
  checkCollective<int, SubGroup>(
      q, "votes",
      [](auto group, int x) { return sycl::any_of_group(group, x == 2) + 2 * sycl::all_of_group(group, x != 1); },
      [](const auto &values, size_t) {
        return (std::ranges::count(values, 2) > 0) + 2 * !std::ranges::count(values, 1);
      });
  checkCollective<double, SubGroup>(
      q, "broadcast",
      [](auto group, double x) { return sycl::group_broadcast(group, x, group.get_local_linear_range() - 1); },
      [](const auto &values, size_t) { return values.back(); });
}

template <class T> void shuffles(sycl::queue &q) {
  auto mixed = [](sycl::sub_group group, T x) {
    const unsigned lane = group.get_local_linear_id(), size = group.get_local_linear_range();
    const T left = sycl::shift_group_left(group, x, 3), right = sycl::shift_group_right(group, x, 2);
    const T partner = sycl::permute_group_by_xor(group, x, 5),
            mirror = sycl::select_from_group(group, x, size - 1 - lane);
    return T((lane + 3 < size ? left : 0) + 2 * (lane >= 2 ? right : 0) + 5 * ((lane ^ 5) < size ? partner : 0) +
             11 * mirror);
  };
  checkCollective<T, true>(q, "shuffles", mixed, [](const auto &values, size_t lane) {
    auto at = [&](size_t index) { return index < values.size() ? values[index] : 0; };
    return at(lane + 3) + 2 * at(lane - 2) + 5 * at(lane ^ 5) + 11 * at(values.size() - 1 - lane);
  });
}

// A NaN is passed over, as by fmin and fmax, unless there is nothing else.
void extremesAmongNans(sycl::queue &q) {
  for (const size_t local : groupSizes(q)) {
    std::vector<float> values(3 * local, NAN);
    values[local / 2] = -2.5f, values[local + local / 3] = -INFINITY, values[2 * local - 1] = 7.f;
    Memory<float> data(q, values), found(q, 2 * values.size());
    q.parallel_for(sycl::nd_range<1>(values.size(), local), [data = data.get(), found = found.get()](Item item) {
      const size_t i = item.get_global_id(0);
      found[2 * i] = sycl::reduce_over_group(item.get_group(), data[i], sycl::minimum<float>());
      found[2 * i + 1] = sycl::reduce_over_group(item.get_group(), data[i], sycl::maximum<float>());
    });
    const std::vector<float> got = found.read();
    for (size_t i = 0; i < local; ++i) {
      CHECK(got[2 * i] == -2.5f && got[2 * i + 1] == -2.5f, "among ", local);
      CHECK(got[2 * (local + i)] == (local > 1 ? -INFINITY : 7.f) && got[2 * (local + i) + 1] == 7.f, "among ", local);
      CHECK(std::isnan(got[2 * (2 * local + i)]) && std::isnan(got[2 * (2 * local + i) + 1]), "among ", local);
    }
  }
}

// One function's generic pointer leads to each kind of memory, where the compiler cannot tell which.
void atomicsThroughGenericPointers(sycl::queue &q) {
  Memory<float> sums(q, std::vector(3 + 64, 0.f));
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<float> shared(1, handler);
    handler.parallel_for(sycl::nd_range<1>(64, 64), [=, sums = sums.get()](Item item) {
      const int id = item.get_local_id(0);
      float own = shared[0] = 0, *volatile places[] = {sums, &shared[0], &own};
      sycl::group_barrier(item.get_group());
      for (int turn = 0; turn < 3; ++turn)
        sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::device>(*places[(id + turn) % 3]) += id;
      sycl::group_barrier(item.get_group());
      sums[1] = shared[0], sums[3 + id] = own;
    });
  });
  checkEach(sums.read(), [](size_t at) { return at < 2 ? 2016.f : at == 2 ? 0.f : at - 3.f; }, "the sums");
}

void ballots(sycl::queue &q) {
  auto ballot = [](sycl::sub_group group, int64_t x) {
    uint32_t bits = 0;
    sycl::ext::oneapi::group_ballot(group, x > 0).extract_bits(bits);
    return bits;
  };
  checkCollective<int64_t, true>(q, "ballot", ballot, [](const auto &values, size_t) {
    uint32_t bits = 0;
    for (size_t lane = 0; lane < std::min<size_t>(values.size(), 32); ++lane)
      bits |= uint32_t(values[lane] > 0) << lane;
    return bits;
  });
}

void groupsOfThreeDimensions(sycl::queue &q) {
  const sycl::range<3> local(3, 5, 7);
  Memory<int> results(q, local.size() * 2);
  q.parallel_for(sycl::nd_range<3>({3, 10, 7}, local), [results = results.get()](sycl::nd_item<3> item) {
    const int id = item.get_local_linear_id();
    results[item.get_group_linear_id() * 105 + id] =
        sycl::exclusive_scan_over_group(item.get_group(), id, sycl::plus<>()) +
        sycl::group_broadcast(item.get_group(), id, sycl::id<3>(2, 1, 4));
  });
  checkEach(results.read(), [](size_t i) { return int(i % 105) * (int(i % 105) - 1) / 2 + 2 * 35 + 7 + 4; }, "scan");
}

template <unsigned Size> void requiredSubGroupSize(sycl::queue &q) {
  const auto sizes = q.get_device().get_info<sycl::info::device::sub_group_sizes>();
  skipUnless(std::ranges::count(sizes, Size), "the device lacks this sub-group size");
  constexpr unsigned kItems = 3 * Size + 5;
  Memory<unsigned> results(q, kItems);
  auto kernel = [results = results.get()](Item item) {
    const auto group = item.get_sub_group();
    const unsigned id = item.get_local_id(0);
    results[id] = sycl::reduce_over_group(group, id, sycl::plus<>()) + 10'000 * sycl::group_broadcast(group, id, 1) +
                  1'000'000 * (group.get_group_linear_id() + sycl::any_of_group(group, id == Size));
  };
  q.parallel_for(sycl::nd_range<1>(kItems, kItems),
                 [=](Item item) [[sycl::reqd_sub_group_size(Size)]] { kernel(item); });
  auto expected = [](size_t id) {
    const unsigned first = id / Size * Size, end = std::min(first + Size, unsigned{kItems});
    return (first + end - 1) * (end - first) / 2 + 10'000 * (first + 1) + 1'000'000 * (id / Size + (first == Size));
  };
  checkEach(results.read(), expected, "sub-groups");
}

template <class T, memory_order Order, memory_scope Scope> void atomics(sycl::queue &q) {
  const int count = kSimulated ? 512 : 1 << 16;
  Memory<T> cells(q, std::vector<T>{0, 5, 5, T(count), 0, 0});
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<T> local(1, handler);
    handler.parallel_for(sycl::nd_range<1>(count, 128), [=, cells = cells.get()](Item item) {
      using Global = sycl::atomic_ref<T, Order, Scope, sycl::access::address_space::global_space>;
      using Generic = sycl::atomic_ref<T, Order, Scope>;
      sycl::atomic_ref<T, Order, memory_scope::work_group, sycl::access::address_space::local_space> sum(local[0]);
      const T id = item.get_global_id(0);
      if (item.get_group().leader())
        sum.store(0);
      sycl::group_barrier(item.get_group());
      sum += 2;
      Global(cells[1]).fetch_max(id);
      Generic(cells[2]).fetch_min(id - 7);
      Generic(cells[3]).fetch_sub(1);
      sycl::group_barrier(item.get_group());
      if (item.get_group().leader()) {
        Global(cells[0]).fetch_add(sum.load());
        Global tally(cells[4]);
        for (T seen = tally.load(); !tally.compare_exchange_weak(seen, seen + 3);) {}
        Global(cells[5]).exchange(9);
      }
    });
  });
  checkEqual<T>(cells.read(), {T(2 * count), T(count - 1), -7, 0, T(count / 128 * 3), 9}, "cells");
}

// The last group to finish reads what the others wrote with plain stores, ordered only by the counter.
void releaseThenAcquire(sycl::queue &q) {
  const unsigned groups = kSimulated ? 8 : 4096;
  for (int round = 0; round < (kSimulated ? 1 : 50); ++round) {
    Memory<unsigned> cells(q, std::vector<unsigned>(groups + 2));
    q.parallel_for(sycl::nd_range<1>(groups, 1), [=, cells = cells.get()](Item item) {
      cells[2 + item.get_group(0)] = 1;
      if (sycl::atomic_ref<unsigned, memory_order::acq_rel, memory_scope::device>(cells[0])++ == groups - 1)
        for (unsigned group = 0; group < groups; ++group) cells[1] += cells[2 + group];
    });
    CHECK(cells.read()[1] == groups);
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"work_group_folds", folds<false>},
                      {"sub_group_folds", folds<true>},
                      {"work_group_votes_and_broadcasts", votesAndBroadcasts<false>},
                      {"sub_group_votes_and_broadcasts", votesAndBroadcasts<true>},
                      {"shuffles_of_bytes", shuffles<int8_t>},
                      {"shuffles_of_doubles", shuffles<double>},
                      {"extremes_among_nans", extremesAmongNans},
                      {"atomics_through_generic_pointers", atomicsThroughGenericPointers},
                      {"ballots", ballots},
                      {"groups_of_three_dimensions", groupsOfThreeDimensions},
                      {"sub_groups_of_8", requiredSubGroupSize<8>},
                      {"sub_groups_of_16", requiredSubGroupSize<16>},
                      {"relaxed_int_atomics", atomics<int, memory_order::relaxed, memory_scope::device>},
                      {"ordered_long_atomics", atomics<int64_t, memory_order::acq_rel, memory_scope::system>},
                      {"relaxed_float_atomics", atomics<float, memory_order::relaxed, memory_scope::device>},
                      {"sequential_double_atomics", atomics<double, memory_order::seq_cst, memory_scope::device>},
                      {"release_then_acquire", releaseThenAcquire},
                  });
}
