#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/linear/direct/jacobi_svd.hpp"
#include "residua/linear/solve_linear.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// An option of total_least_squares: the first columns of A have no errors, as a column of ones has none.
struct ExactColumns {
  Index count = 0;  ///< the number of such columns
};

namespace detail {

/// Finds the entries of x from `exact` on, which belong to the noisy columns. Returns false if they are not unique.
///
/// In the triangular factor of [A -b], the corner below the exact columns is the noisy part with those projected out.
/// Its right singular vector of the least singular value is a multiple of [x; 1].
template <class Scalar, int N>
bool solve_noisy_columns(const ReducedProblem<Scalar, N>& reduced, Index exact, Vector<Scalar, N>& x) {
  const Index size = reduced.size();
  const Index count = size - exact + 1;
  const auto entry = [&](Index i, Index j) { return j < size ? reduced.unscaled(i, j) : reduced.rows(i, j); };
  const auto column_norm = [&](Index j) { return norm_of(size + 1, [&](Index i) { return entry(i, exact + j); }); };
  const Scalar total_norm = std::max(norm_of(count, column_norm), std::numeric_limits<Scalar>::min());
  // The corner is scaled into range, and stacked on an identity that turns into its right singular vectors.
  const Buffer<Scalar, padded(2 * stack_parameters + 2) * (stack_parameters + 1)> stack(2 * count, count);
  for (Index j = 0; j < count; ++j) {
    for (Index i = 0; i < count; ++i) {
      stack(i, j) = entry(exact + i, exact + j) / total_norm;
      stack(count + i, j) = Scalar(i == j);
    }
  }
  jacobi_svd<Scalar>(stack, count);
  const auto singular_value = [&](Index k) { return std::sqrt(dot(stack.column(k), stack.column(k), count)); };
  const auto rounding = [&](Index k) {
    const auto term = [&](Index j) { return stack(count + j, k) * column_norm(j) / total_norm; };
    return reduced.tolerance() * norm_of(count, term);
  };
  Index least = 0;
  for (Index k = 1; k < count; ++k) least = singular_value(k) < singular_value(least) ? k : least;
  for (Index k = 0; k < count; ++k) {
    const bool is_tied = k != least && singular_value(k) - singular_value(least) <= rounding(k);
    if (is_tied) return false;
  }
  const Scalar* v = stack.column(least) + count;
  const Scalar along_b = v[count - 1];
  if (along_b == 0 || std::abs(along_b) * column_norm(count - 1) / total_norm < rounding(least)) return false;
  for (Index j = exact; j < size; ++j) x[j] = v[j - exact] / along_b;
  return true;
}

/// Writes [J d] at x, where d = r / |[x; 1]| are the orthogonal distances and J is their Jacobian. The norm leaves out
/// the exact columns. The errors of a total fit are those of least squares on these distances.
template <class Scalar, int N>
void write_orthogonal_distances(const ReducedProblem<Scalar, N>& reduced, Index exact, const Vector<Scalar, N>& x,
                                const Block<Scalar>& rows) {
  const Index size = reduced.size();
  const Scalar length = norm_of(size - exact + 1, [&](Index j) { return j == 0 ? 1 : x[size - j]; });
  for (Index i = 0; i <= size; ++i) {
    const Scalar distance = rows(i, size) = reduced.residual(i, x) / length;
    for (Index j = 0; j < size; ++j) {
      rows(i, j) = (reduced.unscaled(i, j) - (j < exact ? 0 : distance * (x[j] / length))) / length;
    }
  }
}

/// Total least squares for a source whose first `exact` columns have no errors.
template <class Scalar, int N>
Fit<Scalar, N> solve_total(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                           const Vector<Scalar, N>& start, Index exact) {
  const Index size = start.size();
  LinearProblem<Scalar, N> problem(source, &y, settings, start);
  ReducedProblem<Scalar, N> reduced(problem);
  if (exact < 0 || exact > size) problem.fault = {"ExactColumns is #, but A has # columns", exact, size};
  if (!problem.fault && problem.stream.observations.data_summary.count < size) {
    problem.fault = {"total least squares needs an observation for each of the # columns", size};
  }
  Fit<Scalar, N> fit;
  if (reduce_at_origin(problem, reduced)) {
    Vector<Scalar, N>& x = problem.x;
    const bool is_unique = solve_noisy_columns(reduced, exact, x);
    // The parameters of the exact columns follow by back substitution.
    for (Index j = exact - 1; j >= 0; --j) x[j] = -reduced.residual(j, x) / reduced.unscaled(j, j);
    const SmallBuffer<Scalar> rows(size + 1, size + 1);
    write_orthogonal_distances<Scalar>(reduced, exact, x, rows);
    const Fit<Scalar, N> linearised = solve_block<Scalar>(rows, settings, start);
    if (is_unique && linearised.converged() && linearised.rank() == size) {
      problem.store_outcome(fit);
      fit.uncertainty = linearised.uncertainty;
      problem.store_statistics(dot(rows.last_column(), rows.last_column(), size + 1), reduced.unit, fit);
      fit.uncertainty.deviation *= linearised.uncertainty.deviation;
      fit.r_squared = not_a_number<Scalar>;
      return fit;
    }
    problem.fault = {"no single x is nearest: the columns of A are as close to each other as to b"};
  }
  problem.store_outcome(fit);
  return fit;
}

}  // namespace detail

/// Total least squares, for errors in A as well as in b: finds the change [E e] with the least sum of squares for which
///
///   (A + E) x = b + e
///
/// has a solution. Returns a Fit with that x as its parameters and that sum as its chi-square, or refuses a problem
/// with no unique x.
///
/// All noisy entries of a row must have the same variance, so scale the columns to make it so. Sigma or
/// ResidualWeights give that of each row. It also takes ExactColumns, OmitMissing, Names and Threads.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto total_least_squares(const Matrix& a, const Values& b, const Options&... options) {
  static_assert(detail::suits_a_direct_solve<Options...>());
  static_assert(!detail::has_bounds_or_fixed<Options...>, "Total least squares takes no bounds: use orthogonal_fit.");
  using Scalar = detail::ScalarFor<Matrix, Values>;
  const Index exact = detail::own_option(ExactColumns(), options...).count;
  const auto settings = detail::settings_without<Scalar, ExactColumns>(options...);
  return detail::with_matrix<Scalar>(a, b, [&](auto& source, const auto& y, const auto& start) {
    return detail::solve_total(source, y, settings, start, exact);
  });
}

}  // namespace residua::RESIDUA_TARGET
