// Built for spir64 alone. Lists the GPUs, then does each thing that its
// arguments name and prints the outcome.
#include <sycl/backend/opencl.hpp>
#include <sycl/sycl.hpp>

#include <fstream>
#include <iostream>

int main(int argc, char **argv) {
  for (const sycl::device &gpu :
       sycl::device::get_devices(sycl::info::device_type::gpu))
    std::cout << "gpu on " << gpu.get_backend() << std::endl;
  sycl::queue q;
  float *cell = sycl::malloc_shared<float>(1, q);
  int status = 0;
  for (std::string step : std::vector<std::string>(argv + 1, argv + argc))
    try {
      *cell = 2;
      if (step == "plain")
        q.single_task([=] { *cell *= 3; }).wait();
      if (step == "math")
        q.single_task([=] { *cell = sycl::pow(*cell, *cell + 1); }).wait();
      if (step == "vector_printf")
        q.single_task<class Printer>([=] {
           using Pair = float __attribute__((ext_vector_type(2)));
           sycl::ext::oneapi::experimental::printf("%v2hlf", Pair(*cell));
         }).wait();
      if (step == "native")
        sycl::get_native<sycl::backend::opencl>(q);
      if (step == "vendor") {
        cl_uint vendor = 0;
        const cl_device_id device = sycl::get_native<sycl::backend::opencl>(q.get_device());
        clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, nullptr);
        *cell = vendor + clReleaseDevice(device);
      }
      std::cout << step << " gives " << *cell << std::endl;
    } catch (const sycl::exception &error) {
      std::cout << step << " throws " << error.what() << std::endl;
      status = 1;
    }
  std::ifstream maps("/proc/self/maps");
  if (std::string(std::istreambuf_iterator(maps), {}).find("libnvvm") !=
      std::string::npos)
    std::cout << "libnvvm is loaded\n";
  return status;
}
