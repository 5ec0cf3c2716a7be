#pragma once

#include <cmath>

#include "residua/iteration/trust_region_solver.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The path that runs down the gradient to the Cauchy point, where the model is lowest on that line, and from there
/// straight to the Gauss-Newton step.
template <class Vec>
class DoglegPath : public TrustRegion<Vec> {
  using Scalar = typename Vec::Scalar;

 public:
  using TrustRegion<Vec>::TrustRegion;

  /// The point where the path leaves the region, or its end.
  [[nodiscard]] Vec step(const auto& model, Scalar radius) const {
    if (this->full_length <= radius) return this->full_step;
    Vec downhill;
    const Scalar slope = this->steepest_descent(model, downhill);
    const Scalar cauchy_length = slope / model.gauss_newton.quadratic.curvature(downhill);
    if (!(cauchy_length < radius)) return radius * downhill;
    const Vec cauchy = cauchy_length * downhill;
    Vec leg = this->full_step - cauchy;
    leg /= this->length(leg);
    // In units of the radius, |D (cauchy + t leg)| = 1 is the equation t^2 + 2 along t = rest.
    const Scalar along = this->diagonal.cwiseProduct(cauchy / radius).dot(this->diagonal.cwiseProduct(leg));
    const Scalar rest = 1 - (cauchy_length / radius) * (cauchy_length / radius);
    return cauchy + radius * rest / (along + std::sqrt(along * along + rest)) * leg;
  }
};

}  // namespace detail

/// Powell's dogleg, for least squares. Within a trust region it steps between steepest descent and the solution of
/// J'J d = -J'r, and so needs only one factorisation at each point.
///
///     const auto fit = residua::Dogleg{}.solve(residuals, start);
template <std::floating_point Scalar = double>
class Dogleg : public detail::TrustRegionSolver<Dogleg<Scalar>, Scalar, detail::DoglegPath> {
 public:
  Dogleg() = default;
  /// Gives the trust region this shape.
  explicit Dogleg(Damping damping) : Dogleg::TrustRegionSolver(damping) {}
};

}  // namespace residua::RESIDUA_TARGET
