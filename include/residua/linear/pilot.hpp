#pragma once

#include <cmath>

#include "residua/linear/linear_problem.hpp"

namespace residua::detail {

/// Moves the point of a long problem from the origin to the solution of a few of its rows. False if it stays.
///
/// Where A explains nearly all of b, chi-square is a small difference of the sums that the normal equations hold.
/// Summed around a point near the solution nothing cancels, which saves a second pass. Any point gives the same
/// answer, so the sample ignores the weights.
template <class Scalar, int N>
bool move_near_solution(LinearProblem<Scalar, N>& problem, Quadratic<Scalar, N>& quadratic, Ldlt<Scalar, N>& factor) {
  const Index size = problem.size();
  const Index rows = problem.stream.source.rows;
  const Index pieces = rows < 16 * block_rows ? 2 : 4;
  const Index piece = padded((3 * size / 2 + 8) / pieces);
  if (problem.box.bounded || rows < 12 * pieces * piece) return false;
  const Buffer<Scalar, 64 * (stack_parameters + 2)> sample(pieces * piece, size + 2);
  for (Index k = 0; k < pieces; ++k) {
    const Index first = (rows - piece) / (2 * pieces) * (2 * k + 1);
    const Block<Scalar> part = sample.middle_rows(k * piece, piece);
    problem.stream.source.fill(problem.x.data(), first, part.middle_columns(0, size + 1));
    add_multiple(Scalar(-1), problem.y->read(first, piece, part.last_column()), part.column(size), piece);
  }
  const SmallBuffer<Scalar> sums(size + 1, size + 2);
  sums.fill(0);
  add_products(sample.middle_columns(0, size + 1), Block<Scalar>(sums));
  std::fill_n(sums.last_column(), size, Scalar(1));
  quadratic.from_products(sums, sums.last_column());
  const auto entry = [&](Index i, Index j) { return quadratic.matrix()(i, j); };
  if (!factor.factor(entry) || factor.smallest_pivot() < epsilon_to<Scalar>(1, 3)) return false;
  Vector<Scalar, N> z = quadratic.right_side();
  factor.solve(z);
  const Scalar explained = z.dot(quadratic.right_side());
  if (!(in_safe_range(explained) && explained > Scalar(0.99) * sums(size, size))) return false;
  for (Index j = 0; j < size; ++j) problem.x[j] = -z[j] * quadratic.inverse_scale()[j];
  return true;
}

}  // namespace residua::detail
