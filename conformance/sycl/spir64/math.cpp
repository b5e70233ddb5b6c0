// Built-in functions against the host's, within the limits that OpenCL sets.
#include "../harness.hpp"

#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

using Exact = long double;
constexpr Exact kPi = std::numbers::pi_v<Exact>, kNan = NAN;

Exact sinPi(Exact x) {
  const Exact near = std::remainder(x, Exact(2));
  return std::sin(kPi * (std::abs(near) > 0.5 ? std::copysign(Exact(1), near) - near : near));
}
Exact cosPi(Exact x) { return sinPi(0.5 - std::abs(std::remainder(x, Exact(2)))); }
Exact tanPi(Exact x) { return sinPi(x) / (cosPi(x) == 0 ? 0 : cosPi(x)); }
Exact powR(Exact x, Exact y) { return std::isnan(y * std::log(x)) ? kNan : std::pow(std::abs(x), y); }
Exact rootN(Exact x, int n) {
  const Exact root = std::pow(std::abs(x), Exact(1) / n);
  return n == 0 || (x < 0 && n % 2 == 0) ? kNan : n % 2 ? std::copysign(root, x) : root;
}
Exact byMagnitude(Exact x, Exact y, Exact a, Exact b, Exact tie) {
  return std::abs(a) > std::abs(b) ? x : std::abs(b) > std::abs(a) ? y : tie;
}
Exact quotientBits(Exact x, Exact y) {
  const Exact reduced = std::fmod(std::abs(x), 128 * std::abs(y)),
              bits = std::fmod(std::nearbyint((reduced - std::remainder(reduced, y)) / std::abs(y)), 128);
  return std::isnan(bits) ? 0 : std::signbit(x) == std::signbit(y) ? bits : -bits;
}

// ROW(ulp, on the device, on the host), of numbers x and y and a small integer n. `out` and `whole` take second
// results.
#define SAME1(ROW, ulp, name) ROW(ulp, sycl::name(x), std::name(x))
#define SAME2(ROW, ulp, name) ROW(ulp, sycl::name(x, y), std::name(x, y))
// clang-format off
#define FUNCTIONS(ROW) \
  SAME1(ROW, 4, acos) SAME1(ROW, 4, acosh) SAME1(ROW, 4, asin) SAME1(ROW, 4, asinh) SAME1(ROW, 5, atan) \
  SAME1(ROW, 5, atanh) SAME1(ROW, 2, cbrt) SAME1(ROW, 0, ceil) SAME1(ROW, 4, cos) SAME1(ROW, 4, cosh) \
  SAME1(ROW, 16, erf) SAME1(ROW, 16, erfc) SAME1(ROW, 3, exp) SAME1(ROW, 3, exp2) SAME1(ROW, 3, expm1) \
  SAME1(ROW, 0, fabs) SAME1(ROW, 0, floor) SAME1(ROW, 3, log) SAME1(ROW, 3, log2) SAME1(ROW, 3, log10) \
  SAME1(ROW, 2, log1p) SAME1(ROW, 0, logb) SAME1(ROW, 0, rint) SAME1(ROW, 0, round) SAME1(ROW, 4, sin) \
  SAME1(ROW, 4, sinh) SAME1(ROW, 3, sqrt) SAME1(ROW, 5, tan) SAME1(ROW, 5, tanh) SAME1(ROW, 16, tgamma) \
  SAME1(ROW, 0, trunc) SAME1(ROW, 0, isnan) SAME1(ROW, 0, isinf) SAME1(ROW, 0, isfinite) \
  SAME2(ROW, 6, atan2) SAME2(ROW, 0, copysign) SAME2(ROW, 0, fdim) SAME2(ROW, 0, fmax) SAME2(ROW, 0, fmin) \
  SAME2(ROW, 0, fmod) SAME2(ROW, 4, hypot) SAME2(ROW, 16, pow) SAME2(ROW, 0, remainder) \
  ROW(5, sycl::acospi(x), std::acos(x) / kPi) ROW(5, sycl::asinpi(x), std::asin(x) / kPi) \
  ROW(5, sycl::atanpi(x), std::atan(x) / kPi) ROW(6, sycl::atan2pi(x, y), std::atan2(x, y) / kPi) \
  ROW(4, sycl::sinpi(x), sinPi(x)) ROW(4, sycl::cospi(x), cosPi(x)) ROW(6, sycl::tanpi(x), tanPi(x)) \
  ROW(3, sycl::exp10(x), std::pow(Exact(10), x)) ROW(2, sycl::rsqrt(x), 1 / std::sqrt(x)) \
  ROW(16, sycl::pown(x, n), std::pow(x, Exact(n))) ROW(16, sycl::powr(x, y), powR(x, y)) \
  ROW(16, sycl::rootn(x, n), rootN(x, n)) ROW(0, sycl::ldexp(x, n), std::ldexp(x, n)) \
  ROW(1, sycl::fma(x, y, T(n)), std::fma(x, y, Exact(n))) ROW(3, x / y, x / y) \
  ROW(16, sycl::lgamma(sycl::fabs(x) + 4), std::lgamma(Exact(T(T(std::abs(x)) + 4)))) \
  ROW(0, sycl::maxmag(x, y), byMagnitude(x, y, x, y, std::fmax(x, y))) \
  ROW(0, sycl::minmag(x, y), byMagnitude(x, y, y, x, std::fmin(x, y))) \
  ROW(0, sycl::nextafter(x, y), next(T(x), T(y))) \
  ROW(0, sycl::modf(x, out), std::modf(x, &out)) ROW(0, (sycl::modf(x, out), *out), std::trunc(x)) \
  ROW(0, sycl::frexp(x, whole), std::frexp(x, &whole)) \
  ROW(0, (sycl::frexp(x, whole), sycl::isfinite(x) ? *whole : 0), (std::frexp(x, &whole), std::isfinite(x) ? whole : 0)) \
  ROW(0, sycl::fract(x, out), std::isinf(x) ? 0 : std::min<Exact>(x - std::floor(x), next(T(1), T(0)))) \
  ROW(4, (sycl::sincos(x, out), *out), std::cos(x)) \
  ROW(0, sycl::isfinite(x) && x != 0 ? sycl::ilogb(x) : 0, std::isfinite(x) && x != 0 ? std::ilogb(x) : 0) \
  ROW(0, sycl::isnan(sycl::remquo(x, y, whole)) ? 0 : *whole % 128, quotientBits(x, y)) \
  ROW(0, (sycl::lgamma_r(T(n - 0.5f), whole), *whole), n > 0 || n % 2 ? 1 : -1) \
  ROW(2, sycl::degrees(x), x * 180 / kPi) ROW(2, sycl::radians(x), x * kPi / 180) \
  ROW(0, sycl::sign(x), (x > 0) - (x < 0)) ROW(0, sycl::step(y, x), !(x < y)) \
  ROW(4, sycl::isnan(x + y) ? T(0) : sycl::length(sycl::vec<T, 2>(x, y)), std::isnan(x + y) ? 0 : std::hypot(x, y))
// clang-format on

template <class T>
using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class T> T next(T x, T y) {
  if (x != x || y != y || x == y)
    return x != x ? x : y;
  const auto bits = sycl::bit_cast<Bits<T>>(x);
  if (x == 0)
    return y > 0 ? sycl::bit_cast<T>(Bits<T>(1)) : -sycl::bit_cast<T>(Bits<T>(1));
  return sycl::bit_cast<T>(Bits<T>((x < y) == (x > 0) ? bits + 1 : bits - 1));
}

// A half converts only by way of float.
template <class T> using Wide = std::conditional_t<sizeof(T) == 2, float, T>;

template <class T> Exact errorInUlp(T found, Exact exact) {
  using Limits = std::numeric_limits<T>;
  const Exact value = Wide<T>(found);
  if (std::isnan(exact) || std::isnan(value))
    return std::isnan(exact) == std::isnan(value) ? 0 : INFINITY;
  // Infinity counts as the next power of two.
  const Exact top = std::ldexp(Exact(1), Limits::max_exponent), wanted = std::clamp(exact, -top, top);
  const int exponent =
      std::clamp(wanted == 0 ? INT_MIN : std::ilogb(wanted), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return std::ldexp(std::abs(std::clamp(value, -top, top) - wanted), Limits::digits - 1 - exponent);
}

// Special values in every pairing, then ordinary numbers, then any bits at all.
template <class T> std::vector<T> operands(bool second) {
  const std::vector<T> special{0.f,
                               -0.f,
                               1.f,
                               -1.f,
                               0.5f,
                               -2.5f,
                               3.f,
                               INFINITY,
                               -INFINITY,
                               NAN,
                               std::numeric_limits<T>::max(),
                               next(T(0), T(1))};
  std::vector<T> values;
  for (T one : special)
    for (T other : special) values.push_back(second ? other : one);
  std::mt19937_64 random(second);
  for (int i = 0; i < (kSimulated ? 40 : 10'000); ++i) {
    values.push_back(Wide<T>(std::uniform_real_distribution<>(-1, 1)(random) * (i % 2 ? 1 : 30)));
    const T any = sycl::bit_cast<T>(Bits<T>(random()));
    values.push_back(any == any ? any : T(2));
  }
  return values;
}

template <class T> void accuracy(sycl::queue &q) {
  const auto xs = operands<T>(false), ys = operands<T>(true);
  const size_t count = xs.size();
#define COUNT(...) +1
  Memory<T> first(q, xs), second(q, ys), results(q, count * (0 FUNCTIONS(COUNT)));
  q.parallel_for(count, [=, xs = first.get(), ys = second.get(), results = results.get()](size_t i) {
    const T x = xs[i], y = ys[i];
    const int n = int(i % 13) - 6;
    T outCell, *result = results + i;
    int wholeCell;
    const auto out = syclex::static_address_cast<sycl::access::address_space::private_space>(&outCell);
    const auto whole = syclex::static_address_cast<sycl::access::address_space::private_space>(&wholeCell);
#define RUN(ulp, device, host) *result = T(device), result += count;
    FUNCTIONS(RUN)
  });
  const std::vector<T> found = results.read();
  std::string failures;
  size_t start = 0;
  auto check = [&](const char *name, double limit, const std::function<Exact(Exact, Exact, int)> &reference) {
    for (size_t i = 0; i < count; ++i) {
      const int n = int(i % 13) - 6;
      const Exact x = Wide<T>(xs[i]), y = Wide<T>(ys[i]), exact = reference(x, y, n);
      if (errorInUlp(found[start + i], exact) > std::max(limit, 0.501)) {
        failures += text(name, " of ", x, ", ", y, ", ", n, " is ", Wide<T>(found[start + i]), ", not ", exact, "; ");
        break;
      }
    }
    start += count;
  };
  Exact out;
  int whole;
#define COMPARE(ulp, device, host) check(#device, ulp, [&](Exact x, Exact y, int n) -> Exact { return host; });
  FUNCTIONS(COMPARE)
  CHECK(failures.empty(), failures);
}

// The host's own mad_sat is wrong for 64 bits.
template <class T> T madSat(T x, T y, T z) {
#ifdef __SYCL_DEVICE_ONLY__
  return sycl::mad_sat(x, y, z);
#else
  using Wider = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  return T(std::clamp<Wider>(Wider(x) * y + z, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
#endif
}

// Each integer built-in, on the device and through SYCL's own host functions.
template <class T> void integers(sycl::queue &q) {
  using Limits = std::numeric_limits<T>;
  auto all = [](T x, T y, T z) {
    return std::array<T, 16>{T(sycl::abs_diff(T(x / 2), T(y / 2))),
                             sycl::add_sat(x, y),
                             sycl::sub_sat(x, y),
                             sycl::hadd(x, y),
                             sycl::rhadd(x, y),
                             sycl::clamp(x, sycl::min(y, z), sycl::max(y, z)),
                             sycl::clz(x),
                             sycl::ctz(x),
                             sycl::popcount(x),
                             sycl::mul_hi(x, y),
                             madSat(x, y, z),
                             sycl::rotate(x, y),
                             sycl::bitselect(x, y, z),
                             T(x > y ? x - T(y < 0 ? 0 : y) : 0),
                             T(x % (y / 2 | 2)),
                             T(sycl::abs(T(x | 1)))};
  };
  std::vector<T> values{0, 1, T(-1), 2, 37, Limits::max(), Limits::min(), T(Limits::max() / 3), T(0x9E3779B97F4A7C15)};
  const size_t size = values.size();
  Memory<T> inputs(q, values), results(q, size * size * size * 16);
  q.parallel_for(size * size * size, [=, in = inputs.get(), results = results.get()](size_t i) {
    const auto each = all(in[i % size], in[i / size % size], in[i / size / size]);
    for (size_t k = 0; k < 16; ++k) results[i * 16 + k] = each[k];
  });
  auto expected = [&](size_t at) {
    return all(values[at / 16 % size], values[at / 16 / size % size], values[at / 16 / size / size])[at % 16];
  };
  checkEach(results.read(), expected, "sixteen functions");
}

void roundedConversions(sycl::queue &q) {
  using sycl::rounding_mode;
  Memory<double> cells(q, std::vector<double>{2.5, -2.5, 1 + 0x1p-30, 0, 0, 0, 0, 0, 0});
  q.single_task([cells = cells.get()] {
    const sycl::float2 halves(cells[0], cells[1]);
    const sycl::vec<double, 1> close(cells[2]);
    const auto even = halves.convert<int, rounding_mode::rte>(), down = halves.convert<int, rounding_mode::rtn>();
    const double results[] = {double(even[0]),
                              double(even[1]),
                              double(down[0]),
                              double(down[1]),
                              close.convert<float, rounding_mode::rtp>()[0],
                              close.convert<float, rounding_mode::rtz>()[0]};
    for (int i = 0; i < 6; ++i) cells[3 + i] = results[i];
  });
  checkEqual(cells.read(), {2.5, -2.5, 1 + 0x1p-30, 2, -2, 2, -3, 1 + 0x1p-23, 1}, "conversions");
}

void vectorsAndFastForms(sycl::queue &q) {
  Memory<float> cells(q, std::vector<float>{3, 4, 12, 0.5f, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  q.single_task([cells = cells.get()] {
    const sycl::float3 v(cells[0], cells[1], cells[2]), w(cells[3], 1, 2);
    const float x = cells[3];
    namespace native = sycl::native;
    const float results[] = {sycl::dot(v, w),          sycl::cross(v, w).y() + 1,
                             sycl::normalize(v).z(),   sycl::fast_length(v),
                             sycl::distance(v, v * 3), sycl::smoothstep(0.f, 2.f, x),
                             sycl::mix(v, w, x).z(),   native::exp(x),
                             native::log10(x),         native::tan(x),
                             native::powr(v.x(), x),   sycl::half_precision::recip(v.y())};
    for (int i = 0; i < 12; ++i) cells[4 + i] = results[i];
  });
  const std::vector<float> found = cells.read();
  const double wanted[] = {
      29.5, 1, 12.0 / 13, 13, 26, 0.15625, 7, std::exp(0.5), std::log10(0.5), std::tan(0.5), std::sqrt(3.0), 0.25};
  for (int i = 0; i < 12; ++i) CHECK(std::abs(found[4 + i] / wanted[i] - 1) < 1e-3, "result ", i, " is ", found[4 + i]);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"half_accuracy", accuracy<sycl::half>},
                      {"float_accuracy", accuracy<float>},
                      {"double_accuracy", accuracy<double>},
                      {"signed_bytes", integers<int8_t>},
                      {"unsigned_shorts", integers<uint16_t>},
                      {"signed_ints", integers<int32_t>},
                      {"signed_longs", integers<int64_t>},
                      {"unsigned_longs", integers<uint64_t>},
                      {"rounded_conversions", roundedConversions},
                      {"vectors_and_fast_forms", vectorsAndFastForms},
                  });
}
