// Buffers and accessors: sub-buffers, rectangles, maps, and moves between queues and contexts.
#include "../harness.hpp"

template <int Dimensions> std::vector<int> contents(sycl::buffer<int, Dimensions> &buffer) {
  sycl::host_accessor view{buffer, sycl::read_only};
  return {view.begin(), view.end()};
}

void add(sycl::queue &q, sycl::buffer<int> &buffer, int amount) {
  q.submit([&](sycl::handler &h) {
    sycl::accessor items{buffer, h};
    h.parallel_for(buffer.get_range(), [=](sycl::id<1> i) { items[i] += amount; });
  });
}

void writeBackOnDestruction(sycl::queue &q) {
  for (bool useHostPointer : {false, true})
    for (size_t count : {1, 1001, 5 << 20}) {
      const std::vector<int> before = noise<int>(count, 1);
      std::vector<int> data = before;
      {
        sycl::property_list properties =
            useHostPointer ? sycl::property::buffer::use_host_ptr{} : sycl::property_list{};
        sycl::buffer<int> buffer(data.data(), count, properties);
        add(q, buffer, 3);
      }
      checkEach(data, [&](size_t i) { return before[i] + 3; }, text(count, " items, use_host_ptr ", useHostPointer));
    }
}

void constDataIsNeverWritten(sycl::queue &q) {
  const std::vector<int> source(5000, 1);
  std::vector<int> result(source.size());
  {
    sycl::buffer<int> buffer(source.data(), source.size());
    buffer.set_final_data(result.data());
    add(q, buffer, 1);
  }
  checkEach(source, [](size_t) { return 1; }, "source");
  checkEach(result, [](size_t) { return 2; }, "final data");
}

void hostAccessorsBetweenKernels(sycl::queue &q) {
  std::vector<int> expected(4096);
  sycl::buffer<int> buffer(expected.begin(), expected.end());
  for (int round = 1; round <= 5; ++round) {
    add(q, buffer, round);
    for (int &item : expected) item += round;
    sycl::host_accessor part{buffer, sycl::range<1>(10), sycl::id<1>(100 * round)};
    CHECK(part[0] == expected[100 * round]);
    part[9] = expected[100 * round + 9] = -round;
  }
  add(q, buffer, 0);
  checkEqual(contents(buffer), expected, "buffer");
}

void subBuffers(sycl::queue &q) {
  const size_t alignmentBits = q.get_device().get_info<sycl::info::device::mem_base_addr_align>();
  const size_t unit = std::max<size_t>(alignmentBits / 8 / sizeof(int), 8);
  std::vector<int> zeros(8 * unit);
  sycl::buffer<int> whole(zeros.begin(), zeros.end());
  sycl::buffer<int> early(whole, unit, unit + 3), late(whole, 5 * unit, 2 * unit);
  add(q, whole, 1);
  add(q, early, 10);
  q.submit([&](sycl::handler &h) { h.fill(sycl::accessor{late, h}, 50); });
  add(q, late, 100);
  add(q, whole, 1000);
  checkEqual(contents(late), std::vector(2 * unit, 1150), "sub-buffer");
  std::vector expected(8 * unit, 1001);
  std::fill_n(&expected[unit], unit + 3, 1011);
  std::fill_n(&expected[5 * unit], 2 * unit, 1150);
  checkEqual(contents(whole), expected, "parent");
}

// The positions, in a flat array of the shape `whole`, of the items of a box.
template <int D> std::vector<size_t> positions(sycl::range<D> whole, sycl::range<D> box, sycl::id<D> corner) {
  std::vector<size_t> found(box.size());
  for (size_t i = 0; i < found.size(); ++i)
    for (size_t rest = i, stride = 1, d = D; d-- > 0; rest /= box[d], stride *= whole[d])
      found[i] += (rest % box[d] + corner[d]) * stride;
  return found;
}

template <int D> void checkBox(sycl::queue &q, sycl::range<D> shape, sycl::range<D> box, sycl::id<D> corner) {
  const sycl::range<D> otherShape = shape + 2;
  const sycl::id<D> otherCorner = corner + 1;
  const std::vector<size_t> inside = positions(shape, box, corner),
                            otherInside = positions(otherShape, box, otherCorner);
  const std::vector<int> initial = noise<int>(shape.size(), 1), otherInitial = noise<int>(otherShape.size(), 2);
  std::vector<int> model = initial, otherModel = otherInitial, packed(box.size());
  sycl::buffer<int, D> buffer(initial.data(), shape), other(otherInitial.data(), otherShape);
  auto part = [&](sycl::handler &h) { return sycl::accessor{buffer, h, box, corner}; };

  q.submit([&](sycl::handler &h) { h.copy(part(h), packed.data()); }).wait_and_throw();
  checkEach(packed, [&](size_t i) { return model[inside[i]]; }, text(D, "D read"));

  packed = noise<int>(box.size(), 3);
  q.submit([&](sycl::handler &h) { h.copy(packed.data(), part(h)); });
  for (size_t i = 0; i < inside.size(); ++i) model[inside[i]] = packed[i];
  checkEqual(contents(buffer), model, text(D, "D write"));

  q.submit([&](sycl::handler &h) { h.parallel_for(box, [items = part(h)](sycl::id<D> i) { ++items[i]; }); });
  q.submit([&](sycl::handler &h) { h.copy(part(h), sycl::accessor{other, h, box, otherCorner}); });
  for (size_t i = 0; i < inside.size(); ++i) otherModel[otherInside[i]] = ++model[inside[i]];
  checkEqual(contents(other), otherModel, text(D, "D kernel and copy"));

  q.submit([&](sycl::handler &h) { h.fill(part(h), 0x01020304); });
  for (size_t position : inside) model[position] = 0x01020304;
  checkEqual(contents(buffer), model, text(D, "D fill"));
}

void rangedAccessors(sycl::queue &q) {
  checkBox<1>(q, {1000}, {333}, {17});
  checkBox<2>(q, {37, 53}, {11, 29}, {5, 7});
  checkBox<2>(q, {37, 53}, {11, 53}, {5, 0});
  checkBox<3>(q, {9, 13, 17}, {4, 5, 6}, {3, 2, 1});
  checkBox<3>(q, {9, 13, 17}, {9, 1, 1}, {0, 12, 16});
}

void fillWithWidePattern(sycl::queue &q) {
  using Wide = std::array<int, 6>;
  sycl::buffer<int> buffer(6 * 1001);
  auto wide = buffer.reinterpret<Wide>(sycl::range<1>(1001));
  q.submit([&](sycl::handler &h) { h.fill(sycl::accessor{wide, h}, Wide{0, 1, 2, 3, 4, 5}); });
  checkEach(contents(buffer), [](size_t i) { return i % 6; }, "buffer");
}

void movesBetweenQueuesAndContexts(sycl::queue &q) {
  sycl::queue queues[] = {q, queueBeside(q), sycl::queue(sycl::context(q.get_device()), q.get_device())};
  const std::vector<int> before = noise<int>(100'000, 1);
  sycl::buffer<int> buffer(before.data(), before.size());
  for (int round = 0; round < 30; ++round) add(queues[round % 3], buffer, 1);
  checkEach(contents(buffer), [&](size_t i) { return before[i] + 30; }, "buffer");
}

void hostTaskWithAccessor(sycl::queue &q) {
  std::vector<int> data(1000, 1);
  {
    sycl::buffer<int> buffer(data);
    add(q, buffer, 1);
    q.submit([&](sycl::handler &h) {
      h.host_task([items = sycl::accessor{buffer, h, sycl::read_write_host_task}] {
        for (int &item : items) item *= 10;
      });
    });
    add(q, buffer, 1);
  }
  checkEach(data, [](size_t) { return 21; }, "data");
}

// libsycl passes a null buffer for an accessor that has none.
void emptyAccessor(sycl::queue &q) {
  Counter size(q);
  q.submit([&](sycl::handler &h) {
    h.single_task([none = sycl::accessor<int>(), size = size.get()] { *size = none.size() + 7; });
  });
  CHECK(size.value() == 7);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"write_back_on_destruction", writeBackOnDestruction},
                      {"const_data_is_never_written", constDataIsNeverWritten},
                      {"host_accessors_between_kernels", hostAccessorsBetweenKernels},
                      {"sub_buffers", subBuffers},
                      {"ranged_accessors", rangedAccessors},
                      {"fill_with_wide_pattern", fillWithWidePattern},
                      {"moves_between_queues_and_contexts", movesBetweenQueuesAndContexts},
                      {"host_task_with_accessor", hostTaskWithAccessor},
                      {"empty_accessor", emptyAccessor},
                  });
}
