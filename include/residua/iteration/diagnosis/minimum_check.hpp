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

/// Sets the covariance from the Gauss-Newton model at the model's point. False if that needs a QR factor. A parameter
/// on a bound counts as held there.
template <class Model, class Scalar, int N>
bool measure_uncertainty(Model& model, Uncertainty<Scalar, N>& uncertainty) {
  auto& gauss_newton = model.gauss_newton;
  auto held = gauss_newton.held;
  for (Index j = 0; model.box.bounded && j < held.size(); ++j) {
    const bool is_on_bound = model.x[j] == model.box.lower[j] || model.x[j] == model.box.upper[j];
    held[j] = held[j] || (is_on_bound && gauss_newton.quadratic.scale[j] > 0);
  }
  return uncertainty.set_from_model(gauss_newton.quadratic, held, model.problem.accuracy().rank_tolerance,
                                    gauss_newton.factor);
}

/// The check of a point where a solve has converged or stalled. A vanishing step may be a plateau or a saddle,
/// and a stall may be a minimum at which J is singular; this tells them apart, and moves on from what is no minimum.
template <class Model>
class MinimumCheck {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  static constexpr int size_at_compile_time = Vec::SizeAtCompileTime;

 public:
  /// A method that takes only its formula's steps is not moved to a lower point: it gets the honest status instead.
  MinimumCheck(Model& model, const ConvergenceTest<Model>& convergence, bool may_move)
      : model_(model), convergence_(convergence), probes_(model, may_move ? most_moves : 0) {}

  /// For an objective: the final status, or nothing where the solve must go on from the model's point.
  std::optional<Status> of_objective(Status status) {
    if (!convergence_.can_afford_curvature()) return convergence_.is_gradient_small() ? of_large_objective() : status;
    if (model_.order != Order::newton && !model_.find_hessian()) return Status::stalled;
    if (status == Status::stalled && !convergence_.is_newton_step_noise()) return status;
    return of_stationary_point();
  }

  /// The same for least squares. It leaves the covariance of a converged fit in `uncertainty`.
  std::optional<Status> of_least_squares(Status status, bool has_moved,
                                         Uncertainty<Scalar, size_at_compile_time>& uncertainty) {
    if (model_.order == Order::gradient && !model_.rebuild(Order::gauss_newton)) return Status::stalled;
    if (improves_problem()) return std::nullopt;
    if (!measure_uncertainty(model_, uncertainty)) {
      model_.uses_qr = model_.keeps_qr = true;
      return std::nullopt;
    }
    if (status == Status::stalled && convergence_.is_gauss_newton_step_noise()) status = Status::converged;
    if (status == Status::converged && moves_to_nearest_answer()) return std::nullopt;
    const bool is_regular =
        model_.gauss_newton.has_full_rank() && (convergence_.needs_last_step() || is_step_trusted());
    const bool checks_curvature = model_.order == Order::newton || !has_moved;
    if (status == Status::converged && ((is_regular && !checks_curvature) || is_exact_fit())) return status;
    return of_doubtful_squares(status, checks_curvature, uncertainty);
  }

  Cause cause;  ///< of the last status, where it is not the usual one

 private:
  /// A solve is sent on from this many false minima at most, so that it ends on a rugged cost.
  static constexpr int most_moves = 16;

  /// Lets the problem make itself more accurate. True if it has, so that the solve must go on.
  bool improves_problem() {
    const auto& here = model_.gauss_newton;
    const CandidateMinimum<Scalar> candidate{here.factor.smallest_pivot(), here.is_ill_conditioned(),
                                             !probes_.has_retuned};
    const Improvement improvement = model_.problem.improve(model_.x.data(), candidate);
    if (improvement == Improvement::tuning) probes_.has_retuned = true;
    if (improvement == Improvement::cost) model_.forget_costs();
    return improvement != Improvement::none;
  }

  [[nodiscard]] bool is_step_trusted() const {
    return model_.is_negligible(model_.gauss_newton.step, Scalar(longest_trusted_step));
  }

  bool moves_to_nearest_answer() {
    if (!model_.has_free_directions() || returns_left_ == 0) return false;
    if (!NearestAnswer<Model>(model_, convergence_.tolerance()).move_there()) return false;
    --returns_left_;
    model_.problem.forget_tuning();  // It was for the point that has been left.
    probes_.has_retuned = false;
    return true;
  }

  /// Whether the residuals are at rounding level, which makes this a global minimum.
  [[nodiscard]] bool is_exact_fit() const {
    const Scalar data = model_.problem.accuracy().data_norm;
    const Scalar size =
        data > 0 ? data
                 : std::min(scaled_norm(model_.gauss_newton.quadratic.scale, model_.start), model_.first_residual_norm);
    return model_.residual_norm() <=
           exact_fit_margin * (epsilon<Scalar> * size + model_.problem.accuracy().residual_noise);
  }

  RESIDUA_OUTLINE std::optional<Status> of_doubtful_squares(
      Status status, bool checks_curvature, const Uncertainty<Scalar, size_at_compile_time>& uncertainty) {
    // Parameters that the data do not determine here, or that a stalled model hardly answers to.
    Flags<size_at_compile_time> loose = model_.gauss_newton.held;
    PlateauCheck<Model> looseness(model_, probes_);
    Flags<size_at_compile_time> adrift = Flags<size_at_compile_time>::Constant(loose.size(), false);
    if (status == Status::converged) adrift = looseness.adrift();
    Index first_loose = -1;
    for (Index j = loose.size() - 1; j >= 0; --j) {
      const Scalar effect = model_.gauss_newton.quadratic.scale[j] * model_.typical_size(j);
      const bool is_numb = status == Status::stalled && effect <= sqrt_epsilon<Scalar> * model_.residual_norm();
      loose[j] = !loose[j] && (is_numb || adrift[j] || !uncertainty.determines(j));
      if (loose[j]) first_loose = j;
    }
    const bool is_plateau = first_loose >= 0 && (looseness.explore(loose) || adrift.any() ||
                                                 model_.gauss_newton.determined() == 0 || probes_.has_found_lower());
    if (first_loose >= 0 && probes_.move_on()) return std::nullopt;
    if (is_plateau || status == Status::stalled || checks_curvature) {
      const bool inspected = model_.order == Order::newton || model_.find_hessian();
      const bool is_stationary = inspected && (status == Status::converged || convergence_.is_newton_step_noise());
      const std::optional<Status> finding = is_stationary ? of_stationary_point() : status;
      if (finding != Status::converged && !(finding && is_plateau)) return finding;
      if (is_stationary && finding == Status::converged && is_strict_minimum(is_plateau) &&
          (!is_plateau || looseness.is_walled_in(loose)))
        return finding;
    }
    if (!is_plateau) return status;
    cause = {"the model does not respond to parameter # here, on its own or apart from the others; start nearer",
             first_loose};
    return Status::flat;
  }

  /// Whether the Hessian is positive definite beyond its own error, apart from parameters that the model ignores.
  bool is_strict_minimum(bool is_plateau) {
    auto& newton = *model_.newton;
    auto absent = newton.held;
    for (Index j = 0; j < absent.size(); ++j) {
      const Scalar rise = newton.quadratic.scale[j] * model_.typical_size(j);
      if (!is_plateau) absent[j] = absent[j] || rise == 0;
      else if (!absent[j] && rise * rise <= sqrt_epsilon<Scalar> * model_.cost) return false;
    }
    const Scalar margin = std::max(epsilon_to<Scalar>(5, 8), 4 * model_.hessian_error);
    return newton.quadratic.factor(Vec::Constant(absent.size(), -margin), absent, newton.factor);
  }

  /// The gradient of an objective with too many parameters for a Hessian has fallen far. That may be in its steepest
  /// directions alone, which Newton's step shows, or at a saddle, which the weakest curvature does.
  RESIDUA_OUTLINE std::optional<Status> of_large_objective() {
    ImplicitHessian<Model> hessian(model_);
    const auto newton = hessian.solve(model_.gauss_newton.descent);
    probes_.begin();
    const auto is_within = [&](Scalar share) { return model_.is_negligible(newton.solution, share); };
    if (!newton.is_positive) {
      probes_.look_along(hessian.stretch(newton.solution), true);
    } else if (!is_within(std::min(cbrt_epsilon<Scalar>, Scalar(1e-3)))) {
      for (const Scalar share : {Scalar(1), Scalar(0.25)}) probes_.rise_after(share * newton.solution);
      if (probes_.move_on()) return std::nullopt;
      if (probes_.has_found_lower() && !is_within(Scalar(1e-3))) return Status::stalled;
    }
    const auto weakest = hessian.solve(hessian.arbitrary());
    if (!(norm(weakest.solution) > 0)) return Status::converged;
    const Vec direction = hessian.stretch(weakest.solution);
    const bool answers = probes_.look_along(direction, !weakest.is_positive);
    if (probes_.has_found_lower(newton.is_positive ? newton.solution.dot(model_.gauss_newton.descent) : 0))
      return probes_.move_on() ? std::nullopt : std::optional(Status::saddle);
    if (!answers && hessian.rise() == 0) return Status::flat;
    Index leader = 0;
    direction.cwiseAbs().maxCoeff(&leader);
    const auto finding =
        of_long_step(model_.typical_size(leader) * Vec::Unit(direction.size(), leader), hessian.rise());
    return finding == Status::converged ? of_long_step(direction, hessian.rise()) : finding;
  }

  /// The gradient vanishes. Looks along negative curvature, and along the weakest, where an inflection would hide.
  RESIDUA_OUTLINE std::optional<Status> of_stationary_point() {
    auto& newton = *model_.newton;
    const bool curves_down = newton.shift > std::max(sqrt_epsilon<Scalar>, 64 * model_.hessian_error);
    Vec direction = model_.negative_curvature;
    if (!curves_down) {
      const Index size = direction.size();
      newton.quadratic.factor(Vec::Constant(size, newton.shift), newton.held, newton.factor);
      for (Index j = 0; j < size; ++j)
        direction[j] = newton.held[j] ? 0 : newton.quadratic.inverse_scale()[j] / model_.typical_size(j);
      newton.factor.solve(direction);
      for (Index j = 0; j < size; ++j) direction[j] *= newton.quadratic.inverse_scale()[j];
    }
    // Parameters that the Hessian says nothing about are the weakest of all.
    const bool is_blind = !curves_down && (newton.quadratic.scale.array() == 0 && !newton.held).any();
    Scalar longest = 0;
    for (Index j = 0; j < direction.size(); ++j) {
      if (is_blind) direction[j] = newton.quadratic.scale[j] == 0 && !newton.held[j] ? model_.typical_size(j) : 0;
      longest = std::max(longest, std::abs(direction[j]) / model_.typical_size(j));
    }
    probes_.begin();
    const bool answers = longest > 0 && probes_.look_along(direction / longest, curves_down);
    if (probes_.move_on()) return std::nullopt;
    if (probes_.has_found_lower() || (curves_down && model_.hessian_error == 0 && newton.shift > Scalar(1e-3)))
      return Status::saddle;
    const bool is_level = is_blind && !answers && (newton.quadratic.scale.array() == 0).all();
    if (is_level) return Status::flat;
    if (Model::is_least_squares || longest == 0) return Status::converged;
    if (curves_down && !answers) return Status::flat;
    return of_level_directions(direction / longest);
  }

  /// Looks for the tail of a slope along each parameter, and then along the `weakest` direction.
  std::optional<Status> of_level_directions(const Vec& weakest) {
    const Index size = weakest.size();
    Scalar effect = 0;
    for (Index j = 0; j < size; ++j)
      effect = std::max(effect, model_.newton->quadratic.scale[j] * model_.typical_size(j));
    for (Index j = 0; j < size; ++j) {
      const std::optional<Status> finding = of_long_step(model_.typical_size(j) * Vec::Unit(size, j), effect * effect);
      if (finding != Status::converged) return finding;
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
    const Scalar level = model_.cost_margin() + epsilon<Scalar> * steepest;
    const Scalar clear = std::max(1024 * level, sqrt_epsilon<Scalar> * steepest);
    if (const auto [low, high] = rises(epsilon_to<Scalar>(1, 5) * step); low > level || high > clear)
      return Status::converged;
    const auto [low, high] = rises(step);
    if (low < -clear && probes_.move_on()) return std::nullopt;
    return low < -clear || (low <= level && high > clear) ? Status::flat : Status::converged;
  }

  Model& model_;
  const ConvergenceTest<Model>& convergence_;
  Probes<Model> probes_;
  int returns_left_ = 3;  ///< moves along a valley; a second is needed only where the solve goes on after the first
};

}  // namespace residua::detail
