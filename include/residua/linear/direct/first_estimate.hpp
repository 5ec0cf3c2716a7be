#pragma once

#include <cmath>

#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Moves the point of a long problem from the origin to the solution of a few of its rows. False if it stays.
///
/// Where A explains nearly all of b, chi-square is a small difference of the sums that the normal equations hold.
/// Summed around a point near the solution nothing cancels, which saves a second pass. Any point gives the same
/// answer, so the sample ignores the weights.
template <class Scalar, int N>
bool move_near_solution(LinearProblem<Scalar, N>& problem) {
  const Index size = problem.size();
  const Index rows = problem.stream.source.rows;
  if (problem.box.bounded || rows < block_rows) return false;
  const Index pieces = rows < 16 * block_rows ? 2 : 4;
  const Index piece = padded((3 * size / 2 + 8) / pieces);
  if (rows < 12 * pieces * piece) return false;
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
  Scalar* inverse_scale = sums.last_column();
  for (Index j = 0; j < size; ++j) inverse_scale[j] = 1 / std::sqrt(sums(j, j));
  Ldlt<Scalar, N> factor(size);
  const auto entry = [&](Index i, Index j) { return sums(i, j) * inverse_scale[i] * inverse_scale[j]; };
  if (!factor.factor(entry) || factor.smallest_pivot() < epsilon_to<Scalar>(1, 3)) return false;
  Vector<Scalar, N>& x = problem.x;
  for (Index j = 0; j < size; ++j) x[j] = sums(j, size) * inverse_scale[j];
  factor.solve(x);
  for (Index j = 0; j < size; ++j) x[j] *= -inverse_scale[j];
  const Scalar explained = -dot(x.data(), sums.column(size), size);
  if (in_safe_range(explained) && explained > Scalar(0.99) * sums(size, size)) return true;
  x.setZero();
  return false;
}

}  // namespace residua::detail
