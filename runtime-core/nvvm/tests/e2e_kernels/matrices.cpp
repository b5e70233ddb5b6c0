// D = 2 * (A * B + 1) on one sub-group, checked against plain loops.
#include <sycl/sycl.hpp>

using namespace sycl::ext::oneapi::experimental::matrix;

template <class T> auto global(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space,
                                  sycl::access::decorated::no>(pointer);
}

// bfloat16's own conversion is in a library that only libsycl links.
template <class T> T stored(float number) {
  if constexpr (std::is_same_v<T, sycl::ext::oneapi::bfloat16>)
    return sycl::bit_cast<T>(uint16_t(sycl::bit_cast<uint32_t>(number) >> 16));
  else
    return number;
}

template <class Element, class Stored, class Sum, int M, int N, int K,
          layout Layout, int Lanes = 32>
struct Product {
  int *words;

  [[sycl::reqd_sub_group_size(Lanes)]] void operator()(sycl::nd_item<1> item) const {
    constexpr int kStride = 48;
    auto place = [](int row, int column) {
      return Layout == layout::row_major ? row * kStride + column
                                         : column * kStride + row;
    };
    auto left = [](int row, int k) { return (row * 3 + k * k) % 7 - 3; };
    auto right = [](int k, int column) {
      return (k * 5 + column * column) % 9 - 4;
    };
    auto *a = reinterpret_cast<Stored *>(words + 16),
         *b = reinterpret_cast<Stored *>(words + 4096);
    auto *d = reinterpret_cast<Sum *>(words + 8192);
    const auto group = item.get_sub_group();
    const int lane = item.get_local_id(0);
    for (int line = lane; line < 32; line += Lanes)
      for (int k = 0; k < K; ++k) {
        a[place(line, k)] = stored<Stored>(left(line, k));
        b[place(k, line)] = stored<Stored>(right(k, line));
      }
    sycl::group_barrier(group);

    joint_matrix<sycl::sub_group, Element, use::a, M, K, Layout> first;
    joint_matrix<sycl::sub_group, Element, use::b, K, N, Layout> second;
    joint_matrix<sycl::sub_group, Sum, use::accumulator, M, N> sum;
    joint_matrix_fill(group, sum, 1);
    joint_matrix_load(group, first, global(a), kStride);
    joint_matrix_load(group, second, global(b), kStride);
    joint_matrix_mad(group, sum, first, second, sum);
    joint_matrix_apply(group, sum, [](Sum &element) { element *= 2; });
    joint_matrix_store(group, sum, global(d), kStride, Layout);
    sycl::group_barrier(group);

    for (int at = lane; at < M * N; at += Lanes) {
      int expected = 1;
      for (int k = 0; k < K; ++k)
        expected += left(at / N, k) * right(k, at % N);
      ++sycl::atomic_ref<int, sycl::memory_order::relaxed,
                         sycl::memory_scope::device>(words[0]);
      if (d[place(at / N, at % N)] != 2 * expected)
        words[1] = __LINE__;
    }
  }
};

void instantiate(sycl::queue &q) {
  using sycl::half, sycl::ext::oneapi::bfloat16;
  const sycl::nd_range<1> warp(32, 32);
  q.parallel_for(warp,
                 Product<half, half, float, 16, 16, 16, layout::row_major>());
  q.parallel_for(
      warp, Product<bfloat16, bfloat16, float, 32, 8, 32, layout::col_major>());
  q.parallel_for(warp,
                 Product<int8_t, int8_t, int, 16, 16, 32, layout::row_major>());
  q.parallel_for(
      warp,
      Product<precision::tf32, float, float, 16, 16, 8, layout::row_major>());
  // The shapes of Intel's GPUs.
  q.parallel_for(
      warp, Product<half, half, float, 8, 16, 16, layout::row_major, 16>());
  q.parallel_for(
      warp, Product<int8_t, int8_t, int, 3, 8, 32, layout::col_major, 8>());
}
