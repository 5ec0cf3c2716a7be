#pragma once

#include <algorithm>
#include <utility>

#include "residua/algebra/lane_factor.hpp"
#include "residua/solvers/controls.hpp"
#include "residua/solvers/convergence.hpp"

namespace residua::detail {

/// Whether a LaneWalk can honour the options. It has one round of a loss, and the default test of convergence.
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
/// The caller evaluates at `trial` and calls `advance`, until a lane has a verdict. No lane's numbers depend on
/// another's: a branch only skips work that no lane needs. It knows the regular case alone, and gives up on a curve
/// that would take a QR factor, a change of units or a second look, which the general solver has.
template <class V, int N>
class LaneWalk : Extent<N> {
  using Extent<N>::each, Extent<N>::size, Extent<N>::sum_of;
  using Scalar = typename V::Scalar;
  using Condition = typename V::Condition;

 public:
  using Vec = typename LaneFactor<V, N>::Vec;
  using Triangle = typename LaneFactor<V, N>::Triangle;

  /// The point that was last accepted, and the trust region around it.
  struct Standing {
    Vec x;
    Vec metric;  ///< D^2
    V radius;
  };

  struct Verdict {
    Condition converged;  ///< with `solution`, `variances` and `least_cost` set
    Condition given_up;
  };

  LaneWalk(Extent<N> extent, const Stopping& stopping, bool bounded)
      : Extent<N>(extent),
        factor_(extent.size()),
        tolerance_(tolerance_of<Scalar>(stopping)),
        most_steps_(most_lane_steps(stopping)),
        bounded_(bounded) {
    each([&](int j) {
      trial[j] = lower[j] = upper[j] = standing.x[j] = standing.metric[j] = gradient_[j] = step_[j] = 0;
    });
    for (int k = 0; k < upper_place(0, size()); ++k) hessian_[k] = 0;
    standing.radius = 0;
  }

  Vec trial;  ///< always finite
  Vec lower;
  Vec upper;
  Standing standing;
  Vec solution;
  Vec variances;     ///< the diagonal of (J'J)^-1; 0 for a parameter that is held
  Triangle inverse;  ///< the factors of that matrix, as LaneFactor::invert gives them
  V least_cost = 0;
  V steps = 0;
  bool may_converge = true;

  /// The share of |r| that the undamped step would remove.
  [[nodiscard]] V gap_fraction() const { return select(steps < 0, 1, gap_ / residual_); }
  [[nodiscard]] V weakness() const { return weakness_; }
  /// A trial that costs more is rejected, whatever its products.
  [[nodiscard]] V highest_cost() const { return cost_ + cost_noise_; }

  /// Starts the lanes `which` at their `trial`. `data_size` is that of a Survey.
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
    if (any(accepted)) move(accepted, is_first, product, cost);

    Condition is_regular = settle();
    const V effect = sqrt(sum_of([&](int j) { return curvature(j) * standing.x[j] * standing.x[j]; }));
    standing.radius = select(is_first, select(effect > 0, 3 * effect, length_), standing.radius);
    residual_ = sqrt(2 * cost_);
    const V noise = epsilon<Scalar> * (data_size_ + effect);
    cost_noise_ = 4 * epsilon<Scalar> * cost_ + noise * (residual_ + noise);

    Condition converged = accepted & is_regular & (gap_ <= max(polish_reach * tolerance_ * residual_, 2 * noise)) &
                          (V(may_converge) != 0);
    if (any(converged)) {
      V stride = 0;
      each([&](int j) { stride = max(stride, abs(step_[j] / standing.x[j])); });
      converged = converged & judge(noise, stride);
      const Condition is_trusted = (stride <= longest_trusted<Scalar>) | (residual_ <= 64 * noise);
      if (any(converged)) is_regular = is_regular & ((!converged) | (is_trusted & measure()));
    }
    last_gap_ = select(accepted, gap_, last_gap_);
    is_regular = is_regular & !(converged & is_first);  // such a start may be a saddle
    converged = converged & is_regular;

    Condition goes_on = (is_live_ != 0) & is_regular & (!converged) & (steps < most_steps_);
    goes_on = goes_on & propose(goes_on);
    if (!all(goes_on)) each([&](int j) { trial[j] = select(goes_on, trial[j], standing.x[j]); });
    const Condition given_up = (is_live_ != 0) & (!goes_on) & (!converged);
    is_live_ = select(goes_on, V(1), 0);
    return {converged, given_up};
  }

 private:
  static constexpr auto slack = Scalar(1.1);  ///< how much longer than the radius a step may be

  [[nodiscard]] V curvature(int j) const { return hessian_[upper_place(j, j)]; }
  [[nodiscard]] V length_of(const Vec& step) const {
    return sqrt(sum_of([&](int j) { return standing.metric[j] * step[j] * step[j]; }));
  }

  /// Where the difference of the costs is rounding, the trapezoid rule on the slopes still resolves it.
  template <class Product>
  Condition accepts(Product product, V cost) {
    V change = cost - cost_;
    if (const Condition is_rounding = (abs(change) <= cost_noise_) & (abs(linear_change_) <= 4 * cost_noise_);
        any(is_rounding)) {
      const V slope = sum_of([&](int j) { return product(upper_place(j, size())) * step_[j]; });
      change = select(is_rounding, (linear_change_ + slope) * 0.5, change);
    }
    const V gain = select(predicted_ < 0, change / predicted_, 0);
    const V least = bounded_ ? select(gain >= 0.25, standing.radius * 0.5, 0) : 0;
    standing.radius = max(least, next_radius(standing.radius, length_, gain, change, linear_change_));
    return (predicted_ < 0) & (change < 1e-4 * predicted_);
  }

  template <class Product>
  void move(Condition accepted, Condition is_first, Product product, V cost) {
    cost_ = select(accepted, cost, cost_);
    each([&](int j) { last_curvature_[j] = curvature(j); });
    each([&](int j) {
      Extent<N>::repeat(j + 1, [&](int i) {
        hessian_[upper_place(i, j)] = select(accepted, product(upper_place(i, j)), hessian_[upper_place(i, j)]);
      });
    });
    each([&](int j) {
      standing.x[j] = select(accepted, trial[j], standing.x[j]);
      gradient_[j] = select(accepted, product(upper_place(j, size())), gradient_[j]);
      standing.metric[j] = max(curvature(j), select(is_first, 0, standing.metric[j]));
    });
  }

  /// Finds the undamped step. False where the normal equations do not suffice for it.
  Condition settle() {
    Condition is_safe = in_safe_range(cost_);
    each([&](int j) {
      moves_[j] = 1;
      if (bounded_) {
        const Condition blocked =
            ((gradient_[j] > 0) & (standing.x[j] <= lower[j])) | ((gradient_[j] < 0) & (standing.x[j] >= upper[j]));
        moves_[j] = select(blocked | (lower[j] == upper[j]), 0, V(1));
      }
      is_safe = is_safe & (in_safe_range(curvature(j)) | (moves_[j] == 0));
    });
    factor_.factor(hessian_, 0, standing.metric, moves_);
    const V squared_gap = factor_.descend(gradient_, step_);
    gap_ = sqrt(squared_gap);
    linear_change_ = -squared_gap;
    predicted_ = -0.5 * squared_gap;
    length_ = length_of(step_);
    last_weakness_ = std::exchange(weakness_, factor_.weakness(hessian_));
    return is_safe & isfinite(length_) & (weakness_ <= normal_condition_limit<Scalar>);
  }

  /// The relative change in J over the last step, as far as its column lengths and pivots show it.
  [[nodiscard]] V drift() const {
    V most = abs(last_weakness_ / weakness_ - 1);
    each([&](int j) { most = max(most, abs(last_curvature_[j] / curvature(j) - 1)); });
    return most * 0.5;
  }

  static Condition in_safe_range(V squares) {
    return (squares >= least_safe_squares<Scalar>)&(squares <= most_safe_squares<Scalar>);
  }

  /// The tests of Convergence. Where one more step is known to suffice, the solution takes it on trust.
  Condition judge(V noise, V stride) {
    const Condition is_slow = gap_ > last_gap_ * 0.5;
    const Condition is_done =
        (gap_ <= max(tolerance_ * residual_, epsilon<Scalar> * data_size_)) | (is_slow & (gap_ <= 2 * noise));
    Condition polishes = (!is_done) & (!is_slow) & (steps > 0) & (steps < most_steps_);

    polishes = polishes & is_one_step_away<V>({gap_ / residual_, gap_ / last_gap_, stride, drift()}, tolerance_) &
               (stride <= longest_polish<Scalar>);
    if (bounded_) polishes = polishes & !leaves_box(step_);
    each([&](int j) { solution[j] = select(polishes, standing.x[j] + step_[j], standing.x[j]); });
    least_cost = select(polishes, cost_ + predicted_, cost_);
    return is_done | polishes;
  }

  /// False where the variances have too few digits, or a parameter lies on a bound without being held by it.
  Condition measure() {
    factor_.invert(inverse, variances);
    Condition is_sound = sum_of([&](int j) { return variances[j] * curvature(j); }) <= normal_condition_limit<Scalar>;
    for (int j = 0; bounded_ && j < size(); ++j) {
      is_sound = is_sound & ((moves_[j] == 0) | ((solution[j] > lower[j]) & (solution[j] < upper[j])));
    }
    return is_sound;
  }

  /// Sets `trial`, within the radius and the box. False where it is not finite, or its effect is lost in rounding.
  Condition propose(Condition wanted) {
    V lambda = 0;
    if (any(wanted & (length_ > slack * standing.radius))) lambda = damp(wanted);
    each([&](int j) { trial[j] = standing.x[j] + step_[j]; });
    if (bounded_ && any(wanted & leaves_box(step_))) bend(lambda);
    return isfinite(sum_of([&](int j) { return trial[j]; })) &
           (abs(linear_change_) > epsilon_to<Scalar>(1, 2) * cost_noise_);
  }

  // One copy of each for the rare paths.
  RESIDUA_KERNEL void refactor(V lambda, const Vec& moves) { factor_.factor(hessian_, lambda, standing.metric, moves); }
  RESIDUA_KERNEL V descend(const Vec& gradient, Vec& step) const { return factor_.descend(gradient, step); }

  /// Newton's method on 1 / |D d(lambda)|. That is concave, so from zero it rises to the radius and needs no bracket.
  RESIDUA_OUTLINE V damp(Condition wanted) {
    V lambda = 0;
    for (int round = 0; round < 10; ++round) {
      const Condition is_long = wanted & (length_ > slack * standing.radius);
      if (!any(is_long)) break;
      Vec pull;
      Vec step;
      each([&](int j) { pull[j] = standing.metric[j] * step_[j]; });
      const V rise = (length_ / standing.radius - 1) * length_ * (length_ / descend(pull, step));
      lambda = select(is_long, lambda + rise, lambda);
      refactor(lambda, moves_);
      linear_change_ = select(is_long, -descend(gradient_, step), linear_change_);
      each([&](int j) { step_[j] = select(is_long, step[j], step_[j]); });
      length_ = select(is_long, length_of(step_), length_);
      predicted_ = select(is_long, (linear_change_ - lambda * length_ * length_) * 0.5, predicted_);
    }
    return lambda;
  }

  [[nodiscard]] Condition crosses(int j, V point) const { return (point < lower[j]) | (point > upper[j]); }

  [[nodiscard]] Condition leaves_box(const Vec& step) const {
    return sum_of([&](int j) { return select(crosses(j, standing.x[j] + step[j]), V(1), 0); }) != 0;
  }

  /// (H v)[i].
  [[nodiscard]] V times(const Vec& v, int i) const {
    V total = 0;
    for (int j = 0; j < size(); ++j) total += hessian_[upper_place(std::min(i, j), std::max(i, j))] * v[j];
    return total;
  }

  /// The parameters that would cross a bound stop on it, and the others are solved for again.
  RESIDUA_OUTLINE void bend(V lambda) {
    const Condition bends = leaves_box(step_);
    const auto inside = [&](int j, V point) { return min(max(point, lower[j]), upper[j]); };
    Vec step{};
    Vec moves{};
    Vec gradient{};
    for (int j = 0; j < size(); ++j) {
      step[j] = select(crosses(j, trial[j]), inside(j, trial[j]) - standing.x[j], 0);
      moves[j] = select(crosses(j, trial[j]), 0, moves_[j]);
    }
    for (int j = 0; j < size(); ++j) gradient[j] = gradient_[j] + times(step, j);
    refactor(lambda, moves);
    descend(gradient, step);
    for (int j = 0; j < size(); ++j) {
      trial[j] = inside(j, select(bends & (moves[j] != 0), standing.x[j] + step[j], trial[j]));
      step_[j] = select(bends, trial[j] - standing.x[j], step_[j]);
    }
    const V linear = sum_of([&](int j) { return gradient_[j] * step_[j]; });
    const V curved = sum_of([&](int j) { return times(step_, j) * step_[j]; });
    linear_change_ = select(bends, linear, linear_change_);
    predicted_ = select(bends, linear + curved * 0.5, predicted_);
    length_ = select(bends, length_of(step_), length_);
  }

  // The point that was last accepted.

  Vec gradient_;
  Triangle hessian_;
  V cost_ = 0;
  V cost_noise_ = 0;
  V residual_ = 0;
  V gap_ = 0;
  V weakness_ = 0;
  Vec moves_;  ///< 0 for a parameter that is held

  // The one before it.
  V last_gap_ = 0;
  V last_weakness_ = 0;
  Vec last_curvature_;

  // The step from there.
  LaneFactor<V, N> factor_;
  Vec step_;

  V length_ = 0;
  V linear_change_ = 0;
  V predicted_ = 0;

  V data_size_ = 0;
  V is_live_ = 0;
  Scalar tolerance_;
  int most_steps_;
  bool bounded_;
};

}  // namespace residua::detail
