// Has no kernels. It runs program.cpp as a plug-in, on a queue that it makes before or after loading that.
#include <dlfcn.h>
#include <sycl/queue.hpp>

#include <optional>

int main(int argc, char **argv) {
  std::optional<sycl::queue> queue;
  if (std::getenv("QUEUE_FIRST"))
    queue.emplace();
  void *plugin = dlopen(argv[1], RTLD_NOW);
  if (queue)
    *static_cast<sycl::queue **>(dlsym(plugin, "hostsQueue")) = &*queue;
  return reinterpret_cast<int (*)(int, char **)>(dlsym(plugin, "main"))(argc - 1, argv + 1);
}
