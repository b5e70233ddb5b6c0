// The cases of mechanisms.cpp for kernels that start early, and for waits that watch a word.

uint64_t driverWaits() { return uroxFakeCalls("cuEventSynchronize") + uroxFakeCalls("cuStreamSynchronize"); }
uint64_t earlyEdges() { return uroxFakeCalls("cuGraphAddDependencies"); }

// Launches and waits, and says whether that took no wait of the driver's. The fake GPU is slower than a wait's patience,
// so the kernel is given time to end first.
bool endsBySignal(Session &s, void *argument, bool onEvent = true) {
  const auto waits = driverWaits(), kernels = uroxFakeKernelsRun();
  ur_event_handle_t event;
  s.launch(argument, &event);
  while (uroxFakeKernelsRun() == kernels) usleep(20);
  usleep(200);
  OK(onEvent ? urEventWait(1, &event) : urQueueFinish(s.queue));
  OK(urEventRelease(event));
  return driverWaits() == waits;
}

void repeatUntilSignalled(Session &s, void *argument) {
  while (!endsBySignal(s, argument)) EXPECT(mayTryAgain());
}

void aLoneWaitWatchesAWord() {
  Counting s;
  unsigned *counter = hostWords(s, 1), launched = 0;
  for (bool onEvent : {true, false})
    for (int streak = 0; streak < 20;) {
      streak = endsBySignal(s, counter, onEvent) ? streak + 1 : 0;
      EXPECT(*counter == ++launched && mayTryAgain());
    }
  // However soon a wait comes, and whether or not the launch before had one, it covers its own launch.
  for (int i = 0; i < 2000; ++i) {
    if (i % 100 == 0)
      s.launch(counter, nullptr), ++launched;
    launchAndWait(s, counter);
    EXPECT(*counter == ++launched);
  }
  OK(urUSMFree(s.context, counter));
  releaseAndExpectNothingLeft(s);
}

void aFaultReachesASignalledWait() {
  Counting s;
  repeatUntilSignalled(s, s.counter);
  const auto graphs = uroxFakeCalls("cuGraphLaunch");
  ur_event_handle_t event;
  s.launch(reinterpret_cast<void *>(8), &event);
  EXPECT(urEventWait(1, &event) != UR_RESULT_SUCCESS && uroxFakeCalls("cuGraphLaunch") == graphs + 1);
  EXPECT(s.lastError().find("increment") != std::string::npos);
}

void aSignalledWaitOutlastsALongKernel() {
  Counting s;
  LongKernel spin(s);
  spin.flags[0] = 1;
  void *flags = const_cast<unsigned *>(spin.flags);
  repeatUntilSignalled(spin.own, flags);
  spin.flags[0] = 0;
  std::jthread release([&] {
    usleep(50000);
    spin.flags[0] = 1;
  });
  launchAndWait(spin.own, flags);
  EXPECT(spin.flags[0] == 1);
}

// Three times as many as it takes for signals to begin.
void expectNoSignals(Counting &s) {
  for (int i = 0; i < 1800; ++i, ++s.launched) EXPECT(!endsBySignal(s, s.counter));
  s.expectAllRan();
}

std::string incrementWith(const std::string &old, const std::string &replacement) {
  std::string text = kIncrementPtx;
  return text.replace(text.find(old), old.size(), replacement);
}

void loadPrinter(Session &s) {
  s.loadKernel(incrementWith(".visible", ".extern .func vprintf(.param .b64 a, .param .b64 b);\n.visible"),
               "increment");
}

void aProgramThatPrintsWaitsThroughTheDriver() {
  Counting s;
  repeatUntilSignalled(s, hostWords(s, 1));
  Session printer(s);
  loadPrinter(printer);
  expectNoSignals(s);
}

void aRefusedSignalLeavesWaitsToTheDriver() {
  Counting s;
  uroxFakeFail("cuGraphAddBatchMemOpNode:801");
  expectNoSignals(s);
  EXPECT(uroxFakeCalls("cuGraphAddBatchMemOpNode") > 0 && uroxFakeCalls("cuGraphAddBatchMemOpNode") < 10);
}

// The fake GPU faults if a kernel that does not wait is started early. PTX for sm_60 is given no wait.
void onlyKernelsThatWaitStartEarly() {
  Counting s;
  Session old(s);
  old.loadKernel(incrementWith("sm_70", "sm_60"), "increment");
  s.burstUntil([] { return earlyEdges() > 0 && batchesWereMade(); });
  unsigned seed = 1;
  for (int i = 0; i < 20000; ++i, ++s.launched) (rand_r(&seed) % 24 ? s : old).launch(s.counter, nullptr);
  s.expectAllRan();
}

// Each launch is a kernel, whose arguments are set, and its number of groups.
ur_exp_command_buffer_handle_t recordRow(Session &s, std::vector<std::pair<ur_kernel_handle_t, size_t>> launches,
                                         bool updatable = false) {
  const ur_exp_command_buffer_desc_t kind{UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, nullptr, updatable, true, false};
  ur_exp_command_buffer_handle_t commands;
  OK(urCommandBufferCreateExp(s.context, s.device, &kind, &commands));
  const size_t zero = 0, one = 1;
  for (auto [kernel, groups] : launches)
    OK(urCommandBufferAppendKernelLaunchExp(commands, kernel, 1, &zero, &groups, &one, 0, nullptr, 0, nullptr, 0,
                                            nullptr, nullptr, nullptr, nullptr));
  OK(urCommandBufferFinalizeExp(commands));
  return commands;
}

// Records ten increments and runs them. Gives the number of edges that were added apart from their nodes.
uint64_t runRow(Counting &s, void *counter, bool updatable = false) {
  const auto before = earlyEdges();
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, counter));
  OK(urEnqueueCommandBufferExp(s.queue, recordRow(s, {10, {s.kernel, 1}}, updatable), 0, nullptr, nullptr));
  s.launched += counter == s.counter ? 10 : 0;
  s.expectAllRan();
  return earlyEdges() - before;
}

void noKernelStartsEarly() {
  Counting s;
  s.burstUntil(batchesWereMade);
  runRow(s, s.counter);
  EXPECT(earlyEdges() == 0);
}

void aFixedCommandBufferStartsKernelsEarly() {
  Counting s;
  EXPECT(runRow(s, s.counter) == 9);
  EXPECT(runRow(s, s.counter, true) == 0);
  EXPECT(runRow(s, hostWords(s, 1)) == 0);
}

void anEarlyKernelKeepsNoOtherOut() {
  Counting s;
  LongKernel spin(s);
  OK(urKernelSetArgPointer(spin.own.kernel, 0, nullptr, const_cast<unsigned *>(spin.flags)));
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, s.allocate(4)));
  auto commands = recordRow(s, {{spin.own.kernel, 1}, {s.kernel, 128}, {s.kernel, 128}, {s.kernel, 128}});
  // The third is brief, and behind a brief one. The fake GPU has room for no more.
  EXPECT(earlyEdges() == 3 && uroxFakeEdgesAtStart() == 1);
  const auto other = newQueue(s);
  OK(urEnqueueCommandBufferExp(other, commands, 0, nullptr, nullptr));
  spin.awaitStart();
  launchAndWait(s, s.counter);
  spin.expectStillRunning();
  OK(urQueueFinish(other));
}

void aBurstOfLargeBriefKernelsStartsEarly() {
  Counting s;
  const size_t zero = 0, one = 1, groups = 8;
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, s.allocate(4)));
  while (uroxFakeEdgesAtStart() == 0) {
    for (int i = 0; i < 200; ++i)
      OK(urEnqueueKernelLaunch(s.queue, s.kernel, 1, &zero, &groups, &one, 0, nullptr, 0, nullptr, nullptr));
    OK(urQueueFinish(s.queue));
    EXPECT(mayTryAgain());
  }
}

// Host tasks wait for events that a query has mostly found complete already.
void aWaitAfterAQueryCallsNoDriver() {
  Counting s;
  auto waitsAfterQuery = [&] {
    ur_event_handle_t event;
    s.launch(s.counter, &event);
    for (auto status = UR_EVENT_STATUS_SUBMITTED; status != UR_EVENT_STATUS_COMPLETE;)
      OK(urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
    const auto before = driverWaits();
    OK(urEventWait(1, &event));
    return driverWaits() - before;
  };
  EXPECT(waitsAfterQuery() == 0);
  Session printer(s);
  loadPrinter(printer);
  EXPECT(waitsAfterQuery() == 1);
}

extern "C" {
int cuLinkCreate_v2(unsigned, void *, void *, ur_native_handle_t *);
int cuLinkAddData_v2(ur_native_handle_t, int, const void *, size_t, const char *, unsigned, void *, void *);
int cuLinkComplete(ur_native_handle_t, const char **, size_t *);
int cuLinkDestroy(ur_native_handle_t);
}

// Replaces the session's kernel with one from a fat binary that holds `text` and its cubin, both for sm_90.
void loadFatBinary(Counting &s, std::string text) {
  text.replace(text.find("7.0"), 3, "8.0").replace(text.find("sm_70"), 5, "sm_90");
  ur_native_handle_t link;
  const char *cubin;
  size_t size;
  OK(cuLinkCreate_v2(0, nullptr, nullptr, &link));
  OK(cuLinkAddData_v2(link, 1, text.data(), text.size(), "", 0, nullptr, nullptr));
  OK(cuLinkComplete(link, &cubin, &size));
  auto words = [](std::vector<uint64_t> all) { return std::string(reinterpret_cast<char *>(all.data()), 8 * all.size()); };
  auto entry = [&](uint64_t kind, const std::string &code) {
    return words({64ul << 32 | kind, code.size(), 0, 90ul << 32 | 8 << 16, 0, 0, 0, 0}) + code;
  };
  const std::string entries = entry(2, {cubin, size}) + entry(1, text);
  OK(cuLinkDestroy(link));
  OK(urKernelRelease(s.kernel));
  OK(urProgramRelease(s.program));
  s.loadKernel(words({0x0010'0001'ba55ed50, entries.size()}) + entries, "increment");
}

void aHotCubinGetsACopyThatStartsEarly() {
  Counting s;
  // A kernel that reads the clock gets no specialized form, so only the copy is compiled.
  loadFatBinary(s, incrementWith("ret;", "mov.u32 v, %clock; ret;"));
  const auto links = uroxFakeCalls("cuLinkComplete");
  s.burst(4000);
  s.expectAllRan();
  EXPECT(uroxFakeCalls("cuLinkComplete") == links);
  while (earlyEdges() == 0) {
    EXPECT(mayTryAgain());
    s.burst(1000);
    s.expectAllRan();
  }
  EXPECT(uroxFakeCalls("cuLinkComplete") == links + 1);
  releaseAndExpectNothingLeft(s);
}

// Replays ten increments, and waits each time.
template <class Condition> void replayUntil(Counting &s, ur_exp_command_buffer_handle_t commands, Condition condition) {
  for (int replays = 0; !condition(replays); ++replays, s.launched += 10) {
    EXPECT(mayTryAgain());
    OK(urEnqueueCommandBufferExp(s.queue, commands, 0, nullptr, nullptr));
    OK(urQueueFinish(s.queue));
  }
  s.expectAllRan();
}

ur_exp_command_buffer_handle_t recordCubinsRow(Counting &s, const std::string &text) {
  loadFatBinary(s, text);
  OK(urKernelSetArgPointer(s.kernel, 0, nullptr, s.counter));
  return recordRow(s, {10, {s.kernel, 1}});
}

void aCommandBufferTakesUpACopy() {
  Counting s;
  auto commands = recordCubinsRow(s, kIncrementPtx), lent = recordRow(s, {10, {s.kernel, 1}});
  ur_native_handle_t graph;
  OK(urCommandBufferGetNativeHandleExp(lent, &graph));
  EXPECT(earlyEdges() == 0);
  replayUntil(s, commands, [](int) { return earlyEdges() > 0; });
  // It is made anew only once, and one whose graph the caller has is never.
  for (auto it : {commands, lent}) replayUntil(s, it, [](int replays) { return replays == 600; });
  EXPECT(earlyEdges() == 9);
}

void noCopyIsLoadedBesideAKernel() {
  Counting s;
  LongKernel other(s);
  auto commands = recordCubinsRow(s, kIncrementPtx);
  const auto links = uroxFakeCalls("cuLinkComplete"), modules = uroxFakeLiveObjects("module");
  const auto queue = newQueue(s);
  other.start(queue);
  replayUntil(s, commands, [&](int) { return uroxFakeCalls("cuLinkComplete") > links; });
  replayUntil(s, commands, [](int replays) { return replays == 600; });
  other.expectStillRunning();
  EXPECT(uroxFakeLiveObjects("module") <= modules);
  replayUntil(s, commands, [](int) { return earlyEdges() > 0; });
}

// A copy would count in a variable of its own.
void aKernelWithStateGetsNoCopy() {
  Counting s;
  std::string text = incrementWith("ret;", "red.global.add.u32 [calls], 1; ret;");
  auto commands = recordCubinsRow(s, text.insert(text.find(".visible"), ".visible .global .u32 calls;\n"));
  replayUntil(s, commands, [](int replays) { return replays == 3000; });
  unsigned calls = 0;
  OK(urEnqueueDeviceGlobalVariableRead(s.queue, s.program, "calls", true, 4, 0, &calls, 0, nullptr, nullptr));
  EXPECT(calls == s.launched && earlyEdges() == 0);
}

const std::map<std::string, void (*)()> gapCases = {
    CASE(aHotCubinGetsACopyThatStartsEarly),
    CASE(aCommandBufferTakesUpACopy),
    CASE(noCopyIsLoadedBesideAKernel),
    CASE(aKernelWithStateGetsNoCopy),
    CASE(aBurstOfLargeBriefKernelsStartsEarly),
    CASE(aWaitAfterAQueryCallsNoDriver),
    CASE(aLoneWaitWatchesAWord),
    CASE(aFaultReachesASignalledWait),
    CASE(aSignalledWaitOutlastsALongKernel),
    CASE(aProgramThatPrintsWaitsThroughTheDriver),
    CASE(aRefusedSignalLeavesWaitsToTheDriver),
    CASE(onlyKernelsThatWaitStartEarly),
    CASE(noKernelStartsEarly),
    CASE(aFixedCommandBufferStartsKernelsEarly),
    CASE(anEarlyKernelKeepsNoOtherOut),
};
