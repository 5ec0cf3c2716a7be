#pragma once

// Adds the rows of a batch of residuals into their blocks of J'J and J'r.

#include <algorithm>

#include "residua/core/block.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// Where a residual's block of products belongs: at an offset, transposed at `transposed(offset)`, or nowhere.
inline constexpr Index nowhere = -1;
constexpr Index transposed(Index offset) { return -2 - offset; }

/// Adds A'B to `to + places[i]` for each residual i, where A and B are columns of its [J | r], which has `Length` rows.
/// On the diagonal it adds the packed lower triangle.
template <class Scalar, int Length, int Rows, int Columns, bool OnDiagonal, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_blocks(Block<Scalar> a, const Scalar* b, const Index* places, Scalar* to) {
  constexpr int count = OnDiagonal ? Rows * (Rows + 1) / 2 : Rows * Columns;
  for (Index first = 0; first < a.rows; first += V::width) {
    Scalar products[count][V::width];
    for (int c = 0, next = 0; c < Columns; ++c) {
      V right[Length];
      RESIDUA_UNROLL
      for (int m = 0; m < Length; ++m) right[m] = V::load(b + (c * Length + m) * a.stride + first);
      const Scalar* left = &a(first, OnDiagonal ? c * Length : 0);
      for (int r = OnDiagonal ? c : 0; r < Rows; ++r, left += Length * a.stride) {
        V total = V::load(left) * right[0];
        RESIDUA_UNROLL
        for (int m = 1; m < Length; ++m) total += V::load(left + m * a.stride) * right[m];
        total.store(products[next++]);
      }
    }
    for (Index lane = 0; lane < std::min<Index>(V::width, a.rows - first); ++lane) {
      const Index place = places[first + lane];
      if (place >= 0) {
        RESIDUA_UNROLL
        for (int k = 0; k < count; ++k) to[place + k] += products[k][lane];
      } else if constexpr (!OnDiagonal) {
        if (place == nowhere) continue;
        Scalar* entry = to + transposed(place);
        for (int r = 0; r < Rows; ++r) {
          RESIDUA_UNROLL
          for (int c = 0; c < Columns; ++c) *entry++ += products[r + c * Rows][lane];
        }
      }
    }
  }
}

}  // namespace residua::detail
