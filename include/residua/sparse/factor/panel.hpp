#pragma once

// The dense kernels of the supernodal Cholesky factorisation. Their loads may reach `load_padding` numbers
// past a panel.

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/algebra/products.hpp"
#include "residua/sparse/factor/pattern.hpp"

namespace residua::detail {

/// The columns of a tile, which is the part of a product that is summed in registers. With three registers of rows in
/// each column, the sums and their operands fill the 16 registers of AVX2.
inline constexpr int tile_columns = 4;

/// The most columns that a product takes at once. Its operands then stay in the first-level cache.
inline constexpr Index panel_columns = 64;

/// Copies `Count` rows from `top` on of each column into contiguous memory, so that a product reads them in one stream.
template <int Count, class Scalar,
          class V = std::conditional_t<Count % lane_count<Scalar> == 0, NativeLanes<Scalar>, OneLane<Scalar>>>
void pack_rows(Block<Scalar> from, Index top, Scalar* to) {
  for (Index k = 0; k < from.columns; ++k) {
    RESIDUA_UNROLL
    for (int i = 0; i < Count; i += V::width) V::load(&from(top, k) + i).store(to + k * Count + i);
  }
}

/// Does the part of `subtract_outer` for `Height` registers of rows from `top` on. `strips` holds the right-hand
/// factors, packed by `pack_rows` for each `tile_columns` columns of the product.
template <int Height, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void subtract_tiles(Block<Scalar> from, Index top, Index columns, const Scalar* strips,
                                   const int* places, Block<Scalar> to) {
  constexpr int width = V::width;
  alignas(64) Scalar tile[panel_columns * Height * width];
  pack_rows<Height * width>(from, top, tile);
  // A register whose rows are consecutive in the target too is subtracted whole, and any other one lane by lane.
  bool is_contiguous[Height];
  RESIDUA_UNROLL
  for (int h = 0; h < Height; ++h) {
    const Index last = top + h * width + width - 1;
    is_contiguous[h] = last < from.rows && places[last] - places[last - width + 1] == width - 1;
  }
  for (Index left = 0; left < std::min(columns, top + Height * width); left += tile_columns) {
    V sums[tile_columns][Height];
    RESIDUA_UNROLL
    for (int k = 0; k < tile_columns * Height; ++k) sums[k / Height][k % Height] = 0;
    const Scalar* strip = strips + left * from.columns;
    for (Index k = 0; k < from.columns; ++k) {
      V entries[Height];
      RESIDUA_UNROLL
      for (int h = 0; h < Height; ++h) entries[h] = load_once<V>(tile + (k * Height + h) * width);
      RESIDUA_UNROLL
      for (int j = 0; j < tile_columns; ++j) {
        RESIDUA_UNROLL
        for (int h = 0; h < Height; ++h)
          sums[j][h] = multiply_add(entries[h], V(strip[k * tile_columns + j]), sums[j][h]);
      }
    }
    RESIDUA_UNROLL
    for (int j = 0; j < tile_columns; ++j) {
      if (left + j >= columns) break;
      Scalar* target = to.column(places[left + j]);
      RESIDUA_UNROLL
      for (int h = 0; h < Height; ++h) {
        const Index row = top + h * width;
        if (is_contiguous[h]) {
          (V::load(target + places[row]) - sums[j][h]).store(target + places[row]);
        } else {
          Scalar lanes[width];
          sums[j][h].store(lanes);
          for (Index i = 0; i < std::min<Index>(width, from.rows - row); ++i) target[places[row + i]] -= lanes[i];
        }
      }
    }
  }
}

/// Subtracts entry (i, j) of the product `whole * whole'` from `to(places[i], places[j])`, for j < columns and i >= j.
/// Some entries above the diagonal of `to` are changed as well.
template <class Scalar>
RESIDUA_OUTLINE void subtract_outer(Block<Scalar> whole, Index columns, const int* places, Block<Scalar> to) {
  constexpr Index width = lane_count<Scalar>;
  const Scratch<Scalar, (panel_columns + tile_columns) * panel_columns> strips((columns + tile_columns) *
                                                                               panel_columns);
  for (Index first = 0; first < whole.columns; first += panel_columns) {
    const Block<Scalar> from = whole.middle_columns(first, std::min(panel_columns, whole.columns - first));
    for (Index left = 0; left < columns; left += tile_columns)
      pack_rows<tile_columns>(from, left, strips.data() + left * from.columns);
    Index top = 0;
    for (; from.rows - top > 2 * width; top += 3 * width)
      subtract_tiles<3>(from, top, columns, strips.data(), places, to);
    if (from.rows - top > width) subtract_tiles<2>(from, top, columns, strips.data(), places, to);
    else if (from.rows > top) subtract_tiles<1>(from, top, columns, strips.data(), places, to);
  }
}

/// Replaces the leading columns of a symmetric matrix by those of its Cholesky factor, with the diagonal stored as
/// reciprocals. `identity` holds 0, 1, 2 and so on. Returns false at the first pivot that is not positive.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_OUTLINE bool factor_panel(Block<Scalar> panel, const int* identity) {
  for (Index left = 0; left < panel.columns; left += tile_columns) {
    const Index count = std::min<Index>(tile_columns, panel.columns - left);
    const Block<Scalar> rest = panel.middle_rows(left, panel.rows - left);
    const Block<Scalar> strip = rest.middle_columns(left, count);
    if (left > 0) subtract_outer(rest.middle_columns(0, left), count, identity, strip);
    for (Index j = 0; j < count; ++j) {
      Scalar* column = strip.column(j);
      for (Index k = 0; k < j; ++k) add_multiple(-strip(j, k), &strip(j, k), column + j, strip.rows - j);
      if (!(column[j] > std::numeric_limits<Scalar>::min())) return false;
      const Scalar inverse = 1 / std::sqrt(column[j]);
      column[j] = inverse;
      Index i = j + 1;
      for (; i + V::width <= strip.rows; i += V::width) (V::load(column + i) * inverse).store(column + i);
      for (; i < strip.rows; ++i) column[i] *= inverse;
    }
  }
  return true;
}

}  // namespace residua::detail
