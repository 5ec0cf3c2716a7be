#pragma once

// The kernel that adds a batch of residuals into their blocks of J'J and J'r.

#include <algorithm>

#include "residua/core/block.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

// A *place* says where one residual's product is added. It is the offset of a block, or one of these two codes.

/// The product is dropped, since one of its two parameter blocks is held.
inline constexpr Index no_place = -1;

/// The product lies above the diagonal, so its transpose is added at `offset`. This function is its own inverse.
constexpr Index transposed_place(Index offset) { return -2 - offset; }

/// For each residual i, adds the `Rows` by `Columns` product A'B at `places[i]` in `to`. A and B are ranges of columns
/// of that residual's [J | r], which has `Length` rows. Row i of `a` and of `b` holds them, column by column. For a
/// diagonal block only the packed lower triangle is added.
template <class Scalar, int Length, int Rows, int Columns, bool OnDiagonal, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_blocks(Block<Scalar> a, const Scalar* b, const Index* places, Scalar* to) {
  constexpr int count = OnDiagonal ? Rows * (Rows + 1) / 2 : Rows * Columns;
  for (Index first = 0; first < a.rows; first += V::width) {
    // The products are formed with a residual in each lane, and then scattered one lane at a time.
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
        if (place == no_place) continue;
        Scalar* entry = to + transposed_place(place);
        for (int r = 0; r < Rows; ++r) {
          RESIDUA_UNROLL
          for (int c = 0; c < Columns; ++c) *entry++ += products[r + c * Rows][lane];
        }
      }
    }
  }
}

}  // namespace residua::detail
