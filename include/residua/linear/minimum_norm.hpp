#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/linear_problem.hpp"

namespace residua::detail {

/// Gauss-Jordan elimination on equations that are stored as columns, with the right side in the last row. Each is
/// solved for its largest term, which leaves [I T] with entries of about one at most, however the unknowns are scaled.
template <class Scalar>
void eliminate_largest(Block<Scalar> equations) {
  const auto is_smaller = [](Scalar a, Scalar b) { return std::abs(a) < std::abs(b); };
  for (Index i = 0; i < equations.columns; ++i) {
    Scalar* equation = equations.column(i);
    const Index pivot = std::max_element(equation, equation + equations.rows - 1, is_smaller) - equation;
    const Scalar divisor = equation[pivot];
    for (Index j = 0; j < equations.rows; ++j) equation[j] /= divisor;
    for (Index other = 0; other < equations.columns; ++other) {
      const Scalar factor = equations(pivot, other);
      if (other != i && factor != 0) add_multiple(-factor, equation, equations.column(other), equations.rows);
    }
  }
}

/// Replaces the point of a problem by the shortest one with the same residuals, unless that lies outside the box.
/// `qr` is of the columns that may move, each divided by its `scale`. The work is rank^2 per column.
template <class Scalar, int N>
RESIDUA_OUTLINE void shorten(const PivotedQr<Scalar>& qr, const Vector<Scalar, N>& scale,
                             LinearProblem<Scalar, N>& problem) {
  const Index rank = qr.rank();
  const Index count = rank + qr.nullity();
  const auto parameter = [&](Index k) { return k < rank ? qr.independent(k) : qr.dependent(k - rank); };
  if (rank == 0 || count == rank) return;

  // The residuals depend on x only through `rank` combinations, which must keep their values.
  const SmallBuffer<Scalar> equations(count + 1, rank);
  const Scratch<Scalar, stack_parameters> v(rank);
  equations.fill(0);
  for (Index k = 0; k < count; ++k) {
    if (k >= rank) qr.solve_column(k, v.data());
    for (Index i = 0; i < rank; ++i) {
      equations(k, i) = (k < rank ? Scalar(i == k) : -v[i]) * scale[parameter(k)];
      equations(count, i) += equations(k, i) * problem.x[parameter(k)];
    }
  }
  eliminate_largest<Scalar>(equations);

  // The shortest solution of B x = c is B'y, where B B'y = c.
  Ldlt<Scalar, N> factor(N == dynamic ? rank : N);
  Vector<Scalar, N> y = Vector<Scalar, N>::Zero(factor.size());
  for (Index i = 0; i < rank; ++i) y[i] = equations(count, i);
  const auto product = [&](Index i, Index j) {
    return j < rank ? dot(equations.column(i), equations.column(j), count) : Scalar(i == j);
  };
  if (!factor.factor(product)) return;
  factor.solve(y);
  Vector<Scalar, N> shortest = problem.x;
  for (Index k = 0; k < count; ++k) {
    const Index j = parameter(k);
    shortest[j] = 0;
    for (Index i = 0; i < rank; ++i) shortest[j] += equations(k, i) * y[i];
    if (!(shortest[j] >= problem.box.lower[j] && shortest[j] <= problem.box.upper[j])) return;
  }
  problem.x = shortest;
}

}  // namespace residua::detail
