#pragma once

// The entry point of the linear fits. From the types of the options it chooses between a direct solve and, for a loss
// or Poisson counts, an iteration that starts from the direct solution.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "residua/linear/direct/solve.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua::detail {

/// The type that a fit computes in: the widest of its data, where whole numbers count as double.
template <class... Data>
using ScalarFor = std::common_type_t<ScalarOf<Data>...>;

/// Whether the options make the cost other than quadratic, so that the fit must iterate.
template <class... Options>
inline constexpr bool needs_iteration = count_of<Role::loss, Options...> > 0 || has_option<Poisson, Options...>;

template <class... Options>
inline constexpr bool has_solver_or_callback =
    count_of<Role::solver, Options...> + count_of<Role::callback, Options...> > 0;

template <class... Options>
inline constexpr bool has_bounds_or_fixed = count_of<Role::bounds, Options...> + count_of<Role::fixed, Options...> > 0;

/// Refuses, at compile time, the options that only an iteration can honour.
template <class... Options>
consteval bool suits_a_direct_solve() {
  static_assert(!needs_iteration<Options...> && !has_solver_or_callback<Options...>,
                "This fit is solved in one step, so it takes no loss, Poisson, solver or callback.");
  return true;
}

/// Returns `solve(source, y, start)` for the problem A x = b, with A as the source, b as y, and a start of zero.
template <class Scalar, class Matrix, class Values, class Solve>
auto with_matrix(const Matrix& a, const Values& b, Solve solve) {
  using Vec = Vector<Scalar, Matrix::ColsAtCompileTime>;
  const auto& stored = in_memory(a);
  MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
  return solve(source, Series(b), Vec(Vec::Zero(a.cols())));
}

/// Fits a linear model with a loss or to Poisson counts, by running `method` from the least-squares solution.
template <class Method, class Scalar, int N>
Fit<Scalar, N> solve_iteratively(const Method& method, Source<Scalar>& source, const Series& y,
                                 const Settings<Scalar>& settings, const Vector<Scalar, N>& start) {
  Settings<Scalar> quadratic = settings;
  const bool is_poisson = settings.noise.kind == NoiseKind::poisson;
  quadratic.loss = {};
  if (is_poisson) quadratic.noise = {};
  const auto run_from = [&](const Vector<Scalar, N>& p) {
    return solve_source<LeastSquaresProblem<Scalar>>(method, source, &y, p, settings);
  };
  Fit<Scalar, N> first = solve_direct(source, y, quadratic, start);
  if (first.status == Status::invalid_input) return first;
  Fit<Scalar, N> fit = run_from(first.parameters);
  if (!is_poisson || fit.status != Status::invalid_input) return fit;

  // Least squares may predict a negative count, which Poisson refuses as a start. The next start is the fit to a
  // positive constant, which seldom does.
  Scalar level = 1;
  for (Index i = 0; i < y.size(); ++i) {
    level += y.at<Scalar>(i) > 0 ? y.at<Scalar>(i) / static_cast<Scalar>(y.size()) : 0;
  }
  Vector<Scalar, N> p = solve_direct(source, Series(&level, y.size(), 0), quadratic, start).parameters;
  if (first_not_finite(p.data(), p.size()) >= 0) return fit;
  fit = run_from(p);
  if (fit.status != Status::invalid_input) return fit;

  // The last start has positive parameters, which predict positive counts wherever A is positive.
  for (Index j = 0; j < p.size(); ++j) {
    const Scalar magnitude = std::max(std::abs(p[j]), std::abs(first.parameters[j]));
    p[j] = std::clamp(magnitude, first.box.lower[j], first.box.upper[j]);
  }
  return run_from(p);
}

/// Fits a linear source to y. The iteration is compiled only for the options that need it.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> solve_linear(Source<Scalar>& source, const Series& y, const Vector<Scalar, N>& start,
                            const Options&... options) {
  const Settings<Scalar> settings(options...);
  if constexpr (needs_iteration<Options...>) {
    const LevenbergMarquardt<Scalar> usual;
    return solve_iteratively(option_or<Role::solver>(options..., usual), source, y, settings, start);
  } else {
    static_assert(!has_solver_or_callback<Options...>,
                  "A linear fit iterates only with a loss or Poisson: leave out the solver and the callback.");
    return solve_direct(source, y, settings, start);
  }
}

}  // namespace residua::detail
