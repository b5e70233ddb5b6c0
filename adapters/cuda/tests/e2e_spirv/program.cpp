// Built for spir64 alone. Lists the GPUs, then does each thing that its
// arguments name and prints the outcome.
#include <sycl/backend/opencl.hpp>
#include <sycl/sycl.hpp>

#include <fstream>
#include <iostream>

constexpr auto kOpenCl = sycl::backend::opencl;

class Doubler;

// Set by host.cpp, which loads this file as a plug-in.
sycl::queue *hostsQueue;

// Makes a kernel with OpenCL's calls, as oneMKL and dpctl.program do.
sycl::kernel fromOpenCl(const sycl::context &context, const std::string &step) {
  const cl_context native = sycl::get_native<kOpenCl>(context);
  const char *name = step == "opencl_misnamed" ? "sub" : "add";
  // Each kind of variable, since this compiler's pointers are untyped.
  const char *source[] = {
      "constant int places[2] = {1, 0}; kernel void add(global float *cell, int n) {"
      " int own[2] = {0, n}; local int shared[2]; shared[n & 1] = own[n & 1];",
      step == "opencl_typo" ? "*cel = 0; }" : "cell[places[n & 1]] += shared[1] + MORE; }"};
  cl_program program;
  if (step == "opencl_il") {
    std::ifstream file(std::getenv("SPIRV"));
    const std::string il(std::istreambuf_iterator(file), {});
    program = clCreateProgramWithIL(native, il.data(), il.size(), nullptr);
    name = "triple";
  } else {
    program = clCreateProgramWithSource(native, 2, source, nullptr, nullptr);
  }
  clBuildProgram(program, 0, nullptr, "-DMORE=2", nullptr, nullptr);
  if (step == "opencl_bundle") {
    auto bundle = sycl::make_kernel_bundle<kOpenCl, sycl::bundle_state::executable>(program, context);
    clReleaseProgram(program);
    program = sycl::get_native<kOpenCl>(bundle).at(0);
  }
  cl_int status = 0;
  const cl_kernel kernel = clCreateKernel(program, name, &status);
  if (!kernel)
    throw sycl::exception(sycl::errc::invalid, std::to_string(status));
  clReleaseProgram(program);
  clReleaseContext(native);
  sycl::kernel wrapped = sycl::make_kernel<kOpenCl>(kernel, context);
  clReleaseKernel(kernel);
  return wrapped;
}

// Takes one of SYCL's own kernels out to OpenCL and back, by its own handle or by its program's.
sycl::kernel throughOpenCl(sycl::queue &q, const std::string &step) {
  const auto id = sycl::get_kernel_id<Doubler>();
  const auto bundle = sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {id});
  cl_kernel kernel = sycl::get_native<kOpenCl>(bundle.get_kernel(id));
  if (step == "own_program") {
    char name[200] = {};
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, nullptr);
    clReleaseKernel(kernel);
    const cl_program program = sycl::get_native<kOpenCl>(bundle).at(0);
    kernel = clCreateKernel(program, name, nullptr);
    clReleaseProgram(program);
  }
  sycl::kernel wrapped = sycl::make_kernel<kOpenCl>(kernel, q.get_context());
  if (sycl::get_native<kOpenCl>(wrapped) != kernel)
    throw sycl::exception(sycl::errc::invalid, "the wrapped kernel has another handle");
  clReleaseKernel(kernel);
  clReleaseKernel(kernel);
  return wrapped;
}

int main(int argc, char **argv) {
  for (const sycl::device &gpu :
       sycl::device::get_devices(sycl::info::device_type::gpu))
    std::cout << "gpu on " << gpu.get_backend() << std::endl;
  sycl::queue q = hostsQueue ? *hostsQueue : sycl::queue();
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
      if (step == "double")
        q.single_task<Doubler>([=] { *cell *= 2; }).wait();
      if (step == "own_kernel" || step == "own_program") {
        const sycl::kernel kernel = throughOpenCl(q, step);
        q.submit([&](sycl::handler &group) {
           group.set_arg(0, cell);
           group.single_task(kernel);
         }).wait();
      }
      if (step == "platform")
        std::cout << q.get_device().get_platform().get_info<sycl::info::platform::name>() << std::endl;
      if (step == "work_group")
        *cell = q.get_device().get_info<sycl::info::device::max_work_group_size>();
      if (step == "sub_groups")
        for (size_t size : q.get_device().get_info<sycl::info::device::sub_group_sizes>())
          std::cout << size << ' ';
      if (step == "native")
        sycl::get_native<sycl::backend::opencl>(q);
      if (step == "vendor") {
        cl_uint vendor = 0;
        const cl_device_id device = sycl::get_native<sycl::backend::opencl>(q.get_device());
        clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, nullptr);
        *cell = vendor + clReleaseDevice(device);
      }
      if (step == "opencl_queue") {
        cl_int refusal = 0;
        if (!clCreateCommandQueueWithProperties(sycl::get_native<kOpenCl>(q.get_context()),
                                                sycl::get_native<kOpenCl>(q.get_device()), nullptr, &refusal))
          *cell = refusal;
      } else if (step.rfind("opencl_", 0) == 0) {
        const sycl::kernel kernel = fromOpenCl(q.get_context(), step);
        const bool takesWords = step == "opencl_il";
        auto *word = reinterpret_cast<uint32_t *>(cell);
        if (takesWords)
          *word = 2;
        q.submit([&](sycl::handler &group) {
           group.set_arg(0, cell);
           // oneMKL gives 64 bits for an `int`.
           if (!takesWords)
             group.set_arg(1, int64_t(3));
           group.parallel_for(sycl::nd_range<1>(1, 1), kernel);
         }).wait();
        if (takesWords)
          *cell = *word;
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
