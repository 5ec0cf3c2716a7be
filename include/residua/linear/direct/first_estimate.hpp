#pragma once

#include <cmath>

#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Moves a problem with many rows from the origin to the least-squares solution of a small sample of them. Returns
/// false, with the problem still at the origin, where that would not pay.
///
/// Where A explains nearly all of b, chi-square is a small difference of the sums in the normal equations. Formed
/// around a point near the solution, those sums do not cancel, which saves a second pass over the data. Any point leads
/// to the same answer, so the sample ignores the weights.
template <class Scalar, int N>
bool move_to_first_estimate(LinearProblem<Scalar, N>& problem) {
  // From this many rows on, the sample is spread over four runs of consecutive rows rather than two. More runs cover
  // the data better, but make the smallest sample larger, since each run is padded.
  constexpr Index rows_for_four_runs = 16 * block_rows;
  // The sample is at most a twelfth of the data, so that it costs little even where it turns out to be of no use.
  constexpr Index rows_per_sampled_row = 12;
  // A sample with a smaller pivot in its scaled A'A is too ill-conditioned: its solution may be further from the
  // true one than the origin is.
  constexpr Scalar least_pivot = epsilon_to<Scalar>(1, 3);
  // Where the sample's solution explains a smaller share of b'b, the sums around the origin lose only two digits.
  constexpr auto least_explained_share = Scalar(0.99);

  const Index size = problem.size();
  const Index rows = problem.stream.source.rows;
  if (problem.box.bounded || rows < block_rows) return false;
  const Index wanted_rows = 3 * size / 2 + 8;  // enough to leave residuals by which to judge the estimate
  const Index runs = rows < rows_for_four_runs ? 2 : 4;
  const Index run_rows = padded(wanted_rows / runs);
  if (rows < rows_per_sampled_row * runs * run_rows) return false;

  // The sample is [A -b], and a spare column into which b is converted.
  const Buffer<Scalar, 64 * (stack_parameters + 2)> sample(runs * run_rows, size + 2);
  for (Index k = 0; k < runs; ++k) {
    const Index first = (rows - run_rows) / (2 * runs) * (2 * k + 1);
    const Block<Scalar> part = sample.middle_rows(k * run_rows, run_rows);
    problem.stream.source.fill(problem.x.data(), first, part.middle_columns(0, size + 1));
    add_multiple(Scalar(-1), problem.y->read(first, run_rows, part.last_column()), part.column(size), run_rows);
  }

  const SmallBuffer<Scalar> sums(size + 1, size + 2);
  sums.fill(0);
  add_products(sample.middle_columns(0, size + 1), Block<Scalar>(sums));
  Scalar* inverse_scale = sums.last_column();
  for (Index j = 0; j < size; ++j) inverse_scale[j] = 1 / std::sqrt(sums(j, j));
  Ldlt<Scalar, N> factor(size);
  const auto entry = [&](Index i, Index j) { return sums(i, j) * inverse_scale[i] * inverse_scale[j]; };
  if (!factor.factor(entry) || factor.smallest_pivot() < least_pivot) return false;

  Vector<Scalar, N>& x = problem.x;
  for (Index j = 0; j < size; ++j) x[j] = sums(j, size) * inverse_scale[j];
  factor.solve(x);
  for (Index j = 0; j < size; ++j) x[j] *= -inverse_scale[j];
  const Scalar explained = -dot(x.data(), sums.column(size), size);
  if (in_safe_range(explained) && explained > least_explained_share * sums(size, size)) return true;
  x.setZero();
  return false;
}

}  // namespace residua::detail
