#pragma once

// Householder QR of rows that come a block at a time, for where the normal equations would lose too many digits. Only
// the triangular factor R is kept.

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// The Householder reflection that takes the column (head, tail) to a multiple of (1, 0). The head is a single number,
/// and need not lie next to the tail. It keeps a view of the tail, which must not change while it is used.
template <class Scalar>
class Reflection {
 public:
  /// The identity.
  Reflection() = default;

  /// Makes the reflection, and applies it to `head`.
  Reflection(Scalar& head, const Scalar* tail, Index count) : Reflection(head, tail, count, dot(tail, tail, count)) {}

  /// The same where the sum of the squares of the tail is known.
  Reflection(Scalar& head, const Scalar* tail, Index count, Scalar tail_squares) : tail_(tail), count_(count) {
    // Below this, squares have underflowed and lost their digits, so the tail counts as zero. A NaN is passed on.
    constexpr Scalar negligible_squares = std::numeric_limits<Scalar>::min() / epsilon<Scalar>;
    if (!(tail_squares <= negligible_squares)) {
      const Scalar length = std::copysign(std::sqrt(head * head + tail_squares), head);
      head_ = head + length;
      factor_ = 1 / (head_ * length);
      head = -length;
    }
  }

  /// Reflects another column.
  void apply(Scalar& head, Scalar* tail) const {
    if (factor_ != 0) add_multiple(-apply_to_head(head, dot(tail_, tail, count_)), tail_, tail, count_);
  }

  /// Reflects only the head of another column, given the dot product of its tail with this one. Returns the multiple of
  /// this tail that is still to be subtracted from that one.
  template <class Number>
  Number apply_to_head(Number& head, Number product) const {
    const Number amount = (head_ * head + product) * factor_;
    head -= amount * head_;
    return amount;
  }

 private:
  const Scalar* tail_ = nullptr;
  Index count_ = 0;
  Scalar head_ = 0;  ///< with the tail, the vector v of the reflection I - factor v v'
  Scalar factor_ = 0;
};

/// Applies the `four` reflections of columns k, ..., k + 3 to the columns after them, two at a time. Those are then
/// read twice rather than eight times, because the effect of each reflection on the later ones follows from the
/// products of their tails. The rows must fill whole registers. Returns the index after the last column that it did.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL Index apply_four_reflections(const Reflection<Scalar>* four, Block<Scalar> rows, Block<Scalar> triangle,
                                            Index k) {
  const auto each = [](auto visit) {
    RESIDUA_UNROLL
    for (int entry = 0; entry < 8; ++entry) visit(entry % 4, entry / 4);
  };
  Scalar overlaps[4 * 4] = {};
  add_tile<V, 4, 4, true>(rows.middle_columns(k, 4), 0, 0, {overlaps, 4, 4, 4});
  Index j = k + 4;
  for (; j + 2 <= rows.columns; j += 2) {
    V sums[4][2] = {{0, 0}, {0, 0}, {0, 0}, {0, 0}};
    for (Index r = 0; r < rows.rows; r += V::width) {
      each([&](int i, int c) {
        sums[i][c] = multiply_add(V::load(&rows(r, k + i)), V::load(&rows(r, j + c)), sums[i][c]);
      });
    }
    Scalar multiples[4][2];
    each([&](int i, int c) {
      Scalar product = sum(sums[i][c]);
      for (int before = 0; before < i; ++before) product += multiples[before][c] * overlaps[before + 4 * i];
      multiples[i][c] = -four[i].apply_to_head(triangle(k + i, j + c), product);
    });
    for (Index r = 0; r < rows.rows; r += V::width) {
      V pair[2] = {V::load(&rows(r, j)), V::load(&rows(r, j + 1))};
      each([&](int i, int c) { pair[c] = multiply_add(V(multiples[i][c]), V::load(&rows(r, k + i)), pair[c]); });
      pair[0].store(&rows(r, j));
      pair[1].store(&rows(r, j + 1));
    }
  }
  return j;
}

/// Adds `numbers[c]` times column i to column j + c, for c below `Count`, which is 1 or 2. In the same loop it sets
/// `numbers[c]` to the dot product of that new column with column i + 1, which the next reflection needs.
template <int Count, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void update_and_dot(const Block<Scalar>& rows, Index i, Index j, Scalar* numbers) {
  const Block<Scalar> pair = rows.middle_columns(i, 2), to = rows.middle_columns(j, Count);
  const Scalar multiples[2] = {numbers[0], numbers[Count - 1]};
  const auto take = [&]<class U>(Index r, U* sums) {
    const U tail = U::load(&pair(r, 0));
    U entries[Count];
    for (int c = 0; c < Count; ++c) entries[c] = multiply_add(U(multiples[c]), tail, U::load(&to(r, c)));
    const U next = j == i + 1 ? entries[0] : U::load(&pair(r, 1));
    for (int c = 0; c < Count; ++c) {
      entries[c].store(&to(r, c));
      sums[c] = multiply_add(entries[c], next, sums[c]);
    }
  };
  V even[2] = {0, 0}, odd[2] = {0, 0};
  OneLane<Scalar> rest[2] = {0, 0};
  Index r = 0;
  for (; r + 2 * V::width <= to.rows; r += 2 * V::width) {
    take(r, even);
    take(r + V::width, odd);
  }
  for (; r < to.rows; ++r) take(r, rest);
  for (int c = 0; c < Count; ++c) numbers[c] = sum(even[c] + odd[c]) + rest[c][0];
}

/// Updates the QR factor R for the further rows A, so that R'R grows by A'A without either product being formed. The
/// rows are destroyed.
template <class Scalar>
void absorb_rows(const Block<Scalar>& all_rows, const Block<Scalar>& triangle) {
  // With this many columns left, the reflections are applied in groups of four. With fewer, the products of their tails
  // would cost more than the grouping saves.
  constexpr Index min_blocked_columns = 12;
  const Scratch<Scalar, stack_parameters + 1> products(all_rows.columns);
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index k = 0, end = 0; end < rows.columns; k = end) {
      const bool is_blocked = k + min_blocked_columns <= rows.columns && rows.rows % lane_count<Scalar> == 0;
      end = is_blocked ? k + 4 : rows.columns;
      Reflection<Scalar> four[4];
      for (Index j = k; j < end; ++j) products[j] = dot(rows.column(k), rows.column(j), rows.rows);
      for (Index i = k; i < end; ++i) {
        const Reflection<Scalar>& reflection = four[i % 4] = {triangle(i, i), rows.column(i), rows.rows, products[i]};
        for (Index j = i + 1; j < end; ++j) products[j] = -reflection.apply_to_head(triangle(i, j), products[j]);
        Index j = i + 1;
        for (; j + 2 <= end; j += 2) update_and_dot<2>(rows, i, j, &products[j]);
        if (j < end) update_and_dot<1>(rows, i, j, &products[j]);
      }
      if (!is_blocked || apply_four_reflections(four, rows, triangle, k) == rows.columns) continue;
      // An odd column is left at the end.
      for (Index i = k; i < end; ++i) four[i - k].apply(triangle(i, rows.columns - 1), rows.last_column());
    }
  }
}

}  // namespace residua::detail
