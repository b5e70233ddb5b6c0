// Heat diffusion on a periodic side x side grid, cut into strips that exchange halo rows by copies.
// The time is for one step.
#pragma once

#include "../../sycl/memory.hpp"
#include "../rows.hpp"

#include <cmath>

inline void stencil(sycl::queue &q, const std::string &name, size_t side) {
  constexpr size_t kStrips = 4;
  constexpr float kRate = 0.02f;
  const int steps = side < 1024 ? 200 : 20;
  const size_t rows = side / kStrips, stripSize = (rows + 2) * side;
  Memory<float> even(q, kStrips * stripSize), odd(q, kStrips * stripSize);
  // Row 0 of a strip and row `rows + 1` are its halos.
  auto at = [=](size_t strip, size_t row) { return strip % kStrips * stripSize + row * side; };

  // A product of cosines keeps its shape and decays at a known rate.
  const double frequency = 2 * M_PI * (side / 8 + 1) / side;
  const double decay = std::pow(1 - 4 * kRate * (1 - std::cos(frequency)), steps);
  std::vector<float> wave(side);
  for (size_t i = 0; i < side; ++i) wave[i] = std::cos(frequency * i);
  Memory<float> waveOnDevice(q, wave);

  bench::row(
      name, steps,
      [&] {
        float *now = even.get(), *next = odd.get();
        q.parallel_for(sycl::range<2>(side, side), [=, wave = waveOnDevice.get()](sycl::id<2> i) {
          now[at(i[0] / rows, i[0] % rows + 1) + i[1]] = wave[i[0]] * wave[i[1]];
        });
        for (int step = 0; step < steps; ++step, std::swap(now, next)) {
          for (size_t strip = 0; strip < kStrips; ++strip) {
            q.copy(now + at(strip, rows), now + at(strip + 1, 0), side);
            q.copy(now + at(strip + 1, 1), now + at(strip, rows + 1), side);
          }
          for (size_t strip = 0; strip < kStrips; ++strip)
            q.parallel_for(sycl::range<2>(rows, side), [=, first = at(strip, 1)](sycl::id<2> i) {
              const size_t row = first + i[0] * side, x = i[1];
              const float around = now[row + (x ? x : side) - 1] + now[row + (x + 1 < side ? x + 1 : 0)] +
                                   now[row - side + x] + now[row + side + x];
              next[row + x] = now[row + x] + kRate * (around - 4 * now[row + x]);
            });
        }
        q.wait();
      },
      [&] {
        const std::vector<float> heat = even.read();
        for (size_t y = 0; y < side; ++y)
          for (size_t x = 0; x < side; ++x)
            if (!(std::abs(heat[at(y / rows, y % rows + 1) + x] - decay * wave[y] * wave[x]) < 1e-3 * decay))
              return false;
        return true;
      });
}
