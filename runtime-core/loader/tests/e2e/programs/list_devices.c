/* Prints the name of each selected device. Given an image, it adds the verdict, the number of matrix combinations and
 * the reason. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <urox.h>

#define EXPECT(condition) do { if (!(condition)) { fputs("failed: " #condition "\n", stderr); exit(1); } } while (0)
#define TRY(call) EXPECT((call) == UR_RESULT_SUCCESS)

static void judge(ur_device_handle_t device, const char *image) {
  urox_image_verdict_t verdict;
  char reason[1024], start[8];
  size_t size;
  uint32_t count;
  TRY(urDeviceCheckImage(device, image, strlen(image), &verdict, sizeof reason, reason, NULL));
  TRY(urDeviceCheckImage(device, image, strlen(image), &verdict, sizeof start, start, &size));
  EXPECT(size == strlen(reason) + 1 && strlen(start) == 7 && !strncmp(start, reason, 7));
  EXPECT(urDeviceCheckImage(device, NULL, 1, &verdict, 0, NULL, NULL) == UR_RESULT_ERROR_INVALID_NULL_POINTER);
  TRY(urDeviceCheckImage(device, image, strlen(image), &verdict, 0, NULL, NULL));

  urox_matrix_combination_t first[2] = {{0}};
  TRY(urDeviceGetMatrixCombinations(device, 1, first, &count));
  EXPECT((first[0].n > 0) == (count > 0) && first[1].n == 0);
  printf(" verdict=%d combinations=%u %s", verdict, count, reason);
}

static void list(ur_platform_handle_t platform, const char *image) {
  ur_device_handle_t devices[32], again[32];
  uint32_t count;
  TRY(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &count));
  TRY(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 32, devices, NULL));
  TRY(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 32, again, NULL));
  if (getenv("EXPECT_FILTERED_GET")) {
    uint32_t unselected_count;
    TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &unselected_count));
    EXPECT(unselected_count == count);
  }
  for (uint32_t d = 0; d < count; d++) {
    char name[256];
    EXPECT(devices[d] == again[d]);
    TRY(urDeviceGetInfo(devices[d], UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
    printf("%s", name);
    if (image) judge(devices[d], image);
    printf("\n");
    TRY(urDeviceRelease(devices[d]));
    TRY(urDeviceRelease(again[d]));
  }
}

int main(int count, char **arguments) {
  ur_adapter_handle_t adapters[16];
  ur_platform_handle_t platforms[16];
  uint32_t adapter_count, platform_count;
  /* A library that comes and goes inside a program must leave the loader usable. */
  TRY(urLoaderInit(0, NULL));
  TRY(urLoaderInit(0, NULL));
  TRY(urLoaderTearDown());
  TRY(urAdapterGet(16, adapters, &adapter_count));
  for (uint32_t a = 0; a < adapter_count; a++) {
    TRY(urPlatformGet(adapters[a], 16, platforms, &platform_count));
    for (uint32_t p = 0; p < platform_count; p++) list(platforms[p], count > 1 ? arguments[1] : NULL);
    TRY(urAdapterRelease(adapters[a]));
  }
  return urLoaderTearDown();
}
