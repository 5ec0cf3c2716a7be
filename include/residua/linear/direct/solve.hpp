#pragma once

// The way from a linear source to a Fit. It is compiled once for each scalar type and size.

#include "residua/linear/direct/few_columns.hpp"
#include "residua/linear/direct/normal_equations.hpp"
#include "residua/linear/direct/underdetermined.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua::detail {

/// Solves any problem, or refuses it. `fit` holds the count of the passes so far.
template <class Scalar, int N>
RESIDUA_OUTLINE void solve_any(LinearProblem<Scalar, N>& problem, bool needs_qr, Fit<Scalar, N>& fit) {
  if (!problem.fault && !problem.is_underdetermined()) {
    if (NormalEquationsSolver<Scalar, N> solver(problem, needs_qr); solver.factor()) {
      const int passes = fit.evaluations;
      fit = solver.solve();
      fit.evaluations += passes;
      return;
    }
  }
  if constexpr (N == dynamic) {
    Reduced<Scalar, N> reduced(problem);
    if (!problem.fault && reduced.gather(problem)) solve_underdetermined(problem, reduced, fit);
  }
  if (problem.fault) problem.conclude(fit);
}

/// Minimises the sum of the squared weighted residuals in the box. `start` gives the size, and the Fixed values.
template <class Scalar, int N>
Fit<Scalar, N> solve_squares(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                             const Vector<Scalar, N>& start) {
  LinearProblem<Scalar, N> problem(source, &y, settings, start);
  Fit<Scalar, N> fit;
  bool needs_qr = false;
  if constexpr (N == dynamic || (N > 0 && N <= most_packed)) {
    if (!problem.fault && FewColumnsSolver<Scalar, N>::suits(problem)) {
      FewColumnsSolver<Scalar, N> solver(problem);
      if (solver.solve(fit)) return fit;
      needs_qr = solver.needs_qr;
    }
  }
  solve_any(problem, needs_qr, fit);
  return fit;
}

/// Brings a problem with no bounds to few rows, at the origin. False if it is at fault.
template <class Scalar, int N>
bool reduce(LinearProblem<Scalar, N>& problem, Reduced<Scalar, N>& reduced) {
  if (problem.fault) return false;
  if (problem.is_underdetermined()) return reduced.gather(problem);
  NormalEquationsSolver<Scalar, N> solver(problem);
  if (!solver.factor() || !solver.reduce(reduced, true)) return false;
  problem.x = -problem.x;
  for (Index i = 0; i < problem.size(); ++i) reduced.rows(i, problem.size()) = reduced.residual(i, problem.x);
  problem.x.setZero();
  return true;
}

/// Solves the small problem [A b], as if its residuals had unit variance. Only the box is taken from the settings.
template <class Scalar, int N>
Fit<Scalar, N> solve_rows(Block<Scalar> rows, const Settings<Scalar>& settings, const Vector<Scalar, N>& start) {
  const auto a = rows.middle_columns(0, start.size()).matrix();
  MatrixSource<decltype(a), Scalar> source(a);
  Settings<Scalar> plain;
  plain.bounds = settings.bounds;
  plain.fixed = settings.fixed;
  plain.noise.kind = NoiseKind::sigma;
  return solve_squares(source, Series(rows.last_column(), rows.rows, sizeof(Scalar)), plain, start);
}

/// With a loss or Poisson counts: the loop, from the least-squares solution.
template <class Method, class Scalar, int N>
Fit<Scalar, N> solve_iteratively(const Method& method, Source<Scalar>& source, const Series& y,
                                 const Settings<Scalar>& settings, const Vector<Scalar, N>& start) {
  Settings<Scalar> plain = settings;
  const bool is_poisson = settings.noise.kind == NoiseKind::poisson;
  plain.loss = {};
  if (is_poisson) plain.noise = {};
  const auto run_from = [&](const Vector<Scalar, N>& p) {
    return solve_source<LeastSquaresProblem<Scalar>>(method, source, &y, p, settings);
  };
  Fit<Scalar, N> first = solve_squares(source, y, plain, start);
  if (first.status == Status::invalid_input) return first;
  Fit<Scalar, N> fit = run_from(first.parameters);
  if (!is_poisson || fit.status != Status::invalid_input) return fit;

  // Least squares may make a mean negative. The curve nearest to a constant seldom does, and positive parameters never
  // do where A is positive.
  Scalar level = 1;
  for (Index i = 0; i < y.size(); ++i)
    level += y.at<Scalar>(i) > 0 ? y.at<Scalar>(i) / static_cast<Scalar>(y.size()) : 0;
  Vector<Scalar, N> p = solve_squares(source, Series(&level, y.size(), 0), plain, start).parameters;
  if (first_not_finite(p.data(), p.size()) >= 0) return fit;
  fit = run_from(p);
  if (fit.status != Status::invalid_input) return fit;
  for (Index j = 0; j < p.size(); ++j) {
    p[j] = std::clamp(std::max(std::abs(p[j]), std::abs(first.parameters[j])), first.box.lower[j], first.box.upper[j]);
  }
  return run_from(p);
}

/// Whether only the iterative loop can honour these options.
template <class... Options>
inline constexpr bool needs_loop = count_of<Role::loss, Options...> > 0 || has_option<Poisson, Options...>;

template <class... Options>
inline constexpr bool has_box = count_of<Role::bounds, Options...> + count_of<Role::fixed, Options...> > 0;

/// Refuses at compile time the options that only the iterative loop can honour.
template <class... Options>
consteval bool is_direct() {
  static_assert(
      !needs_loop<Options...> && count_of<Role::solver, Options...> + count_of<Role::callback, Options...> == 0,
      "This fit is solved in one step, so it takes no loss, Poisson, solver or callback.");
  return true;
}

/// Compiles the loop only for the options that need it.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> solve_linear(Source<Scalar>& source, const Series& y, const Vector<Scalar, N>& start,
                            const Options&... options) {
  const Settings<Scalar> settings(options...);
  if constexpr (needs_loop<Options...>) {
    const LevenbergMarquardt<Scalar> usual;
    return solve_iteratively(option_or<Role::solver>(options..., usual), source, y, settings, start);
  } else {
    static_assert(count_of<Role::solver, Options...> + count_of<Role::callback, Options...> == 0,
                  "A linear fit iterates only with a loss or Poisson: leave out the solver and the callback.");
    return solve_squares(source, y, settings, start);
  }
}

}  // namespace residua::detail
