// Lets the runner prove which loader and adapters served a program.
#pragma once

#include <link.h>

#include <cstdio>
#include <cstring>

// Prints "# library PATH" for each Unified Runtime library in this process.
inline void printLoadedLibraries() {
  auto print = [](dl_phdr_info *library, size_t, void *) {
    if (std::strstr(library->dlpi_name, "libur_") || std::strstr(library->dlpi_name, "liburox.so"))
      std::printf("# library %s\n", library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(print, nullptr);
  std::fflush(stdout);
}
