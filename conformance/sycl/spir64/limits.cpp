// Memory, ranges and calls that Intel's GPUs take and CUDA by itself does not.
#include "../harness.hpp"

using Item = sycl::nd_item<1>;

// Intel's GPUs allocate local memory in a few sizes, and programs use what lies past their own.
void localOverrun(sycl::queue &q) {
  for (const auto [declared, used] : {std::pair{4, 256}, {1030, 2048}, {1024, 1024 + 64}, {8200, 12'288}}) {
    Counter sum(q);
    q.submit([&, declared = declared, used = used](sycl::handler &handler) {
      sycl::local_accessor<int> local(declared, handler);
      handler.parallel_for(sycl::nd_range<1>(32, 32), [=, sum = sum.get()](Item item) {
        (&local[0])[used - 32 + item.get_local_id(0)] = 3;
        sycl::group_barrier(item.get_group());
        *sum = (&local[0])[used - 1] + (&local[0])[used - 32];
      });
    });
    CHECK(sum.value() == 6, declared, " words declared");
  }
}

// The casts claim an alignment that only every second record has.
void wordsInOddRecords(sycl::queue &q) {
  struct Record {
    uint16_t tag;
    uint8_t bytes[16];
  };
  Memory<Record> records(q, 8);
  Memory<uint32_t> results(q, 8);
  const auto word = [records = records.get()](size_t id) { return reinterpret_cast<uint32_t *>(records[id].bytes); };
  q.parallel_for(sycl::range<1>(8), [=](sycl::id<1> id) { word(id)[id % 4] = 0x01020300 + id; }).wait();
  q.parallel_for(sycl::range<1>(8), [=, results = results.get()](sycl::id<1> id) { results[id] = word(id)[id % 4]; });
  checkEach(results.read(), [](size_t id) { return 0x01020300 + id; }, "words");
}

void localAlignment(sycl::queue &q) {
  struct alignas(256) Line {
    char bytes[256];
  };
  Memory<uintptr_t> found(q, 2);
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<char> odd(3, handler);
    sycl::local_accessor<Line> lines(3, handler);
    handler.parallel_for(sycl::nd_range<1>(4, 4), [=, found = found.get()](Item item) {
      auto &small = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[5]>(item.get_group());
      small[item.get_local_id(0)] = odd[2] = 9;
      sycl::group_barrier(item.get_group());
      found[0] = uintptr_t(&lines[1]);
      found[1] = small[3 - item.get_local_id(0)] + odd[2];
    });
  });
  CHECK(found.read()[0] % 256 == 0 && found.read()[1] == 18, found.read()[0] % 256);
}

// Its own variables and an accessor together take all that the device reports.
void largeLocalVariables(sycl::queue &q) {
  constexpr size_t kWords = 7000;
  const size_t rest = q.get_device().get_info<sycl::info::device::local_mem_size>() / 4 - 2 * kWords - 32;
  Memory<int> results(q, 64);
  q.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> local(rest, handler);
    handler.parallel_for(sycl::nd_range<1>(64, 64), [=, results = results.get()](Item item) {
      auto &first = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[kWords]>(item.get_group());
      auto &second = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[kWords]>(item.get_group());
      const size_t id = item.get_local_id(0);
      for (size_t i = id; i < kWords; i += 64) first[i] = 1, second[i] = 20;
      for (size_t i = id; i < rest; i += 64) local[i] = 300;
      const int items = sycl::reduce_over_group(item.get_group(), 1000, sycl::plus<>());
      results[id] = first[id] + first[kWords - 1 - id] + second[id] + second[kWords - 1 - id] + local[id] +
                    local[rest - 1 - id] + items;
    });
  });
  checkEach(results.read(), [](size_t) { return 64'642; }, "sums");
}

// oneDAL leaves the results that nobody asked for null, and still writes them.
void nullArguments(sycl::queue &q) {
  Memory<int> wanted(q, 8), other(q, std::vector<int>(8, 5));
  for (int *unwanted : {other.get(), static_cast<int *>(nullptr), other.get()}) {
    q.parallel_for(sycl::nd_range<1>(8, 8), [=, wanted = wanted.get()](Item item) {
      wanted[item.get_local_id(0)] = 1 + unwanted[item.get_local_id(0)];
      unwanted[item.get_local_id(0)] = 5;
    });
    checkEach(wanted.read(), [=](size_t) { return unwanted ? 6 : 1; }, "results");
  }
}

void copyFromANullArgument(sycl::queue &q) {
  using Record = std::array<int, 5>;
  Memory<int> copies(q, std::vector<int>(8 * 5, 7));
  Record *to = reinterpret_cast<Record *>(copies.get()), *volatile nothing = nullptr;
  q.parallel_for(sycl::nd_range<1>(7, 7),
                 [to, from = nothing](Item item) { to[item.get_local_id(0)] = from[item.get_local_id(0)]; });
  checkEach(copies.read(), [](size_t i) { return i < 7 * 5 ? 0 : 7; }, "copies");
}

void rangesPastTheGrid(sycl::queue &q) {
  using Range = sycl::range<3>;
  const std::pair<Range, Range> shapes[] = {
      {{70'001, 1, 2}, {1, 1, 2}}, {{2, 66'000, 1}, {2, 1, 1}}, {{256, 3, 4}, {128, 3, 2}}};
  for (const auto &[all, group] : shapes) {
    Memory<size_t> marks(q, std::vector<size_t>(all.size()));
    q.parallel_for(sycl::nd_range<3>(all, group), [marks = marks.get()](sycl::nd_item<3> item) {
      const size_t id = item.get_local_linear_id(), lane = item.get_sub_group().get_local_linear_id();
      marks[item.get_global_linear_id()] += item.get_group_linear_id() * 1000 + id + (lane != id % 32) * 999;
    });
    auto expected = [&, all = all, group = group](size_t linear) {
      const Range at(linear / all[2] / all[1], linear / all[2] % all[1], linear % all[2]);
      auto flatten = [](Range id, Range size) { return (id[0] * size[1] + id[1]) * size[2] + id[2]; };
      return flatten(at / group, all / group) * 1000 + flatten(at % group, group);
    };
    checkEach(marks.read(), expected, text(all[0], " by ", all[1], " by ", all[2]));
  }
  // A prime, so that no work-group size shortens it.
  Counter rows(q);
  q.parallel_for<class Prime>(sycl::range<2>(65'537, 2), [rows = rows.get()](sycl::item<2> item) {
    if (item[1] == 1 && item[0] % 4096 == 0)
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>{*rows}++;
  });
  CHECK(rows.value() == 17, rows.value());
}

// Many small work-groups run several to a CUDA block, and must not be able to tell.
void smallWorkGroups(sycl::queue &q) {
  using Range = sycl::range<3>;
  const size_t count = 16 * q.get_device().get_info<sycl::info::device::max_compute_units>();
  for (const Range group : {Range(1, 1, 16), Range(1, 2, 8), Range(1, 3, 2), Range(2, 1, 8), Range(1, 1, 1)}) {
    const sycl::nd_range<3> range(group * Range(1, 2, count), group);
    const size_t items = group.size(), total = 2 * count * items;
    Memory<size_t> found(q, std::vector<size_t>(3 * total));
    size_t *global = found.get(), *grouped = global + total, *summed = grouped + total;
    q.parallel_for(range, [=](sycl::nd_item<3> item) { global[item.get_global_linear_id()] += total; });
    q.parallel_for(range, [=](sycl::nd_item<3> item) {
      grouped[item.get_group_linear_id() * items + item.get_local_linear_id()] +=
          item.get_group_range().size() * item.get_local_range().size();
    });
    q.parallel_for(range, [=](sycl::nd_item<3> item) [[sycl::reqd_sub_group_size(16)]] {
      const auto lanes = item.get_sub_group();
      const size_t sum = sycl::reduce_over_group(lanes, item.get_group_linear_id() + 1, sycl::plus<>());
      summed[item.get_group_linear_id() * items + lanes.get_local_linear_id()] += sum + lanes.get_group_linear_id();
    });
    auto expected = [=](size_t i) { return i < 2 * total ? total : ((i - 2 * total) / items + 1) * items; };
    checkEach(found.read(), expected, text("groups of ", group[0], " by ", group[1], " by ", group[2]));
  }
}

// Only the fence's scope says that this kernel counts on its sub-group, which must then not be spread over two warps.
void fenceInSmallWorkGroups(sycl::queue &q) {
  const size_t total = 24 * 16 * q.get_device().get_info<sycl::info::device::max_compute_units>();
  Memory<int> words(q, std::vector<int>(total)), results(q, total);
  q.parallel_for(sycl::nd_range<1>(total, 24), [words = words.get(), results = results.get()](Item item) {
    const size_t id = item.get_global_id(0);
    words[id] = 1 + item.get_local_id(0);
    sycl::atomic_fence(sycl::memory_order::acq_rel, sycl::memory_scope::sub_group);
    results[id] = words[id + 23 - 2 * item.get_local_id(0)];
  });
  checkEach(results.read(), [](const volatile size_t &id) { return 24 - id % 24; }, "words");
}

void rootGroupBarrier(sycl::queue &q) {
  constexpr int kItems = 3 * 64;
  Memory<int> ring(q, std::vector<int>(kItems));
  auto kernel = [ring = ring.get()](Item item) {
    const auto root = item.ext_oneapi_get_root_group();
    const size_t id = root.get_local_linear_id();
    int held = id;
    for (int round = 0; round < 5; ++round) {
      ring[id] = held;
      sycl::group_barrier(root);
      held = ring[(id + 70) % kItems];
      sycl::group_barrier(root);
    }
    ring[id] = held;
  };
  for (int launch = 0; launch < 2; ++launch) {
    q.parallel_for(sycl::nd_range<1>(kItems, 64), kernel);
    checkEach(ring.read(), [](size_t id) { return (id + 5 * 70) % kItems; }, "the ring");
  }
}

struct Shape {
  SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(syclex::indirectly_callable) virtual int area(int) const { return -1; }
  int side = 0;
};
struct Square : Shape {
  SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(syclex::indirectly_callable) int area(int scale) const override {
    return scale * side * side;
  }
};
struct Strip : Shape {
  SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(syclex::indirectly_callable) int area(int scale) const override {
    const auto group = sycl::ext::oneapi::this_work_item::get_sub_group();
    return scale + side * sycl::reduce_over_group(group, 1, sycl::plus<>());
  }
};

// One kernel makes the objects, and another calls them. Only the lanes that have a strip come to its collective.
void virtualCalls(sycl::queue &q) {
  Shape *shapes = sycl::malloc_device<Shape>(2, q);
  Memory<int> areas(q, 64);
  q.single_task([=] { (new (shapes) Square)->side = 3, (new (shapes + 1) Strip)->side = 100; });
  struct Kernel {
    Shape *shapes;
    int *areas;
    void operator()(Item item) const {
      const int id = item.get_global_id(0);
      areas[id] = std::launder(shapes + (id % 4 == 0))->area(id);
    }
    auto get(syclex::properties_tag) const { return syclex::properties{syclex::assume_indirect_calls}; }
  };
  q.parallel_for(sycl::nd_range<1>(64, 32), Kernel{shapes, areas.get()});
  // Unless the index is volatile, DPC++ 2025.3 gets its remainder wrong on the host.
  checkEach(areas.read(), [](const volatile size_t &id) { return id % 4 ? 9 * id : id + 800; }, "areas");
  sycl::free(shapes, q);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"local_overrun", localOverrun},
                      {"words_in_odd_records", wordsInOddRecords},
                      {"local_alignment", localAlignment},
                      {"large_local_variables", largeLocalVariables},
                      {"null_arguments", nullArguments},
                      {"copy_from_a_null_argument", copyFromANullArgument},
                      {"ranges_past_the_grid", rangesPastTheGrid},
                      {"small_work_groups", smallWorkGroups},
                      {"fence_in_small_work_groups", fenceInSmallWorkGroups},
                      {"root_group_barrier", rootGroupBarrier},
                      {"virtual_calls", virtualCalls},
                  });
}
