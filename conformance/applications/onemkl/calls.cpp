// Every routine that Urox serves, with seeded sizes, strides, transposes and empty matrices.
// Usage: calls cpu|cuda|spirv FILE [CASE]. The CPU device writes the file, and the others are compared with it.
#include "harness.hpp"

#include <mkl_version.h>

#include <future>

namespace blas = mkl::blas;
namespace lapack = mkl::lapack;
namespace dft = mkl::dft;
using mkl::transpose, mkl::uplo;
using Single = std::complex<float>;

// Arguments are converted first, so that their uploads are among the dependencies.
#define BLAS(name, ...)                                                                                                \
  (isRowMajor ? blas::row_major::name(*queue, __VA_ARGS__, uploads)                                                    \
              : blas::column_major::name(*queue, __VA_ARGS__, uploads))
#define LAPACK(name, ...) lapack::name(*queue, __VA_ARGS__, scratch.device, scratch.host.size(), uploads)

transpose anyOperation() { return oneOf({transpose::N, transpose::T, transpose::C}); }
uplo anyTriangle() { return oneOf({uplo::U, uplo::L}); }
template <class T> T anyFactor() { return narrow<T>(oneOf<Wide>({0, 1, -2, {3, 0.5}})); }
template <class... T> void upload(T &...arrays) { (void(+arrays), ...); }
template <class T> Matrices<T> operand(bool isSwapped, long rows, long columns, long count = 1) {
  return {isSwapped ? columns : rows, isSwapped ? rows : columns, count};
}

// The addresses of a batch's matrices, for the routines that take groups.
template <class T> struct Table {
  T **addresses;
  template <class U> Table(Matrices<U> &batch) : addresses(sycl::malloc_host<T *>(batch.count + 1, *queue)) {
    for (long index = 0; index < batch.count; index++) addresses[index] = batch + index * batch.stride;
  }
  ~Table() { queue->wait(), sycl::free(addresses, *queue); }
};
template <class T> std::array<T, 2> twice(T value) { return {value, value}; }

enum Form { One, Strided, Groups };
// Several of oneMKL's CPU routines fail on an empty problem, which is to change nothing, or on an empty group.
bool isLeftOut(long outputs) { return !outputs && queue->get_device().is_cpu(); }
long batchSize(Form form) { return form == One ? 1 : upTo(4) + 2 * (form == Groups); }

template <class A, class C, class S, Form form, class I = long> void gemm() {
  bool isRowMajor = upTo(1);
  transpose ta = anyOperation(), tb = anyOperation();
  long m = extent(), n = extent(), k = extent() + (sizeof(A) < 4), count = batchSize(form);
  S alpha = anyFactor<S>(), beta = anyFactor<S>();
  auto a = operand<A>(isRowMajor != (ta != transpose::N), m, k, count);
  auto b = operand<A>(isRowMajor != (tb != transpose::N), k, n, count);
  // oneMKL's CPU routine for a batch of narrow types writes over the gaps.
  long rows = isRowMajor ? n : m, gap = form == Strided && sizeof(A) < 4 && m * n ? 0 : 1 + upTo(1);
  Matrices<C> c(rows, m + n - rows, count, rows + gap, gap);
  upload(a, b, c);
  if (isLeftOut(m * n * count)) {
    c.keep(uploads.back());
  } else if constexpr (form == One) {
    c.keep(BLAS(gemm, ta, tb, m, n, k, alpha, a, a.ld, b, b.ld, beta, c, c.ld));
  } else if constexpr (form == Strided) {
    c.keep(
        BLAS(gemm_batch, ta, tb, m, n, k, alpha, a, a.ld, a.stride, b, b.ld, b.stride, beta, c, c.ld, c.stride, count));
  } else {
    Table<const A> as(a), bs(b);
    Table<C> cs(c);
    // The second group has other factors, and one row fewer.
    I ms[] = {I(m), I(m - (m > 1))}, sizes[] = {I(count / 2), I(count - count / 2)};
    S factors[] = {alpha, beta, alpha};
    c.keep(BLAS(gemm_batch, twice(ta).data(), twice(tb).data(), ms, twice<I>(n).data(), twice<I>(k).data(), factors,
                as.addresses, twice<I>(a.ld).data(), bs.addresses, twice<I>(b.ld).data(), factors + 1, cs.addresses,
                twice<I>(c.ld).data(), 2, sizes));
  }
}

template <class T> void gemv() {
  bool isRowMajor = upTo(1);
  transpose operation = anyOperation();
  bool needsRows = isComplex<T> && isRowMajor && operation == transpose::C;
  long m = extent(), n = extent(), incx = oneOf({1, 3, needsRows ? 2 : -2}), incy = oneOf({1, 2, needsRows ? 3 : -1});
  T alpha = anyFactor<T>(), beta = anyFactor<T>();
  auto a = operand<T>(isRowMajor, m, n);
  Array<T> x(3 * (m + n)), y(3 * (m + n));
  upload(a, x, y);
  y.keep(BLAS(gemv, operation, m, n, alpha, a, a.ld, x, incx, beta, y, incy));
}

template <class T> void syrk() {
  bool isRowMajor = upTo(1);
  transpose operation = oneOf({transpose::N, transpose::T});
  uplo triangle = anyTriangle();
  long n = extent(), k = extent();
  T alpha = anyFactor<T>(), beta = anyFactor<T>();
  auto a = operand<T>(isRowMajor != (operation != transpose::N), n, k), c = operand<T>(false, n, n);
  upload(a, c);
  c.keep(BLAS(syrk, triangle, operation, n, k, alpha, a, a.ld, beta, c, c.ld));
}

template <class T, Form form> void trsm() {
  bool isRowMajor = upTo(1);
  auto side = oneOf({mkl::side::L, mkl::side::R});
  auto diagonal = oneOf({mkl::diag::N, mkl::diag::U});
  transpose operation = anyOperation();
  uplo triangle = anyTriangle();
  long m = extent(), n = extent(), order = side == mkl::side::L ? m : n, count = batchSize(form);
  T alpha = anyFactor<T>();
  auto a = operand<T>(false, order, order, count), b = operand<T>(isRowMajor, m, n, count);
  a.strengthen();
  for (T &value : a.host) value /= order + 1;
  upload(a, b);
  if (isLeftOut(m * n * count)) {
    b.keep(uploads.back());
  } else if constexpr (form == One) {
    b.keep(BLAS(trsm, side, triangle, operation, diagonal, m, n, alpha, a, a.ld, b, b.ld));
  } else if constexpr (form == Strided) {
    b.keep(BLAS(trsm_batch, side, triangle, operation, diagonal, m, n, alpha, a, a.ld, a.stride, b, b.ld, b.stride,
                count));
  } else {
    Table<const T> as(a);
    Table<T> bs(b);
    b.keep(BLAS(trsm_batch, &side, &triangle, &operation, &diagonal, &m, &n, &alpha, as.addresses, &a.ld, bs.addresses,
                &b.ld, 1, &count));
  }
}

template <class T, class R = T> void dot() {
  bool isRowMajor = upTo(1);
  long n = extent(), incx = oneOf({1, 3, -2, 0}), incy = oneOf({1, 2, -1});
  Array<T> x(3 * n), y(3 * n);
  Array<R> result(1);
  upload(x, y, result);
  if constexpr (isComplex<T>)
    result.keep(upTo(1) ? BLAS(dotc, n, x, incx, y, incy, result) : BLAS(dotu, n, x, incx, y, incy, result));
  else result.keep(BLAS(dot, n, x, incx, y, incy, +result));
}

template <class T> void scale() {
  bool isRowMajor = upTo(1);
  long n = extent(), incx = oneOf({1, 3}), incy = oneOf({1, 2}), sign = oneOf({1, -1});
  T alpha = anyFactor<T>();
  Array<T> x(3 * n), y(3 * n);
  upload(x, y);
  uploads = {BLAS(axpy, n, alpha, +x, sign * incx, +y, incy)};
  uploads = {BLAS(scal, n, mkl::value_or_pointer<Real<T>>(std::real(alpha)), +y, incy)};
  y.keep(uploads[0]), x.keep(BLAS(scal, n, mkl::value_or_pointer<T>(alpha), +x, incx));
}

// More than oneMKL asks for at these sizes.
template <class T> struct Scratch {
  struct {
    long size() const { return 1 << 20; }
  } host;
  T *device = sycl::malloc_device<T>(host.size(), *queue);
  // oneMKL 2025's potrf_batch for the CPU can take what it finds here for errors.
  Scratch() {
    if (queue->get_device().is_cpu()) queue->memset(device, 0, host.size() * sizeof(T)).wait();
  }
  ~Scratch() { queue->wait(), sycl::free(device, *queue); }
};

template <class T, Form form> void lu() {
  Scratch<T> scratch;
  transpose operation = anyOperation();
  long m = extent(), n = upTo(2) ? m : extent(), columns = extent(), count = batchSize(form);
  Matrices<T> a(m, n, count), b(n, columns, count);
  Matrices<long> pivots(std::min(m, n), 1, count);
  a.strengthen(true);
  upload(a, b, pivots);
  if (form == One && m == n && upTo(1)) {
    uploads = {LAPACK(gesv, n, columns, a, a.ld, pivots, b, b.ld)};
  } else if (form == One) {
    uploads = {LAPACK(getrf, m, n, a, a.ld, pivots)};
    if (m == n) uploads = {LAPACK(getrs, operation, n, columns, a, a.ld, pivots, b, b.ld)};
  } else {
    uploads = {LAPACK(getrf_batch, m, n, a, a.ld, a.stride, pivots, pivots.stride, count)};
    if (m == n)
      uploads = {LAPACK(getrs_batch, operation, n, columns, a, a.ld, a.stride, pivots, pivots.stride, b, b.ld, b.stride,
                        count)};
    if (m == n && n > 0 && upTo(1)) uploads = {LAPACK(getri_batch, n, a, a.ld, a.stride, pivots, pivots.stride, count)};
  }
  a.keep(uploads[0]), b.keep(uploads[0]), pivots.keep(uploads[0]);
}

// Around the largest system that fits one block, with pivots that only the numbers decide.
template <class T> void smallSystems() {
  Scratch<T> scratch;
  long n = oneOf({2, 16, 31, 32, 33}), columns = std::max(0L, 1024 / n - n + upTo(2) - 1);
  Matrices<T> a(n, n), b(n, columns);
  Matrices<long> pivots(n, 1);
  upload(a, b, pivots);
  auto done = columns ? LAPACK(gesv, n, columns, a, a.ld, pivots, b, b.ld) : LAPACK(getrf, n, n, a, a.ld, pivots);
  a.keep(done), b.keep(done), pivots.keep(done);
  // These matrices are not well conditioned.
  tolerance *= 10;
}

// A caller that catches the exception has no event, so the factors must be there already. Those of a matrix of twos are
// a row of twos, and ones under its first.
void factorsOfSingularMatrix() {
  Scratch<double> scratch;
  const long n = 2 + upTo(30);
  Array<long> pivots(n);
  double *a = sycl::malloc_host<double>(n * n, *queue);
  std::fill_n(a, n * n, 2);
  upload(pivots), queue->wait();
  try {
    LAPACK(getrf, n, n, a, n, pivots).wait();
  } catch (const mkl::lapack::exception &) {
    for (long i = n * n; i--;) results.push_back(reference.isWritten ? (i % n ? i < n : 2) : a[i]);
  }
  queue->wait(), sycl::free(a, *queue);
}

template <class T, Form form> void cholesky() {
  Scratch<T> scratch;
  uplo triangle = anyTriangle();
  long n = extent(), columns = extent(), count = batchSize(form);
  Matrices<T> a(n, n, count), b(n, columns, count);
  a.strengthen();
  upload(a, b);
  uploads = {form == One ? LAPACK(potrf, triangle, n, a, a.ld)
                         : LAPACK(potrf_batch, triangle, n, a, a.ld, a.stride, count)};
  auto done = form == One ? LAPACK(potrs, triangle, n, columns, a, a.ld, b, b.ld)
                          : LAPACK(potrs_batch, triangle, n, columns, a, a.ld, a.stride, b, b.ld, b.stride, count);
  a.keep(done), b.keep(done);
}

template <class T, Form form> void qr() {
  Scratch<T> scratch;
  long m = extent(), n = extent(), k = std::min(m, n), count = batchSize(form);
  Matrices<T> a(m, n, count), tau(k, 1, count);
  a.strengthen();
  upload(a, tau);
  uploads = {form == One ? LAPACK(geqrf, m, n, a, a.ld, tau)
                         : LAPACK(geqrf_batch, m, n, a, a.ld, a.stride, tau, tau.stride, count)};
  a.keep(uploads[0]), tau.keep(uploads[0]);
  long used = k > 1 ? k - upTo(1) : k;
  if constexpr (isComplex<T>)
    a.keep(form == One ? LAPACK(ungqr, m, k, used, a, a.ld, tau)
                       : LAPACK(ungqr_batch, m, k, used, a, a.ld, a.stride, tau, tau.stride, count));
  else
    a.keep(form == One ? LAPACK(orgqr, m, k, used, a, a.ld, tau)
                       : LAPACK(orgqr_batch, m, k, used, a, a.ld, a.stride, tau, tau.stride, count));
}

// Vectors are free to differ by a phase, so what is compared is sums of their outer products.
template <class Left, class Weight, class Right>
void keepSum(long rows, long terms, long columns, Left left, Weight weight, Right right) {
  for (long i = 0; i < rows * columns; i++) {
    Wide sum = 0;
    for (long term = 0; term < terms; term++)
      sum += left(i % rows, term) * weight(term) * std::conj(right(i / rows, term));
    results.push_back(sum);
  }
}

// Urox has a kernel of its own for real matrices of up to 32 rows and columns.
long spectralExtent() { return upTo(3) ? extent() : 30 + upTo(6); }

template <class T> void eigen() {
  Scratch<T> scratch;
  auto job = oneOf({mkl::job::N, mkl::job::V});
  uplo triangle = anyTriangle();
  long n = spectralExtent();
  Matrices<T> a(n, n);
  Array<Real<T>> values(n);
  upload(a, values);
  sycl::event done;
  if constexpr (isComplex<T>) done = LAPACK(heevd, job, triangle, n, a, a.ld, values);
  else done = LAPACK(syevd, job, triangle, n, a, a.ld, values);
  values.keep(done), a.fetch(done);
  auto vector = [&](long i, long j) { return widen(a.at(i, j)); };
  if (job == mkl::job::V) keepSum(n, n, n, vector, [&](long i) { return widen(values.host[i]); }, vector);
  else if (n > 1) results.push_back(triangle == uplo::U ? vector(1, 0) : vector(0, 1));
}

// Two blocks of ones, some of them tiny. cuSOLVER's usual routine is wrong for many such matrices, and oneMKL's for a few.
// So the reference is the known answer: each block's order is an eigenvalue, and the rest are zero.
template <class T> void eigenOfLowRank() {
  Scratch<T> scratch;
  auto job = oneOf({mkl::job::N, mkl::job::V});
  uplo triangle = anyTriangle();
  const long n = (upTo(1) ? 5 : 29) + upTo(15), first = upTo(n / 2);
  const double scale = upTo(3) ? 1 : std::ldexp(1.0, std::numeric_limits<Real<T>>::min_exponent * 3 / 4);
  auto element = [&](long i, long j) { return double((i < first) == (j < first)); };
  tolerance = toleranceOf<T>();
  if (reference.isWritten) {
    results.resize(n - 2), results.insert(results.end(), {double(first), double(n - first)});
    for (long i = 0; i < n * n && job == mkl::job::V; i++) results.push_back(element(i % n, i / n));
    for (long i = 0; i < n * n && job == mkl::job::V; i++) results.push_back(i % n == i / n);
    return;
  }
  Matrices<T> a(n, n);
  Array<Real<T>> values(n);
  for (long i = 0; i < n * n; i++) a.at(i % n, i / n) = scale * element(i % n, i / n);
  upload(a, values);
  sycl::event done;
  if constexpr (isComplex<T>) done = LAPACK(heevd, job, triangle, n, a, a.ld, values);
  else done = LAPACK(syevd, job, triangle, n, a, a.ld, values);
  values.fetch(done), a.fetch(done);
  auto value = [&](long i) { return values.host[i] / scale; };
  auto vector = [&](long i, long j) { return widen(a.at(i, j)); };
  for (long i = 0; i < n; i++) results.push_back(value(i));
  if (job == mkl::job::V)
    keepSum(n, n, n, vector, value, vector), keepSum(n, n, n, vector, [](long) { return 1.0; }, vector);
}

template <class T> void svd() {
  using mkl::jobsvd;
  Scratch<T> scratch;
  jobsvd left = oneOf({jobsvd::N, jobsvd::S, jobsvd::A}), right = oneOf({jobsvd::N, jobsvd::S, jobsvd::A});
  long m = 1 + spectralExtent(), n = 1 + extent(), k = std::min(m, n);
  if (upTo(1)) std::swap(m, n);
  auto number = [&](jobsvd job, long all) { return job == jobsvd::A ? all : job == jobsvd::S ? k : 0; };
  Matrices<T> a(m, n), u(left == jobsvd::N ? 0 : m, number(left, m)), vt(number(right, n), n);
  Array<Real<T>> values(k);
  upload(a, u, vt, values);
  auto done = LAPACK(gesvd, left, right, m, n, a, a.ld, values, u, u.ld, vt, vt.ld);
  values.keep(done), u.fetch(done), vt.fetch(done);
  auto us = [&](long i, long j) { return widen(u.at(i, j)); };
  auto vs = [&](long i, long j) { return std::conj(widen(vt.at(j, i))); };
  keepSum(u.rows, u.columns, u.rows, us, [](long) { return 1.0; }, us);
  keepSum(n, vt.rows, n, vs, [](long) { return 1.0; }, vs);
  if (u.columns && vt.rows) keepSum(m, k, n, us, [&](long i) { return widen(values.host[i]); }, vs);
}

// Small matrices that are hard for rotations, and whose singular values are known: ones, a cyclic shift, columns of a
// reflection, and zeros. Some are huge or tiny, and one NaN must spoil every value.
template <class T> void svdOfSpecialMatrices() {
  Scratch<T> scratch;
  const long n = 1 + upTo(11), m = n + upTo(4), kind = upTo(4);
  const double scale = std::ldexp(1.0, std::numeric_limits<T>::max_exponent * 7 / 8 * (upTo(2) - 1));
  auto element = [&](long i, long j) {
    return std::array<double, 5>{1, double(i == (j + 1) % m), (i == j) - 2.0 / m, 0, i + j ? 1 : NAN}[kind];
  };
  tolerance = 20 * std::numeric_limits<T>::epsilon();
  if (reference.isWritten) {
    for (long i = 0; i < n; i++) results.push_back(kind == 0 ? (i == 0) * std::sqrt(m * n) : kind != 3);
    if (kind == 4) return;
    for (long i = 0; i < m * n; i++) results.push_back(element(i % m, i / m));
    for (long order : {m, n})
      for (long i = 0; i < order * order; i++) results.push_back(i % order == i / order);
    return;
  }
  Matrices<T> a(m, n), u(m, m), vt(n, n);
  Array<T> values(n);
  for (long i = 0; i < m * n; i++) a.at(i % m, i / m) = scale * element(i % m, i / m);
  upload(a, u, vt, values);
  auto done = LAPACK(gesvd, mkl::jobsvd::A, mkl::jobsvd::A, m, n, a, a.ld, values, u, u.ld, vt, vt.ld);
  values.fetch(done), u.fetch(done), vt.fetch(done);
  auto value = [&](long i) { return values.host[i] / scale; };
  auto us = [&](long i, long j) { return widen(u.at(i, j)); };
  auto vs = [&](long i, long j) { return widen(vt.at(j, i)); };
  auto one = [](long) { return 1.0; };
  for (long i = 0; i < n; i++) results.push_back(kind == 4 ? value(i) != value(i) : value(i));
  if (kind != 4) keepSum(m, n, n, us, value, vs), keepSum(m, m, m, us, one, us), keepSum(n, n, n, vs, one, vs);
}

template <class R, dft::domain domain> void fourier() {
  using Complex = std::complex<R>;
  using Parameter = dft::config_param;
  constexpr bool isReal = domain == dft::domain::REAL;
  using Signal = std::conditional_t<isReal, R, Complex>;
  using Descriptor = dft::descriptor<sizeof(R) == 4 ? dft::precision::SINGLE : dft::precision::DOUBLE, domain>;
  std::vector<long> lengths(1 + upTo(2));
  for (long &length : lengths) length = 1 + upTo(lengths.size() == 1 ? 70 : 8);
  bool isInPlace = upTo(2) == 0, isInterleaved = upTo(3) == 0 && !(isReal && isInPlace);
  long count = 1 + upTo(3), rank = lengths.size(), sizes[2], distances[2];
  std::vector<long> strides[2];
  for (int side : {1, 0}) {
    bool hasGaps = upTo(1) && !(isReal && isInPlace);
    long stride = (isInterleaved ? count : 1) * (1 + (hasGaps && upTo(1)));
    strides[side].assign(rank + 1, hasGaps * upTo(2));
    for (long axis = rank; axis > 0; axis--) {
      strides[side][axis] = stride;
      stride *= (isReal && side && axis == rank ? lengths[axis - 1] / 2 + 1 : lengths[axis - 1]) + hasGaps * upTo(1);
    }
    distances[side] = isInterleaved ? 1 : stride, sizes[side] = 2 + stride * count;
  }
  if (isInPlace) {
    strides[0] = strides[1], distances[0] = distances[1] << isReal, sizes[0] = sizes[1] << isReal;
    for (long axis = 0; axis < rank; axis++) strides[0][axis] <<= isReal;
  }

  Descriptor made(lengths);
  made.set_value(Parameter::PLACEMENT, isInPlace ? dft::config_value::INPLACE : dft::config_value::NOT_INPLACE);
  made.set_value(Parameter::FWD_STRIDES, strides[0]), made.set_value(Parameter::BWD_STRIDES, strides[1]);
  made.set_value(Parameter::FWD_DISTANCE, distances[0]), made.set_value(Parameter::BWD_DISTANCE, distances[1]);
  made.set_value(Parameter::NUMBER_OF_TRANSFORMS, count);
  made.set_value(Parameter::FORWARD_SCALE, oneOf<R>({1, 0.3}));
  made.commit(*queue);
  Descriptor descriptor(std::move(made));
  auto keepStatus = [&] {
    dft::config_value status;
    descriptor.get_value(Parameter::COMMIT_STATUS, &status);
    results.push_back(status == dft::config_value::COMMITTED);
  };
  Array<Signal> signal(sizes[0]), back(sizes[0]);
  Array<Complex> spectrum(sizes[1]);
  upload(signal, back, spectrum);
  keepStatus();
  uploads = {isInPlace ? dft::compute_forward(descriptor, +signal, uploads)
                       : dft::compute_forward(descriptor, +signal, +spectrum, uploads)};
  signal.keep(uploads[0]);

  descriptor.set_value(Parameter::BACKWARD_SCALE, oneOf<R>({0.125, 2}));
  keepStatus();
  descriptor.commit(*queue);
  auto done = isInPlace ? dft::compute_backward(descriptor, +signal, uploads)
                        : dft::compute_backward(descriptor, +spectrum, +back, uploads);
  spectrum.keep(done), back.keep(done);
  // What is left in the padding of a real transform in place is unspecified.
  if (isReal && isInPlace) signal.fetch(done), results.push_back(widen(signal.host[lengths.back() - 1]));
  else signal.keep(done);
}

// As doubles, these bytes would fill 16 TiB. Under 2025 the call then goes to oneMKL, which would take hours over it.
void exhaustMemory() {
  const long k = 1 << 20, count = 1 << 20;
  int *sums = sycl::malloc_device<int>(count, *queue);
  auto *bytes = reinterpret_cast<const int8_t *>(sums);
  try {
    blas::column_major::gemm_batch(*queue, transpose::T, transpose::N, 1, 1, k, 1.f, bytes, k, 0, bytes, k, 0, 0.f,
                                   sums, 1, 1, count);
  } catch (const mkl::device_bad_alloc &) {
    return sycl::free(sums, *queue);
  }
  throw std::runtime_error("a workspace larger than the GPU was not refused");
}

// Each is followed by a call that works, on the same queue.
template <long n> void failures() {
  if (INTEL_MKL_VERSION >= 20260000 && queue->get_device().is_gpu()) exhaustMemory();
  using T = double;
  Scratch<T> scratch;
  constexpr bool isRowMajor = false;
  const long count = 4;
  auto attempt = [&](auto call) {
    Matrices<T> a(n, n, count), b(n, 1);
    Matrices<long> pivots(n, 1, count);
    a.strengthen();
    for (long index : {0, 2})
      for (long i = 0; i < n; i++) a.at(i, 1 + index, index) = a.at(1 + index, i, index) = 0;
    upload(a, b, pivots);
    keepException([&] { return call(a, b, pivots); });
    b.keep(queue->ext_oneapi_submit_barrier());
  };
  attempt([&](auto &a, auto &, auto &pivots) { return LAPACK(getrf, n, n, a, a.ld, pivots); });
  attempt([&](auto &a, auto &b, auto &pivots) { return LAPACK(gesv, n, 1, a, a.ld, pivots, b, b.ld); });
  attempt([&](auto &a, auto &, auto &) { return LAPACK(potrf, uplo::L, n, a, a.ld); });
  attempt([&](auto &a, auto &, auto &pivots) {
    return LAPACK(getrf_batch, n, n, a, a.ld, a.stride, pivots, pivots.stride, count);
  });
  attempt([&](auto &a, auto &, auto &) { return LAPACK(potrf_batch, uplo::U, n, a, a.ld, a.stride, count); });
  attempt([&](auto &a, auto &, auto &pivots) { return LAPACK(getrf, n, n, a, n - 1, pivots); });
  attempt([&](auto &a, auto &b, auto &) {
    return BLAS(gemm, transpose::N, transpose::N, n, 1, n, 1.0, a, n - 1, a, a.ld, 0.0, b, b.ld);
  });
  attempt([&](auto &a, auto &b, auto &) { return BLAS(gemv, transpose::N, n, n, 1.0, a, a.ld, a, 1, 0.0, b, 1); });
}

// oneMKL 2026 would throw at each of these on an NVIDIA GPU.
void scratchpads() {
  const long n = 4096;
  for (long size : {lapack::gesv_scratchpad_size<double>(*queue, n, 1, n, n),
                    lapack::geqrf_scratchpad_size<float>(*queue, n, n / 4, n),
                    lapack::heevd_scratchpad_size<Wide>(*queue, mkl::job::V, uplo::L, n, n),
                    lapack::orgqr_batch_scratchpad_size<double>(*queue, n, n, n, n, n * n, n, 2)})
    results.push_back(size >= 0);
  // This call would be left to oneMKL, so the size must be its own.
  results.push_back(lapack::gesvd_scratchpad_size<double>(*queue, mkl::jobsvd::O, mkl::jobsvd::N, 12, 5, 12, 1, 5) > 1);
}

// A product must not wait for a host task that it follows, and a factorization must still throw.
void deferred() {
  Scratch<double> scratch;
  constexpr bool isRowMajor = false;
  Matrices<double> a(6, 6), c(6, 6);
  upload(a, c);
  std::promise<void> hasReturned;
  auto hold = [&](auto task) {
    uploads = {queue->submit([&](sycl::handler &handler) { handler.depends_on(uploads), handler.host_task(task); })};
  };
  hold([returned = hasReturned.get_future().share()] { returned.wait(); });
  uploads = {BLAS(gemm, transpose::T, transpose::N, 6, 6, 6, -1.0, a, a.ld, a, a.ld, 0.0, c, c.ld)};
  hasReturned.set_value();
  c.keep(uploads[0]);
  hold([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  keepException([&] { return LAPACK(potrf, uplo::L, 6, c, c.ld); });
}

// On the CPU device the same calls are made three times, with no graph.
void recorded() {
  namespace experimental = sycl::ext::oneapi::experimental;
  Matrices<Single> a(8, 8, 1, 8, 0), c(8, 8, 1, 8, 0);
  Array<Single> copy(64);
  upload(a, c, copy);
  queue->wait();
  auto enqueue = [&] {
    dft::descriptor<dft::precision::SINGLE, dft::domain::COMPLEX> descriptor(64);
    descriptor.commit(*queue);
    auto multiplied = blas::column_major::gemm(*queue, transpose::N, transpose::C, 8, 8, 8, 1, a, 8, a, 8, 0.1f, c, 8);
    queue->copy(+c, +copy, 64, dft::compute_forward(descriptor, +c, {multiplied}));
  };
  if (queue->get_device().is_cpu()) {
    for (int turn = 0; turn < 3; turn++) enqueue(), queue->wait();
  } else {
    experimental::command_graph graph(*queue);
    graph.begin_recording(*queue), enqueue(), graph.end_recording();
    auto executable = graph.finalize();
    for (int turn = 0; turn < 3; turn++) queue->ext_oneapi_graph(executable).wait();
  }
  copy.keep({});
}

template <class T> void runFor(const std::string &type) {
  auto each = [&](const char *name, int seeds, void (*body)()) { run((name + type).c_str(), seeds, body); };
  each("blas/gemm/", 12, gemm<T, T, T, One>), each("blas/gemm_batch/", 8, gemm<T, T, T, Strided>);
  each("blas/gemm_groups/", 4, gemm<T, T, T, Groups>), each("blas/gemm_groups_of_int/", 4, gemm<T, T, T, Groups, int>);
  each("blas/gemv/", 24, gemv<T>), each("blas/syrk/", 10, syrk<T>), each("blas/dot/", 12, dot<T>);
  each("blas/scale/", 6, scale<T>);
  each("blas/trsm/", 16, trsm<T, One>), each("blas/trsm_batch/", 6, trsm<T, Strided>),
      each("blas/trsm_groups/", 6, trsm<T, Groups>);
  each("lapack/lu/", 12, lu<T, One>), each("lapack/lu_batch/", 12, lu<T, Strided>);
  each("lapack/cholesky/", 8, cholesky<T, One>), each("lapack/cholesky_batch/", 8, cholesky<T, Strided>);
  each("lapack/qr/", 8, qr<T, One>), each("lapack/qr_batch/", 6, qr<T, Strided>);
  each("lapack/eigen/", 8, eigen<T>), each("lapack/eigen_low_rank/", 12, eigenOfLowRank<T>);
  each("lapack/svd/", 16, svd<T>);
  if constexpr (!isComplex<T>) each("lapack/svd_special/", 24, svdOfSpecialMatrices<T>);
  each("dft/", 30, fourier < Real<T>, isComplex<T> ? dft::domain::COMPLEX : dft::domain::REAL >);
}

template <class A, class C, class S> void runMixed(const std::string &types) {
  run(("blas/gemm/" + types).c_str(), 6, gemm<A, C, S, One>),
      run(("blas/gemm_batch/" + types).c_str(), 6, gemm<A, C, S, Strided>);
  if constexpr (sizeof(A) == 2) run(("blas/gemm_groups/" + types).c_str(), 8, gemm<A, C, S, Groups>);
}

int main(int count, char **arguments) {
  std::string device = arguments[1];
  reference.isWritten = device == "cpu", reference.filter = count > 3 ? arguments[3] : "";
  reference.file.open(arguments[2], std::ios::binary | (reference.isWritten ? std::ios::out : std::ios::in));
  auto score = [&](const sycl::device &it) {
    bool isCuda = it.get_backend() == sycl::backend::ext_oneapi_cuda;
    return (device == "cpu" ? it.is_cpu() : it.is_gpu() && isCuda == (device == "cuda")) ? 1 : -1;
  };
  // Between them, the two GPU platforms cover both kinds of queue.
  sycl::queue chosen = device == "cuda" ? sycl::queue(score, sycl::property::queue::in_order()) : sycl::queue(score);
  queue = &chosen;

  runFor<float>("float"), runFor<double>("double"), runFor<Single>("complex_float"), runFor<Wide>("complex_double");
  runMixed<sycl::half, sycl::half, sycl::half>("half"), runMixed<sycl::half, float, float>("half_to_float");
  runMixed<mkl::bfloat16, mkl::bfloat16, float>("bfloat16"), runMixed<mkl::bfloat16, float, float>("bfloat16_to_float");
  runMixed<int8_t, int, float>("bytes"), runMixed<int8_t, float, float>("bytes_to_float");
  run("blas/dot/float_to_double", 8, dot<float, double>), run("blas/dot/half", 6, dot<sycl::half>);
  run("lapack/lu_singular", 12, factorsOfSingularMatrix);
  run("lapack/lu_small/float", 12, smallSystems<float>), run("lapack/lu_small/double", 12, smallSystems<double>);
  run("queue/failures/small", 1, failures<5>), run("queue/failures/large", 1, failures<40>);
  run("queue/deferred", 1, deferred), run("queue/recorded", 1, recorded);
  run("lapack/scratchpads", 1, scratchpads);
  uploads.clear();
  printf("%d passed, %d failed\n", reference.passed, reference.failed);
  return reference.failed || !reference.passed;
}
