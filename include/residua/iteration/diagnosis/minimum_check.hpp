#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/iteration/convergence.hpp"
#include "residua/iteration/diagnosis/implicit_hessian.hpp"
#include "residua/iteration/diagnosis/nearest_answer.hpp"
#include "residua/iteration/diagnosis/plateau_check.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua::detail {

/// The second look at a point where a solve has converged or stalled. A vanishing step may be a plateau or a saddle,
/// and a stall may be a minimum at which J is singular; this tells them apart, and moves on from what is no minimum.
template <class Model>
class MinimumCheck {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  static constexpr int size_at_compile_time = Vec::SizeAtCompileTime;

 public:
  /// A method that takes only its formula's steps is not moved to a lower point: it gets the honest status instead.
  MinimumCheck(Model& model, const Convergence<Model>& convergence, bool may_move)
      : model_(model), convergence_(convergence), probes_(model, may_move ? 16 : 0) {}

  /// The final status, or nothing where the solve must go on from the model's point.
  std::optional<Status> of_objective(Status status) {
    if (!convergence_.can_inspect()) return convergence_.is_gradient_small() ? of_large_objective() : status;
    if (model_.order != Order::newton && !model_.inspect_curvature()) return Status::stalled;
    if (status == Status::stalled && !convergence_.is_newton_step_small()) return status;
    return of_stationary_point();
  }

  /// Likewise. It leaves the covariance of a converged fit in `uncertainty`.
  std::optional<Status> of_squares(Status status, bool has_moved,
                                   Uncertainty<Scalar, size_at_compile_time>& uncertainty) {
    auto& problem = model_.problem;
    if (model_.order == Order::gradient && !model_.rebuild(Order::gauss_newton)) return Status::stalled;
    if (problem.sharpen(model_.x.data(), model_.first.is_delicate(), model_.first.factor.smallest_pivot()))
      return std::nullopt;
    // A step that was the best to be had on the way may be a poor one here.
    if (problem.stream.takes_differences() && problem.stream.differences.may_be_stale() &&
        !std::exchange(probes_.has_fresh_steps, true)) {
      problem.forget_steps();
      return std::nullopt;
    }
    if (problem.update_loss_scale(model_.x.data())) {
      model_.best_cost = infinity<Scalar>;
      return std::nullopt;
    }
    if (!measure(uncertainty)) {
      problem.uses_qr = problem.keeps_qr = true;
      return std::nullopt;
    }
    if (status == Status::stalled && convergence_.is_within_noise()) status = Status::converged;
    if (status == Status::converged && moves_to_nearest_answer()) return std::nullopt;
    const bool is_regular = model_.first.is_regular() && (convergence_.wants_polish() || is_step_trusted());
    const bool checks_curvature = model_.order == Order::newton || !has_moved;
    if (status == Status::converged && ((is_regular && !checks_curvature) || is_exact_fit())) return status;
    return of_doubtful_squares(status, checks_curvature, uncertainty);
  }

  /// False if the covariance needs a QR factor. A parameter on a bound counts as held there.
  bool measure(Uncertainty<Scalar, size_at_compile_time>& uncertainty) {
    auto held = model_.first.held;
    for (Index j = 0; model_.box.bounded && j < held.size(); ++j) {
      const bool is_on_bound = model_.x[j] == model_.box.lower[j] || model_.x[j] == model_.box.upper[j];
      held[j] = held[j] || (is_on_bound && model_.first.quadratic.scale[j] > 0);
    }
    return uncertainty.measure(model_.first.quadratic, held, model_.problem.rank_tolerance(), model_.first.factor);
  }

  Cause cause;

 private:
  [[nodiscard]] bool is_step_trusted() const {
    return convergence_.is_negligible(model_.first.step, longest_trusted<Scalar>, longest_trusted<Scalar>);
  }

  bool moves_to_nearest_answer() {
    if (!model_.has_free_directions() || returns_left_ == 0) return false;
    if (!NearestAnswer<Model>(model_, convergence_.tolerance()).move_there()) return false;
    --returns_left_;
    model_.problem.forget_steps();  // those of finite differences were found for the point that has been left
    probes_.has_fresh_steps = false;
    return true;
  }

  /// No cost is lower than none.
  [[nodiscard]] bool is_exact_fit() const {
    const Scalar data = model_.problem.data_size();
    const Scalar size =
        data > 0 ? data : std::min(scaled_norm(model_.first.quadratic.scale, model_.start), model_.first_residual);
    return model_.residual_norm() <= 64 * (epsilon<Scalar> * size + model_.problem.noise());
  }

  RESIDUA_OUTLINE std::optional<Status> of_doubtful_squares(
      Status status, bool checks_curvature, const Uncertainty<Scalar, size_at_compile_time>& uncertainty) {
    // Parameters that the data do not determine here, or that a stalled model hardly answers to.
    Flags<size_at_compile_time> loose = model_.first.held;
    PlateauCheck<Model> looseness(model_, probes_);
    Flags<size_at_compile_time> adrift = Flags<size_at_compile_time>::Constant(loose.size(), false);
    if (status == Status::converged) adrift = looseness.adrift();
    Index first_loose = -1;
    for (Index j = loose.size() - 1; j >= 0; --j) {
      const Scalar effect = model_.first.quadratic.scale[j] * model_.typical(j);
      const bool is_numb = status == Status::stalled && effect <= epsilon_to<Scalar>(1, 2) * model_.residual_norm();
      loose[j] = !loose[j] && (is_numb || adrift[j] || !uncertainty.determines(j));
      if (loose[j]) first_loose = j;
    }
    const bool is_plateau = first_loose >= 0 && (looseness.explore(loose) || adrift.any() ||
                                                 model_.first.decided() == 0 || probes_.has_found_lower());
    if (first_loose >= 0 && probes_.move_on()) return std::nullopt;
    if (is_plateau || status == Status::stalled || checks_curvature) {
      const bool inspected = model_.order == Order::newton || model_.inspect_curvature();
      const bool is_stationary = inspected && (status == Status::converged || convergence_.is_newton_step_small());
      const std::optional<Status> verdict = is_stationary ? of_stationary_point() : status;
      if (verdict != Status::converged && !(verdict && is_plateau)) return verdict;
      if (is_stationary && verdict == Status::converged && is_strict_minimum(is_plateau) &&
          (!is_plateau || looseness.is_walled_in(loose)))
        return verdict;
    }
    if (!is_plateau) return status;
    cause = {"the model does not respond to parameter # here, on its own or apart from the others; start nearer",
             first_loose};
    return Status::flat;
  }

  /// Whether the Hessian is positive definite beyond its own error, apart from parameters that the model ignores.
  bool is_strict_minimum(bool is_plateau) {
    auto& newton = *model_.second;
    auto absent = newton.held;
    for (Index j = 0; j < absent.size(); ++j) {
      const Scalar rise = newton.quadratic.scale[j] * model_.typical(j);
      if (!is_plateau) absent[j] = absent[j] || rise == 0;
      else if (!absent[j] && rise * rise <= epsilon_to<Scalar>(1, 2) * model_.cost) return false;
    }
    const Scalar margin = std::max(epsilon_to<Scalar>(5, 8), 4 * model_.hessian_error);
    return newton.quadratic.factor(Vec::Constant(absent.size(), -margin), absent, newton.factor);
  }

  /// The gradient of an objective with too many parameters for a Hessian has fallen far. That may be in its steepest
  /// directions alone, which Newton's step shows, or at a saddle, which the weakest curvature does.
  RESIDUA_OUTLINE std::optional<Status> of_large_objective() {
    ImplicitHessian<Model> hessian(model_);
    const auto newton = hessian.solve(model_.first.descent);
    probes_.begin();
    const auto is_within = [&](Scalar share) { return convergence_.is_negligible(newton.solution, share, share); };
    if (!newton.is_positive) {
      probes_.look_along(hessian.stretch(newton.solution), true);
    } else if (!is_within(std::min(epsilon_to<Scalar>(1, 3), Scalar(1e-3)))) {
      for (const Scalar share : {Scalar(1), Scalar(0.25)}) probes_.rise_after(share * newton.solution);
      if (probes_.move_on()) return std::nullopt;
      if (probes_.has_found_lower() && !is_within(Scalar(1e-3))) return Status::stalled;
    }
    const auto weakest = hessian.solve(hessian.arbitrary());
    if (!(norm(weakest.solution) > 0)) return Status::converged;
    const Vec direction = hessian.stretch(weakest.solution);
    const bool answers = probes_.look_along(direction, !weakest.is_positive);
    if (probes_.has_found_lower(newton.is_positive ? newton.solution.dot(model_.first.descent) : 0))
      return probes_.move_on() ? std::nullopt : std::optional(Status::saddle);
    if (!answers && hessian.rise() == 0) return Status::flat;
    Index leader = 0;
    direction.cwiseAbs().maxCoeff(&leader);
    const auto verdict = of_long_step(model_.typical(leader) * Vec::Unit(direction.size(), leader), hessian.rise());
    return verdict == Status::converged ? of_long_step(direction, hessian.rise()) : verdict;
  }

  /// The gradient vanishes. Looks along negative curvature, and along the weakest, where an inflection would hide.
  RESIDUA_OUTLINE std::optional<Status> of_stationary_point() {
    auto& newton = *model_.second;
    const bool curves_down = newton.shift > std::max(epsilon_to<Scalar>(1, 2), 64 * model_.hessian_error);
    Vec direction = model_.downhill;
    if (!curves_down) {
      const Index size = direction.size();
      newton.quadratic.factor(Vec::Constant(size, newton.shift), newton.held, newton.factor);
      for (Index j = 0; j < size; ++j)
        direction[j] = newton.held[j] ? 0 : newton.quadratic.inverse_scale()[j] / model_.typical(j);
      newton.factor.solve(direction);
      for (Index j = 0; j < size; ++j) direction[j] *= newton.quadratic.inverse_scale()[j];
    }
    // Parameters that the Hessian says nothing about are the weakest of all.
    const bool is_blind = !curves_down && (newton.quadratic.scale.array() == 0 && !newton.held).any();
    Scalar longest = 0;
    for (Index j = 0; j < direction.size(); ++j) {
      if (is_blind) direction[j] = newton.quadratic.scale[j] == 0 && !newton.held[j] ? model_.typical(j) : 0;
      longest = std::max(longest, std::abs(direction[j]) / model_.typical(j));
    }
    probes_.begin();
    const bool answers = longest > 0 && probes_.look_along(direction / longest, curves_down);
    if (probes_.move_on()) return std::nullopt;
    if (probes_.has_found_lower() || (curves_down && model_.hessian_error == 0 && newton.shift > Scalar(1e-3)))
      return Status::saddle;
    const bool is_level = is_blind && !answers && (newton.quadratic.scale.array() == 0).all();
    if (is_level) return Status::flat;
    if (Model::is_squares || longest == 0) return Status::converged;
    if (curves_down && !answers) return Status::flat;
    return of_level_directions(direction / longest);
  }

  /// Looks for the tail of a slope along each parameter, and then along the `weakest` direction.
  std::optional<Status> of_level_directions(const Vec& weakest) {
    const Index size = weakest.size();
    Scalar effect = 0;
    for (Index j = 0; j < size; ++j) effect = std::max(effect, model_.second->quadratic.scale[j] * model_.typical(j));
    for (Index j = 0; j < size; ++j) {
      const std::optional<Status> verdict = of_long_step(model_.typical(j) * Vec::Unit(size, j), effect * effect);
      if (verdict != Status::converged) return verdict;
    }
    return of_long_step(weakest, effect * effect);
  }

  /// Where an objective is level nearby, a long step tells a trough, which stays level both ways, from the tail of a
  /// slope, which stays level only one way. `steepest` is the rise over such a step in the strongest parameter.
  std::optional<Status> of_long_step(const Vec& step, Scalar steepest) {
    const auto fits = [&](const Vec& move) { return model_.box.move(model_.x, move) == model_.x + move; };
    if (!fits(step) || !fits(-step)) return Status::converged;
    const auto rises = [&](const Vec& move) {
      return std::minmax({probes_.rise_after(move), probes_.rise_after(-move)});
    };
    const Scalar level = 4 * model_.cost_noise() + epsilon<Scalar> * steepest;
    const Scalar clear = std::max(1024 * level, epsilon_to<Scalar>(1, 2) * steepest);
    if (const auto [low, high] = rises(epsilon_to<Scalar>(1, 5) * step); low > level || high > clear)
      return Status::converged;
    const auto [low, high] = rises(step);
    if (low < -clear && probes_.move_on()) return std::nullopt;
    return low < -clear || (low <= level && high > clear) ? Status::flat : Status::converged;
  }

  Model& model_;
  const Convergence<Model>& convergence_;
  Probes<Model> probes_;
  int returns_left_ = 3;  ///< moves along a valley; a second is needed only where the solve goes on after the first
};

}  // namespace residua::detail
