#pragma once

#include <algorithm>
#include <utility>

#include "residua/algebra/lane_subproblem.hpp"
#include "residua/iteration/controls.hpp"
#include "residua/iteration/convergence.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// Whether a LaneSolver can honour the options. It has one round of a loss, and the default test of convergence.
template <class Scalar>
bool suits_lanes(const Settings<Scalar>& settings) {
  const bool has_one_round = !settings.loss || (settings.loss.scale && !settings.loss.rejects);
  return has_one_round && settings.stopping.gradient_tolerance == 0 && settings.stopping.step_tolerance == 0;
}

inline int most_lane_steps(const Stopping& stopping) {
  constexpr int usual = 50;
  return std::min({usual, stopping.max_iterations.value_or(usual), stopping.max_evaluations.value_or(usual) - 2});
}

/// Levenberg-Marquardt for a curve in each lane of V, which may have just one.
///
/// The caller evaluates at `here.trial` and calls `advance`, until a lane has a verdict. No lane's numbers depend on
/// another's: a branch only skips work that no lane needs. It knows the regular case alone, and gives up on a curve
/// that would take a QR factor, a change of units or a second look, which the general solver has.
template <class V, int N>
class LaneSolver {
  using Scalar = typename V::Scalar;
  using Condition = typename V::Condition;

 public:
  using Here = LaneSubproblem<V, N>;

  struct Verdict {
    Condition converged;  ///< with `solution`, `variances`, `inverse` and `least_cost` set
    Condition given_up;
  };

  LaneSolver(Extent<N> extent, const Stopping& stopping, bool bounded)
      : here(extent, bounded), tolerance_(tolerance_of<Scalar>(stopping)), most_steps_(most_lane_steps(stopping)) {}

  Here here;  ///< at the point that was last accepted; its trial is always finite
  typename Here::Vec solution;
  typename Here::Vec variances;     ///< the diagonal of (J'J)^-1; 0 for a parameter that is held
  typename Here::Triangle inverse;  ///< the factors of that matrix
  V least_cost = 0;
  V steps = 0;
  bool may_converge = true;

  /// The share of |r| that the undamped step would remove.
  [[nodiscard]] V gap_fraction() const { return select(steps < 0, 1, here.gap / residual_); }
  /// That of the point that was last accepted.
  [[nodiscard]] V cost() const { return cost_; }
  /// A trial that costs more is rejected, whatever its products.
  [[nodiscard]] V highest_cost() const { return cost_ + cost_noise_; }

  /// Starts the lanes `which` at their trial. `data_size` is that of a DataSummary.
  void begin(Condition which, V data_size) {
    data_size_ = select(which, data_size, data_size_);
    steps = select(which, -1, steps);
    last_gap_ = select(which, infinity<Scalar>, last_gap_);
    is_live_ = select(which, 1, is_live_);
  }

  /// Judges the trial by its cost and by `product(place)` of the packed [J r]'[J r], and proposes the next. A lane with
  /// a verdict rests until it begins again.
  template <class Product>
  RESIDUA_KERNEL Verdict advance(Product product, V cost) {
    steps += 1;
    const Condition is_first = steps == 0;
    const Condition accepted = (is_live_ != 0) & (is_first | accepts(product, cost));
    last_pivot_ratio_ = here.pivot_ratio;
    here.each([&](int j) { last_curvature_[j] = here.curvature(j); });
    cost_ = select(accepted, cost, cost_);
    if (any(accepted)) here.move(accepted, is_first, product);

    Condition is_regular = here.settle() & Here::in_safe_range(cost_);
    const V effect = sqrt(here.sum_of([&](int j) { return here.curvature(j) * x(j) * x(j); }));
    here.region.radius = select(is_first, select(effect > 0, 3 * effect, here.length), here.region.radius);
    residual_ = sqrt(2 * cost_);
    const V noise = epsilon<Scalar> * (data_size_ + effect);
    cost_noise_ = 4 * epsilon<Scalar> * cost_ + noise * (residual_ + noise);

    Condition converged = accepted & is_regular & (here.gap <= max(polish_reach * tolerance_ * residual_, 2 * noise));
    converged = converged & (V(may_converge) != 0);
    if (any(converged)) {
      const V longest = stride();
      converged = converged & judge(noise, longest);
      // A start that needs no step may be a saddle.
      const Condition is_trusted = (!is_first) & ((longest <= longest_trusted<Scalar>) | (residual_ <= 64 * noise));
      if (any(converged))
        is_regular = is_regular & ((!converged) | (is_trusted & here.measure(solution, inverse, variances)));
      converged = converged & is_regular;
    }
    last_gap_ = select(accepted, here.gap, last_gap_);

    const Condition goes_on = propose((is_live_ != 0) & is_regular & (!converged) & (steps < most_steps_));
    const Condition given_up = (is_live_ != 0) & (!goes_on) & (!converged);
    is_live_ = select(goes_on, V(1), 0);
    return {converged, given_up};
  }

 private:
  [[nodiscard]] V x(int j) const { return here.region.centre[j]; }

  /// Where the difference of the costs is rounding, the trapezoid rule on the slopes still resolves it.
  template <class Product>
  Condition accepts(Product product, V cost) {
    V change = cost - cost_;
    const Condition is_rounding = (abs(change) <= cost_noise_) & (abs(here.linear_change) <= 4 * cost_noise_);
    if (any(is_rounding)) {
      const V slope = here.sum_of([&](int j) { return product(upper_place(j, here.size())) * here.step[j]; });
      change = select(is_rounding, (here.linear_change + slope) * 0.5, change);
    }
    V& radius = here.region.radius;
    const V gain = select(here.predicted < 0, change / here.predicted, 0);
    const V least = here.bounded ? select(gain >= 0.25, radius * 0.5, 0) : 0;
    radius = max(least, next_radius(radius, here.length, gain, change, here.linear_change));
    return (here.predicted < 0) & (change < 1e-4 * here.predicted);
  }

  [[nodiscard]] V stride() const {
    V most = 0;
    here.each([&](int j) { most = max(most, abs(here.step[j] / x(j))); });
    return most;
  }

  /// The relative change in J over the last step, as far as its column lengths and pivots show it.
  [[nodiscard]] V drift() const {
    V most = abs(last_pivot_ratio_ / here.pivot_ratio - 1);
    here.each([&](int j) { most = max(most, abs(last_curvature_[j] / here.curvature(j) - 1)); });
    return most * 0.5;
  }

  /// The tests of Convergence. Where one more step is known to suffice, the solution takes it on trust.
  Condition judge(V noise, V longest) {
    const V gap = here.gap;
    const Condition is_slow = gap > last_gap_ * 0.5;
    const Condition is_done =
        (gap <= max(tolerance_ * residual_, epsilon<Scalar> * data_size_)) | (is_slow & (gap <= 2 * noise));
    Condition polishes =
        (!is_done) & (!is_slow) & (steps > 0) & (steps < most_steps_) & (longest <= longest_polish<Scalar>);
    polishes = polishes & is_one_step_away<V>({gap / residual_, gap / last_gap_, longest, drift()}, tolerance_);
    if (here.bounded) polishes = polishes & !here.leaves_box();
    here.each([&](int j) { solution[j] = select(polishes, x(j) + here.step[j], x(j)); });
    least_cost = select(polishes, cost_ + here.predicted, cost_);
    return is_done | polishes;
  }

  /// Returns the lanes that go on: not those whose trial is not finite, or whose step is lost in rounding.
  Condition propose(Condition wanted) {
    here.propose(wanted);
    const Condition is_felt = abs(here.linear_change) > epsilon_to<Scalar>(1, 2) * cost_noise_;
    const Condition goes_on = wanted & is_felt & isfinite(here.sum_of([&](int j) { return here.trial[j]; }));
    if (!all(goes_on)) here.each([&](int j) { here.trial[j] = select(goes_on, here.trial[j], x(j)); });
    return goes_on;
  }

  V cost_ = 0;
  V cost_noise_ = 0;
  V residual_ = 0;

  // Of the point before.
  V last_gap_ = 0;
  V last_pivot_ratio_ = 0;
  typename Here::Vec last_curvature_;

  V data_size_ = 0;
  V is_live_ = 0;
  Scalar tolerance_;
  int most_steps_;
};

}  // namespace residua::detail
RESIDUA_END_INLINE
