// An audit library for the dynamic loader (rtld-audit(7)), which floors.py builds. It adds up the nanoseconds that the
// first thread spends in Urox's calls of NVIDIA's driver and libraries, in the file that UROX_DRIVER_TIME names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

// All of those functions take integers and pointers alone, and none takes more than fit here.
typedef struct {
  long words[20];
} Stacked;
typedef long Function(long, long, long, long, long, long, Stacked);

static long *total;
static void *firstThread;
static Function *originals[500];

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define TEN(each, start) \
  each(start##0) each(start##1) each(start##2) each(start##3) each(start##4) \
  each(start##5) each(start##6) each(start##7) each(start##8) each(start##9)
#define HUNDRED(each, start) \
  TEN(each, start##0) TEN(each, start##1) TEN(each, start##2) TEN(each, start##3) TEN(each, start##4) \
  TEN(each, start##5) TEN(each, start##6) TEN(each, start##7) TEN(each, start##8) TEN(each, start##9)
#define SLOTS(each) HUNDRED(each, 1) HUNDRED(each, 2) HUNDRED(each, 3) HUNDRED(each, 4)
#define FIRST_SLOT 100
#define WRAPPER(slot) \
  static long timed##slot(long a, long b, long c, long d, long e, long f, Stacked rest) { \
    long start = now(), result = originals[slot](a, b, c, d, e, f, rest); \
    if (__builtin_thread_pointer() == firstThread) *total += now() - start; \
    return result; \
  }
#define ADDRESS(slot) timed##slot,
SLOTS(WRAPPER)
static Function *const wrappers[] = {SLOTS(ADDRESS)};

unsigned la_version(unsigned version) {
  total = mmap(NULL, sizeof *total, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("UROX_DRIVER_TIME"), O_RDWR), 0);
  firstThread = __builtin_thread_pointer();
  return version;
}

unsigned la_objopen(struct link_map *file, Lmid_t space, uintptr_t *isUrox) {
  *isUrox = strstr(file->l_name, "/libur_adapter_") || strstr(file->l_name, "/liburox_");
  return *isUrox ? LA_FLG_BINDFROM : strstr(file->l_name, "/libcu") ? LA_FLG_BINDTO : 0;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *isFromUrox, uintptr_t *to, unsigned *flags,
                       const char *name) {
  if (!*isFromUrox || strncmp(name, "cu", 2)) return symbol->st_value;
  // The loader holds its lock here, and a function may be looked up for every call.
  Function *original = (Function *)symbol->st_value, **known = originals + FIRST_SLOT;
  size_t slot = 0;
  while (known[slot] && known[slot] != original)
    if (++slot == sizeof wrappers / sizeof *wrappers) abort();
  known[slot] = original;
  return (uintptr_t)wrappers[slot];
}
