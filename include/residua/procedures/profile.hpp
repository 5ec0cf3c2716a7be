#pragma once

#include <tuple>
#include <type_traits>

#include "residua/procedures/orthogonal_fit.hpp"
#include "residua/statistics/profile_search.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// What becomes of an option of the fit in the fits along a profile, as a tuple of one or none. The box is the fit's
/// own, and a loss keeps the scale that it ended with, so that all costs compare.
template <class Option>
auto along_profile(const Option& option, double loss_scale) {
  constexpr Role role = role_of<Option>();
  if constexpr (role == Role::loss) {
    Option frozen = option;
    if (loss_scale > 0) frozen.scale = loss_scale;
    return std::tuple<Option>(frozen);
  } else {
    constexpr bool is_spent = role == Role::bounds || role == Role::fixed || role == Role::callback;
    constexpr bool is_kept = !is_spent && !std::same_as<Option, Confidence>;
    return tie_if<is_kept>(option);
  }
}

/// `solve(start, options...)` runs one fit.
template <class Scalar, int N, class Solve, class... Options>
ProfileInterval<Scalar> profile(const Fit<Scalar, N>& fit, Index j, const Solve& solve, const Options&... options) {
  const auto kept = std::tuple_cat(along_profile(options, static_cast<double>(fit.loss_scale))...);
  const auto refit = [&](const Vector<Scalar, N>& start, const Bounds& box) {
    return std::apply([&](const auto&... rest) { return solve(start, box, rest...); }, kept);
  };
  return ProfileSearch<Scalar, N>(fit, j, own_option(Confidence(), options...), refit).find();
}

}  // namespace detail

/// The profile-likelihood interval of parameter j: the values at which the other parameters can keep the cost within
/// the threshold for the Confidence, by default 95%. Unlike `fit.confidence_interval(j)` it need not be symmetric.
///
/// The model, data and options are those of the curve_fit or orthogonal_fit that gave `fit`.
template <class Scalar, int N, class Model, Abscissae X, Numbers Y, class... Options>
requires(!EigenDense<Model>)
    [[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, Model&& model,
                                                           const X& x, const Y& y, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return detail::fit_either_way(model, x, y, rest...); };
  return detail::profile(fit, j, solve, options...);
}

/// The same for a fit of A p to b.
template <class Scalar, int N, DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, const Matrix& a,
                                                       const Values& b, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return LevenbergMarquardt<Scalar>().solve(a, b, rest...); };
  return detail::profile(fit, j, solve, options...);
}

/// The same for a solve of a residual functor.
template <class Scalar, int N, class F, class... Options>
requires(!Abscissae<Options> && ...)
    [[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, F&& functor,
                                                           const Options&... options) {
  const auto solve = [&](const auto&... rest) { return LevenbergMarquardt<Scalar>().solve(functor, rest...); };
  return detail::profile(fit, j, solve, options...);
}

}  // namespace residua::RESIDUA_TARGET
