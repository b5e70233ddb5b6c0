// SYCL programs that lean on what is particular to Level Zero. Usage: cases NAME. Prints "ok", or what went wrong.
#include <sycl/sycl.hpp>

#include <sycl/ext/oneapi/backend/level_zero.hpp>

#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <numeric>
#include <thread>

#define REQUIRE(condition)                                                                                             \
  if (!(condition))                                                                                                    \
  throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

namespace ze = sycl::ext::oneapi::level_zero;
constexpr auto kZero = sycl::backend::ext_oneapi_level_zero;
const sycl::property::queue::in_order kInOrder;

void list() {
  for (const sycl::device &device : sycl::device::get_devices())
    std::cout << device.get_info<sycl::info::device::name>() << '\n';
}

void count_to(int total, sycl::queue q) {
  const std::shared_ptr<int> owner{sycl::malloc_shared<int>(1, q), [q](int *memory) { sycl::free(memory, q); }};
  int *count = owner.get();
  *count = 0;
  for (int i = 0; i < total; ++i)
    q.single_task([=] { *count = *count == i ? i + 1 : -1; });
  q.wait();
  REQUIRE(*count == total);
}

void in_order() { count_to(500, sycl::queue{kInOrder}); }

void brief_queues() {
  for (int i = 0; i < 50; ++i)
    count_to(2, sycl::queue{kInOrder});
}

void outlive_main() {
  static sycl::queue q{kInOrder};
  static const std::shared_ptr<int> owner{sycl::malloc_device<int>(1, q), [](int *memory) { sycl::free(memory, q); }};
  static sycl::event last;
  int *value = owner.get();
  last = q.single_task([=] { *value = 1; });
  last.wait();
}

void barrier() {
  constexpr int n = 200;
  sycl::queue q, other;
  int *slots = sycl::malloc_device<int>(n, q), *sums = sycl::malloc_shared<int>(2, q);
  for (int round = 1; round <= 20; ++round) {
    auto sum_into = [=](int *sum) { return [=] { *sum = std::accumulate(slots, slots + n, 0); }; };
    for (int i = 0; i < n; ++i)
      q.single_task([=] { slots[i] = round; });
    sycl::event all = q.ext_oneapi_submit_barrier();
    std::vector<int> copy(n);
    q.single_task(sum_into(sums));
    q.copy(slots, copy.data(), n);
    other.single_task(all, sum_into(sums + 1));
    other.wait();
    q.wait();
    REQUIRE(sums[0] == n * round && sums[1] == n * round && copy == std::vector<int>(n, round));
  }
  sycl::free(slots, q);
  sycl::free(sums, q);
}

// Each event is dropped as soon as the next command has it, while the device may still be waiting on it.
void chain() {
  sycl::queue queues[] = {sycl::queue{}, sycl::queue{kInOrder}, sycl::queue{}};
  int *count = sycl::malloc_shared<int>(1, queues[0]);
  *count = 0;
  sycl::event last;
  for (int i = 0; i < 3000; ++i)
    last = queues[i / 2 % 3].single_task(last, [=] { *count = *count == i ? i + 1 : -1; });
  last.wait();
  REQUIRE(*count == 3000);
  sycl::free(count, queues[0]);
}

// The queue is never waited for, so finished events must be found and reused along the way.
void stream() {
  for (sycl::queue q : {sycl::queue{}, sycl::queue{kInOrder}}) {
    for (int batch = 0; batch < 100; ++batch) {
      std::vector<sycl::event> events;
      for (int i = 0; i < 100; ++i)
        events.push_back(q.single_task([] {}));
      sycl::event::wait(events);
    }
  }
}

template <size_t Size> void fill_with(sycl::queue &q) {
  constexpr size_t count = 1000, room = Size * count + 64;
  std::array<unsigned char, Size> pattern;
  std::iota(pattern.begin(), pattern.end(), 1);
  unsigned char *memory = sycl::malloc_device<unsigned char>(room, q);
  for (size_t offset : {0, 1, 4}) {
    std::vector<unsigned char> expected(room, 0xee), found(room);
    for (size_t i = 0; i < Size * count; ++i)
      expected[offset + i] = pattern[i % Size];
    sycl::event cleared = q.memset(memory, 0xee, room);
    q.copy(memory, found.data(), room, q.fill(memory + offset, pattern, count, cleared)).wait();
    REQUIRE(found == expected);
  }
  sycl::free(memory, q);
}

template <size_t... Smaller> void fill_each(std::index_sequence<Smaller...>) {
  for (sycl::queue q : {sycl::queue{}, sycl::queue{kInOrder}})
    (fill_with<Smaller + 1>(q), ..., (fill_with<64>(q), fill_with<128>(q), fill_with<256>(q)));
}

void fills() { fill_each(std::make_index_sequence<33>{}); }

void rectangles_and_hints() {
  constexpr size_t width = 37, height = 13, from_pitch = 64, to_pitch = 50;
  sycl::queue q;
  std::vector<char> from(from_pitch * height), expected(to_pitch * height, '-');
  std::iota(from.begin(), from.end(), 0);
  char *to = sycl::malloc_shared<char>(expected.size(), q);
  std::copy(expected.begin(), expected.end(), to);
  for (size_t row = 0; row < height; ++row)
    std::copy_n(&from[row * from_pitch], width, &expected[row * to_pitch]);
  sycl::event hinted = q.mem_advise(to, expected.size(), 2, q.prefetch(to, expected.size()));
  sycl::event copied = q.ext_oneapi_memcpy2d(to, to_pitch, from.data(), from_pitch, width, height, hinted);
  q.prefetch(to, expected.size(), copied).wait();
  REQUIRE(std::equal(expected.begin(), expected.end(), to));
  sycl::free(to, q);
}

void beyond_4_gib() {
  constexpr size_t size = size_t{5} << 30, step = size_t{1} << 28;
  sycl::queue q{kInOrder};
  REQUIRE(q.get_device().get_info<sycl::info::device::max_mem_alloc_size>() >= size);
  auto *memory = sycl::malloc_device<unsigned char>(size, q);
  REQUIRE(memory);
  const size_t mark = size_t{4} << 30;
  q.memset(memory + mark - 64, 7, 128);
  q.parallel_for(size / step, [=](sycl::id<1> i) { memory[(i + 1) * step - 1] = i + 100; });
  unsigned char across[3], last;
  q.copy(memory + mark - 2, across, 3);
  q.copy(memory + size - 1, &last, 1).wait();
  REQUIRE(across[0] == 7 && across[1] == 115 && across[2] == 7 && last == 119);
  REQUIRE(!sycl::malloc_device(size, q) && !sycl::malloc_device(size_t{1} << 40, q));
  sycl::free(memory, q);
  count_to(3, q);
}

void half_the_memory() {
  sycl::queue q{kInOrder};
  auto *memory = sycl::malloc_device<char>(q.get_device().get_info<sycl::info::device::global_mem_size>() / 2, q);
  REQUIRE(memory);
  const std::shared_ptr<char> owner{memory, [&](char *it) { sycl::free(it, q); }};
  q.single_task([=] { *memory = 1; }).wait();
}

void timestamps() {
  using namespace sycl::info::event_profiling;
  sycl::queue q{{kInOrder, sycl::property::queue::enable_profiling{}}};
  std::vector<sycl::event> events;
  for (int i = 0; i < 30; ++i) {
    events.push_back(q.single_task([] {}));
    events.back().wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(i == 20 ? 2000 : 40));
  }
  // Read only now, after the device's counters have wrapped.
  uint64_t previous_end = 0;
  for (const sycl::event &event : events) {
    const uint64_t start = event.get_profiling_info<command_start>(), end = event.get_profiling_info<command_end>();
    REQUIRE(event.get_profiling_info<command_submit>() <= start && start <= end);
    REQUIRE(previous_end == 0 || previous_end + 39'000'000 <= start);
    previous_end = end;
  }
}

// With 25 bits, the counter's period is 1.75 s.
void long_commands() {
  using namespace sycl::info::event_profiling;
  using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
  sycl::queue q{{kInOrder, sycl::property::queue::enable_profiling{}}};
  int *stage = sycl::malloc_host<int>(1, q);
  *stage = 0;
  const sycl::event running = q.single_task([=] {
    for (Flag{*stage} = 1; Flag{*stage} != 2;) {
    }
  });
  const sycl::event waiting = q.fill(stage, 3, 1);
  while (__atomic_load_n(stage, __ATOMIC_RELAXED) != 1)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::this_thread::sleep_for(std::chrono::milliseconds(2500));
  __atomic_store_n(stage, 2, __ATOMIC_RELAXED);
  q.wait();
  const uint64_t end = running.get_profiling_info<command_end>();
  REQUIRE(end - running.get_profiling_info<command_start>() >= 2'490'000'000);
  REQUIRE(end <= waiting.get_profiling_info<command_start>());
  REQUIRE(waiting.get_profiling_info<command_end>() <= q.fill(stage, 4, 1).get_profiling_info<command_start>());
  sycl::free(stage, q);
}

void sub_devices() {
  using sycl::info::partition_affinity_domain;
  const sycl::device root;
  const auto parts = root.create_sub_devices<sycl::info::partition_property::partition_by_affinity_domain>(
      partition_affinity_domain::next_partitionable);
  REQUIRE(parts.size() == 2 && parts[0] != parts[1]);
  for (const sycl::device &part : parts) {
    REQUIRE(part.get_info<sycl::info::device::parent_device>() == root);
    REQUIRE(2 * part.get_info<sycl::info::device::max_compute_units>() ==
            root.get_info<sycl::info::device::max_compute_units>());
    count_to(10, sycl::queue{sycl::context{parts}, part, kInOrder});
    count_to(10, sycl::queue{part, kInOrder});
  }
}

void two_devices() {
  const auto devices = sycl::device::get_devices();
  REQUIRE(devices.size() == 2);
  sycl::buffer<int> total{1};
  sycl::host_accessor{total}[0] = 0;
  sycl::queue queues[] = {sycl::queue{devices[0]}, sycl::queue{devices[1]}};
  for (int i = 0; i < 20; ++i)
    queues[i % 2].submit([&](sycl::handler &h) {
      sycl::accessor sum{total, h};
      h.single_task([=] { sum[0] += i; });
    });
  REQUIRE(sycl::host_accessor{total}[0] == 190);

  int *near = sycl::malloc_device<int>(1, queues[0]), *far = sycl::malloc_device<int>(1, queues[1]), found = 0;
  sycl::event last = queues[0].single_task([=] { *near = 0; });
  for (int i = 0; i < 20; ++i) {
    last = queues[1].single_task(queues[0].copy(near, far, 1, last), [=] { ++*far; });
    last = queues[0].copy(far, near, 1, last);
  }
  queues[1].copy(near, &found, 1, last).wait();
  REQUIRE(found == 20);
  sycl::free(near, queues[0]);
  sycl::free(far, queues[1]);
}

constexpr sycl::specialization_id<int> kFactor{1};
constexpr sycl::specialization_id<double> kOffset{0};

void specialization() {
  sycl::queue q{kInOrder};
  double *result = sycl::malloc_shared<double>(1, q);
  for (int factor : {3, 5}) {
    q.submit([&](sycl::handler &h) {
       h.set_specialization_constant<kFactor>(factor);
       h.set_specialization_constant<kOffset>(0.5);
       h.single_task([=](sycl::kernel_handler k) {
         *result = 10 * k.get_specialization_constant<kFactor>() + k.get_specialization_constant<kOffset>();
       });
     }).wait();
    REQUIRE(*result == 10 * factor + 0.5);
  }
  sycl::free(result, q);
}

// libsycl links a second module into any image that converts bfloat16.
void linked() {
  sycl::queue q;
  float *value = sycl::malloc_shared<float>(1, q);
  *value = 1.5f;
  q.single_task([=] { *value = sycl::ext::oneapi::bfloat16{*value} * 2.0f; }).wait();
  REQUIRE(*value == 3);
  sycl::free(value, q);
}

void offsets() {
  sycl::queue q{kInOrder};
  size_t *ids = sycl::malloc_shared<size_t>(4, q);
  for (size_t offset : {7, 0}) {
    const sycl::nd_range<1> range{4, 2, offset};
    q.parallel_for(range, [=](sycl::nd_item<1> item) { ids[item.get_global_linear_id()] = item.get_global_id(0); });
    q.wait();
    REQUIRE(ids[0] == offset && ids[3] == offset + 3);
  }
  sycl::free(ids, q);
}

// Calls the loader as a library such as oneMKL would, without needing its headers.
template <class... Arguments> void call(const char *name, Arguments... arguments) {
  static void *loader = dlopen("libze_loader.so.1", RTLD_NOW);
  if (int result = reinterpret_cast<int (*)(Arguments...)>(dlsym(loader, name))(arguments...))
    throw std::runtime_error(std::string(name) + " gave " + std::to_string(result));
}

struct QueueDescription {
  uint32_t type = 0xe;
  const void *next = nullptr;
  uint32_t ordinal = 1, index = 0, flags = 0, mode = 2, priority = 0;
};

void native_copy_sees_kernel(sycl::queue q) {
  int *values = sycl::malloc_shared<int>(2, q);
  q.single_task([=] { values[0] = 42; });
  q.submit([&](sycl::handler &h) {
     h.host_task([=](sycl::interop_handle interop) {
       auto list = std::get<ze_command_list_handle_t>(sycl::get_native<kZero>(q));
       call("zeCommandListAppendMemoryCopy", list, values + 1, values, sizeof(int), nullptr, 0, nullptr);
       call("zeCommandListHostSynchronize", list, UINT64_MAX);
     });
   }).wait();
  REQUIRE(values[1] == 42);
  sycl::free(values, q);
}

// Returns the event's pool, and the event.
std::pair<void *, ze_event_handle_t> unsignalled_event(ze_context_handle_t context) {
  const struct {
    uint32_t type = 0x10;
    const void *next = nullptr;
    uint32_t flags = 1, count = 1;
  } pool_description;
  const struct {
    uint32_t type = 0x11;
    const void *next = nullptr;
    uint32_t index = 0, signal = 0, wait = 0;
  } event_description;
  void *pool;
  ze_event_handle_t event;
  call("zeEventPoolCreate", context, &pool_description, 0, nullptr, &pool);
  call("zeEventCreate", pool, &event_description, &event);
  return {pool, event};
}

bool completes(const sycl::event &event) {
  using sycl::info::event::command_execution_status;
  for (int tries = 0; tries < 3000; ++tries, std::this_thread::sleep_for(std::chrono::milliseconds(10)))
    if (event.get_info<command_execution_status>() == sycl::info::event_command_status::complete)
      return true;
  return false;
}

// One command of an out-of-order queue waits for the host, and must hold up no other.
void independent_work() {
  const sycl::context context = sycl::queue{}.get_context();
  const auto [pool, gate] = unsignalled_event(sycl::get_native<kZero>(context));
  std::string stalls;
  {
    sycl::queue q;
    int *data = sycl::malloc_shared<int>(2, q), *spare = sycl::malloc_device<int>(1, q);
    const auto check = [&](const char *what, const sycl::event &event) {
      stalls += stalls.empty() && !completes(event) ? what : "";
    };
    q.memset(data, 0, 4, sycl::make_event<kZero>({gate, ze::ownership::transfer}, context));
    sycl::free(spare, q);
    check("a command after a free", q.memset(data + 1, 0, 4));
    check("a prefetch", q.prefetch(data + 1, 4));
    std::thread waiter{[&] { q.wait(); }};
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    check("a command beside a wait", q.memset(data + 1, 0, 4));
    call("zeEventHostSignal", gate);
    waiter.join();
    q.wait();
    sycl::free(data, q);
  }
  call("zeEventPoolDestroy", pool);
  if (!stalls.empty())
    throw std::runtime_error(stalls + " waited for an unrelated command");
}

void native_handles() {
  const sycl::queue own{kInOrder};
  native_copy_sees_kernel(own);
  const sycl::device device = own.get_device();
  const auto native_device = sycl::get_native<kZero>(device);
  REQUIRE(sycl::make_device<kZero>(native_device) == device);
  REQUIRE(sycl::make_platform<kZero>(sycl::get_native<kZero>(device.get_platform())) == device.get_platform());

  const auto native_context = sycl::get_native<kZero>(own.get_context());
  const QueueDescription description;
  ze_command_list_handle_t list;
  call("zeCommandListCreateImmediate", native_context, native_device, &description, &list);
  {
    const auto context = sycl::make_context<kZero>({native_context, {device}, ze::ownership::keep});
    const auto q = sycl::make_queue<kZero>({list, device, ze::ownership::keep, {kInOrder}}, context);
    count_to(200, q);
    native_copy_sees_kernel(q);
  }
  call("zeCommandListDestroy", list);

  sycl::queue q = own;
  const sycl::event event = q.single_task([] {});
  const auto native_event = sycl::get_native<kZero>(event);
  call("zeEventHostSynchronize", native_event, UINT64_MAX);
  const auto borrowed = sycl::make_event<kZero>({native_event, ze::ownership::keep}, q.get_context());
  sycl::queue{}.single_task(borrowed, [] {}).wait();

  // An event that was handed over must be destroyed by the time its last user is done, since its pool goes next.
  const auto [pool, given] = unsignalled_event(native_context);
  {
    sycl::queue waiting;
    waiting.single_task(sycl::make_event<kZero>({given, ze::ownership::transfer}, q.get_context()), [] {});
    call("zeEventHostSignal", given);
    waiting.wait();
  }
  call("zeEventPoolDestroy", pool);
}

void native_command_queue() {
  const sycl::queue own;
  const QueueDescription description;
  ze_command_queue_handle_t native;
  call("zeCommandQueueCreate", sycl::get_native<kZero>(own.get_context()), sycl::get_native<kZero>(own.get_device()),
       &description, &native);
  {
    const auto q =
        sycl::make_queue<kZero>({native, own.get_device(), ze::ownership::keep, {kInOrder}}, own.get_context());
    count_to(200, q);
    REQUIRE(std::get<ze_command_queue_handle_t>(sycl::get_native<kZero>(q)) == native);
  }
  call("zeCommandQueueDestroy", native);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
  const std::map<std::string, void (*)()> cases{
      CASE(list), CASE(in_order), CASE(brief_queues), CASE(outlive_main), CASE(barrier), CASE(chain), CASE(stream),
      CASE(fills), CASE(rectangles_and_hints), CASE(beyond_4_gib), CASE(timestamps), CASE(sub_devices),
      CASE(two_devices), CASE(specialization), CASE(linked), CASE(offsets), CASE(native_handles),
      CASE(native_command_queue), CASE(half_the_memory), CASE(long_commands), CASE(independent_work)};
  try {
    REQUIRE(argc == 2 && cases.count(argv[1]));
    cases.at(argv[1])();
    std::cout << "ok\n";
  } catch (const std::exception &error) {
    std::cout << error.what() << '\n';
    return 1;
  }
}
