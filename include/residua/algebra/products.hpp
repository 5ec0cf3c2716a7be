#pragma once

// Sums of products over padded blocks, on lanes.

#include <algorithm>

#include "residua/core/block.hpp"
#include "residua/core/lanes.hpp"

namespace residua::detail {

/// Zeroes the padding that the last register of each column reaches.
template <class Scalar, class V = Wide<Scalar>>
void clear_padding(Block<Scalar> block) {
  const Index rest = block.rows % V::width;
  for (Index j = 0; rest != 0 && j < block.columns; ++j) {
    Scalar* tail = block.column(j) + block.rows - rest;
    select(V::first(rest), V::load(tail), 0).store(tail);
  }
}

/// Adds the products of columns top, ..., top + Height - 1 with columns left, ..., left + Width - 1 to `total`. The
/// sums stay in registers: 4 by 3 of them and their operands fill the 16 that AVX2 has.
template <class V, int Height, int Width, bool OnDiagonal>
RESIDUA_KERNEL void add_tile(const Block<typename V::Scalar>& rows, Index top, Index left,
                             const Block<typename V::Scalar>& total) {
  const auto each = [](auto visit) {
    RESIDUA_UNROLL
    for (int j = 0; j < Width; ++j) {
      RESIDUA_UNROLL
      for (int i = 0; i < Height; ++i) {
        if (!OnDiagonal || i <= j) visit(i, j);
      }
    }
  };
  V sums[Height][Width];
  each([&](int i, int j) { sums[i][j] = 0; });
  const auto* a = rows.column(top);
  const auto* b = OnDiagonal ? a : rows.column(left);
  const Index stride = rows.stride;
  for (Index k = 0, end = rows.rows; k < end; k += V::width) {
    each([&](int i, int j) {
      sums[i][j] = multiply_add(V::load(a + i * stride + k), V::load(b + j * stride + k), sums[i][j]);
    });
  }
  each([&](int i, int j) { total(top + i, left + j) += sum(sums[i][j]); });
}

/// Adds A'A to the upper triangle of `total`, for the padded block A.
template <class Scalar, class V = Wide<Scalar>>
void add_products(Block<Scalar> all_rows, Block<Scalar> total) {
  static constexpr decltype(&add_tile<V, 1, 1, true>) diagonal[] = {&add_tile<V, 1, 1, true>, &add_tile<V, 2, 2, true>,
                                                                    &add_tile<V, 3, 3, true>, &add_tile<V, 4, 4, true>};
  static constexpr decltype(&add_tile<V, 1, 1, true>) beside[] = {&add_tile<V, 4, 1, false>, &add_tile<V, 4, 2, false>,
                                                                  &add_tile<V, 4, 3, false>};
  clear_padding(all_rows);
  const Index size = all_rows.columns;
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index top = 0; top < size; top += 4) {
      diagonal[std::min<Index>(size - top, 4) - 1](rows, top, top, total);
      for (Index left = top + 4; left < size; left += 3)
        beside[std::min<Index>(size - left, 3) - 1](rows, top, left, total);
    }
  }
}

/// a'b. Nothing past `count` is read.
template <class Scalar, class V = Wide<Scalar>>
Scalar dot(const Scalar* a, const Scalar* b, Index count) {
  Scalar result = 0;
  Index i = 0;
  if (count >= 4 * V::width) {
    V sums[4] = {0, 0, 0, 0};
    for (; i + 4 * V::width <= count; i += 4 * V::width) {
      RESIDUA_UNROLL
      for (Index k = 0; k < 4; ++k) {
        sums[k] = multiply_add(V::load(a + i + k * V::width), V::load(b + i + k * V::width), sums[k]);
      }
    }
    for (; i + V::width <= count; i += V::width) sums[0] = multiply_add(V::load(a + i), V::load(b + i), sums[0]);
    result = sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (; i < count; ++i) result += a[i] * b[i];
  return result;
}

/// y += factor x. Nothing past `count` is touched.
template <class Scalar, class V = Wide<Scalar>>
void add_multiple(Scalar factor, const Scalar* x, Scalar* y, Index count) {
  Index i = 0;
  for (; i + V::width <= count; i += V::width) multiply_add(V(factor), V::load(x + i), V::load(y + i)).store(y + i);
  for (; i < count; ++i) y[i] += factor * x[i];
}

/// The largest magnitude among `count` numbers, or infinity where there is a NaN.
template <class Scalar, class V = Wide<Scalar>>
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
  Scalar result = sum(poison) == 0 ? 0 : infinity<Scalar>;
  for (int k = 0; k < V::width; ++k) result = std::max(result, max(most[0], most[1])[k]);
  return result;
}

/// Whether all of `count` numbers are finite.
template <class Scalar, class V = Wide<Scalar>>
bool all_finite(const Scalar* values, Index count) {
  auto finite = V(0) == 0;
  for (Index i = 0; i < count; i += V::width) finite = finite & isfinite(V::load(values + i, count - i));
  return all(finite);
}

}  // namespace residua::detail
