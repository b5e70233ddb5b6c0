// USM that frees itself, and the default device, for tests and benchmarks.
#pragma once

#include "loaded_libraries.hpp"

#include <sycl/sycl.hpp>

#include <stdexcept>
#include <vector>

namespace syclex = sycl::ext::oneapi::experimental;

// Ordinary host memory, which the runtime has never seen.
constexpr auto kPageable = sycl::usm::alloc::unknown;
constexpr auto kDevice = sycl::usm::alloc::device, kHost = sycl::usm::alloc::host, kShared = sycl::usm::alloc::shared;

template <class T> class Memory {
public:
  Memory(sycl::queue &q, size_t count, sycl::usm::alloc kind = kDevice)
      : q(q), count(count), kind(kind), items(kind == kPageable ? new T[count] : sycl::malloc<T>(count, q, kind)) {
    if (!items)
      throw std::runtime_error("cannot allocate " + std::to_string(count * sizeof(T)) + " bytes");
  }
  Memory(sycl::queue &q, const std::vector<T> &values, sycl::usm::alloc kind = kDevice)
      : Memory(q, values.size(), kind) {
    q.copy(values.data(), items, count).wait_and_throw();
  }
  Memory(const Memory &) = delete;
  ~Memory() { kind == kPageable ? delete[] items : sycl::free(items, q); }

  T *get() const { return items; }

  std::vector<T> read() {
    std::vector<T> values(count);
    q.copy(items, values.data(), count).wait_and_throw();
    return values;
  }

private:
  sycl::queue q;
  size_t count;
  sycl::usm::alloc kind;
  T *items;
};

// One integer on the device that kernels count in.
class Counter : public Memory<int> {
public:
  explicit Counter(sycl::queue &q) : Memory(q, std::vector{0}) {}
  int value() { return read()[0]; }
};

struct Increment {
  int *counter;
  void operator()(sycl::nd_item<1>) const { ++*counter; }
};
inline const sycl::nd_range<1> kOneItem{1, 1};

// A queue on the device of `q`, whose waits throw the errors of its commands.
inline sycl::queue queueBeside(const sycl::queue &q, const sycl::property_list &properties = {}) {
  auto rethrow = [](sycl::exception_list errors) { std::rethrow_exception(*errors.begin()); };
  return sycl::queue(q.get_context(), q.get_device(), rethrow, properties);
}
inline const sycl::property::queue::in_order kInOrder;

// An in-order queue on the default device. Tells the runner which device and libraries these are.
inline sycl::queue announcedQueue() {
  sycl::queue q = queueBeside(sycl::queue{}, kInOrder);
  std::printf("# device %s\n", q.get_device().get_info<sycl::info::device::name>().c_str());
  printLoadedLibraries();
  return q;
}
