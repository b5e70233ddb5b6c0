// Some rows of library_calls.py through oneMKL's C++ interface, which shows Urox's share without dpnp's, and bursts in
// which products come between launches. Build it as C++20 against oneMKL, and run it under `urox run`.
#include <oneapi/mkl/blas.hpp>
#include <oneapi/mkl/dft.hpp>
#include <oneapi/mkl/lapack.hpp>

#include "rows.hpp"

#include <numeric>
#include <random>

namespace mkl = oneapi::mkl;
namespace lapack = mkl::lapack;
using mkl::transpose;

sycl::queue *queue;

// As library_calls.py has them: random, and positive definite if they are matrices of some order.
template <class T> struct Array {
  std::vector<T> host;
  T *device;

  explicit Array(long size, long order = 0) : host(size), device(sycl::malloc_device<T>(size, *queue)) {
    std::minstd_rand generator;
    for (T &value : host) value = T(generator() / 0x1p31f - 0.5f);
    for (long index = 0; order && index < size; index++) {
      long row = index % order, column = index / order % order;
      host[index] = row == column  ? T(3)
                    : row < column ? host[index + (row - column) * (order - 1)]
                                   : host[index] * T(1 / std::sqrt(float(order)));
    }
    queue->copy(host.data(), device, size).wait();
  }
  ~Array() { sycl::free(device, *queue); }

  T at(long index) const {
    T value;
    queue->copy(device + index, &value, 1).wait();
    return value;
  }
};

template <class Call, class Check> void row(const std::string &name, int repeats, Call call, Check check) {
  auto burst = [&] {
    for (int turn = 0; turn < repeats; turn++) call();
    queue->wait();
  };
  bench::row(name, repeats, burst, check);
}

bool isClose(double got, double expected, double tolerance) { return std::abs(got / expected - 1) < tolerance; }

// Each is `launches` fills, whose pattern needs a kernel, and then a product.
template <class T> void products(const std::string &name, long n, long count, int repeats, int launches = 0) {
  if (!bench::wanted(name))
    return;
  Array<T> a(n * n * count, n), c(n * n * count);
  Array<double> filled(256);
  auto call = [&] {
    for (int launch = 0; launch < launches; launch++) queue->fill(filled.device, 0.1, 256);
    mkl::blas::column_major::gemm_batch(*queue, transpose::N, transpose::N, n, n, n, T(1), a.device, n, n * n, a.device,
                                        n, n * n, T(0), c.device, n, n * n, count);
  };
  double corner = std::transform_reduce(&a.host[0], &a.host[n], 0.0, std::plus(), [](double it) { return it * it; });
  row(name, repeats, call, [&] { return isClose(c.at(0), corner, 1e-2) && (!launches || filled.at(255) == 0.1); });
}

template <class Signal> void transforms(const std::string &name, std::vector<long> lengths, long count, int repeats) {
  if (!bench::wanted(name))
    return;
  using namespace mkl::dft;
  using Real = decltype(std::abs(Signal()));
  constexpr bool isReal = std::is_same_v<Signal, Real>;
  descriptor<sizeof(Real) == 4 ? precision::SINGLE : precision::DOUBLE, isReal ? domain::REAL : domain::COMPLEX> plan(
      lengths);
  long size = std::reduce(lengths.begin(), lengths.end(), 1L, std::multiplies());
  plan.set_value(config_param::PLACEMENT, config_value::NOT_INPLACE);
  plan.set_value(config_param::NUMBER_OF_TRANSFORMS, count);
  plan.set_value(config_param::FWD_DISTANCE, size);
  plan.set_value(config_param::BWD_DISTANCE, isReal ? size / 2 + 1 : size);
  plan.commit(*queue);
  Array<Signal> signal(size * count);
  Array<std::complex<Real>> spectrum(size * count);
  auto real = [](Signal value) { return double(std::real(value)); };
  double sum = std::transform_reduce(&signal.host[0], &signal.host[0] + size, 0.0, std::plus(), real);
  auto call = [&] { compute_forward(plan, signal.device, spectrum.device); };
  row(name, repeats, call, [&] { return isClose(spectrum.at(0).real(), sum, 1e-3); });
}

// As in CuPy, each call first copies what it would destroy.
void stacks() {
  if (!bench::wanted("solve") && !bench::wanted("inv") && !bench::wanted("cholesky"))
    return;
  const long n = 16, count = 1000, size = n * n, room = 1 << 22;
  Array<double> given(size * count, n), a(size * count), b(n * count), scratch(room);
  Array<long> pivots(n * count);
  auto restore = [&] { queue->copy(given.device, a.device, size * count); };
  auto factor = [&] {
    restore();
    lapack::getrf_batch(*queue, n, n, a.device, n, size, pivots.device, n, count, scratch.device, room);
  };
  auto solve = [&] {
    queue->copy(given.device, b.device, n * count), factor();
    lapack::getrs_batch(*queue, transpose::N, n, 1, a.device, n, size, pivots.device, n, b.device, n, n, count,
                        scratch.device, room);
  };
  row("solve 1000x16x16 float64", 50, solve, [&] { return isClose(b.at(0), 1, 1e-9); });
  auto invert = [&] {
    factor();
    lapack::getri_batch(*queue, n, a.device, n, size, pivots.device, n, count, scratch.device, room);
  };
  row("inv 1000x16x16 float64", 50, invert, [&] {
    double corner = 0;
    for (long index = 0; index < n; index++) corner += a.at(index) * given.host[index];
    return isClose(corner, 1, 1e-9);
  });
  auto cholesky = [&] {
    restore();
    lapack::potrf_batch(*queue, mkl::uplo::L, n, a.device, n, size, count, scratch.device, room);
  };
  row("cholesky 1000x16x16 float64", 50, cholesky, [&] { return isClose(a.at(0), std::sqrt(3), 1e-9); });
}

int main(int count, char **arguments) {
  bench::readArguments(count, arguments);
  sycl::queue chosen(sycl::gpu_selector_v, sycl::property::queue::in_order());
  queue = &chosen;
  products<sycl::half>("matmul 4096x4096 float16", 4096, 1, 100);
  products<float>("matmul 1001x1001 float32", 1001, 1, 100);
  products<float>("matmul 32x32 float32", 32, 1, 500);
  products<float>("matmul 1000x16x16 float32", 16, 1000, 200);
  transforms<std::complex<float>>("fft 16777216 complex64", {1 << 24}, 1, 30);
  transforms<std::complex<float>>("fft 1009 complex64", {1009}, 1, 500);
  transforms<std::complex<double>>("fft2 2048x2048 complex128", {2048, 2048}, 1, 50);
  transforms<float>("rfft 4096x1000 float32", {1000}, 4096, 200);
  stacks();
  for (int launches : {1, 2, 4, 7, 16, 64})
    products<float>("mixed " + std::to_string(launches) + " launches", 32, 1, 2000 / (launches + 2), launches);
  return bench::status;
}
