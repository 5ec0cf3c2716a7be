#pragma once

// SIMD kernels for sums of products: A'A of a padded block, dot products, and the like.

#include <algorithm>
#include <functional>

#include "residua/core/block.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// Zeroes the padding that the last register of each column covers, so that it adds nothing to a sum.
template <class Scalar, class V = NativeLanes<Scalar>>
void clear_padding(Block<Scalar> block) {
  const Index rest = block.rows % V::width;
  for (Index j = 0; rest != 0 && j < block.columns; ++j) {
    Scalar* tail = block.column(j) + block.rows - rest;
    select(V::first(rest), V::load(tail), 0).store(tail);
  }
}

/// Loads a register and makes the compiler keep it. GCC would rather load it again for each product, and the loads
/// would then limit the speed.
template <class V>
V load_once(const typename V::Scalar* from) {
  if constexpr (V::width > 1) {
    typename V::Values::register_type values = V::load(from).values;
    RESIDUA_IN_REGISTER(values);
    return V::of(values);
  } else {
    return V::load(from);
  }
}

/// A'A is computed in tiles of this size, whose 12 sums and their operands fill the 16 registers of AVX2.
inline constexpr int tile_height = 4;
inline constexpr int tile_width = 3;

/// Adds one tile of A'A to `total`: the products of columns top, ..., top + Height - 1 of `rows` with columns left,
/// ..., left + Width - 1. A tile on the diagonal has only its upper triangle. The sums stay in registers.
template <class V, int Height, int Width, bool OnDiagonal>
RESIDUA_KERNEL void add_tile(const Block<typename V::Scalar>& rows, Index top, Index left,
                             const Block<typename V::Scalar>& total) {
  constexpr int count = OnDiagonal ? Height * (Height + 1) / 2 : Height * Width;
  // A multiply-add takes four cycles, so few sums would leave the processor idle. A small tile therefore spreads its
  // rows over 2 or 4 sets of sums, as far as they fit in the registers of a full tile.
  constexpr int full_count = tile_height * tile_width;
  constexpr int sets = V::width == 1 ? 1 : 4 * count <= full_count ? 4 : 2 * count <= full_count ? 2 : 1;
  const auto each = [](auto visit) {
    RESIDUA_UNROLL
    for (int i = 0; i < Height; ++i) {
      RESIDUA_UNROLL
      for (int j = 0; j < Width; ++j) {
        if (!OnDiagonal || i <= j) visit(i, j);
      }
    }
  };
  V sums[sets][Width][Height];
  RESIDUA_UNROLL
  for (int set = 0; set < sets; ++set) each([&](int i, int j) { sums[set][j][i] = 0; });
  const auto* a = rows.column(top);
  const auto* b = OnDiagonal ? a : rows.column(left);
  const Index stride = rows.stride;
  const auto add = [&](int set, Index k) {
    V right[Width];
    RESIDUA_UNROLL
    for (int j = 0; j < Width; ++j) right[j] = load_once<V>(b + j * stride + k);
    V entry;
    each([&](int i, int j) {
      if (j == (OnDiagonal ? i : 0)) entry = OnDiagonal ? right[j] : load_once<V>(a + i * stride + k);
      sums[set][j][i] = multiply_add(entry, right[j], sums[set][j][i]);
    });
  };
  Index k = 0;
  const Index end = rows.rows;
  for (; sets > 1 && k + sets * V::width <= end; k += sets * V::width) {
    RESIDUA_UNROLL
    for (int set = 0; set < sets; ++set) add(set, k + set * V::width);
  }
  for (; k < end; k += V::width) add(0, k);
  RESIDUA_UNROLL
  for (int set = 1; set < sets; ++set) each([&](int i, int j) { sums[0][j][i] += sums[set][j][i]; });
  const Block<typename V::Scalar> corner{&total(top, left), Height, Width, total.stride};
  // Where a column of the tile fills a register, all its sums are reduced together.
  if constexpr (!OnDiagonal && Height == V::width && Height > 1) {
    RESIDUA_UNROLL
    for (int j = 0; j < Width; ++j) {
      (V::load(corner.column(j)) + sum_each<V>([&](int i) { return sums[0][j][i]; })).store(corner.column(j));
    }
  } else {
    each([&](int i, int j) { corner(i, j) += sum(sums[0][j][i]); });
  }
}

/// Whether a column of a block can change the products, given that the squares of its entries in earlier blocks sum to
/// `squares`. It cannot if all its entries together are below the rounding of that norm. The padding must be zero.
template <class Scalar, class V = NativeLanes<Scalar>>
bool is_significant(const Scalar* column, Index count, Scalar squares) {
  const Scalar threshold = epsilon<Scalar> / block_rows * std::sqrt(squares);
  if (std::abs(column[0]) > threshold) return true;
  auto is_negligible = V(0) == 0;
  for (Index i = 0; i < count; i += V::width) is_negligible = is_negligible & (abs(V::load(column + i)) <= threshold);
  return !all(is_negligible);
}

/// Adds A'A to the upper triangle of `total`, for the padded block A. Where A has many columns, negligible ones are
/// skipped, since a stretch of rows often depends on few of the parameters, such as those of one peak among many.
template <class Scalar, class V = NativeLanes<Scalar>>
void add_products(const Block<Scalar>& all_rows, const Block<Scalar>& total) {
  // The kernels by the width of their tile, which is less than the full one at the last columns.
  using Kernel = decltype(&add_tile<V, 1, 1, true>);
  static constexpr Kernel diagonal[tile_height] = {&add_tile<V, 1, 1, true>, &add_tile<V, 2, 2, true>,
                                                   &add_tile<V, 3, 3, true>, &add_tile<V, 4, 4, true>};
  static constexpr Kernel off_diagonal[tile_width] = {&add_tile<V, 4, 1, false>, &add_tile<V, 4, 2, false>,
                                                      &add_tile<V, 4, 3, false>};
  clear_padding(all_rows);
  const Index size = all_rows.columns;
  // The test takes a pass over each column, which pays only where there are many tiles that it might save.
  constexpr Index max_untested_columns = 12;
  const bool skips_columns = size > max_untested_columns;
  const Scratch<bool, 8 * stack_parameters> is_used(size);
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index j = 0; skips_columns && j < size; ++j)
      is_used[j] = is_significant(rows.column(j), rows.rows, total(j, j));
    const auto is_skipped = [&](Index from, Index count) {
      return skips_columns &&
             std::none_of(&is_used[from], is_used.data() + std::min(from + count, size), std::identity());
    };
    for (Index top = 0; top < size; top += tile_height) {
      if (is_skipped(top, tile_height)) continue;
      diagonal[std::min<Index>(size - top, tile_height) - 1](rows, top, top, total);
      for (Index left = top + tile_height; left < size; left += tile_width) {
        if (is_skipped(left, tile_width)) continue;
        off_diagonal[std::min<Index>(size - left, tile_width) - 1](rows, top, left, total);
      }
    }
  }
}

/// a'b. Nothing past `count` is read.
template <class Scalar, class V = NativeLanes<Scalar>>
Scalar dot(const Scalar* a, const Scalar* b, Index count) {
  // For fewer numbers, summing across the lanes would cost more than the lanes save.
  constexpr Index min_simd_count = std::max(2 * V::width, 4);
  Scalar result = 0;
  const Index in_registers = count >= min_simd_count ? count - count % V::width : 0;
  if (in_registers > 0) {
    V sums[4] = {0, 0, 0, 0};  // Four separate sums hide the latency of a multiply-add.
    Index i = 0;
    for (; i + 4 * V::width <= in_registers; i += 4 * V::width) {
      RESIDUA_UNROLL
      for (Index k = 0; k < 4; ++k) {
        sums[k] = multiply_add(V::load(a + i + k * V::width), V::load(b + i + k * V::width), sums[k]);
      }
    }
    for (; i < in_registers; i += V::width) sums[0] = multiply_add(V::load(a + i), V::load(b + i), sums[0]);
    result = sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (Index i = in_registers; i < count; ++i) result += a[i] * b[i];
  return result;
}

/// y += factor x. Nothing past `count` is touched.
template <class Scalar, class V = NativeLanes<Scalar>>
void add_multiple(Scalar factor, const Scalar* x, Scalar* y, Index count) {
  const Index in_registers = count - count % V::width;
  for (Index i = 0; i < in_registers; i += V::width)
    multiply_add(V(factor), V::load(x + i), V::load(y + i)).store(y + i);
  for (Index i = in_registers; i < count; ++i) y[i] += factor * x[i];
}

/// The largest magnitude among `count` numbers, or infinity if one of them is NaN.
template <class Scalar, class V = NativeLanes<Scalar>>
Scalar largest_magnitude(const Scalar* values, Index count) {
  V largest[2] = {0, 0}, nan_if_not_finite = 0;
  const auto take = [&](V entry, V& to) {
    to = max(to, abs(entry));
    nan_if_not_finite += entry * 0;
  };
  Index i = 0;
  for (; i + 2 * V::width <= count; i += 2 * V::width) {
    take(V::load(values + i), largest[0]);
    take(V::load(values + i + V::width), largest[1]);
  }
  for (; i < count; i += V::width) take(V::load(values + i, count - i), largest[0]);
  return sum(nan_if_not_finite) == 0 ? largest_lane(max(largest[0], largest[1])) : infinity<Scalar>;
}

/// Whether all of `count` numbers are finite.
template <class Scalar, class V = NativeLanes<Scalar>>
bool all_finite(const Scalar* values, Index count) {
  auto finite = V(0) == 0;
  for (Index i = 0; i < count; i += V::width) finite = finite & isfinite(V::load(values + i, count - i));
  return all(finite);
}

}  // namespace residua::detail
