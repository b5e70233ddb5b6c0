// What every benchmark shares. Usage: PROGRAM [--samples N] [PREFIX...], to run the rows whose names start so.
// A row prints "NAME<TAB>median microseconds per operation", or "NAME<TAB>FAILED: why" and the program exits with 1.
#pragma once

#include "../sycl/loaded_libraries.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

inline int samples = 9;
inline int status = 0;
inline std::vector<std::string> prefixes;

inline void readArguments(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    if (argv[i] == std::string("--samples") && i + 1 < argc)
      samples = std::max(1, std::atoi(argv[++i]));
    else
      prefixes.push_back(argv[i]);
  }
}

// How often a row calls its body: once to warm up, then once for each sample.
inline int runs() { return samples + 1; }

inline bool startsWith(const std::string &text, const std::string &prefix) {
  return strncasecmp(text.c_str(), prefix.c_str(), prefix.size()) == 0;
}

// Whether any row that starts with `group` may run, so that costly set-up can be left out.
inline bool wanted(const std::string &group) {
  return prefixes.empty() || std::any_of(prefixes.begin(), prefixes.end(), [&](const std::string &prefix) {
           return startsWith(group, prefix) || startsWith(prefix, group);
         });
}

inline void report(const std::string &name, double microseconds) {
  std::printf("%s\t%.4f\n", name.c_str(), microseconds);
  std::fflush(stdout);
}

inline double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Times `body`, which performs `operations` operations; `check` then says whether its result is right.
template <class Body, class Check>
void row(const std::string &name, int operations, Body body, Check check, int mostSamples = samples) {
  using Clock = std::chrono::steady_clock;
  auto selects = [&](const std::string &prefix) { return startsWith(name, prefix); };
  if (!prefixes.empty() && std::none_of(prefixes.begin(), prefixes.end(), selects))
    return;
  try {
    body();
    std::vector<double> times(std::min(samples, mostSamples));
    for (double &time : times) {
      auto start = Clock::now();
      body();
      time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
    if (!check())
      throw std::runtime_error("wrong result");
    report(name, median(times) / operations);
  } catch (const std::exception &error) {
    std::printf("%s\tFAILED: %s\n", name.c_str(), error.what());
    std::fflush(stdout);
    status = 1;
  }
}

} // namespace bench
