#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/ldlt.hpp"
#include "residua/algebra/pivoted_qr.hpp"

namespace residua::detail {

/// One flag per parameter.
template <int N>
using Flags = Eigen::Array<bool, N, 1>;

template <class Scalar>
bool is_upper_triangle_finite(Block<Scalar> matrix) {
  for (Index j = 0; j < matrix.columns; ++j) {
    if (first_not_finite(matrix.column(j), j + 1) >= 0) return false;
  }
  return true;
}

/// A quadratic model of the cost: the change g'd + d'H d / 2 that a step d is expected to make.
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

  /// Sets the gradient and the scale alone, from the diagonal and the last column of [J r]'[J r]. Column j of J was
  /// multiplied by `factors[j]` before the products were formed, which is undone here.
  void from_diagonal(Block<Scalar> products, const Scalar* factors) {
    for (Index j = 0; j < size(); ++j) {
      gradient[j] = set_scale(j, std::sqrt(products(j, j)), factors[j]) * products(j, size());
      gradient[j] *= scale[j];
    }
  }

  /// Sets the Gauss-Newton model, with H = J'J, from the whole upper triangle of [J r]'[J r].
  void from_products(Block<Scalar> products, const Scalar* factors) {
    matrix_.resize(size(), size());
    has_qr_factor_ = false;
    Vec& inverse = right_side_;
    for (Index j = 0; j < size(); ++j) inverse[j] = set_scale(j, std::sqrt(products(j, j)), factors[j]);
    for (Index j = 0; j < size(); ++j) {
      for (Index i = 0; i <= j; ++i) matrix_(i, j) = matrix_(j, i) = products(i, j) * inverse[i] * inverse[j];
    }
    for (Index j = 0; j < size(); ++j) right_side_[j] *= products(j, size());
    gradient = right_side_.cwiseProduct(scale);
  }

  /// Sets the same model from the triangular QR factor of [J r].
  void from_qr_factor(Block<Scalar> triangle, const Scalar* factors) {
    matrix_.setZero(size(), size());
    has_qr_factor_ = true;
    std::copy_n(triangle.last_column(), size(), right_side_.data());
    for (Index j = 0; j < size(); ++j) {
      const Scalar inverse = set_scale(j, std::sqrt(dot(triangle.column(j), triangle.column(j), j + 1)), factors[j]);
      for (Index i = 0; i <= j; ++i) matrix_(i, j) = triangle(i, j) * inverse;
      gradient[j] = dot(&matrix_(0, j), right_side_.data(), j + 1) * scale[j];
    }
  }

  /// Sets Newton's model from a gradient and the upper triangle of a Hessian, which may be indefinite. `sizes` are the
  /// magnitudes of the parameters.
  void from_hessian(const Vec& its_gradient, Block<Scalar> hessian, const Vec& sizes) {
    matrix_.resize(size(), size());
    has_qr_factor_ = false;
    for (Index j = 0; j < size(); ++j) {
      // Where the diagonal gives a parameter no scale, its slope or its coupling to another parameter does.
      Scalar slope = std::abs(its_gradient[j]);
      for (Index i = 0; i < size(); ++i)
        slope = std::max(slope, std::abs(hessian(std::min(i, j), std::max(i, j))) * sizes[i]);
      const Scalar least = hessian(j, j) <= epsilon<Scalar> * slope / sizes[j] ? std::sqrt(slope / sizes[j]) : 0;
      set_scale(j, std::max(std::sqrt(std::abs(hessian(j, j))), least), 1);
    }
    for (Index j = 0; j < size(); ++j) {
      for (Index i = 0; i <= j; ++i)
        matrix_(i, j) = matrix_(j, i) = hessian(i, j) * inverse_scale_[i] * inverse_scale_[j];
    }
    gradient = its_gradient;
    right_side_ = gradient.cwiseProduct(inverse_scale_);
  }

  [[nodiscard]] Index size() const { return gradient.size(); }
  /// Whether H is held as a triangle.
  [[nodiscard]] bool has_qr_factor() const { return has_qr_factor_; }
  /// 1 / scale, or 0 where the scale is 0.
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
      for (Index j = i; has_qr_factor_ && j < size(); ++j) row += matrix_(i, j) * z[j];
      if (!has_qr_factor_) row = dot(&matrix_(0, i), z.data(), size());
      result += row * (has_qr_factor_ ? row : z[i]);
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
    if (has_qr_factor_) {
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

  /// The model of the least-squares problem |H d + g|^2. Its minimum solves H d = -g even where H is indefinite.
  [[nodiscard]] Quadratic newton_equations(const Flags<N>& held) const {
    SmallBuffer<Scalar> rows(size(), size() + 1);
    for (Index i = 0; i < size(); ++i) {
      for (Index j = 0; j <= size(); ++j) rows(i, j) = held[i] ? 0 : j < size() ? matrix_(i, j) : right_side_[i];
    }
    SmallBuffer<Scalar> triangle(size() + 1, size() + 1);
    triangle.fill(0);
    absorb_rows<Scalar>(rows, triangle);
    Quadratic result(size());
    result.from_qr_factor(triangle, inverse_scale_.data());
    return result;
  }

  /// A pivoted QR of the triangle R without the `held` columns, which shows its rank and its null space.
  [[nodiscard]] PivotedQr<Scalar> reveal_rank(const Flags<N>& held, Scalar tolerance) const {
    return {{matrix_.data(), size(), size(), size()}, held.data(), tolerance};
  }

 private:
  /// Sets the scale of parameter j from the length of its multiplied column, and returns 1 / length. A column too short
  /// to invert counts as zero.
  Scalar set_scale(Index j, Scalar length, Scalar factor_of_column) {
    const bool usable =
        factor_of_column > 0 && length >= std::numeric_limits<Scalar>::min() * std::max(factor_of_column, Scalar(1));
    const Scalar inverse = usable ? 1 / length : 0;
    scale[j] = !usable ? 0 : factor_of_column == 1 ? length : length / factor_of_column;
    inverse_scale_[j] = inverse * factor_of_column;
    return inverse;
  }

  /// Solves the damped problem without squaring R, by folding the rows [R z] into the triangle diag(sqrt(damping)).
  RESIDUA_OUTLINE bool solve_by_qr(const Vec& damping, const Flags<N>& held, Vec& z, Ldlt<Scalar, N>& factor) const {
    SmallBuffer<Scalar> rows(size(), size() + 1);
    SmallBuffer<Scalar> triangle(size() + 1, size() + 1);
    rows.fill(0);
    triangle.fill(0);
    for (Index j = 0; j < size(); ++j) {
      if (!held[j]) std::copy_n(&matrix_(0, j), j + 1, rows.column(j));
      triangle(j, j) = held[j] ? 1 : std::sqrt(damping[j]);
    }
    std::copy_n(z.data(), size(), rows.last_column());
    absorb_rows<Scalar>(rows, triangle);
    if (!factor.set_from_root(triangle)) return false;
    for (Index j = 0; j < size(); ++j) z[j] = triangle(j, size()) / triangle(j, j);
    factor.back_substitute(z.data(), size());
    return true;
  }

  Square<Scalar, N> matrix_;
  Vec inverse_scale_;
  Vec right_side_;  ///< the gradient in z, or Q'r where H is held as a triangle
  bool has_qr_factor_ = false;
};

}  // namespace residua::detail
