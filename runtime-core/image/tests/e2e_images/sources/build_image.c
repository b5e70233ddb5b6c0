/* Asks the first device about an image, then builds it, and prints what every call said. */
#include <stdio.h>
#include <stdlib.h>

#include <urox.h>

#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    ur_result_t result = (call);                                                                                       \
    if (result != UR_RESULT_SUCCESS) {                                                                                 \
      printf("%s gave %d\n", #call, result);                                                                           \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

static uint8_t image[1 << 20];
static char text[1 << 14];

static ur_device_handle_t first_device(void) {
  ur_adapter_handle_t adapters[8];
  uint32_t count = 0;
  MUST(urLoaderInit(0, NULL));
  MUST(urAdapterGet(8, adapters, &count));
  for (uint32_t i = 0; i < count; i++) {
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    uint32_t platforms = 0;
    MUST(urPlatformGet(adapters[i], 0, NULL, &platforms));
    if (platforms == 0)
      continue;
    MUST(urPlatformGet(adapters[i], 1, &platform, NULL));
    MUST(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    return device;
  }
  puts("no device");
  exit(1);
}

int main(int count, char **arguments) {
  FILE *file = count == 3 ? fopen(arguments[1], "rb") : NULL;
  if (!file)
    return puts("usage: build_image FILE TRIPLE"), 2;
  size_t size = fread(image, 1, sizeof image, file);
  ur_device_handle_t device = first_device();

  uint32_t combinations = 999;
  MUST(urDeviceGetMatrixCombinations(device, 0, NULL, &combinations));
  printf("combinations: %u\n", combinations);

  urox_image_verdict_t verdict;
  MUST(urDeviceCheckImage(device, image, size, &verdict, sizeof text, text, NULL));
  printf("verdict: %s\n%s\n", (const char *[]){"no", "yes", "driver decides"}[verdict], text);

  uint32_t selected;
  ur_device_binary_t offer = {UR_STRUCTURE_TYPE_DEVICE_BINARY, NULL, arguments[2]};
  printf("select: %d\n", urDeviceSelectBinary(device, &offer, 1, &selected));

  ur_context_handle_t context;
  ur_program_handle_t program;
  const uint8_t *binary = image;
  MUST(urContextCreate(1, &device, NULL, &context));
  MUST(urProgramCreateWithBinary(context, 1, &device, &size, &binary, NULL, &program));
  printf("build: %d\n", urProgramBuild(context, program, NULL));
  MUST(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof text, text, NULL));
  printf("log: %s\n", text);
  MUST(urProgramRelease(program));
  MUST(urContextRelease(context));
  return 0;
}
