// Says whether a double takes its arguments as the function in NVIDIA's header does.
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// For C++, this header adds overloads that the library does not export.
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <cublas_v2.h>
#pragma pop_macro("__cplusplus")

#include <cufft.h>
#include <cusolverDn.h>

#include <type_traits>

// A double writes through a pointer to an integer, so that must be as wide. It steps through others as bytes.
template <class Real, class Double> constexpr bool takesAlike() {
  using Target = std::remove_pointer_t<Double>;
  if constexpr (std::is_pointer_v<Real> != std::is_pointer_v<Double> || std::is_floating_point_v<Real>) return false;
  else if constexpr (std::is_integral_v<Target> && !std::is_same_v<Target, char>)
    return sizeof(std::remove_pointer_t<Real>) == sizeof(Target);
  else return sizeof(Real) == sizeof(Double);
}

template <class Status, class... Real, class... Double> constexpr bool agree(Status (*)(Real...), int (*)(Double...)) {
  if constexpr (sizeof...(Real) == sizeof...(Double)) return (takesAlike<Real, Double>() && ...);
  else return false;
}
