#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/jacobi.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// For total least squares: the first `count` columns of A have no errors, as a column of ones has none.
struct ExactColumns {
  Index count = 0;
};

namespace detail {

/// Sets the entries of x from `exact` on, from the least singular vector of the noisy corner of the triangle of
/// [A -b]. False if that vector is not unique, or has no part along b.
template <class Scalar, int N>
bool solve_noisy_part(const Reduced<Scalar, N>& reduced, Index exact, Vector<Scalar, N>& x) {
  const Index size = reduced.size();
  const Index count = size - exact + 1;
  const auto entry = [&](Index i, Index j) { return j < size ? reduced.unscaled(i, j) : reduced.rows(i, j); };
  const auto length = [&](Index j) { return norm_of(size + 1, [&](Index i) { return entry(i, exact + j); }); };
  const Scalar whole = std::max(norm_of(count, length), std::numeric_limits<Scalar>::min());
  const Buffer<Scalar, padded(2 * stack_parameters + 2) * (stack_parameters + 1)> stack(2 * count, count);
  for (Index j = 0; j < count; ++j) {
    for (Index i = 0; i < count; ++i) {
      stack(i, j) = entry(exact + i, exact + j) / whole;
      stack(count + i, j) = Scalar(i == j);
    }
  }
  orthogonalise<Scalar>(stack, count);
  const auto value = [&](Index k) { return std::sqrt(dot(stack.column(k), stack.column(k), count)); };
  const auto rounding = [&](Index k) {
    return reduced.tolerance() * norm_of(count, [&](Index j) { return stack(count + j, k) * length(j) / whole; });
  };
  Index least = 0;
  for (Index k = 1; k < count; ++k) least = value(k) < value(least) ? k : least;
  for (Index k = 0; k < count; ++k) {
    if (k != least && value(k) - value(least) <= rounding(k)) return false;
  }
  const Scalar* v = stack.column(least) + count;
  if (v[count - 1] == 0 || std::abs(v[count - 1]) * length(count - 1) / whole < rounding(least)) return false;
  for (Index j = exact; j < size; ++j) x[j] = v[j - exact] / v[count - 1];
  return true;
}

template <class Scalar, int N>
Fit<Scalar, N> solve_total(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                           const Vector<Scalar, N>& start, Index exact) {
  const Index size = start.size();
  LinearProblem<Scalar, N> problem(source, &y, settings, start);
  Reduced<Scalar, N> reduced(problem);
  if (exact < 0 || exact > size) problem.fault = {"ExactColumns is #, but A has # columns", exact, size};
  if (!problem.fault && problem.stream.observations.data_summary.count < size) {
    problem.fault = {"total least squares needs an observation for each of the # columns", size};
  }
  Fit<Scalar, N> fit;
  if (reduce(problem, reduced)) {
    Vector<Scalar, N>& x = problem.x;
    const bool is_unique = solve_noisy_part(reduced, exact, x);
    for (Index j = exact - 1; j >= 0; --j) x[j] = -reduced.residual(j, x) / reduced.unscaled(j, j);
    // The errors are those of the orthogonal distances r / stretch, whose Jacobian is the corrected A / stretch.
    const Scalar stretch = norm_of(size - exact + 1, [&](Index j) { return j == 0 ? 1 : x[size - j]; });
    const SmallBuffer<Scalar> jacobian(size + 1, size + 1);
    for (Index i = 0; i <= size; ++i) {
      const Scalar distance = jacobian(i, size) = reduced.residual(i, x) / stretch;
      for (Index j = 0; j < size; ++j) {
        jacobian(i, j) = (reduced.unscaled(i, j) - (j < exact ? 0 : distance * (x[j] / stretch))) / stretch;
      }
    }
    const Fit<Scalar, N> local = solve_rows<Scalar>(jacobian, settings, start);
    if (is_unique && local.converged() && local.rank() == size) {
      problem.conclude(fit);
      fit.uncertainty = local.uncertainty;
      problem.describe(dot(jacobian.last_column(), jacobian.last_column(), size + 1), reduced.unit, fit);
      fit.uncertainty.deviation *= local.uncertainty.deviation;
      fit.r_squared = not_a_number<Scalar>;
      return fit;
    }
    problem.fault = {"no single x is nearest: the columns of A are as close to each other as to b"};
  }
  problem.conclude(fit);
  return fit;
}

}  // namespace detail

/// Finds the least change [E e], in the sum of squares, with which (A + E) x = b + e has a solution, and gives that x.
/// Chi-square is the size of the change.
///
/// All noisy entries of a row must have the same variance, so scale the columns to make it so. Sigma or
/// ResidualWeights give that of each row. It also takes ExactColumns, OmitMissing, Names and Threads.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto total_least_squares(const Matrix& a, const Values& b, const Options&... options) {
  static_assert(detail::is_direct<Options...>());
  static_assert(!detail::has_box<Options...>, "Total least squares takes no bounds: use orthogonal_fit.");
  using Scalar = detail::ScalarFor<Matrix, Values>;
  const Index exact = detail::own_option(ExactColumns(), options...).count;
  const auto settings = detail::settings_without<Scalar, ExactColumns>(options...);
  return detail::with_matrix<Scalar>(a, b, [&](auto& source, const auto& y, const auto& start) {
    return detail::solve_total(source, y, settings, start, exact);
  });
}

}  // namespace residua::RESIDUA_TARGET
