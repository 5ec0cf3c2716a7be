#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/leading.hpp"
#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Gauss-Jordan elimination on equations that are stored as columns. Each is solved for its largest term, which leaves
/// [I T] with entries of about one at most, however the unknowns are scaled.
template <class Scalar>
void eliminate_largest(const Block<Scalar>& equations, Scalar* right_side) {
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

/// Replaces the point of a problem by the shortest one with the same residuals, unless that lies outside the box.
/// `qr` is of the columns that may move, each divided by its `scale`, and `equations` holds what its solve_columns
/// gives, which is destroyed. The work is rank^2 per column.
template <class Scalar, int N>
RESIDUA_OUTLINE void shorten(const PivotedQr<Scalar>& qr, const Block<Scalar>& equations,
                             const Vector<Scalar, N>& scale, LinearProblem<Scalar, N>& problem) {
  const Index rank = qr.rank();
  const Index count = rank + qr.nullity();
  const auto parameter = [&](Index k) { return k < rank ? qr.independent(k) : qr.dependent(k - rank); };
  if (rank == 0 || count == rank) return;

  // The residuals depend on x only through `rank` combinations, which must keep their values.
  Vector<Scalar, N> lengths = scale, x = scale, y = scale;  // the first two in the order of the factorisation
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
  eliminate_largest(equations, y.data());

  // The shortest solution of B x = c is B'y, where B B'y = c.
  const SmallBuffer<Scalar> products(rank, rank);
  products.fill(0);
  add_products<Scalar>(equations, products);
  if (!solve_leading(rank, y, [&](Index i, Index j) { return products(i, j); })) return;
  x.setZero();
  for (Index i = 0; i < rank; ++i) add_multiple(y[i], equations.column(i), x.data(), count);
  for (Index k = 0; k < count; ++k) {
    if (!(x[k] >= problem.box.lower[parameter(k)] && x[k] <= problem.box.upper[parameter(k)])) return;
  }
  for (Index k = 0; k < count; ++k) problem.x[parameter(k)] = x[k];
}

}  // namespace residua::detail
