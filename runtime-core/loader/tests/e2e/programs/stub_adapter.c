/* Someone else's adapter, with just enough to be listed. Its first platform has a CPU and its second two GPUs; each
 * device splits in two, twice. A device's name is its path. Macros give the table's layout and switch faults on. */
#include <stdio.h>
#include <string.h>
#include <ur_api.h>

#ifndef SHIFT
#define SHIFT 0
#endif

typedef struct {
  void **table;
  char name[8];
  int references;
} object;

static void *table[512];
static object adapter = {table}, platforms[2] = {{table}, {table}}, devices[64];

static ur_result_t answer(const void *data, size_t size, void *value, size_t *size_out) {
  if (value) memcpy(value, data, size);
  if (size_out) *size_out = size;
  return UR_RESULT_SUCCESS;
}

static ur_result_t hand_out(const char *parent, int first, uint32_t count, uint32_t capacity, object **out, uint32_t *total) {
  if (total) *total = count;
  for (uint32_t i = 0; i < count && i < capacity; i++) {
    /* Partitioning makes new objects each time, as drivers do. */
    object *device = devices;
    while (device->references) device++;
    *device = (object){table, "", 1};
    snprintf(device->name, sizeof device->name, "%.4s%s%c", parent, *parent ? "." : "", '0' + first + i);
    out[i] = device;
  }
  return UR_RESULT_SUCCESS;
}

static ur_result_t retain(object *self) { return self->references++, UR_RESULT_SUCCESS; }

static ur_result_t release(object *self) {
  if (--self->references < 0) fputs("stub: released too often\n", stderr);
  return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_get(uint32_t capacity, object **out, uint32_t *total) {
  if (capacity) retain(*out = &adapter);
  if (total) *total = 1;
  return UR_RESULT_SUCCESS;
}

static ur_result_t backend_info(object *self, int query, size_t capacity, void *value, size_t *size) {
  ur_backend_t backend = BACKEND;
#ifdef TRANSLATED
  if (self != &adapter) backend = UR_BACKEND_OPENCL;
#endif
  if (self != &adapter && query != UR_PLATFORM_INFO_BACKEND) return answer("stub", 5, value, size);
  return answer(&backend, sizeof backend, value, size);
}

static ur_result_t accept(void) { return UR_RESULT_SUCCESS; }

static ur_result_t platform_get(object *self, uint32_t capacity, object **out, uint32_t *total) {
#ifdef FAIL_PLATFORMS
  return UR_RESULT_ERROR_UNKNOWN;
#endif
  for (uint32_t i = 0; i < 2 && i < capacity; i++) out[i] = &platforms[i];
  if (total) *total = 2;
  return UR_RESULT_SUCCESS;
}

static ur_result_t device_get(object *self, int type, uint32_t capacity, object **out, uint32_t *total) {
#ifdef FAIL_DEVICES
  return UR_RESULT_ERROR_DEVICE_LOST;
#endif
  int index = self - platforms;
  return hand_out("", index, index + 1, capacity, out, total);
}

static ur_result_t device_info(object *self, int query, size_t capacity, void *value, size_t *size) {
  ur_device_type_t type = self->name[0] == '0' ? UR_DEVICE_TYPE_CPU : UR_DEVICE_TYPE_GPU;
  object *platform = &platforms[self->name[0] != '0'];
  switch (query) {
  case UR_DEVICE_INFO_TYPE: return answer(&type, sizeof type, value, size);
  case UR_DEVICE_INFO_NAME: return answer(self->name, strlen(self->name) + 1, value, size);
  case UR_DEVICE_INFO_PLATFORM: return answer(&platform, sizeof platform, value, size);
  case UR_DEVICE_INFO_VERSION: return answer("8.6", 4, value, size);
  default: return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

static ur_result_t partition(object *self, const void *how, uint32_t capacity, object **out, uint32_t *total) {
  return hand_out(self->name, 0, 2, capacity, out, total);
}

static ur_result_t fill(void **out, int start, void **slots, size_t size) {
  memcpy(out, slots, size);
  memcpy(table + start, slots, size);
  return UR_RESULT_SUCCESS;
}

ur_result_t urGetAdapterProcAddrTable(int version, void **out) {
#ifdef FAIL_GETTER
  return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
#endif
  void *slots[] = {adapter_get, release, retain, 0, backend_info, accept};
  return fill(out, 0, slots, sizeof slots);
}

ur_result_t urGetPlatformProcAddrTable(int version, void **out) {
  void *slots[] = {platform_get, backend_info};
  return fill(out, PLATFORM_TABLE, slots, sizeof slots);
}

ur_result_t urGetDeviceProcAddrTable(int version, void **out) {
  void *slots[] = {device_get, device_info, retain, release, partition};
  return fill(out, DEVICE_TABLE + SHIFT, slots, sizeof slots);
}

#ifdef EXTRA_GETTER
ur_result_t EXTRA_GETTER(int version, void **out) { return UR_RESULT_SUCCESS; }
#endif

#ifdef CHECK_LEAKS
__attribute__((destructor)) static void check_leaks(void) {
  int references = adapter.references;
  for (int i = 0; i < 64; i++) references += devices[i].references;
  if (references) fprintf(stderr, "stub: %d references leaked\n", references);
}
#endif
