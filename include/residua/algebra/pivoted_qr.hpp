#pragma once

// The numerical rank and the null space of a small matrix, by QR with column pivoting.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/householder.hpp"

namespace residua::detail {

/// The distance from the span of the other columns below which a column of length one counts as dependent on them,
/// because rounding in the QR factorisation of a matrix of this size could explain it. A much smaller tolerance would
/// take rounding for rank, and a much larger one would drop columns that the data determine.
template <class Scalar>
Scalar rank_tolerance(Index rows, Index columns) {
  return epsilon<Scalar> *
         (32 + 4 * static_cast<Scalar>(columns) + 4 * std::sqrt(std::sqrt(static_cast<Scalar>(rows))));
}

/// QR with column pivoting, A P = Q [R S; 0 0], of a matrix whose columns have length one or zero. It reveals the rank,
/// which columns depend on the others, and how.
///
/// A has no more rows than columns, so it is held transposed, and each lane works on another column.
template <class Scalar>
class PivotedQr {
  using V = UnrolledLanes<Scalar, 4>;

 public:
  /// Factors the matrix, without the columns for which `left_out` is true. A column that lies within `tolerance` of the
  /// span of the earlier ones is dependent.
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
  /// The number of dependent columns.
  [[nodiscard]] Index nullity() const { return columns_ - rank_; }

  /// The i-th of the rank() columns that span the rest.
  [[nodiscard]] Index independent(Index i) const { return order_[i]; }

  /// The k-th column that depends on the others.
  [[nodiscard]] Index dependent(Index k) const { return order_[rank_ + k]; }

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

  /// Writes the transpose of [R^-1, -R^-1 S] to a padded block. So row k has the entries that column k of the result of
  /// `inverse_and_null_space` has for the rank() independent parameters.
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
  /// Entries of a null vector below this are rounding, as magnified by the smallest pivot, and are set to zero.
  [[nodiscard]] Scalar null_noise() const {
    return rank_ == 0 ? 0 : std::min(tolerance_ / std::abs(work_(rank_ - 1, rank_ - 1)), std::sqrt(tolerance_));
  }

  /// One step of the factorisation, whose pivot is the column that is furthest from the span of the earlier ones. False
  /// if all are within the tolerance of it.
  bool eliminate() {
    const Index k = rank_;
    const Index rows = work_.columns - 1;
    Scalar* squares = work_.last_column();
    Index best = k;
    // This margin gives a tie to the earlier column, so that rounding does not decide which is the dependent one.
    constexpr auto tie_margin = Scalar(1.01);
    for (Index j = k + 1; j < columns_; ++j) {
      if (squares[j] > squares[best] * tie_margin) [[unlikely]]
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
      const V multiple = -reflection.apply_to_head(head, product);
      head.store(strip.column(k));
      for (Index i = k + 1; i < rows; ++i) {
        const V entry = multiply_add(multiple, V(column[i]), V::load(strip.column(i)));
        entry.store(strip.column(i));
        rest = multiply_add(entry, entry, rest);
      }
      rest.store(squares + j);
    }
    work_(k, k) = column[k];
    return true;
  }

  /// A row for each column of A. It holds the entries of that column, and then the sum of the squares of those that lie
  /// below the finished rows of R.
  SmallBuffer<Scalar> work_;
  Scratch<Index, stack_parameters> order_;  ///< the permutation P, as the index in A of each column
  Scalar tolerance_;
  Index columns_ = 0;
  Index rank_ = 0;
};

}  // namespace residua::detail
