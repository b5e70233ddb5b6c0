// Times what a SYCL application pays the runtime for, on the default device.
#include "../sycl/memory.hpp"
#include "rows.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <thread>

using namespace bench;

int take(sycl::queue &q, int *counter) {
  int value = 0;
  q.copy(counter, &value, 1).wait();
  q.memset(counter, 0, sizeof(int)).wait();
  return value;
}

void launches(sycl::queue &q) {
  constexpr int n = 2000;
  sycl::queue unordered(q.get_context(), q.get_device());
  sycl::queue profiled(q.get_context(), q.get_device(),
                       {sycl::property::queue::in_order{}, sycl::property::queue::enable_profiling{}});
  int *c = sycl::malloc_device<int>(64, q);
  q.memset(c, 0, 64 * sizeof(int)).wait();
  auto counted = [&] { return take(q, c) == n * runs(); };

  row(
      "launch.in_order", n,
      [&] {
        for (int i = 0; i < n; ++i) q.parallel_for(kOneItem, Increment{c});
        q.wait();
      },
      counted);
  row(
      "launch.no_event", n,
      [&] {
        for (int i = 0; i < n; ++i) syclex::nd_launch(q, kOneItem, Increment{c});
        q.wait();
      },
      counted);
  row(
      "launch.profiled", n,
      [&] {
        for (int i = 0; i < n; ++i) profiled.parallel_for(kOneItem, Increment{c});
        profiled.wait();
      },
      counted);
  row(
      "launch.wait_each", n,
      [&] {
        for (int i = 0; i < n; ++i) q.parallel_for(kOneItem, Increment{c}).wait();
      },
      counted);
  row(
      "launch.out_of_order_chain", n,
      [&] {
        sycl::event last;
        for (int i = 0; i < n; ++i) last = unordered.parallel_for(kOneItem, last, Increment{c});
        unordered.wait();
      },
      counted);
  row(
      "launch.out_of_order_wait_each", n,
      [&] {
        for (int i = 0; i < n; ++i) {
          unordered.parallel_for(kOneItem, Increment{c});
          unordered.wait();
        }
      },
      counted);
  row(
      "launch.four_threads", 4 * n,
      [&] {
        std::vector<std::thread> threads;
        for (int t = 0; t < 4; ++t)
          threads.emplace_back([&, t] {
            sycl::queue own(q.get_context(), q.get_device(), sycl::property::queue::in_order{});
            for (int i = 0; i < n; ++i) own.parallel_for(kOneItem, Increment{c + 16 * t});
            own.wait();
          });
        for (auto &thread : threads) thread.join();
      },
      counted);

  sycl::buffer<int> total{1};
  sycl::host_accessor{total}[0] = 0;
  row(
      "launch.buffer_accessor", n,
      [&] {
        for (int i = 0; i < n; ++i)
          unordered.submit([&](sycl::handler &h) {
            sycl::accessor a{total, h};
            h.single_task([=] { ++a[0]; });
          });
        unordered.wait();
      },
      [&] { return sycl::host_accessor{total}[0] == n * runs(); });

  row(
      "queue.create_launch_destroy", 100,
      [&] {
        for (int i = 0; i < 100; ++i) {
          sycl::queue brief(q.get_context(), q.get_device());
          brief.parallel_for(kOneItem, Increment{c}).wait();
        }
      },
      [&] { return take(q, c) == 100 * runs(); });
  sycl::free(c, q);
}

void allocations(sycl::queue &q) {
  constexpr int n = 50;
  auto churn = [&](const char *name, size_t bytes, sycl::usm::alloc kind) {
    bool all = true;
    row(
        name, n,
        [&] {
          for (int i = 0; i < n; ++i) {
            void *p = sycl::malloc(bytes, q, kind);
            all = all && p;
            sycl::free(p, q);
          }
        },
        [&] { return all; });
  };
  churn("alloc.device_4KiB", 4 << 10, sycl::usm::alloc::device);
  churn("alloc.device_64MiB", 64 << 20, sycl::usm::alloc::device);
  churn("alloc.host_1MiB", 1 << 20, sycl::usm::alloc::host);
  churn("alloc.shared_1MiB", 1 << 20, sycl::usm::alloc::shared);
}

template <size_t Bytes> void fill(sycl::queue &q, const char *name, char *memory, size_t size) {
  using Pattern = std::array<unsigned char, Bytes>;
  Pattern pattern, last;
  std::iota(pattern.begin(), pattern.end(), 1);
  auto *items = reinterpret_cast<Pattern *>(memory);
  row(
      name, 1, [&] { q.fill(items, pattern, size / Bytes).wait(); },
      [&] {
        q.copy(items + size / Bytes - 1, &last, 1).wait();
        return last == pattern;
      });
}

void transfers(sycl::queue &q) {
  constexpr size_t size = 256 << 20;
  if (!wanted("copy.") && !wanted("fill."))
    return;
  char *device = sycl::malloc_device<char>(size, q), *pinned = sycl::malloc_host<char>(size, q);
  std::vector<char> source(size), back(size);
  for (size_t i = 0; i < size; ++i) source[i] = char(i * 2654435761u >> 13);
  std::memcpy(pinned, source.data(), size);
  auto arrived = [&] {
    q.memcpy(back.data(), device, size).wait();
    return back == source;
  };

  row("copy.pageable_to_device_256MiB", 1, [&] { q.memcpy(device, source.data(), size).wait(); }, arrived);
  q.memset(device, 0, size).wait();
  row("copy.pinned_to_device_256MiB", 1, [&] { q.memcpy(device, pinned, size).wait(); }, arrived);
  q.memcpy(device, source.data(), size).wait();
  std::fill(back.begin(), back.end(), 0);
  row(
      "copy.device_to_pageable_256MiB", 1, [&] { q.memcpy(back.data(), device, size).wait(); },
      [&] { return back == source; });
  char word[8] = {};
  row(
      "copy.read_8_bytes", 500,
      [&] {
        for (int i = 0; i < 500; ++i) q.memcpy(word, device, 8).wait();
      },
      [&] { return !std::memcmp(word, source.data(), 8); });
  fill<4>(q, "fill.pattern_4_256MiB", device, size);
  fill<8>(q, "fill.pattern_8_256MiB", device, size);
  fill<16>(q, "fill.pattern_16_256MiB", device, size);
  fill<24>(q, "fill.pattern_24_256MiB", device, size);
  sycl::free(device, q);
  sycl::free(pinned, q);
}

// The shapes of two common programs: a solver step that reads a residual back, and a buffer made per call.
void applications(sycl::queue &q) {
  constexpr int n = 1 << 20, steps = 50;
  float sum = 0;
  row(
      "app.temporaries_and_reduction", steps,
      [&] {
        for (int step = 0; step < steps; ++step) {
          float *x = sycl::malloc_device<float>(n, q), *result = sycl::malloc_device<float>(1, q);
          q.fill(x, 0.5f, n);
          q.memset(result, 0, sizeof(float));
          q.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) { x[i] *= 2; });
          q.parallel_for(sycl::range<1>(n), sycl::reduction(result, sycl::plus<float>()),
                         [=](sycl::id<1> i, auto &total) { total += x[i]; });
          q.copy(result, &sum, 1).wait();
          sycl::free(x, q);
          sycl::free(result, q);
        }
      },
      [&] { return sum == n; });

  std::vector<int> data(n);
  row(
      "app.buffer_per_call", 10,
      [&] {
        for (int step = 0; step < 10; ++step) {
          sycl::buffer<int> buffer(data);
          q.submit([&](sycl::handler &h) {
            sycl::accessor a{buffer, h};
            h.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) { ++a[i]; });
          });
        }
      },
      [&] { return data.back() == 10 * runs(); });
}

int main(int argc, char **argv) {
  readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  launches(q);
  allocations(q);
  transfers(q);
  applications(q);
  return status;
}
