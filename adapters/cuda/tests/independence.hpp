// The cases of mechanisms.cpp for the rules that keep speed from costing a stall, a hang or a wrong order.

extern "C" {
int cuStreamCreate(ur_native_handle_t *, unsigned);
int cuStreamBeginCapture_v2(ur_native_handle_t, int);
int cuStreamEndCapture(ur_native_handle_t, ur_native_handle_t *);
int cuMemsetD32Async(void *, unsigned, size_t, ur_native_handle_t);
}

constexpr ur_queue_flags_t kOutOfOrder = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

// The seconds after which a case counts as stuck.
int patience() { return getenv("PATIENCE") ? atoi(getenv("PATIENCE")) : 30; }

ur_queue_handle_t newQueue(Session &s, ur_queue_flags_t flags = 0) {
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, flags};
  ur_queue_handle_t queue;
  OK(urQueueCreate(s.context, s.device, &properties, &queue));
  return queue;
}

unsigned *hostWords(Session &s, size_t count) {
  void *memory;
  OK(urUSMHostAlloc(s.context, nullptr, nullptr, 4 * count, &memory));
  return static_cast<unsigned *>(std::memset(memory, 0, 4 * count));
}

// A kernel that runs until the host lets it go. A watchdog does that if the test is stuck behind it, and fails the test.
struct LongKernel {
  Session own;
  volatile unsigned *flags;

  explicit LongKernel(Session &s) : own(s), flags(hostWords(s, 2)) {
    own.loadKernel(R"(
      .version 7.0
      .target sm_70
      .address_size 64
      .visible .entry spin(.param .u64 flags) {
        .reg .u64 p; .reg .u32 v; .reg .pred waits;
        ld.param.u64 p, [flags];
        mov.u32 v, 1;
        st.volatile.global.u32 [p+4], v;
      AGAIN:
        ld.volatile.global.u32 v, [p];
        setp.eq.u32 waits, v, 0;
        @waits bra AGAIN;
        ret;
      })" + std::string(1, '\0'),
                   "spin");
  }

  // The fake GPU holds 128 groups of one at a time.
  void start(ur_queue_handle_t queue, size_t groups = 1) {
    const size_t one = 1;
    OK(urKernelSetArgPointer(own.kernel, 0, nullptr, const_cast<unsigned *>(flags)));
    OK(urEnqueueKernelLaunch(queue, own.kernel, 1, nullptr, &groups, &one, 0, nullptr, 0, nullptr, nullptr));
    awaitStart();
  }

  void awaitStart() {
    std::thread([flags = flags] {
      sleep(patience());
      flags[0] = 2;
    }).detach();
    while (!flags[1]) usleep(100);
  }

  void expectStillRunning() {
    EXPECT(flags[0] == 0);
    flags[0] = 1;
  }
};

void launchAndWait(Session &s, void *counter) {
  ur_event_handle_t event;
  s.launch(counter, &event);
  OK(urEventWait(1, &event));
  OK(urEventRelease(event));
}

void aFirstFillWaitsForNothing() {
  Counting s;
  LongKernel other(s);
  char *memory = static_cast<char *>(s.allocate(64)), found[17] = {};
  other.start(newQueue(s));
  OK(urEnqueueUSMFill(s.queue, memory, 8, "12345678", 64, 0, nullptr, nullptr));
  OK(urEnqueueUSMMemcpy(s.queue, true, found, memory + 48, 16, 0, nullptr, nullptr));
  other.expectStillRunning();
  EXPECT(found == std::string("1234567812345678"));
}

void readsNeedNoMultiprocessor() {
  Counting s;
  LongKernel other(s);
  s.queue = newQueue(s, kOutOfOrder);
  for (int i = 0; i < 100; ++i) s.expectAllRan();
  other.start(s.queue, 128);
  for (int i = 0; i < 300; ++i) s.expectAllRan();
  other.expectStillRunning();
}

void aProfiledLaunchWaitsForNothing() {
  Counting s;
  LongKernel other(s);
  s.queue = newQueue(s, UR_QUEUE_FLAG_PRIORITY_HIGH);
  other.start(s.queue);
  s.launch(s.allocate(4), nullptr);
  usleep(60'000);
  s.queue = newQueue(s, UR_QUEUE_FLAG_PROFILING_ENABLE);
  ur_event_handle_t event;
  s.launch(s.counter, &event);
  uint64_t submit, start, end;
  OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_SUBMIT, 8, &submit, nullptr));
  OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_START, 8, &start, nullptr));
  OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_END, 8, &end, nullptr));
  other.expectStillRunning();
  EXPECT(submit <= start && start < end);
}

void theClockIsRenewedByReadsAndNotByLaunches() {
  Counting s;
  s.queue = newQueue(s, UR_QUEUE_FLAG_PROFILING_ENABLE);
  ur_event_handle_t event;
  // A busy machine can make the pause a long one, after which any call renews it.
  for (uint64_t records = 0; records != 2;) {
    EXPECT(mayTryAgain());
    launchAndWait(s, s.counter);
    usleep(60'000);
    const auto before = uroxFakeCalls("cuEventRecord");
    uint64_t now;
    OK(urDeviceGetGlobalTimestamps(s.device, &now, nullptr));
    s.launch(s.counter, &event);
    records = uroxFakeCalls("cuEventRecord") - before;
  }
  uint64_t start, before = uroxFakeCalls("cuEventRecord");
  OK(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_START, 8, &start, nullptr));
  EXPECT(uroxFakeCalls("cuEventRecord") > before);
}

void aBurstWaitsForNothing() {
  Counting s;
  LongKernel other(s);
  other.start(newQueue(s));
  s.burst(1000);
  s.expectAllRan();
  other.expectStillRunning();
}

void aBarrierWaitsOnlyForItsList() {
  Counting s;
  LongKernel other(s);
  s.queue = newQueue(s, kOutOfOrder);
  other.start(s.queue);
  ur_event_handle_t listed;
  s.launch(s.counter, &listed);
  const auto streams = uroxFakeLiveObjects("stream");
  OK(urEnqueueEventsWaitWithBarrier(s.queue, 1, &listed, nullptr));
  launchAndWait(s, s.counter);
  other.expectStillRunning();
  EXPECT(uroxFakeLiveObjects("stream") == streams && uroxFakeCalls("cuStreamWaitEvent") == 0);
}

void independentKernelsWaitForNothing() {
  Counting s;
  LongKernel other(s);
  unsigned *counters = hostWords(s, 48);
  s.queue = newQueue(s, kOutOfOrder);
  other.start(s.queue);
  ur_event_handle_t events[48];
  for (int i = 0; i < 48; ++i) s.launch(counters + i, &events[i]);
  OK(urEventWait(48, events));
  other.expectStillRunning();
}

void anUploadBehindAKernelReturns() {
  Counting s;
  LongKernel earlier(s);
  std::vector<char> source(33 << 20, 1);
  void *memory = s.allocate(source.size());
  OK(urEnqueueUSMMemcpy(s.queue, true, memory, source.data(), source.size(), 0, nullptr, nullptr));
  earlier.start(s.queue);
  OK(urEnqueueUSMMemcpy(s.queue, false, memory, source.data(), 512 << 10, 0, nullptr, nullptr));
  earlier.expectStillRunning();
}

// Pinning holds up every thread's calls to the driver.
void nothingIsPinnedBesideAKernel() {
  Counting s;
  LongKernel other(s);
  std::vector<char> source(1 << 20, 1);
  void *memory = s.allocate(source.size());
  const auto pinned = uroxFakePinnedBytes();
  other.start(newQueue(s));
  for (int i = 0; i < 48; ++i) {
    OK(urEnqueueUSMMemcpy(s.queue, true, memory, source.data(), source.size(), 0, nullptr, nullptr));
    s.expectAllRan();
  }
  other.expectStillRunning();
  EXPECT(uroxFakePinnedBytes() == pinned);
}

void anotherLibrarysCaptureSurvives() {
  Counting s;
  ur_native_handle_t stream, graph;
  OK(cuStreamCreate(&stream, 1));
  OK(cuStreamBeginCapture_v2(stream, 0));
  void *memory = s.allocate(64);
  repeatShapes(s, 1);
  s.burst(500);
  OK(urEnqueueUSMFill(s.queue, memory, 8, "12345678", 64, 0, nullptr, nullptr));
  OK(urUSMFree(s.context, memory));
  OK(cuStreamEndCapture(stream, &graph));
  EXPECT(uroxFakeCalls("cuGraphLaunch") > 0);
}

// Writes reach the host in order only from one submission to the next, and a kernel is slow at copying there.
void hostMemoryIsWrittenInOrder() {
  Counting s;
  unsigned *watched = hostWords(s, 2);
  s.burstUntil(batchesWereMade);
  const auto copies = uroxFakeCalls("cuMemcpyAsync");
  for (int i = 0; i < 2000; ++i) {
    s.burst(1);
    OK(urEnqueueUSMMemcpy(s.queue, false, watched, s.counter, 4, 0, nullptr, nullptr));
  }
  OK(urQueueFlush(s.queue));
  EXPECT(uroxFakeCalls("cuMemcpyAsync") == copies + 2000);
  const auto before = submissions();
  for (int i = 0; i < 5000; ++i) s.launch(watched + 1, nullptr);
  OK(urQueueFinish(s.queue));
  EXPECT(submissions() == before + 5000 && watched[0] == s.launched && watched[1] == 5000);
}

// A kernel reads host memory more slowly than the copy engines do, and most of all a byte at a time.
void aLargePinnedUploadIsNoKernel() {
  Counting s;
  constexpr size_t size = (16 << 10) - 1;
  void *source = hostWords(s, size / 4 + 1), *target = s.allocate(size);
  for (int batched = 0; batched < 500;) {
    EXPECT(mayTryAgain());
    const auto copies = uroxFakeCalls("cuMemcpyAsync"), before = submissions();
    s.burst(30);
    OK(urEnqueueUSMMemcpy(s.queue, false, target, source, size, 0, nullptr, nullptr));
    s.burst(1);
    OK(urQueueFlush(s.queue));
    EXPECT(uroxFakeCalls("cuMemcpyAsync") == copies + 1);
    batched += submissions() < before + 31;
  }
}

// When the other cores are busy, a worker wakes on its caller's, and would hold up the commands that were left to it.
void aWorkerOnItsCallersCoreStaysAway() {
  confineToOneCore();
  hidesConfinement = true;
  Counting s;
  for (int i = 0; i < 10; ++i) launchesStayDirect(s);
}

void aNewQueueStillGetsGraphs() {
  Counting s;
  while (uroxFakeLiveObjects("graph-exec") < 512) {
    s.queue = newQueue(s);
    repeatShapes(s, 32);
  }
  s.queue = newQueue(s);
  const auto replays = uroxFakeCalls("cuGraphLaunch");
  repeatShapes(s, 1);
  EXPECT(uroxFakeCalls("cuGraphLaunch") > replays);
}

void anExitFromAHandlerEnds() {
  // As libsycl's does, this runs after the adapter's own handlers.
  static ur_queue_handle_t queue;
  atexit([] { urQueueRelease(queue), std::puts("ok"), std::fflush(stdout); });
  Counting s;
  queue = s.queue;
  launchAndWait(s, s.counter);
  s.burst(1);
  signal(SIGINT, [](int) { alarm(patience()), exit(0); });
  // The fake driver allocates for each launch, which it takes with the adapter's lock held.
  raisesInMalloc = true;
  s.burst(1);
  EXPECT(!"the signal came");
}

void aStaticConstructorCanLaunch() {
  static Counting s;
  // A worker that exists already is not held up by its own start.
  std::vector<char> source(33 << 20);
  OK(urEnqueueUSMMemcpy(s.queue, true, s.allocate(source.size()), source.data(), source.size(), 0, nullptr, nullptr));
  if (getenv("BURSTS_FIRST"))
    s.burstUntil(batchesWereMade);
  usleep(5000);
  void (*callback)() = [] {
    s.burst(20000);
    // No further call may be needed for these to run.
    for (int wait = 0; uroxFakeKernelsRun() < s.launched; ++wait, usleep(1000)) EXPECT(wait < 30000);
  };
  setenv("CALLBACK", std::to_string(reinterpret_cast<uintptr_t>(callback)).c_str(), 1);
  EXPECT(dlopen(getenv("NATIVE_LIBRARY"), RTLD_NOW));
  s.expectAllRan();
}

void printedLinesAreFlushed() {
  Counting s;
  s.burst(1000);
  s.expectAllRan();
  EXPECT(uroxFakeCalls("cuCtxSetLimit") == 0 && uroxFakeCalls("cuLaunchHostFunc") == 0);
  std::string printing = kIncrementPtx;
  printing.insert(printing.find(".visible"), ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n");
  s.loadKernel(printing, "increment");
  s.burst(3000);
  s.expectAllRan();
  EXPECT(uroxFakeCalls("cuCtxSetLimit") == 1 && uroxFakeCalls("cuLaunchHostFunc") >= 2);
}

void aNativeCommandKeepsTheBatching() {
  Counting s;
  const auto restart = [](ur_queue_handle_t queue, void *counter) {
    ur_native_handle_t stream;
    OK(urQueueGetNativeHandle(queue, nullptr, &stream));
    OK(cuMemsetD32Async(counter, 0, 1, stream));
  };
  s.burst(100);
  OK(urEnqueueNativeCommandExp(s.queue, restart, s.counter, 0, nullptr, nullptr, 0, nullptr, nullptr));
  s.launched = 0;
  s.burstUntil(batchesWereMade);
  s.expectAllRan();
}

void aNewStreamGetsThePoolsMemory() {
  Counting s;
  OK(urUSMFree(s.context, s.allocate(4 << 20)));
  s.queue = newQueue(s);
  uroxFakeFail("cuStreamCreateWithPriority:2:call=1");
  s.expectAllRan();
  EXPECT(uroxFakeDeviceBytes(0) < 4 << 20);
}

const std::map<std::string, void (*)()> independenceCases = {
    CASE(aFirstFillWaitsForNothing),      CASE(readsNeedNoMultiprocessor),
    CASE(aProfiledLaunchWaitsForNothing), CASE(aBurstWaitsForNothing),
    CASE(aBarrierWaitsOnlyForItsList),    CASE(independentKernelsWaitForNothing),
    CASE(anUploadBehindAKernelReturns),   CASE(nothingIsPinnedBesideAKernel),
    CASE(anotherLibrarysCaptureSurvives), CASE(hostMemoryIsWrittenInOrder),
    CASE(aNewQueueStillGetsGraphs),       CASE(anExitFromAHandlerEnds),
    CASE(aStaticConstructorCanLaunch),    CASE(printedLinesAreFlushed),
    CASE(aNativeCommandKeepsTheBatching), CASE(aNewStreamGetsThePoolsMemory),
    CASE(aLargePinnedUploadIsNoKernel),   CASE(aWorkerOnItsCallersCoreStaysAway),
    CASE(theClockIsRenewedByReadsAndNotByLaunches),
};
