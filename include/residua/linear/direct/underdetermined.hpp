#pragma once

#include <utility>

#include "residua/linear/direct/active_set.hpp"
#include "residua/linear/direct/minimum_norm.hpp"
#include "residua/linear/direct/refinement.hpp"

namespace residua::detail {

/// Solves a problem with more columns than rows, in rows^2 operations per column and with no square matrix.
template <class Scalar>
RESIDUA_OUTLINE void solve_underdetermined(LinearProblem<Scalar, dynamic>& problem,
                                           const Reduced<Scalar, dynamic>& reduced, Fit<Scalar>& fit) {
  const Index size = problem.size();
  const Vector<Scalar>& scale = reduced.scale;
  if (problem.box.bounded) minimise_in_box(reduced, problem, fit);
  Flags<dynamic> absent(size);
  Vector<Scalar> inverse_scale(size);
  for (Index j = 0; j < size; ++j) {
    const bool is_held = problem.is_held(j, scale[j]);
    absent[j] = is_held || scale[j] == 0;
    inverse_scale[j] = is_held ? 0 : infinity<Scalar>;
  }
  const Block<Scalar>& rows = reduced.rows;
  const PivotedQr<Scalar> qr({rows.data, rows.rows, size, rows.stride}, absent.data(), reduced.tolerance());
  const Index rank = qr.rank();
  const SmallBuffer<Scalar> solutions(rank + qr.nullity(), rank);
  qr.solve_columns(solutions);

  // A parameter is determined if its column is independent, and has no part in any that is not.
  Square<Scalar> root = Square<Scalar>::Zero(size, rank);
  Vector<Scalar> v = Vector<Scalar>::Zero(size);
  for (Index i = 0; i < rank; ++i) {
    const Index j = qr.independent(i);
    const Scalar* parts = solutions.column(i);
    const bool is_alone = std::all_of(parts + rank, parts + solutions.rows, [](Scalar part) { return part == 0; });
    if (is_alone) inverse_scale[j] = 1 / scale[j];
    for (Index k = 0; k < rank; ++k) root(j, k) = parts[k];
    v[j] = dot(parts, parts, rank);
  }
  Conditioning<Scalar> conditioning(size);
  conditioning.is_root = true;
  conditioning.measure([&](Index j) { return scale[j]; }, [&](Index j) { return v[j]; });

  const auto solve = [&](Vector<Scalar>& z) {
    v.setZero();
    for (Index i = 0; i < rank; ++i) add_multiple(z[qr.independent(i)], solutions.column(i), v.data(), rank);
    z.setZero();
    for (Index i = 0; i < rank; ++i) z[qr.independent(i)] = dot(solutions.column(i), v.data(), rank);
  };
  fit.evaluations = 1;
  const Scalar squares = Refinement<Scalar, dynamic>(problem, conditioning, reduced.unit).run(solve, fit);
  shorten<Scalar>(qr, solutions, scale, problem);
  fit.uncertainty.adopt(std::move(root), std::move(inverse_scale));
  problem.conclude(fit);
  if (!problem.fault) problem.describe(squares, reduced.unit, fit);
}

}  // namespace residua::detail
