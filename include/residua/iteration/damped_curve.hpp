#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/iteration/trust_region.hpp"

namespace residua::detail {

/// The path of the solutions of (J'J + lambda D'D) d = -J'r, by their length |D d|.
template <class Vec>
class DampedCurve : public TrustRegion<Vec> {
  using Scalar = typename Vec::Scalar;

 public:
  using TrustRegion<Vec>::TrustRegion;

  /// The Gauss-Newton step if it fits, and else the damped step that is about as long as the radius.
  Vec step(auto& model, Scalar radius) {
    return this->full_length <= (1 + slack) * radius ? this->full_step : find_damped_step(model, radius);
  }

 private:
  static constexpr auto slack = Scalar(radius_slack);
  /// The search usually takes two or three rounds. These suffice to bisect its bracket where Newton's method fails.
  static constexpr int most_rounds = 20;
  /// A lambda outside the bracket [low, high] is replaced by max(high / 1000, sqrt(low high)), as in Moré (1978).
  static constexpr Scalar fall_from_top = 1000;
  /// A step that grows by less than this factor as lambda falls has reached its limit. That happens where J is
  /// singular, and the shortest of the undamped steps lies inside the region.
  static constexpr auto least_growth = Scalar(1.01);

  /// Finds lambda by Newton's method on 1 / |D d(lambda)|, which is nearly linear, within a bracket (Hebden, Moré).
  template <class Model>
  RESIDUA_OUTLINE Vec find_damped_step(Model& model, Scalar radius) {
    constexpr Scalar largest = std::numeric_limits<Scalar>::max();
    auto& subproblem = model.gauss_newton;
    Vec step;
    const Scalar slope = this->steepest_descent(model, step);
    Vec best = radius * step;  // This is the limit of strong damping.
    // The subproblem is scaled to a unit diagonal, so it needs D in those variables. The caps prevent overflow.
    const Vec scaled_diagonal = this->diagonal.cwiseProduct(subproblem.quadratic.inverse_scale())
                                    .cwiseMin(std::sqrt(largest) * epsilon<Scalar>);
    auto staying = subproblem.held;
    for (Index j = 0; j < staying.size(); ++j) staying[j] = staying[j] || scaled_diagonal[j] == 0;
    Scalar low = 0;
    Scalar high = slope / radius;
    Scalar last_length = 0;
    for (int round = 0; round < most_rounds && std::isfinite(high); ++round) {
      if (!(lambda_ > low && lambda_ < high))
        lambda_ = std::max(high / fall_from_top, std::sqrt(low) * std::sqrt(high));
      const Vec damping = (lambda_ * scaled_diagonal.cwiseAbs2()).cwiseMin(largest * epsilon<Scalar>);
      const bool is_solved = subproblem.solve_damped(damping, staying, model.x, model.box, step);
      const Scalar length = is_solved ? this->length(step) : infinity<Scalar>;
      if (length <= (1 + slack) * radius && length > 0) {
        best = step;
        if (length >= (1 - slack) * radius || length <= least_growth * std::exchange(last_length, length)) break;
      }
      (length < radius ? high : low) = lambda_;
      if (!std::isfinite(length) || length == 0) continue;
      const Vec direction = scaled_diagonal.cwiseProduct(this->diagonal.cwiseProduct(step) / length);
      lambda_ += (length / radius - 1) / subproblem.factor.inverse_quadratic_form(direction);
    }
    return best;
  }

  Scalar lambda_ = 0;  ///< the last one, from which the next search begins
};

}  // namespace residua::detail
