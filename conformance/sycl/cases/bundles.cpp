// Programs: specialization constants, device libraries, and compiling and linking at run time.
#include "../harness.hpp"

using sycl::bundle_state;

struct Line {
  int slope;
  int64_t intercept;
};
constexpr sycl::specialization_id<int> kInput(3);
constexpr sycl::specialization_id<Line> kLine(Line{10, 1});

struct Evaluate {
  int *result;
  void operator()(sycl::kernel_handler constants) const {
    const Line line = constants.get_specialization_constant<kLine>();
    *result = line.slope * constants.get_specialization_constant<kInput>() + line.intercept;
  }
};

template <class Prepare> int evaluate(sycl::queue &q, Prepare prepare) {
  Counter result(q);
  q.submit([&](sycl::handler &h) {
    prepare(h);
    h.single_task(Evaluate{result.get()});
  });
  return result.value();
}

void specializationConstants(sycl::queue &q) {
  CHECK(evaluate(q, [](sycl::handler &) {}) == 31);
  for (int input : {5, 6, 5})
    CHECK(evaluate(q, [&](sycl::handler &h) { h.set_specialization_constant<kInput>(input); }) == 10 * input + 1,
          input);
  CHECK(evaluate(q, [](sycl::handler &h) { h.set_specialization_constant<kLine>({-2, 100}); }) == 94);
}

template <bundle_state State> sycl::kernel_bundle<State> bundleOfEvaluate(sycl::queue &q) {
  const std::vector ids{sycl::get_kernel_id<Evaluate>()};
  skipUnless(sycl::has_kernel_bundle<State>(q.get_context(), {q.get_device()}, ids),
             "the device's image is already compiled");
  return sycl::get_kernel_bundle<State>(q.get_context(), {q.get_device()}, ids);
}

int evaluateWith(sycl::queue &q, const sycl::kernel_bundle<bundle_state::executable> &bundle) {
  return evaluate(q, [&](sycl::handler &h) { h.use_kernel_bundle(bundle); });
}

void executableBundle(sycl::queue &q) {
  auto bundle = bundleOfEvaluate<bundle_state::executable>(q);
  CHECK(bundle.has_kernel<Evaluate>());
  CHECK(evaluateWith(q, bundle) == 31);
}

void build(sycl::queue &q) {
  auto input = bundleOfEvaluate<bundle_state::input>(q);
  input.set_specialization_constant<kInput>(7);
  CHECK(evaluateWith(q, sycl::build(input)) == 71);
}

void compileAndLink(sycl::queue &q) {
  auto input = bundleOfEvaluate<bundle_state::input>(q);
  input.set_specialization_constant<kInput>(8);
  CHECK(evaluateWith(q, sycl::link(sycl::compile(input))) == 81);
}

// On SPIR-V devices libsycl links a library of conversions into this kernel at run time.
void bfloat16Library(sycl::queue &q) {
  Memory<float> values(q, std::vector{1.0f, 257.0f, -3.5f});
  q.parallel_for(sycl::range<1>(3),
                 [values = values.get()](sycl::id<1> i) { values[i] = sycl::ext::oneapi::bfloat16(values[i]); });
  checkEqual(values.read(), {1.0f, 256.0f, -3.5f}, "rounded");
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {
                      {"specialization_constants", specializationConstants},
                      {"executable_bundle", executableBundle},
                      {"build", build},
                      {"compile_and_link", compileAndLink},
                      {"bfloat16_library", bfloat16Library},
                  });
}
