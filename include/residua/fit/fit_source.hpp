#pragma once

#include "residua/fit/curve_fit.hpp"

namespace residua::detail {

/// The solver among the options, or else Levenberg-Marquardt.
template <class Scalar, class... Options>
using SolverAmong = std::remove_cvref_t<decltype(option_or<Role::solver>(std::declval<const Options&>()...,
                                                                         LevenbergMarquardt<Scalar>()))>;

/// Fits a source to y with the solver among the options, and with settings that were made from them and then amended.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> fit_source(Source<Scalar>& source, const Series& y, const Vector<Scalar, N>& start,
                          const Settings<Scalar>& settings, const Options&... options) {
  static_assert(std::same_as<typename SolverAmong<Scalar, Options...>::Scalar, Scalar>,
                "Give the solver the scalar type of the start, which is double where there is none.");
  const LevenbergMarquardt<Scalar> usual;
  return run<Squares<Scalar>>(option_or<Role::solver>(options..., usual), source, &y, start, settings);
}

}  // namespace residua::detail
