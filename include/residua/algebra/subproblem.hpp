#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/bounds.hpp"

namespace residua::detail {

/// Below this pivot of the scaled J'J, a step and the covariance magnify an error in J a thousandfold.
template <class Scalar>
inline constexpr auto ill_conditioned_pivot = Scalar(1e-6);

/// The least pivot of the scaled J'J that shows a column to be independent, where unit columns may be off by
/// `rank_tolerance`. A pivot is the square of a distance between columns, and that gets a margin of 4.
template <class Scalar>
Scalar least_independent_pivot(Scalar rank_tolerance) {
  return 16 * rank_tolerance * rank_tolerance;
}

/// The problem that each iteration solves: minimising a quadratic model from a point in a box. It finds which
/// parameters can move, the undamped step, and damped ones.
template <class Scalar, int N>
class Subproblem {
 public:
  using Vec = Vector<Scalar, N>;

  explicit Subproblem(Index size)
      : quadratic(size), factor(size), held(size), unused(size), step(Vec::Zero(size)), descent(Vec::Zero(size)) {}

  Quadratic<Scalar, N> quadratic;
  Ldlt<Scalar, N> factor;  ///< of the last solve
  Flags<N> held;           ///< the active set: fixed, or on a bound that the gradient pushes against
  Flags<N> unused;         ///< those, and any whose column of J is zero or depends on the others
  Vec step;                ///< the undamped step, which is zero in the unused parameters and may cross a bound
  Vec descent;             ///< minus the gradient, in the parameters that are not held
  /// The Newton decrement sqrt(d'H d) of that step, which predicts that the cost will fall by decrement^2 / 2. For
  /// least squares it is |J d|, the predicted change in the residuals.
  Scalar decrement = 0;
  Scalar shift = 0;  ///< what had to be added to the diagonal of a scaled Hessian to make it positive definite
  Index rank = 0;    ///< of the columns that are not held

  /// Sets `held` and `descent` for the point x.
  void find_active_set(const Vec& x, const Box<Scalar, N>& box) {
    for (Index j = 0; j < x.size(); ++j) {
      held[j] = box.bounded && box.blocks(j, x[j], -quadratic.gradient[j]);
      descent[j] = held[j] ? 0 : -quadratic.gradient[j];
    }
  }

  /// Solves J'J d = -J'r for `step`. False if that takes a QR factor and the quadratic has none.
  bool solve_gauss_newton(Scalar rank_tolerance) {
    for (Index j = 0; j < step.size(); ++j) unused[j] = held[j] || quadratic.scale[j] == 0;
    if (quadratic.has_qr_factor()) set_dependent_columns_aside(rank_tolerance);
    rank = step.size() - unused.count();
    if (!solve_undamped(0)) return false;
    const Scalar least_pivot = std::max(1 / normal_condition_limit<Scalar>, least_independent_pivot(rank_tolerance));
    return quadratic.has_qr_factor() || factor.smallest_pivot() >= least_pivot;
  }

  /// Solves (H + shift I) d = -g for `step`, with about the least shift that makes it lead downhill. Returns a
  /// direction of negative curvature if it met one, else zeros.
  Vec solve_newton() {
    constexpr Scalar shift_growth = 4;  // A finer search costs more factorisations, and a coarser one shorter steps.
    const Scalar rounding =
        16 * static_cast<Scalar>(step.size()) * epsilon<Scalar>;  // A pivot of a few roundings per term counts as zero.
    const Scalar least_shift = 2 * rounding;                      // It lifts such a pivot clear of that.
    unused = held;
    Vec negative_curvature = Vec::Zero(step.size());
    for (shift = 0; std::isfinite(shift); shift = std::max(shift_growth * shift, least_shift)) {
      if (!solve_undamped(shift))
        negative_curvature = factor.failed_direction().cwiseProduct(quadratic.inverse_scale());
      else if (factor.smallest_pivot() > rounding) break;
    }
    // The first shift that works may leave the matrix all but singular, and the step far too long.
    if (shift > least_shift) solve_undamped(shift *= 2);
    return negative_curvature;
  }

  /// How many combinations of the parameters the data or the box determine.
  [[nodiscard]] Index determined() const { return rank + held.count(); }
  /// Whether that is all of them.
  [[nodiscard]] bool has_full_rank() const { return determined() == step.size(); }

  /// Whether some columns of J that are neither held nor zero depend on the others.
  [[nodiscard]] bool has_dependent_columns() const {
    return !has_full_rank() && (unused && !held && quadratic.scale.array() != 0).any();
  }

  /// Whether an error in J would be much magnified in the step and the covariance.
  [[nodiscard]] bool is_ill_conditioned() const {
    return !has_full_rank() || factor.smallest_pivot() < ill_conditioned_pivot<Scalar>;
  }

  /// Minimises the damped quadratic inside the box. Where the way to the minimum meets a bound, that parameter stays on
  /// it and the others go on, so the model falls all the way. `staying` are the parameters that do not move at all.
  /// False where the damped matrix is not positive definite.
  bool solve_damped(const Vec& damping, Flags<N> staying, const Vec& x, const Box<Scalar, N>& box, Vec& result) {
    result.setZero(x.size());
    if (!box.bounded) return quadratic.minimise(damping, staying, result, factor);
    for (Vec target = result; quadratic.minimise(damping, staying, target, factor); target = result) {
      const auto to_bound = [&](Index j) { return (target[j] < result[j] ? box.lower[j] : box.upper[j]) - x[j]; };
      // The fraction of the way from `result` to `target` at which parameter j meets its bound.
      const auto meeting = [&](Index j) {
        return target[j] == result[j] ? 1 : std::max((to_bound(j) - result[j]) / (target[j] - result[j]), Scalar(0));
      };
      Scalar fraction = 1;
      for (Index j = 0; j < x.size(); ++j) fraction = std::min(fraction, meeting(j));
      if (fraction == 1) {
        result = target;
        return true;
      }
      for (Index j = 0; j < x.size(); ++j) {
        const bool arrives = meeting(j) == fraction;
        result[j] = arrives ? to_bound(j) : result[j] + fraction * (target[j] - result[j]);
        staying[j] = staying[j] || arrives;
      }
    }
    return false;
  }

  /// The undamped step, bent along any bound that it would cross.
  Vec feasible_step(const Vec& x, const Box<Scalar, N>& box) {
    bool crosses = false;
    for (Index j = 0; box.bounded && j < x.size(); ++j) {
      crosses = crosses || x[j] + step[j] < box.lower[j] || x[j] + step[j] > box.upper[j];
    }
    Vec result;
    return crosses && solve_damped(Vec::Constant(x.size(), shift), unused, x, box, result) ? result : step;
  }

 private:
  bool solve_undamped(Scalar its_shift) {
    step.setZero();
    decrement = infinity<Scalar>;
    if (!quadratic.minimise(Vec::Constant(step.size(), its_shift), unused, step, factor)) return false;
    // d'H d equals -g'd. That is cheaper, but with a QR factor it would lose digits. It is taken in the scaled
    // variables, since an entry of g itself may underflow.
    const auto slope = [&] { return quadratic.right_side().dot(step.cwiseProduct(quadratic.scale)); };
    decrement = std::sqrt(std::abs(quadratic.has_qr_factor() ? quadratic.curvature(step) : slope()));
    return true;
  }

  RESIDUA_OUTLINE void set_dependent_columns_aside(Scalar tolerance) {
    const PivotedQr<Scalar> qr = quadratic.reveal_rank(unused, tolerance);
    for (Index k = 0; k < qr.nullity(); ++k) unused[qr.dependent(k)] = true;
  }
};

}  // namespace residua::detail
