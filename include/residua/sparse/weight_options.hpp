#pragma once

// The options that give each residual of a sparse group its own noise matrix or its own scale of the loss.

#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

#include "residua/problem/noise.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// An information matrix, the inverse of a covariance, for each residual of a group. It views an lvalue, and owns
/// a temporary. A row and column of zeros says that nothing is known about that number of the residual.
template <std::ranges::sized_range Matrices>
struct InformationEach {
  explicit InformationEach(std::remove_reference_t<Matrices>&& each) : matrices(std::move(each)) {}
  explicit InformationEach(std::remove_reference_t<Matrices>& each RESIDUA_LIFETIME_BOUND)
    requires std::is_reference_v<Matrices>
      : matrices(each) {}

  Matrices matrices;  ///< in the order of the residuals
};
template <class Matrices>
InformationEach(Matrices&&) -> InformationEach<Matrices>;

/// The scale of a group's loss, as a list with a number for each residual. Infinity leaves a residual to plain least
/// squares. It views an lvalue, and owns a temporary.
struct LossScales {
  template <Numbers T>
  explicit LossScales(T&& each) : scales(std::forward<T>(each)) {}  // NOLINT(bugprone-forwarding-*)
  template <detail::OwningList T>
  explicit LossScales(T& each RESIDUA_LIFETIME_BOUND) : scales(each) {}

  detail::Series scales;  ///< in the order of the residuals
};

namespace detail {

template <class T>
inline constexpr bool is_information_each = false;
template <class Matrices>
inline constexpr bool is_information_each<InformationEach<Matrices>> = true;

/// A noise option that a group of residuals takes.
template <class T>
concept GroupNoise = is_information_each<T> || (NoiseOption<T> && !std::same_as<T, Poisson>);

}  // namespace detail
}  // namespace residua
