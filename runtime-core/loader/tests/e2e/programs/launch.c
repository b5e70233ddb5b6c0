/* Launches one kernel from many threads with urKernelLaunch, using each kind of argument, after some bad calls. */
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <urox.h>

#define GIVES(call, expected) do { ur_result_t code = (call); \
    if (code != (expected)) { fprintf(stderr, "line %d: %d, not " #expected "\n", __LINE__, code); exit(1); } } while (0)
#define TRY(call) GIVES(call, UR_RESULT_SUCCESS)

enum { THREADS = 8, LAUNCHES = 500, ITEMS = 4 };

static ur_context_handle_t context;
static ur_device_handle_t device;
static ur_kernel_handle_t kernel;
static ur_mem_handle_t ones;

/* Returns how many of its sums are wrong. */
static int accumulate(void *number) {
  int step = *(int *)number, *sums, wrong = 0;
  ur_queue_handle_t queue;
  TRY(urQueueCreate(context, device, NULL, &queue));
  TRY(urUSMSharedAlloc(context, device, NULL, NULL, (ITEMS + 1) * sizeof(int), (void **)&sums));
  for (int i = 0; i <= ITEMS; i++) sums[i] = 0;

  urox_range_t range = {.dimensions = 1, .global = {ITEMS}, .local = {2}, .offset = {1}};
  urox_argument_t arguments[] = {{UROX_ARGUMENT_POINTER, 0, sums}, {UROX_ARGUMENT_VALUE, sizeof step, &step},
                                 {UROX_ARGUMENT_BUFFER, 0, ones}, {UROX_ARGUMENT_LOCAL, 2 * sizeof(int), NULL}};
  urox_range_t flat = {.dimensions = 0}, half_chosen = {.dimensions = 2, .global = {2, 2}, .local = {2, 0}};
  urox_argument_t unknown[] = {{(urox_argument_kind_t)9}, arguments[1], arguments[2], arguments[3]};
  ur_event_handle_t event, previous = NULL;
  GIVES(urKernelLaunch(NULL, kernel, &range, 4, arguments, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_NULL_HANDLE);
  GIVES(urKernelLaunch(queue, NULL, &range, 4, arguments, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_NULL_HANDLE);
  GIVES(urKernelLaunch(queue, kernel, NULL, 4, arguments, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_NULL_POINTER);
  GIVES(urKernelLaunch(queue, kernel, &range, 4, NULL, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_NULL_POINTER);
  GIVES(urKernelLaunch(queue, kernel, &flat, 4, arguments, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_WORK_DIMENSION);
  GIVES(urKernelLaunch(queue, kernel, &half_chosen, 4, arguments, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
  GIVES(urKernelLaunch(queue, kernel, &range, 4, unknown, 0, NULL, NULL), UR_RESULT_ERROR_INVALID_ENUMERATION);
  GIVES(urKernelLaunch(queue, kernel, &range, 4, arguments, 1, NULL, NULL), UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST);

  for (int i = 0; i < LAUNCHES; i++) {
    TRY(urKernelLaunch(queue, kernel, &range, 4, arguments, previous != NULL, previous ? &previous : NULL, &event));
    if (previous) TRY(urEventRelease(previous));
    previous = event;
  }
  TRY(urEventWait(1, &event));
  for (int i = 0; i <= ITEMS; i++) wrong += sums[i] != (i ? step * LAUNCHES : 0);
  TRY(urEventRelease(event));
  TRY(urUSMFree(context, sums));
  TRY(urQueueRelease(queue));
  return wrong;
}

/* Its arguments are set once, and must outlast every urKernelLaunch of the same kernel. */
static int accumulate_by_standard_calls(void) {
  int step = 100, *sum, *other;
  const size_t offset = 0, two = 2;
  ur_queue_handle_t queue;
  TRY(urQueueCreate(context, device, NULL, &queue));
  TRY(urUSMSharedAlloc(context, device, NULL, NULL, 4 * sizeof(int), (void **)&sum));
  sum[0] = 0, other = sum + 2;
  TRY(urKernelSetArgPointer(kernel, 0, NULL, sum));
  TRY(urKernelSetArgValue(kernel, 1, sizeof step, NULL, &step));
  TRY(urKernelSetArgMemObj(kernel, 2, NULL, ones));
  TRY(urKernelSetArgLocal(kernel, 3, 2 * sizeof(int), NULL));
  urox_range_t range = {.dimensions = 1, .global = {2}, .local = {2}};
  urox_argument_t arguments[] = {{UROX_ARGUMENT_POINTER, 0, other}, {UROX_ARGUMENT_VALUE, sizeof step, &step},
                                 {UROX_ARGUMENT_BUFFER, 0, ones}, {UROX_ARGUMENT_LOCAL, 2 * sizeof(int), NULL}};
  TRY(urKernelLaunch(queue, kernel, &range, 4, arguments, 0, NULL, NULL));
  for (int i = 0; i < LAUNCHES; i++) TRY(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &two, &two, 0, NULL, 0, NULL, NULL));
  TRY(urQueueFinish(queue));
  return sum[0] != step * LAUNCHES;
}

int main(void) {
  static uint32_t image[16384];
  size_t size = fread(image, 1, sizeof image, stdin);
  int one = 1, steps[THREADS], wrong = 0, result;
  ur_buffer_properties_t contents = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, &one};
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_program_handle_t program;
  thrd_t threads[THREADS];

  TRY(urLoaderInit(0, NULL));
  TRY(urAdapterGet(1, &adapter, NULL));
  TRY(urPlatformGet(adapter, 1, &platform, NULL));
  TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
  TRY(urContextCreate(1, &device, NULL, &context));
  TRY(urProgramCreateWithIL(context, image, size, NULL, &program));
  TRY(urProgramBuild(context, program, NULL));
  TRY(urKernelCreate(program, "add", &kernel));
  TRY(urMemBufferCreate(context, UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, sizeof one, &contents, &ones));
  for (int t = 0; t < THREADS; t++) steps[t] = t + 1, thrd_create(&threads[t], accumulate, &steps[t]);
  wrong += accumulate_by_standard_calls();
  for (int t = 0; t < THREADS; t++) thrd_join(threads[t], &result), wrong += result;
  TRY(urKernelRelease(kernel));
  printf("%d wrong\n", wrong);
}
