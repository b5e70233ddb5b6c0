// A library with no SYCL in it, which waits for the whole device.
#if defined CONSTRUCTS
// This one instead calls back into the program, with the dynamic loader's lock held.
#include <cstdlib>

__attribute__((constructor)) static void start() { reinterpret_cast<void (*)()>(atoll(getenv("CALLBACK")))(); }
#elif defined INTERPRETS
// As ctypes does, so that the file holds no name at all.
#include <cstdlib>
#include <dlfcn.h>

extern "C" int nativeWait() {
  return reinterpret_cast<int (*)()>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), getenv("SCRIPT")))();
}
#elif defined LOOKS_UP
// As the static CUDA runtime does, so that no symbol table names the call.
#include <dlfcn.h>

extern "C" int nativeWait() {
  return reinterpret_cast<int (*)()>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxSynchronize"))();
}
#else
extern "C" int cuCtxSynchronize();

extern "C" int nativeWait() { return cuCtxSynchronize(); }
#endif
