// Memory beyond plain USM: asynchronous allocation, memory pools, virtual memory, exportable memory and IPC handles.
#include "../ipc.hpp"

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>
#include <sycl/ext/oneapi/memory_export.hpp>

#include <deque>
#include <set>

constexpr size_t kMiB = 1 << 20;

void needsPools(sycl::queue &q) {
  skipUnless(q.get_device().has(sycl::aspect::ext_oneapi_async_memory_alloc), "no asynchronous allocation");
}

struct Store {
  int *to, value;
  void operator()() const { *to = value; }
};

struct Add {
  int *to, *from;
  void operator()() const { *to += *from; }
};

// Enough launches to be batched, behind a slow one, so that every reuse comes before the earlier use has run.
void temporariesInOrder(sycl::queue &q) {
  needsPools(q);
  constexpr int kSteps = 2000;
  Counter sum(q);
  std::set<int *> distinct;
  q.single_task(SlowAdd{sum.get(), 1});
  for (int step = 0; step < kSteps; ++step) {
    auto *temporary = static_cast<int *>(syclex::async_malloc(q, kDevice, 4 * kMiB << step % 3));
    q.single_task(Store{temporary, step});
    q.single_task(Add{sum.get(), temporary});
    syclex::async_free(q, temporary);
    distinct.insert(temporary);
  }
  CHECK(sum.value() == 1 + kSteps * (kSteps - 1) / 2);
  // A large block may go back to the driver once, before its size has come back.
  CHECK(distinct.size() <= 5, distinct.size(), " blocks served three sizes");
}

void temporariesOutOfOrder(sycl::queue &ordered) {
  needsPools(ordered);
  constexpr int kChains = 100;
  sycl::queue q = queueBeside(ordered);
  Memory<int> sums(ordered, std::vector<int>(kChains));
  for (int chain = 0; chain < kChains; ++chain) {
    int *temporary = nullptr;
    sycl::event last =
        q.submit([&](sycl::handler &h) { temporary = static_cast<int *>(syclex::async_malloc(h, kDevice, 4096)); });
    last = q.single_task(last, Store{temporary, chain});
    if (chain % 10 == 0)
      last = q.single_task(last, SlowAdd{temporary, 0});
    last = q.single_task(last, Add{sums.get() + chain, temporary});
    q.submit([&](sycl::handler &h) {
      h.depends_on(last);
      syclex::async_free(h, temporary);
    });
  }
  q.wait_and_throw();
  checkEach(sums.read(), [](size_t chain) { return int(chain); }, "sums");
}

void aHostTaskHoldsBackTheFree(sycl::queue &q) {
  needsPools(q);
  Counter sum(q);
  for (int step = 1; step <= 20; ++step) {
    auto *temporary = static_cast<int *>(syclex::async_malloc(q, kDevice, 64));
    q.single_task(Store{temporary, step});
    q.submit([](sycl::handler &h) { h.host_task([] { usleep(500); }); });
    q.single_task(Add{sum.get(), temporary});
    syclex::async_free(q, temporary);
  }
  CHECK(sum.value() == 210);
}

void aPoolKeepsItsThreshold(sycl::queue &q) {
  needsPools(q);
  syclex::memory_pool pool(q, kDevice, syclex::properties{syclex::initial_threshold{64 * kMiB}});
  void *memory = syclex::async_malloc_from_pool(q, kMiB, pool);
  q.wait_and_throw();
  CHECK(pool.get_used_size_current() == kMiB && pool.get_reserved_size_current() >= kMiB);
  syclex::async_free(q, memory);
  q.wait_and_throw();
  CHECK(pool.get_used_size_current() == 0 && pool.get_reserved_size_current() >= kMiB);
  pool.increase_threshold_to(128 * kMiB);
  CHECK(pool.get_threshold() == 128 * kMiB);
}

void aPoolHasAMaximumAndZeroes(sycl::queue &q) {
  needsPools(q);
  syclex::memory_pool pool(q, kDevice, syclex::properties{syclex::maximum_size{32 * kMiB}, syclex::zero_init{}});
  for (int round = 0; round < 2; ++round) {
    Bytes found(1000, 1);
    auto *memory = static_cast<unsigned char *>(syclex::async_malloc_from_pool(q, found.size(), pool));
    q.copy(memory, found.data(), found.size()).wait_and_throw();
    checkEqual(found, Bytes(found.size()), "new memory");
    q.memset(memory, 7, found.size());
    syclex::async_free(q, memory);
  }
  CHECK(throwsError(sycl::errc::runtime, [&] { syclex::async_malloc_from_pool(q, 33 * kMiB, pool); }));
}

// An array that grows in place, as llama.cpp's does, and is unmapped with launches still pending.
void virtualMemoryGrows(sycl::queue &q) {
  skipUnless(q.get_device().has(sycl::aspect::ext_oneapi_virtual_mem), "no virtual memory");
  constexpr int kParts = 3, kBurst = 1000;
  const sycl::context context = q.get_context();
  const size_t granule = syclex::get_mem_granularity(q.get_device(), context);
  const uintptr_t start = syclex::reserve_virtual_mem(kParts * granule, context);
  std::deque<syclex::physical_mem> parts;
  Counter sum(q);
  auto place = [&](int part) { return reinterpret_cast<int *>(start + part * granule); };
  for (int part = 0; part < kParts; ++part) {
    parts.emplace_back(q, granule).map(start + part * granule, granule, syclex::address_access_mode::read_write);
    q.single_task(Store{place(part), part + 1});
  }
  CHECK(sycl::get_pointer_type(place(1), context) == kDevice);
  q.memcpy(place(1) - 1, place(2), sizeof(int));
  int across[2];
  q.memcpy(across, place(1) - 1, sizeof across).wait_and_throw();
  CHECK(across[0] == 3 && across[1] == 2);
  q.single_task(SlowAdd{sum.get(), 0});
  for (int i = 0; i < kParts * kBurst; ++i) q.single_task(Add{sum.get(), place(i % kParts)});
  for (int part = 0; part < kParts; ++part) syclex::unmap(place(part), granule, context);
  syclex::free_virtual_mem(start, kParts * granule, context);
  CHECK(sum.value() == 6 * kBurst);
}

void exportableMemory(sycl::queue &q) {
  skipUnless(q.get_device().has(sycl::aspect::ext_oneapi_exportable_device_mem), "no exportable memory");
  constexpr auto kType = syclex::external_mem_handle_type::opaque_fd;
  Counter sum(q);
  auto *memory = static_cast<int *>(syclex::alloc_exportable_device_mem(0, 1000, kType, q));
  CHECK(close(syclex::export_device_mem_handle<kType>(memory, q)) == 0);
  q.single_task(Store{memory, 5});
  q.single_task(SlowAdd{memory, 1});
  q.single_task(Add{sum.get(), memory});
  syclex::free_exportable_memory(memory, q);
  CHECK(sum.value() == 6);
}

void ipcHandles(sycl::queue &q) {
  skipUnless(isDrivenThroughCuda(q) || q.get_backend() == sycl::backend::ext_oneapi_hip, "no IPC handles");
  UrContext ur;
  Memory<int> shared(q, std::vector<int>(2 * kShownItems, 40));
  void *handle = nullptr;
  size_t size = 0;
  callDriver(kLoader, "urIPCGetMemHandleExp", ur.context, shared.get() + kShownItems, &handle, &size);
  sendHandle("opens_a_ur_handle", handle, size);
  callDriver(kLoader, "urIPCPutMemHandleExp", ur.context, handle);
  checkEach(shared.read(), [](size_t i) { return i < kShownItems ? 40 : 80 + int(i - kShownItems); }, "the memory");
}

void childOpensAUrHandle(sycl::queue &q) {
  UrContext ur;
  Bytes handle = receivedHandle();
  int *items = nullptr;
  callDriver(kLoader, "urIPCOpenMemHandleExp", ur.context, ur.device, handle.data(), handle.size(), &items);
  std::vector<int> found(kShownItems);
  q.copy(items, found.data(), found.size()).wait_and_throw();
  checkEach(found, [](size_t) { return 40; }, "the opened memory");
  q.parallel_for(kShownItems, DoubleAndCount{items}).wait_and_throw();
  callDriver(kLoader, "urIPCCloseMemHandleExp", ur.context, items);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {{"temporaries_in_order", temporariesInOrder},
                   {"temporaries_out_of_order", temporariesOutOfOrder},
                   {"a_host_task_holds_back_the_free", aHostTaskHoldsBackTheFree},
                   {"a_pool_keeps_its_threshold", aPoolKeepsItsThreshold},
                   {"a_pool_has_a_maximum_and_zeroes", aPoolHasAMaximumAndZeroes},
                   {"virtual_memory_grows", virtualMemoryGrows},
                   {"exportable_memory", exportableMemory},
                   {"ipc_handles", ipcHandles},
                   {"child.opens_a_ur_handle", childOpensAUrHandle}});
}
