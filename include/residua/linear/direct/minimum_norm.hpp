#pragma once

// Picks the solution of least norm among the many that a rank-deficient A allows.

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/linear_problem.hpp"
#include "residua/linear/direct/positive_definite.hpp"

namespace residua::detail {

/// Gauss-Jordan elimination on equations that are stored as columns, with the largest entry of each as its pivot. Up to
/// a permutation that leaves [I T] with entries of about one at most, so the equations are well-conditioned however the
/// unknowns are scaled.
template <class Scalar>
void gauss_jordan(const Block<Scalar>& equations, Scalar* right_side) {
  const Index count = equations.rows;
  for (Index i = 0; i < equations.columns; ++i) {
    Scalar* equation = equations.column(i);
    const Scalar largest = largest_magnitude(equation, count);
    Index pivot = 0;
    while (std::abs(equation[pivot]) < largest) ++pivot;
    const Scalar divisor = equation[pivot];
    for (Index j = 0; j < count; ++j) equation[j] /= divisor;
    right_side[i] /= divisor;
    for (Index other = 0; other < equations.columns; ++other) {
      const Scalar factor = equations(pivot, other);
      if (other == i || factor == 0) continue;
      add_multiple(-factor, equation, equations.column(other), count);
      right_side[other] -= factor * right_side[i];
    }
  }
}

/// Moves the point of a problem to the one of least norm with the same residuals, unless that lies outside the box.
///
/// `qr` factors the columns of the parameters that may move, each divided by its `scale`. `equations` holds the result
/// of its solve_columns(), and is overwritten. The work is rank^2 for each column.
template <class Scalar, int N>
RESIDUA_OUTLINE void move_to_minimum_norm(const PivotedQr<Scalar>& qr, const Block<Scalar>& equations,
                                          const Vector<Scalar, N>& scale, LinearProblem<Scalar, N>& problem) {
  const Index rank = qr.rank();
  const Index count = rank + qr.nullity();
  const auto parameter = [&](Index k) { return k < rank ? qr.independent(k) : qr.dependent(k - rank); };
  if (rank == 0 || count == rank) return;

  // The residuals depend on x only through `rank` combinations B x, which must keep their values c. The vectors are
  // copies only to get their size. `lengths` and x are in the order of the factorisation, and y begins as c.
  Vector<Scalar, N> lengths = scale, x = scale, y = scale;
  for (Index k = 0; k < count; ++k) {
    lengths[k] = scale[parameter(k)];
    x[k] = problem.x[parameter(k)];
  }
  for (Index i = 0; i < rank; ++i) {
    Scalar* equation = equations.column(i);
    for (Index k = 0; k < rank; ++k) equation[k] = i == k ? lengths[k] : 0;
    for (Index k = rank; k < count; ++k) equation[k] *= -lengths[k];
    y[i] = dot(equation, x.data(), count);
  }
  gauss_jordan(equations, y.data());

  // The solution of B x = c of least norm is B'y, where B B'y = c.
  const SmallBuffer<Scalar> products(rank, rank);
  products.fill(0);
  add_products<Scalar>(equations, products);
  if (!solve_positive_definite(rank, y, [&](Index i, Index j) { return products(i, j); })) return;
  x.setZero();
  for (Index i = 0; i < rank; ++i) add_multiple(y[i], equations.column(i), x.data(), count);
  for (Index k = 0; k < count; ++k) {
    if (!(x[k] >= problem.box.lower[parameter(k)] && x[k] <= problem.box.upper[parameter(k)])) return;
  }
  for (Index k = 0; k < count; ++k) problem.x[parameter(k)] = x[k];
}

}  // namespace residua::detail
