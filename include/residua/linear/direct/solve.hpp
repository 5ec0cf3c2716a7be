#pragma once

// Solves a dense linear least-squares problem, min |A x - b| within bounds, by the first of these routes that applies:
//
//   few_columns.hpp        A has at most 16 columns and there are no bounds. One pass over A forms the normal
//                          equations, and an unrolled LDL' solves them. It gives up on a column that is zero, not
//                          finite or too large or small to square, and where A'A is too ill-conditioned.
//   underdetermined.hpp    A has more columns than rows, and more than 32, in a number that is not fixed at compile
//                          time. Pivoted QR of A itself avoids the large matrix A'A.
//   normal_equations.hpp   All other problems. It uses LDL' of A'A, or QR of A where A'A is too ill-conditioned or
//                          is singular.
//
// The routes share these steps, each of which is taken only where it is needed:
//
//   first_estimate.hpp     With many rows, the sums are formed around the solution of a sample, so as not to cancel.
//   block_pivoting.hpp     Where the solution violates a bound, this finds the active bounds in a few rounds.
//   active_set.hpp         This finds them one at a time, where block pivoting fails or does not apply.
//   refinement.hpp         Where conditioning.hpp finds that digits were lost, iterative refinement restores them.
//   minimum_norm.hpp       Where A is rank-deficient, the solution is replaced by the one of least norm.
//
// All of it is compiled once for each scalar type and number of columns.

#include "residua/linear/direct/few_columns.hpp"
#include "residua/linear/direct/normal_equations.hpp"
#include "residua/linear/direct/underdetermined.hpp"

namespace residua::detail {

/// Solves a problem of any shape and rank, or refuses it. On entry `fit` counts the passes over A made so far.
template <class Scalar, int N>
RESIDUA_OUTLINE void solve_general(LinearProblem<Scalar, N>& problem, bool needs_qr, Fit<Scalar, N>& fit) {
  if (!problem.fault && !problem.is_large_and_underdetermined()) {
    if (NormalEquationsSolver<Scalar, N> solver(problem, needs_qr); solver.factor()) {
      const int passes = fit.evaluations;
      fit = solver.solve();
      fit.evaluations += passes;
      return;
    }
  }
  if constexpr (N == dynamic) {
    ReducedProblem<Scalar, N> reduced(problem);
    if (!problem.fault && reduced.copy_rows(problem)) solve_underdetermined(problem, reduced, fit);
  }
  if (problem.fault) problem.store_outcome(fit);
}

/// Minimises the sum of the squared weighted residuals within the bounds. `start` gives the number of parameters and
/// the values of Fixed ones.
template <class Scalar, int N>
Fit<Scalar, N> solve_direct(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                            const Vector<Scalar, N>& start) {
  LinearProblem<Scalar, N> problem(source, &y, settings, start);
  Fit<Scalar, N> fit;
  bool needs_qr = false;
  if constexpr (N == dynamic || (N > 0 && N <= max_packed_size)) {
    if (!problem.fault && FewColumnsSolver<Scalar, N>::applies_to(problem)) {
      FewColumnsSolver<Scalar, N> solver(problem);
      if (solver.solve(fit)) return fit;
      needs_qr = solver.needs_qr;
    }
  }
  solve_general(problem, needs_qr, fit);
  return fit;
}

/// Solves the problem that is stored in the block [A b], with errors for residuals of unit variance. Only Bounds and
/// Fixed are taken from the settings.
template <class Scalar, int N>
Fit<Scalar, N> solve_block(Block<Scalar> rows, const Settings<Scalar>& settings, const Vector<Scalar, N>& start) {
  const auto a = rows.middle_columns(0, start.size()).matrix();
  MatrixSource<decltype(a), Scalar> source(a);
  Settings<Scalar> box_only;
  box_only.bounds = settings.bounds;
  box_only.fixed = settings.fixed;
  box_only.noise.kind = NoiseKind::sigma;
  return solve_direct(source, Series(rows.last_column(), rows.rows, sizeof(Scalar)), box_only, start);
}

/// Reduces a problem without bounds to an equivalent one of few rows, whose last column holds the residuals at x = 0.
/// Damped and total least squares start from that. Returns false if the problem is refused.
template <class Scalar, int N>
bool reduce_at_origin(LinearProblem<Scalar, N>& problem, ReducedProblem<Scalar, N>& reduced) {
  if (problem.fault) return false;
  if (problem.is_large_and_underdetermined()) return reduced.copy_rows(problem);
  NormalEquationsSolver<Scalar, N> solver(problem);
  if (!solver.factor() || !solver.write_triangle(reduced, /*needs_accuracy=*/true)) return false;
  // The solver may have moved to a first estimate, from which the step to the origin is -x.
  problem.x = -problem.x;
  for (Index i = 0; i < problem.size(); ++i) reduced.rows(i, problem.size()) = reduced.residual(i, problem.x);
  problem.x.setZero();
  return true;
}

}  // namespace residua::detail
