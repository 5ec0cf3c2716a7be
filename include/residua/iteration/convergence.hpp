#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/core/options.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// At this |J d| / |r| the parameters are within tolerance * sqrt(observations) standard errors of the minimum. The cap
/// keeps that small for millions of observations in float.
template <class Scalar>
inline constexpr Scalar default_tolerance = std::min(2 * epsilon_to<Scalar>(1, 2), Scalar(2e-5));

template <class Scalar>
Scalar tolerance_of(const Stopping& stopping) {
  return stopping.tolerance ? static_cast<Scalar>(*stopping.tolerance) : default_tolerance<Scalar>;
}

/// How the undamped step at a point compares with the one before.
template <class V>
struct Approach {
  V gap;     ///< |J d| / |r|
  V rate;    ///< |J d| over its last value
  V stride;  ///< the largest |d[j] / p[j]|
  V drift;   ///< the relative change in J
};

/// No step is taken on trust from a gap of more than this many tolerances, unless the fit was rehearsed.
inline constexpr int polish_reach = 1024;

/// Whether one more step, already known, would leave J as it is, and bring either the gap within `slack` tolerances or
/// each parameter within one of its own size. Branch-free, so that it serves lanes.
template <class V, class Scalar>
auto is_one_step_away(const Approach<V>& now, Scalar tolerance, Scalar reach = polish_reach, Scalar slack = 1) {
  const auto is_close = now.gap <= std::min(reach * tolerance, Scalar(1e-3));
  const auto has_settled = now.rate * now.drift <= std::max(Scalar(2e-5), 16 * tolerance);
  // A rate that was seen further away may be too good to last.
  const auto closes_gap = (now.rate * now.gap <= slack * tolerance) & (4 * now.gap <= reach * tolerance);
  const V stride_left = select(now.rate > 1 / Scalar(32), now.rate, V(1 / Scalar(32))) * now.stride;
  return is_close & has_settled & (closes_gap | (stride_left <= std::min(tolerance, Scalar(1e-6))));
}

/// The most of itself by which a parameter may change in a step that is not evaluated.
template <class Scalar>
inline constexpr auto longest_polish = Scalar(0.03);

/// The most by which the undamped step may change it, for the promise of that step to be believed unchecked.
template <class Scalar>
inline constexpr auto longest_trusted = Scalar(0.25);

/// Decides at each point whether a solve is over. It judges the undamped step, never one that damping made small, and
/// no test depends on the units of a parameter or of the residuals.
template <class Model>
class Convergence {
  using Scalar = typename Model::Scalar;

 public:
  Convergence(Model& model, const Stopping& stopping)
      : model_(model), stopping_(stopping), tolerance_(tolerance_of<Scalar>(stopping)) {}

  /// Forgets the history, after the problem or the point has changed by other means than a step.
  void restart() {
    last_gap_ = least_measure_ = last_cost_ = infinity<Scalar>;
    next_inspection_ = -1;
  }

  /// Nothing, where the solve should go on.
  std::optional<Status> judge() {
    wants_polish_ = false;
    const Scalar unit = model_.problem.unit();
    if (!Model::is_squares && model_.cost < -std::sqrt(std::numeric_limits<Scalar>::max())) return Status::diverged;
    if (stopping_.gradient_tolerance > 0 && norm(model_.first.descent) * unit * unit <= stopping_.gradient_tolerance) {
      return Status::converged;
    }
    if (model_.order == Order::gradient) return judge_gradient();
    const auto& curved = model_.order == Order::newton ? *model_.second : model_.first;
    if (stopping_.step_tolerance > 0 && norm(curved.step) <= stopping_.step_tolerance) return Status::converged;
    if (is_at_minimum()) return Status::converged;
    return is_idle(curved.gap, 10) ? std::optional(Status::stalled) : std::nullopt;
  }

  [[nodiscard]] Scalar tolerance() const { return tolerance_; }

  /// Whether the last verdict counts on one more undamped step, which need not be evaluated.
  [[nodiscard]] bool wants_polish() const { return wants_polish_; }

  /// The relative change in J between the last two points judged, as far as its column lengths and pivots show it.
  [[nodiscard]] Scalar drift() const { return drift_; }

  /// After a stall: whether what the Gauss-Newton step still promises is lost in rounding or in the error of J.
  [[nodiscard]] bool is_within_noise() const {
    const Scalar gap = model_.first.gap;
    const Scalar share = std::max({tolerance_, epsilon_to<Scalar>(1, 3), std::min(jacobian_noise(), Scalar(0.01))});
    return gap <= share * model_.residual_norm() || gap <= 16 * model_.residual_noise() ||
           gap * gap * std::sqrt(rows()) <= 2 * model_.cost_noise() ||
           is_negligible(model_.first.step, epsilon_to<Scalar>(3, 4), epsilon_to<Scalar>(3, 4));
  }

  /// After a stall: whether Newton's step on the full Hessian is as small as can be resolved.
  [[nodiscard]] bool is_newton_step_small() const {
    const auto& newton = *model_.second;
    const Scalar share = std::max(tolerance_, epsilon_to<Scalar>(3, 8));
    const bool is_unresolved = newton.gap * newton.gap <= 64 * model_.cost_noise();
    if (is_unresolved && is_negligible(newton.step, Scalar(1e-3), Scalar(1e-3))) return true;
    return !Model::is_squares && is_negligible(newton.step, share, share);
  }

  /// An objective of more parameters than this walks until its gradient is small: a Hessian would cost too much.
  [[nodiscard]] bool can_inspect() const {
    return Model::is_squares || model_.order == Order::newton || model_.x.size() <= 200;
  }

  /// For such an objective, after a stall.
  [[nodiscard]] bool is_gradient_small() const {
    return norm(model_.first.descent) <= epsilon_to<Scalar>(3, 8) * first_gradient_;
  }

  /// Whether each entry is at most `relative` of its parameter, or `of_start` of the magnitude that it began with.
  [[nodiscard]] bool is_negligible(const typename Model::Vec& step, Scalar relative, Scalar of_start) const {
    for (Index j = 0; j < step.size(); ++j) {
      const Scalar began = model_.start[j] != 0 ? std::abs(model_.start[j]) : model_.reach[j];
      if (!(std::abs(step[j]) <= std::max(relative * std::abs(model_.x[j]), of_start * began))) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] Scalar rows() const { return static_cast<Scalar>(model_.problem.stream.all_rows()); }

  /// How much of |r| an error in J can make the Gauss-Newton step promise.
  [[nodiscard]] Scalar jacobian_noise() const {
    const Scalar error = model_.problem.derivative_error();
    return error == 0 ? 0 : error / std::sqrt(model_.first.factor.smallest_pivot());
  }

  bool is_at_minimum() {
    if constexpr (Model::is_squares) return is_at_least_squares();
    else return is_at_stationary_point();
  }

  bool is_at_least_squares() {
    constexpr Scalar eps = epsilon<Scalar>;
    const Scalar gap = model_.first.gap;
    const Scalar last_gap = std::exchange(last_gap_, gap);
    note_drift();
    const Scalar residual = model_.residual_norm();
    const Scalar data = model_.problem.data_size();
    if (gap <= std::max(tolerance_ * residual, eps * data)) return true;
    // With no data to set a scale, a solution at the origin is only ever near by comparison with the start.
    const bool has_vanished = data == 0 && residual <= eps * model_.first_residual;
    if (is_negligible(model_.first.step, eps, has_vanished ? eps * eps : 0)) return true;
    if (gap > last_gap / 2) {
      return gap <= 2 * model_.residual_noise() ||
             gap <= std::min(jacobian_noise(), epsilon_to<Scalar>(1, 3)) * residual;
    }
    // The gap shrinks by a steady factor, so one more step, already known, would reach the tolerance. After a rehearsal
    // that factor is still falling fast. The covariance is not formed again, so J must have all but stopped changing.
    const Scalar rate = std::isfinite(last_gap) ? gap / last_gap : 1;
    const bool is_rehearsed = model_.problem.stream.settings.stage == Stage::rehearsed;
    const Approach<Scalar> now{gap / residual, rate, stride(), drift_};
    wants_polish_ = model_.order == Order::gauss_newton &&
                    (is_rehearsed ? is_one_step_away(now, tolerance_, Scalar(64 * polish_reach), Scalar(32))
                                  : is_one_step_away(now, tolerance_));
    // Undetermined directions must be measured at the final point itself, to tell which combinations are determined.
    wants_polish_ = wants_polish_ && model_.first.is_regular();
    // Where the model hardly answers to a parameter, a step that changes nothing to first order may be a long one.
    wants_polish_ = wants_polish_ && is_negligible(model_.first.step, longest_polish<Scalar>, longest_polish<Scalar>);
    return wants_polish_;
  }

  /// The coordinates of a manifold have no size of their own.
  [[nodiscard]] Scalar stride() const {
    if (model_.problem.stream.source.chart != nullptr) return infinity<Scalar>;
    Scalar most = 0;
    for (Index j = 0; j < model_.x.size(); ++j) {
      if (std::abs(model_.first.step[j]) > most * std::abs(model_.x[j]))
        most = std::abs(model_.first.step[j] / model_.x[j]);
    }
    return most;
  }

  void note_drift() {
    const auto& scale = model_.first.quadratic.scale;
    const Scalar pivot = model_.first.factor.smallest_pivot();
    drift_ = last_pivot_ > 0 ? std::abs(pivot / last_pivot_ - 1) / 2 : infinity<Scalar>;
    for (Index j = 0; last_pivot_ > 0 && j < scale.size(); ++j) {
      if (std::abs(scale[j] - last_scale_[j]) > drift_ * scale[j]) drift_ = std::abs(1 - last_scale_[j] / scale[j]);
    }
    last_scale_ = scale;
    last_pivot_ = pivot;
  }

  bool is_at_stationary_point() {
    const auto& newton = *model_.second;
    const Scalar last_gap = std::exchange(last_gap_, newton.gap);
    if (is_negligible(newton.step, 4 * epsilon<Scalar>, epsilon<Scalar>)) return true;
    const Scalar length = scaled_norm(newton.quadratic.scale, newton.step);
    if (length < 4 * epsilon<Scalar> * scaled_norm(newton.quadratic.scale, model_.x)) return true;
    const bool is_done = model_.order == Order::gradient || stopping_.tolerance || newton.gap > Scalar(0.9) * last_gap;
    return is_done && is_negligible(newton.step, tolerance_, tolerance_);
  }

  /// A small gradient proves little, so each time that it has fallen far the curvature is looked at too.
  std::optional<Status> judge_gradient() {
    const Scalar gradient = norm(model_.first.descent);
    const bool has_stepped = next_inspection_ >= 0;
    if (has_stepped && stopping_.step_tolerance > 0 && norm(model_.step()) <= stopping_.step_tolerance)
      return Status::converged;
    if (first_gradient_ == 0) first_gradient_ = gradient;
    if (!has_stepped) next_inspection_ = Model::is_squares ? gradient / 1000 : first_gradient_ * tolerance_;
    if (gradient <= next_inspection_) {
      if (!can_inspect()) {
        if (gradient == 0 || norm(model_.step()) <= tolerance_ * norm(model_.reach)) return Status::converged;
      } else {
        next_inspection_ = gradient / 16;
        // This point has been counted already, so the count of evaluations is restored afterwards.
        const ScopedValue uncounted(model_.evaluations, model_.evaluations);
        const bool inspected = Model::is_squares ? model_.rebuild(Order::gauss_newton) : model_.inspect_curvature();
        if (inspected && is_at_minimum()) return Status::converged;
      }
    }
    return is_idle(gradient, 1000) ? std::optional(Status::stalled) : std::nullopt;
  }

  /// Whether for `patience` steps neither the cost has changed beyond rounding nor the measure reached a new low.
  bool is_idle(Scalar measure, int patience) {
    if (measure < Scalar(0.99) * least_measure_ || std::abs(model_.cost - last_cost_) > 2 * model_.cost_noise()) {
      least_measure_ = std::min(measure, least_measure_);
      last_cost_ = model_.cost;
      idle_steps_ = 0;
    }
    return ++idle_steps_ > patience;
  }

  Model& model_;
  const Stopping& stopping_;
  Scalar tolerance_;
  Scalar last_gap_ = infinity<Scalar>;
  Scalar least_measure_ = infinity<Scalar>;
  Scalar last_cost_ = infinity<Scalar>;
  typename Model::Vec last_scale_ = model_.first.quadratic.scale;
  Scalar last_pivot_ = 0;
  Scalar drift_ = 0;
  Scalar first_gradient_ = 0;
  Scalar next_inspection_ = -1;
  int idle_steps_ = 0;
  bool wants_polish_ = false;
};

}  // namespace residua::detail
