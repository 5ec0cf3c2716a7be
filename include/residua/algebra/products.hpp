#pragma once

// Sums of products over padded blocks, on lanes.

#include <algorithm>
#include <functional>

#include "residua/core/block.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// Zeroes the padding that the last register of each column reaches.
template <class Scalar, class V = NativeLanes<Scalar>>
void clear_padding(Block<Scalar> block) {
  const Index rest = block.rows % V::width;
  for (Index j = 0; rest != 0 && j < block.columns; ++j) {
    Scalar* tail = block.column(j) + block.rows - rest;
    select(V::first(rest), V::load(tail), 0).store(tail);
  }
}

/// A load that stays in its register. GCC would rather repeat it for each product, and then waits for the loads.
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

/// Adds the products of columns top, ..., top + Height - 1 with columns left, ..., left + Width - 1 to `total`. The
/// sums stay in registers: 4 by 3 of them and their operands fill the 16 that AVX2 has. A small tile keeps several sets
/// of sums, since each must wait four cycles for its last product.
template <class V, int Height, int Width, bool OnDiagonal>
RESIDUA_KERNEL void add_tile(const Block<typename V::Scalar>& rows, Index top, Index left,
                             const Block<typename V::Scalar>& total) {
  constexpr int count = OnDiagonal ? Height * (Height + 1) / 2 : Height * Width;
  constexpr int sets = V::width == 1 ? 1 : count <= 3 ? 4 : count <= 6 ? 2 : 1;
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
  if constexpr (!OnDiagonal && Height == V::width && Height > 1) {
    RESIDUA_UNROLL
    for (int j = 0; j < Width; ++j) {
      (V::load(corner.column(j)) + sum_each<V>([&](int i) { return sums[0][j][i]; })).store(corner.column(j));
    }
  } else {
    each([&](int i, int j) { corner(i, j) += sum(sums[0][j][i]); });
  }
}

/// Whether a column, with its padding cleared, holds anything that would show beside earlier entries whose squares sum
/// to `squares`.
template <class Scalar, class V = NativeLanes<Scalar>>
bool would_show(const Scalar* column, Index count, Scalar squares) {
  const Scalar least = epsilon<Scalar> / block_rows * std::sqrt(squares);
  if (std::abs(column[0]) > least) return true;
  auto is_lost = V(0) == 0;
  for (Index i = 0; i < count; i += V::width) is_lost = is_lost & (abs(V::load(column + i)) <= least);
  return !all(is_lost);
}

/// Adds A'A to the upper triangle of `total`, for the padded block A. Where A is wide, negligible columns are skipped:
/// a stretch of rows often depends on few of the parameters, as one data set among many does, or one of many peaks.
template <class Scalar, class V = NativeLanes<Scalar>>
void add_products(const Block<Scalar>& all_rows, const Block<Scalar>& total) {
  static constexpr decltype(&add_tile<V, 1, 1, true>) diagonal[] = {&add_tile<V, 1, 1, true>, &add_tile<V, 2, 2, true>,
                                                                    &add_tile<V, 3, 3, true>, &add_tile<V, 4, 4, true>};
  static constexpr decltype(&add_tile<V, 1, 1, true>) beside[] = {&add_tile<V, 4, 1, false>, &add_tile<V, 4, 2, false>,
                                                                  &add_tile<V, 4, 3, false>};
  clear_padding(all_rows);
  const Index size = all_rows.columns;
  const bool is_underdetermined = size > 12;
  const Scratch<bool, 256> is_used(size);
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index j = 0; is_underdetermined && j < size; ++j)
      is_used[j] = would_show(rows.column(j), rows.rows, total(j, j));
    const auto skips = [&](Index from, Index count) {
      return is_underdetermined &&
             std::none_of(&is_used[from], is_used.data() + std::min(from + count, size), std::identity());
    };
    for (Index top = 0; top < size; top += 4) {
      if (skips(top, 4)) continue;
      diagonal[std::min<Index>(size - top, 4) - 1](rows, top, top, total);
      for (Index left = top + 4; left < size; left += 3) {
        if (!skips(left, 3)) beside[std::min<Index>(size - left, 3) - 1](rows, top, left, total);
      }
    }
  }
}

/// a'b. Nothing past `count` is read.
template <class Scalar, class V = NativeLanes<Scalar>>
Scalar dot(const Scalar* a, const Scalar* b, Index count) {
  Scalar result = 0;
  const Index whole = count >= std::max(2 * V::width, 4) ? count - count % V::width : 0;
  if (whole > 0) {
    V sums[4] = {0, 0, 0, 0};
    Index i = 0;
    for (; i + 4 * V::width <= whole; i += 4 * V::width) {
      RESIDUA_UNROLL
      for (Index k = 0; k < 4; ++k) {
        sums[k] = multiply_add(V::load(a + i + k * V::width), V::load(b + i + k * V::width), sums[k]);
      }
    }
    for (; i < whole; i += V::width) sums[0] = multiply_add(V::load(a + i), V::load(b + i), sums[0]);
    result = sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (Index i = whole; i < count; ++i) result += a[i] * b[i];
  return result;
}

/// y += factor x. Nothing past `count` is touched.
template <class Scalar, class V = NativeLanes<Scalar>>
void add_multiple(Scalar factor, const Scalar* x, Scalar* y, Index count) {
  const Index whole = count - count % V::width;
  for (Index i = 0; i < whole; i += V::width) multiply_add(V(factor), V::load(x + i), V::load(y + i)).store(y + i);
  for (Index i = whole; i < count; ++i) y[i] += factor * x[i];
}

/// The largest magnitude among `count` numbers, or infinity where there is a NaN.
template <class Scalar, class V = NativeLanes<Scalar>>
Scalar largest_magnitude(const Scalar* values, Index count) {
  V most[2] = {0, 0}, poison = 0;
  const auto take = [&](V entry, V& to) {
    to = max(to, abs(entry));
    poison += entry * 0;
  };
  Index i = 0;
  for (; i + 2 * V::width <= count; i += 2 * V::width) {
    take(V::load(values + i), most[0]);
    take(V::load(values + i + V::width), most[1]);
  }
  for (; i < count; i += V::width) take(V::load(values + i, count - i), most[0]);
  return sum(poison) == 0 ? largest_lane(max(most[0], most[1])) : infinity<Scalar>;
}

/// Whether all of `count` numbers are finite.
template <class Scalar, class V = NativeLanes<Scalar>>
bool all_finite(const Scalar* values, Index count) {
  auto finite = V(0) == 0;
  for (Index i = 0; i < count; i += V::width) finite = finite & isfinite(V::load(values + i, count - i));
  return all(finite);
}

}  // namespace residua::detail
