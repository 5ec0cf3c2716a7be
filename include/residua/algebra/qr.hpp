#pragma once

// Householder QR, for where the normal equations lose too many digits.

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// The reflection that takes (head, tail) to (its length, 0). It keeps a view of `tail`.
template <class Scalar>
class Reflection {
 public:
  Reflection() = default;
  Reflection(Scalar& head, const Scalar* tail, Index count) : tail_(tail), count_(count) {
    const Scalar tail_squares = dot(tail, tail, count);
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
  Scalar apply_to_head(Scalar& head, Scalar product) const {
    const Scalar amount = (head_ * head + product) * factor_;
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
template <class Scalar, class V = Wide<Scalar>>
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

/// Updates the upper triangle R so that R'R grows by A'A, without forming either. The rows A are destroyed.
template <class Scalar>
void absorb_rows(Block<Scalar> all_rows, Block<Scalar> triangle) {
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index k = 0; k < rows.columns; k += 4) {
      const Index end = std::min(k + 4, rows.columns);
      Reflection<Scalar> four[4];
      const auto reflect = [&](Index i, Index from, Index to) {
        for (Index j = from; j < to; ++j) four[i - k].apply(triangle(i, j), rows.column(j));
      };
      for (Index i = k; i < end; ++i) {
        four[i - k] = {triangle(i, i), rows.column(i), rows.rows};
        reflect(i, i + 1, end);
      }
      const bool pairs_pay = end + 4 <= rows.columns && rows.rows % lane_count<Scalar> == 0;
      const Index left = pairs_pay ? reflect_pairs(four, rows, triangle, k) : end;
      for (Index i = k; i < end; ++i) reflect(i, left, rows.columns);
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
template <class Scalar>
class PivotedQr {
 public:
  /// Columns for which `left_out` is true count as absent.
  PivotedQr(Block<const Scalar> matrix, const bool* left_out, Scalar tolerance)
      : work_(matrix.rows, matrix.columns), order_(matrix.columns), tolerance_(tolerance) {
    for (Index j = 0; j < matrix.columns; ++j) {
      if (left_out[j]) continue;
      std::copy_n(matrix.column(j), matrix.rows, work_.column(columns_));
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
    result.fill(0);
    const Scratch<Scalar, stack_parameters> v(columns_);
    for (Index k = 0; k < columns_; ++k) {
      solve_column(k, v.data());
      for (Index i = 0; i < rank_; ++i) result(order_[i], k) = v[i];
      if (k >= rank_) result(order_[k], k) = 1;
    }
  }

  /// The entries that column k of that result has in the rank() independent rows.
  void solve_column(Index k, Scalar* v) const {
    for (Index i = 0; i < rank_; ++i) v[i] = k < rank_ ? Scalar(i == k) : -work_(i, k);
    for (Index j = std::min(k, rank_ - 1); j >= 0; --j) {
      v[j] /= work_(j, j);
      add_multiple(-v[j], work_.column(j), v, j);
    }
    for (Index i = 0; k >= rank_ && i < rank_; ++i) v[i] = std::abs(v[i]) > null_noise() ? v[i] : 0;
  }

 private:
  /// Takes the column that is furthest from those before it, unless all are within the tolerance.
  bool eliminate() {
    const Index k = rank_;
    const Index below = work_.rows - k;
    Index best = k;
    Scalar most = 0;
    for (Index j = k; j < columns_; ++j) {
      const Scalar squares = dot(&work_(k, j), &work_(k, j), below);
      // The margin gives a tie to the earlier column, so that rounding does not decide which is the dependent one.
      if (squares > most * Scalar(1.01)) std::tie(best, most) = std::pair(j, squares);
    }
    if (!(most > tolerance_ * tolerance_)) return false;
    if (best != k) std::swap_ranges(work_.column(k), work_.column(k) + work_.rows, work_.column(best));
    std::swap(order_[k], order_[best]);
    const Reflection<Scalar> reflection(work_(k, k), work_.column(k) + k + 1, below - 1);
    for (Index j = k + 1; j < columns_; ++j) reflection.apply(work_(k, j), work_.column(j) + k + 1);
    return true;
  }

  SmallBuffer<Scalar> work_;
  Scratch<Index, stack_parameters> order_;
  Scalar tolerance_;
  Index columns_ = 0;
  Index rank_ = 0;
};

}  // namespace residua::detail
