#pragma once

#include "residua/fit/subsample.hpp"
#include "residua/model/curve_source.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua::detail {

/// The solver among the options, or else Levenberg-Marquardt.
template <class Scalar, class... Options>
using SolverAmong = std::remove_cvref_t<decltype(option_or<Role::solver>(std::declval<const Options&>()...,
                                                                         LevenbergMarquardt<Scalar>()))>;

/// Fits a source to y with the solver among the options, and with settings that were made from them and then amended.
/// y is null for a source that gives residuals.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> fit_source(Source<Scalar>& source, const Series* y, const Vector<Scalar, N>& start,
                          const Settings<Scalar>& settings, const Options&... options) {
  static_assert(std::same_as<typename SolverAmong<Scalar, Options...>::Scalar, Scalar>,
                "Give the solver the scalar type of the start, which is double where there is none.");
  const LevenbergMarquardt<Scalar> usual;
  return run<LeastSquaresProblem<Scalar>>(option_or<Role::solver>(options..., usual), source, y, start, settings);
}

/// Fits a curve's model, differentiated at `Size`. A solver that the caller names takes exactly its own steps, so only
/// the usual one is rehearsed.
template <int Size, class Model, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_curve(Model& model, const Data& x, const Series& y, const Vector<Scalar, N>& start,
                         const Settings<Scalar>& settings, const Options&... options) {
  const auto solve = [&](const Data& data, const Series& observed, const Vector<Scalar, N>& from,
                         const Settings<Scalar>& how) {
    constexpr bool with_hessian = SolverAmong<Scalar, Options...>::order == Order::newton;
    CurveSource<Model, Data, Scalar, Size, with_hessian, true> source(model, data, how.omit_missing);
    return fit_source(source, &observed, from, how, options...);
  };
  if constexpr (count_of < Role::solver, Options... >> 0) return solve(x, y, start, settings);
  else return solve_rehearsed(solve, x, y, start, settings);
}

}  // namespace residua::detail
