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
    if (factor_ == 0) return;
    const Scalar amount = (head_ * head + dot(tail_, tail, count_)) * factor_;
    head -= amount * head_;
    add_multiple(-amount, tail_, tail, count_);
  }

 private:
  const Scalar* tail_;
  Index count_;
  Scalar head_ = 0;
  Scalar factor_ = 0;
};

/// Updates the upper triangle R so that R'R grows by A'A, without forming either. The rows A are destroyed.
template <class Scalar>
void absorb_rows(Block<Scalar> all_rows, Block<Scalar> triangle) {
  for (Index first = 0; first < all_rows.rows; first += block_rows) {
    const Block<Scalar> rows = all_rows.middle_rows(first, std::min(block_rows, all_rows.rows - first));
    for (Index k = 0; k < rows.columns; ++k) {
      const Reflection<Scalar> reflection(triangle(k, k), rows.column(k), rows.rows);
      for (Index j = k + 1; j < rows.columns; ++j) reflection.apply(triangle(k, j), rows.column(j));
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
