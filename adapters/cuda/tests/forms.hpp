// When a native image's kernel is timed, and when it gets a specialized form. A part of mechanisms.cpp.
#pragma once

// It counts to a thousand first, which makes it hot.
std::string slowIncrement(const std::string &more = "") {
  return incrementWith("ret;", more + "mov.u32 v, 0; again: add.u32 v, v, 1; { .reg .pred is_below; "
                                      "setp.lt.u32 is_below, v, 1000; @is_below bra again; } ret;");
}

void aHotCubinGetsAFormThatItsNextLoadStartsWith() {
  Counting s;
  const auto incrementAndWait = [&] { launchAndWait(s, s.counter), ++s.launched; };
  loadFatBinary(s, slowIncrement());
  incrementAndWait();
  const auto modules = uroxFakeLiveObjects("module");
  while (uroxFakeLiveObjects("module") == modules) {
    EXPECT(mayTryAgain());
    incrementAndWait();
  }
  loadFatBinary(s, slowIncrement());
  const auto links = uroxFakeCalls("cuLinkComplete"), loads = uroxFakeCalls("cuModuleLoadData");
  incrementAndWait();
  EXPECT(uroxFakeCalls("cuModuleLoadData") == loads + 1 && uroxFakeCalls("cuLinkComplete") == links);
  s.expectAllRan();
  releaseAndExpectNothingLeft(s);
}

// A kernel that is still looked at is timed whenever its launches have doubled.
void expectTimingToEnd(const std::string &text) {
  Counting s;
  loadFatBinary(s, text);
  const auto links = uroxFakeCalls("cuLinkComplete");
  const auto timings = [&](int launches) {
    const auto before = uroxFakeCalls("cuEventRecord");
    for (int i = 0; i < launches; ++i) s.launch(s.counter, nullptr);
    OK(urQueueFinish(s.queue));
    return uroxFakeCalls("cuEventRecord") - before;
  };
  EXPECT(timings(3) == 0 && timings(1) > 0);
  for (int launches = 4; timings(launches) > 0; launches *= 2) {
    EXPECT(launches < 1 << 16);
    std::this_thread::sleep_for(std::chrono::milliseconds(launches));
  }
  EXPECT(uroxFakeCalls("cuLinkComplete") == links);
}

void aShortKernelIsLeftAlone() { expectTimingToEnd(kIncrementPtx); }

void aKernelThatIsRefusedIsLeftAlone() { expectTimingToEnd(slowIncrement("mov.u32 v, %clock; ")); }

void noLaunchIsTimedOnAnExposedStream() {
  Counting s;
  loadFatBinary(s, slowIncrement());
  ur_native_handle_t stream, graph;
  OK(urQueueGetNativeHandle(s.queue, nullptr, &stream));
  OK(cuStreamBeginCapture_v2(stream, 0));
  const auto records = uroxFakeCalls("cuEventRecord");
  for (int i = 0; i < 100; ++i) s.launch(s.counter, nullptr);
  EXPECT(uroxFakeCalls("cuEventRecord") == records);
  OK(cuStreamEndCapture(stream, &graph));
}

const std::map<std::string, void (*)()> formCases = {
    CASE(aHotCubinGetsAFormThatItsNextLoadStartsWith),
    CASE(aShortKernelIsLeftAlone),
    CASE(aKernelThatIsRefusedIsLeftAlone),
    CASE(noLaunchIsTimedOnAnExposedStream),
};
