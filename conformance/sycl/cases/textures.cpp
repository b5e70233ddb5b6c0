// sycl::image with accessors and samplers: kernels read, sample and write, and the host sees the result.
#include "../harness.hpp"

using sycl::float4;
using Mode = sycl::access::mode;
constexpr auto kRgba = sycl::image_channel_order::rgba;
constexpr auto kFloat = sycl::image_channel_type::fp32;

void needImages(sycl::queue &q) {
  skipUnless(q.get_device().has(sycl::aspect::ext_intel_legacy_image), "kernels here take no images as arguments");
}

// Channel c of pixel i is 4 i + c.
std::vector<float> ramp(size_t pixels) {
  std::vector<float> values(4 * pixels);
  std::iota(values.begin(), values.end(), 0.f);
  return values;
}

template <int N> auto coordinates(sycl::id<N> at) {
  if constexpr (N == 1)
    return int(at[0]);
  else if constexpr (N == 2)
    return sycl::int2(at[0], at[1]);
  else
    return sycl::int4(at[0], at[1], at[2], 0);
}

template <int N> void addOne(sycl::queue &q, sycl::image<N> &from, sycl::image<N> &to) {
  q.submit([&](sycl::handler &h) {
    auto source = from.template get_access<float4, Mode::read>(h);
    auto target = to.template get_access<float4, Mode::write>(h);
    const sycl::range<N> size = from.get_range();
    h.parallel_for(sycl::nd_range<N>(size, size / size), [=](sycl::nd_item<N> item) {
      const auto at = coordinates(item.get_global_id());
      target.write(at, source.read(at) + 1.f);
    });
  });
}

template <int N> void readAndWrite(sycl::queue &q, sycl::range<N> size) {
  needImages(q);
  std::vector<float> input = ramp(size.size()), output(input.size());
  {
    sycl::image<N> from(input.data(), kRgba, kFloat, size), between(kRgba, kFloat, size);
    sycl::image<N> to(output.data(), kRgba, kFloat, size);
    addOne(q, from, between);
    addOne(q, between, to);
  }
  checkEach(output, [](size_t i) { return i + 2; }, "the written image");
}

// The first channel at each of the points, in a 4 by 2 ramp.
std::vector<float> sample(sycl::queue &q, sycl::sampler sampler, std::vector<sycl::float2> points) {
  const std::vector<float> pixels = ramp(8);
  sycl::image<2> image(pixels.data(), kRgba, kFloat, {4, 2});
  Memory<sycl::float2> at(q, points);
  Memory<float> found(q, points.size());
  q.submit([&](sycl::handler &h) {
     auto source = image.get_access<float4, Mode::read>(h);
     h.parallel_for(points.size(),
                    [=, at = at.get(), found = found.get()](size_t i) { found[i] = source.read(at[i], sampler)[0]; });
   }).wait_and_throw();
  return found.read();
}

// One kernel gets each sampler in turn, and each is released before the next is made.
void samplers(sycl::queue &q) {
  needImages(q);
  using enum sycl::coordinate_normalization_mode;
  using enum sycl::filtering_mode;
  using Edge = sycl::addressing_mode;
  const std::vector<sycl::float2> points{{1.5f, .5f}, {9.f, 1.5f}};
  const sycl::sampler clamping(unnormalized, Edge::clamp_to_edge, nearest);
  checkEqual(sample(q, clamping, {{1.5f, .5f}, {-3.f, 1.5f}}), {4, 16}, "clamped to the near edge");
  checkEqual(sample(q, {unnormalized, Edge::clamp, nearest}, points), {4, 0}, "clamped to the border");
  // The compiler's library for CUDA gets these two wrong, under upstream's adapter as well.
  if (!isCuda(q)) {
    checkEqual(sample(q, clamping, points), {4, 28}, "clamped to the far edge");
    checkEqual(sample(q, {normalized, Edge::repeat, nearest}, {{1.375f, .75f}}), {20}, "repeated");
  }
  checkEqual(sample(q, {unnormalized, Edge::clamp_to_edge, linear}, {{2.f, 1.f}}), {14}, "interpolated");
}

void hostAccessBetweenKernels(sycl::queue &q) {
  needImages(q);
  const std::vector<float> input = ramp(12);
  sycl::image<2> first(input.data(), kRgba, kFloat, {4, 3}), second(kRgba, kFloat, {4, 3});
  addOne(q, first, second);
  {
    auto host = second.get_access<float4, Mode::read>();
    CHECK(host.read(sycl::int2(1, 2))[0] == 37);
  }
  second.get_access<float4, Mode::write>().write(sycl::int2(3, 0), float4(100));
  addOne(q, second, first);
  auto host = first.get_access<float4, Mode::read>();
  CHECK(host.read(sycl::int2(3, 0))[1] == 101 && host.read(sycl::int2(0, 1))[0] == 18);
}

void normalizedBytes(sycl::queue &q) {
  needImages(q);
  skipUnless(!isCuda(q), "image accessors on CUDA convert no formats");
  const Bytes input{0, 255, 0, 255, 255, 255, 0, 0};
  std::vector<float> output(8);
  {
    sycl::image<1> from(input.data(), kRgba, sycl::image_channel_type::unorm_int8, {2});
    sycl::image<1> to(output.data(), kRgba, kFloat, {2});
    addOne(q, from, to);
  }
  checkEach(output, [&](size_t i) { return input[i] / 255 + 1; }, "the converted pixels");
}

// Halves, fractions and blue first, each written and read back; values that a channel cannot hold are clamped.
void convertedFormats(sycl::queue &q) {
  needImages(q);
  skipUnless(!isCuda(q), "image accessors on CUDA convert no formats");
  using Type = sycl::image_channel_type;
  const std::vector<float> input{-1, -4, -0.5f, 3};
  const std::tuple<sycl::image_channel_order, Type, std::vector<float>> formats[] = {
      {kRgba, Type::fp16, {1, -2, 1.5f, 5}},
      {kRgba, Type::unorm_int16, {1, 1, 1 + 32768 / 65535.f, 2}},
      {sycl::image_channel_order::bgra, Type::unorm_int8, {1, 1, 1 + 128 / 255.f, 2}}};
  for (const auto &[order, type, expected] : formats) {
    std::vector<float> output(4);
    {
      sycl::image<1> from(input.data(), kRgba, kFloat, {1}), between(order, type, {1});
      sycl::image<1> to(output.data(), kRgba, kFloat, {1});
      addOne(q, from, between);
      addOne(q, between, to);
    }
    for (int i = 0; i < 4; ++i) CHECK(std::abs(output[i] - expected[i]) < 1e-6, int(type), ": ", output[i]);
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {{"read_and_write_1d", [](sycl::queue &q) { readAndWrite<1>(q, {19}); }},
                   {"read_and_write_2d", [](sycl::queue &q) { readAndWrite<2>(q, {7, 5}); }},
                   {"read_and_write_3d", [](sycl::queue &q) { readAndWrite<3>(q, {5, 3, 2}); }},
                   {"samplers", samplers},
                   {"host_access_between_kernels", hostAccessBetweenKernels},
                   {"normalized_bytes", normalizedBytes},
                   {"converted_formats", convertedFormats}});
}
