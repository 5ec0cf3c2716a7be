#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/iteration/monitor.hpp"
#include "residua/iteration/step_rules.hpp"
#include "residua/sparse/equations.hpp"
#include "residua/sparse/system.hpp"

namespace residua::detail {

/// The solution d of (J'J + lambda D'D) d = -J'r, with D'D about diag(J'J).
template <class Scalar>
struct DampedStep {
  Vector<Scalar> d;
  Scalar lambda = not_a_number<Scalar>;    ///< NaN until it has been solved for at the current point
  Scalar slope = 0;                        ///< g'd
  Scalar decrease = not_a_number<Scalar>;  ///< what the quadratic model predicts; NaN if there was no solution
  bool is_accurate = false;  ///< false where conjugate gradients stopped short of the accuracy that was asked
};

/// What a LocalModel is to a dense problem: the cost and the normal equations at the current point x, and the steps
/// tried from there.
template <class Number>
class SparseModel {
 public:
  using Scalar = Number;
  using Vec = Vector<Scalar>;

  SparseModel(const Graph<Scalar>& graph, FactorMemory memory, int threads, Monitor<Scalar>& its_monitor)
      : monitor(its_monitor),
        equations(graph, threads),
        system(equations.matrix, equations.layout.eliminated, memory, threads),
        x(Eigen::Map<const Vec>(graph.start.data(), graph.start.count())),
        travelled(Vec::Zero(equations.matrix.unknowns())),
        trial_x_(x) {}

  Monitor<Scalar>& monitor;
  BlockNormalEquations<Scalar> equations;
  DampedSystem<Scalar> system;
  Vec x;
  Vec travelled;  ///< the sum of the steps from the start to x
  Scalar cost = 0;
  Scalar least_lambda = least_damping<Scalar>;  ///< the damping that a factorisation needs against rounding
  /// Lambda for the next step. It starts at its least, since any damping slows a pose graph. With eliminated blocks it
  /// starts higher, since one bad step of such a block barely shows in the total cost.
  Scalar lambda = equations.layout.eliminated > 0 ? std::max(first_lambda, least_lambda) : least_lambda;

  /// False if the cost or a derivative at the start is not finite.
  bool begin() {
    ++monitor.budget.evaluations;
    return linearise();
  }

  /// SolveLoop requires these two. The number of residuals cannot change, and a sparse cost is never rescaled.
  [[nodiscard]] static bool has_fault() { return false; }
  [[nodiscard]] static bool rescale_if_needed() { return false; }

  /// The current point, as a callback sees it.
  [[nodiscard]] Iteration<Scalar> state() const {
    return {monitor.budget.iterations, monitor.budget.evaluations, cost, norm(equations.gradient), step_norm_,
            {x.data(), x.size()}};
  }

  /// The step with the damping `lambda`. Asking again costs nothing. Conjugate gradients solve for it only roughly.
  const DampedStep<Scalar>& damped() {
    lambda = std::max(lambda, least_lambda);
    if (lambda == least_lambda && (!system.is_iterative() || !std::isnan(undamped_.lambda))) return undamped();
    if (damped_.lambda != lambda) {
      damped_.lambda = lambda;
      damping_ = lambda * equations.scale_within_blocks(largest_diagonal_);
      solve(system.factor(damping_), rough_accuracy, damped_);
    }
    return damped_;
  }

  /// The Gauss-Newton step, with just the damping that rounding needs. In a direction that the residuals ignore, as
  /// those of gauge freedom, there is no gradient, so that is enough to keep the step short.
  const DampedStep<Scalar>& undamped() {
    if (std::isnan(undamped_.lambda)) {
      Scalar share = least_lambda;
      const bool is_factored = system.factor_barely_damped(scale_, share);
      if (is_factored) least_lambda = share;
      undamped_.lambda = least_lambda;
      damping_ = least_lambda * scale_;
      solve(is_factored, fine_accuracy, undamped_);
    }
    return undamped_;
  }

  /// Leaves the factor of that step in the system. False if there is none.
  bool factor_barely_damped() {
    if (!std::isnan(undamped_.lambda) && damping_ != least_lambda * scale_) undamped_.lambda = not_a_number<Scalar>;
    return !std::isnan(undamped().decrease);
  }

  /// The step that minimises the quadratic model plus weight |s|^2 / 2, where s is the step relative to each block's
  /// magnitude. If it predicts a decrease p, then no step predicts more than p + weight |s|^2 / 2.
  const DampedStep<Scalar>& penalised(Scalar weight) {
    const Vec magnitudes = equations.magnitudes(x);
    for (Index j = 0; j < damping_.size(); ++j) {
      const Scalar penalty = magnitudes[j] > 0 ? weight / magnitudes[j] / magnitudes[j] : 0;
      damping_[j] = least_lambda * scale_[j] + std::min(penalty, most_penalty * scale_[j]);
    }
    solve(system.factor(damping_), fine_accuracy, penalised_);
    return penalised_;
  }

  /// The cost at the end of a step.
  Scalar cost_after(const Vec& step) {
    ++monitor.budget.evaluations;
    equations.retract(x, step, trial_x_);
    return equations.cost(trial_x_);
  }

  /// Evaluates the cost at the end of a step, without moving there.
  Trial<Scalar> try_step(const DampedStep<Scalar>& step) {
    tried_ = &step;
    Trial<Scalar> trial{not_a_number<Scalar>, step.slope, step.decrease <= vanishing_share * cost_noise()};
    if (std::isnan(step.decrease)) {
      ++monitor.budget.evaluations;  // A solve whose factorisations all fail must still run out of budget.
      return trial;
    }
    trial_cost_ = cost_after(step.d);
    if (std::isfinite(trial_cost_) && all_finite(trial_x_.data(), x.size())) trial.cost_change = trial_cost_ - cost;
    return trial;
  }

  /// The step that was last tried.
  [[nodiscard]] const DampedStep<Scalar>& step() const { return *tried_; }

  /// Moves to the end of that step. False, and stays, if the derivatives there are not finite.
  bool accept() {
    step_norm_ = norm(tried_->d);
    x.swap(trial_x_);
    const bool is_finite = linearise();
    if (is_finite) {
      travelled += tried_->d;
    } else {
      x.swap(trial_x_);
      linearise();
    }
    return is_finite;
  }

  /// A point to come back to.
  struct Place {
    Vec x;
    Vec travelled;
  };
  [[nodiscard]] Place place() const { return {x, travelled}; }

  void return_to(const Place& place) {
    x = place.x;
    travelled = place.travelled;
    linearise();
  }

  /// Takes a step wherever it leads. False if the cost or a derivative there is not finite.
  bool jump(const Vec& step) {
    ++monitor.budget.evaluations;
    equations.retract(x, step, trial_x_);
    x.swap(trial_x_);
    travelled += step;
    return linearise();
  }

  /// A watchdog step: takes a fraction of the undamped step even if it leads uphill, and lets damped steps find the
  /// floor of the valley again. That bends a long chain of blocks at once, along which damped steps crawl. False, and
  /// stays, unless the cost falls by `least_decrease`.
  bool try_watchdog_step(Scalar fraction, Scalar least_decrease) {
    if (std::isnan(undamped().decrease)) return false;
    const Place origin = place();
    const Scalar to_beat = cost - least_decrease;
    bool descends = jump(fraction * undamped().d);
    for (int k = 0; k < most_steps_after_watchdog && descends && !(cost < to_beat) && monitor.poll(); ++k) {
      const Scalar usual = std::exchange(lambda, std::max(lambda, lambda_after_watchdog));
      descends = try_step(damped()).cost_change < 0 && accept();
      lambda = usual;
    }
    if (cost < to_beat) return true;
    return_to(origin);
    return false;
  }

  /// Takes a last step if it lowers the cost, and leaves the equations as they were.
  bool take_last_step(const DampedStep<Scalar>& last) {
    if (!(try_step(last).cost_change < 0)) return false;
    step_norm_ = norm(last.d);
    x.swap(trial_x_);
    travelled += last.d;
    cost = trial_cost_;
    return true;
  }

  [[nodiscard]] Scalar residual_norm() const { return std::sqrt(2 * cost); }
  [[nodiscard]] Scalar cost_noise() const { return noise_in_cost<Scalar>(cost, residual_norm(), noise_); }

 private:
  /// The first damping where blocks are eliminated. It holds back only those that their residuals barely determine.
  static constexpr auto first_lambda = Scalar(1e-6);
  /// The relative accuracy of conjugate gradients. A rough step gains nearly all that an exact one would, but a step by
  /// which convergence is judged must not miss a weak direction.
  static constexpr auto rough_accuracy = Scalar(0.03);
  static constexpr Scalar fine_accuracy = epsilon_to<Scalar>(1, 4);
  /// A step that predicts less than this share of the noise in the cost cannot be told from no step.
  static constexpr Scalar vanishing_share = 1 / Scalar(16);
  /// This caps the penalty, relative to the diagonal of J'J, so that a block near the origin can still move.
  static constexpr Scalar most_penalty = epsilon_to<Scalar>(7, 16);
  /// After a watchdog step, lightly damped steps return to the valley's floor in two or three steps, or it was too
  /// long.
  static constexpr int most_steps_after_watchdog = 4;
  static constexpr auto lambda_after_watchdog = Scalar(1e-7);

  /// Forms the normal equations at x. False if the cost or a derivative is not finite.
  bool linearise() {
    cost = equations.linearise(x);
    system.note_new_matrix();
    scale_ = equations.scale();
    if (std::isfinite(cost)) largest_diagonal_ = largest_diagonal_.cwiseMax(equations.diagonal);
    noise_ = equations.residual_noise(x);
    damped_.lambda = undamped_.lambda = not_a_number<Scalar>;
    return std::isfinite(cost);
  }

  /// Solves for a step with the last factorisation. Since d'J'J d = -g'd - lambda |D d|^2, the predicted decrease needs
  /// no product with J'J.
  void solve(bool is_factored, Scalar accuracy, DampedStep<Scalar>& step) {
    step.decrease = not_a_number<Scalar>;
    step.is_accurate = false;
    if (!is_factored) return;
    step.d = -equations.gradient;
    step.is_accurate = system.solve(step.d, accuracy);
    step.slope = equations.gradient.dot(step.d);
    step.decrease = (damping_.dot(step.d.cwiseAbs2()) - step.slope) / 2;
  }

  Vec trial_x_;
  Vec scale_;                                           ///< the diagonal that the least damping multiplies
  Vec largest_diagonal_ = Vec::Zero(travelled.size());  ///< of J'J, over the points so far
  Vec damping_;                                         ///< that of the last factorisation
  DampedStep<Scalar> damped_;
  DampedStep<Scalar> penalised_;
  DampedStep<Scalar> undamped_;
  const DampedStep<Scalar>* tried_ = nullptr;
  Scalar noise_ = 0;  ///< the rounding in |r|
  Scalar trial_cost_ = 0;
  Scalar step_norm_ = 0;
};

}  // namespace residua::detail
