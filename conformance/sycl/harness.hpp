// What every test program shares. Usage: PROGRAM [--list | CASE...]; with no argument, every case runs.
// Each case gets a new in-order queue and prints "NAME<TAB>ok", "NAME<TAB>skipped: why" or "NAME<TAB>FAILED: why".
#pragma once

#include "memory.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <string>

// A case that hangs is ended by SIGALRM; the runner reports it and carries on with the next.
constexpr unsigned kCaseSeconds = 40;

struct Case {
  std::string name;
  void (*body)(sycl::queue &);
};

struct Skipped {
  std::string why;
};

inline void skipUnless(bool able, const std::string &why) {
  if (!able)
    throw Skipped{why};
}

// The runner sets this for a test driver that interprets kernels, and so is too slow for large problems.
inline const bool kSimulated = std::getenv("UROX_TEST_SIMULATED");

template <class... Parts> std::string text(const Parts &...parts) {
  std::ostringstream joined;
  static_cast<void>((joined << ... << parts));
  return joined.str();
}

// CHECK(condition, further values for the message...)
#define CHECK(condition, ...)                                                                                          \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      throw std::runtime_error(text("line ", __LINE__, ": " #condition " " __VA_OPT__(, ) __VA_ARGS__));               \
  } while (false)

template <class T>
void checkEqual(const std::vector<T> &found, const std::vector<T> &expected, const std::string &what) {
  CHECK(found.size() == expected.size(), what);
  auto [wrong, right] = std::mismatch(found.begin(), found.end(), expected.begin());
  if (wrong != found.end())
    throw std::runtime_error(
        text(what, ": item ", wrong - found.begin(), " of ", found.size(), " is ", +*wrong, ", not ", +*right));
}

// Checks that item i is expected(i).
template <class T, class Expected>
void checkEach(const std::vector<T> &found, Expected expected, const std::string &what) {
  std::vector<T> wanted(found.size());
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = expected(i);
  checkEqual(found, wanted, what);
}

template <class Action> bool throwsError(sycl::errc code, Action action) {
  try {
    action();
  } catch (const sycl::exception &error) {
    if (error.code() != code)
      throw;
    return true;
  }
  return false;
}

using Bytes = std::vector<unsigned char>;

// Values that do not repeat at any short or power-of-two distance.
template <class T = unsigned char> std::vector<T> noise(size_t count, unsigned seed) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = T((i * i + i + seed * 7919ull) * 0x9E3779B97F4A7C15ull >> 40);
  return values;
}

inline bool isCuda(const sycl::queue &q) { return q.get_backend() == sycl::backend::ext_oneapi_cuda; }

inline const char *kindName(sycl::usm::alloc kind) {
  return kind == kDevice ? "device" : kind == kHost ? "host" : kind == kShared ? "shared" : "pageable";
}

inline std::vector<sycl::usm::alloc> usmKinds(const sycl::queue &q) {
  std::vector kinds{kDevice, kHost};
  if (q.get_device().has(sycl::aspect::usm_shared_allocations))
    kinds.push_back(kShared);
  return kinds;
}

// Keeps the device busy for some milliseconds and then adds `amount` to *value: a command that should wait for this
// one, and does not, sees the old value.
struct SlowAdd {
  int *value;
  int amount;
  int rounds = kSimulated ? 20'000 : 200'000;
  void operator()() const {
    volatile unsigned state = 1;
    for (int i = 0; i < rounds; ++i) state = state * 1664525 + 1013904223;
    *value += amount;
  }
};

struct ChildResult {
  int status;
  std::string output;
};

// Runs the case "child.NAME" of this program in a process of its own, for what happens at exit or spoils a context.
inline ChildResult runChild(const std::string &name) {
  FILE *pipe = popen(text("exec /proc/", getpid(), "/exe child.", name, " 2>&1").c_str(), "r");
  CHECK(pipe);
  std::string output;
  for (int c; (c = std::fgetc(pipe)) != EOF;) output += char(c);
  return {pclose(pipe), output};
}

inline int runCases(int argc, char **argv, const std::vector<Case> &cases) {
  std::vector<std::string> names(argv + 1, argv + argc);
  const bool list = names == std::vector<std::string>{"--list"};
  if (names.empty() || list) {
    names.clear();
    for (const Case &each : cases)
      if (!each.name.starts_with("child."))
        names.push_back(each.name);
  }
  if (list) {
    for (const std::string &name : names) std::puts(name.c_str());
    return 0;
  }

  alarm(kCaseSeconds);
  const sycl::queue first = announcedQueue();
  int status = 0;
  for (const std::string &name : names) {
    alarm(kCaseSeconds);
    std::string outcome = "ok";
    try {
      auto found = std::find_if(cases.begin(), cases.end(), [&](const Case &each) { return each.name == name; });
      CHECK(found != cases.end(), "no such case; --list shows them");
      sycl::queue q = queueBeside(first, kInOrder);
      found->body(q);
    } catch (const Skipped &skipped) {
      outcome = "skipped: " + skipped.why;
    } catch (const std::exception &error) {
      outcome = text("FAILED: ", error.what());
      std::replace(outcome.begin(), outcome.end(), '\n', ' ');
      status = 1;
    }
    std::printf("%s\t%s\n", name.c_str(), outcome.c_str());
    std::fflush(stdout);
  }
  return status;
}
