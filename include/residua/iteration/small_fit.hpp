#pragma once

// In a small fit, the general loop's bookkeeping costs more than the model. So Levenberg-Marquardt begins with the lane
// solver, one lane wide. If that gives up, the general loop goes on from its last regular point.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/subproblem.hpp"
#include "residua/iteration/lane_solver.hpp"
#include "residua/iteration/monitor.hpp"
#include "residua/iteration/warm_start.hpp"
#include "residua/problem/least_squares_problem.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Runs a LaneSolver on one problem.
template <class Scalar, int N>
class SmallFit {
  using V = OneLane<Scalar>;

 public:
  /// Whether a problem is small enough to gain, and plain enough for the lane solver.
  static bool suits(const LeastSquaresProblem<Scalar>& problem, const Settings<Scalar>& settings) {
    return problem.is_small() && problem.is_euclidean() && suits_lanes(settings);
  }

  SmallFit(LeastSquaresProblem<Scalar>& problem, const Box<Scalar, N>& box, const Vector<Scalar, N>& start,
           const Stopping& stopping, Monitor<Scalar>& monitor)
      : problem_(problem),
        monitor_(monitor),
        extent_(start.size()),
        lanes_(extent_, tolerance_of<Scalar>(stopping), most_regular_steps, box.bounded) {
    extent_.each([&](int j) {
      lanes_.subproblem.trial[j] = start[j];
      lanes_.subproblem.lower[j] = box.lower[j];
      lanes_.subproblem.upper[j] = box.upper[j];
    });
    lanes_.begin(V(0) == 0, problem.data_norm());
  }

  /// True if it has converged, and `fit` then has the solution and its uncertainty. Otherwise it sets `warm_start`.
  bool solve(Fit<Scalar, N>& fit, WarmStart<Scalar, N>& warm_start) {
    const int iterations_before = monitor_.budget.iterations;
    const bool adapts = problem_.adapts_to_progress();
    for (bool is_first = true; monitor_.allows_step(); is_first = false) {
      const Scalar cost = evaluate_trial(is_first);
      if (is_first) first_cost_ = cost;
      if (adapts) lanes_.may_converge = !problem_.is_jacobian_too_rough(is_first ? 0 : 1 / pivot_ratio());
      const auto outcome = lanes_.advance([&](int place) { return V(products_[place]); }, cost);
      if (outcome.given_up || problem_.has_fault() || (outcome.converged && adapts && !is_jacobian_trusted())) break;
      monitor_.budget.iterations = iterations_before + steps();
      if (outcome.converged) return finish(fit, warm_start);
      keep_point();
      if (monitor_.is_watched()) report_trial(static_cast<bool>(outcome.accepted));
      if (adapts && !tell_progress()) break;
    }
    hand_over(warm_start, has_function_changed());
    return false;
  }

 private:
  /// If |J d| / |r| is below this and has stopped halving, the error of an estimated J may be the cause. Only the
  /// general loop can tell, so it takes over.
  static constexpr auto ratio_near_jacobian_error = Scalar(1e-4);

  /// With one lane, an array of lanes is an array of numbers.
  static const Scalar* numbers(const typename LaneSolver<V, N>::Algebra::Vec& lanes) {
    return reinterpret_cast<const Scalar*>(lanes.entries);
  }

  [[nodiscard]] int steps() const { return static_cast<int>(lanes_.steps[0]); }
  [[nodiscard]] Scalar pivot_ratio() const { return lanes_.subproblem.pivot_ratio[0]; }

  Scalar evaluate_trial(bool is_first) {
    ++monitor_.budget.evaluations;
    // A trial that costs more than this is rejected whatever its derivatives, so they may be spared.
    const Scalar highest = is_first ? infinity<Scalar> : (lanes_.cost() + lanes_.cost_noise())[0];
    return problem_.template cost_and_products<N>(numbers(lanes_.subproblem.trial), highest, products_);
  }

  /// Notes the current point as the one from which the general loop would go on.
  void keep_point() {
    kept_ = lanes_.subproblem.region;
    kept_steps_ = steps();
  }

  /// Lets the problem adapt to the nearness of the minimum. False if the general loop must take over.
  bool tell_progress() {
    const Scalar ratio = lanes_.relative_decrement()[0];
    const bool is_slow = is_progress_slow(ratio, std::exchange(last_ratio_, ratio));
    problem_.note_relative_decrement(ratio);
    return problem_.accuracy().is_jacobian_exact || !is_slow || !(ratio < ratio_near_jacobian_error);
  }

  /// An estimated J needs a MinimumCheck where its error is magnified, or where it was tuned at another point.
  [[nodiscard]] bool is_jacobian_trusted() const {
    const Accuracy<Scalar> accuracy = problem_.accuracy();
    if (accuracy.is_jacobian_exact) return true;
    const Scalar least_pivot =
        std::max(ill_conditioned_pivot<Scalar>, least_independent_pivot(accuracy.rank_tolerance));
    return !problem_.may_need_retuning() && pivot_ratio() * least_pivot <= 1;
  }

  RESIDUA_OUTLINE bool has_function_changed() {
    const Scalar* x = numbers(lanes_.subproblem.region.centre);
    return steps() >= 0 && is_cost_outdated(problem_, monitor_, x, lanes_.cost()[0], lanes_.cost_noise()[0]);
  }

  /// The point that was last accepted, or with `is_solution` the solution, as a callback sees it.
  Iteration<Scalar> state(bool is_solution = false) {
    const int size = extent_.size();
    const Scalar* x = numbers(is_solution ? lanes_.solution : lanes_.subproblem.region.centre);
    const Scalar step_norm = norm_of(size, [&](Index j) { return x[j] - shown_x_[j]; });
    std::copy_n(x, size, shown_x_);
    const Scalar gradient_norm = norm_of(size, [&](Index j) { return lanes_.subproblem.free_gradient(int(j))[0]; });
    const Scalar cost = (is_solution ? lanes_.least_cost : lanes_.cost())[0];
    return {monitor_.budget.iterations, monitor_.budget.evaluations, cost, gradient_norm, step_norm, {x, size}};
  }

  /// Shows the callback the start or an accepted trial. After a rejected one, it only offers the chance to stop.
  RESIDUA_OUTLINE void report_trial(bool is_accepted) {
    if (steps() == 0) {
      std::copy_n(numbers(lanes_.subproblem.region.centre), extent_.size(), shown_x_);
      monitor_.report_start([&] { return state(); });
    } else if (is_accepted) {
      monitor_.report([&] { return state(); });
    } else {
      monitor_.poll();
    }
  }

  /// Shows the callback the solution. False if it stops the solve or changes the user's model. The general loop then
  /// takes over from the solution.
  RESIDUA_OUTLINE bool report_solution(WarmStart<Scalar, N>& warm_start) {
    const auto solution = [&] { return state(true); };
    monitor_.report(solution);
    monitor_.report_result(solution);  // It is shown even if it is no lower than a point of an earlier stage.
    const bool has_changed = has_function_changed();
    if (!has_changed && !monitor_.is_stopped()) return true;
    keep_point();
    kept_.centre = lanes_.solution;
    hand_over(warm_start, has_changed);
    return false;
  }

  /// Writes the solution to `fit`, unless the callback intervenes.
  bool finish(Fit<Scalar, N>& fit, WarmStart<Scalar, N>& warm_start) {
    if (monitor_.is_watched() && !report_solution(warm_start)) return false;
    const int size = extent_.size();
    fit.status = Status::converged;
    fit.cost = lanes_.least_cost[0];
    fit.parameters.resize(size);
    extent_.each([&](int j) { fit.parameters[j] = lanes_.solution[j][0]; });
    fit.uncertainty.set_from_inverse(size, [&](int i, int j) { return lanes_.inverse[packed_index(i, j)][0]; });
    return true;
  }

  RESIDUA_OUTLINE void hand_over(WarmStart<Scalar, N>& warm_start, bool are_costs_outdated) const {
    const auto to_vector = [&](const auto& lanes) { return Vector<Scalar, N>::Map(numbers(lanes), extent_.size()); };
    if (are_costs_outdated) warm_start.best.cost = infinity<Scalar>;
    else if (steps() > 0 && lanes_.cost()[0] < warm_start.best.cost)
      warm_start.best = {lanes_.cost()[0], to_vector(lanes_.subproblem.region.centre)};
    if (kept_steps_ == 0) return;
    warm_start.radius = kept_.radius[0];
    warm_start.x = to_vector(kept_.centre);
    warm_start.region_diagonal = to_vector(kept_.metric).unaryExpr([](Scalar square) { return std::sqrt(square); });
    warm_start.first_residual_norm = std::sqrt(2 * first_cost_);
  }

  LeastSquaresProblem<Scalar>& problem_;
  Monitor<Scalar>& monitor_;
  Extent<N> extent_;
  LaneSolver<V, N> lanes_;
  PackedProducts<Scalar, N> products_;
  typename LaneSubproblem<V, N>::Region kept_;  ///< at the last regular point
  int kept_steps_ = 0;                          ///< that led there
  Scalar first_cost_ = 0;
  Scalar last_ratio_ = 1;
  Scalar shown_x_[Extent<N>::most];  ///< the point that `state` last gave
};

}  // namespace residua::detail
