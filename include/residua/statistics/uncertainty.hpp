#pragma once

#include <cmath>

#include "residua/algebra/packed.hpp"
#include "residua/algebra/quadratic.hpp"

namespace residua::detail {

/// The covariance of the parameters in factored form, together with the directions that the data do not determine.
///
/// The covariance is C = deviation^2 S W W' S, where the diagonal S undoes the scaling of the parameters. The error of
/// a combination g'p is then the norm of a vector, which keeps its digits even under strong correlations.
template <class Scalar, int N>
class Uncertainty {
 public:
  using Vec = Vector<Scalar, N>;

  /// The standard deviation of a residual of the Gauss-Newton model. NaN where no error can be given.
  Scalar deviation = not_a_number<Scalar>;

  /// Sets the state for a fit that was refused, which has rank zero.
  void clear(Index size) {
    root_.setZero(size, N == dynamic ? 0 : size);
    rank_ = root_columns_ = nullity_ = limits_ = 0;
    inverse_scale_.setOnes(size);
  }

  /// Sets W from a Gauss-Newton model, with the `held` parameters taken as exact. `factor` is scratch, unless it
  /// `is_factored` already. False if the normal equations are too ill-conditioned, so that a QR factor is needed.
  bool set_from_model(const Quadratic<Scalar, N>& quadratic, const Flags<N>& held, Scalar rank_tolerance,
                      Ldlt<Scalar, N>& factor, bool is_factored = false) {
    const Index size = quadratic.size();
    limits_ = 0;
    Flags<N> absent = held;
    inverse_scale_ = quadratic.inverse_scale();
    for (Index j = 0; j < size; ++j) {
      absent[j] = held[j] || quadratic.scale[j] == 0;
      if (absent[j]) inverse_scale_[j] = held[j] ? 0 : infinity<Scalar>;
    }
    if (quadratic.has_qr_factor()) return set_from_qr(quadratic, absent, rank_tolerance);
    rank_ = size - absent.count();
    root_columns_ = size;
    nullity_ = 0;
    return (is_factored || quadratic.factor(Vec::Zero(size), absent, factor)) &&
           factor.inverse_root(root_) <= normal_condition_limit<Scalar>;
  }

  /// Sets W and S. W has a column for each determined combination, for problems where a square one would be too large.
  void set_from_root(Square<Scalar, N> root, Vec inverse_scale) {
    root_ = std::move(root);
    inverse_scale_ = std::move(inverse_scale);
    rank_ = root_columns_ = root_.cols();
    nullity_ = 0;
  }

  /// Sets W from (J'J)^-1 = U D U' with U unit upper triangular. `entry(i, j)` gives D on the diagonal and -U above it.
  /// A parameter is held where D is zero.
  template <class Entry>
  void set_from_inverse(int size, Entry entry) {
    root_.setZero(size, size);
    inverse_scale_.resize(size);
    rank_ = nullity_ = 0;
    root_columns_ = size;
    Extent<N>(size).each([&](int j) {
      const bool is_free = entry(j, j) > 0;
      const Scalar root = std::sqrt(entry(j, j));
      for (int i = 0; i < j; ++i) root_(i, j) = -entry(i, j) * root;
      root_(j, j) = is_free ? root : 1;
      inverse_scale_[j] = is_free ? 1 : 0;
      rank_ += is_free ? 1 : 0;
    });
  }

  /// Records that parameter j, which was held when W was set from a QR factor, may take any value on the way to a
  /// limit. `move` is a step along that way, and `lengths` are those of the columns of J. A quantity is then
  /// undetermined if the step changes it by more than its standard error at a deviation of 1.
  void add_limit(Index j, const Vec& move, const Vec& lengths) {
    inverse_scale_[j] = lengths[j] > 0 ? 1 / lengths[j] : infinity<Scalar>;
    root_.col(root_columns_ + nullity_ + limits_++) = move.cwiseProduct(lengths);
  }

  /// Whether `add_limit` has been called, so that the errors are those of a limiting model.
  [[nodiscard]] bool is_of_limit() const { return limits_ > 0; }

  /// The matrix B = S W / `unit`, whose columns span the moves that the data determine.
  [[nodiscard]] Square<Scalar> basis(Scalar unit) const {
    Square<Scalar> result(inverse_scale_.size(), root_columns_);
    for (Index k = 0; k < root_columns_; ++k) {
      for (Index j = 0; j < result.rows(); ++j)
        result(j, k) = std::isinf(inverse_scale_[j]) ? 0 : inverse_scale_[j] / unit * root_(j, k);
    }
    return result;
  }

  /// Makes the covariance deviation^2 S W ((R'R)^-1 + d d') W' S, for an upper triangular R. That is the mean square
  /// error of a point that lies `offset` = d from an unbiased estimate with the first term for its covariance.
  /// Returns that distance in standard errors of the estimate, which is |R d|.
  Scalar set_from_reference(const Block<Scalar>& triangle, const Vec& offset) {
    // With z = R d, the new W is W R^-1 (I + z z')^(1/2), which is W R^-1 + share (W d) z'.
    const Index size = offset.size();
    Vec z = Vec::Zero(size);
    Vec shift = z;
    for (Index k = 0; k < root_columns_; ++k) {
      for (Index i = 0; i <= k; ++i) z[i] += offset[k] * triangle(i, k);
      for (Index j = 0; j < size; ++j) shift[j] += offset[k] * root_(j, k);
      for (Index j = 0; j < size; ++j) {
        for (Index i = 0; i < k; ++i) root_(j, k) -= triangle(i, k) * root_(j, i);
        root_(j, k) /= triangle(k, k);
      }
    }
    const Scalar share = 1 / (1 + std::sqrt(1 + z.squaredNorm()));
    for (Index k = 0; k < root_columns_; ++k) {
      for (Index j = 0; j < size; ++j) root_(j, k) += share * z[k] * shift[j];
    }
    return z.norm();
  }

  /// The number of independent combinations of the parameters that the data determine.
  [[nodiscard]] Index rank() const { return rank_; }

  /// Whether the data determine the combination g'p, which they do if g is orthogonal to each null vector, and
  /// g'p has settled on the way to each limit.
  [[nodiscard]] bool determines(const Vec& g) const {
    for (Index j = 0; j < g.size(); ++j) {
      if (g[j] != 0 && std::isinf(inverse_scale_[j])) return false;
    }
    for (Index k = root_columns_; k < root_columns_ + nullity_; ++k) {
      Scalar size = 0;
      for (Index j = 0; j < g.size(); ++j) size += std::abs(term(g, j, k));
      if (std::abs(dot_with_column(g, k)) > null_tolerance_ * size) return false;
    }
    for (Index k = 0; k < limits_; ++k) {
      if (std::abs(dot_with_column(g, root_columns_ + nullity_ + k)) > unit_error(g)) return false;
    }
    return true;
  }

  /// Whether the data determine parameter j.
  [[nodiscard]] bool determines(Index j) const {
    for (Index k = root_columns_; k < root_columns_ + nullity_; ++k) {
      if (root_(j, k) != 0) return false;
    }
    for (Index k = 0; k < limits_; ++k) {
      if (std::abs(root_(j, root_columns_ + nullity_ + k)) > std::sqrt(scaled_covariance(j, j))) return false;
    }
    return !std::isinf(inverse_scale_[j]);
  }

  /// The standard error of g'p. It is infinite if that is not determined.
  [[nodiscard]] Scalar error(const Vec& g) const {
    return determines(g) ? deviation * unit_error(g) : infinity<Scalar>;
  }

  /// The standard error of parameter j. It is infinite if that is not determined.
  [[nodiscard]] Scalar error(Index j) const {
    return determines(j) ? deviation * inverse_scale_[j] * std::sqrt(scaled_covariance(j, j)) : infinity<Scalar>;
  }

  /// The correlation of two parameters, which must be determined and not held.
  [[nodiscard]] Scalar correlation(Index i, Index j) const {
    return i == j ? 1
                  : scaled_covariance(i, j) / std::sqrt(scaled_covariance(i, i)) / std::sqrt(scaled_covariance(j, j));
  }

  /// Writes the correlations of all pairs of such parameters above the diagonal of `result`.
  void correlations(Square<Scalar, N>& result) const {
    scaled_covariances(result);
    for (Index j = 0; j < result.cols(); ++j) {
      result(j, j) = 1 / std::sqrt(result(j, j));
      for (Index i = 0; i < j; ++i) result(i, j) *= result(i, i) * result(j, j);
    }
  }

  /// Writes the covariance matrix. Only the entries of pairs of such parameters mean anything.
  void covariances(Square<Scalar, N>& result) const {
    scaled_covariances(result);
    for (Index j = 0; j < result.cols(); ++j) {
      const Scalar unit = deviation * inverse_scale_[j];
      for (Index i = 0; i <= j; ++i)
        result(i, j) = result(j, i) = result(i, j) * (deviation * inverse_scale_[i]) * unit;
    }
  }

  /// The number of null vectors: directions in which the parameters can move together without changing the residuals.
  [[nodiscard]] Index nullity() const { return nullity_; }

 private:
  /// Sets W and the null vectors from a model that holds the triangular factor of J.
  RESIDUA_OUTLINE bool set_from_qr(const Quadratic<Scalar, N>& quadratic, const Flags<N>& absent, Scalar tolerance) {
    const PivotedQr<Scalar> qr = quadratic.reveal_rank(absent, tolerance);
    root_.resize(quadratic.size(), quadratic.size());
    qr.inverse_and_null_space(block_of(root_));
    rank_ = root_columns_ = qr.rank();
    nullity_ = qr.nullity();
    null_tolerance_ = std::sqrt(tolerance);
    return true;
  }

  /// Term j of dot_with_column. It is zero where g[j] is, even if S is infinite there.
  [[nodiscard]] Scalar term(const Vec& g, Index j, Index k) const {
    return g[j] == 0 ? 0 : g[j] * inverse_scale_[j] * root_(j, k);
  }

  /// g' S times column k of `root_`.
  [[nodiscard]] Scalar dot_with_column(const Vec& g, Index k) const {
    Scalar sum = 0;
    for (Index j = 0; j < g.size(); ++j) sum += term(g, j, k);
    return sum;
  }

  /// The standard error of g'p at a deviation of 1.
  [[nodiscard]] Scalar unit_error(const Vec& g) const {
    return norm_of(root_columns_, [&](Index k) { return dot_with_column(g, k); });
  }

  /// Writes at least the upper triangle of W W'.
  void scaled_covariances(Square<Scalar, N>& result) const {
    const Index size = inverse_scale_.size();
    result.setZero(size, size);
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < root_columns_; ++k) {
        if (root_(j, k) == 0) continue;
        if constexpr (N != dynamic && N <= max_packed_size) result.col(j) += root_(j, k) * root_.col(k);
        else add_multiple(root_(j, k), &root_(0, k), &result(0, j), j + 1);
      }
    }
  }

  /// Entry (i, j) of W W'.
  [[nodiscard]] Scalar scaled_covariance(Index i, Index j) const {
    Scalar sum = 0;
    for (Index k = 0; k < root_columns_; ++k) sum += root_(i, k) * root_(j, k);
    return sum;
  }

  /// W in the first `root_columns_` columns, then `nullity_` null vectors, and then the moves toward `limits_` limits.
  Square<Scalar, N> root_;
  Vec inverse_scale_;  ///< the diagonal of S: 0 for a held parameter, and infinite for one that the model ignores
  Index rank_ = 0;
  Index root_columns_ = 0;
  Index nullity_ = 0;
  Index limits_ = 0;
  /// A dot product with a null vector counts as zero below this fraction of the sizes of its terms.
  Scalar null_tolerance_ = 0;
};

}  // namespace residua::detail
