// Copies of every size and bursts of every length: a fast path must not make any point slower.
#include "../sycl/memory.hpp"
#include "rows.hpp"

using namespace bench;

constexpr size_t KiB = 1 << 10, MiB = 1 << 20, GiB = 1 << 30;

std::string sizeName(size_t bytes) {
  size_t unit = 0;
  for (; bytes >= KiB; bytes /= KiB) ++unit;
  return std::to_string(bytes) + std::array{"B", "KiB", "MiB", "GiB"}[unit];
}

// Visits a word in each 32 KiB and the last one: enough to notice a lost piece, and quick on 4 GiB.
template <class Visit> void forMarkedWords(size_t bytes, Visit visit) {
  const size_t words = bytes / sizeof(uint64_t);
  for (size_t i = 0; i < words; i += 4096) visit(i);
  visit(words - 1);
}

void copies(sycl::queue &q, const std::string &memoryName, sycl::usm::alloc kind) {
  const std::string group = "sweep.copy." + memoryName;
  if (!wanted(group))
    return;
  const size_t largest = q.get_device().is_gpu() ? 4 * GiB : 128 * MiB;
  Memory<uint64_t> onDevice(q, largest / sizeof(uint64_t)), onHost(q, largest / sizeof(uint64_t), kind);
  uint64_t *device = onDevice.get(), *host = onHost.get();
  std::memset(host, 1, largest);

  for (size_t bytes : std::initializer_list<size_t>{8, 64, 512, 4 * KiB, 32 * KiB, 128 * KiB, 512 * KiB, 2 * MiB,
                                                    8 * MiB, 32 * MiB, 128 * MiB, GiB, 4 * GiB}) {
    if (bytes > largest)
      break;
    const int repeats = std::clamp<size_t>(8 * MiB / bytes, 1, 200);
    const int mostSamples = bytes > GiB ? 1 : bytes == GiB ? 3 : samples;
    auto copy = [&](uint64_t *to, uint64_t *from) {
      for (int i = 0; i < repeats; ++i) q.memcpy(to, from, bytes).wait();
    };
    auto mark = [&](uint64_t salt) { forMarkedWords(bytes, [&](size_t i) { host[i] = i + salt; }); };
    auto marked = [&] {
      bool all = true;
      forMarkedWords(bytes, [&](size_t i) { all = all && host[i] == i + bytes; });
      return all;
    };

    bool uploaded = false;
    mark(bytes);
    row(
        group + "_to_device." + sizeName(bytes), repeats,
        [&] {
          copy(device, host);
          uploaded = true;
        },
        [&] {
          mark(0);
          q.memcpy(host, device, bytes).wait();
          return marked();
        },
        mostSamples);

    const std::string download = group + "_from_device." + sizeName(bytes);
    if (!uploaded && wanted(download))
      q.memcpy(device, host, bytes).wait();
    mark(0);
    row(download, repeats, [&] { copy(host, device); }, marked, mostSamples);
  }
}

// Launches, then a wait. The time is for one launch.
void bursts(sycl::queue &q) {
  for (int length : {1, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 3000, 10000}) {
    const int repeats = std::max(1, 1000 / length);
    Counter counter(q);
    row(
        "sweep.burst." + std::to_string(length), repeats * length,
        [&] {
          for (int burst = 0; burst < repeats; ++burst) {
            for (int i = 0; i < length; ++i) q.parallel_for(kOneItem, Increment{counter.get()});
            q.wait();
          }
        },
        [&] { return counter.value() == repeats * length * runs(); });
  }
}

int main(int argc, char **argv) {
  readArguments(argc, argv);
  sycl::queue q = announcedQueue();
  bursts(q);
  copies(q, "pageable", kPageable);
  copies(q, "pinned", kHost);
  return status;
}
