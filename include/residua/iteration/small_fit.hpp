#pragma once

// In a small fit the general solver's bookkeeping costs more than the model. So Levenberg-Marquardt begins with the
// walk that batches use, one lane wide, and the general solver takes over from the last regular point if that gives up.

#include <algorithm>
#include <cmath>

#include "residua/iteration/lane_solver.hpp"
#include "residua/iteration/solve_loop.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

template <class Scalar, int N>
class SmallFit {
  using V = OneLane<Scalar>;

 public:
  /// Past these rows the bookkeeping no longer shows, and threads may help.
  static bool suits(const RowStream<Scalar>& stream) {
    const Settings<Scalar>& settings = stream.settings;
    return stream.size <= most_packed && stream.source.rows <= 16 * block_rows && settings.stage == Stage::only &&
           !settings.callback && settings.partition == nullptr && stream.source.chart == nullptr &&
           suits_lanes(settings) && most_lane_steps(settings.stopping) > 2;
  }

  SmallFit(LeastSquaresProblem<Scalar>& problem, const Box<Scalar, N>& box, const Vector<Scalar, N>& start)
      : problem_(problem), extent_(start.size()), walk_(extent_, problem.stream.settings.stopping, box.bounded) {
    extent_.each([&](int j) {
      walk_.here.trial[j] = start[j];
      walk_.here.lower[j] = box.lower[j];
      walk_.here.upper[j] = box.upper[j];
    });
    walk_.begin(V(0) == 0, problem.data_size());
  }

  /// True if it has converged. `fit` then has the solution and its uncertainty, and otherwise `warm_start` is set.
  bool take(Fit<Scalar, N>& fit, WarmStart<Scalar, N>& warm_start) {
    const bool is_adaptive = problem_.stream.takes_differences() || !problem_.is_plain();
    while (true) {
      const bool is_first = fit.evaluations++ == 0;
      const Scalar cost = evaluate(is_first);
      if (is_first) warm_start.first_cost = cost;
      if (is_adaptive) walk_.may_converge = !problem_.is_rough(is_first ? 0 : 1 / walk_.here.pivot_ratio[0]);
      const auto verdict = walk_.advance([&](int place) { return V(products_[place]); }, cost);
      if (verdict.converged && trusts_derivatives()) return finish(fit);
      if (verdict.converged || verdict.given_up || problem_.stream.source.fault) break;
      fit.iterations = static_cast<int>(walk_.steps[0]);
      last_ = walk_.here.region;
      if (is_adaptive && !approach()) break;
    }
    if (fit.evaluations > 1) hand_over(warm_start, fit.iterations > 0);
    return false;
  }

 private:
  /// A functor is asked for its Jacobian only where the step may be accepted.
  Scalar evaluate(bool is_first) {
    const auto* p = reinterpret_cast<const Scalar*>(walk_.here.trial.entries);  // a lane is one number
    const bool is_whole = problem_.stream.source.whole;
    return problem_.template pack<N>(p, is_whole && !is_first ? walk_.highest_cost()[0] : infinity<Scalar>, products_);
  }

  /// False where the error of differences may be what holds the gap up, which only the general solver can tell.
  bool approach() {
    const Scalar fraction = walk_.gap_fraction()[0];
    const bool is_slow = 2 * fraction > std::exchange(last_fraction_, fraction);
    problem_.approach(fraction);
    return !(problem_.stream.takes_differences() && is_slow && fraction < Scalar(1e-4));
  }

  /// Differences need a second look where their error is magnified.
  [[nodiscard]] bool trusts_derivatives() const {
    if (!problem_.stream.takes_differences()) return true;
    if (problem_.stream.differences.may_be_stale()) return false;
    const Scalar tolerance = problem_.rank_tolerance();
    return walk_.here.pivot_ratio[0] * std::max(delicate_pivot<Scalar>, 16 * tolerance * tolerance) <= 1;
  }

  void hand_over(WarmStart<Scalar, N>& warm_start, bool has_stepped) const {
    warm_start.radius = has_stepped ? last_.radius[0] : 0;
    warm_start.best_cost = walk_.cost()[0];
    for (auto* vector : {&warm_start.x, &warm_start.diagonal, &warm_start.best_x}) vector->resize(extent_.size());
    extent_.each([&](int j) {
      warm_start.best_x[j] = walk_.here.region.centre[j][0];
      warm_start.x[j] = last_.centre[j][0];
      warm_start.diagonal[j] = std::sqrt(last_.metric[j][0]);
    });
  }

  bool finish(Fit<Scalar, N>& fit) const {
    const int size = extent_.size();
    fit.status = Status::converged;
    fit.iterations = static_cast<int>(walk_.steps[0]);
    fit.cost = walk_.least_cost[0];
    fit.parameters.resize(size);
    extent_.each([&](int j) { fit.parameters[j] = walk_.solution[j][0]; });
    fit.uncertainty.adopt_inverse(size, [&](int i, int j) { return walk_.inverse[upper_place(i, j)][0]; });
    return true;
  }

  LeastSquaresProblem<Scalar>& problem_;
  Extent<N> extent_;
  LaneSolver<V, N> walk_;
  typename LaneSubproblem<V, N>::Region last_;  ///< at the last regular point
  PackedProducts<Scalar, N> products_;
  Scalar last_fraction_ = 1;
};

}  // namespace residua::detail
