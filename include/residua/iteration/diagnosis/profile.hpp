#pragma once

#include <algorithm>
#include <cmath>

#include "residua/iteration/damped_curve.hpp"
#include "residua/iteration/diagnosis/probes.hpp"
#include "residua/iteration/solve_loop.hpp"

namespace residua::detail {

/// The profile of the cost in parameter j: the least cost that the others reach while j is held at other values. It
/// offers each point that it finds to the Probes.
///
/// A *distance* t stands for the value p + size (e^t - 1), where `size` has the sign of p. For a parameter that is as
/// large as its size, that is p e^t, so a positive distance leads outward and a negative one toward zero.
template <class Model>
class Profile {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  using Chosen = Flags<Vec::SizeAtCompileTime>;

 public:
  /// The parameters that are `kept` stay where they are too.
  Profile(Model& model, Probes<Model>& probes, const Chosen& kept, Index j, Scalar size)
      : model_(model), probes_(probes), held_(kept), j_(j), size_(std::copysign(size, model.x[j])), tolerance_(std::max(probes.tolerance(), level_share * model.cost)) {
    held_[j] = true;
  }

  /// The distance at which the profile first rises, on the side of this sign, or infinity if it does not.
  Scalar find_wall(Scalar side) {
    Vec point = model_.x;
    Scalar least = 0;
    Scalar last_height = 0;
    for (const Scalar distance : distances) {
      const Scalar last_value = std::exchange(point[j_], value_at(side * distance));
      if (point[j_] == last_value) continue;
      const auto [rise, doubt] = finish_others(point);
      if (std::isnan(rise)) return distance == distances[0] ? distance : infinity<Scalar>;
      // Far out in a valley, a model may lose many digits to cancellation. Unlike that noise, a wall keeps growing.
      const Scalar height = rise - doubt - least;
      if (height > clear_rise * tolerance_ || (last_height > tolerance_ && height > 2 * last_height)) return distance;
      if (side > 0 && distance >= 1 && rise > least - tolerance_) break;  // Nothing more is gained on the way out.
      last_height = height;
      least = std::min(least, rise);
    }
    return infinity<Scalar>;
  }

  /// Finishes the others at the present value.
  void finish_here() {
    Vec point = model_.x;
    finish_others(point);
  }

  /// Whether a bound closes the side of this sign.
  [[nodiscard]] bool is_bounded(Scalar side) const {
    return std::isfinite(side * size_ > 0 ? model_.box.upper[j_] : model_.box.lower[j_]);
  }

  /// Whether the profile is level at this distance to both sides.
  bool is_level(Scalar distance) {
    return std::abs(try_value(value_at(distance))) <= tolerance_ &&
           std::abs(try_value(value_at(-distance))) <= tolerance_;
  }

  /// Tries the opposite sign. A valley that leads out to infinity often comes back from the other side, and goes on
  /// falling there.
  void try_opposite() { try_value(-model_.x[j_]); }

  /// Tries values that have nothing to do with the present one. A lost breakpoint or peak belongs within the range of
  /// x, a width is a part of that range, and a rate is its inverse.
  void search_widely(const Range<Scalar>& x) {
    constexpr int positions = 12;  // A peak that is wider than a fortieth of the range then overlaps one of them.
    constexpr Scalar part = 4;
    constexpr Scalar other_scale = 1000;
    const Scalar value = model_.x[j_];
    for (const Scalar other : {model_.start[j_], value / other_scale, value * other_scale}) try_value(other);
    if (x.width() == 0) return;
    for (const Scalar other : {x.width() / part, part / x.width()}) try_value(std::copysign(other, value));
    for (int k = 0; k < positions; ++k) try_value(x.at((Scalar(k) + Scalar(0.5)) / positions));
  }

 private:
  /// The first distance places a minimum to a thousandth of the size. Each point starts from the one before, so the
  /// later ones grow slowly enough for the others to follow.
  static constexpr Scalar distances[] = {0x1p-10, 0x1p-8, 0x1p-6, 0x1p-4, 0.25, 0.5, 1, 2, 3, 4, 6, 8};
  /// The others need be finished only to a tenth of the Probes' tolerance, which mostly takes about five steps.
  static constexpr Stopping stopping{.max_iterations = 25, .tolerance = 3e-5};

  /// A profile is level if it changes by less than this share of the cost. A smaller one would drive a runaway parameter
  /// out to where the model is mostly rounding error.
  static constexpr auto level_share = Scalar(1e-6);
  /// A rise of this many tolerances is a wall by itself.
  static constexpr Scalar clear_rise = 1000;

  struct Height {
    Scalar rise;   ///< over the model's cost; NaN where the cost is not defined
    Scalar doubt;  ///< how much lower the profile may be
  };

  [[nodiscard]] Scalar inside(Scalar value) const {
    return std::clamp(value, model_.box.lower[j_], model_.box.upper[j_]);
  }
  [[nodiscard]] Scalar value_at(Scalar distance) const { return inside(model_.x[j_] + size_ * std::expm1(distance)); }

  Scalar try_value(Scalar value) {
    Vec point = model_.x;
    point[j_] = inside(value);
    return point == model_.x ? 0 : finish_others(point).rise;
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
    const ScopedValue own_limit(monitor.budget.most_iterations, *stopping.max_iterations);
    Model side(model_.problem, box, from, Order::gauss_newton, monitor);
    side.is_side_solve = true;
    model_.problem.forget_tuning();
    if (!std::isfinite(from[j_]) || !monitor.allows_probe() || !side.rebuild(Order::gauss_newton))
      return {not_a_number<Scalar>, 0};

    WarmStart<Scalar, Vec::SizeAtCompileTime> cold;
    cold.last_step_limits = {0, 0};  // Every step is evaluated, since only the cost is wanted.
    DampedCurve<Vec> path(Damping::scaled, from.size());
    const auto status = SolveLoop(side, stopping, cold).descend(path, TrustControl<Vec>(path, 0));
    point = side.x;
    const Scalar rise = side.cost - model_.cost;
    probes_.offer(point, rise + side.cost_margin(), tolerance_);
    const Scalar left = status == Status::out_of_budget ? side.gauss_newton.decrement : 0;
    return {rise, left * left + side.cost_margin()};
  }

  Model& model_;
  Probes<Model>& probes_;
  Chosen held_;
  Index j_;
  Scalar size_;
  Scalar tolerance_;  ///< the largest change in the profile that counts as none
};

}  // namespace residua::detail
