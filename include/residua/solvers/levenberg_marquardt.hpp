#pragma once

#include <algorithm>
#include <cmath>

#include "residua/iteration/trust_region.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The curve of solutions of (J'J + lambda D'D) d = -J'r, by their length |D d|.
template <class Vec>
class DampedCurve : public TrustRegion<Vec> {
  using Scalar = typename Vec::Scalar;

 public:
  using TrustRegion<Vec>::TrustRegion;

  template <class Model>
  Vec step(Model& model, Scalar radius) {
    return this->full_length <= (1 + slack) * radius ? this->full_step : search(model, radius);
  }

 private:
  static constexpr auto slack = Scalar(0.1);

  /// Newton's method on 1 / |D d(lambda)|, which is nearly linear, within a bracket (Hebden, Moré).
  template <class Model>
  RESIDUA_OUTLINE Vec search(Model& model, Scalar radius) {
    auto& subproblem = model.first;
    Vec step;
    const Scalar slope = this->steepest(model, step);
    Vec fallback = radius * step;  // the limit of strong damping
    const Vec ratio = this->diagonal.cwiseProduct(subproblem.quadratic.inverse_scale())
                          .cwiseMin(std::sqrt(std::numeric_limits<Scalar>::max()) * epsilon<Scalar>);
    auto staying = subproblem.held;
    for (Index j = 0; j < ratio.size(); ++j) staying[j] = staying[j] || ratio[j] == 0;
    Scalar low = 0;
    Scalar high = slope / radius;
    Scalar last_length = 0;
    for (int k = 0; k < 20 && std::isfinite(high); ++k) {
      if (!(lambda_ > low && lambda_ < high)) lambda_ = std::max(high / 1000, std::sqrt(low) * std::sqrt(high));
      const Vec damping = (lambda_ * ratio.cwiseAbs2()).cwiseMin(std::numeric_limits<Scalar>::max() * epsilon<Scalar>);
      const bool solved = subproblem.solve(damping, staying, model.x, model.box, step);
      const Scalar length = solved ? this->length(step) : infinity<Scalar>;
      if (length <= (1 + slack) * radius && length > 0) {
        fallback = step;
        // Where J is singular, the shortest of the undamped steps may lie inside the region.
        if (length >= (1 - slack) * radius || length <= Scalar(1.01) * std::exchange(last_length, length)) break;
      }
      (length < radius ? high : low) = lambda_;
      if (!std::isfinite(length) || length == 0) continue;
      const Vec direction = ratio.cwiseProduct(this->diagonal.cwiseProduct(step) / length);
      lambda_ += (length / radius - 1) / subproblem.factor.inverse_form(direction);
    }
    return fallback;
  }

  Scalar lambda_ = 0;
};

}  // namespace detail

/// (J'J + lambda D'D) d = -J'r, with lambda chosen to keep the step within a trust region. The solver to try first.
template <std::floating_point Scalar = double>
class LevenbergMarquardt : public detail::TrustRegionSolver<LevenbergMarquardt<Scalar>, Scalar, detail::DampedCurve> {
 public:
  using detail::TrustRegionSolver<LevenbergMarquardt, Scalar, detail::DampedCurve>::TrustRegionSolver;
  static constexpr bool has_shortcut = true;
};

}  // namespace residua::RESIDUA_TARGET
