#pragma once

// What Levenberg-Marquardt and the dogleg share. Both keep the step within a trust region |D d| <= radius, and differ
// only in the path that they take when the Gauss-Newton step does not fit.

#include <algorithm>

#include "residua/iteration/step_rules.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The diagonal D that gives a trust region |D d| <= radius its shape.
enum class Damping {
  scaled,    ///< sqrt(diag J'J) at its largest so far, with which the units of the parameters do not matter
  identity,  ///< D = I
  relative,  ///< 1 / |p|, which limits each parameter's change to a share of itself
};

namespace detail {

/// The shape of a trust region. It is the base of each Path whose size is the radius, which adds `step`.
template <class Vec>
class TrustRegion {
  using Scalar = typename Vec::Scalar;

 public:
  TrustRegion(Damping damping, Index size)
      : diagonal(Vec::Constant(size, damping == Damping::identity ? 1 : 0)), damping_(damping) {}

  Vec diagonal;            ///< D
  Vec full_step;           ///< the Gauss-Newton step, inside the box
  Scalar full_length = 0;  ///< its |D d|

  [[nodiscard]] Scalar length(const Vec& step) const { return scaled_norm(diagonal, step); }

  /// Brings D and the full step up to date, and suggests a first radius.
  Scalar prepare(auto& model) {
    if (damping_ == Damping::scaled) diagonal = diagonal.cwiseMax(model.gauss_newton.quadratic.scale);
    for (Index j = 0; damping_ == Damping::relative && j < diagonal.size(); ++j)
      diagonal[j] = 1 / model.typical_size(j);
    full_step = model.gauss_newton.feasible_step(model.x, model.box);
    full_length = length(full_step);
    return first_radius(length(model.x), full_length,
                        damping_ == Damping::relative ? first_relative_radius : first_radius_factor);
  }

  /// Writes the direction of steepest descent as the region measures it, with |D d| = 1. Returns the slope along it.
  Scalar steepest_descent(const auto& model, Vec& direction) const {
    direction = model.descent();
    for (Index j = 0; j < direction.size(); ++j) direction[j] = direction[j] == 0 ? 0 : direction[j] / diagonal[j];
    const Scalar slope = norm(direction);
    for (Index j = 0; j < direction.size(); ++j)
      direction[j] = direction[j] == 0 ? 0 : direction[j] / slope / diagonal[j];
    return slope;
  }

 private:
  /// Relative damping is for creeping where bolder steps have failed, so its first step is a tenth of the parameters.
  static constexpr double first_relative_radius = 0.1;

  Damping damping_;
};

/// The Control that keeps the step within the region where the quadratic model has proved right.
template <class Vec>
class TrustControl {
  using Scalar = typename Vec::Scalar;

 public:
  static constexpr bool counts_rejections = true;

  /// With a radius of 0, the path suggests the first.
  TrustControl(const TrustRegion<Vec>& region, Scalar radius) : region_(region), radius_(radius) {}

  void begin(const auto& /*model*/, Scalar suggested) {
    if (radius_ == 0) radius_ = suggested;
  }
  [[nodiscard]] Scalar size() const { return radius_; }

  bool accepts(const auto& model, const Trial<Scalar>& trial) {
    const Scalar predicted = trial.linear_change + model.gauss_newton.quadratic.curvature(model.step()) / 2;
    const Scalar gain = gain_ratio(trial.cost_change, predicted);
    radius_ = next_radius(radius_, region_.length(model.step()), gain, trial, model.box.bounded);
    return is_step_accepted(trial.cost_change, predicted);
  }

 private:
  const TrustRegion<Vec>& region_;
  Scalar radius_;
};

}  // namespace detail
}  // namespace residua
