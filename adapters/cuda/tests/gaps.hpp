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

void aProgramThatPrintsWaitsThroughTheDriver() {
  Counting s;
  repeatUntilSignalled(s, hostWords(s, 1));
  Session printer(s);
  printer.loadKernel(incrementWith(".visible", ".extern .func vprintf(.param .b64 a, .param .b64 b);\n.visible"),
                     "increment");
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
  EXPECT(earlyEdges() == 3);
  const auto other = newQueue(s);
  OK(urEnqueueCommandBufferExp(other, commands, 0, nullptr, nullptr));
  spin.awaitStart();
  launchAndWait(s, s.counter);
  spin.expectStillRunning();
  OK(urQueueFinish(other));
}

const std::map<std::string, void (*)()> gapCases = {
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
