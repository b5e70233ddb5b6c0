// Each rank sums on its one GPU, MPI adds the sums up, and rank 0 prints what every rank did to every GPU.
#include <dlfcn.h>
#include <mpi.h>

#include <cstdio>
#include <string>
#include <sycl/sycl.hpp>

constexpr int kGpus = 4, kItems = 100, kLine = 200;

// The GPUs for which one of the fake driver's counters is not zero.
std::string touched(const char *counter) {
  auto count = reinterpret_cast<uint64_t (*)(int)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), counter));
  std::string gpus;
  for (int gpu = 0; gpu < kGpus; gpu++)
    if (count(gpu)) gpus += std::to_string(gpu);
  return gpus;
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
  int *values = sycl::malloc_device<int>(kItems, queue), copy[kItems], sum = 0, total = 0;

  // All ranks miss or hit the cache at the same moment.
  MPI_Barrier(MPI_COMM_WORLD);
  // A plain range would add a second kernel, for rounding it, which may or may not be compiled ahead in time.
  queue.parallel_for(sycl::nd_range<1>(kItems, 1), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    values[i] = rank * kItems + i;
  });
  queue.copy(values, copy, kItems).wait();
  for (int value : copy) sum += value;
  MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);

  char line[kLine], lines[kGpus][kLine] = {};
  std::snprintf(line, kLine, "rank %d on %s: contexts on %s, bytes on %s", rank,
                queue.get_device().get_info<sycl::info::device::name>().c_str(),
                touched("uroxFakeContextsCreated").c_str(), touched("uroxFakeDeviceBytes").c_str());
  MPI_Gather(line, kLine, MPI_CHAR, lines, kLine, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    for (const char *each : lines) std::puts(each);
    std::printf("total %d\n", total);
  }
  sycl::free(values, queue);
  MPI_Finalize();
}
