#pragma once

#include <algorithm>
#include <cmath>

#include "residua/iteration/trust_region.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// Down the gradient to the model's lowest point on that line, and from there straight to the Gauss-Newton step.
template <class Vec>
class DoglegPath : public TrustRegion<Vec> {
  using Scalar = typename Vec::Scalar;

 public:
  using TrustRegion<Vec>::TrustRegion;

  template <class Model>
  Vec step(const Model& model, Scalar radius) const {
    if (this->full_length <= radius) return this->full_step;
    Vec knee;
    const Scalar slope = this->steepest(model, knee);
    const Scalar to_knee = slope / model.first.quadratic.curvature(knee);
    if (!(to_knee < radius)) return radius * knee;
    knee *= to_knee;
    // The t for which |D (knee + t leg)| = radius, with the leg scaled to length one and the rest to the radius.
    Vec leg = this->full_step - knee;
    leg /= this->length(leg);
    const Scalar along = this->diagonal.cwiseProduct(knee / radius).dot(this->diagonal.cwiseProduct(leg));
    const Scalar rest = 1 - (to_knee / radius) * (to_knee / radius);
    return knee + radius * rest / (along + std::sqrt(along * along + rest)) * leg;
  }
};

}  // namespace detail

/// Powell's dogleg: a trust region that needs only one factorisation at each point.
template <std::floating_point Scalar = double>
class Dogleg : public detail::TrustRegionSolver<Dogleg<Scalar>, Scalar, detail::DoglegPath> {
 public:
  using detail::TrustRegionSolver<Dogleg, Scalar, detail::DoglegPath>::TrustRegionSolver;
};

}  // namespace residua::RESIDUA_TARGET
