#pragma once

#include <algorithm>

#include "residua/algebra/lane_ldlt.hpp"
#include "residua/algebra/ldlt.hpp"
#include "residua/iteration/step_rules.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// `in_safe_range` for each lane.
template <class V, class Scalar = typename V::Scalar>
typename V::Condition in_safe_range(V squares) {
  const auto is_large_enough = squares >= min_safe_squares<Scalar>;
  return is_large_enough & (squares <= max_safe_squares<Scalar>);
}

/// The algebra of a LaneSolver. In each lane of V it holds a Gauss-Newton model at a point in a box, and finds a step
/// within a trust region, as Subproblem and DampedCurve do for the general loop.
template <class V, int N>
class LaneSubproblem : public Extent<N> {
  using Scalar = typename V::Scalar;
  using Condition = typename V::Condition;

 public:
  using Extent<N>::each, Extent<N>::size, Extent<N>::sum_of;
  using Vec = typename LaneLdlt<V, N>::Vec;
  using Triangle = typename LaneLdlt<V, N>::Triangle;

  /// The trust region |D (x - centre)| <= radius.
  struct Region {
    Vec centre;  ///< the current point
    Vec metric;  ///< the diagonal of D^2, which is the largest that the diagonal of J'J has been
    V radius;
  };

  LaneSubproblem(Extent<N> extent, bool is_bounded) : Extent<N>(extent), bounded(is_bounded), factor_(extent.size()) {
    each([&](int j) {
      trial[j] = lower[j] = upper[j] = region.centre[j] = region.metric[j] = gradient_[j] = step[j] = 0;
    });
    for (int k = 0; k < packed_index(0, size()); ++k) hessian_[k] = 0;
    region.radius = 0;
  }

  const bool bounded;
  Vec lower;
  Vec upper;
  Region region;
  V decrement = 0;    ///< |J d| for the undamped step
  V pivot_ratio = 0;  ///< the most that a pivot of J'J has fallen below its diagonal entry: about cond(J'J)

  Vec step;                ///< d: undamped after `solve_gauss_newton`, and the one to try after `propose`
  Vec trial;               ///< where it ends
  V length = 0;            ///< |D d|
  V linear_change = 0;     ///< g'd
  V predicted_change = 0;  ///< in the cost, by the quadratic model

  /// Entry j of the diagonal of J'J.
  [[nodiscard]] V curvature(int j) const { return hessian_[packed_index(j, j)]; }
  /// Entry j of the gradient, or 0 if that parameter is held.
  [[nodiscard]] V free_gradient(int j) const { return moves_[j] * gradient_[j]; }

  /// Moves the lanes `which` to their trial, where `product(place)` gives the packed [J r]'[J r].
  template <class Product>
  void move_to_trial(Condition which, Condition is_first, Product product) {
    each([&](int j) {
      Extent<N>::repeat(j + 1, [&](int i) {
        hessian_[packed_index(i, j)] = select(which, product(packed_index(i, j)), hessian_[packed_index(i, j)]);
      });
    });
    each([&](int j) {
      region.centre[j] = select(which, trial[j], x(j));
      gradient_[j] = select(which, product(packed_index(j, size())), gradient_[j]);
      region.metric[j] = max(curvature(j), select(is_first, 0, region.metric[j]));
    });
  }

  /// Finds the undamped step. False where the normal equations do not suffice for it.
  Condition solve_gauss_newton() {
    Condition is_safe = V(0) == 0;
    each([&](int j) {
      moves_[j] = 1;
      if (bounded) {
        const Condition blocked = ((gradient_[j] > 0) & (x(j) <= lower[j])) | ((gradient_[j] < 0) & (x(j) >= upper[j]));
        moves_[j] = select(blocked | (lower[j] == upper[j]), 0, V(1));
      }
      is_safe = is_safe & (in_safe_range(curvature(j)) | (moves_[j] == 0));
    });
    factor_.factor(hessian_, 0, region.metric, moves_);
    const V squared_decrement = factor_.newton_step(gradient_, step);
    decrement = sqrt(squared_decrement);
    linear_change = -squared_decrement;
    predicted_change = -0.5 * squared_decrement;
    length = length_of(step);
    pivot_ratio = factor_.pivot_ratio(hessian_);
    return is_safe & isfinite(length) & (pivot_ratio <= normal_condition_limit<Scalar>);
  }

  /// Shortens the step to the radius and the box, and sets `trial`.
  void propose(Condition wanted) {
    V lambda = 0;
    if (any(wanted & (length > most_radii * region.radius))) lambda = damp(wanted);
    each([&](int j) { trial[j] = x(j) + step[j]; });
    if (bounded && any(wanted & leaves_box())) bend(lambda);
  }

  /// Whether the step crosses a bound.
  [[nodiscard]] Condition leaves_box() const {
    return sum_of([&](int j) { return select(crosses(j, x(j) + step[j]), V(1), 0); }) != 0;
  }

  /// After `solve_gauss_newton`, inverts J'J as a LaneLdlt does. False where the variances have too few digits, or
  /// the solution lies on a bound without being held by it.
  Condition invert(const Vec& solution, Triangle& inverse, Vec& variances) const {
    factor_.invert(inverse, variances);
    Condition is_sound = sum_of([&](int j) { return variances[j] * curvature(j); }) <= normal_condition_limit<Scalar>;
    for (int j = 0; bounded && j < size(); ++j) {
      is_sound = is_sound & ((moves_[j] == 0) | ((solution[j] > lower[j]) & (solution[j] < upper[j])));
    }
    return is_sound;
  }

 private:
  static constexpr auto most_radii = Scalar(1 + radius_slack);  ///< the longest step, in radii
  /// The search for lambda converges quadratically, and usually takes two rounds.
  static constexpr int most_rounds = 10;

  [[nodiscard]] V x(int j) const { return region.centre[j]; }
  [[nodiscard]] Condition crosses(int j, V point) const { return (point < lower[j]) | (point > upper[j]); }
  [[nodiscard]] V length_of(const Vec& v) const {
    return sqrt(sum_of([&](int j) { return region.metric[j] * v[j] * v[j]; }));
  }

  /// (H v)[i].
  [[nodiscard]] V times(const Vec& v, int i) const {
    V total = 0;
    for (int j = 0; j < size(); ++j) total += hessian_[packed_index(std::min(i, j), std::max(i, j))] * v[j];
    return total;
  }

  // The rare paths share one copy of each of these, which keeps the code short.
  RESIDUA_KERNEL void refactor(V lambda, const Vec& moves) { factor_.factor(hessian_, lambda, region.metric, moves); }
  RESIDUA_KERNEL V solve_factored(const Vec& gradient, Vec& result) const {
    return factor_.newton_step(gradient, result);
  }

  /// Damps the step until it fits in the region, and returns lambda. It uses Newton's method on 1 / |D d(lambda)|. That
  /// is concave, so from zero it rises to the radius and needs no bracket.
  RESIDUA_OUTLINE V damp(Condition wanted) {
    V lambda = 0;
    for (int round = 0; round < most_rounds; ++round) {
      const Condition is_long = wanted & (length > most_radii * region.radius);
      if (!any(is_long)) break;
      Vec weighted_step;
      Vec shorter;
      each([&](int j) { weighted_step[j] = region.metric[j] * step[j]; });
      const V rise = (length / region.radius - 1) * length * (length / solve_factored(weighted_step, shorter));
      lambda = select(is_long, lambda + rise, lambda);
      refactor(lambda, moves_);
      linear_change = select(is_long, -solve_factored(gradient_, shorter), linear_change);
      each([&](int j) { step[j] = select(is_long, shorter[j], step[j]); });
      length = select(is_long, length_of(step), length);
      predicted_change = select(is_long, (linear_change - lambda * length * length) * 0.5, predicted_change);
    }
    return lambda;
  }

  /// Bends the step to stay in the box. The parameters that would cross a bound stop on it, and the others are solved
  /// for again.
  RESIDUA_OUTLINE void bend(V lambda) {
    const Condition bends = leaves_box();
    const auto inside = [&](int j, V point) { return min(max(point, lower[j]), upper[j]); };
    Vec bent{};
    Vec moves{};
    Vec gradient{};
    for (int j = 0; j < size(); ++j) {
      bent[j] = select(crosses(j, trial[j]), inside(j, trial[j]) - x(j), 0);
      moves[j] = select(crosses(j, trial[j]), 0, moves_[j]);
    }
    for (int j = 0; j < size(); ++j) gradient[j] = gradient_[j] + times(bent, j);
    refactor(lambda, moves);
    solve_factored(gradient, bent);
    for (int j = 0; j < size(); ++j) {
      trial[j] = inside(j, select(bends & (moves[j] != 0), x(j) + bent[j], trial[j]));
      step[j] = select(bends, trial[j] - x(j), step[j]);
    }
    const V linear = sum_of([&](int j) { return gradient_[j] * step[j]; });
    const V curved = sum_of([&](int j) { return times(step, j) * step[j]; });
    linear_change = select(bends, linear, linear_change);
    predicted_change = select(bends, linear + curved * 0.5, predicted_change);
    length = select(bends, length_of(step), length);
  }

  Vec gradient_;
  Triangle hessian_;
  Vec moves_;  ///< 0 for a parameter that is held
  LaneLdlt<V, N> factor_;
};

}  // namespace residua::detail
RESIDUA_END_INLINE
