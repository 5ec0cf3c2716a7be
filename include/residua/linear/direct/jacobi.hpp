#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// (a, b) <- (c a - s b, s a + c b), for two padded columns.
template <class Scalar, class V = NativeLanes<Scalar>>
void rotate_columns(Scalar cosine, Scalar sine, Scalar* a, Scalar* b, Index count) {
  for (Index i = 0; i < count; i += V::width) {
    const V left = V::load(a + i);
    const V right = V::load(b + i);
    multiply_add(V(-sine), right, left * cosine).store(a + i);
    multiply_add(V(sine), left, right * cosine).store(b + i);
  }
}

/// The singular value decomposition by Hestenes's one-sided Jacobi method, which finds small values to full relative
/// accuracy and compiles in no time. It rotates pairs of columns of the padded block until they are orthogonal in its
/// first `count` rows, which are then U S. Rows below those that began as the identity end as V.
///
/// With `mirrored` rows, the next so many complete the first to orthonormal columns. Both parts then become orthogonal
/// together, and each pair is judged in the part where it is shorter, since only that has its digits.
template <class Scalar>
void orthogonalise(Block<Scalar> block, Index count, Index mirrored = 0) {
  clear_padding(block);
  const Scalar tolerance = 2 * epsilon<Scalar> * std::sqrt(static_cast<Scalar>(count + mirrored));
  const Scratch<Scalar, stack_parameters + 1> squares(block.columns);
  const auto product = [&](Index i, Index j, bool below) {
    return dot(block.column(i) + (below ? count : 0), block.column(j) + (below ? count : 0), below ? mirrored : count);
  };
  for (Index j = 0; j < block.columns; ++j) squares[j] = product(j, j, false);
  bool has_turned = true;
  for (int sweep = 0; sweep < 60 && std::exchange(has_turned, false); ++sweep) {
    for (Index i = 0; i < block.columns; ++i) {
      squares[i] = product(i, i, false);
      for (Index j = i + 1; j < block.columns; ++j) {
        const bool below = mirrored > 0 && squares[i] + squares[j] > 1;
        const Scalar left = below ? product(i, i, true) : squares[i];
        const Scalar right = below ? product(j, j, true) : squares[j];
        const Scalar cross = product(i, j, below);
        // Of orthonormal columns, a part as short as their rounding has no direction.
        const Scalar floor = mirrored > 0 ? tolerance * std::sqrt(std::max(left, right)) + tolerance * tolerance : 0;
        if (!(std::abs(cross) > std::max(tolerance * std::sqrt(left) * std::sqrt(right), floor))) continue;
        if (!in_safe_range(std::min(left, right))) continue;
        const Scalar gap = (right - left) / 2;
        const Scalar tangent =
            cross / (gap + std::copysign(norm_of(2, [&](Index k) { return k == 0 ? gap : cross; }), gap));
        const Scalar cosine = 1 / std::sqrt(1 + tangent * tangent);
        rotate_columns(cosine, cosine * tangent, block.column(i), block.column(j), block.rows);
        // The update of a length cancels where most of the column has gone.
        const bool keeps_digits = !below && std::abs(tangent * cross) < std::min(left, right) / 2;
        squares[i] = keeps_digits ? left - tangent * cross : product(i, i, false);
        squares[j] = keeps_digits ? right + tangent * cross : product(j, j, false);
        has_turned = true;
      }
    }
  }
}

}  // namespace residua::detail
