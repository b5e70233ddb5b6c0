// A device, a context and an in-order queue through the C API, for benchmarks that leave libsycl out.
#pragma once

#include "rows.hpp"

#include <ur_api.h>

#define OK(call)                                                                                                       \
  do {                                                                                                                 \
    if (int code = (call))                                                                                             \
      throw std::runtime_error(#call " failed with " + std::to_string(code));                                          \
  } while (false)

// Adds one to the integer that its argument points to.
inline const std::string kIncrementPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry increment(.param .u64 counter) {
  .reg .u64 p; .reg .u32 v;
  ld.param.u64 p, [counter];
  ld.global.u32 v, [p];
  add.u32 v, v, 1;
  st.global.u32 [p], v;
  ret;
})" + std::string(1, '\0');

struct Session {
  ur_device_handle_t device = nullptr;
  ur_context_handle_t context = nullptr;
  ur_queue_handle_t queue = nullptr;
  ur_program_handle_t program = nullptr;
  ur_kernel_handle_t kernel = nullptr;

  explicit Session(ur_backend_t backend) {
    OK(urLoaderInit(0, nullptr));
    uint32_t count = 0;
    OK(urAdapterGet(0, nullptr, &count));
    std::vector<ur_adapter_handle_t> adapters(count);
    OK(urAdapterGet(count, adapters.data(), nullptr));
    for (ur_adapter_handle_t adapter : adapters) {
      ur_backend_t offered;
      OK(urAdapterGetInfo(adapter, UR_ADAPTER_INFO_BACKEND, sizeof offered, &offered, nullptr));
      ur_platform_handle_t platform = nullptr;
      if (offered == backend && !device) {
        OK(urPlatformGet(adapter, 1, &platform, nullptr));
        OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, nullptr));
      }
    }
    printLoadedLibraries();
    if (!device)
      throw std::runtime_error("no adapter offers a device of that backend");
    OK(urContextCreate(1, &device, nullptr, &context));
    OK(urQueueCreate(context, device, nullptr, &queue));
  }

  void loadKernel(const std::string &image, const char *name) {
    auto *bytes = reinterpret_cast<const uint8_t *>(image.data());
    size_t length = image.size();
    if (image.starts_with("\x03\x02\x23\x07")) // SPIR-V's magic number
      OK(urProgramCreateWithIL(context, bytes, length, nullptr, &program));
    else
      OK(urProgramCreateWithBinary(context, 1, &device, &length, &bytes, nullptr, &program));
    OK(urProgramBuild(context, program, nullptr));
    OK(urKernelCreate(program, name, &kernel));
  }

  // One work-item with one pointer argument, in the calls that libsycl makes.
  void launch(void *argument, ur_event_handle_t *event) {
    const size_t one = 1;
    OK(urKernelSetArgPointer(kernel, 0, nullptr, argument));
    OK(urEnqueueKernelLaunch(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, 0, nullptr, event));
  }
};
