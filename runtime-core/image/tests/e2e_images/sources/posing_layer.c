/* An OpenCL layer under which the CPU device poses as a GPU: an Intel one with the IP version in POSE_INTEL_IP, or
 * else one whose driver takes no SPIR-V, as NVIDIA's does. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *below;
static cl_icd_dispatch layer;

static cl_int reply(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
  if (out && room < size)
    return CL_INVALID_VALUE;
  if (out)
    memcpy(out, value, size);
  if (size_out)
    *size_out = size;
  return CL_SUCCESS;
}

#define REPLY(type, value) reply(&(type){value}, sizeof(type), room, out, size_out)
#define REPLY_TEXT(text) reply(text, sizeof text, room, out, size_out)

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *out, size_t *size_out) {
  const char *ip = getenv("POSE_INTEL_IP");
  if (name == CL_DEVICE_TYPE)
    return REPLY(cl_device_type, CL_DEVICE_TYPE_GPU);
  if (name == CL_DEVICE_NAME)
    return REPLY_TEXT("Posed GPU");
  if (ip && name == CL_DEVICE_IP_VERSION_INTEL)
    return REPLY(cl_uint, strtoul(ip, NULL, 0));
  if (!ip && name == CL_DEVICE_VENDOR_ID)
    return REPLY(cl_uint, 0x10de);
  if (!ip && name == CL_DEVICE_IL_VERSION)
    return REPLY_TEXT("");
  if (!ip && name == CL_DEVICE_ILS_WITH_VERSION)
    return reply("", 0, room, out, size_out);
  if (!ip && name == CL_DEVICE_EXTENSIONS)
    return REPLY_TEXT("cl_khr_fp64 cl_khr_icd");
  return below->clGetDeviceInfo(device, name, room, out, size_out);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
  if (!(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)))
    return CL_DEVICE_NOT_FOUND;
  return below->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, room, out, count);
}

static cl_program program_with_il(cl_context context, const void *il, size_t size, cl_int *error) {
  if (getenv("POSE_INTEL_IP"))
    return below->clCreateProgramWithIL(context, il, size, error);
  if (error)
    *error = CL_INVALID_OPERATION;
  return NULL;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *out, size_t *size_out) {
  return name == CL_LAYER_API_VERSION ? REPLY(cl_layer_api_version, CL_LAYER_API_VERSION_100) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *entries_out, const cl_icd_dispatch **out) {
  const cl_uint known = sizeof layer / sizeof(void *);
  *entries_out = entries < known ? entries : known;
  memcpy(&layer, next, *entries_out * sizeof(void *));
  below = next;
  layer.clGetDeviceInfo = device_info;
  layer.clGetDeviceIDs = device_ids;
  layer.clCreateProgramWithIL = program_with_il;
  *out = &layer;
  return CL_SUCCESS;
}
