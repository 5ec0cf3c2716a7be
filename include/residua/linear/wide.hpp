#pragma once

#include <utility>

#include "residua/linear/active_set.hpp"
#include "residua/linear/minimum_norm.hpp"
#include "residua/linear/refinement.hpp"

namespace residua::detail {

/// Solves a problem with more columns than rows, in rows^2 operations per column and with no square matrix.
template <class Scalar>
RESIDUA_OUTLINE void solve_wide(LinearProblem<Scalar, dynamic>& problem, const Reduced<Scalar, dynamic>& reduced,
                                Fit<Scalar>& fit) {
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

  // A parameter is determined if its column is independent, and has no part in any that is not.
  Square<Scalar> root = Square<Scalar>::Zero(size, qr.rank());
  Vector<Scalar> v(qr.rank());
  for (Index i = 0; i < qr.rank(); ++i) inverse_scale[qr.independent(i)] = 1 / scale[qr.independent(i)];
  for (Index k = 0; k < qr.rank() + qr.nullity(); ++k) {
    qr.solve_column(k, v.data());
    for (Index i = 0; i < qr.rank(); ++i) {
      if (k < qr.rank()) root(qr.independent(i), k) = v[i];
      else if (v[i] != 0) inverse_scale[qr.independent(i)] = infinity<Scalar>;
    }
  }

  const auto solve = [&](Vector<Scalar>& z) {
    for (Index k = 0; k < qr.rank(); ++k) v[k] = dot(&root(0, k), z.data(), size);
    z.setZero();
    for (Index k = 0; k < qr.rank(); ++k) add_multiple(v[k], &root(0, k), z.data(), size);
  };
  Refinement<Scalar, dynamic> refinement(problem, scale, reduced.unit);
  const Scalar squares = refinement.run(solve, dot(root.data(), root.data(), root.size()));
  shorten(qr, scale, problem);
  fit.evaluations = 1 + refinement.passes;
  fit.uncertainty.adopt(std::move(root), std::move(inverse_scale));
  problem.conclude(fit);
  if (!problem.fault) problem.describe(squares, reduced.unit, fit);
}

}  // namespace residua::detail
