#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/algebra/subproblem.hpp"
#include "residua/linear/direct/active_set.hpp"
#include "residua/linear/direct/block_pivoting.hpp"
#include "residua/linear/direct/first_estimate.hpp"
#include "residua/linear/direct/minimum_norm.hpp"
#include "residua/linear/direct/refinement.hpp"
#include "residua/problem/least_squares_problem.hpp"

namespace residua::detail {

/// The general route of a linear solve, for any rank and any bounds: one Gauss-Newton step, which is exact here.
///
/// One pass over the data forms the normal equations A'A d = -A'r. If they are too ill-conditioned, a second pass
/// factors A by QR instead. Further passes refine the solution where it, or chi-square, has lost too many digits.
template <class Scalar, int N>
class NormalEquationsSolver {
 public:
  using Vec = Vector<Scalar, N>;

  /// With `needs_qr`, A'A is already known to be too ill-conditioned, and is not formed.
  explicit NormalEquationsSolver(LinearProblem<Scalar, N>& problem, bool needs_qr = false)
      : problem_(problem),
        squares_(problem.stream),
        model_(problem.size()),
        conditioning_(problem.size()),
        uses_qr_(needs_qr) {}

  /// Factors the problem at its point or at a first estimate, and returns false if the problem is refused.
  /// Every other call needs this one first.
  bool factor() {
    for (Index j = 0; j < size(); ++j) model_.held[j] = problem_.box.fixes(j);
    if (!uses_qr_ && move_to_first_estimate(problem_)) {
      if (form_model() && find_step() && model_.rank == size()) return true;
      problem_.x.setZero();
    }
    if (!form_model()) return problem_.refuse_not_finite();
    if (squares_.unit() != 1 && !problem_.check_column_range(model_.quadratic.scale)) return false;
    return find_step() || switch_to_qr();
  }

  /// Moves the problem to its minimum within the bounds, and returns the fit.
  Fit<Scalar, N> solve() {
    std::optional<Scalar> squares;
    if (problem_.box.bounded && !is_interior(problem_.x + model_.step)) solve_in_box();
    else squares = take_step(model_.step, 2 * cost_, model_.decrement * model_.decrement, problem_.x);
    finish(problem_, squares, fit_);
    return std::move(fit_);
  }

  /// Writes the triangular factor of [A r] to `reduced`. With `needs_accuracy`, it has at most three digits fewer than
  /// a QR factor. Returns false if the problem is refused.
  bool write_triangle(ReducedProblem<Scalar, N>& reduced, bool needs_accuracy) {
    // The Cholesky factor of A'A loses as many digits as the condition number has, so this costs three.
    constexpr Scalar max_condition = 1024;
    const Scalar minimum_squares = 2 * cost_ - model_.decrement * model_.decrement;
    const bool is_accurate =
        conditioning_.condition() <= max_condition && survives_cancellation(2 * cost_, minimum_squares);
    const bool cholesky_serves = model_.rank == size() && (is_accurate || !needs_accuracy);
    if (!cholesky_serves && !has_qr_factor() && !switch_to_qr()) return false;
    const Quadratic<Scalar, N>& quadratic = model_.quadratic;
    reduced.scale = quadratic.scale;
    reduced.unit = squares_.unit();
    reduced.rows.reshape(size() + 1, size() + 1);
    reduced.rows.fill(0);
    if (has_qr_factor()) {
      for (Index j = 0; j < size(); ++j) std::copy_n(&quadratic.matrix()(0, j), j + 1, reduced.rows.column(j));
      std::copy_n(quadratic.right_side().data(), size(), reduced.rows.last_column());
      reduced.rows(size(), size()) = squares_.remaining_residual_norm();
    } else {
      model_.factor.write_root(quadratic.right_side(), reduced.rows);
      reduced.rows(size(), size()) = std::sqrt(std::max(minimum_squares, Scalar(0)));
    }
    return true;
  }

  /// Whether the factor comes from QR of A rather than from A'A.
  [[nodiscard]] bool has_qr_factor() const { return model_.quadratic.has_qr_factor(); }

  /// Whether the factor can serve other right-hand sides. It cannot if it was rescaled to suit this one, or if A'b
  /// would overflow or underflow without such a rescaling.
  [[nodiscard]] bool serves_other_sides() const {
    const auto is_safe = [](Scalar scale) { return scale == 0 || in_safe_range(scale * scale); };
    return squares_.unit() == 1 && std::all_of(model_.quadratic.scale.begin(), model_.quadratic.scale.end(), is_safe);
  }

  /// Moves x to the solution for another right-hand side, given A'r and r'r at x. Returns r'r at the solution, or
  /// nothing if refinement is needed.
  std::optional<Scalar> step_for_other_side(const Scalar* gradient, Scalar squares, Vec& x) const {
    const Vec scaled_gradient = Vec::Map(gradient, size()).cwiseProduct(model_.quadratic.inverse_scale());
    Vec z = scaled_gradient;
    apply_inverse(z);
    return take_step(-z.cwiseProduct(model_.quadratic.inverse_scale()), squares, z.dot(scaled_gradient), x);
  }

  /// The fit for another right-hand side. Its problem must be at the x that step_for_other_side() gave, and `squares`
  /// is what that returned.
  Fit<Scalar, N> fit_for_other_side(LinearProblem<Scalar, N>& problem, std::optional<Scalar> squares) const {
    Fit<Scalar, N> fit;
    fit.evaluations = fit_.evaluations;
    fit.uncertainty = fit_.uncertainty;
    finish(problem, squares, fit);
    return fit;
  }

 private:
  [[nodiscard]] Index size() const { return problem_.size(); }

  /// Forms A'A or the QR factor at the problem's point, and returns whether the sums are finite. If r'r would overflow
  /// or underflow, it first changes the unit of the residuals.
  bool form_model() {
    const Scalar* x = problem_.x.data();
    const Linearisation form = uses_qr_ ? Linearisation::qr_factor : Linearisation::normal_equations;
    cost_ = squares_.cost(x, form);
    if (!in_safe_range(cost_) && squares_.rescale(x)) cost_ = squares_.cost(x, form);
    ++fit_.evaluations;
    return std::isfinite(cost_) && squares_.linearise(x, form, model_.quadratic);
  }

  /// Finds the step, the covariance and the condition number for the parameters that are not held. Returns false if
  /// A'A is too ill-conditioned for that.
  bool find_step() {
    const Scalar tolerance = squares_.accuracy().rank_tolerance;
    for (Index j = 0; j < size(); ++j) model_.descent[j] = model_.held[j] ? 0 : -model_.quadratic.gradient[j];
    if (!model_.solve_gauss_newton(tolerance)) return false;
    if (!fit_.uncertainty.set_from_model(model_.quadratic, model_.held, tolerance, model_.factor, true)) return false;
    fit_.uncertainty.deviation = 1;
    const Vec& scale = model_.quadratic.scale;
    const auto variance = [&](Index j) {
      if (model_.unused[j]) return Scalar(0);
      // A parameter whose column others depend on has an infinite error, but is solved for as if they were absent.
      if (!fit_.uncertainty.determines(j)) return model_.factor.inverse_quadratic_form(Vec::Unit(size(), j));
      const Scalar inflation = fit_.uncertainty.error(j) * scale[j];
      return inflation * inflation;
    };
    conditioning_.is_from_qr = has_qr_factor();
    conditioning_.measure([&](Index j) { return scale[j]; }, variance);
    return true;
  }

  /// Factors the problem again, by QR. Returns false if it is refused.
  RESIDUA_OUTLINE bool switch_to_qr() {
    uses_qr_ = true;
    return (form_model() && find_step()) || problem_.refuse_not_finite();
  }

  /// Replaces z by H^-1 z, where H is the scaled A'A of the parameters that move.
  void apply_inverse(Vec& z) const {
    for (Index j = 0; j < size(); ++j) z[j] = model_.unused[j] ? 0 : z[j];
    model_.factor.solve(z);
  }

  /// Adds to x a step that lowers r'r from `squares` by `decrease`. Returns the new r'r, unless x needs refinement.
  std::optional<Scalar> take_step(const Vec& step, Scalar squares, Scalar decrease, Vec& x) const {
    x += step;
    if (!conditioning_.is_step_accurate(step.data(), x.data(), squares, decrease)) return std::nullopt;
    return squares - decrease;
  }

  /// Whether every parameter that is not held lies strictly between its bounds at p.
  [[nodiscard]] bool is_interior(const Vec& p) const {
    return (model_.held || (p.array() > problem_.box.lower.array() && p.array() < problem_.box.upper.array())).all();
  }

  /// Finds the minimum within the bounds, and factors again with the parameters on a bound held.
  RESIDUA_OUTLINE void solve_in_box() {
    BlockPivoting<Scalar, N> pivoting(model_.quadratic, problem_.box, problem_.x, std::sqrt(2 * cost_),
                                      conditioning_.condition());
    const bool can_pivot = !has_qr_factor() && model_.has_full_rank();
    if (!can_pivot || !pivoting.minimise(problem_.x + model_.step)) {
      ReducedProblem<Scalar, N> reduced(problem_);
      if (!write_triangle(reduced, /*needs_accuracy=*/false)) return;
      minimise_by_active_set(reduced, problem_, fit_);
    }
    for (Index j = 0; j < size(); ++j) model_.held[j] = problem_.is_held(j, model_.quadratic.scale[j]);
    if (!find_step()) switch_to_qr();
  }

  /// Refines the solution and, if A is rank-deficient, moves it to the one of least norm. Returns r'r.
  RESIDUA_OUTLINE Scalar refine(LinearProblem<Scalar, N>& problem, Fit<Scalar, N>& fit) const {
    const Vec& scale = model_.quadratic.scale;
    Refinement<Scalar, N> refinement(problem, conditioning_, squares_.unit());
    const Scalar squares = refinement.run([&](Vec& z) { apply_inverse(z); }, fit);
    if (fit.uncertainty.nullity() > 0) {
      const Flags<N> absent = model_.held || scale.array() == 0;
      const PivotedQr<Scalar> qr = model_.quadratic.reveal_rank(absent, squares_.accuracy().rank_tolerance);
      const SmallBuffer<Scalar> solutions(qr.rank() + qr.nullity(), qr.rank());
      qr.solve_columns(solutions);
      move_to_minimum_norm<Scalar>(qr, solutions, scale, problem);
    }
    return squares;
  }

  /// Completes the fit, after refinement unless r'r is known already.
  void finish(LinearProblem<Scalar, N>& problem, std::optional<Scalar> squares, Fit<Scalar, N>& fit) const {
    if (!squares && !problem.fault) squares = refine(problem, fit);
    problem.finish(squares.value_or(0), squares_.unit(), fit);
  }

  LinearProblem<Scalar, N>& problem_;
  LeastSquaresProblem<Scalar> squares_;  ///< makes the passes over the rows
  Subproblem<Scalar, N> model_;          ///< the quadratic model, with its factor and its step
  Fit<Scalar, N> fit_;
  Conditioning<Scalar> conditioning_;
  bool uses_qr_;
  Scalar cost_ = 0;  ///< r'r / 2 at the point where the problem was factored
};

}  // namespace residua::detail
