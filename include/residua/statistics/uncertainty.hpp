#pragma once

#include <cmath>

#include "residua/algebra/packed.hpp"
#include "residua/algebra/quadratic.hpp"

namespace residua::detail {

/// The covariance of the parameters, as a square root in scaled variables together with the directions that the data
/// do not determine. In this form the error of a combination of strongly correlated parameters keeps its digits.
template <class Scalar, int N>
class Uncertainty {
 public:
  using Vec = Vector<Scalar, N>;

  /// The standard deviation of a residual of the quadratic. NaN where no error can be given.
  Scalar deviation = not_a_number<Scalar>;

  /// That of a refused fit.
  void clear(Index size) {
    root_.setZero(size, N == dynamic ? 0 : size);
    rank_ = width_ = nullity_ = 0;
    inverse_scale_.setOnes(size);
  }

  /// From a Gauss-Newton model, with the `held` parameters taken as exact. `factor` is scratch, unless it
  /// `is_factored` already. False if the model is too ill-conditioned to serve without a QR factor.
  bool measure(const Quadratic<Scalar, N>& quadratic, const Flags<N>& held, Scalar rank_tolerance,
               Ldlt<Scalar, N>& factor, bool is_factored = false) {
    const Index size = quadratic.size();
    Flags<N> absent = held;
    inverse_scale_ = quadratic.inverse_scale();
    for (Index j = 0; j < size; ++j) {
      absent[j] = held[j] || quadratic.scale[j] == 0;
      if (absent[j]) inverse_scale_[j] = held[j] ? 0 : infinity<Scalar>;
    }
    if (quadratic.has_qr_factor()) return measure_root(quadratic, absent, rank_tolerance);
    rank_ = size - absent.count();
    width_ = size;
    nullity_ = 0;
    return (is_factored || quadratic.factor(Vec::Zero(size), absent, factor)) &&
           factor.inverse_root(root_) <= normal_condition_limit<Scalar>;
  }

  /// From a root with a column per determined combination, where a square one would be too large to hold.
  void adopt(Square<Scalar, N> root, Vec inverse_scale) {
    root_ = std::move(root);
    inverse_scale_ = std::move(inverse_scale);
    rank_ = width_ = root_.cols();
    nullity_ = 0;
  }

  /// From (J'J)^-1 = W D W' with W unit upper triangular. `entry(i, j)` is D on the diagonal and minus W above it. A
  /// parameter is held where D is zero.
  template <class Entry>
  void adopt_inverse(int size, Entry entry) {
    root_.setZero(size, size);
    inverse_scale_.resize(size);
    rank_ = nullity_ = 0;
    width_ = size;
    Extent<N>(size).each([&](int j) {
      const bool moves = entry(j, j) > 0;
      const Scalar root = std::sqrt(entry(j, j));
      for (int i = 0; i < j; ++i) root_(i, j) = -entry(i, j) * root;
      root_(j, j) = moves ? root : 1;
      inverse_scale_[j] = moves ? 1 : 0;
      rank_ += moves ? 1 : 0;
    });
  }

  /// Adds b b' to the covariance C, for the bias b = C `pull`. Errors are then root mean squares about the truth.
  void add_bias(const Vec& pull) {
    // With b = W z, the new root is W (I + z z')^(1/2).
    Vec z = Vec::Zero(pull.size());
    Vec bias = z;
    for (Index k = 0; k < width_; ++k) {
      z[k] = deviation * along(pull, k);
      add_multiple(z[k], &root_(0, k), bias.data(), bias.size());
    }
    const Scalar share = 1 / (1 + std::sqrt(1 + z.squaredNorm()));
    for (Index k = 0; k < width_; ++k) add_multiple(share * z[k], bias.data(), &root_(0, k), bias.size());
  }

  [[nodiscard]] Index rank() const { return rank_; }

  /// Whether the data determine the combination g'p.
  [[nodiscard]] bool determines(const Vec& g) const {
    for (Index j = 0; j < g.size(); ++j) {
      if (g[j] != 0 && std::isinf(inverse_scale_[j])) return false;
    }
    for (Index k = width_; k < width_ + nullity_; ++k) {
      Scalar size = 0;
      for (Index j = 0; j < g.size(); ++j) size += std::abs(term(g, j, k));
      if (std::abs(along(g, k)) > null_noise_ * size) return false;
    }
    return true;
  }

  [[nodiscard]] bool determines(Index j) const {
    for (Index k = width_; k < width_ + nullity_; ++k) {
      if (root_(j, k) != 0) return false;
    }
    return !std::isinf(inverse_scale_[j]);
  }

  /// The standard error of g'p.
  [[nodiscard]] Scalar error(const Vec& g) const {
    if (!determines(g)) return infinity<Scalar>;
    return deviation * norm_of(width_, [&](Index k) { return along(g, k); });
  }

  [[nodiscard]] Scalar error(Index j) const {
    return determines(j) ? deviation * inverse_scale_[j] * std::sqrt(product(j, j)) : infinity<Scalar>;
  }

  /// Of two determined parameters that are not held.
  [[nodiscard]] Scalar correlation(Index i, Index j) const {
    return i == j ? 1 : product(i, j) / std::sqrt(product(i, i)) / std::sqrt(product(j, j));
  }

  /// The same for all pairs, above the diagonal of `result`.
  void correlations(Square<Scalar, N>& result) const {
    products(result);
    for (Index j = 0; j < result.cols(); ++j) {
      result(j, j) = 1 / std::sqrt(result(j, j));
      for (Index i = 0; i < j; ++i) result(i, j) *= result(i, i) * result(j, j);
    }
  }

  /// Right for each pair of such parameters.
  void covariances(Square<Scalar, N>& result) const {
    products(result);
    for (Index j = 0; j < result.cols(); ++j) {
      const Scalar unit = deviation * inverse_scale_[j];
      for (Index i = 0; i <= j; ++i)
        result(i, j) = result(j, i) = result(i, j) * (deviation * inverse_scale_[i]) * unit;
    }
  }

  [[nodiscard]] Index nullity() const { return nullity_; }

 private:
  RESIDUA_OUTLINE bool measure_root(const Quadratic<Scalar, N>& quadratic, const Flags<N>& absent, Scalar tolerance) {
    const PivotedQr<Scalar> qr = quadratic.reveal_rank(absent, tolerance);
    root_.resize(quadratic.size(), quadratic.size());
    qr.inverse_and_null_space(block_of(root_));
    rank_ = width_ = qr.rank();
    nullity_ = qr.nullity();
    null_noise_ = std::sqrt(tolerance);
    return true;
  }

  [[nodiscard]] Scalar term(const Vec& g, Index j, Index k) const {
    return g[j] == 0 ? 0 : g[j] * inverse_scale_[j] * root_(j, k);
  }

  [[nodiscard]] Scalar along(const Vec& g, Index k) const {
    Scalar sum = 0;
    for (Index j = 0; j < g.size(); ++j) sum += term(g, j, k);
    return sum;
  }

  /// At least the upper triangle of W W'.
  void products(Square<Scalar, N>& result) const {
    const Index size = inverse_scale_.size();
    result.setZero(size, size);
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < width_; ++k) {
        if (root_(j, k) == 0) continue;
        if constexpr (N != dynamic && N <= most_packed) result.col(j) += root_(j, k) * root_.col(k);
        else add_multiple(root_(j, k), &root_(0, k), &result(0, j), j + 1);
      }
    }
  }

  [[nodiscard]] Scalar product(Index i, Index j) const {
    Scalar sum = 0;
    for (Index k = 0; k < width_; ++k) sum += root_(i, k) * root_(j, k);
    return sum;
  }

  Square<Scalar, N> root_;  ///< `width_` columns W with W W' the scaled covariance, then `nullity_` null vectors
  Vec inverse_scale_;       ///< 0 for a held parameter, infinite for one that the model ignores
  Index rank_ = 0;
  Index width_ = 0;
  Index nullity_ = 0;
  Scalar null_noise_ = 0;
};

}  // namespace residua::detail
