#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/packed.hpp"

namespace residua::detail {

/// Normal equations lose the digits of their condition number. Past this one, too few are left for error bars (6 in
/// double, 3 in float), and the rows are factored by QR instead.
template <class Scalar>
inline constexpr Scalar normal_condition_limit = 1 / epsilon_to<Scalar>(5, 8);

/// The square-root-free Cholesky factorisation A = U' D U, with U unit upper triangular.
///
/// Eigen's own takes seconds to compile for each size, and reports success on singular matrices.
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
    if constexpr (!is_small) {
      if (size() > most_packed) return factor_by_rows(entry);
    }
    for (done_ = 0; done_ < size(); ++done_) {
      const Index j = done_;
      Scalar* column = &upper_(0, j);
      for (Index i = 0; i < j; ++i) column[i] = entry(i, j) - inner(&upper_(0, i), column, i);
      Scalar pivot = entry(j, j);
      for (Index i = 0; i < j; ++i) {
        const Scalar scaled = column[i] * inverse_pivots_[i];
        pivot -= scaled * column[i];
        column[i] = scaled;
      }
      if (!take_pivot(j, pivot)) return false;
    }
    return true;
  }

  /// Takes the factor from a triangle with R'R = A, which has kept the digits that forming A would lose.
  bool adopt(Block<Scalar> root) {
    smallest_pivot_ = infinity<Scalar>;
    for (done_ = 0; done_ < size(); ++done_) {
      for (Index i = 0; i < done_; ++i) upper_(i, done_) = root(i, done_) / root(i, i);
      if (!take_pivot(done_, root(done_, done_) * root(done_, done_))) return false;
    }
    return true;
  }

  [[nodiscard]] Index size() const { return upper_.rows(); }

  /// An upper limit on the smallest eigenvalue. After a failure, the pivot that failed.
  [[nodiscard]] Scalar smallest_pivot() const { return smallest_pivot_; }

  /// v <- A^-1 v.
  void solve(Vec& v) const {
    forward(v);
    for (Index j = 0; j < size(); ++j) v[j] *= inverse_pivots_[j];
    backward(v.data(), size());
  }

  /// v <- U^-1 v, for the first `count` entries.
  void backward(Scalar* v, Index count) const {
    for (Index j = count - 1; j > 0; --j) {
      if constexpr (is_small) {
        for (Index i = 0; i < j; ++i) v[i] -= v[j] * upper_(i, j);
      } else {
        add_multiple(-v[j], &upper_(0, j), v, j);
      }
    }
  }

  /// v' A^-1 v.
  [[nodiscard]] Scalar inverse_form(Vec v) const {
    forward(v);
    Scalar result = 0;
    for (Index j = 0; j < size(); ++j) result += v[j] * v[j] * inverse_pivots_[j];
    return result;
  }

  /// The upper triangular W with W W' = A^-1. Returns the trace of A^-1, which for a matrix with a unit diagonal is
  /// the condition number to within a factor of its size.
  Scalar inverse_root(Square<Scalar, N>& root) const {
    root.setZero(size(), size());
    Scalar trace = 0;
    for (Index j = 0; j < size(); ++j) {
      root(j, j) = std::sqrt(inverse_pivots_[j]);
      backward(&root(0, j), j + 1);
      trace += inner(&root(0, j), &root(0, j), j + 1);
    }
    return trace;
  }

  /// Writes the upper triangle [R c] with R'R = A and R'c = v.
  void write_root(Vec v, Block<Scalar> root) const {
    forward(v);
    for (Index i = 0; i < size(); ++i) {
      root(i, i) = 1 / std::sqrt(inverse_pivots_[i]);
      root(i, size()) = v[i] / root(i, i);
      for (Index k = 0; k < i; ++k) root(k, i) = root(k, k) * upper_(k, i);
    }
  }

  /// After a failure, the direction v for which v'A v is the pivot that failed.
  [[nodiscard]] Vec failed_direction() const {
    Vec v = Vec::Zero(size());
    v[done_] = 1;
    backward(v.data(), done_ + 1);
    return v;
  }

 private:
  static constexpr bool is_small = N != dynamic && N <= most_packed;

  static Scalar inner(const Scalar* a, const Scalar* b, Index count) {
    if constexpr (!is_small) return dot(a, b, count);
    Scalar result = 0;
    for (Index i = 0; i < count; ++i) result += a[i] * b[i];
    return result;
  }

  /// Finds a row of U at a time, so that the sums run along registers. U' is kept below the diagonal for that.
  template <class Entry>
  RESIDUA_OUTLINE bool factor_by_rows(Entry entry) {
    using V = UnrolledLanes<Scalar, 4>;
    const Index n = size();
    const Scratch<Scalar, 3 * stack_parameters + 16> numbers(3 * n + 16);
    Scalar* pivots = numbers.data();
    Scalar* weights = pivots + n;
    Scalar* known = weights + n;
    upper_.setZero();
    for (done_ = 0; done_ < n; ++done_) {
      const Index j = done_;
      for (Index k = 0; k < j; ++k) weights[k] = upper_(k, j) * pivots[k];
      for (Index i = j; i < n; i += V::width) {  // the last register reaches into the next column, to no effect
        V total = 0;
        for (Index k = 0; k < j; ++k) total = multiply_add(V::load(upper_.data() + i + k * n), V(weights[k]), total);
        total.store(known + i);
      }
      pivots[j] = entry(j, j) - known[j];
      if (!take_pivot(j, pivots[j])) return false;
      for (Index i = j + 1; i < n; ++i) upper_(j, i) = upper_(i, j) = (entry(j, i) - known[i]) * inverse_pivots_[j];
    }
    return true;
  }

  void forward(Vec& v) const {
    for (Index j = 1; j < size(); ++j) v[j] -= inner(&upper_(0, j), v.data(), j);
  }

  bool take_pivot(Index j, Scalar pivot) {
    smallest_pivot_ = std::min(pivot, smallest_pivot_);
    inverse_pivots_[j] = 1 / pivot;
    return pivot > std::numeric_limits<Scalar>::min();
  }

  Square<Scalar, N> upper_;
  Vec inverse_pivots_;
  Scalar smallest_pivot_ = 0;
  Index done_ = 0;
};

}  // namespace residua::detail
