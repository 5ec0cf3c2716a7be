#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "residua/iteration/damped_curve.hpp"
#include "residua/iteration/diagnosis/probes.hpp"
#include "residua/iteration/solve_loop.hpp"

namespace residua::detail {

/// The profile of the cost in parameter j: the least cost that the others reach while j is held at other values. Each
/// point that it finds is offered to the Probes.
///
/// A *distance* t stands for the value p + size (e^t - 1), where the size has the sign of p. For a parameter that is as
/// large as its size, that is p e^t. So a positive distance leads *outward*, and a negative one *inward*, toward zero.
template <class Model>
class Profile {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;

 public:
  /// The other parameters begin at `origin`, and those that are `held` stay there.
  Profile(Model& model, Probes<Model>& probes, const Vec& origin, const typename Model::Chosen& held, Index j,
          Scalar size)
      : model_(model),
        probes_(probes),
        origin_(origin),
        held_(held),
        j_(j),
        size_(std::copysign(size, model.x[j])),
        level_(probes.level_tolerance()) {
    held_[j] = true;
  }

  Scalar way_to_edge = 0;  ///< a move toward the side where `find_wall` has left the domain at once, if it has

  /// The distance of the *wall* on the side of this sign, which is where the profile begins to rise, or infinity if it
  /// does not. A rise above the lowest point counts if it is a `clear_rise`, or doubles twice in a row.
  Scalar find_wall(Scalar side) {
    Vec point = origin_;
    Scalar lowest_rise = 0;
    Scalar last_height = 0;
    Scalar doubled_at = 0;  // the last distance, if the height doubled there
    for (const Scalar distance : distances) {
      const Scalar last_value = std::exchange(point[j_], value_at(side * distance));
      if (point[j_] == last_value) continue;
      if (point[j_] * last_value < 0 && probes_.has_found_lower()) break;  // The solve itself may change the sign.
      const auto [rise, error_bound] = finish_others(point);
      if (std::isnan(rise)) {
        if (distance != distances[0]) break;
        way_to_edge = side * size_;
        return distance;
      }
      // Far out in a valley, a model may lose many digits to cancellation. Unlike that noise, a wall keeps growing.
      const Scalar height = rise - error_bound - lowest_rise;
      const bool has_doubled = last_height > level_ && height > 2 * last_height;
      if (has_doubled && doubled_at > 0) return doubled_at;
      if (height > clear_rise * level_) return distance;
      doubled_at = has_doubled ? distance : 0;
      if (side > 0 && distance >= 1 && rise > lowest_rise - level_) break;  // Nothing more is gained on the way out.
      last_height = height;
      lowest_rise = std::min(lowest_rise, rise);
    }
    return infinity<Scalar>;
  }

  /// Whether a bound closes the side of this sign.
  [[nodiscard]] bool is_bounded(Scalar side) const {
    return std::isfinite(side * size_ > 0 ? model_.box.upper[j_] : model_.box.lower[j_]);
  }

  /// Whether the profile is level at this distance to both sides.
  bool is_level(Scalar distance) {
    return std::abs(rise_at(value_at(distance))) <= level_ && std::abs(rise_at(value_at(-distance))) <= level_;
  }

  /// The profile at one value, less the model's cost. NaN where the cost is not defined.
  Scalar rise_at(Scalar value) {
    Vec point = origin_;
    point[j_] = within_bounds(value);
    return finish_others(point).rise;
  }

 private:
  /// The first distance places a minimum to a thousandth of the size. Each point begins from the one before, so the
  /// later ones grow slowly enough for the other parameters to follow.
  static constexpr auto distances =
      std::to_array<Scalar>({0x1p-10, 0x1p-8, 0x1p-6, 0x1p-4, 0.25, 0.5, 1, 2, 3, 4, 6, 8});
  /// A rise of this many times what counts as level is a wall by itself.
  static constexpr Scalar clear_rise = 1000;
  /// The others are finished to a thousandth of `level_share` with this tolerance, which mostly takes about five steps.
  static constexpr double tolerance = 3e-5;
  static constexpr int most_steps = 25;

  struct Height {
    Scalar rise;         ///< over the model's cost
    Scalar error_bound;  ///< how much lower the profile may be, through rounding or because the steps ran out
  };

  [[nodiscard]] Scalar within_bounds(Scalar value) const {
    return std::clamp(value, model_.box.lower[j_], model_.box.upper[j_]);
  }
  [[nodiscard]] Scalar value_at(Scalar distance) const {
    return within_bounds(model_.x[j_] + size_ * std::expm1(distance));
  }

  /// Moves `point` downhill by Levenberg-Marquardt steps, which count as evaluations but not as iterations.
  RESIDUA_OUTLINE Height finish_others(Vec& point) {
    const Vec from = point;
    auto box = model_.box;
    box.bounded = true;
    box.lower = held_.select(from, box.lower);
    box.upper = held_.select(from, box.upper);
    auto& monitor = model_.monitor;
    const ScopedValue hidden(monitor.steps_shown, StepsShown::none);
    const ScopedValue own_count(monitor.budget.iterations, 0);
    const ScopedValue own_limit(monitor.budget.most_iterations, most_steps);
    Model side(model_.problem, box, from, Order::gauss_newton, monitor);
    side.is_side_solve = true;
    model_.problem.forget_tuning();
    if (!std::isfinite(from[j_]) || !monitor.allows_probe() || !side.rebuild(Order::gauss_newton))
      return {not_a_number<Scalar>, 0};

    WarmStart<Scalar, Vec::SizeAtCompileTime> cold;
    cold.last_step_limits = {0, 0};  // Every step is evaluated, since it is the cost that is wanted.
    DampedCurve<Vec> path(Damping::scaled, from.size());
    const Stopping stopping{.tolerance = tolerance};
    const auto status = SolveLoop(side, stopping, cold).descend(path, TrustControl<Vec>(path, 0));
    point = side.x;
    const Scalar rise = side.cost - model_.cost;
    probes_.offer(point, rise + side.cost_margin(), level_);
    const Scalar decrement_left = status == Status::out_of_budget ? side.gauss_newton.decrement : 0;
    return {rise, decrement_left * decrement_left + side.cost_margin()};
  }

  Model& model_;
  Probes<Model>& probes_;
  Vec origin_;
  typename Model::Chosen held_;
  Index j_;
  Scalar size_;
  Scalar level_;  ///< the largest change in the profile that counts as none
};

}  // namespace residua::detail
