// Times process start to the end of a first kernel, in a program that holds KERNELS kernels and uses one.
// The runner puts the moment at which it started the process in BENCH_STARTED_NS, in nanoseconds since 1970.
#include "../sycl/memory.hpp"
#include "rows.hpp"

using Launch = void (*)(sycl::queue &, unsigned *);

constexpr unsigned scrambled(unsigned value, unsigned key) {
  for (unsigned round = 0; round < 4; ++round) value = (value ^ value >> 7) * (2 * key + 3) + round;
  return value;
}

template <unsigned Key> struct Scramble {
  unsigned *value;
  void operator()() const { *value = scrambled(*value, Key); }
  static void launch(sycl::queue &q, unsigned *value) { q.single_task(Scramble{value}); }
};

template <unsigned... Keys> std::vector<Launch> launches(std::integer_sequence<unsigned, Keys...>) {
  return {Scramble<Keys>::launch...};
}

int main() {
  const char *started = std::getenv("BENCH_STARTED_NS");
  if (!started) {
    std::puts("BENCH_STARTED_NS is not set: run this through `cargo xtask bench startup`");
    return 2;
  }
  sycl::queue q = announcedQueue();
  Memory<unsigned> value(q, std::vector{1u});
  launches(std::make_integer_sequence<unsigned, KERNELS>())[KERNELS / 2](q, value.get());
  if (value.read()[0] != scrambled(1, KERNELS / 2))
    throw std::runtime_error("wrong result");
  auto elapsed = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(std::stoll(started));
  bench::report(KERNELS == 1 ? "startup.one_kernel" : "startup.thousand_kernels",
                std::chrono::duration<double, std::micro>(elapsed).count());
}
