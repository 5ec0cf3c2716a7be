#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/packed.hpp"

namespace residua::detail {

/// The normal equations lose as many digits as their condition number has. Past this one, which is 4e9 in double and
/// 2e4 in float, too few are left for standard errors (6 and 3), and the rows are factored by QR instead.
template <class Scalar>
inline constexpr Scalar normal_condition_limit = 1 / epsilon_to<Scalar>(5, 8);

/// The square-root-free Cholesky factorisation A = U' D U, with U unit upper triangular.
///
/// Eigen's LDLT is not used because it takes seconds to compile for each size, and reports success
/// on singular matrices.
template <class Scalar, int N>
class Ldlt {
 public:
  using Vec = Vector<Scalar, N>;

  explicit Ldlt(Index size) {
    upper_.resize(size, size);
    inverse_pivots_.resize(size);
  }

  /// Factors the matrix whose upper triangle is `entry(i, j)`. False at the first pivot that is not positive.
  template <class Entry>
  bool factor(Entry entry) {
    smallest_pivot_ = infinity<Scalar>;
    if constexpr (!is_unrolled) {
      if (size() > max_packed_size) return factor_by_rows(entry);
    }
    for (column_ = 0; column_ < size(); ++column_) {
      const Index j = column_;
      Scalar* column = &upper_(0, j);
      for (Index i = 0; i < j; ++i) column[i] = entry(i, j) - short_dot(&upper_(0, i), column, i);
      Scalar pivot = entry(j, j);
      for (Index i = 0; i < j; ++i) {
        const Scalar scaled = column[i] * inverse_pivots_[i];
        pivot -= scaled * column[i];
        column[i] = scaled;
      }
      if (!accept_pivot(j, pivot)) return false;
    }
    return true;
  }

  /// Takes the factor from an upper triangle R with R'R = A, as QR gives it, which has kept the digits that forming A
  /// would lose. False if R is singular.
  bool set_from_root(Block<Scalar> root) {
    smallest_pivot_ = infinity<Scalar>;
    for (column_ = 0; column_ < size(); ++column_) {
      for (Index i = 0; i < column_; ++i) upper_(i, column_) = root(i, column_) / root(i, i);
      if (!accept_pivot(column_, root(column_, column_) * root(column_, column_))) return false;
    }
    return true;
  }

  [[nodiscard]] Index size() const { return upper_.rows(); }

  /// The smallest entry of D, which is an upper limit on the smallest eigenvalue. After a failure, the
  /// pivot that failed.
  [[nodiscard]] Scalar smallest_pivot() const { return smallest_pivot_; }

  /// v <- A^-1 v.
  void solve(Vec& v) const {
    forward_substitute(v);
    for (Index j = 0; j < size(); ++j) v[j] *= inverse_pivots_[j];
    back_substitute(v.data(), size());
  }

  /// v <- U^-1 v, for the first `count` entries.
  void back_substitute(Scalar* v, Index count) const {
    for (Index j = count - 1; j > 0; --j) {
      if constexpr (is_unrolled) {
        for (Index i = 0; i < j; ++i) v[i] -= v[j] * upper_(i, j);
      } else {
        add_multiple(-v[j], &upper_(0, j), v, j);
      }
    }
  }

  /// v' A^-1 v.
  [[nodiscard]] Scalar inverse_quadratic_form(Vec v) const {
    forward_substitute(v);
    Scalar result = 0;
    for (Index j = 0; j < size(); ++j) result += v[j] * v[j] * inverse_pivots_[j];
    return result;
  }

  /// Sets `root` to the upper triangular W with W W' = A^-1. Returns the trace of A^-1, which for a matrix with a unit
  /// diagonal is the condition number to within a factor of its size.
  Scalar inverse_root(Square<Scalar, N>& root) const {
    root.setZero(size(), size());
    Scalar trace = 0;
    for (Index j = 0; j < size(); ++j) {
      root(j, j) = std::sqrt(inverse_pivots_[j]);
      back_substitute(&root(0, j), j + 1);
      trace += short_dot(&root(0, j), &root(0, j), j + 1);
    }
    return trace;
  }

  /// Writes [R c] to `root`, where R is upper triangular, R'R = A and R'c = v. For A = J'J and v = J'r, that is what a
  /// QR factorisation of [J r] would give.
  void write_root(Vec v, Block<Scalar> root) const {
    forward_substitute(v);
    for (Index i = 0; i < size(); ++i) {
      root(i, i) = 1 / std::sqrt(inverse_pivots_[i]);
      root(i, size()) = v[i] / root(i, i);
      for (Index k = 0; k < i; ++k) root(k, i) = root(k, k) * upper_(k, i);
    }
  }

  /// After a failure, a direction v of negative or zero curvature: v'A v is the pivot that failed.
  [[nodiscard]] Vec failed_direction() const {
    Vec v = Vec::Zero(size());
    v[column_] = 1;
    back_substitute(v.data(), column_ + 1);
    return v;
  }

 private:
  /// For a small fixed size, plain loops that the compiler can unroll are faster than SIMD ones.
  static constexpr bool is_unrolled = N != dynamic && N <= max_packed_size;

  static Scalar short_dot(const Scalar* a, const Scalar* b, Index count) {
    if constexpr (!is_unrolled) return dot(a, b, count);
    Scalar result = 0;
    for (Index i = 0; i < count; ++i) result += a[i] * b[i];
    return result;
  }

  /// Factors a large matrix a row of U at a time, so that each lane sums for another entry of the row. A copy of U' is
  /// kept below the diagonal, where those entries are contiguous.
  template <class Entry>
  RESIDUA_OUTLINE bool factor_by_rows(Entry entry) {
    using V = UnrolledLanes<Scalar, 4>;
    const Index n = size();
    const Scratch<Scalar, 3 * stack_parameters + max_lanes> numbers(3 * n + max_lanes);
    Scalar* pivots = numbers.data();
    Scalar* weights = pivots + n;
    Scalar* sums = weights + n;
    upper_.setZero();
    for (column_ = 0; column_ < n; ++column_) {
      const Index j = column_;
      for (Index k = 0; k < j; ++k) weights[k] = upper_(k, j) * pivots[k];
      // The last register reads into the next column, but the sums in those lanes are not used.
      for (Index i = j; i < n; i += V::width) {
        V total = 0;
        for (Index k = 0; k < j; ++k) total = multiply_add(V::load(upper_.data() + i + k * n), V(weights[k]), total);
        total.store(sums + i);
      }
      pivots[j] = entry(j, j) - sums[j];
      if (!accept_pivot(j, pivots[j])) return false;
      for (Index i = j + 1; i < n; ++i) upper_(j, i) = upper_(i, j) = (entry(j, i) - sums[i]) * inverse_pivots_[j];
    }
    return true;
  }

  /// v <- U'^-1 v.
  void forward_substitute(Vec& v) const {
    for (Index j = 1; j < size(); ++j) v[j] -= short_dot(&upper_(0, j), v.data(), j);
  }

  /// Records pivot j. False unless it is positive, and large enough to have a finite inverse.
  bool accept_pivot(Index j, Scalar pivot) {
    smallest_pivot_ = std::min(pivot, smallest_pivot_);
    inverse_pivots_[j] = 1 / pivot;
    return pivot > std::numeric_limits<Scalar>::min();
  }

  Square<Scalar, N> upper_;  ///< U, without its diagonal of ones
  Vec inverse_pivots_;
  Scalar smallest_pivot_ = 0;
  Index column_ = 0;  ///< the column that is being factored, or that failed
};

}  // namespace residua::detail
