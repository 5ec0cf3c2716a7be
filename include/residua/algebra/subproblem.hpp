#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/bounds.hpp"

namespace residua::detail {

/// Below this pivot of the scaled J'J, a step and the covariance magnify an error in J a thousandfold.
template <class Scalar>
inline constexpr auto delicate_pivot = Scalar(1e-6);

/// A quadratic model at a point in a box: which parameters can move, the undamped step, and damped ones.
template <class Scalar, int N>
class Subproblem {
 public:
  using Vec = Vector<Scalar, N>;

  explicit Subproblem(Index size)
      : quadratic(size), factor(size), held(size), passive(size), step(Vec::Zero(size)), descent(Vec::Zero(size)) {}

  Quadratic<Scalar, N> quadratic;
  Ldlt<Scalar, N> factor;  ///< of the last solve
  Flags<N> held;           ///< fixed, or on a bound that the gradient pushes against
  Flags<N> passive;        ///< those, and the parameters that the undamped step has no use for
  Vec step;                ///< undamped; it may cross a bound
  Vec descent;             ///< minus the gradient, in the parameters that are not held
  Scalar gap = 0;          ///< sqrt(d'H d) for that step: for least squares, the part of |r| that it would remove
  Scalar shift = 0;        ///< what had to be added to a scaled Hessian to make it positive definite
  Index rank = 0;          ///< of the columns that are not held

  void hold(const Vec& x, const Box<Scalar, N>& box) {
    for (Index j = 0; j < x.size(); ++j) {
      held[j] = box.bounded && box.blocks(j, x[j], -quadratic.gradient[j]);
      descent[j] = held[j] ? 0 : -quadratic.gradient[j];
    }
  }

  /// Finds the Gauss-Newton step. False if that takes a QR factor and the quadratic has none.
  bool settle_squares(Scalar rank_tolerance) {
    for (Index j = 0; j < step.size(); ++j) passive[j] = held[j] || quadratic.scale[j] == 0;
    if (quadratic.is_root()) set_dependent_aside(rank_tolerance);
    rank = step.size() - passive.count();
    if (!solve_undamped(0)) return false;
    const Scalar least_pivot = std::max(1 / normal_condition_limit<Scalar>, 16 * rank_tolerance * rank_tolerance);
    return quadratic.is_root() || factor.smallest_pivot() >= least_pivot;
  }

  /// How many combinations of the parameters the data or the box decide.
  [[nodiscard]] Index decided() const { return rank + held.count(); }
  /// Whether that is all of them.
  [[nodiscard]] bool is_regular() const { return decided() == step.size(); }

  /// Whether some columns of J that are neither held nor zero depend on the others.
  [[nodiscard]] bool has_dependent_columns() const {
    return !is_regular() && (passive && !held && quadratic.scale.array() != 0).any();
  }

  /// Whether an error in J is magnified.
  [[nodiscard]] bool is_delicate() const { return !is_regular() || factor.smallest_pivot() < delicate_pivot<Scalar>; }

  /// Finds Newton's step, with the least shift that makes it lead downhill. Returns a direction of negative curvature
  /// if it met one, else zeros.
  Vec settle_hessian() {
    const Scalar rounding = 16 * static_cast<Scalar>(step.size()) * epsilon<Scalar>;
    passive = held;
    Vec downhill = Vec::Zero(step.size());
    for (shift = 0; std::isfinite(shift); shift = std::max(4 * shift, 2 * rounding)) {
      if (!solve_undamped(shift)) downhill = factor.failed_direction().cwiseProduct(quadratic.inverse_scale());
      else if (factor.smallest_pivot() > rounding) break;
    }
    // The first shift that works may leave the matrix all but singular, and the step far too long.
    if (shift > 2 * rounding) solve_undamped(shift *= 2);
    return downhill;
  }

  /// Minimises the damped quadratic inside the box. Where the way to the minimum meets a bound, that parameter stays on
  /// it and the others go on, so the model falls all the way. `staying` are the parameters that do not move at all.
  bool solve(const Vec& damping, Flags<N> staying, const Vec& x, const Box<Scalar, N>& box, Vec& result) {
    result.setZero(x.size());
    if (!box.bounded) return quadratic.minimise(damping, staying, result, factor);
    for (Vec target = result; quadratic.minimise(damping, staying, target, factor); target = result) {
      const auto limit = [&](Index j) { return (target[j] < result[j] ? box.lower[j] : box.upper[j]) - x[j]; };
      const auto reach = [&](Index j) {
        return target[j] == result[j] ? 1 : std::max((limit(j) - result[j]) / (target[j] - result[j]), Scalar(0));
      };
      Scalar fraction = 1;
      for (Index j = 0; j < x.size(); ++j) fraction = std::min(fraction, reach(j));
      if (fraction == 1) {
        result = target;
        return true;
      }
      for (Index j = 0; j < x.size(); ++j) {
        const bool arrives = reach(j) == fraction;
        result[j] = arrives ? limit(j) : result[j] + fraction * (target[j] - result[j]);
        staying[j] = staying[j] || arrives;
      }
    }
    return false;
  }

  /// The undamped step, bent to stay inside the box.
  Vec feasible_step(const Vec& x, const Box<Scalar, N>& box) {
    bool crosses = false;
    for (Index j = 0; box.bounded && j < x.size(); ++j) {
      crosses = crosses || x[j] + step[j] < box.lower[j] || x[j] + step[j] > box.upper[j];
    }
    Vec result;
    return crosses && solve(Vec::Constant(x.size(), shift), passive, x, box, result) ? result : step;
  }

 private:
  bool solve_undamped(Scalar its_shift) {
    step.setZero();
    const bool solved = quadratic.minimise(Vec::Constant(step.size(), its_shift), passive, step, factor);
    // -g'd and d'H d are equal, but beside a triangle only the second keeps its digits.
    // The first is taken in the scaled variables, since an entry of g itself may underflow.
    const auto slope = [&] { return quadratic.right_side().dot(step.cwiseProduct(quadratic.scale)); };
    gap = !solved ? infinity<Scalar> : std::sqrt(std::abs(quadratic.is_root() ? quadratic.curvature(step) : slope()));
    return solved;
  }

  RESIDUA_OUTLINE void set_dependent_aside(Scalar tolerance) {
    const PivotedQr<Scalar> qr = quadratic.reveal_rank(passive, tolerance);
    for (Index k = 0; k < qr.nullity(); ++k) passive[qr.dependent(k)] = true;
  }
};

}  // namespace residua::detail
