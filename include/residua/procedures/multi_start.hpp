#pragma once

// A search for the global minimum, by local solves from many starts within the bounds.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ostream>
#include <vector>

#include "residua/procedures/minima.hpp"
#include "residua/procedures/orthogonal_fit.hpp"
#include "residua/procedures/starts.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of `multi_start`. `Outcome` is what one solve returns: a Fit, or for an objective a Result.
template <class Outcome>
struct MultiStart {
  /// One of the local minima that were found.
  struct Minimum {
    Outcome fit;   ///< the result of a solve that ended there
    int hits = 0;  ///< the number of starts that led to it
  };

  /// The lowest minimum, unless a solve that did not converge ended clearly lower. If the call was refused, it says
  /// why.
  Outcome best;
  std::vector<Minimum> minima;  ///< the distinct minima, lowest first
  int failures = 0;  ///< the number of starts from which the solve did not converge, or for which there was no time
};

/// Prints the report of the best result, and then how many minima were found and how many starts reached the lowest.
template <class Outcome>
std::ostream& operator<<(std::ostream& out, const MultiStart<Outcome>& search) {
  out << search.best;
  if (search.minima.empty()) return out;
  int converged = 0;
  for (const auto& minimum : search.minima) converged += minimum.hits;
  return out << "distinct minima: " + std::to_string(search.minima.size()) + "; " +
                    std::to_string(search.minima[0].hits) + " of " + std::to_string(converged + search.failures) +
                    " starts reached the lowest, and " + std::to_string(search.failures) + " reached none\n";
}

namespace detail {

/// Why there is nothing to search, or an empty Cause.
template <class Scalar, int N>
Cause check_search(const Box<Scalar, N>& box, Starts starts) {
  if (starts.count < 1) return {"Starts::count must be at least 1"};
  for (Index j = 0; j < box.lower.size(); ++j) {
    if (is_drawn(box, j)) return {};
  }
  return {"multi_start needs a free parameter with two finite bounds"};
}

/// Counts a converged result among the minima, as a new one or as another hit on a known one, and keeps them sorted.
template <class Minimum, class Outcome, class Scalar, int N>
void add_minimum(std::vector<Minimum>& minima, const Outcome& fit, const Vector<Scalar, N>& start,
                 const Box<Scalar, N>& box) {
  // A result inside a valley matches all those where the valley meets the bounds. It merges them, and replaces them.
  Minimum found{fit, 1};
  std::erase_if(minima, [&](const Minimum& known) {
    if (!is_same_minimum(known.fit, fit, start, box)) return false;
    found.hits += known.hits;
    if (!is_in_valley(fit)) found.fit = known.fit;
    return true;
  });
  const auto is_higher = [&](const Minimum& known) { return merit(known.fit) > merit(found.fit); };
  minima.insert(std::ranges::find_if(minima, is_higher), found);
}

/// Runs `solve` from each start. It depends on neither the model nor the options, so it is compiled only once for each
/// type of result.
template <class Outcome, class Scalar, int N>
MultiStart<Outcome> search_starts(FunctionRef<Outcome(const Vector<Scalar, N>&)> solve, const Vector<Scalar, N>& start,
                                  const Settings<Scalar>& settings, Starts starts) {
  MultiStart<Outcome> search;
  Box<Scalar, N> box(start.size());
  Cause fault = box.set_up(start, settings.bounds, settings.fixed);
  if (!fault) fault = check_search(box, starts);
  if (fault) {
    search.best.refuse(fault, start.size());
    return search;
  }

  const Square<Scalar> points = draw_starts(start, box, starts);
  for (Index k = 0; k < points.cols(); ++k) {
    const Outcome fit = solve(points.col(k));
    const bool is_first_result = search.best.status == Status::invalid_input && fit.status != Status::invalid_input;
    if (k == 0 || is_first_result || merit(fit) < merit(search.best)) search.best = fit;
    if (fit.converged()) add_minimum(search.minima, fit, start, box);
    else ++search.failures;
    if (fit.status == Status::stopped) break;
    if (settings.deadline.has_passed()) {
      search.failures += static_cast<int>(points.cols() - 1 - k);
      break;
    }
  }
  if (search.minima.empty()) return search;

  // So far `best` is the lowest of all results. One that did not converge stays only if it is clearly lower, elsewhere.
  const Outcome& lowest = search.minima[0].fit;
  const bool is_as_low = merit(lowest) - merit(search.best) <= solve_agreement<Scalar> * std::abs(merit(lowest));
  if (is_as_low || search.best.converged() || is_same_minimum(lowest, search.best, start, box)) search.best = lowest;
  return search;
}

/// Takes Starts out of the options, and searches with `solve(start, other options...)`, which runs one fit.
template <class Scalar, int N, class Solve, class... Options>
auto run_multi_start(const Solve& solve, const Vector<Scalar, N>& start, const Options&... options) {
  static_assert(has_option<Bounds, Options...>, "multi_start draws its starts inside Bounds: pass them.");
  const Bounds none;
  const Fixed nothing{std::initializer_list<Index>()};
  const Stopping usual;
  const Settings<Scalar> limits(own_option(none, options...), own_option(nothing, options...),
                                own_option(usual, options...));
  const auto from = [&](const Vector<Scalar, N>& point) {
    const Stopping stopping = with_time_left(limits.stopping, limits.deadline);
    const auto solve_with = [&](const auto&... rest) { return solve(point, stopping, rest...); };
    return call_without<Starts, Stopping>(solve_with, options...);
  };
  return search_starts<decltype(from(start)), Scalar, N>(from, start, limits, own_option(Starts(), options...));
}

/// One of the iterative solvers, such as LevenbergMarquardt.
template <class T>
concept SolverOption = (role_of<std::remove_cvref_t<T>>() == Role::solver);

}  // namespace detail

/// Fits `model(x, p)` to y from `start` and from points spread over the Bounds, and returns a MultiStart with the best
/// fit and the distinct minima. A parameter without two finite bounds always begins at its value in `start`.
///
/// The options are those of curve_fit, or with SigmaX those of orthogonal_fit, and Starts. Bounds are required.
/// Stopping and a callback apply to each fit, but Stopping::max_seconds is for the whole search, and a callback that
/// stops one fit ends it.
template <class Model, Abscissae X, Numbers Y, Numbers Start, class... Options>
  requires(!detail::SolverOption<Model>)
[[nodiscard]] auto multi_start(Model&& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return detail::curve_or_orthogonal_fit(model, x, y, rest...); };
  return detail::run_multi_start(solve, detail::to_vector<detail::ScalarOf<Start>>(start), options...);
}

/// The same for `solver.solve(functor, start, options...)`, with residuals or an objective.
template <detail::SolverOption Solver, class F, Numbers Start, class... Options>
[[nodiscard]] auto multi_start(const Solver& solver, F&& functor, const Start& start, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return solver.solve(functor, rest...); };
  return detail::run_multi_start(solve, detail::to_vector<typename Solver::Scalar>(start), options...);
}

/// The search for a curve from a braced start.
template <class Model, Abscissae X, Numbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto multi_start(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                               const Options&... options) {
  return multi_start(model, x, y, detail::to_vector<double>(start), options...);
}

/// The solver's search from a braced start.
template <detail::SolverOption Solver, class F, std::size_t Size, class... Options>
[[nodiscard]] auto multi_start(const Solver& solver, F&& functor, const typename Solver::Scalar (&start)[Size],
                               const Options&... options) {
  return multi_start(solver, functor, detail::to_vector<typename Solver::Scalar>(start), options...);
}

}  // namespace residua::RESIDUA_TARGET
