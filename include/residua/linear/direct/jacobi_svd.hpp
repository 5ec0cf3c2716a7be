#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// Replaces two padded columns (a, b) by (c a - s b, s a + c b), where c is the cosine and s the sine.
template <class Scalar, class V = NativeLanes<Scalar>>
void rotate_columns(Scalar cosine, Scalar sine, Scalar* a, Scalar* b, Index count) {
  for (Index i = 0; i < count; i += V::width) {
    const V left = V::load(a + i);
    const V right = V::load(b + i);
    multiply_add(V(-sine), right, left * cosine).store(a + i);
    multiply_add(V(sine), left, right * cosine).store(b + i);
  }
}

/// The singular value decomposition U S V' of the first `count` rows of a padded block, by Hestenes's one-sided Jacobi
/// method. That finds small singular values to full relative accuracy, and is far quicker to compile than Eigen's SVD.
///
/// It rotates pairs of columns until they are orthogonal in those rows, which then hold U S. Any further rows are
/// rotated along with them, so rows that began as the identity end as V.
///
/// With `lower_count` > 0 it gives a CS decomposition. The columns must then be orthonormal over the first
/// `count + lower_count` rows, so that the upper and the lower part become orthogonal together. Each pair of columns is
/// judged in the part where it is shorter, since only that part determines the rotation accurately.
template <class Scalar>
void jacobi_svd(Block<Scalar> block, Index count, Index lower_count = 0) {
  // The method converges quadratically, usually within ten sweeps. This only stops rounding from keeping it going.
  constexpr int max_sweeps = 60;
  clear_padding(block);
  // Two columns count as orthogonal when the cosine of their angle is within the rounding of a dot product.
  const Scalar tolerance = 2 * epsilon<Scalar> * std::sqrt(static_cast<Scalar>(count + lower_count));
  const auto product = [&](Index i, Index j, bool in_lower) {
    const Index first = in_lower ? count : 0;
    return dot(block.column(i) + first, block.column(j) + first, in_lower ? lower_count : count);
  };
  const Scratch<Scalar, stack_parameters + 1> squares(block.columns);  // the squared norms of the upper parts
  for (Index j = 0; j < block.columns; ++j) squares[j] = product(j, j, false);
  bool has_rotated = true;
  for (int sweep = 0; sweep < max_sweeps && std::exchange(has_rotated, false); ++sweep) {
    for (Index i = 0; i < block.columns; ++i) {
      squares[i] = product(i, i, false);
      for (Index j = i + 1; j < block.columns; ++j) {
        const bool in_lower = lower_count > 0 && squares[i] + squares[j] > 1;
        const Scalar left = in_lower ? product(i, i, true) : squares[i];
        const Scalar right = in_lower ? product(j, j, true) : squares[j];
        const Scalar cross = product(i, j, in_lower);
        // A part of a unit column has an absolute error of about the tolerance, so a very short one has no direction.
        const Scalar floor = lower_count > 0 ? tolerance * std::sqrt(std::max(left, right)) + tolerance * tolerance : 0;
        if (!(std::abs(cross) > std::max(tolerance * std::sqrt(left) * std::sqrt(right), floor))) continue;
        if (!in_safe_range(std::min(left, right))) continue;
        const Scalar half_difference = (right - left) / 2;
        const Scalar hypotenuse = norm_of(2, [&](Index k) { return k == 0 ? half_difference : cross; });
        const Scalar tangent = cross / (half_difference + std::copysign(hypotenuse, half_difference));
        const Scalar cosine = 1 / std::sqrt(1 + tangent * tangent);
        rotate_columns(cosine, cosine * tangent, block.column(i), block.column(j), block.rows);
        // Updating a squared norm cancels if the rotation removes most of the column, so it is then summed afresh.
        const bool can_update = !in_lower && std::abs(tangent * cross) < std::min(left, right) / 2;
        squares[i] = can_update ? left - tangent * cross : product(i, i, false);
        squares[j] = can_update ? right + tangent * cross : product(j, j, false);
        has_rotated = true;
      }
    }
  }
}

}  // namespace residua::detail
