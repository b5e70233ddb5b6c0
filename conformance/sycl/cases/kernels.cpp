// Launch geometry and arguments.
#include "../harness.hpp"

// SYCL 2020 deprecates global offsets, and programs still use them.
#pragma clang diagnostic ignored "-Wdeprecated-declarations"

template <int D> std::string shapeName(sycl::range<D> shape) {
  std::string name = text(shape[0]);
  for (int d = 1; d < D; ++d) name += text(" x ", shape[d]);
  return name;
}

template <int D> void checkEachItemRunsOnce(sycl::queue &q, sycl::range<D> shape) {
  Memory<int> visits(q, std::vector<int>(shape.size() + 1));
  q.parallel_for(shape, [visits = visits.get()](sycl::item<D> item) { ++visits[item.get_linear_id()]; });
  checkEach(visits.read(), [&](size_t i) { return i < shape.size(); }, shapeName(shape));
}

void awkwardRanges(sycl::queue &q) {
  for (size_t count : {1, 2, 31, 33, 1021, 1025, 65537, 1'000'003}) checkEachItemRunsOnce<1>(q, {count});
  for (sycl::range<2> shape : {sycl::range<2>{1, 1021}, {1021, 1}, {37, 41}, {1024, 1024}, {3, 4096}})
    checkEachItemRunsOnce(q, shape);
  for (sycl::range<3> shape : {sycl::range<3>{7, 11, 13}, {128, 1, 1}, {1, 2048, 1}, {96, 96, 96}, {256, 2, 2}})
    checkEachItemRunsOnce(q, shape);
}

// CUDA and HIP allow at most 65535 groups in the two slower dimensions, so the group must grow there.
void tallRanges(sycl::queue &q) {
  checkEachItemRunsOnce<2>(q, {1 << 20, 2});
  checkEachItemRunsOnce<3>(q, {1, 1 << 20, 2});
  checkEachItemRunsOnce<3>(q, {1 << 18, 2, 2});
}

void moreThanFourBillionItems(sycl::queue &q) {
  skipUnless(!kSimulated, "too large to interpret");
  constexpr size_t kStride = size_t(1) << 28;
  Memory<uint64_t> seen(q, std::vector<uint64_t>(18));
  q.parallel_for(sycl::range<2>(17 * 16, kStride / 16), [seen = seen.get()](sycl::item<2> item) {
    if (item.get_linear_id() % kStride == kStride - 1)
      seen[item.get_linear_id() / kStride] += item.get_linear_id();
  });
  checkEach(seen.read(), [](size_t i) { return i < 17 ? (i + 1) * kStride - 1 : 0; }, "marks");
}

// The same kernel runs with an offset and then without, which must not inherit it.
template <int D> void checkOffsets(sycl::queue &q, sycl::range<D> shape, sycl::range<D> group, sycl::id<D> offset) {
  for (sycl::id<D> start : {offset, sycl::id<D>(), offset * 2}) {
    Memory<size_t> ids(q, shape.size() * D);
    q.parallel_for(sycl::nd_range<D>(shape, group, start), [ids = ids.get()](sycl::nd_item<D> item) {
      for (int d = 0; d < D; ++d) ids[item.get_global_linear_id() * D + d] = item.get_global_id(d);
    });
    checkEach(
        ids.read(),
        [&](size_t i) {
          size_t linear = i / D, d = i % D;
          for (size_t faster = D - 1; faster > d; --faster) linear /= shape[faster];
          return linear % shape[d] + start[d];
        },
        text(shapeName(shape), " from ", start[0]));
  }
}

void globalOffsets(sycl::queue &q) {
  checkOffsets<1>(q, {96}, {32}, {1000});
  checkOffsets<2>(q, {6, 20}, {2, 4}, {3, 70});
  checkOffsets<3>(q, {4, 6, 8}, {2, 3, 4}, {5, 0, 900});
}

// Three local arrays of different alignments, each filled and then summed by other work-items.
void checkLocalArrays(sycl::queue &q, size_t charCount, size_t longCount, size_t shortCount) {
  constexpr size_t kGroup = 32, kGroups = 3;
  Memory<uint64_t> sums(q, kGroups);
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<unsigned char> chars(charCount, h);
    sycl::local_accessor<uint64_t> longs(longCount, h);
    sycl::local_accessor<uint16_t> shorts(shortCount, h);
    h.parallel_for(sycl::nd_range<1>(kGroups * kGroup, kGroup), [=, sums = sums.get()](sycl::nd_item<1> item) {
      const size_t group = item.get_group(0);
      auto fill = [&](auto &array, size_t value) {
        for (size_t i = item.get_local_id(0); i < array.size(); i += kGroup) array[i] = value;
      };
      fill(chars, 1 + group);
      fill(longs, 1'000'000);
      fill(shorts, 1000);
      sycl::group_barrier(item.get_group());
      if (item.get_local_id(0) == 0) {
        uint64_t sum = 0;
        for (auto value : chars) sum += value;
        for (auto value : longs) sum += value;
        for (auto value : shorts) sum += value;
        sums[group] = sum;
      }
    });
  });
  checkEach(
      sums.read(), [&](size_t group) { return charCount * (1 + group) + longCount * 1'000'000 + shortCount * 1000; },
      text(charCount, " chars, ", longCount, " longs, ", shortCount, " shorts"));
}

void localAccessors(sycl::queue &q) {
  checkLocalArrays(q, 3, 5, 7);
  checkLocalArrays(q, 1001, 1000, 333);
  checkLocalArrays(q, 1, 1, 1);
}

// CUDA gives a kernel more than 48 KiB only when asked.
void localAccessorsAbove48KiB(sycl::queue &q) {
  const size_t available = q.get_device().get_info<sycl::info::device::local_mem_size>();
  skipUnless(available > 56 << 10, text("the device reports ", available, " bytes of local memory"));
  checkLocalArrays(q, 3, (52 << 10) / 8, 5);
  checkLocalArrays(q, 3, (std::min<size_t>(available, 256 << 10) - 2048) / 8, 5);
  checkLocalArrays(q, 3, 5, 7);
}

template <size_t Count> void checkArgumentOf(sycl::queue &q) {
  if (Count + 64 > q.get_device().get_info<sycl::info::device::max_parameter_size>())
    return;
  const Bytes expected = noise(Count, Count);
  std::array<unsigned char, Count> argument;
  std::copy(expected.begin(), expected.end(), argument.begin());
  Memory<unsigned char> echo(q, Count);
  q.parallel_for(sycl::nd_range<1>(Count, 1), [argument, echo = echo.get()](sycl::nd_item<1> item) {
    echo[item.get_global_id(0)] = argument[item.get_global_id(0)];
  });
  checkEqual(echo.read(), expected, text(Count, "-byte argument"));
}

void largeArguments(sycl::queue &q) {
  checkArgumentOf<257>(q);
  checkArgumentOf<960>(q);
  checkArgumentOf<1980>(q);
  checkArgumentOf<3900>(q);
}

void argumentsOfMixedAlignment(sycl::queue &q) {
  Memory<int64_t> echo(q, 7);
  int64_t *out = echo.get();
  for (int round = 0; round < 3; ++round) {
    char a = 1 + round;
    int64_t b = (int64_t(1) << 40) + round;
    short c = 3;
    sycl::vec<int, 4> d{0, 0, 0, 4 + round};
    bool e = round == 1;
    int *null = nullptr;
    float f = 6;
    q.single_task([=] { out[0] = a, out[1] = b, out[2] = c, out[3] = d[3], out[4] = e, out[5] = !null, out[6] = f; });
    checkEqual<int64_t>(echo.read(), {a, b, c, d[3], e, 1, 6}, text("round ", round));
  }
}

struct FixedGroup {
  size_t *sizes;
  [[sycl::reqd_work_group_size(2, 8)]] void operator()(sycl::nd_item<2> item) const {
    if (item.get_global_linear_id() == 0)
      sizes[0] = item.get_local_range(0), sizes[1] = item.get_local_range(1);
  }
};

void requiredWorkGroupSize(sycl::queue &q) {
  Memory<size_t> sizes(q, 2);
  auto launch = [&](sycl::range<2> group) {
    q.parallel_for(sycl::nd_range<2>({16, 16}, group), FixedGroup{sizes.get()});
  };
  CHECK(throwsError(sycl::errc::nd_range, [&] { launch({8, 2}); }));
  launch({2, 8});
  checkEqual<size_t>(sizes.read(), {2, 8}, "group");
}

void oversizedGroupIsRefused(sycl::queue &q) {
  const size_t tooMany = 2 * q.get_device().get_info<sycl::info::device::max_work_group_size>();
  Counter counter(q);
  CHECK(throwsError(sycl::errc::nd_range,
                    [&] { q.parallel_for(sycl::nd_range<1>(tooMany, tooMany), Increment{counter.get()}); }));
  q.parallel_for(kOneItem, Increment{counter.get()});
  CHECK(counter.value() == 1);
}

void reductions(sycl::queue &q) {
  for (size_t count : {1, 1000, 1'000'003}) {
    const std::vector<int> values = noise<int>(count, 1);
    Memory<int> input(q, values);
    Memory<int64_t> sum(q, std::vector<int64_t>{5});
    sycl::buffer<int> largest{1};
    q.submit([&](sycl::handler &h) {
      auto maximum =
          sycl::reduction(largest, h, sycl::maximum<>(), sycl::property::reduction::initialize_to_identity{});
      h.parallel_for(sycl::range<1>(count), sycl::reduction(sum.get(), sycl::plus<>()), maximum,
                     [in = input.get()](sycl::id<1> i, auto &total, auto &top) { total += in[i], top.combine(in[i]); });
    });
    q.parallel_for(sycl::range<1>(count), sycl::reduction(sum.get(), sycl::plus<>()),
                   [](sycl::id<1>, auto &total) { total += 1; });
    CHECK(sum.read()[0] == std::accumulate(values.begin(), values.end(), int64_t(5 + count)), count);
    CHECK(sycl::host_accessor{largest}[0] == *std::max_element(values.begin(), values.end()), count);
  }
}

class WidestGroup;

void queriedLimitsCanBeUsed(sycl::queue &q) {
  const sycl::device device = q.get_device();
  const sycl::kernel_id id = sycl::get_kernel_id<WidestGroup>();
  const sycl::kernel kernel =
      sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {device}, {id}).get_kernel(id);
  const size_t widest = kernel.get_info<sycl::info::kernel_device_specific::work_group_size>(device);
  CHECK(widest >= 1 && widest <= device.get_info<sycl::info::device::max_work_group_size>(), widest);
  Memory<size_t> found(q, 2);
  q.parallel_for<WidestGroup>(sycl::nd_range<1>(widest, widest), [found = found.get()](sycl::nd_item<1> item) {
    const size_t members = sycl::reduce_over_group(item.get_group(), size_t(1), sycl::plus<>());
    if (item.get_group().leader())
      found[0] = members, found[1] = item.get_sub_group().get_max_local_range()[0];
  });
  const std::vector<size_t> result = found.read(), subGroups = device.get_info<sycl::info::device::sub_group_sizes>();
  CHECK(result[0] == widest, result[0]);
  // PoCL makes one sub-group of the whole group, whatever sizes it lists.
  const bool isPocl = device.get_platform().get_info<sycl::info::platform::name>() == "Portable Computing Language";
  CHECK(std::count(subGroups.begin(), subGroups.end(), result[1]) == 1 || isPocl, "sub-group of ", result[1]);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"awkward_ranges", awkwardRanges},
                      {"tall_ranges", tallRanges},
                      {"more_than_four_billion_items", moreThanFourBillionItems},
                      {"global_offsets", globalOffsets},
                      {"local_accessors", localAccessors},
                      {"local_accessors_above_48_kib", localAccessorsAbove48KiB},
                      {"large_arguments", largeArguments},
                      {"arguments_of_mixed_alignment", argumentsOfMixedAlignment},
                      {"required_work_group_size", requiredWorkGroupSize},
                      {"oversized_group_is_refused", oversizedGroupIsRefused},
                      {"reductions", reductions},
                      {"queried_limits_can_be_used", queriedLimitsCanBeUsed},
                  });
}
