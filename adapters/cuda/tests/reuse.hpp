// The cases of mechanisms.cpp for the ways in which freed memory is used again.

void *allocateInOrder(ur_queue_handle_t queue, size_t size) {
  void *memory;
  OK(urEnqueueUSMDeviceAllocExp(queue, nullptr, size, nullptr, 0, nullptr, &memory, nullptr));
  return memory;
}

void useTemporary(Session &s, size_t size) {
  void *memory = allocateInOrder(s.queue, size);
  s.launch(memory, nullptr);
  OK(urEnqueueUSMFreeExp(s.queue, nullptr, memory, 0, nullptr, nullptr));
}

void newSizesAreCarvedOutOfFreedOnes() {
  Counting s;
  LongKernel earlier(s);
  const auto allocations = uroxFakeCalls("cuMemAlloc");
  earlier.start(s.queue);
  for (size_t size = 20; size <= 400; size += 10) useTemporary(s, size * MiB);
  EXPECT(uroxFakeDeviceBytes(0) < 401 * MiB && uroxFakeCalls("cuMemAlloc") == allocations);
  earlier.expectStillRunning();
  OK(urQueueFinish(s.queue));
  EXPECT(uroxFakeDeviceBytes(0) < MiB);
}

void carvingJoinsNoQueues() {
  Counting s;
  LongKernel other(s);
  other.start(s.queue);
  for (size_t size : {400, 20}) useTemporary(s, size * MiB);
  s.queue = newQueue(s);
  useTemporary(s, 100 * MiB);
  OK(urQueueFinish(s.queue));
  other.expectStillRunning();
}

void theDriversPoolIsTrimmedWithNoWait() {
  Counting s;
  useTemporary(s, 400 * MiB);
  allocateInOrder(s.queue, 20 * MiB);
  for (int wait = 0; uroxFakeDeviceBytes(0) > 21 * MiB; ++wait, usleep(1000)) EXPECT(wait < 1000 * patience());
}

// Of the two blocks, one is older than the access. A kernel that cannot reach either loses the device.
void aPeerReachesCarvedBlocks() {
  Counting s;
  ur_platform_handle_t platform;
  ur_device_handle_t both[2];
  OK(urDeviceGetInfo(s.device, UR_DEVICE_INFO_PLATFORM, sizeof platform, &platform, nullptr));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, both, nullptr));
  OK(urContextCreate(2, both, nullptr, &s.context));
  ur_queue_handle_t queues[2];
  for (int i = 0; i < 2; ++i) OK(urQueueCreate(s.context, both[i], nullptr, &queues[i]));
  void *older = allocateInOrder(queues[0], 8 * MiB);
  for (int i = 0; i < 2; ++i) OK(urUsmP2PEnablePeerAccessExp(both[i], both[1 - i]));
  void *blocks[] = {older, allocateInOrder(queues[1], 8 * MiB)};
  for (int i = 0; i < 2; ++i) {
    s.device = both[1 - i], s.queue = queues[1 - i], s.counter = blocks[i], s.launched = 0;
    OK(urEnqueueUSMMemcpy(queues[i], true, s.counter, &s.launched, 4, 0, nullptr, nullptr));
    s.loadKernel(kIncrementPtx, "increment");
    s.burst(1);
    s.expectAllRan();
  }
  EXPECT(uroxFakeCalls("cuMemAllocFromPoolAsync") == 2);
}

// Its pages may be on the GPU, and bringing them back costs more than new ones.
void sharedMemoryIsNotReusedAfterAKernel() {
  Counting s;
  for (int i = 0; i < 5; ++i) {
    void *memory;
    OK(urUSMSharedAlloc(s.context, s.device, nullptr, nullptr, MiB, &memory));
    s.launch(memory, nullptr);
    OK(urQueueFinish(s.queue));
    OK(urUSMFree(s.context, memory));
  }
  EXPECT(uroxFakeCalls("cuMemAllocManaged") == 5);
}

const std::map<std::string, void (*)()> reuseCases = {
    CASE(newSizesAreCarvedOutOfFreedOnes),   CASE(carvingJoinsNoQueues),
    CASE(theDriversPoolIsTrimmedWithNoWait), CASE(aPeerReachesCarvedBlocks),
    CASE(sharedMemoryIsNotReusedAfterAKernel),
};
