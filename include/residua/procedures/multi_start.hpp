#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ostream>
#include <vector>

#include "residua/procedures/orthogonal_fit.hpp"
#include "residua/procedures/starts.hpp"

namespace residua::RESIDUA_TARGET {

/// What a multi-start found. `Outcome` is a Fit, or for an objective a Result.
template <class Outcome>
struct MultiStart {
  struct Minimum {
    Outcome fit;
    int hits = 0;  ///< starts that led to it
  };

  /// The lowest minimum, unless a run that did not converge ended clearly lower. A refused call leaves its cause here.
  Outcome best;
  std::vector<Minimum> minima;  ///< the distinct ones, lowest first
  int failures = 0;             ///< starts that led to none
};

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

/// What ranks outcomes. For a fit it is the root of the cost, which does not overflow.
template <class Scalar, int N>
Scalar merit(const Result<Scalar, N>& result) {
  return result.cost;
}
template <class Scalar, int N>
Scalar merit(const Fit<Scalar, N>& fit) {
  return fit.scatter.root_cost;
}

template <class Outcome>
bool is_in_valley(const Outcome& outcome) {
  if constexpr (requires { outcome.undetermined(0); }) {
    for (Index j = 0; j < outcome.parameters.size(); ++j) {
      if (outcome.undetermined(j)) return true;
    }
  }
  return false;
}

/// Whether two solves ended at one minimum: each parameter agrees to a hundredth of its standard error, but no more
/// loosely than a thousandth of its range. A valley of undetermined parameters is one minimum.
template <class Outcome, class Scalar, int N>
bool is_same_minimum(const Outcome& a, const Outcome& b, const Vector<Scalar, N>& start, const Box<Scalar, N>& box) {
  for (Index j = 0; j < start.size(); ++j) {
    const Scalar size = std::max(std::abs(a.parameters[j]), std::abs(b.parameters[j]));
    const Scalar range = is_drawn(box, j) ? box.upper[j] - box.lower[j] : std::max(size, std::abs(start[j]));
    Scalar allowed = epsilon_to<Scalar>(3, 8) * range;
    if constexpr (std::same_as<Outcome, Fit<Scalar, N>>) {
      const bool is_level =
          std::abs(merit(a) - merit(b)) <= epsilon_to<Scalar>(3, 8) * merit(a) || a.r_squared == b.r_squared;
      if ((a.undetermined(j) || b.undetermined(j)) && is_level) continue;
      const Scalar error = std::min(a.standard_error(j), b.standard_error(j));
      if (error > 0 && std::isfinite(error)) {
        allowed = std::clamp(error / 100, epsilon_to<Scalar>(3, 4) * range, range / 1000);
        if (error <= epsilon_to<Scalar>(1, 2) * size) allowed = std::max(allowed, 16 * error);  // it is rounding itself
      }
    }
    if (std::abs(a.parameters[j] - b.parameters[j]) > allowed + 16 * epsilon<Scalar> * size) return false;
  }
  return true;
}

template <class Scalar, int N>
Cause check_search(const Box<Scalar, N>& box, Starts starts) {
  if (starts.count < 1) return {"Starts::count must be at least 1"};
  for (Index j = 0; j < box.lower.size(); ++j) {
    if (is_drawn(box, j)) return {};
  }
  return {"multi_start needs a free parameter with two finite bounds"};
}

template <class Outcome, class Scalar, int N>
MultiStart<Outcome> search_starts(FunctionRef<Outcome(const Vector<Scalar, N>&)> solve, const Vector<Scalar, N>& start,
                                  const Settings<Scalar>& settings, Starts starts) {
  MultiStart<Outcome> search;
  Box<Scalar, N> box(start.size());
  Cause fault = box.enclose(start, settings.bounds, settings.fixed);
  if (!fault) fault = check_search(box, starts);
  if (fault) {
    search.best.refuse(fault, start.size());
    return search;
  }
  const Square<Scalar> points = draw_starts(start, box, starts);
  auto& minima = search.minima;
  for (Index k = 0; k < points.cols(); ++k) {
    Outcome fit = solve(points.col(k));
    const bool is_first_result = search.best.status == Status::invalid_input && fit.status != Status::invalid_input;
    if (k == 0 || is_first_result || merit(fit) < merit(search.best)) search.best = fit;
    if (!fit.converged()) {
      ++search.failures;
      if (fit.status == Status::stopped) break;
      continue;
    }
    // A point inside a valley joins up those where the valley meets the bounds, and stands for them.
    typename MultiStart<Outcome>::Minimum found{fit, 1};
    std::erase_if(minima, [&](const auto& known) {
      if (!is_same_minimum(known.fit, fit, start, box)) return false;
      found.hits += known.hits;
      if (!is_in_valley(fit)) found.fit = known.fit;
      return true;
    });
    const auto is_higher = [&](const auto& known) { return merit(known.fit) > merit(found.fit); };
    minima.insert(std::ranges::find_if(minima, is_higher), found);
  }
  if (minima.empty()) return search;
  const Outcome& lowest = minima[0].fit;
  const bool is_level = merit(lowest) - merit(search.best) <= epsilon_to<Scalar>(3, 8) * std::abs(merit(lowest));
  if (is_level || search.best.converged() || is_same_minimum(lowest, search.best, start, box)) search.best = lowest;
  return search;
}

/// `solve(start, options...)` runs one fit.
template <class Scalar, int N, class Solve, class... Options>
auto search_box(const Solve& solve, const Vector<Scalar, N>& start, const Options&... options) {
  static_assert(has_option<Bounds, Options...>, "multi_start draws its starts inside Bounds: pass them.");
  const auto from = [&](const Vector<Scalar, N>& point) {
    return call_without<Starts>([&](const auto&... rest) { return solve(point, rest...); }, options...);
  };
  const Bounds none;
  const Fixed nothing{std::initializer_list<Index>()};
  const Settings<Scalar> limits(own_option(none, options...), own_option(nothing, options...));
  return search_starts<decltype(from(start)), Scalar, N>(from, start, limits, own_option(Starts(), options...));
}

template <class T>
concept SolverOption = (role_of<std::remove_cvref_t<T>>() == Role::solver);

}  // namespace detail

/// Fits a curve from `start` and from points spread over the Bounds. Parameters without two finite bounds always begin
/// at their value in `start`. The options are those of curve_fit or orthogonal_fit, and Starts.
template <class Model, Abscissae X, Numbers Y, Numbers Start, class... Options>
requires(!detail::SolverOption<Model>) [[nodiscard]] auto multi_start(Model&& model, const X& x, const Y& y,
                                                                      const Start& start, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return detail::fit_either_way(model, x, y, rest...); };
  return detail::search_box(solve, detail::to_vector<detail::ScalarOf<Start>>(start), options...);
}

/// The same for `solver.solve(functor, start, options...)`, with residuals or an objective.
template <detail::SolverOption Solver, class F, Numbers Start, class... Options>
[[nodiscard]] auto multi_start(const Solver& solver, F&& functor, const Start& start, const Options&... options) {
  const auto solve = [&](const auto&... rest) { return solver.solve(functor, rest...); };
  return detail::search_box(solve, detail::to_vector<typename Solver::Scalar>(start), options...);
}

/// Both from a braced start.
template <class Model, Abscissae X, Numbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto multi_start(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                               const Options&... options) {
  return multi_start(model, x, y, detail::to_vector<double>(start), options...);
}

template <detail::SolverOption Solver, class F, std::size_t Size, class... Options>
[[nodiscard]] auto multi_start(const Solver& solver, F&& functor, const typename Solver::Scalar (&start)[Size],
                               const Options&... options) {
  return multi_start(solver, functor, detail::to_vector<typename Solver::Scalar>(start), options...);
}

}  // namespace residua::RESIDUA_TARGET
