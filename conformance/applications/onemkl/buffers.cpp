// A call with buffers is left to oneMKL, so it must get the scratchpad that oneMKL wants.
#include <oneapi/mkl/lapack.hpp>

namespace mkl = oneapi::mkl;

int main() {
  const long n = 8;
  sycl::queue queue(sycl::gpu_selector_v);
  std::vector<double> ones(n * n, 1);
  long size = mkl::lapack::syevd_scratchpad_size<double>(queue, mkl::job::V, mkl::uplo::L, n, n);
  sycl::buffer<double> matrix(ones.data(), n * n), values(n), scratch(size);
  mkl::lapack::syevd(queue, mkl::job::V, mkl::uplo::L, n, matrix, n, values, scratch, size);
  return !(std::abs(sycl::host_accessor(values)[n - 1] - n) < 1e-12);
}
