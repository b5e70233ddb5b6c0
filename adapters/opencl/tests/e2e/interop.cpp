// SYCL objects made from OpenCL's and the reverse, and calls that a driver gets wrong unless the adapter steps in.
// Prints each check that fails, and exits with their number.
#include <sycl/backend/opencl.hpp>
#include <sycl/sycl.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr auto kOpenCl = sycl::backend::opencl;
constexpr int kItems = 64;
int failures = 0;

#define CHECK(condition)                                                                                               \
  static_cast<void>((condition) || (std::printf("line %d: %s\n", __LINE__, #condition), ++failures))

template <class Query, class Object> cl_uint count(Query query, Object object, cl_uint name) {
  cl_uint references = 0;
  CHECK(query(object, name, sizeof references, &references, nullptr) == CL_SUCCESS);
  return references;
}
cl_uint references(cl_context it) { return count(clGetContextInfo, it, CL_CONTEXT_REFERENCE_COUNT); }
cl_uint references(cl_command_queue it) { return count(clGetCommandQueueInfo, it, CL_QUEUE_REFERENCE_COUNT); }
cl_uint references(cl_mem it) { return count(clGetMemObjectInfo, it, CL_MEM_REFERENCE_COUNT); }
cl_uint references(cl_event it) { return count(clGetEventInfo, it, CL_EVENT_REFERENCE_COUNT); }
cl_uint references(cl_kernel it) { return count(clGetKernelInfo, it, CL_KERNEL_REFERENCE_COUNT); }
cl_uint references(cl_program it) { return count(clGetProgramInfo, it, CL_PROGRAM_REFERENCE_COUNT); }

// Runs `use`, which makes and destroys SYCL objects from the handle, and checks that it leaves the count alone.
template <class Handle, class Use> void borrow(const char *what, Handle handle, Use use) {
  const cl_uint before = references(handle);
  use();
  // A driver's threads let go of a command's objects a little after it completes.
  for (int wait = 0; wait < 200 && references(handle) != before; ++wait) usleep(10'000);
  if (references(handle) != before)
    std::printf("%s: %u references became %u\n", what, before, references(handle)), ++failures;
}

cl_program fromSource(cl_context context) {
  const char *source = "kernel void store(global int *out, int value) { out[get_global_id(0)] = value; }";
  return clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
}

int stored(sycl::queue &q, const sycl::kernel &kernel, int value) {
  sycl::buffer<int> out{kItems};
  q.submit([&](sycl::handler &h) {
    h.set_args(sycl::accessor{out, h}, value);
    h.parallel_for(sycl::range<1>(kItems), kernel);
  });
  return sycl::host_accessor{out}[kItems - 1];
}

void queues(sycl::queue &own, cl_context context, cl_device_id device) {
  cl_command_queue native = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  borrow("queue", native, [&] {
    sycl::queue q = sycl::make_queue<kOpenCl>(native, own.get_context());
    sycl::buffer<int> data{kItems};
    int seen = 0;
    q.submit([&](sycl::handler &h) {
      sycl::accessor a{data, h};
      h.parallel_for(kItems, [=](auto i) { a[i] = 7; });
    });
    q.submit([&](sycl::handler &h) {
      sycl::accessor a{data, h};
      h.host_task([&, a](sycl::interop_handle handle) {
        cl_command_queue inner = handle.get_native_queue<kOpenCl>();
        clEnqueueReadBuffer(inner, handle.get_native_mem<kOpenCl>(a)[0], CL_TRUE, 0, sizeof seen, &seen, 0, 0, 0);
        clReleaseCommandQueue(inner);
      });
    });
    q.wait_and_throw();
    CHECK(seen == 7);
  });
  CHECK(clFinish(native) == CL_SUCCESS && clReleaseCommandQueue(native) == CL_SUCCESS);
}

// The owner's own command uses the memory, and is held until after the free.
void freesBesideALentQueue(sycl::queue &own, cl_context context, cl_device_id device) {
  constexpr size_t kSize = 12345;
  cl_command_queue native = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  sycl::queue q = sycl::make_queue<kOpenCl>(native, own.get_context());
  cl_mem source = clCreateBuffer(context, 0, kSize, nullptr, nullptr);
  cl_event gate = clCreateUserEvent(context, nullptr);
  void *inUse = sycl::malloc_host(kSize, q);
  CHECK(clEnqueueReadBuffer(native, source, CL_FALSE, 0, kSize, inUse, 1, &gate, nullptr) == CL_SUCCESS);
  // SYCL's queue may outlast the owner's reference.
  CHECK(clReleaseCommandQueue(native) == CL_SUCCESS);
  sycl::free(inUse, q);
  void *next = sycl::malloc_host(kSize, q);
  CHECK(next != inUse);
  clSetUserEventStatus(gate, CL_COMPLETE);
  q.wait();
  sycl::free(next, q);
  clReleaseMemObject(source);
  clReleaseEvent(gate);
}

void hintsBesideAHeldCommand(sycl::queue &q, cl_context context) {
  cl_event gate = clCreateUserEvent(context, nullptr);
  int *values = sycl::malloc_shared<int>(2, q);
  q.fill(values, 5, 1, sycl::make_event<kOpenCl>({gate}, q.get_context()));
  const sycl::event hint = q.prefetch(values + 1, 4);
  const auto isComplete = [&] {
    using namespace sycl::info;
    return hint.get_info<event::command_execution_status>() == event_command_status::complete;
  };
  for (int wait = 0; wait < 2000 && !isComplete(); ++wait) usleep(10'000);
  CHECK(isComplete());
  clSetUserEventStatus(gate, CL_COMPLETE);
  q.wait();
  sycl::free(values, q);
}

void buffers(sycl::queue &q, cl_context context) {
  std::vector<int> data(kItems, 3);
  cl_mem native = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(int) * kItems, data.data(), nullptr);
  borrow("buffer", native, [&] {
    auto buffer = sycl::make_buffer<kOpenCl, int>(native, q.get_context());
    q.submit([&](sycl::handler &h) {
      sycl::accessor a{buffer, h};
      h.parallel_for(kItems, [=](auto i) { a[i] += 1; });
    });
    CHECK(sycl::host_accessor{buffer}[kItems - 1] == 4);
  });
  CHECK(clReleaseMemObject(native) == CL_SUCCESS);
}

void events(sycl::queue &q, cl_context context) {
  cl_event gate = clCreateUserEvent(context, nullptr);
  int *value = sycl::malloc_shared<int>(1, q);
  *value = 0;
  sycl::event filled = q.fill(value, 5, 1, sycl::make_event<kOpenCl>({gate}, q.get_context()));
  CHECK(*value == 0);
  clSetUserEventStatus(gate, CL_COMPLETE);
  std::vector<cl_event> natives = sycl::get_native<kOpenCl>(filled);
  CHECK(clWaitForEvents(natives.size(), natives.data()) == CL_SUCCESS && *value == 5);
  borrow("event", gate, [&] { sycl::make_event<kOpenCl>({gate}, q.get_context()).wait(); });
  // Nothing stands before this one, so the host may carry it out itself.
  q.wait();
  natives = sycl::get_native<kOpenCl>(q.fill(value, 6, 1));
  CHECK(clWaitForEvents(natives.size(), natives.data()) == CL_SUCCESS && *value == 6);
  sycl::free(value, q);
}

void programs(sycl::queue &q, cl_context context) {
  cl_program program = fromSource(context);
  borrow("program", program, [&] {
    auto bundle = sycl::make_kernel_bundle<kOpenCl, sycl::bundle_state::executable>(program, q.get_context());
    CHECK(sycl::get_native<kOpenCl>(bundle) == std::vector{program});
    clReleaseProgram(program);
  });
  cl_kernel kernel = clCreateKernel(program, "store", nullptr);
  borrow("kernel", kernel, [&] {
    CHECK(sycl::make_kernel<kOpenCl>(kernel, q.get_context()).get_info<sycl::info::kernel::num_args>() == 2);
  });
  sycl::kernel wrapped = sycl::make_kernel<kOpenCl>(kernel, q.get_context());
  CHECK(stored(q, wrapped, 11) == 11);
  // The adapter must not take the kernel to hold the arguments that it set last.
  const int other = 12;
  clSetKernelArg(kernel, 1, sizeof other, &other);
  CHECK(stored(q, wrapped, 11) == 11);
}

void contexts(cl_device_id device) {
  cl_context native = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  borrow("context", native, [&] {
    sycl::context context = sycl::make_context<kOpenCl>(native);
    sycl::queue q{context, context.get_devices()[0]};
    int *value = sycl::malloc_shared<int>(1, q);
    q.single_task([=] { *value = 9; }).wait();
    CHECK(*value == 9);
    sycl::free(value, q);
  });
  CHECK(clReleaseContext(native) == CL_SUCCESS);
}

void subDevices(cl_device_id device) {
  const cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
  cl_device_id part;
  if (clCreateSubDevices(device, one, 1, &part, nullptr) != CL_SUCCESS)
    return static_cast<void>(std::puts("test skipped: the device cannot be partitioned"));
  sycl::queue q{sycl::make_device<kOpenCl>(part)};
  CHECK(q.get_device().get_info<sycl::info::device::max_compute_units>() == 1);
  sycl::buffer<int> out{1};
  q.submit([&](sycl::handler &h) {
    sycl::accessor a{out, h};
    h.single_task([=] { a[0] = 8; });
  });
  CHECK(sycl::host_accessor{out}[0] == 8);
}

void oddCalls(sycl::queue &q) {
  constexpr size_t kRows = 100'000;
  int *visits = sycl::malloc_shared<int>(3 * kRows, q);
  q.fill(visits, 0, 3 * kRows).wait();
  q.parallel_for(sycl::range<2>(kRows, 3), [=](sycl::item<2> item) { ++visits[item.get_linear_id()]; }).wait();
  q.memcpy(visits, visits, 64);
  q.prefetch(nullptr, 0);
  q.mem_advise(visits, 0, 0);
  q.wait_and_throw();
  CHECK(std::count(visits, visits + 3 * kRows, 1) == 3 * kRows);
  sycl::free(visits, q);
}

int main() {
  std::setbuf(stdout, nullptr);
  sycl::queue q;
  cl_context context = sycl::get_native<kOpenCl>(q.get_context());
  cl_device_id device = sycl::get_native<kOpenCl>(q.get_device());
  borrow("own context", context, [&] { clReleaseContext(sycl::get_native<kOpenCl>(q.get_context())); });
  CHECK(sycl::make_device<kOpenCl>(device) == q.get_device());
  const sycl::platform platform = q.get_device().get_platform();
  CHECK(sycl::make_platform<kOpenCl>(sycl::get_native<kOpenCl>(platform)) == platform);
  queues(q, context, device);
  freesBesideALentQueue(q, context, device);
  hintsBesideAHeldCommand(q, context);
  buffers(q, context);
  events(q, context);
  programs(q, context);
  contexts(device);
  subDevices(device);
  oddCalls(q);
  return failures;
}
