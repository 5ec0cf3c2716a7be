#pragma once

// Exact Hessians, from dual numbers whose values and derivatives are dual numbers themselves.

#include <algorithm>

#include "residua/core/checked_parameters.hpp"
#include "residua/diff/dual.hpp"

namespace residua::detail {

/// One evaluation gives a square tile of the Hessian with this side. A nested dual number holds (side + 1)^2 numbers,
/// so a larger tile would save evaluations at a steep price in code and compile time.
template <int N>
inline constexpr int hessian_tile = N == dynamic ? 4 : std::min(N, 4);

/// A dual number with first and second derivatives, for a function of N parameters.
template <class Scalar, int N>
using SecondOrder = Forward<Forward<OneLane<Scalar>, hessian_tile<N>>, hessian_tile<N>>;

/// Adds the exact Hessian of the scalar `function(CheckedVector<SecondOrder, N>)` at p to the upper triangle of
/// `total`.
template <int N, class Scalar, class Function>
void add_exact_hessian(Function function, const Scalar* p, Block<Scalar> total) {
  using Outer = SecondOrder<Scalar, N>;
  using Inner = decltype(Outer::value);
  constexpr int tile = hessian_tile<N>;
  const Index size = total.rows;
  const ParameterWatch ignored;  // Reads outside p are reported when the residuals are evaluated.
  CheckedVector<Outer, N> seeded;
  seeded.allocate(size);
  for (Index left = 0; left < size; left += tile) {
    for (Index top = 0; top <= left; top += tile) {
      for (Index j = 0; j < size; ++j) {
        seeded[j] = {Inner(p[j], decltype(Inner::slopes)::unit(j - top)), decltype(Outer::slopes)::unit(j - left)};
      }
      const Outer result = function(seeded);
      for (Index j = left; j < std::min(left + tile, size); ++j) {
        for (Index i = top; i < std::min(top + tile, j + 1); ++i)
          total(i, j) += result.slopes[j - left].slopes[i - top][0];
      }
    }
  }
}

}  // namespace residua::detail
