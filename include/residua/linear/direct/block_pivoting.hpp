#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/bounds.hpp"
#include "residua/linear/direct/positive_definite.hpp"

namespace residua::detail {

/// Bounded least squares by block principal pivoting on the normal equations, after Judice and Pires.
///
/// Each round holds all the parameters that have left the box, and frees all whose gradient pulls them off their
/// bounds. A few rounds suffice unless the columns are strongly correlated, whereas ActiveSet takes one for each
/// parameter. Unlike ActiveSet, it may cycle.
template <class Scalar, int N>
class BlockPivoting {
 public:
  using Vec = Vector<Scalar, N>;

  /// `quadratic` holds the normal equations at x. They have full rank, and the condition number `condition`.
  BlockPivoting(const Quadratic<Scalar, N>& quadratic, const Box<Scalar, N>& box, Vec& x, Scalar residual_norm,
                Scalar condition)
      : quadratic_(quadratic),
        box_(box),
        x_(x),
        free_(x.size()),
        residual_norm_(residual_norm),
        condition_(condition) {}

  /// Moves x to the minimum in the box, given the minimum without bounds as `point`. Returns false, with x unchanged,
  /// if a few rounds do not find it.
  bool minimise(Vec point) {
    Vec gradient = Vec::Zero(x_.size());
    choose_free_set(point, gradient);
    for (int round = 0; round < max_rounds && solve_free_set(point, gradient); ++round) {
      if (choose_free_set(point, gradient)) continue;
      x_ = point;
      return true;
    }
    return false;
  }

 private:
  /// Each round costs a factorisation, so a problem that needs more than this is better left to ActiveSet.
  static constexpr int max_rounds = 10;
  /// The error of the scaled gradient, relative to the sizes of its terms: a few roundings.
  static constexpr Scalar gradient_error = 4 * epsilon<Scalar>;

  /// Chooses the free parameters, and puts the others on their bounds. A parameter that is within rounding of a bound
  /// is put on it too. Returns whether the choice has changed.
  bool choose_free_set(Vec& point, const Vec& gradient) {
    const Vec& scale = quadratic_.scale;
    const Scalar rounding = gradient_error * (residual_norm_ + scaled_norm(scale, Vec(point - x_)));
    bool has_changed = false;
    free_count_ = 0;
    for (Index j = 0; j < x_.size(); ++j) {
      if (box_.fixes(j)) continue;
      const Scalar above_lower = point[j] - box_.lower[j];
      const Scalar below_upper = box_.upper[j] - point[j];
      const Scalar slack = std::min(above_lower, below_upper) * scale[j];  // negative outside the box
      const bool was_held = slack == 0;
      const bool is_pulled = std::abs(gradient[j]) > rounding && !box_.blocks(j, point[j], -gradient[j]);
      const bool is_free = was_held ? is_pulled : slack > condition_ * rounding;
      has_changed = has_changed || is_free == was_held;
      if (is_free) free_[free_count_++] = j;
      else point[j] = above_lower < below_upper ? box_.lower[j] : box_.upper[j];
    }
    return has_changed;
  }

  /// Finds the gradient at `point`, in the scaled variables.
  void find_gradient(const Vec& point, Vec& gradient) const {
    gradient = quadratic_.right_side();
    for (Index j = 0; j < x_.size(); ++j) {
      const Scalar z = (point[j] - x_[j]) * quadratic_.scale[j];
      if (z != 0) add_multiple(z, &quadratic_.matrix()(0, j), gradient.data(), x_.size());
    }
  }

  /// Moves the free parameters to their unbounded minimum, and finds the gradient there. Returns false on failure.
  bool solve_free_set(Vec& point, Vec& gradient) const {
    for (Index k = 0; k < free_count_; ++k) point[free_[k]] = x_[free_[k]];
    find_gradient(point, gradient);
    Vec z = x_;
    for (Index k = 0; k < free_count_; ++k) z[k] = gradient[free_[k]];
    const auto entry = [&](Index i, Index j) { return quadratic_.matrix()(free_[j], free_[i]); };
    if (!solve_positive_definite(free_count_, z, entry)) return false;
    for (Index k = 0; k < free_count_; ++k) point[free_[k]] -= z[k] * quadratic_.inverse_scale()[free_[k]];
    find_gradient(point, gradient);
    return first_not_finite(point.data(), point.size()) < 0;
  }

  const Quadratic<Scalar, N>& quadratic_;
  const Box<Scalar, N>& box_;
  Vec& x_;
  Scratch<Index, stack_parameters> free_;  ///< the indices of the free parameters
  Index free_count_ = 0;
  Scalar residual_norm_;  ///< |r| at x
  Scalar condition_;
};

}  // namespace residua::detail
