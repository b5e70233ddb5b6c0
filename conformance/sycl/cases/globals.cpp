// Device globals. They have a program to themselves, since each build of an image has its own copy of them.
#include "../harness.hpp"

syclex::device_global<int[4]> indirectGlobal;
syclex::device_global<int[4], decltype(syclex::properties(syclex::device_image_scope))> imageGlobal;

template <auto &Global> void deviceGlobal(sycl::queue &q) {
  auto increment = [&] {
    q.parallel_for(sycl::nd_range<1>(4, 1), [](sycl::nd_item<1> item) { ++Global[item.get_global_id(0)]; });
  };
  increment();
  std::vector<int> found(4, -1);
  q.copy(Global, found.data()).wait_and_throw();
  checkEqual(found, {1, 1, 1, 1}, "from zero");
  const int values[] = {10, 20};
  q.copy(values, Global, 2, 1);
  for (int round = 0; round < 3; ++round) increment();
  q.copy(Global, found.data(), 3, 1).wait_and_throw();
  checkEqual(found, {13, 23, 4, 1}, "after a write");
}

void deviceGlobalOfImageScope(sycl::queue &q) {
  skipUnless(!isCuda(q), "libsycl copies such a global through the program's first image, here the spir64 one");
  deviceGlobal<imageGlobal>(q);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"device_global", deviceGlobal<indirectGlobal>},
                      {"device_global_of_image_scope", deviceGlobalOfImageScope},
                  });
}
