#pragma once

#include <utility>

#include "residua/linear/direct/active_set.hpp"
#include "residua/linear/direct/minimum_norm.hpp"
#include "residua/linear/direct/refinement.hpp"

namespace residua::detail {

/// The route for a large problem with more columns than rows, which `reduced` holds in full. It takes rows^2 operations
/// for each column, and never forms A'A.
///
/// Pivoted QR picks a set of independent columns. Their parameters are solved for by iterative refinement, and the
/// result is then moved to the solution of least norm.
template <class Scalar>
RESIDUA_OUTLINE void solve_underdetermined(LinearProblem<Scalar, dynamic>& problem,
                                           const ReducedProblem<Scalar, dynamic>& reduced, Fit<Scalar>& fit) {
  const Index size = problem.size();
  const Vector<Scalar>& scale = reduced.scale;
  if (problem.box.bounded) minimise_by_active_set(reduced, problem, fit);
  Flags<dynamic> absent(size);         // the columns that are left out of the factorisation
  Vector<Scalar> inverse_scale(size);  // zero for a held parameter, and infinite for an undetermined one
  for (Index j = 0; j < size; ++j) {
    const bool is_held = problem.is_held(j, scale[j]);
    absent[j] = is_held || scale[j] == 0;
    inverse_scale[j] = is_held ? 0 : infinity<Scalar>;
  }
  const Block<Scalar>& rows = reduced.rows;
  const PivotedQr<Scalar> qr({rows.data, rows.rows, size, rows.stride}, absent.data(), reduced.tolerance());
  const Index rank = qr.rank();
  // Column i is row i of the inverse of the triangle R, followed by entry i of each null vector.
  const SmallBuffer<Scalar> solutions(rank + qr.nullity(), rank);
  qr.solve_columns(solutions);

  // The covariance is root root'. A parameter is determined if it has no part in any null vector.
  Square<Scalar> root = Square<Scalar>::Zero(size, rank);
  Vector<Scalar> variances = Vector<Scalar>::Zero(size);
  for (Index i = 0; i < rank; ++i) {
    const Index j = qr.independent(i);
    const Scalar* parts = solutions.column(i);
    const bool is_determined = std::all_of(parts + rank, parts + solutions.rows, [](Scalar part) { return part == 0; });
    if (is_determined) inverse_scale[j] = 1 / scale[j];
    for (Index k = 0; k < rank; ++k) root(j, k) = parts[k];
    variances[j] = dot(parts, parts, rank);
  }
  Conditioning<Scalar> conditioning(size);
  conditioning.is_from_qr = true;
  conditioning.measure([&](Index j) { return scale[j]; }, [&](Index j) { return variances[j]; });

  Vector<Scalar> v = std::move(variances);  // only its storage is reused
  const auto apply_inverse = [&](Vector<Scalar>& z) {
    v.setZero();
    for (Index i = 0; i < rank; ++i) add_multiple(z[qr.independent(i)], solutions.column(i), v.data(), rank);
    z.setZero();
    for (Index i = 0; i < rank; ++i) z[qr.independent(i)] = dot(solutions.column(i), v.data(), rank);
  };
  fit.evaluations = 1;
  const Scalar squares = Refinement<Scalar, dynamic>(problem, conditioning, reduced.unit).run(apply_inverse, fit);
  move_to_minimum_norm<Scalar>(qr, solutions, scale, problem);
  fit.uncertainty.set_from_root(std::move(root), std::move(inverse_scale));
  problem.finish(squares, reduced.unit, fit);
}

}  // namespace residua::detail
