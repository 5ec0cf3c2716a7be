#pragma once

// The steps of curve_fit after its arguments have been put in order: make the model's Source, and solve with the solver
// that the options name.

#include <type_traits>

#include "residua/fit/subsample.hpp"
#include "residua/model/curve_source.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua::detail {

/// The type of the solver among the options, or else Levenberg-Marquardt.
template <class Scalar, class... Options>
using SolverAmong = std::remove_cvref_t<decltype(option_or<Role::solver>(std::declval<const Options&>()...,
                                                                         LevenbergMarquardt<Scalar>()))>;

/// Fits a source to y, which is null for a source that gives residuals. Only the solver is taken from `options`. All
/// else comes from `settings`, which the caller has made from them and may have amended.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> fit_source(Source<Scalar>& source, const Series* y, const Vector<Scalar, N>& start,
                          const Settings<Scalar>& settings, const Options&... options) {
  static_assert(std::same_as<typename SolverAmong<Scalar, Options...>::Scalar, Scalar>,
                "Give the solver the scalar type of the start, which is double where there is none.");
  const LevenbergMarquardt<Scalar> usual;
  return solve_source<LeastSquaresProblem<Scalar>>(option_or<Role::solver>(options..., usual), source, y, start,
                                                   settings);
}

/// Fits the data (x, y), whose source `with_source` makes as for `fit_with_warm_start`. A solver that the caller names
/// takes exactly its own steps from the caller's start, so no subsample is used.
template <class WithSource, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_data(WithSource with_source, const Data& x, const Series& y, Index rows_each,
                        const Vector<Scalar, N>& start, const Settings<Scalar>& settings, const Options&... options) {
  if constexpr (constexpr int named_solvers = count_of<Role::solver, Options...>; named_solvers == 0) {
    return fit_with_warm_start(with_source, x, y, start, settings, rows_each);
  } else {
    return with_source(x, y, settings,
                       [&](Source<Scalar>& source, const Series* observed, const Settings<Scalar>& how) {
                         return fit_source(source, observed, start, how, options...);
                       });
  }
}

/// Fits a curve's model. `Size` is the number of parameters for which the model is compiled, which may be fixed even
/// where the solver's N is not.
template <int Size, class Model, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_curve(Model& model, const Data& x, const Series& y, const Vector<Scalar, N>& start,
                         const Settings<Scalar>& settings, const Options&... options) {
  constexpr bool with_hessian = SolverAmong<Scalar, Options...>::order == Order::newton;
  const auto with_source = [&](const Data& data, const Series& observed, const Settings<Scalar>& how,
                               SourceUser<Scalar, N> use) {
    CurveSource<Model, Data, Scalar, Size, with_hessian, /*MayTrace=*/true> source(model, data, how.omit_missing);
    return use(source, &observed, how);
  };
  return fit_data(with_source, x, y, /*rows_each=*/1, start, settings, options...);
}

}  // namespace residua::detail
