#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/algebra/free_directions.hpp"
#include "residua/algebra/subproblem.hpp"
#include "residua/problem/least_squares_problem.hpp"

namespace residua::detail {

/// What a step did. The change in the cost is NaN where the step or the evaluation failed.
template <class Scalar>
struct Trial {
  Scalar cost_change = not_a_number<Scalar>;
  Scalar linear_change = 0;  ///< g'd
  bool vanished = false;     ///< too short to tell from no step at all
};

/// A problem as seen from the current point: its cost, gradient and curvature there, and steps tried from there.
template <class Problem, int N>
class LocalModel {
 public:
  using Scalar = typename Problem::Scalar;
  using Vec = Vector<Scalar, N>;
  static constexpr bool is_squares = Problem::is_squares;

  LocalModel(Problem& its_problem, const Box<Scalar, N>& its_box, const Vec& its_start, Order its_order)
      : problem(its_problem),
        box(its_box),
        start(its_start),
        order(its_order),
        x(its_start),
        first(its_start.size()),
        reach(its_start.cwiseAbs()),
        best_x(its_start),
        trial_x_(its_start),
        step_(Vec::Zero(its_start.size())),
        trial_(its_start.size()) {}

  Problem& problem;
  const Box<Scalar, N>& box;
  const Vec& start;
  const Order order;

  Vec x;
  Scalar cost = 0;
  Subproblem<Scalar, N> first;                  ///< the gradient, and for least squares the Gauss-Newton model
  std::optional<Subproblem<Scalar, N>> second;  ///< the full Hessian, where it has been asked for
  Vec downhill;                                 ///< a direction in which that curves down, or zeros
  Scalar hessian_error = 0;                     ///< relative; 0 where it is exact

  Vec reach;  ///< the largest magnitude that each parameter has had
  Vec best_x;
  Scalar best_cost = infinity<Scalar>;
  Scalar first_residual = 0;  ///< |r| at the start
  Index best_rank = 0;
  int evaluations = 0;

  /// Evaluates everything at x afresh. False if the cost or a derivative is not finite.
  bool rebuild(Order wanted) {
    cost = evaluate(x, wanted);
    if constexpr (is_squares) {
      if (!in_safe_range(cost) && rescale()) cost = evaluate(x, wanted);
    }
    return std::isfinite(cost) && problem.expand(x.data(), wanted, first.quadratic) && settle(wanted);
  }

  /// Gives the problem a unit that suits the cost at x. True if it changed, so that the model must be rebuilt.
  bool rescale() {
    const Scalar old_unit = problem.unit();
    if (!problem.rescale(x.data())) return false;
    const Scalar ratio = old_unit / problem.unit();
    // The cost at x may have underflowed, and is then evaluated again.
    best_cost = best_x == x ? infinity<Scalar> : best_cost * ratio * ratio;
    first_residual *= ratio;
    return true;
  }

  bool needs_new_unit() {
    if constexpr (is_squares) return !in_safe_range(cost) && rescale();
    return false;
  }

  [[nodiscard]] bool has_fault() const { return static_cast<bool>(problem.stream.source.fault); }

  /// To be called after the user's callback, which may have changed constants that the model refers to.
  void refresh_source() { problem.stream.source.refresh(start.data()); }

  /// Evaluates the cost at x again. If it has changed in the first half of its digits, the model has, and the costs
  /// seen so far no longer count.
  bool is_cost_stale() {
    const Scalar rounding = epsilon_to<Scalar>(1, 2) * std::abs(cost) + 4 * cost_noise();
    if (std::abs(problem.cost_alone(x.data()) - cost) <= rounding) return false;
    best_cost = infinity<Scalar>;
    return true;
  }

  /// What the caller is told: of x, or with `prefers_best` of the best point so far.
  [[nodiscard]] Iteration<Scalar> progress(int iterations, bool prefers_best) const {
    const Scalar unit = problem.unit();
    const bool shows_best = prefers_best && best_cost < cost;
    return {iterations,
            evaluations,
            (shows_best ? best_cost : cost) * unit * unit,
            norm(first.descent) * unit * unit,
            norm(step_),
            {(shows_best ? best_x : x).data(), x.size()}};
  }

  /// Whether columns of J depend on each other, as they have all along. A rank that was once higher is lost only here,
  /// on a plateau, where the data still tell the parameters apart.
  [[nodiscard]] bool has_free_directions() const {
    return first.has_dependent_columns() && best_rank <= first.decided();
  }

  /// With free directions, many steps have the same effect on the Gauss-Newton model, and the shortest is tried.
  /// Finite differences cannot tell a free direction from a weak one until the end, so there the slide is undone later.
  Trial<Scalar> try_step(const Vec& step) {
    trial_x_ = box.move(x, step);
    if constexpr (is_squares) {
      if (order == Order::gauss_newton && has_free_directions() && !problem.stream.takes_differences())
        trial_x_ = box.move(x, without_slide(step));
    }
    step_ = trial_x_ - x;
    is_trial_expanded_ = false;
    Trial<Scalar> trial{not_a_number<Scalar>, first.quadratic.gradient.dot(step_), trial_x_ == x};
    if (trial.vanished || first_not_finite(trial_x_.data(), x.size()) >= 0) {
      ++evaluations;
      return trial;
    }
    trial_cost_ = evaluate(trial_x_, order);
    if (std::isfinite(trial_cost_)) trial.cost_change = trial_cost_ - cost;
    const Scalar noise = cost_noise();
    if (std::abs(trial.cost_change) > noise || std::abs(trial.linear_change) > 4 * noise) return trial;
    // The difference of the costs is rounding, but the trapezoid rule on the slopes still resolves it. The limit on the
    // cost stops a wrong gradient from creeping uphill that way.
    if (trial_cost_ <= best_cost + noise) trial.cost_change = (trial.linear_change + trial_slope()) / 2;
    trial.vanished = std::abs(trial.linear_change) <= epsilon_to<Scalar>(1, 2) * noise;
    return trial;
  }

  /// The step that was last tried, as cut off by the box and by rounding.
  [[nodiscard]] const Vec& step() const { return step_; }

  /// g'd with the gradient at the end of that step.
  Scalar trial_slope() { return expand_trial() ? trial_.gradient.dot(step_) : not_a_number<Scalar>; }

  /// Moves to the end of that step. False, and stays, if the derivatives there are not finite.
  bool accept() {
    if (!expand_trial()) return false;
    const Scalar old_cost = std::exchange(cost, trial_cost_);
    x.swap(trial_x_);
    std::swap(first.quadratic, trial_);
    if (settle(order)) return true;
    x.swap(trial_x_);
    cost = old_cost;
    std::swap(first.quadratic, trial_);
    settle(order);
    return false;
  }

  /// Takes the undamped step on trust, where it is too small to matter to anything but the parameters' last digits.
  void polish() {
    trial_x_ = box.move(x, first.step);
    step_ = trial_x_ - x;
    x.swap(trial_x_);
    cost -= first.gap * first.gap / 2;
  }

  Scalar evaluate(const Vec& point, Order wanted) {
    ++evaluations;
    return problem.cost(point.data(), wanted);
  }

  /// The rounding in the norm of the residuals: that of the data, and of each parameter's effect.
  [[nodiscard]] Scalar residual_noise() const {
    return epsilon<Scalar> * (problem.data_size() + scaled_norm(first.quadratic.scale, x)) + problem.noise();
  }

  [[nodiscard]] Scalar cost_noise() const { return cost_noise_; }
  [[nodiscard]] Scalar residual_norm() const { return std::sqrt(2 * std::max(cost, Scalar(0))); }

  /// The magnitude of parameter j, for where its own has shrunk to nothing.
  [[nodiscard]] Scalar typical(Index j) const {
    const Scalar size = std::max(std::abs(x[j]), std::abs(start[j]));
    return size > 0 ? size : reach[j] > 0 ? reach[j] : 1;
  }

  /// Sets `second` from the exact Hessian, or else from differences of the gradient.
  RESIDUA_OUTLINE bool inspect_curvature() {
    const Index size = x.size();
    const SmallBuffer<Scalar> hessian(size, size + 1);
    const auto is_finite = [&] {
      for (Index j = 0; j < size; ++j) {
        if (first_not_finite(hessian.column(j), j + 1) >= 0) return false;
      }
      return true;
    };
    hessian_error = 0;
    if (!problem.exact_hessian(x.data(), hessian.middle_columns(0, size)) || !is_finite()) difference_gradient(hessian);
    if (!is_finite()) return false;
    // Where the diagonal gives no scale, the slope and the coupling to other parameters do.
    Vec least_scale = Vec::Zero(size);
    for (Index j = 0; j < size; ++j) {
      Scalar most = std::abs(first.quadratic.gradient[j]);
      for (Index i = 0; i < size; ++i)
        most = std::max(most, std::abs(hessian(std::min(i, j), std::max(i, j))) * typical(i));
      if (hessian(j, j) <= epsilon<Scalar> * most / typical(j)) least_scale[j] = std::sqrt(most / typical(j));
    }
    if (!second) second.emplace(size);
    second->quadratic.from_hessian(first.quadratic.gradient, hessian, least_scale);
    second->hold(x, box);
    downhill = second->settle_hessian();
    return true;
  }

 private:
  /// Directions are free only to within the error of J. A slide is kept where that error gives it an effect of its own.
  [[nodiscard]] RESIDUA_OUTLINE Vec without_slide(const Vec& step) const {
    constexpr auto negligible = Scalar(1e-6);  // of |J d|^2, which leaves the gain of the step three digits
    const Vec result = FreeDirections(first.quadratic, first.held, problem.rank_tolerance()).shortest(step, x, box);
    return first.quadratic.curvature(result - step) <= negligible * first.quadratic.curvature(step) ? result : step;
  }

  bool expand_trial() {
    if (!is_trial_expanded_) is_trial_expanded_ = problem.expand(trial_x_.data(), order, trial_);
    return is_trial_expanded_;
  }

  bool settle(Order wanted) {
    if (auto* chart = problem.stream.source.chart) chart->recentre(x.data(), best_x.data());
    first.hold(x, box);
    cost_noise_ = 4 * epsilon<Scalar> * std::abs(cost);
    if constexpr (is_squares) {
      if (wanted != Order::gradient && !settle_squares()) return false;
      const Scalar noise = residual_noise();
      cost_noise_ += noise * (residual_norm() + noise);
      if (first_residual == 0) first_residual = residual_norm();
    } else {
      const Scalar effect = std::min(scaled_norm(first.quadratic.gradient, x), std::numeric_limits<Scalar>::max());
      cost_noise_ += epsilon<Scalar> * effect + problem.noise();
    }
    if (wanted == Order::newton && !inspect_curvature()) return false;
    reach = reach.cwiseMax(x.cwiseAbs());
    if (cost < best_cost) {
      best_cost = cost;
      best_x = x;
    }
    return true;
  }

  /// Moves to QR where the normal equations do not suffice, and back once they easily do.
  bool settle_squares() {
    if (!first.settle_squares(problem.rank_tolerance())) {
      if (first.quadratic.is_root()) return false;
      problem.uses_qr = true;
      if (!problem.expand(x.data(), Order::gauss_newton, first.quadratic)) return false;
      first.hold(x, box);
      if (!first.settle_squares(problem.rank_tolerance())) return false;
    } else if (first.quadratic.is_root() && first.is_regular()) {
      problem.uses_qr = problem.keeps_qr || first.factor.smallest_pivot() < 64 / normal_condition_limit<Scalar>;
    }
    const Scalar doubt = 32 * problem.derivative_error();  // a smaller pivot may be only that error
    if (first.factor.smallest_pivot() >= doubt * doubt) best_rank = std::max(best_rank, first.decided());
    problem.approach(first.gap / residual_norm());
    return true;
  }

  /// Each entry of the gradient is multiplied by its parameter's magnitude, which gives them all one unit.
  void difference_gradient(Block<Scalar> hessian) {
    const Index size = x.size();
    if constexpr (is_squares) problem.stream.differences.central = true;
    Quadratic<Scalar, N> nearby(size);
    const auto gradient = [&](const Scalar* p, Index, Index, Scalar* to) {
      const bool defined =
          std::isfinite(problem.cost(p, Order::gradient)) && problem.expand(p, Order::gradient, nearby);
      for (Index i = 0; i < size; ++i) to[i] = defined ? nearby.gradient[i] * typical(i) : not_a_number<Scalar>;
    };
    Differences<Scalar> differences(size, box.lower.data(), box.upper.data());
    differences.central = true;
    for (Index i = 0; i < size; ++i) hessian(i, size) = first.quadratic.gradient[i] * typical(i);
    do differences.fill(gradient, x.data(), 0, hessian, false);
    while (differences.retune(gradient, x.data(), size, size));
    hessian_error = std::max(differences.error(), epsilon_to<Scalar>(1, 2));
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i <= j; ++i) hessian(i, j) = (hessian(i, j) / typical(i) + hessian(j, i) / typical(j)) / 2;
    }
  }

  Vec trial_x_;
  Vec step_;
  Quadratic<Scalar, N> trial_;
  Scalar trial_cost_ = 0;
  Scalar cost_noise_ = 0;
  bool is_trial_expanded_ = false;
};

}  // namespace residua::detail
