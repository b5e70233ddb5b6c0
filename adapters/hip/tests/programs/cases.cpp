// What is particular to HIP, through real AMD code objects. Usage: PROGRAM CASE; it prints what it found.
#include <sycl/sycl.hpp>

#include <dlfcn.h>

#include <cstdio>
#include <numeric>

sycl::ext::oneapi::experimental::device_global<int> total;

// Two local arrays of different alignment, a global offset and a device global.
void conventions(sycl::queue &q) {
  long *out = sycl::malloc_shared<long>(8, q);
  const int start = 1000;
  q.copy(&start, total);
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<char> narrow(11, h);
    sycl::local_accessor<long> wide(8, h);
    h.parallel_for(sycl::nd_range<2>({2, 4}, {2, 4}, {10, 200}), [=](sycl::nd_item<2> item) {
      const size_t own = item.get_local_linear_id();
      narrow[own] = item.get_global_id(0);
      wide[own] = item.get_global_id(1);
      sycl::group_barrier(item.get_group());
      out[own] = total + narrow[7 - own] + wide[7 - own];
    });
  });
  q.wait();
  for (int i = 0; i < 8; ++i) std::printf("%ld ", out[i]);
  sycl::free(out, q);
}

// Enough kernels for the linker to spread their metadata over several notes.
template <int... N> void manyKernels(sycl::queue &q, std::integer_sequence<int, N...>) {
  int *sum = sycl::malloc_shared<int>(1, q);
  *sum = 0;
  (q.single_task<std::integral_constant<int, N>>([=] { *sum += N; }), ...);
  q.wait();
  std::printf("%d", *sum);
  sycl::free(sum, q);
}

// The first launch of a kernel goes straight to the driver, so the refusal that matters is that of a later one.
void longRange(sycl::queue &q) {
  auto launch = [&](size_t items) { q.parallel_for(sycl::nd_range<1>(items, 1024), [](sycl::nd_item<1>) {}); };
  launch(1024);
  try {
    launch(size_t(1) << 32);
  } catch (const sycl::exception &) {
    std::printf("refused ");
  }
  launch(1024);
  q.wait_and_throw();
  std::printf("usable");
}

// A failure that the adapter has dealt with must not reach a native library's next check.
void lastError(sycl::queue &q) {
  auto take = reinterpret_cast<int (*)()>(dlsym(dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD), "hipGetLastError"));
  const void *memory = sycl::malloc_device(64 << 20, q);
  std::printf("%s %d", memory ? "allocated" : "null", take());
}

int main(int, char **arguments) {
  const std::string name = arguments[1];
  if (name == "list") {
    for (const auto &device : sycl::device::get_devices())
      std::printf("%s/%zu ", device.get_info<sycl::info::device::version>().c_str(),
                  device.get_info<sycl::info::device::sub_group_sizes>().at(0));
    return 0;
  }
  sycl::queue q{sycl::property::queue::in_order{}};
  if (name == "conventions")
    conventions(q);
  else if (name == "many_kernels")
    manyKernels(q, std::make_integer_sequence<int, 24>());
  else if (name == "long_range")
    longRange(q);
  else if (name == "last_error")
    lastError(q);
  else
    return 2;
}
