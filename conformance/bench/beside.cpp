// Times what batching and its threads could make worse: work beside a long kernel, tails, CPU use and short programs.
#include "../sycl/memory.hpp"
#include "rows.hpp"

#include <atomic>
#include <ctime>
#include <sched.h>
#include <thread>
#include <unistd.h>

using namespace bench;

namespace {

double read(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

template <class Body> double timed(Body body, clockid_t clock = CLOCK_MONOTONIC) {
  const double start = read(clock);
  body();
  return read(clock) - start;
}

template <class Body> double percentile(int count, double fraction, Body body) {
  std::vector<double> times(count);
  for (double &time : times) time = timed(body);
  std::sort(times.begin(), times.end());
  return times[size_t(fraction * (count - 1))];
}

// A row that is about a first use or a tail, and so has one sample.
template <class Measure> void once(const std::string &name, Measure measure) {
  if (wanted(name))
    report(name, measure());
}

// Kernels that run until they are let go, or for about a tenth of a second.
class LongKernels {
public:
  explicit LongKernels(sycl::queue &q) : flag(q, 1, kHost) {
    *flag.get() = 1;
    start(q).wait();
  }

  sycl::event start(sycl::queue &q, size_t groups = 1, size_t items = 1) {
    return q.parallel_for(sycl::nd_range<1>{groups * items, items}, [flag = flag.get()](sycl::nd_item<1> item) {
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::system> isOver(*flag);
      const int turns = 100'000 / item.get_group_range(0);
      for (int turn = 0; item.get_local_id(0) == 0 && turn < turns && !isOver.load(); ++turn) {}
      sycl::group_barrier(item.get_group());
    });
  }

  template <class Body> double beside(sycl::queue &q, Body body, size_t groups = 1, size_t items = 1) {
    __atomic_store_n(flag.get(), 0, __ATOMIC_RELEASE);
    sycl::event running = start(q, groups, items);
    const double result = body();
    __atomic_store_n(flag.get(), 1, __ATOMIC_RELEASE);
    running.wait();
    return result;
  }

private:
  Memory<int> flag;
};

template <int N> struct Distinct : Increment {};

void burst(sycl::queue &q, int *counter, int length, size_t groups = 1) {
  for (int i = 0; i < length; ++i) q.parallel_for(sycl::nd_range<1>{groups, 1}, Increment{counter});
}

// The whole of a short program: four kernels, 300 times each, with nothing yet kept.
template <int... N> double fewHundred(sycl::queue &q, int *counter) {
  (q.parallel_for(kOneItem, Distinct<N>{counter}), ...);
  q.wait();
  const auto launches = [&](auto kernel) {
    for (int i = 0; i < 300; ++i) q.parallel_for(sycl::nd_range<1>(1 + i % 20, 1), kernel);
  };
  return timed([&] { (launches(Distinct<N>{counter}), ...), q.wait(); }) / (300 * sizeof...(N));
}

void besideKernels(sycl::queue &q, int *counter) {
  sycl::queue other = queueBeside(q, kInOrder), unordered = queueBeside(q);
  LongKernels kernels(other);
  Memory<char> device(q, 1 << 20);
  std::vector<char> host(1 << 20);
  const auto upload = [&](size_t size) { return q.copy(host.data(), device.get(), size); };
  upload(host.size()).wait();

  once("beside.first_fill", [&] {
    const auto fill = [&] { q.fill(reinterpret_cast<double *>(device.get()), 1.1, 64).wait(); };
    return kernels.beside(other, [&] { return timed(fill); });
  });
  once("beside.barrier_with_list", [&] {
    burst(unordered, counter, 1), unordered.wait();
    return kernels.beside(unordered, [&] {
      const sycl::event listed = unordered.parallel_for(kOneItem, Increment{counter});
      return timed([&] {
        unordered.ext_oneapi_submit_barrier({listed});
        unordered.parallel_for(kOneItem, Increment{counter}).wait();
      });
    });
  });
  once("beside.worst_read", [&] {
    const auto read = [&] { unordered.copy(device.get(), host.data(), 4).wait(); };
    return kernels.beside(unordered, [&] { return percentile(300, 1, read); });
  });
  once("beside.reads_p99", [&] {
    const auto read = [&] { unordered.copy(device.get(), host.data(), 4).wait(); };
    percentile(200, 1, read);
    const size_t groups = 8 * q.get_device().get_info<sycl::info::device::max_compute_units>();
    return kernels.beside(unordered, [&] { return percentile(200, .99, read); }, groups, 256);
  });
  once("beside.worst_upload_1MiB", [&] {
    return kernels.beside(other, [&] { return percentile(48, 1, [&] { upload(1 << 20).wait(); }); });
  });
  once("beside.submit_upload_512KiB", [&] {
    percentile(48, 1, [&] { upload(1 << 20).wait(); });
    std::vector<double> times(7);
    for (double &time : times) time = kernels.beside(q, [&] { return timed([&] { upload(512 << 10); }); }), q.wait();
    return median(times);
  });
  once("beside.submit_profiled", [&] {
    sycl::queue profiled = queueBeside(q, {sycl::property::queue::in_order{}, sycl::property::queue::enable_profiling{}});
    burst(profiled, counter, 1), profiled.wait();
    std::vector<sycl::queue> urgent;
    for (int i = 0; i < 12; ++i) {
      urgent.push_back(queueBeside(q, {sycl::property::queue::in_order{}, sycl::ext::oneapi::property::queue::priority_high{}}));
      burst(urgent[i], counter, 1), urgent[i].wait();
    }
    std::vector<double> times(7);
    for (double &time : times) {
      // Long enough for the device's clock to need renewing.
      usleep(55'000);
      time = kernels.beside(other, [&] {
        for (auto &each : urgent) kernels.start(each), burst(each, counter, 1);
        return timed([&] { burst(profiled, counter, 1); });
      });
      for (auto &each : urgent) each.wait();
      profiled.wait();
    }
    return median(times);
  });
}

void bursts(sycl::queue &q, int *counter) {
  once("beside.cpu_for_30_each_ms", [&] {
    const auto periodic = [&] {
      for (int i = 0; i < 100; ++i) burst(q, counter, 30), usleep(1000);
      q.wait();
    };
    return timed(periodic, CLOCK_PROCESS_CPUTIME_ID) / 100;
  });
  once("beside.busy_cores_p99", [&] {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::atomic<bool> isOver = false;
    std::vector<std::thread> others(CPU_COUNT(&allowed) - 1);
    for (auto &other : others)
      other = std::thread([&] {
        while (!isOver.load(std::memory_order_relaxed)) {}
      });
    const double tail = percentile(1500, .99, [&] { burst(q, counter, 40), q.wait(); });
    isOver = true;
    for (auto &other : others) other.join();
    return tail;
  });
  once("beside.launch_with_graphs_taken", [&] {
    for (int i = 0; i < 560 * 23; ++i)
      if (burst(q, counter, 1, 1 + i % 560); i % 5 == 4)
        q.wait();
    sycl::queue fresh = queueBeside(q, kInOrder);
    return percentile(3, .5, [&] { burst(fresh, counter, 5000), fresh.wait(); }) / 5000;
  });
  once("beside.independent_launch", [&] {
    sycl::queue unordered = queueBeside(q);
    return percentile(7, .5, [&] { burst(unordered, counter, 2000), unordered.wait(); }) / 2000;
  });
  once("beside.odd_pinned_copy", [&] {
    constexpr size_t size = (256 << 10) - 1;
    Memory<char> pinned(q, size, kHost), device(q, size);
    const auto copies = [&] {
      for (int i = 0; i < 300; ++i) q.copy(pinned.get(), device.get(), size);
      q.wait();
    };
    return percentile(5, .5, copies) / 300;
  });
}

} // namespace

int main(int argc, char **argv) {
  readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  Counter counter(q);
  once("beside.few_hundred_launches", [&] { return fewHundred<0, 1, 2, 3>(q, counter.get()); });
  besideKernels(q, counter.get());
  burst(q, counter.get(), 1), q.wait();
  bursts(q, counter.get());
  return status;
}
