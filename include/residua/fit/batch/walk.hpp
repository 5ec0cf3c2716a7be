#pragma once

#include <algorithm>
#include <utility>

#include "residua/fit/batch/factor.hpp"
#include "residua/solvers/controls.hpp"
#include "residua/solvers/convergence.hpp"

namespace residua::detail {

/// What a pass over a curve's points yields.
template <class V, int N>
struct LaneSums {
  LaneTriangle<V, N + 1> products;  ///< [J r]'[J r]
  V cost;
};

/// Levenberg-Marquardt for a curve in each lane of V, which may have just one.
///
/// The caller evaluates at `trial` and calls `advance`, until a lane has a verdict. No lane's numbers depend on
/// another's: a branch only skips work that no lane needs. It knows the regular case alone, and gives up on a curve
/// that would take a QR factor, a change of units or a second look, which the general solver has.
template <class V, int N>
class LaneWalk {
  using Scalar = typename V::Scalar;
  using Condition = typename V::Condition;

 public:
  using Vec = LaneArray<V, N>;

  struct Verdict {
    Condition converged;  ///< with `solution`, `variances` and `least_cost` set
    Condition given_up;
  };

  LaneWalk(Scalar tolerance, int most_steps, bool bounded)
      : tolerance_(tolerance), most_steps_(most_steps), bounded_(bounded) {}

  Vec trial{};  ///< always finite
  Vec lower{};
  Vec upper{};
  Vec solution{};
  Vec variances{};  ///< the diagonal of (J'J)^-1; 0 for a parameter that is held
  V least_cost = 0;
  V steps = 0;
  V gap_fraction = 1;  ///< the share of |r| that the undamped step would remove

  /// Starts the lanes `which` at their `trial`. `data_size` is that of a Survey.
  void begin(Condition which, V data_size) {
    data_size_ = select(which, data_size, data_size_);
    steps = select(which, -1, steps);
    gap_fraction = select(which, 1, gap_fraction);
    last_gap_ = select(which, infinity<Scalar>, last_gap_);
    is_live_ = select(which, 1, is_live_);
  }

  /// Judges the trial by its sums, and proposes the next. A lane with a verdict rests until it begins again.
  RESIDUA_KERNEL Verdict advance(const LaneSums<V, N>& sums) {
    steps += 1;
    const Condition is_first = steps == 0;
    const Condition accepted = (is_live_ != 0) & (is_first | accepts(sums));
    move(accepted, is_first, sums);

    Condition is_regular = settle();
    const V size = sqrt(sum_of<N>([&](int j) { return curvature(j) * x_[j] * x_[j]; }));
    radius_ = select(is_first, select(size > 0, 3 * size, length_), radius_);
    const V residual = sqrt(2 * cost_);
    const V noise = epsilon<Scalar> * (data_size_ + size);
    cost_noise_ = 4 * epsilon<Scalar> * cost_ + noise * (residual + noise);

    Condition converged = accepted & is_regular & judge(accepted, residual, noise);
    if (any(converged)) is_regular = is_regular & ((!converged) | measure());
    is_regular = is_regular & !(converged & is_first);  // such a start may be a saddle
    converged = converged & is_regular;

    Condition goes_on = (is_live_ != 0) & is_regular & (!converged) & (steps < most_steps_);
    goes_on = goes_on & propose(goes_on);
    unrolled(N, [&](int j) { trial[j] = select(goes_on, trial[j], x_[j]); });
    const Condition given_up = (is_live_ != 0) & (!goes_on) & (!converged);
    is_live_ = select(goes_on, V(1), 0);
    return {converged, given_up};
  }

 private:
  static constexpr auto slack = Scalar(1.1);  ///< how much longer than the radius a step may be

  [[nodiscard]] V curvature(int j) const { return hessian_[upper_place(j, j)]; }
  [[nodiscard]] V length_of(const Vec& step) const {
    return sqrt(sum_of<N>([&](int j) { return metric_[j] * step[j] * step[j]; }));
  }

  /// Where the difference of the costs is rounding, the trapezoid rule on the slopes still resolves it.
  Condition accepts(const LaneSums<V, N>& sums) {
    const V slope = sum_of<N>([&](int j) { return sums.products[upper_place(j, N)] * step_[j]; });
    const Condition is_rounding = (abs(sums.cost - cost_) <= cost_noise_) & (abs(linear_change_) <= 4 * cost_noise_);
    const V change = select(is_rounding, (linear_change_ + slope) * 0.5, sums.cost - cost_);
    const V gain = select(predicted_ < 0, change / predicted_, 0);
    const V least = bounded_ ? select(gain >= 0.25, radius_ * 0.5, 0) : 0;
    radius_ = max(least, next_radius(radius_, length_, gain, change, linear_change_));
    return gain > 1e-4;
  }

  void move(Condition accepted, Condition is_first, const LaneSums<V, N>& sums) {
    cost_ = select(accepted, sums.cost, cost_);
    unrolled(N, [&](int j) { last_curvature_[j] = curvature(j); });
    for (int k = 0; k < upper_place(0, N); ++k) hessian_[k] = select(accepted, sums.products[k], hessian_[k]);
    unrolled(N, [&](int j) {
      x_[j] = select(accepted, trial[j], x_[j]);
      gradient_[j] = select(accepted, sums.products[upper_place(j, N)], gradient_[j]);
      metric_[j] = max(curvature(j), select(is_first, 0, metric_[j]));
    });
  }

  /// Finds the undamped step. False where the normal equations do not suffice for it.
  Condition settle() {
    Condition is_safe = in_safe_range(cost_);
    unrolled(N, [&](int j) {
      moves_[j] = 1;
      if (bounded_) {
        const Condition blocked =
            ((gradient_[j] > 0) & (x_[j] <= lower[j])) | ((gradient_[j] < 0) & (x_[j] >= upper[j]));
        moves_[j] = select(blocked | (lower[j] == upper[j]), 0, V(1));
      }
      is_safe = is_safe & (in_safe_range(curvature(j)) | (moves_[j] == 0));
    });
    factor_.factor(hessian_, 0, metric_, moves_);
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
    unrolled(N, [&](int j) { most = max(most, abs(last_curvature_[j] / curvature(j) - 1)); });
    return most * 0.5;
  }

  static Condition in_safe_range(V squares) {
    return (squares >= least_safe_squares<Scalar>)&(squares <= most_safe_squares<Scalar>);
  }

  /// The tests of Convergence. Where one more step is known to suffice, the solution takes it on trust.
  Condition judge(Condition accepted, V residual, V noise) {
    const Condition is_slow = gap_ > last_gap_ * 0.5;
    const Condition is_done =
        (gap_ <= max(tolerance_ * residual, epsilon<Scalar> * data_size_)) | (is_slow & (gap_ <= 2 * noise));
    Condition polishes = (!is_done) & (!is_slow) & (steps > 0) & (steps < most_steps_);
    polishes = polishes & is_one_step_away(gap_, gap_ / last_gap_, drift(), residual, tolerance_);
    unrolled(N, [&](int j) { polishes = polishes & (abs(step_[j]) <= longest_polish<Scalar> * abs(x_[j])); });
    if (bounded_) polishes = polishes & !leaves_box(step_);
    unrolled(N, [&](int j) { solution[j] = select(polishes, x_[j] + step_[j], x_[j]); });
    least_cost = select(polishes, cost_ + predicted_, cost_);
    last_gap_ = select(accepted, gap_, last_gap_);
    gap_fraction = gap_ / residual;
    return is_done | polishes;
  }

  /// False where the variances have too few digits, or a parameter lies on a bound without being held by it.
  Condition measure() {
    factor_.invert_diagonal(variances);
    Condition is_sound =
        sum_of<N>([&](int j) { return variances[j] * curvature(j); }) <= normal_condition_limit<Scalar>;
    for (int j = 0; bounded_ && j < N; ++j) {
      is_sound = is_sound & ((moves_[j] == 0) | ((solution[j] > lower[j]) & (solution[j] < upper[j])));
    }
    return is_sound;
  }

  /// Sets `trial`, within the radius and the box. False where it is not finite.
  Condition propose(Condition wanted) {
    V lambda = 0;
    if (any(wanted & (length_ > slack * radius_))) lambda = damp(wanted);
    unrolled(N, [&](int j) { trial[j] = x_[j] + step_[j]; });
    if (bounded_ && any(wanted & leaves_box(step_))) bend(lambda);
    return isfinite(sum_of<N>([&](int j) { return trial[j]; }));
  }

  /// Newton's method on 1 / |D d(lambda)|. That is concave, so from zero it rises to the radius and needs no bracket.
  RESIDUA_OUTLINE V damp(Condition wanted) {
    V lambda = 0;
    for (int round = 0; round < 10; ++round) {
      const Condition is_long = wanted & (length_ > slack * radius_);
      if (!any(is_long)) break;
      Vec pull;
      Vec step;
      unrolled(N, [&](int j) { pull[j] = metric_[j] * step_[j]; });
      const V rise = (length_ / radius_ - 1) * length_ * (length_ / factor_.descend(pull, step));
      lambda = select(is_long, lambda + rise, lambda);
      factor_.factor(hessian_, lambda, metric_, moves_);
      linear_change_ = select(is_long, -factor_.descend(gradient_, step), linear_change_);
      unrolled(N, [&](int j) { step_[j] = select(is_long, step[j], step_[j]); });
      length_ = select(is_long, length_of(step_), length_);
      predicted_ = select(is_long, (linear_change_ - lambda * length_ * length_) * 0.5, predicted_);
    }
    return lambda;
  }

  [[nodiscard]] Condition crosses(int j, V point) const { return (point < lower[j]) | (point > upper[j]); }

  [[nodiscard]] Condition leaves_box(const Vec& step) const {
    return sum_of<N>([&](int j) { return select(crosses(j, x_[j] + step[j]), V(1), 0); }) != 0;
  }

  /// (H v)[i].
  [[nodiscard]] V times(const Vec& v, int i) const {
    V total = 0;
    for (int j = 0; j < N; ++j) total += hessian_[upper_place(std::min(i, j), std::max(i, j))] * v[j];
    return total;
  }

  /// The parameters that would cross a bound stop on it, and the others are solved for again.
  RESIDUA_OUTLINE void bend(V lambda) {
    const Condition bends = leaves_box(step_);
    const auto inside = [&](int j, V point) { return min(max(point, lower[j]), upper[j]); };
    Vec step;
    Vec moves;
    Vec gradient;
    for (int j = 0; j < N; ++j) {
      step[j] = select(crosses(j, trial[j]), inside(j, trial[j]) - x_[j], 0);
      moves[j] = select(crosses(j, trial[j]), 0, moves_[j]);
    }
    for (int j = 0; j < N; ++j) gradient[j] = gradient_[j] + times(step, j);
    factor_.factor(hessian_, lambda, metric_, moves);
    factor_.descend(gradient, step);
    for (int j = 0; j < N; ++j) {
      trial[j] = inside(j, select(bends & (moves[j] != 0), x_[j] + step[j], trial[j]));
      step_[j] = select(bends, trial[j] - x_[j], step_[j]);
    }
    const V linear = sum_of<N>([&](int j) { return gradient_[j] * step_[j]; });
    const V curved = sum_of<N>([&](int j) { return times(step_, j) * step_[j]; });
    linear_change_ = select(bends, linear, linear_change_);
    predicted_ = select(bends, linear + curved * 0.5, predicted_);
    length_ = select(bends, length_of(step_), length_);
  }

  // The point that was last accepted.
  Vec x_{};
  Vec gradient_{};
  LaneTriangle<V, N> hessian_{};
  V cost_ = 0;
  V cost_noise_ = 0;
  V gap_ = 0;
  V weakness_ = 0;
  Vec moves_{};   ///< 0 for a parameter that is held
  Vec metric_{};  ///< D^2

  // The one before it.
  V last_gap_ = 0;
  V last_weakness_ = 0;
  Vec last_curvature_{};

  // The step from there.
  LaneFactor<V, N> factor_{};
  Vec step_{};
  V radius_ = 0;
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
