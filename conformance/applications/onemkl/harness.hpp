// Runs seeded calls on one device, and either saves all that they leave in memory or compares it with what was saved.
#pragma once
#include <oneapi/mkl/blas.hpp>
#include <oneapi/mkl/dft.hpp>
#include <oneapi/mkl/lapack.hpp>

#include <cstdio>
#include <fstream>
#include <random>

namespace mkl = oneapi::mkl;
using Wide = std::complex<double>;
using Values = std::vector<Wide>;

inline sycl::queue *queue;
// The uploads that the next call must follow.
inline std::vector<sycl::event> uploads;
inline std::mt19937 generator;
inline std::vector<Wide> results;
inline double tolerance;

inline long upTo(long most) { return generator() % (most + 1); }
template <class T> T oneOf(std::initializer_list<T> choices) { return choices.begin()[upTo(choices.size() - 1)]; }
// Mostly small, now and then empty, and now and then more than one tile of a real library's kernel.
inline long extent() { return upTo(9) == 0 ? 0 : upTo(11) == 0 ? 64 + upTo(9) : 1 + upTo(15); }

template <class T> constexpr bool isComplex = false;
template <class T> constexpr bool isComplex<std::complex<T>> = true;
template <class T> using Real = decltype(std::abs(T()));

template <class T> T narrow(Wide value) {
  if constexpr (isComplex<T>) return T(value);
  else if constexpr (std::is_arithmetic_v<T>) return T(value.real());
  else return T(float(value.real()));
}

template <class T> Wide widen(T value) {
  if constexpr (isComplex<T> || std::is_arithmetic_v<T>) return Wide(value);
  else return float(value);
}

template <class T> T any() {
  auto part = [] { return std::is_integral_v<T> ? upTo(255) - 128.0 : generator() / 0x1p31 - 1; };
  return narrow<T>(Wide{part(), part()});
}

template <class T> double toleranceOf() {
  if constexpr (std::is_integral_v<T>) return 0;
  else
    return std::is_same_v<T, mkl::bfloat16>      ? 2e-2
           : sizeof(T) == 2                      ? 2e-3
           : sizeof(T) / (1 + isComplex<T>) == 4 ? 5e-5
                                                 : 1e-12;
}

// Random numbers on the device, which start at an address that has only their own alignment.
template <class T> struct Array {
  std::vector<T> host;
  T *base = nullptr, *device = nullptr;

  explicit Array(long size) : host(size + 1) { std::generate(host.begin(), host.end(), any<T>); }
  Array(const Array &) = delete;
  ~Array() { queue->wait(), sycl::free(base, *queue); }

  operator T *() {
    if (!base) {
      device = (base = sycl::malloc_device<T>(host.size() + 1, *queue)) + generator() % 2;
      uploads.push_back(queue->copy(host.data(), device, host.size()));
    }
    return device;
  }
  void fetch(sycl::event done) { queue->copy(device, host.data(), host.size(), done).wait(); }
  // All of it is compared, the gaps too.
  void keep(sycl::event done) {
    fetch(done);
    tolerance = std::max(tolerance, toleranceOf<T>());
    for (T value : host) results.push_back(widen(value));
  }
};

// A batch of column-major matrices, with gaps between their columns and between each other.
template <class T> struct Matrices : Array<T> {
  long rows, columns, count, ld, stride;

  Matrices(long rows, long columns, long count = 1)
      : Matrices(rows, columns, count, std::max(1L, rows + upTo(2)), upTo(3) + 1) {}
  Matrices(long rows, long columns, long count, long ld, long gap)
      : Array<T>((ld * columns + gap) * count), rows(rows), columns(columns), count(count), ld(ld),
        stride(ld * columns + gap) {}

  T &at(long row, long column, long index = 0) { return this->host[row + column * ld + index * stride]; }
  // Well conditioned, and with pivots that no rounding can change.
  void strengthen(bool shuffles = false) {
    for (long index = 0, order = std::min(rows, columns); index < count; index++)
      for (long i = 0, shift = shuffles ? upTo(rows) : 0; i < order; i++)
        at((i + shift) % rows, i, index) = T(2 * order + 3);
  }
};

inline void keepException(std::function<sycl::event()> call) {
  try {
    call().wait();
    results.push_back(0);
  } catch (const mkl::lapack::batch_error &error) {
    results.insert(results.end(), {1, double(error.info())});
    for (long id : error.ids()) results.push_back(id);
    for (const std::exception_ptr &held : error.exceptions())
      keepException([&]() -> sycl::event { std::rethrow_exception(held); });
  } catch (const mkl::lapack::exception &error) {
    results.insert(results.end(), {2, double(error.info()), double(*error.what() != 0)});
  } catch (const mkl::invalid_argument &) {
    results.push_back(3);
  }
}

struct Reference {
  std::fstream file;
  bool isWritten;
  std::string filter;
  int passed = 0, failed = 0;
};
inline Reference reference;

inline void run(const char *name, int seeds, void (*body)()) {
  for (int seed = 0; seed < seeds; seed++) {
    generator.seed(std::hash<std::string>()(name) + seed);
    results.clear(), uploads.clear(), tolerance = 0;
    bool isChosen = std::string(name).starts_with(reference.filter);
    std::string problem;
    try {
      if (isChosen) body();
    } catch (const std::exception &error) {
      problem = error.what();
    }
    Values expected = results;
    size_t count = expected.size();
    auto transfer = [](void *data, size_t size) {
      reference.isWritten ? void(reference.file.write(static_cast<char *>(data), size))
                          : void(reference.file.read(static_cast<char *>(data), size));
    };
    transfer(&count, sizeof count), expected.resize(count), transfer(expected.data(), count * sizeof(Wide));
    if (!isChosen) continue;

    double largest = 1;
    for (Wide value : expected) largest = std::max(largest, std::abs(value));
    if (problem.empty() && (!reference.file || !count || count != results.size()))
      problem = "another number of results";
    for (size_t i = 0; i < count && problem.empty(); i++)
      if (!(std::abs(results[i] - expected[i]) <= tolerance * largest))
        problem = "result " + std::to_string(i) + " of " + std::to_string(count) + " is " +
                  std::to_string(results[i].real()) + ", not " + std::to_string(expected[i].real());
    if (!problem.empty()) printf("%s, seed %d: %s\n", name, seed, problem.c_str()), fflush(stdout);
    (problem.empty() ? reference.passed : reference.failed)++;
  }
}
