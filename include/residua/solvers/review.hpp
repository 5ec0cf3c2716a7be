#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/solvers/convergence.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua::detail {

/// The second look at a point where a solve has converged or stalled. A vanishing step may be a plateau or a saddle,
/// and a stall may be a minimum at which J is singular; this tells them apart, and moves on from what is no minimum.
template <class Model>
class Review {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  static constexpr int size_at_compile_time = Vec::SizeAtCompileTime;

 public:
  /// A method that takes only its formula's steps is not moved by the review: it gets the honest status instead.
  Review(Model& model, const Convergence<Model>& convergence, bool may_move)
      : model_(model), convergence_(convergence), moves_left_(may_move ? 16 : 0) {}

  /// The final status, or nothing where the solve must go on from the model's point.
  std::optional<Status> of_objective(Status status) {
    if (!convergence_.can_inspect()) return convergence_.is_gradient_small() ? Status::converged : status;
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
    if (problem.update_loss_scale(model_.x.data())) {
      model_.best_cost = infinity<Scalar>;
      return std::nullopt;
    }
    if (!measure(uncertainty)) {
      problem.uses_qr = problem.keeps_qr = true;
      return std::nullopt;
    }
    if (status == Status::stalled && convergence_.is_within_noise()) status = Status::converged;
    const bool is_regular = model_.first.is_regular();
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
    Index first_loose = -1;
    for (Index j = loose.size() - 1; j >= 0; --j) {
      const Scalar effect = model_.first.quadratic.scale[j] * model_.typical(j);
      const bool is_numb = status == Status::stalled && effect <= epsilon_to<Scalar>(1, 2) * model_.residual_norm();
      loose[j] = !loose[j] && (is_numb || !uncertainty.determines(j));
      if (loose[j]) first_loose = j;
    }
    const bool is_plateau = first_loose >= 0 && (explore(loose) || model_.first.decided() == 0);
    if (first_loose >= 0 && move_on()) return std::nullopt;
    if (is_plateau || status == Status::stalled || checks_curvature) {
      const bool inspected = model_.order == Order::newton || model_.inspect_curvature();
      const bool is_stationary = inspected && (status == Status::converged || convergence_.is_newton_step_small());
      const std::optional<Status> verdict = is_stationary ? of_stationary_point() : status;
      if (verdict != Status::converged && !(verdict && is_plateau)) return verdict;
      if (is_stationary && verdict == Status::converged && is_strict_minimum(is_plateau)) return verdict;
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

  /// Tries other values of the loose parameters, each alone and all together. True if the model answers to more of its
  /// parameters elsewhere, so that they are loose because of where the solve is rather than how the model is written.
  bool explore(const Flags<size_at_compile_time>& loose) {
    const Index size = loose.size();
    const Index rank = model_.first.decided();
    bool answers = model_.best_rank > rank;
    Subproblem<Scalar, size_at_compile_time> elsewhere(size);
    begin_probes();
    for (Index alone = loose.count() > 1 ? -1 : 0, tried = 0; alone < size && tried < 8; ++alone) {
      if (alone >= 0 && !loose[alone]) continue;
      ++tried;
      for (const double factor : {1.1, 0.5, 0.1, 1e-3, -1.0, 10.0, 1e3}) {
        Vec step = Vec::Zero(size);
        for (Index j = 0; j < size; ++j) {
          // Each moves a little differently, which parts terms that have become equal.
          const Scalar own = static_cast<Scalar>(factor) * (1 + static_cast<Scalar>(j % 7) / 100);
          if (loose[j] && (alone < 0 || alone == j))
            step[j] = (own - 1) * (model_.x[j] != 0 ? model_.x[j] : model_.typical(j));
        }
        const Vec point = model_.box.move(model_.x, step);
        const Scalar cost = probe(point);
        if (answers || !std::isfinite(cost) || cost == model_.cost) continue;
        model_.problem.uses_qr = true;
        if (!model_.problem.expand(point.data(), Order::gauss_newton, elsewhere.quadratic)) continue;
        elsewhere.held = model_.first.held;
        elsewhere.settle_squares(16 * model_.problem.rank_tolerance());
        answers = elsewhere.rank > model_.first.rank || (elsewhere.rank == model_.first.rank && rank == size);
      }
    }
    return answers;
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
    begin_probes();
    bool answers = false;
    const Scalar shortest = curves_down ? epsilon_to<Scalar>(3, 4) : epsilon_to<Scalar>(3, 8);
    for (Scalar length = curves_down ? 1 : epsilon_to<Scalar>(1, 5); longest > 0 && length >= shortest; length /= 8) {
      for (const Scalar signed_length : {length, -length}) {
        answers |= rise_after(direction * (signed_length / longest)) != 0;
      }
    }
    if (move_on()) return std::nullopt;
    if (has_found_lower() || (curves_down && model_.hessian_error == 0 && newton.shift > Scalar(1e-3)))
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
    const auto rises = [&](const Vec& move) { return std::minmax({rise_after(move), rise_after(-move)}); };
    const Scalar level = 4 * model_.cost_noise() + epsilon<Scalar> * steepest;
    const Scalar clear = std::max(1024 * level, epsilon_to<Scalar>(1, 2) * steepest);
    if (const auto [low, high] = rises(epsilon_to<Scalar>(1, 5) * step); low > level || high > clear)
      return Status::converged;
    const auto [low, high] = rises(step);
    if (low < -clear && move_on()) return std::nullopt;
    return low < -clear || (low <= level && high > clear) ? Status::flat : Status::converged;
  }

  /// Infinite where the cost is not defined.
  Scalar rise_after(const Vec& step) {
    const Scalar cost = probe(model_.box.move(model_.x, step));
    return std::isnan(cost) ? infinity<Scalar> : cost - model_.cost;
  }

  void begin_probes() { lowest_cost_ = infinity<Scalar>; }

  Scalar probe(const Vec& point) {
    if (first_not_finite(point.data(), point.size()) >= 0) return not_a_number<Scalar>;
    const Scalar cost = model_.evaluate(point, Order::gauss_newton);
    if (std::isfinite(cost) && cost < lowest_cost_) {
      lowest_cost_ = cost;
      lowest_ = point;
    }
    return cost;
  }

  /// What the undamped step would gain is no news.
  [[nodiscard]] bool has_found_lower() const {
    const Scalar known = model_.second ? model_.second->gap * model_.second->gap : 0;
    const Scalar small = Model::is_squares ? epsilon_to<Scalar>(5, 8) * model_.cost : 0;
    return lowest_cost_ <
           model_.cost - 4 * model_.cost_noise() - small - (model_.second && model_.second->shift == 0 ? 2 * known : 0);
  }

  bool move_on() {
    if (!has_found_lower() || moves_left_ == 0) return false;
    --moves_left_;
    model_.x = lowest_;
    model_.second.reset();
    return true;
  }

  Model& model_;
  const Convergence<Model>& convergence_;
  int moves_left_;
  Vec lowest_;
  Scalar lowest_cost_ = infinity<Scalar>;
};

}  // namespace residua::detail
