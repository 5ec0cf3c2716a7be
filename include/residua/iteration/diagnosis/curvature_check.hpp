#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/convergence.hpp"
#include "residua/iteration/diagnosis/implicit_hessian.hpp"
#include "residua/iteration/diagnosis/probes.hpp"

namespace residua::detail {

/// Tells a minimum from a saddle or a plateau, by looking along the directions in which the Hessian curves least. Each
/// function returns the final status, or nothing where it has moved the model to a lower point.
template <class Model>
class CurvatureCheck {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;

 public:
  CurvatureCheck(Model& model, Probes<Model>& probes) : model_(model), probes_(probes) {}

  /// For an objective whose descent has ended with `status`.
  std::optional<Status> of_objective(Status status, const ConvergenceTest<Model>& convergence) {
    if (!convergence.can_afford_curvature()) return convergence.is_gradient_small() ? of_large_objective() : status;
    if (model_.order != Order::newton && !model_.find_hessian()) return Status::stalled;
    if (status == Status::stalled && !convergence.is_newton_step_noise()) return status;
    return of_stationary_point();
  }

  /// For a point where the gradient vanishes and the model has its Hessian. It looks along negative curvature, or else
  /// along the weakest, where an inflection would hide.
  RESIDUA_OUTLINE std::optional<Status> of_stationary_point() {
    constexpr Scalar error_margin = 64;          // Negative curvature within this many errors of H may be none.
    constexpr auto clear_saddle = Scalar(1e-3);  // Beyond this, that of an exact and scaled H needs no further proof.
    auto& newton = *model_.newton;
    const Vec& scale = newton.quadratic.scale;
    const bool curves_down = newton.shift > std::max(sqrt_epsilon<Scalar>, error_margin * model_.hessian_error);
    const Vec direction = curves_down ? model_.negative_curvature : weakest_direction();
    const Scalar longest = direction.cwiseQuotient(model_.typical_sizes()).cwiseAbs().maxCoeff();
    // A gain that Newton's step already predicts is ignored.
    probes_.begin(newton.shift == 0 ? 2 * newton.decrement * newton.decrement : 0);
    const bool responds = longest > 0 && look_along(direction / longest, curves_down);
    if (probes_.move_on()) return std::nullopt;
    if (probes_.has_found_lower() || (curves_down && model_.hessian_error == 0 && newton.shift > clear_saddle))
      return Status::saddle;
    if (Model::is_least_squares || longest == 0) return Status::converged;
    if (!responds && (curves_down || (scale.array() == 0).all())) return Status::flat;

    const Scalar effect = scale.cwiseProduct(model_.typical_sizes()).maxCoeff();
    for (Index j = 0; j < scale.size(); ++j) {
      const std::optional<Status> finding = of_long_step(along_axis(j), effect * effect);
      if (finding != Status::converged) return finding;
    }
    return of_long_step(direction / longest, effect * effect);
  }

 private:
  /// A step of this share of the parameters is short, yet changes the cost by more than rounding at an inflection.
  static constexpr Scalar short_step = epsilon_to<Scalar>(1, 5);

  /// A parameter at a saddle may be zero, so that its size is only a guess. Steps then go down to this share of it.
  static constexpr Scalar shortest_at_saddle = epsilon_to<Scalar>(3, 4);

  [[nodiscard]] Vec along_axis(Index j) const { return model_.typical_size(j) * Vec::Unit(model_.x.size(), j); }

  /// That of any parameters of which the Hessian says nothing, or else the result of one step of inverse iteration.
  Vec weakest_direction() {
    auto& newton = *model_.newton;
    const auto is_ignored = newton.quadratic.scale.array() == 0 && !newton.held;
    if (is_ignored.any()) return is_ignored.select(model_.typical_sizes(), Scalar(0));
    const Vec& inverse_scale = newton.quadratic.inverse_scale();
    Vec direction = newton.held.select(Scalar(0), inverse_scale.cwiseQuotient(model_.typical_sizes()));
    newton.quadratic.factor(Vec::Constant(direction.size(), newton.shift), newton.held, newton.factor);
    newton.factor.solve(direction);
    return direction.cwiseProduct(inverse_scale);
  }

  /// Probes both ways at ever smaller shares of a step as long as the parameters. True if the cost changes at all.
  bool look_along(const Vec& step, bool curves_down) {
    constexpr Scalar shrink = 8;  // At least one probe then gains a fifth of the most that a double well allows.
    const Scalar shortest = curves_down ? shortest_at_saddle : reachable_precision<Scalar>;
    bool responds = false;
    for (Scalar length = curves_down ? 1 : short_step; length >= shortest; length /= shrink) {
      for (const Scalar signed_length : {length, -length}) responds |= probes_.rise_after(step * signed_length) != 0;
    }
    return responds;
  }

  /// The gradient of an objective with too many parameters for a Hessian has fallen far. That may be in its steepest
  /// directions alone, which Newton's step shows, or at a saddle, which the weakest curvature does.
  RESIDUA_OUTLINE std::optional<Status> of_large_objective() {
    constexpr auto long_step = Scalar(1e-3);  // A solve that leaves this share of the parameters to go has stalled.
    ImplicitHessian<Model> hessian(model_);
    const auto newton = hessian.solve(model_.descent());
    probes_.begin();
    if (!newton.is_positive) {
      look_along(hessian.stretch(newton.solution), true);
    } else if (!model_.is_negligible(newton.solution, std::min(cbrt_epsilon<Scalar>, long_step))) {
      // The whole step may overshoot, so a shorter one is tried too.
      for (const Scalar share : {Scalar(1), Scalar(0.25)}) probes_.rise_after(share * newton.solution);
      if (probes_.move_on()) return std::nullopt;
      if (probes_.has_found_lower() && !model_.is_negligible(newton.solution, long_step)) return Status::stalled;
    }
    const auto weakest = hessian.solve(hessian.arbitrary());
    if (!(norm(weakest.solution) > 0)) return probes_.move_on() ? std::nullopt : std::optional(Status::converged);
    const Vec direction = hessian.stretch(weakest.solution);
    Index leader = 0;
    direction.cwiseAbs().maxCoeff(&leader);
    // A gain that Newton's step predicts is ignored. But where the cost may curve down, a shallow saddle can offer less
    // than that, so any gain counts that is more than the rounding of a long step.
    const Scalar rounding = weakest.is_positive ? infinity<Scalar> : epsilon<Scalar> * hessian.rise();
    if (newton.is_positive) probes_.begin(std::min(2 * newton.solution.dot(model_.descent()), rounding));
    const bool responds = look_along(direction, !weakest.is_positive);
    // The first direction that curves down may do so only just, as its other entries climb the sides of the valley.
    if (!weakest.is_positive) look_along(direction[leader] * Vec::Unit(direction.size(), leader), true);
    if (probes_.has_found_lower()) return probes_.move_on() ? std::nullopt : std::optional(Status::saddle);
    if (!responds && hessian.rise() == 0) return Status::flat;
    const auto finding = of_long_step(along_axis(leader), hessian.rise());
    return finding == Status::converged ? of_long_step(direction, hessian.rise()) : finding;
  }

  /// Where an objective is level nearby, a long step tells a trough, which stays level both ways, from the tail of a
  /// slope, which stays level only one way. `steepest` is the rise over such a step in the strongest parameter.
  std::optional<Status> of_long_step(const Vec& step, Scalar steepest) {
    constexpr Scalar clear_margin = 1024;  // A change of this many times the noise is not chance.
    const auto fits = [&](const Vec& move) { return model_.box.move(model_.x, move) == model_.x + move; };
    if (!fits(step) || !fits(-step)) return Status::converged;
    const auto rises = [&](const Vec& move) {
      return std::minmax({probes_.rise_after(move), probes_.rise_after(-move)});
    };
    const Scalar level = model_.cost_margin() + epsilon<Scalar> * steepest;
    const Scalar clear = std::max(clear_margin * level, sqrt_epsilon<Scalar> * steepest);
    if (const auto [low, high] = rises(short_step * step); low > level || high > clear) return Status::converged;
    const auto [low, high] = rises(step);
    if (low < -clear && probes_.move_on()) return std::nullopt;
    return low < -clear || (low <= level && high > clear) ? Status::flat : Status::converged;
  }

  Model& model_;
  Probes<Model>& probes_;
};

}  // namespace residua::detail
