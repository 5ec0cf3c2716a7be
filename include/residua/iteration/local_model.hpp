#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "residua/algebra/free_directions.hpp"
#include "residua/algebra/subproblem.hpp"
#include "residua/iteration/monitor.hpp"
#include "residua/iteration/warm_start.hpp"
#include "residua/problem/estimated_hessian.hpp"
#include "residua/problem/problem.hpp"

namespace residua::detail {

/// The derivatives that a method needs at each point: the gradient, J'J too, or the full Hessian.
enum class Order { gradient, gauss_newton, newton };

/// A Problem as seen from the current point x: the cost and its quadratic models there, and the steps tried from there.
///
/// The loop calls `try_step` until a step is good enough, and then `accept`, which moves x and solves for the undamped
/// step at the new point. After x or the problem has been changed in any other way, `rebuild` must follow.
template <Problem P, int N>
class LocalModel {
 public:
  using Scalar = typename P::Scalar;
  using Vec = Vector<Scalar, N>;
  using Chosen = Flags<N>;  ///< a set of parameters
  static constexpr bool is_least_squares = P::is_least_squares;

  LocalModel(P& its_problem, const Box<Scalar, N>& its_box, const Vec& its_start, Order its_order,
             Monitor<Scalar>& its_monitor)
      : problem(its_problem),
        box(its_box),
        start(its_start),
        order(its_order),
        monitor(its_monitor),
        x(its_start),
        gauss_newton(its_start.size()),
        largest_x(its_start.cwiseAbs()),
        best_x(its_start),
        trial_x_(its_start),
        step_(Vec::Zero(its_start.size())),
        trial_quadratic_(its_start.size()) {}

  P& problem;
  const Box<Scalar, N>& box;
  const Vec& start;
  const Order order;
  Monitor<Scalar>& monitor;

  Vec x;
  Scalar cost = 0;
  /// The model with H = J'J. For an objective or for Order::gradient, only its gradient and its active set are filled.
  Subproblem<Scalar, N> gauss_newton;
  std::optional<Subproblem<Scalar, N>> newton;  ///< the model with the full Hessian, after `find_hessian`
  Vec negative_curvature;                       ///< a direction in which that Hessian curves down, or zeros
  Scalar hessian_error = 0;                     ///< relative; 0 where it is exact

  Vec largest_x;  ///< the largest magnitude that each parameter has had
  Vec best_x;     ///< the lowest point that has been accepted
  Scalar best_cost = infinity<Scalar>;
  const BestPoint<Scalar, N>* earlier_best = nullptr;  ///< from before this solve; it has no effect on the steps
  Scalar first_residual_norm = 0;                      ///< |r| at the start
  Index best_rank = 0;  ///< the most combinations of parameters that were determined at any point
  /// Set in a solve that a check makes on the side, which must leave the problem's chart, unit and schedule as they
  /// are.
  bool is_side_solve = false;
  bool uses_qr = false;   ///< whether J is factored by QR, since J'J loses too many digits
  bool keeps_qr = false;  ///< whether that goes on even where the pivots suggest that J'J would do

  [[nodiscard]] const Vec& gradient() const { return gauss_newton.quadratic.gradient; }
  /// Minus the gradient, in the parameters that no bound holds.
  [[nodiscard]] const Vec& descent() const { return gauss_newton.descent; }
  /// The step that was last tried, as cut off by the box and by rounding.
  [[nodiscard]] const Vec& step() const { return step_; }

  /// Evaluates everything at x afresh. False if the cost or a derivative is not finite.
  bool rebuild(Order wanted) {
    cost = evaluate(x, wanted);
    if (rescale_if_needed()) cost = evaluate(x, wanted);
    return std::isfinite(cost) && problem.linearise(x.data(), form_for(wanted), gauss_newton.quadratic) &&
           solve_at_x(wanted);
  }

  /// Evaluates the cost at the end of a step, without moving there.
  Trial<Scalar> try_step(const Vec& step) {
    // Where J is rank-deficient, many steps have the same effect, and the shortest is tried. If J is only estimated,
    // its rank is uncertain until the end, and NearestAnswer corrects the result then.
    bool shortens = false;
    if constexpr (is_least_squares)
      shortens = order == Order::gauss_newton && has_free_directions() && problem.accuracy().is_jacobian_exact;
    if (shortens) trial_x_ = box.move(x, shortest_equivalent(step));
    else trial_x_ = box.move(x, step);
    step_ = trial_x_ - x;
    is_trial_linearised_ = false;
    Trial<Scalar> trial{not_a_number<Scalar>, gradient().dot(step_), trial_x_ == x};
    if (trial.has_vanished || first_not_finite(trial_x_.data(), x.size()) >= 0) {
      ++monitor.budget.evaluations;  // A search that finds only such steps must still run out of budget.
      return trial;
    }
    trial_cost_ = evaluate(trial_x_, order);
    const bool is_finite = std::isfinite(trial_cost_);
    if (is_finite) trial.cost_change = trial_cost_ - cost;
    if (!is_lost_in_rounding(is_finite ? trial.cost_change : 0, trial.linear_change, cost_noise_)) return trial;
    // The limit on the cost stops a wrong gradient from creeping uphill by such steps.
    if (trial_cost_ <= best_cost + cost_noise_)
      trial.cost_change = change_by_slopes(trial.linear_change, trial_slope());
    trial.has_vanished = has_step_vanished<Scalar>(trial.linear_change, cost_noise_);
    return trial;
  }

  /// g'd for the step that was last tried, with the gradient at its end.
  Scalar trial_slope() { return linearise_trial() ? trial_quadratic_.gradient.dot(step_) : not_a_number<Scalar>; }

  /// Moves to the end of that step. False, and stays, if the derivatives there are not finite.
  bool accept() {
    if (!linearise_trial()) return false;
    swap_with_trial();
    if (solve_at_x(order)) return true;
    swap_with_trial();
    solve_at_x(order);
    return false;
  }

  /// Takes the undamped step without evaluating its end. The cost becomes the predicted one, and the derivatives stay.
  void take_last_step() {
    trial_x_ = box.move(x, gauss_newton.step);
    step_ = trial_x_ - x;
    x.swap(trial_x_);
    cost -= gauss_newton.decrement * gauss_newton.decrement / 2;
  }

  /// Gives the problem a new unit if the cost has come near overflow or underflow. True if it has, and `rebuild` must
  /// then follow.
  bool rescale_if_needed() {
    if constexpr (is_least_squares) {
      if (in_safe_range(cost) || is_side_solve) return false;
      const Scalar old_unit = problem.unit();
      if (!problem.rescale(x.data())) return false;
      const Scalar ratio = old_unit / problem.unit();
      // The cost at x may have underflowed, and is then evaluated again.
      best_cost = best_x == x ? infinity<Scalar> : best_cost * ratio * ratio;
      first_residual_norm *= ratio;
      return true;
    } else {
      return false;
    }
  }

  /// Sets `newton` from the exact Hessian at x, or else from an estimate. False if neither is finite.
  RESIDUA_OUTLINE bool find_hessian() {
    const Index size = x.size();
    const SmallBuffer<Scalar> hessian(size, size + 1);
    const Vec sizes = typical_sizes();
    hessian_error = 0;
    if (!problem.hessian(x.data(), hessian.middle_columns(0, size))) {
      Quadratic<Scalar, N> nearby(size);
      const auto gradient_at = [&](const Scalar* p) -> const Scalar* {
        const bool is_defined = monitor.poll() && std::isfinite(problem.cost(p, Linearisation::gradient)) &&
                                problem.linearise(p, Linearisation::gradient, nearby);
        return is_defined ? nearby.gradient.data() : nullptr;
      };
      hessian_error = estimate_hessian<Scalar, N>(gradient_at, x, gradient(), sizes, box, hessian);
      if (!is_upper_triangle_finite<Scalar>(hessian.middle_columns(0, size))) return false;
    }
    if (!newton) newton.emplace(size);
    newton->quadratic.from_hessian(gradient(), hessian, sizes);
    newton->find_active_set(x, box);
    negative_curvature = newton->solve_newton();
    return true;
  }

  /// The cost at any point, for a check that looks around x. NaN once the monitor refuses it.
  Scalar probe_cost(const Vec& point) {
    return monitor.allows_probe() ? evaluate(point, Order::gauss_newton) : not_a_number<Scalar>;
  }

  /// The same for the derivatives. False if they are not finite, or the solve has been interrupted.
  bool probe_derivatives(const Vec& point, Order wanted, Quadratic<Scalar, N>& quadratic) {
    return monitor.poll() && problem.linearise(point.data(), form_for(wanted), quadratic);
  }

  /// Whether the callback has changed the user's model, so that the costs seen so far no longer count.
  bool has_function_changed() {
    const bool has_changed = is_cost_outdated(problem, monitor, x.data(), cost, cost_noise_);
    if (has_changed) forget_costs();
    return has_changed;
  }

  /// For when the cost function has changed, so that earlier costs cannot be compared with later ones.
  void forget_costs() {
    best_cost = infinity<Scalar>;
    earlier_best = nullptr;
  }

  /// Makes `best_x` the best point of the whole call, which may be from before this solve.
  void recall_earlier_best() {
    if (!is_earlier_best_lower()) return;
    best_x = earlier_best->x;
    best_cost = earlier_best->cost / problem.unit() / problem.unit();
  }

  [[nodiscard]] bool has_fault() const { return problem.has_fault(); }

  /// The current point, as a callback sees it.
  [[nodiscard]] Iteration<Scalar> state() const {
    const Scalar unit = problem.unit();
    return {monitor.budget.iterations,
            monitor.budget.evaluations,
            cost * unit * unit,
            norm(descent()) * unit * unit,
            norm(step_),
            {x.data(), x.size()}};
  }

  /// Whether J is rank-deficient, and has been at every point so far. A rank that was lost on the way means a plateau.
  [[nodiscard]] bool has_free_directions() const {
    return gauss_newton.has_dependent_columns() && best_rank <= gauss_newton.determined();
  }

  /// The parameters that count as exact in the covariance: the fixed ones, and those on a bound that have an effect.
  [[nodiscard]] Chosen parameters_on_bound() const {
    Chosen held = gauss_newton.held;
    for (Index j = 0; box.bounded && j < held.size(); ++j)
      held[j] = held[j] || ((x[j] == box.lower[j] || x[j] == box.upper[j]) && gauss_newton.quadratic.scale[j] > 0);
    return held;
  }

  [[nodiscard]] Scalar residual_norm() const { return std::sqrt(2 * std::max(cost, Scalar(0))); }
  [[nodiscard]] Scalar cost_noise() const { return cost_noise_; }
  /// Costs that differ by no more than this are equal.
  [[nodiscard]] Scalar cost_margin() const { return cost_noise_margin * cost_noise_; }

  /// The noise in |r|: the rounding of the data and of each parameter's effect, and any that the problem has found.
  [[nodiscard]] Scalar residual_noise() const {
    const Accuracy<Scalar> accuracy = problem.accuracy();
    return epsilon<Scalar> * (accuracy.data_norm + scaled_norm(gauss_newton.quadratic.scale, x)) +
           accuracy.residual_noise;
  }

  /// A positive magnitude for parameter j, even where its value has shrunk to nothing.
  [[nodiscard]] Scalar typical_size(Index j) const {
    const Scalar size = std::max(std::abs(x[j]), std::abs(start[j]));
    return size > 0 ? size : largest_x[j] > 0 ? largest_x[j] : 1;
  }

  [[nodiscard]] Vec typical_sizes() const {
    Vec sizes = x;
    for (Index j = 0; j < sizes.size(); ++j) sizes[j] = typical_size(j);
    return sizes;
  }

  /// Whether each entry of a step is at most `of_x` times its parameter, or `of_start` times the magnitude that the
  /// parameter began with. The second lets a parameter converge to zero.
  [[nodiscard]] bool is_negligible(const Vec& step, Scalar of_x, Scalar of_start) const {
    for (Index j = 0; j < step.size(); ++j) {
      const Scalar began = start[j] != 0 ? std::abs(start[j]) : largest_x[j];
      if (!(std::abs(step[j]) <= std::max(of_x * std::abs(x[j]), of_start * began))) return false;
    }
    return true;
  }
  [[nodiscard]] bool is_negligible(const Vec& step, Scalar share) const { return is_negligible(step, share, share); }

 private:
  /// A solve returns from QR to J'J only where the condition number is this far inside the limit, or it would keep
  /// switching.
  static constexpr Scalar qr_hysteresis = 64;
  /// A rank counts as real where the columns are independent by this many times the error of J.
  static constexpr Scalar real_rank_margin = 32;

  [[nodiscard]] bool is_earlier_best_lower() const {
    return earlier_best != nullptr && earlier_best->cost / problem.unit() / problem.unit() < best_cost;
  }

  [[nodiscard]] Linearisation form_for(Order wanted) const {
    if (wanted == Order::gradient) return Linearisation::gradient;
    return uses_qr ? Linearisation::qr_factor : Linearisation::normal_equations;
  }

  Scalar evaluate(const Vec& point, Order wanted) {
    ++monitor.budget.evaluations;
    return problem.cost(point.data(), form_for(wanted));
  }

  bool linearise_trial() {
    if (!is_trial_linearised_)
      is_trial_linearised_ = problem.linearise(trial_x_.data(), form_for(order), trial_quadratic_);
    return is_trial_linearised_;
  }

  void swap_with_trial() {
    std::swap(cost, trial_cost_);
    x.swap(trial_x_);
    std::swap(gauss_newton.quadratic, trial_quadratic_);
  }

  /// The step without its part in the free directions. They are free only to within the error of J, so that part is
  /// kept where it has an effect of its own.
  [[nodiscard]] RESIDUA_OUTLINE Vec shortest_equivalent(const Vec& step) const {
    constexpr auto negligible = Scalar(1e-6);  // of |J d|^2, which leaves the gain of the step three digits
    const auto& quadratic = gauss_newton.quadratic;
    const FreeDirections free(quadratic, gauss_newton.held, problem.accuracy().rank_tolerance);
    const Vec shortest = free.shortest(step, x, box);
    return quadratic.curvature(shortest - step) <= negligible * quadratic.curvature(step) ? shortest : step;
  }

  /// Completes a move to x, whose derivatives are known: finds the undamped step and the noise, and keeps the records.
  bool solve_at_x(Order wanted) {
    if (!is_side_solve) problem.moved_to(x.data(), (is_earlier_best_lower() ? earlier_best->x : best_x).data());
    gauss_newton.find_active_set(x, box);
    if constexpr (is_least_squares) {
      if (wanted != Order::gradient && !solve_gauss_newton()) return false;
      cost_noise_ = noise_in_cost<Scalar>(std::abs(cost), residual_norm(), residual_noise());
      if (first_residual_norm == 0) first_residual_norm = residual_norm();
    } else {
      // Rounding each parameter changes an objective by epsilon times its first-order effect.
      const Scalar effect = std::min(scaled_norm(gradient(), x), std::numeric_limits<Scalar>::max());
      cost_noise_ = noise_in_cost<Scalar, Scalar>(std::abs(cost), 0, 0) +
                    (epsilon<Scalar> * effect + problem.accuracy().residual_noise);
    }
    if (wanted == Order::newton && !find_hessian()) return false;
    largest_x = largest_x.cwiseMax(x.cwiseAbs());
    if (cost < best_cost) {
      best_cost = cost;
      best_x = x;
    }
    return true;
  }

  /// Finds the Gauss-Newton step. It moves to QR where the normal equations do not suffice, and back once they easily
  /// do.
  bool solve_gauss_newton() {
    if (!gauss_newton.solve_gauss_newton(problem.accuracy().rank_tolerance)) {
      if (gauss_newton.quadratic.has_qr_factor()) return false;
      uses_qr = true;
      if (!problem.linearise(x.data(), Linearisation::qr_factor, gauss_newton.quadratic)) return false;
      gauss_newton.find_active_set(x, box);
      if (!gauss_newton.solve_gauss_newton(problem.accuracy().rank_tolerance)) return false;
    } else if (gauss_newton.quadratic.has_qr_factor() && gauss_newton.has_full_rank()) {
      uses_qr = keeps_qr || gauss_newton.factor.smallest_pivot() < qr_hysteresis / normal_condition_limit<Scalar>;
    }
    const Scalar doubt = real_rank_margin * problem.accuracy().jacobian_error;
    if (gauss_newton.factor.smallest_pivot() >= doubt * doubt)
      best_rank = std::max(best_rank, gauss_newton.determined());
    if (!is_side_solve) problem.note_relative_decrement(gauss_newton.decrement / residual_norm());
    return true;
  }

  Vec trial_x_;
  Vec step_;
  Quadratic<Scalar, N> trial_quadratic_;
  Scalar trial_cost_ = 0;
  Scalar cost_noise_ = 0;
  bool is_trial_linearised_ = false;
};

}  // namespace residua::detail
