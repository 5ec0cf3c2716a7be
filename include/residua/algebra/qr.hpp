#pragma once

// Householder QR, for where the normal equations lose too many digits.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// The reflection that takes (head, tail) to (its length, 0). It keeps a view of `tail`.
template <class Scalar>
class Reflection {
 public:
  Reflection() = default;
  Reflection(Scalar& head, const Scalar* tail, Index count) : Reflection(head, tail, count, dot(tail, tail, count)) {}
  Reflection(Scalar& head, const Scalar* tail, Index count, Scalar tail_squares) : tail_(tail), count_(count) {
    if (!(tail_squares <= std::numeric_limits<Scalar>::min() / epsilon<Scalar>)) {
      const Scalar length = std::copysign(std::sqrt(head * head + tail_squares), head);
      head_ = head + length;
      factor_ = 1 / (head_ * length);
      head = -length;
    }
  }

  void apply(Scalar& head, Scalar* tail) const {
    if (factor_ != 0) add_multiple(-apply_to_head(head, dot(tail_, tail, count_)), tail_, tail, count_);
  }

  /// From the product of a column's tail with this one. Returns the multiple of this tail that the column must lose.
  template <class Number>
  Number apply_to_head(Number& head, Number product) const {
    const Number amount = (head_ * head + product) * factor_;
    head -= amount * head_;
    return amount;
  }

 private:
  const Scalar* tail_ = nullptr;
  Index count_ = 0;
  Scalar head_ = 0;
  Scalar factor_ = 0;
};

/// Applies the reflections of columns k, ..., k + 3 to the pairs of columns after them, which are then read twice
/// rather than eight times. The rows fill whole registers. Returns the first column that is left.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL Index reflect_pairs(const Reflection<Scalar>* four, Block<Scalar> rows, Block<Scalar> triangle,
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
    Scalar gains[4][2];
    each([&](int i, int c) {
      Scalar product = sum(sums[i][c]);
      for (int before = 0; before < i; ++before) product += gains[before][c] * overlaps[before + 4 * i];
      gains[i][c] = -four[i].apply_to_head(triangle(k + i, j + c), product);
    });
    for (Index r = 0; r < rows.rows; r += V::width) {
      V pair[2] = {V::load(&rows(r, j)), V::load(&rows(r, j + 1))};
      each([&](int i, int c) { pair[c] = multiply_add(V(gains[i][c]), V::load(&rows(r, k + i)), pair[c]); });
      pair[0].store(&rows(r, j));
      pair[1].store(&rows(r, j + 1));
    }
  }
  return j;
}

/// Adds multiples of column i to `Count` columns from j on. In the same sweep it replaces those multiples by the
/// products of the new columns with column i + 1, which the next reflection needs.
template <int Count, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_and_multiply(const Block<Scalar>& rows, Index i, Index j, Scalar* numbers) {
  const Block<Scalar> pair = rows.middle_columns(i, 2), to = rows.middle_columns(j, Count);
  const Scalar gains[2] = {numbers[0], numbers[Count - 1]};
  const auto take = [&]<class U>(Index r, U* sums) {
    const U tail = U::load(&pair(r, 0));
    U entries[Count];
    for (int c = 0; c < Count; ++c) entries[c] = multiply_add(U(gains[c]), tail, U::load(&to(r, c)));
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

/// Updates the upper triangle R so that R'R grows by A'A, without forming either. The rows A are destroyed.
template <class Scalar>
void absorb_rows(const Block<Scalar>& all_rows, const Block<Scalar>& triangle) {
  const Scratch<Scalar, stack_parameters + 1> products(all_rows.columns);
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index k = 0, end = 0; end < rows.columns; k = end) {
      const bool pairs_pay = k + 12 <= rows.columns && rows.rows % lane_count<Scalar> == 0;
      end = pairs_pay ? k + 4 : rows.columns;
      Reflection<Scalar> four[4];
      for (Index j = k; j < end; ++j) products[j] = dot(rows.column(k), rows.column(j), rows.rows);
      for (Index i = k; i < end; ++i) {
        const Reflection<Scalar>& reflection = four[i % 4] = {triangle(i, i), rows.column(i), rows.rows, products[i]};
        for (Index j = i + 1; j < end; ++j) products[j] = -reflection.apply_to_head(triangle(i, j), products[j]);
        Index j = i + 1;
        for (; j + 2 <= end; j += 2) add_and_multiply<2>(rows, i, j, &products[j]);
        if (j < end) add_and_multiply<1>(rows, i, j, &products[j]);
      }
      if (!pairs_pay || reflect_pairs(four, rows, triangle, k) == rows.columns) continue;
      for (Index i = k; i < end; ++i) four[i - k].apply(triangle(i, rows.columns - 1), rows.last_column());
    }
  }
}

/// Unit columns count as dependent when rounding in a factor of this many rows could explain their difference.
template <class Scalar>
Scalar rank_tolerance(Index rows, Index columns) {
  return epsilon<Scalar> *
         (32 + 4 * static_cast<Scalar>(columns) + 4 * std::sqrt(std::sqrt(static_cast<Scalar>(rows))));
}

/// QR with column pivoting of a matrix whose columns have length one or zero: A P = Q [R S; 0 0].
/// It reveals the rank, which columns depend on the others, and how.
///
/// The matrix is square or wide, so it is held transposed, and each lane works on a column.
template <class Scalar>
class PivotedQr {
  using V = UnrolledLanes<Scalar, 4>;

 public:
  /// Columns for which `left_out` is true count as absent.
  PivotedQr(Block<const Scalar> matrix, const bool* left_out, Scalar tolerance)
      : work_(matrix.columns, matrix.rows + 1), order_(matrix.columns), tolerance_(tolerance) {
    std::fill_n(work_.data, work_.stride * work_.columns, Scalar(0));
    for (Index j = 0; j < matrix.columns; ++j) {
      if (left_out[j]) continue;
      for (Index i = 0; i < matrix.rows; ++i) work_(columns_, i) = matrix(i, j);
      work_(columns_, matrix.rows) = dot(matrix.column(j), matrix.column(j), matrix.rows);
      order_[columns_++] = j;
    }
    while (rank_ < std::min(matrix.rows, columns_) && eliminate()) ++rank_;
  }

  [[nodiscard]] Index rank() const { return rank_; }
  [[nodiscard]] Index nullity() const { return columns_ - rank_; }

  /// The i-th of the rank() columns that span the rest.
  [[nodiscard]] Index independent(Index i) const { return order_[i]; }

  /// The k-th column that depends on the others.
  [[nodiscard]] Index dependent(Index k) const { return order_[rank_ + k]; }

  /// Entries of a null vector below this are rounding.
  [[nodiscard]] Scalar null_noise() const {
    return rank_ == 0 ? 0 : std::min(tolerance_ / std::abs(work_(rank_ - 1, rank_ - 1)), std::sqrt(tolerance_));
  }

  /// Writes W to the first rank() columns of `result`, where W W' is a generalised inverse of A'A, and a basis of the
  /// null space of A to the next nullity() columns.
  void inverse_and_null_space(Block<Scalar> result) const {
    const SmallBuffer<Scalar> solutions(columns_, rank_);
    solve_columns(solutions);
    result.fill(0);
    for (Index k = 0; k < columns_; ++k) {
      for (Index i = 0; i < rank_; ++i) result(order_[i], k) = solutions(k, i);
      if (k >= rank_) result(order_[k], k) = 1;
    }
  }

  /// Writes to row k of a padded block the entries that column k of that result has in the rank() independent rows.
  void solve_columns(const Block<Scalar>& to) const {
    const Scalar noise = null_noise();
    for (Index k = 0; k < columns_; k += V::width) {
      const auto is_independent = V::first(rank_ - k);
      for (Index i = rank_ - 1; i >= 0; --i) {
        select(is_independent, 0, V::load(&work_(k, i))).store(&to(k, i));
        if (i >= k && i < k + V::width) to(i, i) = -1;
        V total = V::load(&to(k, i));
        for (Index j = i + 1; j < rank_; ++j) total = multiply_add(V(work_(j, i)), V::load(&to(k, j)), total);
        (total / -work_(i, i)).store(&to(k, i));
      }
      for (Index i = 0; i < rank_; ++i) {
        const V entry = V::load(&to(k, i));
        select(is_independent | (abs(entry) > noise), entry, 0).store(&to(k, i));
      }
    }
  }

 private:
  /// Takes the column that is furthest from those before it, unless all are within the tolerance.
  bool eliminate() {
    const Index k = rank_;
    const Index rows = work_.columns - 1;
    Scalar* squares = work_.last_column();
    Index best = k;
    for (Index j = k + 1; j < columns_; ++j) {
      // The margin gives a tie to the earlier column, so that rounding does not decide which is the dependent one.
      if (squares[j] > squares[best] * Scalar(1.01)) [[unlikely]]
        best = j;
    }
    if (!(squares[best] > tolerance_ * tolerance_)) return false;
    std::swap(order_[k], order_[best]);
    const Scratch<Scalar, stack_parameters + 1> column(rows);
    for (Index i = 0; i < rows; ++i) {
      column[i] = std::exchange(work_(best, i), work_(k, i));
      work_(k, i) = i < k ? column[i] : 0;
    }
    const Reflection<Scalar> reflection(column[k], column.data() + k + 1, rows - k - 1);
    // The columns up to k are zero from row k on, so it does no harm to start at a whole register.
    for (Index j = k - k % V::width; j < columns_; j += V::width) {
      const Block<Scalar> strip = work_.middle_rows(j, V::width);
      V product = 0, rest = 0, head = V::load(strip.column(k));
      for (Index i = k + 1; i < rows; ++i) product = multiply_add(V(column[i]), V::load(strip.column(i)), product);
      const V gain = -reflection.apply_to_head(head, product);
      head.store(strip.column(k));
      for (Index i = k + 1; i < rows; ++i) {
        const V entry = multiply_add(gain, V(column[i]), V::load(strip.column(i)));
        entry.store(strip.column(i));
        rest = multiply_add(entry, entry, rest);
      }
      rest.store(squares + j);
    }
    work_(k, k) = column[k];
    return true;
  }

  SmallBuffer<Scalar> work_;  ///< a row for each column: its entries, then the sum of their squares below the triangle
  Scratch<Index, stack_parameters> order_;
  Scalar tolerance_;
  Index columns_ = 0;
  Index rank_ = 0;
};

}  // namespace residua::detail
