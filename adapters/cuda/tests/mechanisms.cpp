// What the adapter asks of the driver, which results alone do not show. It runs on the fake CUDA driver.
// Usage: mechanisms CASE. Prints "ok", or the check that failed.
#include "../../../conformance/bench/ur_session.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <sched.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <utility>

extern "C" {
uint64_t uroxFakeCalls(const char *);
uint64_t uroxFakeLiveObjects(const char *);
uint64_t uroxFakeContextsCreated(int);
uint64_t uroxFakeDeviceBytes(int);
uint64_t uroxFakePinnedBytes();
uint64_t uroxFakeKernelsRun();
uint64_t uroxFakeEdgesAtStart();
void uroxFakeAdvanceClock(uint64_t);
bool uroxFakeFail(const char *);
int cuCtxSynchronize();
int cuModuleLoadData(ur_native_handle_t *, const void *);
int cuModuleGetFunction(ur_native_handle_t *, ur_native_handle_t, const char *);
void *__libc_malloc(size_t);
void *__libc_realloc(void *, size_t);

thread_local long allocations;
// Makes the next allocation raise a signal, which is a way to be interrupted in the middle of a call.
thread_local bool raisesInMalloc;
void *malloc(size_t size) {
  if (std::exchange(raisesInMalloc, false))
    raise(SIGINT);
  return ++allocations, __libc_malloc(size);
}
void *realloc(void *old, size_t size) { return ++allocations, __libc_realloc(old, size); }

// Makes every thread seem free to run on eight cores, and keeps it where it is.
bool hidesConfinement;
int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cores) {
  std::memset(cores, 0, size);
  if (hidesConfinement)
    return std::memset(cores, 0xff, 1), 0;
  return syscall(SYS_sched_getaffinity, thread, size, cores) < 0 ? -1 : 0;
}
int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *cores) {
  return hidesConfinement ? 0 : syscall(SYS_sched_setaffinity, thread, size, cores);
}
}

#define EXPECT(condition)                                                                                              \
  if (!(condition))                                                                                                    \
  throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

// Workers stay away while the machine has no free core, so a case that needs one keeps trying for this long.
bool mayTryAgain() {
  static const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(150);
  return std::chrono::steady_clock::now() < deadline;
}

constexpr size_t MiB = 1 << 20;

struct Counting : Session {
  void *counter = allocate(4);
  unsigned launched = 0;

  Counting() : Session(UR_BACKEND_CUDA) {
    loadKernel(kIncrementPtx, "increment");
    OK(urEnqueueUSMMemcpy(queue, true, counter, &launched, 4, 0, nullptr, nullptr));
  }

  void *allocate(size_t size) {
    void *memory;
    OK(urUSMDeviceAlloc(context, device, nullptr, nullptr, size, &memory));
    return memory;
  }

  void burst(int length) {
    for (int i = 0; i < length; ++i, ++launched) {
      ur_event_handle_t event;
      launch(counter, &event);
      OK(urEventRelease(event));
    }
  }

  void expectAllRan() {
    unsigned value = 0;
    OK(urEnqueueUSMMemcpy(queue, true, &value, counter, 4, 0, nullptr, nullptr));
    EXPECT(value == launched);
  }

  template <class Condition> void burstUntil(Condition condition) {
    while (!condition()) {
      EXPECT(mayTryAgain());
      burst(1000);
    }
  }

  std::string lastError() {
    ur_adapter_handle_t adapter;
    const char *text;
    int32_t number;
    OK(urAdapterGet(1, &adapter, nullptr));
    OK(urAdapterGetLastError(adapter, &text, &number));
    return text;
  }
};

uint64_t submissions() { return uroxFakeCalls("cuLaunchKernel") + uroxFakeCalls("cuGraphLaunch"); }
bool batchesWereMade() { return uroxFakeKernelsRun() > submissions() + 100; }

void sparseLaunchesAreDirect() {
  Counting s;
  const auto records = uroxFakeCalls("cuEventRecord");
  for (int i = 1; i <= 200; ++i) {
    s.burst(1);
    EXPECT(submissions() == s.launched);
    OK(urQueueFinish(s.queue));
  }
  EXPECT(uroxFakeCalls("cuEventRecord") == records);
}

// Launches the kernel on ranges of 1 to `shapes` items, 50 times each, and waits every time.
void repeatShapes(Counting &s, size_t shapes) {
  const size_t one = 1;
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, s.counter));
  for (size_t items = 1; items <= shapes; ++items)
    for (int i = 0; i < 50; ++i) {
      OK(urEnqueueKernelLaunch(s.queue, s.kernel, 1, nullptr, &items, &one, 0, nullptr, 0, nullptr, nullptr));
      OK(urQueueFinish(s.queue));
    }
}

void aRepeatedLaunchGetsAGraphUntilItIsForgotten() {
  Counting s;
  repeatShapes(s, 1);
  EXPECT(uroxFakeLiveObjects("graph-exec") == 1 && uroxFakeCalls("cuGraphLaunch") > 20);
  repeatShapes(s, 1000);
  EXPECT(uroxFakeLiveObjects("graph-exec") < 100 && uroxFakeCalls("cuGraphLaunch") > 20000);
}

void aRepeatedLaunchGetsNoGraph() {
  Counting s;
  repeatShapes(s, 1);
  EXPECT(uroxFakeCalls("cuGraphLaunch") == 0);
}

// Its owner may unload the module unseen, and the next one's function may get the same handle.
void aBorrowedFunctionGetsNoGraph() {
  Counting s;
  ur_native_handle_t module, function;
  OK(cuModuleLoadData(&module, kIncrementPtx.data()));
  OK(cuModuleGetFunction(&function, module, "increment"));
  OK(urKernelCreateWithNativeHandle(function, s.context, nullptr, nullptr, &s.kernel));
  repeatShapes(s, 1);
  EXPECT(uroxFakeKernelsRun() == 50 && uroxFakeLiveObjects("graph-exec") == 0);
}

void releaseAndExpectNothingLeft(Counting &s) {
  OK(urUSMFree(s.context, s.counter));
  OK(urKernelRelease(s.kernel));
  OK(urProgramRelease(s.program));
  OK(urQueueRelease(s.queue));
  OK(urContextRelease(s.context));
  for (auto kind : {"stream", "event", "module", "link", "graph", "graph-exec", "device-memory", "host-memory"})
    for (int wait = 0; uroxFakeLiveObjects(kind); ++wait, usleep(1000)) // A helper lets go of its channel last.
      EXPECT(wait < 10000);
}

void burstsBecomeGraphsAndLeaveNothingBehind() {
  Counting s;
  s.burstUntil(batchesWereMade);
  s.expectAllRan();
  releaseAndExpectNothingLeft(s);
}

void smallCopiesAndFillsJoinTheBatch() {
  Counting s;
  char *scratch = static_cast<char *>(s.allocate(64));
  auto separateCalls = [] { return uroxFakeCalls("cuMemcpyAsync") + uroxFakeCalls("cuMemsetD32Async"); };
  // One that no launch follows in its batch is left to the copy engines.
  for (uint64_t before = separateCalls() - 60; separateCalls() - before > 30;) {
    EXPECT(mayTryAgain());
    before = separateCalls();
    for (int i = 0; i < 20; ++i) {
      s.burst(1);
      OK(urEnqueueUSMFill(s.queue, scratch, 4, &i, 16, 0, nullptr, nullptr));
      OK(urEnqueueUSMMemcpy(s.queue, false, scratch + 16, &s.launched, 4, 0, nullptr, nullptr));
      OK(urEnqueueUSMMemcpy(s.queue, false, scratch + 32, scratch, 20, 0, nullptr, nullptr));
    }
    OK(urQueueFlush(s.queue));
  }
  unsigned found[5];
  OK(urEnqueueUSMMemcpy(s.queue, true, found, scratch + 32, 20, 0, nullptr, nullptr));
  EXPECT(found[0] == 19 && found[3] == 19 && found[4] == s.launched);
}

void aRefusedGraphFallsBackToLaunches() {
  Counting s;
  uroxFakeFail("cuGraphLaunch:2");
  s.burstUntil([] { return uroxFakeCalls("cuGraphLaunch") > 1; });
  s.expectAllRan();
}

void aDeferredFailureReachesTheNextWait() {
  Counting s;
  s.burstUntil(batchesWereMade);
  const size_t one = 1;
  // Either the call or the wait must fail. The second happens only while a worker attends.
  while (true) {
    EXPECT(mayTryAgain());
    uroxFakeFail("");
    s.burst(500);
    OK(urQueueFlush(s.queue));
    uroxFakeFail("cuLaunchKernel:701,cuGraphLaunch:701");
    const auto call = urEnqueueKernelLaunch(s.queue, s.kernel, 1, nullptr, &one, &one, 0, nullptr, 0, nullptr, nullptr);
    const auto wait = urQueueFinish(s.queue);
    EXPECT(call + wait == UR_RESULT_ERROR_OUT_OF_RESOURCES);
    EXPECT(s.lastError().find("increment") != std::string::npos);
    if (wait)
      break;
  }
  s.expectAllRan();
}

// Each launch must be with the driver when its call returns.
void launchesStayDirect(Counting &s) {
  for (int i = 0; i < 20000; ++i) {
    s.burst(1);
    EXPECT(submissions() == s.launched);
  }
}

void anExposedStreamGetsEachCommandAtOnce() {
  Counting s;
  ur_native_handle_t stream;
  OK(urQueueGetNativeHandle(s.queue, nullptr, &stream));
  launchesStayDirect(s);
  EXPECT(uroxFakeCalls("cuGraphLaunch") == 0);
}

void confineToOneCore() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);
}

void oneCoreGetsNoHelper() {
  confineToOneCore();
  Counting s;
  launchesStayDirect(s);
}

#ifdef MIXED
void aNativeDeviceWaitCoversEveryLaunch() {
  Counting s;
  launchesStayDirect(s);
  OK(cuCtxSynchronize());
  EXPECT(uroxFakeKernelsRun() == s.launched);
}
#endif

auto loadNativeWait() {
  void *library = dlopen(getenv("NATIVE_LIBRARY"), RTLD_NOW);
  EXPECT(library);
  return reinterpret_cast<int (*)()>(dlsym(library, "nativeWait"));
}

void aLibrarysDeviceWaitCoversEveryLaunch() {
  const auto wait = loadNativeWait();
  Counting s;
  launchesStayDirect(s);
  OK(wait());
  EXPECT(uroxFakeKernelsRun() == s.launched);
}

// The launches go on while the library is loaded, so the helper may never have a pause in which to leave.
void aLibraryThatIsLoadedLaterEndsTheBatching() {
  Counting s;
  s.burstUntil(batchesWereMade);
  std::atomic<bool> isLoaded;
  std::thread([&] { loadNativeWait(), isLoaded = true; }).detach();
  s.burstUntil([&] { return isLoaded.load(); });
  for (int launches = 0, direct = 0; direct < 20000; ++launches) {
    EXPECT(launches < 500000);
    const auto before = submissions();
    s.burst(1);
    direct = submissions() == before + 1 ? direct + 1 : 0;
  }
}

void aLibraryThatOnlyWaitsForItselfKeepsTheBatching() {
  loadNativeWait();
  Counting s;
  s.burstUntil(batchesWereMade);
}

// cuda.h lets a copy within a device fail for pitches that are not from cuMemAllocPitch.
void rowsWhosePitchIsRefusedAreCopiedOneByOne() {
  Counting s;
  char *memory = static_cast<char *>(s.allocate(32)), found[9] = {};
  OK(urEnqueueUSMMemcpy(s.queue, true, memory, "ab..cd..ef......--------", 24, 0, nullptr, nullptr));
  uroxFakeFail("cuMemcpy2DAsync:1");
  OK(urEnqueueUSMMemcpy2D(s.queue, false, memory + 16, 3, memory, 4, 2, 3, 0, nullptr, nullptr));
  OK(urEnqueueUSMMemcpy(s.queue, true, found, memory + 16, 8, 0, nullptr, nullptr));
  EXPECT(found == std::string("ab-cd-ef"));
}

// Run with a driver that does nothing, and so allocates nothing itself.
void aLaunchDoesNotAllocate() {
  Counting s;
  EXPECT(allocations > 0);
  // A few launches are timed, until the kernel has proved too short to be specialized.
  for (long before = 0, bursts = 0; std::exchange(before, allocations) != allocations; ++bursts) {
    EXPECT(bursts < 10);
    s.burst(10000);
  }
}

void onlyTheGpuInUseGetsAContext() {
  Session s(UR_BACKEND_CUDA);
  ur_platform_handle_t platform;
  ur_device_handle_t both[2];
  char name[256];
  OK(urDeviceGetInfo(s.device, UR_DEVICE_INFO_PLATFORM, sizeof platform, &platform, nullptr));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, both, nullptr));
  OK(urDeviceGetInfo(both[1], UR_DEVICE_INFO_NAME, sizeof name, name, nullptr));
  std::swap(both[0], both[1]); // The one in use comes last.
  OK(urContextCreate(2, both, nullptr, &s.context));
  OK(urQueueCreate(s.context, s.device, nullptr, &s.queue));
  EXPECT(uroxFakeContextsCreated(0) + uroxFakeContextsCreated(1) == 0);
  void *host;
  OK(urUSMHostAlloc(s.context, nullptr, nullptr, 4, &host));
  s.loadKernel(kIncrementPtx, "increment");
  s.launch(host, nullptr);
  OK(urQueueFinish(s.queue));
  EXPECT(uroxFakeContextsCreated(0) == 1 && uroxFakeContextsCreated(1) == 0);
}

// The driver fills such memory, but a kernel that touched it would lose the device.
void anotherGpusMemoryIsNotFilledByAKernel() {
  Counting s;
  ur_platform_handle_t platform;
  ur_device_handle_t both[2];
  ur_context_handle_t other;
  ur_exp_command_buffer_handle_t commands;
  const ur_exp_command_buffer_desc_t inOrder{UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, nullptr, false, true, false};
  char *memory, found[13] = {};
  OK(urDeviceGetInfo(s.device, UR_DEVICE_INFO_PLATFORM, sizeof platform, &platform, nullptr));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, both, nullptr));
  OK(urContextCreate(1, &both[1], nullptr, &other));
  OK(urUSMDeviceAlloc(other, both[1], nullptr, nullptr, 12, reinterpret_cast<void **>(&memory)));
  OK(urEnqueueUSMFill(s.queue, memory, 3, "abc", 12, 0, nullptr, nullptr));
  OK(urCommandBufferCreateExp(s.context, s.device, &inOrder, &commands));
  for (char *place : {memory, memory + 10})
    OK(urCommandBufferAppendUSMFillExp(commands, place, "-", 1, 2, 0, nullptr, 0, nullptr, nullptr, nullptr, nullptr));
  OK(urCommandBufferFinalizeExp(commands));
  OK(urEnqueueCommandBufferExp(s.queue, commands, 0, nullptr, nullptr));
  OK(urEnqueueUSMMemcpy(s.queue, true, found, memory, 12, 0, nullptr, nullptr));
  EXPECT(found == std::string("--cabcabca--"));
}

// The device has 1 GiB, so the pool keeps 32 MiB.
void thePoolIsReusedCappedAndGivenBack() {
  Counting s;
  auto freeMemory = [&] {
    uint64_t bytes;
    OK(urDeviceGetInfo(s.device, UR_DEVICE_INFO_GLOBAL_MEM_FREE, sizeof bytes, &bytes, nullptr));
    return bytes;
  };
  const uint64_t atStart = freeMemory(), calls = uroxFakeCalls("cuMemAlloc");
  for (int i = 0; i < 100; ++i) OK(urUSMFree(s.context, s.allocate(4 * MiB)));
  EXPECT(uroxFakeCalls("cuMemAlloc") == calls + 1);
  std::vector<void *> blocks(40);
  for (auto &block : blocks) block = s.allocate(4 * MiB);
  for (auto block : blocks) OK(urUSMFree(s.context, block));
  EXPECT(uroxFakeDeviceBytes(0) > 16 * MiB && uroxFakeDeviceBytes(0) < 33 * MiB);
  EXPECT(freeMemory() == atStart);
  s.allocate(atStart - 4 * MiB);
}

void largeCopiesAreStagedInLittleMemory() {
  Counting s;
  std::vector<unsigned> source((40 << 20) / 4 + 3), back(source.size());
  for (size_t i = 0; i < source.size(); ++i) source[i] = i * 2654435761u;
  void *memory = s.allocate(source.size() * 4);
  OK(urEnqueueUSMMemcpy(s.queue, false, memory, source.data(), source.size() * 4, 0, nullptr, nullptr));
  OK(urEnqueueUSMMemcpy(s.queue, true, back.data(), memory, source.size() * 4, 0, nullptr, nullptr));
  EXPECT(back == source);
  EXPECT(uroxFakeCalls("cuMemcpyAsync") > 20 && uroxFakePinnedBytes() > 0 && uroxFakePinnedBytes() < 32 << 20);
}

void timesStayFineInAnOldProcess() {
  Counting s;
  const ur_queue_properties_t profiled{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, UR_QUEUE_FLAG_PROFILING_ENABLE};
  OK(urQueueCreate(s.context, s.device, &profiled, &s.queue));
  uint64_t previousEnd = 0;
  for (int age = 0; age < 2; ++age) {
    for (int i = 0; i < 200; ++i) {
      ur_event_handle_t event;
      s.launch(s.counter, &event);
      uint64_t submit, start, end;
      OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_SUBMIT, 8, &submit, nullptr));
      OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_START, 8, &start, nullptr));
      OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_END, 8, &end, nullptr));
      EXPECT(submit <= start && previousEnd <= start && start < end);
      previousEnd = end;
    }
    uroxFakeAdvanceClock(10 * 3600'000'000'000);
    usleep(1'100'000); // The host's clock must show a pause too.
  }
  EXPECT(previousEnd > 10 * 3600'000'000'000);
}

void printCompilations() {
  Counting s;
  s.burst(1);
  s.expectAllRan();
  std::printf("compiled %s\n", uroxFakeCalls("cuLinkComplete") ? "some" : "none");
}

// Records `launches` increments in a row, with a copy and a fill of other memory among them.
ur_exp_command_buffer_handle_t recordIncrements(Counting &s, int launches) {
  const ur_exp_command_buffer_desc_t inOrder{UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, nullptr, false, true, false};
  ur_exp_command_buffer_handle_t commands;
  OK(urCommandBufferCreateExp(s.context, s.device, &inOrder, &commands));
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, s.counter));
  const size_t zero = 0, one = 1, half = 3 << 20;
  char *other = static_cast<char *>(s.allocate(2 * half));
  for (int i = 0; i < launches; ++i) {
    OK(urCommandBufferAppendKernelLaunchExp(commands, s.kernel, 1, &zero, &one, &one, 0, nullptr, 0, nullptr, 0,
                                            nullptr, nullptr, nullptr, nullptr));
    const size_t size = i == 0 ? half : 48;
    OK(urCommandBufferAppendUSMFillExp(commands, other, "abc", i % 2 ? 3 : 1, size, 0, nullptr, 0, nullptr, nullptr,
                                       nullptr, nullptr));
    OK(urCommandBufferAppendUSMMemcpyExp(commands, other + half, other, size, 0, nullptr, 0, nullptr, nullptr, nullptr,
                                         nullptr));
  }
  OK(urCommandBufferFinalizeExp(commands));
  return commands;
}

void aCommandBufferIsOneGraphAndNeedsNoEvent() {
  Counting s;
  auto commands = recordIncrements(s, 5);
  EXPECT(uroxFakeCalls("cuGraphAddKernelNode") == 13);
  const auto records = uroxFakeCalls("cuEventRecord");
  for (int i = 0; i < 3; ++i, s.launched += 5) OK(urEnqueueCommandBufferExp(s.queue, commands, 0, nullptr, nullptr));
  EXPECT(uroxFakeCalls("cuGraphLaunch") == 3 && uroxFakeCalls("cuLaunchKernel") == 0);
  EXPECT(uroxFakeCalls("cuEventRecord") == records);
  OK(urCommandBufferReleaseExp(commands));
  s.expectAllRan();
  OK(urQueueFinish(s.queue));
  EXPECT(uroxFakeLiveObjects("graph") == 0 && uroxFakeLiveObjects("graph-exec") == 0);
}

void aCopyThatAGraphRefusesRunsBetweenTwo() {
  Counting s;
  uroxFakeFail("cuGraphAddMemcpyNode:1");
  auto commands = recordIncrements(s, 5);
  const auto copies = uroxFakeCalls("cuMemcpyAsync");
  OK(urEnqueueCommandBufferExp(s.queue, commands, 0, nullptr, nullptr));
  EXPECT(uroxFakeCalls("cuGraphLaunch") == 2 && uroxFakeCalls("cuMemcpyAsync") == copies + 1);
  s.launched = 5;
  s.expectAllRan();
}

#define CASE(function) {#function, function}
#include "independence.hpp"
#include "reuse.hpp"
// It uses the helpers above.
#include "gaps.hpp"
// And this one uses those.
#include "forms.hpp"

int main(int, char **argv) try {
  std::map<std::string, void (*)()> cases = {
      CASE(sparseLaunchesAreDirect),
      CASE(aRepeatedLaunchGetsAGraphUntilItIsForgotten),
      CASE(aRepeatedLaunchGetsNoGraph),
      CASE(aBorrowedFunctionGetsNoGraph),
      CASE(burstsBecomeGraphsAndLeaveNothingBehind),
      CASE(smallCopiesAndFillsJoinTheBatch),
      CASE(aRefusedGraphFallsBackToLaunches),
      CASE(aDeferredFailureReachesTheNextWait),
      CASE(anExposedStreamGetsEachCommandAtOnce),
      CASE(oneCoreGetsNoHelper),
      CASE(aLibrarysDeviceWaitCoversEveryLaunch),
      CASE(aLibraryThatIsLoadedLaterEndsTheBatching),
      CASE(aLibraryThatOnlyWaitsForItselfKeepsTheBatching),
      CASE(rowsWhosePitchIsRefusedAreCopiedOneByOne),
      CASE(aLaunchDoesNotAllocate),
      CASE(onlyTheGpuInUseGetsAContext),
      CASE(anotherGpusMemoryIsNotFilledByAKernel),
      CASE(thePoolIsReusedCappedAndGivenBack),
      CASE(largeCopiesAreStagedInLittleMemory),
      CASE(timesStayFineInAnOldProcess),
      CASE(aCommandBufferIsOneGraphAndNeedsNoEvent),
      CASE(aCopyThatAGraphRefusesRunsBetweenTwo),
      CASE(printCompilations),
#ifdef MIXED
      CASE(aNativeDeviceWaitCoversEveryLaunch),
#endif
  };
  cases.insert(independenceCases.begin(), independenceCases.end());
  cases.insert(reuseCases.begin(), reuseCases.end());
  cases.insert(gapCases.begin(), gapCases.end());
  cases.insert(formCases.begin(), formCases.end());
  cases.at(argv[1])();
  std::puts("ok");
} catch (const std::exception &error) {
  std::puts(error.what());
  return 1;
}
