#pragma once

// Profile-likelihood intervals for each kind of fit. The search itself is in statistics/profile_search.hpp, and this
// file gives it the means to fit again with one parameter held.

#include <tuple>
#include <type_traits>

#include "residua/procedures/orthogonal_fit.hpp"
#include "residua/statistics/profile_search.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// Returns an option of the original fit as the refits take it, in a tuple that is empty if it is dropped. The search
/// supplies its own Bounds and Stopping, and drops Fixed, Confidence and a callback. A loss keeps the fit's final
/// scale, so that the costs are comparable.
template <class Option>
auto option_for_refits(const Option& option, double loss_scale) {
  constexpr Role role = role_of<Option>();
  if constexpr (role == Role::loss) {
    Option frozen = option;
    if (loss_scale > 0) frozen.scale = loss_scale;
    return std::tuple<Option>(frozen);
  } else {
    constexpr bool is_dropped =
        role == Role::bounds || role == Role::fixed || role == Role::callback || role == Role::stopping;
    constexpr bool is_kept = !is_dropped && !std::same_as<Option, Confidence>;
    return tie_if<is_kept>(option);
  }
}

/// Searches for the interval of parameter j with `solve(start, options...)`, which runs one fit.
template <class Scalar, int N, class Solve, class... Options>
ProfileInterval<Scalar> profile(const Fit<Scalar, N>& fit, Index j, const Solve& solve, const Options&... options) {
  const auto kept = std::tuple_cat(option_for_refits(options, static_cast<double>(fit.loss_scale))...);
  const Stopping stopping = own_option(Stopping(), options...);
  const Deadline deadline(stopping.max_seconds);
  const auto refit = [&](const Vector<Scalar, N>& start, const Bounds& box) {
    const Stopping left = with_time_left(stopping, deadline);
    return std::apply([&](const auto&... rest) { return solve(start, box, left, rest...); }, kept);
  };
  return ProfileSearch<Scalar, N>(fit, j, own_option(Confidence(), options...), refit, deadline).find();
}

}  // namespace detail

/// Returns the profile-likelihood interval of parameter j: the values for which the other parameters can be refitted to
/// keep the cost within the threshold for the Confidence, which is 95% by default. Unlike `fit.confidence_interval(j)`,
/// it need not be symmetric.
///
/// Pass the model, the data and the options of the curve_fit or orthogonal_fit that gave `fit`, and optionally
/// Confidence.
template <class Scalar, int N, class Model, Abscissae X, Numbers Y, class... Options>
  requires(!EigenDense<Model>)
[[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, Model&& model, const X& x,
                                                       const Y& y, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return detail::curve_or_orthogonal_fit(model, x, y, rest...); };
  return detail::profile(fit, j, solve, options...);
}

/// The same for a linear fit of A p to b.
template <class Scalar, int N, DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, const Matrix& a,
                                                       const Values& b, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return LevenbergMarquardt<Scalar>().solve(a, b, rest...); };
  return detail::profile(fit, j, solve, options...);
}

/// The same for a fit that a solver made of a residual functor.
template <class Scalar, int N, class F, class... Options>
  requires(!Abscissae<Options> && ...)
[[nodiscard]] ProfileInterval<Scalar> profile_interval(const Fit<Scalar, N>& fit, Index j, F&& functor,
                                                       const Options&... options) {
  const auto solve = [&](const auto&... rest) { return LevenbergMarquardt<Scalar>().solve(functor, rest...); };
  return detail::profile(fit, j, solve, options...);
}

}  // namespace residua::RESIDUA_TARGET
