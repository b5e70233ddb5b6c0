// Streams chunks of `chunk` words from pinned memory through three queues (upload, compute, download) and a few
// slots on the device. The time is for one chunk.
#pragma once

#include "../../sycl/memory.hpp"
#include "../rows.hpp"

#include <numeric>

inline void pipeline(sycl::queue &q, const std::string &name, size_t chunk) {
  constexpr size_t kChunks = 64, kSlots = 4;
  const size_t count = kChunks * chunk;
  sycl::queue upload = queueBeside(q, kInOrder), download = queueBeside(q, kInOrder);
  Memory<unsigned> input(q, count, kHost), output(q, count, kHost), slots(q, kSlots * chunk);
  std::iota(input.get(), input.get() + count, 0);
  auto transformed = [](unsigned word) {
    for (int round = 0; round < 4; ++round) word = (word ^ word >> 15) * 2246822519u + 1;
    return word;
  };

  bench::row(
      name, kChunks,
      [&] {
        sycl::event vacated[kSlots];
        for (size_t k = 0; k < kChunks; ++k) {
          unsigned *slot = slots.get() + k % kSlots * chunk;
          sycl::event arrived = upload.copy(input.get() + k * chunk, slot, chunk, vacated[k % kSlots]);
          sycl::event computed =
              q.parallel_for(sycl::range<1>(chunk), arrived, [=](sycl::id<1> i) { slot[i] = transformed(slot[i]); });
          vacated[k % kSlots] = download.copy(slot, output.get() + k * chunk, chunk, computed);
        }
        download.wait();
      },
      [&] {
        for (size_t i = 0; i < count; ++i)
          if (output.get()[i] != transformed(i))
            return false;
        return true;
      });
}
