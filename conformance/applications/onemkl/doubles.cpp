// cuBLAS, cuFFT and cuSOLVER for the fake GPU, in one library. Each call copies its operands to the host in its
// stream's order, and has oneMKL's CPU routines compute. They refuse and destroy what NVIDIA's documents say that the
// real ones do.
#include <mkl.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

extern "C" int cuMemcpyAsync(void *to, const void *from, size_t size, void *stream);
extern "C" int cuMemsetD8Async(void *to, unsigned char value, size_t size, void *stream);
extern "C" int cuStreamSynchronize(void *stream);
extern "C" int cuCtxGetCurrent(void **context);

namespace {
using Wide = std::complex<double>;
// The values of cudaDataType.
enum Type { F32 = 0, F64 = 1, F16 = 2, C32 = 4, C64 = 5, I32 = 10, BF16 = 14 };
constexpr int BlasInvalid = 7, BlasUnsupported = 15, SolverInvalid = 3, FftInvalid = 4;

void require(bool holds, const char *rule) {
  if (!holds) fprintf(stderr, "a double of NVIDIA's libraries was misused: %s\n", rule), abort();
}

struct Handle {
  void *stream = nullptr;
  bool scalarsOnDevice = false;
};

void copy(const Handle *handle, void *to, const void *from, size_t size) {
  require(!size || (!cuMemcpyAsync(to, from, size, handle->stream) && !cuStreamSynchronize(handle->stream)), "bounds");
}

void scribble(const Handle *handle, void *start, size_t size) {
  require(!size || !cuMemsetD8Async(start, 0xff, size, handle->stream), "the size of a workspace");
}

size_t sizeOf(int type) {
  return type == C64 ? 16 : type == F64 || type == C32 ? 8 : type == F16 || type == BF16 ? 2 : 4;
}
bool isComplex(int type) { return type == C32 || type == C64; }
int realOf(int type) { return type == C32 ? F32 : type == C64 ? F64 : type; }

template <class T> T &as(void *place) { return *static_cast<T *>(place); }

Wide decode(int type, const void *from) {
  void *place = const_cast<void *>(from);
  float widened;
  uint32_t bits;
  switch (type) {
  case F32: return as<float>(place);
  case F64: return as<double>(place);
  case F16: return double(as<_Float16>(place));
  case I32: return as<int>(place);
  case C32: return as<std::complex<float>>(place);
  case BF16: return bits = uint32_t(as<uint16_t>(place)) << 16, memcpy(&widened, &bits, 4), widened;
  default: return as<Wide>(place);
  }
}

void encode(int type, void *place, Wide value) {
  float single = value.real();
  uint32_t bits;
  memcpy(&bits, &single, 4);
  switch (type) {
  case F32: as<float>(place) = single; break;
  case F64: as<double>(place) = value.real(); break;
  case F16: as<_Float16>(place) = _Float16(single); break;
  case I32: as<int>(place) = value.real(); break;
  case C32: as<std::complex<float>>(place) = value; break;
  case BF16: as<uint16_t>(place) = (bits + 0x7fff + (bits >> 16 & 1)) >> 16; break;
  default: as<Wide>(place) = value;
  }
}

// A matrix in the GPU's memory, with a dense copy on the host. All types are widened, so one routine computes for each.
struct Matrix : std::vector<Wide> {
  const Handle *handle;
  int type;
  void *device;
  long rows, columns, leading, ld = std::max(1L, rows);
  std::vector<char> bytes;

  Matrix(const Handle *handle, int type, const void *device, long rows, long columns, long leading)
      : std::vector<Wide>(rows * columns + 1), handle(handle), type(type), device(const_cast<void *>(device)),
        rows(rows), columns(columns), leading(leading),
        bytes(rows && columns ? (leading * (columns - 1) + rows) * sizeOf(type) : 0) {
    require(reinterpret_cast<uintptr_t>(device) % sizeOf(type) == 0, "alignment");
    copy(handle, bytes.data(), device, bytes.size());
    each([&](Wide &value, char *place) { value = decode(type, place); });
  }
  template <class Visit> void each(Visit visit) {
    for (long j = 0; j < columns; j++)
      for (long i = 0; i < rows; i++) visit((*this)[i + j * rows], &bytes[(i + j * leading) * sizeOf(type)]);
  }
  void store() {
    each([&](Wide &value, char *place) { encode(type, place, value); });
    copy(handle, device, bytes.data(), bytes.size());
  }
  MKL_Complex16 *z() { return reinterpret_cast<MKL_Complex16 *>(data()); }
  std::vector<MKL_INT> pivots() {
    std::vector<MKL_INT> list;
    for (Wide value : *this) list.push_back(value.real());
    return list;
  }
};

// With a negative increment the elements lie in reverse, which BLAS is then told by an increment of -1.
Matrix vectorAt(const Handle *h, int type, const void *x, int n, int increment) {
  return {h, type, x, 1, n, abs(increment)};
}
int direction(int increment) { return increment < 0 ? -1 : 1; }

template <class Values> void put(const Handle *h, int type, void *device, const Values &values, long count) {
  Matrix list(h, type, device, count, 1, count);
  std::copy_n(values.begin(), count, list.begin());
  list.store();
}

void report(const Handle *h, int *place, int info) { copy(h, place, &info, sizeof info); }

template <class Each> int forEach(const Handle *h, int count, std::vector<const void *> tables, Each each) {
  for (int index = 0; index < count; index++) {
    std::vector<void *> addresses(tables.size());
    for (size_t i = 0; i < tables.size(); i++) copy(h, &addresses[i], static_cast<void *const *>(tables[i]) + index, 8);
    if (int status = each(index, addresses)) return status;
  }
  return 0;
}

Wide factor(const Handle *h, int type, const void *value) {
  require(!h->scalarsOnDevice, "a factor on the host, in the device's pointer mode");
  return decode(type, value);
}

CBLAS_TRANSPOSE operation(int value) { return value == 0 ? CblasNoTrans : value == 1 ? CblasTrans : CblasConjTrans; }
CBLAS_UPLO part(int fill) { return fill ? CblasUpper : CblasLower; }
bool fits(int leading, int rows) { return leading >= std::max(1, rows); }
constexpr int Columns = LAPACK_COL_MAJOR;

int create(Handle **made) {
  if (getenv("DOUBLES_CANNOT_START")) return 1;
  void *context = nullptr;
  require(!cuCtxGetCurrent(&context) && context, "no context is current");
  *made = new Handle;
  return 0;
}

int trsm(int t, Handle *h, int side, int fill, int op, int unit, int m, int n, void *alpha, void *a, int lda, void *b,
         int ldb) {
  int order = side ? n : m;
  if (!fits(lda, order) || !fits(ldb, m)) return BlasInvalid;
  Matrix A(h, t, a, order, order, lda), B(h, t, b, m, n, ldb);
  Wide scale = factor(h, t, alpha);
  cblas_ztrsm(CblasColMajor, side ? CblasRight : CblasLeft, part(fill), operation(op), unit ? CblasUnit : CblasNonUnit,
              m, n, &scale, A.z(), A.ld, B.z(), B.ld);
  return B.store(), 0;
}

int dot(bool conjugates, Handle *h, int n, void *x, int xt, int incx, void *y, int yt, int incy, void *result, int rt,
        int sum) {
  if (xt != yt || xt != rt || sum != (sizeOf(xt) == 2 ? F32 : xt)) return BlasUnsupported;
  require(h->scalarsOnDevice, "a result on the device, in the host's pointer mode");
  Matrix X = vectorAt(h, xt, x, n, incx), Y = vectorAt(h, yt, y, n, incy);
  std::vector<Wide> value(1);
  (conjugates ? cblas_zdotc_sub : cblas_zdotu_sub)(n, X.z(), direction(incx), Y.z(), direction(incy), value.data());
  return put(h, rt, result, value, 1), 0;
}

int getrf(int t, Handle *h, int m, int n, void *a, int lda, int *pivots, int *info) {
  if (!fits(lda, m)) return SolverInvalid;
  Matrix A(h, t, a, m, n, lda);
  std::vector<MKL_INT> rows(m + 1);
  report(h, info, LAPACKE_zgetrf_work(Columns, m, n, A.z(), A.ld, rows.data()));
  return put(h, I32, pivots, rows, std::min(m, n)), A.store(), 0;
}

int getrs(int t, Handle *h, int op, int n, int columns, void *a, int lda, int *pivots, void *b, int ldb) {
  if (!fits(lda, n) || !fits(ldb, n)) return SolverInvalid;
  Matrix A(h, t, a, n, n, lda), B(h, t, b, n, columns, ldb), P(h, I32, pivots, n, 1, n);
  LAPACKE_zgetrs_work(Columns, "NTC"[op], n, columns, A.z(), A.ld, P.pivots().data(), B.z(), B.ld);
  return B.store(), 0;
}

int potrf(int t, Handle *h, int fill, int n, void *a, int lda, int *info, bool destroysRest) {
  if (!fits(lda, n)) return SolverInvalid;
  Matrix A(h, t, a, n, n, lda);
  report(h, info, LAPACKE_zpotrf_work(Columns, "LU"[fill], n, A.z(), A.ld));
  if (destroysRest && n > 1) A[fill ? 1 : n] = NAN;
  return A.store(), 0;
}

int scratchFor(int m, int n) { return 3 * m + n + 5; }

void useScratch(int t, Handle *h, void *work, int length, int m, int n) {
  require(length >= scratchFor(m, n), "the length of a workspace");
  scribble(h, work, length * sizeOf(t));
}

// A complex routine may turn each vector by a phase, so real matrices go to the real routine.
std::vector<double> realParts(const Matrix &matrix) {
  std::vector<double> parts;
  for (Wide value : matrix) parts.push_back(value.real());
  return parts;
}

// cuSOLVER 12.0.4's syevd is silently wrong for many matrices of low rank. Here it is for all of them.
int eigen(int t, Handle *h, bool isJacobi, int job, int fill, int n, void *a, int lda, void *w, void *work, int length,
          int *info) {
  if (!fits(lda, n)) return SolverInvalid;
  useScratch(t, h, work, length, n, isJacobi ? 2 * n : n);
  Matrix A(h, t, a, n, n, lda);
  std::vector<double> values(n + 1), real = realParts(A);
  report(h, info,
         std::abs(isComplex(t) ? LAPACKE_zheevd(Columns, "NV"[job], "LU"[fill], n, A.z(), A.ld, values.data())
                               : LAPACKE_dsyevd(Columns, "NV"[job], "LU"[fill], n, real.data(), A.ld, values.data())));
  if (!isComplex(t)) std::copy(real.begin(), real.end(), A.begin());
  double largest = std::max(-values[0], values[n - 1]);
  auto isZero = [&](double value) { return std::abs(value) < 1e-12 * largest; };
  bool isOfLowRank = std::count_if(values.begin(), values.begin() + n, isZero) > 2;
  require(isOfLowRank || !isJacobi, "Jacobi's method, where the usual one was right");
  if (isOfLowRank && !isJacobi) {
    std::for_each_n(A.begin(), n, [](Wide &part) { part *= 1.01; });
    // The sum of the values' squares hardly shows this.
    values[0] -= 2e-4 * largest;
  }
  if (!job) std::fill(A.begin(), A.end(), NAN);
  return put(h, realOf(t), w, values, n), A.store(), 0;
}

int gesvd(int t, Handle *h, char ju, char jv, int m, int n, void *a, int lda, void *s, void *u, int ldu, void *vt,
          int ldvt, int *info) {
  if (m < n || !fits(lda, m) || !fits(ldu, m) || !fits(ldvt, n)) return SolverInvalid;
  Matrix A(h, t, a, m, n, lda),
      U(h, t, u, m,
        ju == 'N'   ? 0
        : ju == 'A' ? m
                    : n,
        ldu),
      V(h, t, vt, n, jv == 'N' ? 0 : n, ldvt);
  std::vector<double> values(n + 1), rest(n + 1), ra = realParts(A), ru = realParts(U), rv = realParts(V);
  report(h, info,
         std::abs(isComplex(t)
                      ? LAPACKE_zgesvd(Columns, ju, jv, m, n, A.z(), m, values.data(), U.z(), m, V.z(), n, rest.data())
                      : LAPACKE_dgesvd(Columns, ju, jv, m, n, ra.data(), m, values.data(), ru.data(), m, rv.data(), n,
                                       rest.data())));
  if (!isComplex(t)) std::copy(ru.begin(), ru.end(), U.begin()), std::copy(rv.begin(), rv.end(), V.begin());
  return put(h, realOf(t), s, values, n), U.store(), V.store(), 0;
}

char jacobiSettings;

struct Plan : Handle {
  std::vector<MKL_LONG> lengths;
  long strides[2], distances[2], count;
  int kind = 0;
  bool isDense, allocates = true;
  void *scratch = nullptr;
  size_t scratchSize() const { return lengths.back() % 2 ? 0 : 100 * lengths.back(); }
};
std::mutex plansLock;
std::map<int, Plan> plans;

Plan &planNumbered(int number) {
  std::lock_guard locked(plansLock);
  return plans.at(number);
}

int transform(int number, int kind, int from, int to, void *input, void *output, bool isForward) {
  Plan &plan = planNumbered(number);
  size_t unit = std::max(sizeOf(from), sizeOf(to));
  if (plan.kind != kind || (uintptr_t(input) | uintptr_t(output)) % unit) return FftInvalid;
  require(!plan.allocates && (from == to || input != output),
          "only unpadded transforms with the caller's scratch are modelled");
  scribble(&plan, plan.scratch, plan.scratchSize());
  long rank = plan.lengths.size(), whole = 1, last = plan.lengths.back();
  for (long length : plan.lengths) whole *= length;
  long half = whole / last * (last / 2 + 1), sizes[] = {isComplex(to) ? whole : half, isComplex(from) ? whole : half};
  for (long index = 0; index < plan.count; index++) {
    auto side = [&](int end, int type, void *start) {
      char *first =
          static_cast<char *>(start) + index * (plan.isDense ? sizes[end] : plan.distances[end]) * sizeOf(type);
      return Matrix(&plan, type, first, 1, sizes[end], plan.isDense ? 1 : plan.strides[end]);
    };
    Matrix in = side(0, from, input), out = side(1, to, output);
    std::vector<double> real = realParts(isComplex(from) ? out : in);
    DFTI_DESCRIPTOR_HANDLE descriptor;
    DFTI_CONFIG_VALUE domain = from == to ? DFTI_COMPLEX : DFTI_REAL;
    rank == 1 ? DftiCreateDescriptor_d_1d(&descriptor, domain, last)
              : DftiCreateDescriptor_d_md(&descriptor, domain, rank, plan.lengths.data());
    DftiSetValue(descriptor, DFTI_PLACEMENT, DFTI_NOT_INPLACE);
    if (from != to) DftiSetValue(descriptor, DFTI_CONJUGATE_EVEN_STORAGE, DFTI_COMPLEX_COMPLEX);
    for (int end : {0, 1}) {
      MKL_LONG strides[4] = {};
      for (long axis = rank, stride = 1; axis > 0; axis--) {
        strides[axis] = stride;
        stride *= axis == rank ? sizes[end] / (whole / last) : plan.lengths[axis - 1];
      }
      DftiSetValue(descriptor, end ? DFTI_OUTPUT_STRIDES : DFTI_INPUT_STRIDES, strides);
    }
    void *source = isComplex(from) ? static_cast<void *>(in.data()) : real.data();
    void *target = isComplex(to) ? static_cast<void *>(out.data()) : real.data();
    require(!DftiCommitDescriptor(descriptor) &&
                !(isForward ? DftiComputeForward : DftiComputeBackward)(descriptor, source, target),
            "a plan");
    DftiFreeDescriptor(&descriptor);
    if (!isComplex(to))
      std::copy(real.begin(), real.end(), out.begin()), std::fill(in.begin(), in.end(), NAN), in.store();
    out.store();
  }
  return 0;
}
} // namespace

extern "C" {
int cublasCreate_v2(Handle **made) { return create(made); }
int cusolverDnCreate(Handle **made) { return create(made); }
int cusolverDnCreateSyevjInfo(void **made) { return *made = &jacobiSettings, 0; }
int cublasSetStream_v2(Handle *h, void *stream) { return h->stream = stream, 0; }
int cusolverDnSetStream(Handle *h, void *stream) { return h->stream = stream, 0; }
int cublasSetPointerMode_v2(Handle *h, int mode) { return h->scalarsOnDevice = mode, 0; }
int cublasSetMathMode(Handle *, int mode) { return mode == 0 || mode == 16 ? 0 : BlasInvalid; }

int cublasGemmEx(Handle *h, int ta, int tb, int m, int n, int k, void *alpha, void *a, int at, int lda, void *b, int bt,
                 int ldb, void *beta, void *c, int ct, int ldc, int compute, int) {
  if (getenv("DOUBLES_REFUSE")) return BlasUnsupported;
  if (!fits(lda, ta ? k : m) || !fits(ldb, tb ? n : k) || !fits(ldc, m)) return BlasInvalid;
  // CUBLAS_COMPUTE_64F; or 32F, with its pedantic and TF32 forms.
  bool isOffered =
      realOf(at) == F64 ? compute == 70 : compute == 68 || compute == 69 || (compute == 77 && realOf(at) == F32);
  if (!isOffered || at != bt || (ct != at && (ct != F32 || sizeOf(at) != 2))) return BlasUnsupported;
  Matrix A(h, at, a, ta ? k : m, ta ? m : k, lda), B(h, bt, b, tb ? n : k, tb ? k : n, ldb), C(h, ct, c, m, n, ldc);
  if (compute == 77)
    for (Wide &value : A) value = {double(_Float16(value.real())), double(_Float16(value.imag()))};
  int scale = sizeOf(ct) == 2 ? F32 : ct;
  Wide first = factor(h, scale, alpha), second = factor(h, scale, beta);
  cblas_zgemm(CblasColMajor, operation(ta), operation(tb), m, n, k, &first, A.z(), A.ld, B.z(), B.ld, &second, C.z(),
              C.ld);
  return C.store(), 0;
}

int cublasGemmStridedBatchedEx(Handle *h, int ta, int tb, int m, int n, int k, void *alpha, char *a, int at, int lda,
                               long long sa, char *b, int bt, int ldb, long long sb, void *beta, char *c, int ct,
                               int ldc, long long sc, int count, int compute, int algorithm) {
  return forEach(h, count, {}, [&](int i, auto) {
    return cublasGemmEx(h, ta, tb, m, n, k, alpha, a + i * sa * sizeOf(at), at, lda, b + i * sb * sizeOf(bt), bt, ldb,
                        beta, c + i * sc * sizeOf(ct), ct, ldc, compute, algorithm);
  });
}

int cublasGemmBatchedEx(Handle *h, int ta, int tb, int m, int n, int k, void *alpha, void *a, int at, int lda, void *b,
                        int bt, int ldb, void *beta, void *c, int ct, int ldc, int count, int compute, int algorithm) {
  return forEach(h, count, {a, b, c}, [&](int, auto p) {
    return cublasGemmEx(h, ta, tb, m, n, k, alpha, p[0], at, lda, p[1], bt, ldb, beta, p[2], ct, ldc, compute,
                        algorithm);
  });
}

int cublasDotEx(Handle *h, int n, void *x, int xt, int incx, void *y, int yt, int incy, void *result, int rt, int sum) {
  return dot(false, h, n, x, xt, incx, y, yt, incy, result, rt, sum);
}

int cublasDotcEx(Handle *h, int n, void *x, int xt, int incx, void *y, int yt, int incy, void *result, int rt,
                 int sum) {
  return dot(true, h, n, x, xt, incx, y, yt, incy, result, rt, sum);
}

#define ROUTINES(L, t, orgqr, syev)                                                                                    \
  int cublas##L##gemv_v2(Handle *h, int op, int m, int n, void *alpha, void *a, int lda, void *x, int incx,            \
                         void *beta, void *y, int incy) {                                                              \
    if (!fits(lda, m) || !incx || !incy) return BlasInvalid;                                                           \
    Matrix A(h, t, a, m, n, lda), X = vectorAt(h, t, x, op ? m : n, incx), Y = vectorAt(h, t, y, op ? n : m, incy);    \
    Wide first = factor(h, t, alpha), second = factor(h, t, beta);                                                     \
    cblas_zgemv(CblasColMajor, operation(op), m, n, &first, A.z(), A.ld, X.z(), direction(incx), &second, Y.z(),       \
                direction(incy));                                                                                      \
    return Y.store(), 0;                                                                                               \
  }                                                                                                                    \
  int cublas##L##axpy_v2(Handle *h, int n, void *alpha, void *x, int incx, void *y, int incy) {                        \
    Matrix X = vectorAt(h, t, x, n, incx), Y = vectorAt(h, t, y, n, incy);                                             \
    Wide scale = factor(h, t, alpha);                                                                                  \
    return cblas_zaxpy(n, &scale, X.z(), direction(incx), Y.z(), direction(incy)), Y.store(), 0;                       \
  }                                                                                                                    \
  int cublas##L##scal_v2(Handle *h, int n, void *alpha, void *x, int incx) {                                           \
    Matrix X = vectorAt(h, t, x, n, incx);                                                                             \
    Wide scale = factor(h, t, alpha);                                                                                  \
    return cblas_zscal(n, &scale, X.z(), direction(incx)), X.store(), 0;                                               \
  }                                                                                                                    \
  int cublas##L##syrk_v2(Handle *h, int fill, int op, int n, int k, void *alpha, void *a, int lda, void *beta,         \
                         void *c, int ldc) {                                                                           \
    if (!fits(lda, op ? k : n) || !fits(ldc, n) || op > 1) return BlasInvalid;                                         \
    Matrix A(h, t, a, op ? k : n, op ? n : k, lda), C(h, t, c, n, n, ldc);                                             \
    Wide first = factor(h, t, alpha), second = factor(h, t, beta);                                                     \
    cblas_zsyrk(CblasColMajor, part(fill), operation(op), n, k, &first, A.z(), A.ld, &second, C.z(), C.ld);            \
    return C.store(), 0;                                                                                               \
  }                                                                                                                    \
  int cublas##L##trsm_v2(Handle *h, int side, int fill, int op, int unit, int m, int n, void *alpha, void *a, int lda, \
                         void *b, int ldb) {                                                                           \
    return trsm(t, h, side, fill, op, unit, m, n, alpha, a, lda, b, ldb);                                              \
  }                                                                                                                    \
  int cublas##L##trsmBatched(Handle *h, int side, int fill, int op, int unit, int m, int n, void *alpha, void *a,      \
                             int lda, void *b, int ldb, int count) {                                                   \
    return forEach(h, count, {a, b},                                                                                   \
                   [&](int, auto p) { return trsm(t, h, side, fill, op, unit, m, n, alpha, p[0], lda, p[1], ldb); });  \
  }                                                                                                                    \
  int cublas##L##getrfBatched(Handle *h, int n, void *a, int lda, int *pivots, int *info, int count) {                 \
    return forEach(h, count, {a},                                                                                      \
                   [&](int i, auto p) { return getrf(t, h, n, n, p[0], lda, pivots + i * n, info + i); });             \
  }                                                                                                                    \
  int cublas##L##getrsBatched(Handle *h, int op, int n, int columns, void *a, int lda, int *pivots, void *b, int ldb,  \
                              int *onHost, int count) {                                                                \
    *onHost = 0;                                                                                                       \
    return forEach(h, count, {a, b},                                                                                   \
                   [&](int i, auto p) { return getrs(t, h, op, n, columns, p[0], lda, pivots + i * n, p[1], ldb); });  \
  }                                                                                                                    \
  int cublas##L##getriBatched(Handle *h, int n, void *a, int lda, int *pivots, void *c, int ldc, int *info,            \
                              int count) {                                                                             \
    return forEach(h, count, {a, c}, [&](int i, auto p) {                                                              \
      Matrix A(h, t, p[0], n, n, lda), C(h, t, p[1], n, n, ldc), P(h, I32, pivots + i * n, n, 1, n);                   \
      std::copy(A.begin(), A.end(), C.begin());                                                                        \
      return report(h, info + i, LAPACKE_zgetri(Columns, n, C.z(), C.ld, P.pivots().data())), C.store(), 0;            \
    });                                                                                                                \
  }                                                                                                                    \
  int cusolverDn##L##getrf_bufferSize(Handle *, int m, int n, void *, int, int *length) {                              \
    return *length = scratchFor(m, n), 0;                                                                              \
  }                                                                                                                    \
  int cusolverDn##L##getrf(Handle *h, int m, int n, void *a, int lda, void *work, int *pivots, int *info) {            \
    return useScratch(t, h, work, scratchFor(m, n), m, n), getrf(t, h, m, n, a, lda, pivots, info);                    \
  }                                                                                                                    \
  int cusolverDn##L##getrs(Handle *h, int op, int n, int columns, void *a, int lda, int *pivots, void *b, int ldb,     \
                           int *info) {                                                                                \
    return report(h, info, 0), getrs(t, h, op, n, columns, a, lda, pivots, b, ldb);                                    \
  }                                                                                                                    \
  int cusolverDn##L##potrf_bufferSize(Handle *, int, int n, void *, int, int *length) {                                \
    return *length = scratchFor(n, n), 0;                                                                              \
  }                                                                                                                    \
  int cusolverDn##L##potrf(Handle *h, int fill, int n, void *a, int lda, void *work, int length, int *info) {          \
    return useScratch(t, h, work, length, n, n), potrf(t, h, fill, n, a, lda, info, false);                            \
  }                                                                                                                    \
  int cusolverDn##L##potrfBatched(Handle *h, int fill, int n, void *a, int lda, int *info, int count) {                \
    return forEach(h, count, {a}, [&](int i, auto p) { return potrf(t, h, fill, n, p[0], lda, info + i, true); });     \
  }                                                                                                                    \
  int cusolverDn##L##potrs(Handle *h, int fill, int n, int columns, void *a, int lda, void *b, int ldb, int *info) {   \
    Matrix A(h, t, a, n, n, lda), B(h, t, b, n, columns, ldb);                                                         \
    return report(h, info, LAPACKE_zpotrs_work(Columns, "LU"[fill], n, columns, A.z(), A.ld, B.z(), B.ld)), B.store(), \
           0;                                                                                                          \
  }                                                                                                                    \
  int cusolverDn##L##geqrf_bufferSize(Handle *, int m, int n, void *, int, int *length) {                              \
    return *length = scratchFor(m, n), 0;                                                                              \
  }                                                                                                                    \
  int cusolverDn##L##geqrf(Handle *h, int m, int n, void *a, int lda, void *tau, void *work, int length, int *info) {  \
    useScratch(t, h, work, length, m, n);                                                                              \
    Matrix A(h, t, a, m, n, lda), T(h, t, tau, std::min(m, n), 1, m);                                                  \
    return report(h, info, LAPACKE_zgeqrf(Columns, m, n, A.z(), A.ld, T.z())), A.store(), T.store(), 0;                \
  }                                                                                                                    \
  int cusolverDn##L##orgqr##_bufferSize(Handle *, int m, int n, int k, void *, int, void *, int *length) {             \
    return *length = scratchFor(m, n), m >= n && n >= k ? 0 : SolverInvalid;                                           \
  }                                                                                                                    \
  int cusolverDn##L##orgqr(Handle *h, int m, int n, int k, void *a, int lda, void *tau, void *work, int length,        \
                           int *info) {                                                                                \
    useScratch(t, h, work, length, m, n);                                                                              \
    Matrix A(h, t, a, m, n, lda), T(h, t, tau, k, 1, k);                                                               \
    return report(h, info, LAPACKE_zungqr(Columns, m, n, k, A.z(), A.ld, T.z())), A.store(), 0;                        \
  }                                                                                                                    \
  int cusolverDn##L##syev##d_bufferSize(Handle *, int, int, int n, void *, int, void *, int *length) {                 \
    return *length = scratchFor(n, n), 0;                                                                              \
  }                                                                                                                    \
  int cusolverDn##L##syev##d(Handle *h, int job, int fill, int n, void *a, int lda, void *w, void *work, int length,   \
                             int *info) {                                                                              \
    return eigen(t, h, false, job, fill, n, a, lda, w, work, length, info);                                            \
  }                                                                                                                    \
  int cusolverDn##L##syev##j_bufferSize(Handle *, int, int, int n, void *, int, void *, int *length, void *settings) { \
    return *length = scratchFor(n, 2 * n), settings == &jacobiSettings ? 0 : SolverInvalid;                            \
  }                                                                                                                    \
  int cusolverDn##L##syev##j(Handle *h, int job, int fill, int n, void *a, int lda, void *w, void *work, int length,   \
                             int *info, void *settings) {                                                              \
    if (settings != &jacobiSettings) return SolverInvalid;                                                             \
    return eigen(t, h, true, job, fill, n, a, lda, w, work, length, info);                                             \
  }                                                                                                                    \
  int cusolverDn##L##gesvd_bufferSize(Handle *, int m, int n, int *length) { return *length = scratchFor(m, n), 0; }   \
  int cusolverDn##L##gesvd(Handle *h, signed char ju, signed char jv, int m, int n, void *a, int lda, void *s,         \
                           void *u, int ldu, void *vt, int ldvt, void *work, int length, void *superdiagonal,          \
                           int *info) {                                                                                \
    useScratch(t, h, work, length, m, n), scribble(h, superdiagonal, (n - 1) * sizeOf(realOf(t)));                     \
    return gesvd(t, h, ju, jv, m, n, a, lda, s, u, ldu, vt, ldvt, info);                                               \
  }
ROUTINES(S, F32, orgqr, syev)
ROUTINES(D, F64, orgqr, syev)
ROUTINES(C, C32, ungqr, heev)
ROUTINES(Z, C64, ungqr, heev)

int cufftCreate(int *number) {
  static int last;
  std::lock_guard locked(plansLock);
  require(plans.size() < 40, "plans pile up");
  return plans[*number = ++last], 0;
}

int cufftDestroy(int number) {
  std::lock_guard locked(plansLock);
  return !plans.erase(number);
}

int cufftSetAutoAllocation(int number, int allocates) { return planNumbered(number).allocates = allocates, 0; }
int cufftSetStream(int number, void *stream) { return planNumbered(number).stream = stream, 0; }
int cufftSetWorkArea(int number, void *scratch) { return planNumbered(number).scratch = scratch, 0; }

int cufftMakePlanMany64(int number, int rank, long long *lengths, long long *inEmbedding, long long inStride,
                        long long inDistance, long long *outEmbedding, long long outStride, long long outDistance,
                        int kind, long long count, size_t *size) {
  if (getenv("DOUBLES_REFUSE")) return FftInvalid;
  require(!inEmbedding == !outEmbedding && (!inEmbedding || rank == 1), "only one dimension is modelled with strides");
  if (inEmbedding && std::min({inStride, inDistance, outStride, outDistance}) < 1) return FftInvalid;
  Plan &plan = planNumbered(number);
  plan.lengths.assign(lengths, lengths + rank);
  plan.strides[0] = inStride, plan.strides[1] = outStride, plan.distances[0] = inDistance,
  plan.distances[1] = outDistance;
  plan.count = count, plan.kind = kind, plan.isDense = !inEmbedding;
  return *size = plan.scratchSize(), 0;
}

int cufftExecC2C(int plan, void *in, void *out, int sign) { return transform(plan, 0x29, C32, C32, in, out, sign < 0); }
int cufftExecR2C(int plan, void *in, void *out) { return transform(plan, 0x2a, F32, C32, in, out, true); }
int cufftExecC2R(int plan, void *in, void *out) { return transform(plan, 0x2c, C32, F32, in, out, false); }
int cufftExecZ2Z(int plan, void *in, void *out, int sign) { return transform(plan, 0x69, C64, C64, in, out, sign < 0); }
int cufftExecD2Z(int plan, void *in, void *out) { return transform(plan, 0x6a, F64, C64, in, out, true); }
int cufftExecZ2D(int plan, void *in, void *out) { return transform(plan, 0x6c, C64, F64, in, out, false); }
}
