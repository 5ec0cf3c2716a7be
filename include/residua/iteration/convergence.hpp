#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "residua/core/scoped_value.hpp"
#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// Decides at each point whether a solve is over. It judges the undamped step, never one that damping made small, and
/// no default test depends on the units of a parameter or of the residuals. docs/methods.md describes the main ones.
template <class Model>
class ConvergenceTest {
  using Scalar = typename Model::Scalar;

 public:
  ConvergenceTest(Model& model, const Stopping& stopping, LastStepLimits limits = {})
      : model_(model), stopping_(stopping), tolerance_(tolerance_of<Scalar>(stopping)), limits_(limits) {}

  /// The status at the model's point, or nothing where the solve should go on. It is called once at each point.
  std::optional<Status> judge() {
    needs_last_step_ = has_levelled_off_ = false;
    if (!Model::is_least_squares && model_.cost < -unbounded_cost()) return Status::diverged;
    const Scalar unit = model_.problem.unit();
    if (stopping_.gradient_tolerance > 0 && norm(model_.descent()) * unit * unit <= stopping_.gradient_tolerance) {
      return Status::converged;
    }
    if (model_.order == Order::gradient) return judge_by_gradient();
    const auto& undamped = model_.order == Order::newton ? *model_.newton : model_.gauss_newton;
    if (meets_step_tolerance(undamped.step) || is_at_minimum()) return Status::converged;
    const Scalar fall = watches_for_levelling ? fall_in_stretch() : infinity<Scalar>;
    const bool is_crawling = fall < least_fall_in_stretch * model_.cost;
    has_levelled_off_ = is_crawling && fall >= least_share_of_promise * undamped.decrement * undamped.decrement / 2;
    const bool gives_up = is_crawling || has_stalled(undamped.decrement, patience_with_curvature);
    return gives_up ? std::optional(Status::stalled) : std::nullopt;
  }

  /// Whether a least-squares solve is also to be called stalled once its cost has levelled off.
  bool watches_for_levelling = false;

  /// Whether that is the reason for the last stall. Its steps still gain a little, so the solve may go on.
  [[nodiscard]] bool has_levelled_off() const { return has_levelled_off_; }

  /// Forgets the history, after the problem or the point has changed by other means than a step.
  void restart() {
    last_decrement_ = least_measure_ = last_cost_ = infinity<Scalar>;
    is_first_point_ = true;
    steps_in_stretch_ = 0;
  }

  [[nodiscard]] Scalar tolerance() const { return tolerance_; }

  /// Whether the last "converged" counts on one more undamped step, which need not be evaluated.
  [[nodiscard]] bool needs_last_step() const { return needs_last_step_; }

  /// The relative change in J between the last two points judged, as far as its column lengths and pivots show it.
  [[nodiscard]] Scalar jacobian_change() const { return jacobian_change_; }

  /// Whether a second-order model can be formed. An objective with more parameters is judged by its gradient alone.
  [[nodiscard]] bool can_afford_curvature() const {
    return Model::is_least_squares || model_.order == Order::newton || model_.x.size() <= most_parameters_for_hessian;
  }

  /// For such an objective: whether the gradient has fallen as far as rounding in the cost usually lets it.
  [[nodiscard]] bool is_gradient_small() const {
    return norm(model_.descent()) <= reachable_precision<Scalar> * first_gradient_;
  }

  /// After a stall of least squares: whether the reduction that the Gauss-Newton step predicts is lost in noise, so
  /// that the point is a minimum as far as can be told.
  [[nodiscard]] bool is_gauss_newton_step_noise() const {
    constexpr auto most_blamed_on_jacobian = Scalar(0.01);  // A larger share of |r| is a real failure.
    constexpr Scalar residual_noise_margin = 16;            // The model may round many times in one value.
    // A step that changes only the last quarter of the digits of each parameter is too short for the cost to judge.
    constexpr Scalar negligible_step = epsilon_to<Scalar>(3, 4);
    const Scalar decrement = model_.gauss_newton.decrement;
    const Scalar share =
        std::max({tolerance_, cbrt_epsilon<Scalar>, std::min(share_from_jacobian_error(), most_blamed_on_jacobian)});
    // The step predicts a reduction of decrement^2 / 2. `cost_noise` assumes that the errors of all rows have the same
    // sign, and independent ones come to sqrt(rows) times less.
    const auto rows = static_cast<Scalar>(model_.problem.accuracy().rows);
    const bool is_reduction_noise = decrement * decrement * std::sqrt(rows) <= 2 * model_.cost_noise();
    return decrement <= share * model_.residual_norm() ||
           decrement <= residual_noise_margin * model_.residual_noise() || is_reduction_noise ||
           model_.is_negligible(model_.gauss_newton.step, negligible_step);
  }

  /// After a stall of an objective: the same for Newton's step on the full Hessian.
  [[nodiscard]] bool is_newton_step_noise() const {
    // A line search cannot resolve a predicted reduction below this multiple of the noise. If the step is also longer
    // than a thousandth of the parameters, the point is on a plateau and not at a minimum.
    constexpr Scalar noise_margin = 64;
    constexpr auto longest_step = Scalar(1e-3);
    const auto& newton = *model_.newton;
    const bool is_reduction_noise = newton.decrement * newton.decrement <= noise_margin * model_.cost_noise();
    if (is_reduction_noise && model_.is_negligible(newton.step, longest_step)) return true;
    return model_.is_negligible(newton.step, std::max(tolerance_, reachable_precision<Scalar>));
  }

 private:
  /// A solve has stalled after this many steps without progress. Steps along the gradient zigzag, and need far more.
  static constexpr int patience_with_curvature = 10;
  static constexpr int patience_with_gradient = 1000;
  /// The cost has levelled off if it falls by less than this share in `most_regular_steps`. A false alarm costs about
  /// as much as those steps did.
  static constexpr auto least_fall_in_stretch = Scalar(0.1);
  /// A stretch that gains less than this share of what the undamped step promises is a stall. At that rate the whole
  /// budget would gain a thousandth of it.
  static constexpr auto least_share_of_promise = Scalar(1e-5);
  /// Beyond this, a Hessian by differences would cost many times what the solve has.
  static constexpr Index most_parameters_for_hessian = 200;

  /// An objective below minus this has no lower limit, and its square would overflow.
  static Scalar unbounded_cost() { return std::sqrt(std::numeric_limits<Scalar>::max()); }

  [[nodiscard]] bool meets_step_tolerance(const typename Model::Vec& step) const {
    return stopping_.step_tolerance > 0 && norm(step) <= stopping_.step_tolerance;
  }

  /// The share of |r| that the Gauss-Newton step can predict through the error in J alone.
  [[nodiscard]] Scalar share_from_jacobian_error() const {
    const Scalar error = model_.problem.accuracy().jacobian_error;
    return error == 0 ? 0 : error / std::sqrt(model_.gauss_newton.factor.smallest_pivot());
  }

  bool is_at_minimum() {
    if constexpr (Model::is_least_squares) return is_at_least_squares();
    else return is_at_stationary_point();
  }

  bool is_at_least_squares() {
    constexpr Scalar eps = epsilon<Scalar>;
    const auto& undamped = model_.gauss_newton;
    const Scalar decrement = undamped.decrement;
    const Scalar last_decrement = std::exchange(last_decrement_, decrement);
    note_jacobian_change();
    const Scalar residual = model_.residual_norm();
    const Scalar data = model_.problem.accuracy().data_norm;
    if (is_within_tolerance(decrement, residual, data, tolerance_)) return true;
    // With no data to set a scale, a solution at the origin is only ever near by comparison with the start.
    const bool has_vanished = data == 0 && residual <= eps * model_.first_residual_norm;
    if (model_.is_negligible(undamped.step, eps, has_vanished ? eps * eps : 0)) return true;
    if (is_progress_slow(decrement, last_decrement)) {
      return is_decrement_noise(decrement, model_.residual_noise()) ||
             decrement <= std::min(share_from_jacobian_error(), cbrt_epsilon<Scalar>) * residual;
    }
    // Undetermined directions must be measured at the final point itself, so only a step of full rank goes unevaluated.
    if (model_.order != Order::gauss_newton || !undamped.has_full_rank()) return false;
    const Scalar rate = std::isfinite(last_decrement) ? decrement / last_decrement : 1;
    const ConvergenceRate<Scalar> now{decrement / residual, rate, relative_step(), jacobian_change_};
    needs_last_step_ =
        is_one_step_away(now, tolerance_, limits_) && model_.is_negligible(undamped.step, Scalar(longest_last_step));
    return needs_last_step_;
  }

  /// The largest |d[j] / p[j]| of the Gauss-Newton step.
  [[nodiscard]] Scalar relative_step() const {
    if (!model_.problem.is_euclidean()) return infinity<Scalar>;
    const auto& step = model_.gauss_newton.step;
    Scalar most = 0;
    for (Index j = 0; j < step.size(); ++j) {
      if (std::abs(step[j]) > most * std::abs(model_.x[j])) most = std::abs(step[j] / model_.x[j]);
    }
    return most;
  }

  void note_jacobian_change() {
    const auto& lengths = model_.gauss_newton.quadratic.scale;
    const Scalar pivot = model_.gauss_newton.factor.smallest_pivot();
    // A pivot is a square, so it changes twice as fast as J.
    Scalar change = last_pivot_ > 0 ? std::abs(pivot / last_pivot_ - 1) / 2 : infinity<Scalar>;
    for (Index j = 0; last_pivot_ > 0 && j < lengths.size(); ++j) {
      if (std::abs(lengths[j] - last_lengths_[j]) > change * lengths[j])
        change = std::abs(1 - last_lengths_[j] / lengths[j]);
    }
    jacobian_change_ = change;
    last_lengths_ = lengths;
    last_pivot_ = pivot;
  }

  /// For an objective: whether Newton's step is negligible beside the parameters.
  bool is_at_stationary_point() {
    constexpr Scalar rounding = 4 * epsilon<Scalar>;  // A step of a few units in the last place changes nothing.
    constexpr auto slow_rate = Scalar(0.9);           // Even at a singular minimum, a step cuts the decrement by more.
    const auto& newton = *model_.newton;
    const Scalar last_decrement = std::exchange(last_decrement_, newton.decrement);
    if (model_.is_negligible(newton.step, rounding, epsilon<Scalar>)) return true;
    const auto& scale = newton.quadratic.scale;
    if (scaled_norm(scale, newton.step) < rounding * scaled_norm(scale, model_.x)) return true;
    // Newton's method doubles its digits with each step, so by default it goes past the tolerance until it slows down.
    const bool stops_at_tolerance =
        model_.order == Order::gradient || stopping_.tolerance || newton.decrement > slow_rate * last_decrement;
    return stops_at_tolerance && model_.is_negligible(newton.step, tolerance_);
  }

  /// For a method that uses only the gradient. A small gradient proves little, so each time that it has fallen far, a
  /// second-order model is formed and judged as for the other methods.
  std::optional<Status> judge_by_gradient() {
    // Each such check costs several steps, so the gradient must fall by these factors before the first and the next.
    constexpr Scalar first_fall = 1000;
    constexpr Scalar further_fall = 16;
    const Scalar gradient = norm(model_.descent());
    if (!is_first_point_ && meets_step_tolerance(model_.step())) return Status::converged;
    if (first_gradient_ == 0) first_gradient_ = gradient;
    if (std::exchange(is_first_point_, false))
      next_check_ = Model::is_least_squares ? gradient / first_fall : first_gradient_ * tolerance_;
    if (gradient <= next_check_ && can_afford_curvature()) {
      next_check_ = gradient / further_fall;
      int& evaluations = model_.monitor.budget.evaluations;
      const ScopedValue restored_count(evaluations, evaluations);  // This point has been counted already.
      const bool has_model = Model::is_least_squares ? model_.rebuild(Order::gauss_newton) : model_.find_hessian();
      if (has_model && is_at_minimum()) return Status::converged;
    } else if (gradient <= next_check_) {
      if (gradient == 0 || norm(model_.step()) <= tolerance_ * norm(model_.largest_x)) return Status::converged;
    }
    return has_stalled(gradient, patience_with_gradient) ? std::optional(Status::stalled) : std::nullopt;
  }

  /// How far the cost has fallen in the stretch of steps that ends here, or infinity in the middle of one. It falls
  /// little where a solve zigzags along a kink, or follows a bent valley, which may lead to infinity.
  Scalar fall_in_stretch() {
    if (steps_in_stretch_++ == 0) cost_before_stretch_ = model_.cost;
    if (steps_in_stretch_ <= most_regular_steps) return infinity<Scalar>;
    steps_in_stretch_ = 0;
    return cost_before_stretch_ - model_.cost;
  }

  /// Whether for `patience` steps the cost has not changed beyond the noise at its two ends, and `measure`, which
  /// vanishes at a minimum, has not fallen by a hundredth.
  bool has_stalled(Scalar measure, int patience) {
    constexpr auto new_low = Scalar(0.99);
    if (measure < new_low * least_measure_ || std::abs(model_.cost - last_cost_) > 2 * model_.cost_noise()) {
      least_measure_ = std::min(measure, least_measure_);
      last_cost_ = model_.cost;
      idle_steps_ = 0;
    }
    return ++idle_steps_ > patience;
  }

  Model& model_;
  const Stopping& stopping_;
  Scalar tolerance_;
  LastStepLimits limits_;
  bool needs_last_step_ = false;

  // The point before, for the rate of convergence.
  Scalar last_decrement_ = infinity<Scalar>;
  typename Model::Vec last_lengths_ = model_.gauss_newton.quadratic.scale;
  Scalar last_pivot_ = 0;
  Scalar jacobian_change_ = 0;

  // The last progress, for `has_stalled`.
  Scalar least_measure_ = infinity<Scalar>;
  Scalar last_cost_ = infinity<Scalar>;
  int idle_steps_ = 0;

  // For `fall_in_stretch`.
  int steps_in_stretch_ = 0;
  Scalar cost_before_stretch_ = 0;
  bool has_levelled_off_ = false;

  // For `judge_by_gradient`.
  bool is_first_point_ = true;
  Scalar first_gradient_ = 0;
  Scalar next_check_ = 0;  ///< the gradient at which a second-order model is next formed
};

}  // namespace residua::detail
