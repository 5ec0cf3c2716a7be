#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/ldlt.hpp"
#include "residua/algebra/qr.hpp"

namespace residua::detail {

/// One flag per parameter.
template <int N>
using Flags = Eigen::Array<bool, N, 1>;

/// The change g'd + d'H d / 2 that a step d is expected to make in the cost.
///
/// It is held in the variables z = scale * d, in which H has a unit diagonal, so that nothing in it depends on units.
/// H is either a matrix, or a triangle R with R'R = H where the matrix would lose too many digits.
template <class Scalar, int N>
class Quadratic {
 public:
  using Vec = Vector<Scalar, N>;

  explicit Quadratic(Index size) {
    for (Vec* v : {&gradient, &scale, &inverse_scale_, &right_side_}) v->setZero(size);
  }

  Vec gradient;
  Vec scale;  ///< sqrt |H(j, j)|: for least squares the length of column j of J, which may be zero

  /// The gradient and the scale alone, from the diagonal and the last column of [J r]'[J r], in which column j of J was
  /// multiplied by `stretch[j]`.
  void from_diagonal(Block<Scalar> products, const Scalar* stretch) {
    for (Index j = 0; j < size(); ++j) {
      gradient[j] = set_scale(j, std::sqrt(products(j, j)), stretch[j]) * products(j, size());
      gradient[j] *= scale[j];
    }
  }

  /// From the whole upper triangle.
  void from_products(Block<Scalar> products, const Scalar* stretch) {
    matrix_.resize(size(), size());
    is_root_ = false;
    Vec& inverse = right_side_;
    for (Index j = 0; j < size(); ++j) inverse[j] = set_scale(j, std::sqrt(products(j, j)), stretch[j]);
    for (Index j = 0; j < size(); ++j) {
      for (Index i = 0; i <= j; ++i) matrix_(i, j) = matrix_(j, i) = products(i, j) * inverse[i] * inverse[j];
    }
    for (Index j = 0; j < size(); ++j) right_side_[j] *= products(j, size());
    gradient = right_side_.cwiseProduct(scale);
  }

  /// The same from the triangular factor of [J r].
  void from_root(Block<Scalar> root, const Scalar* stretch) {
    matrix_.setZero(size(), size());
    is_root_ = true;
    std::copy_n(root.last_column(), size(), right_side_.data());
    for (Index j = 0; j < size(); ++j) {
      const Scalar inverse = set_scale(j, std::sqrt(dot(root.column(j), root.column(j), j + 1)), stretch[j]);
      for (Index i = 0; i <= j; ++i) matrix_(i, j) = root(i, j) * inverse;
      gradient[j] = dot(&matrix_(0, j), right_side_.data(), j + 1) * scale[j];
    }
  }

  /// From a gradient and the upper triangle of a Hessian, which may be indefinite. Where its diagonal is small beside
  /// `least_scale` squared, that sets the scale instead.
  void from_hessian(const Vec& its_gradient, Block<Scalar> hessian, const Vec& least_scale) {
    matrix_.resize(size(), size());
    is_root_ = false;
    for (Index j = 0; j < size(); ++j) set_scale(j, std::max(std::sqrt(std::abs(hessian(j, j))), least_scale[j]), 1);
    for (Index j = 0; j < size(); ++j) {
      for (Index i = 0; i <= j; ++i)
        matrix_(i, j) = matrix_(j, i) = hessian(i, j) * inverse_scale_[i] * inverse_scale_[j];
    }
    gradient = its_gradient;
    right_side_ = gradient.cwiseProduct(inverse_scale_);
  }

  [[nodiscard]] Index size() const { return gradient.size(); }
  [[nodiscard]] bool is_root() const { return is_root_; }
  [[nodiscard]] const Vec& inverse_scale() const { return inverse_scale_; }

  /// H or R, and the gradient or Q'r, in the variables z.
  [[nodiscard]] const Square<Scalar, N>& matrix() const { return matrix_; }
  [[nodiscard]] const Vec& right_side() const { return right_side_; }

  /// d'H d.
  [[nodiscard]] Scalar curvature(const Vec& step) const {
    const Vec z = step.cwiseProduct(scale);
    Scalar result = 0;
    for (Index i = 0; i < size(); ++i) {
      Scalar row = 0;
      for (Index j = i; is_root_ && j < size(); ++j) row += matrix_(i, j) * z[j];
      if (!is_root_) row = dot(&matrix_(0, i), z.data(), size());
      result += row * (is_root_ ? row : z[i]);
    }
    return result;
  }

  /// Factors the damped matrix, with the `held` rows and columns replaced by those of the identity.
  bool factor(const Vec& damping, const Flags<N>& held, Ldlt<Scalar, N>& result) const {
    return result.factor([&](Index i, Index j) {
      if (held[i] || held[j]) return Scalar(i == j);
      return i == j ? matrix_(j, j) + damping[j] : matrix_(i, j);
    });
  }

  /// Minimises with damping[j] z[j]^2 / 2 added for each j. The `held` entries of `step` are given, and the others are
  /// found. False where the damped H is not positive definite.
  bool minimise(const Vec& damping, const Flags<N>& held, Vec& step, Ldlt<Scalar, N>& factor) const {
    Vec z = right_side_;
    for (Index j = 0; j < size(); ++j) {
      if (held[j] && step[j] != 0) add_multiple(step[j] * scale[j], &matrix_(0, j), z.data(), size());
    }
    if (is_root_) {
      if (!solve_by_qr(damping, held, z, factor)) return false;
    } else {
      if (!this->factor(damping, held, factor)) return false;
      factor.solve(z);
    }
    for (Index j = 0; j < size(); ++j) {
      if (!held[j]) step[j] = -z[j] * inverse_scale_[j];
    }
    return true;
  }

  /// H d = -g as a least-squares problem, whose minimum is the stationary point of an indefinite H.
  [[nodiscard]] Quadratic stationarity(const Flags<N>& held) const {
    SmallBuffer<Scalar> rows(size(), size() + 1);
    for (Index i = 0; i < size(); ++i) {
      for (Index j = 0; j <= size(); ++j) rows(i, j) = held[i] ? 0 : j < size() ? matrix_(i, j) : right_side_[i];
    }
    SmallBuffer<Scalar> root(size() + 1, size() + 1);
    root.fill(0);
    absorb_rows<Scalar>(rows, root);
    Quadratic result(size());
    result.from_root(root, inverse_scale_.data());
    return result;
  }

  /// Of the triangle R, without the `held` columns.
  [[nodiscard]] PivotedQr<Scalar> reveal_rank(const Flags<N>& held, Scalar tolerance) const {
    return {{matrix_.data(), size(), size(), size()}, held.data(), tolerance};
  }

 private:
  /// Returns 1 / length. A column too short to invert counts as zero.
  Scalar set_scale(Index j, Scalar length, Scalar stretch) {
    const bool usable = stretch > 0 && length >= std::numeric_limits<Scalar>::min() * std::max(stretch, Scalar(1));
    const Scalar inverse = usable ? 1 / length : 0;
    scale[j] = !usable ? 0 : stretch == 1 ? length : length / stretch;
    inverse_scale_[j] = inverse * stretch;
    return inverse;
  }

  /// Folds the rows [R z] into the triangle diag(sqrt(damping)).
  RESIDUA_OUTLINE bool solve_by_qr(const Vec& damping, const Flags<N>& held, Vec& z, Ldlt<Scalar, N>& factor) const {
    SmallBuffer<Scalar> rows(size(), size() + 1);
    SmallBuffer<Scalar> root(size() + 1, size() + 1);
    rows.fill(0);
    root.fill(0);
    for (Index j = 0; j < size(); ++j) {
      if (!held[j]) std::copy_n(&matrix_(0, j), j + 1, rows.column(j));
      root(j, j) = held[j] ? 1 : std::sqrt(damping[j]);
    }
    std::copy_n(z.data(), size(), rows.last_column());
    absorb_rows<Scalar>(rows, root);
    if (!factor.adopt(root)) return false;
    for (Index j = 0; j < size(); ++j) z[j] = root(j, size()) / root(j, j);
    factor.backward(z.data(), size());
    return true;
  }

  Square<Scalar, N> matrix_;
  Vec inverse_scale_;
  Vec right_side_;  ///< the gradient in z, or Q'r beside a triangle
  bool is_root_ = false;
};

}  // namespace residua::detail
