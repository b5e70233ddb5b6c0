// An OpenCL layer (OPENCL_LAYERS) under which launches, markers and waits return at once, so that adapter_cost can
// time the OpenCL adapter alone. Everything else reaches the real driver.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace {

cl_icd_dispatch layer;
const cl_icd_dispatch *below;

// The one event, which is always complete.
const auto kEvent = reinterpret_cast<cl_event>(&layer);

// Stands in for any call. One that gives an event does so through its last argument.
template <class... Arguments> cl_int succeed(Arguments... arguments) {
  auto last = std::get<sizeof...(Arguments) - 1>(std::tuple{arguments...});
  if constexpr (std::is_same_v<decltype(last), cl_event *>)
    if (last)
      *last = kEvent;
  return CL_SUCCESS;
}

template <class... Arguments> void silence(cl_int (*&slot)(Arguments...)) { slot = succeed<Arguments...>; }

cl_int eventInfo(cl_event, cl_event_info query, size_t, void *value, size_t *) {
  if (query != CL_EVENT_COMMAND_EXECUTION_STATUS)
    return CL_INVALID_VALUE;
  *static_cast<cl_int *>(value) = CL_COMPLETE;
  return CL_SUCCESS;
}

void *extension(cl_platform_id platform, const char *name) {
  if (std::strcmp(name, "clSetKernelArgMemPointerINTEL") == 0)
    return reinterpret_cast<void *>(succeed<cl_kernel, cl_uint, const void *>);
  return below->clGetExtensionFunctionAddressForPlatform(platform, name);
}

} // namespace

cl_int clGetLayerInfo(cl_layer_info query, size_t, void *value, size_t *size) {
  if (query != CL_LAYER_API_VERSION)
    return CL_INVALID_VALUE;
  if (value)
    *static_cast<cl_layer_api_version *>(value) = CL_LAYER_API_VERSION_100;
  if (size)
    *size = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *next, cl_uint *ownSlots, const cl_icd_dispatch **own) {
  *ownSlots = std::min<size_t>(slots, sizeof layer / sizeof(void *));
  std::memcpy(&layer, next, *ownSlots * sizeof(void *));
  below = next;
  [](auto &...slot) { (silence(slot), ...); }(layer.clSetKernelArg, layer.clSetKernelArgSVMPointer,
                                              layer.clEnqueueNDRangeKernel, layer.clEnqueueMarkerWithWaitList,
                                              layer.clEnqueueBarrierWithWaitList, layer.clFlush, layer.clFinish,
                                              layer.clWaitForEvents, layer.clRetainEvent, layer.clReleaseEvent);
  layer.clGetEventInfo = eventInfo;
  layer.clGetExtensionFunctionAddressForPlatform = extension;
  *own = &layer;
  return CL_SUCCESS;
}
