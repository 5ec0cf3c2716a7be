#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/bounds.hpp"
#include "residua/linear/direct/leading.hpp"

namespace residua::detail {

/// Bounded least squares by block pivoting on the normal equations, after Judice and Pires.
///
/// Each round holds all the parameters that have left the box, and frees all that pull away from their bounds. Unless
/// the columns are strongly correlated a few rounds do, where ActiveSet takes one for each parameter. It may cycle.
template <class Scalar, int N>
class BlockPivoting {
 public:
  using Vec = Vector<Scalar, N>;

  /// `quadratic` is a matrix of full rank at x, where the residuals have length `misfit`.
  BlockPivoting(const Quadratic<Scalar, N>& quadratic, const Box<Scalar, N>& box, Vec& x, Scalar misfit,
                Scalar condition)
      : quadratic_(quadratic), box_(box), x_(x), free_(x.size()), misfit_(misfit), condition_(condition) {}

  /// From the minimum without bounds, moves x to that in the box. False, with x as it was, if a few rounds do not do.
  bool minimise(Vec point) {
    Vec slope = Vec::Zero(x_.size());
    exchange(point, slope);
    for (int round = 0; round < 10 && solve(point, slope); ++round) {
      if (exchange(point, slope)) continue;
      x_ = point;
      return true;
    }
    return false;
  }

 private:
  /// Chooses the free parameters, and puts the others on their bounds. Rounding alone keeps none off its bound.
  /// True if the choice has changed.
  bool exchange(Vec& point, const Vec& slope) {
    const Vec& scale = quadratic_.scale;
    const Scalar rounding = 4 * epsilon<Scalar> * (misfit_ + scaled_norm(scale, Vec(point - x_)));
    bool has_changed = false;
    count_ = 0;
    for (Index j = 0; j < x_.size(); ++j) {
      if (box_.fixes(j)) continue;
      const Scalar bound = point[j] - box_.lower[j] < box_.upper[j] - point[j] ? box_.lower[j] : box_.upper[j];
      const Scalar room = std::min(point[j] - box_.lower[j], box_.upper[j] - point[j]) * scale[j];
      const bool is_pulled = std::abs(slope[j]) > rounding && !box_.blocks(j, point[j], -slope[j]);
      const bool is_free = room == 0 ? is_pulled : room > condition_ * rounding;
      has_changed = has_changed || is_free == (room == 0);
      if (is_free) free_[count_++] = j;
      else point[j] = bound;
    }
    return has_changed;
  }

  void find_slope(const Vec& point, Vec& slope) const {
    slope = quadratic_.right_side();
    for (Index j = 0; j < x_.size(); ++j) {
      const Scalar z = (point[j] - x_[j]) * quadratic_.scale[j];
      if (z != 0) add_multiple(z, &quadratic_.matrix()(0, j), slope.data(), x_.size());
    }
  }

  /// Moves the free parameters to their minimum.
  bool solve(Vec& point, Vec& slope) const {
    for (Index k = 0; k < count_; ++k) point[free_[k]] = x_[free_[k]];
    find_slope(point, slope);
    Vec z = x_;
    for (Index k = 0; k < count_; ++k) z[k] = slope[free_[k]];
    if (!solve_leading(count_, z, [&](Index i, Index j) { return quadratic_.matrix()(free_[j], free_[i]); }))
      return false;
    for (Index k = 0; k < count_; ++k) point[free_[k]] -= z[k] * quadratic_.inverse_scale()[free_[k]];
    find_slope(point, slope);
    return first_not_finite(point.data(), point.size()) < 0;
  }

  const Quadratic<Scalar, N>& quadratic_;
  const Box<Scalar, N>& box_;
  Vec& x_;
  Scratch<Index, stack_parameters> free_;
  Index count_ = 0;  ///< of the free parameters
  Scalar misfit_;
  Scalar condition_;
};

}  // namespace residua::detail
