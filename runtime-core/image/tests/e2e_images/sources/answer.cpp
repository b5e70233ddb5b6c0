// Runs one kernel that reports the architecture it was compiled for. With `bundle`, it is built as a kernel bundle
// first. With `matrix`, joint_matrix's shapes are listed instead.
#include <sycl/sycl.hpp>

#include <iostream>

namespace syclex = sycl::ext::oneapi::experimental;
class Answer;

static void listMatrixCombinations(const sycl::device &device) {
  static const char *const types[] = {"bf16",   "fp16",   "tf32",  "fp32",   "fp64",   "sint8", "sint16",
                                      "sint32", "sint64", "uint8", "uint16", "uint32", "uint64"};
  const bool known = device.get_info<syclex::info::device::architecture>() != syclex::architecture::unknown;
  std::cout << "architecture: " << (known ? "known" : "unknown") << '\n';
  for (const auto &c : device.get_info<syclex::info::device::matrix_combinations>()) {
    std::cout << "matrix";
    for (const size_t size : {c.max_msize, c.max_nsize, c.max_ksize, c.msize, c.nsize, c.ksize})
      std::cout << ' ' << size;
    for (const auto type : {c.atype, c.btype, c.ctype, c.dtype})
      std::cout << ' ' << types[static_cast<int>(type)];
    std::cout << '\n';
  }
}

static void answer(int &value) {
#ifdef __SYCL_CUDA_ARCH__
  value = __SYCL_CUDA_ARCH__;
#if defined(USE_CLUSTERS) && __SYCL_CUDA_ARCH__ >= 900
  asm volatile("{ .reg .b32 cluster; mov.u32 cluster, %clusterid.x; }");
#endif
#else
  value = 1;
#endif
}

int main(int count, char **arguments) try {
  sycl::queue queue{sycl::gpu_selector_v};
  const std::string mode = count > 1 ? arguments[1] : "";
  if (mode == "matrix") {
    listMatrixCombinations(queue.get_device());
    return 0;
  }
  std::cout << "compatible: " << std::boolalpha << sycl::is_compatible<Answer>(queue.get_device()) << std::endl;
  int value = 0;
  {
    sycl::buffer<int> buffer{&value, 1};
    queue.submit([&](sycl::handler &handler) {
      if (mode == "bundle")
        handler.use_kernel_bundle(sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context()));
      sycl::accessor result{buffer, handler, sycl::write_only};
      handler.single_task<Answer>([=] { answer(result[0]); });
    });
  }
  std::cout << "answer: " << value << '\n';
} catch (const sycl::exception &error) {
  std::cout << "exception: " << error.what() << '\n';
  return 1;
}
