#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/linear/direct/active_set.hpp"
#include "residua/linear/direct/first_estimate.hpp"
#include "residua/linear/direct/minimum_norm.hpp"
#include "residua/linear/direct/pivoting.hpp"
#include "residua/linear/direct/refinement.hpp"

namespace residua::detail {

/// Solves a linear problem through a matrix with a row and a column per parameter.
///
/// One pass forms the normal equations. Only where their condition or the cancellation in chi-square calls for it do
/// more passes follow, to refine the solution or to factor the rows by QR.
template <class Scalar, int N>
class NormalEquationsSolver {
 public:
  using Vec = Vector<Scalar, N>;

  /// With `needs_qr`, the normal equations are known not to serve.
  explicit NormalEquationsSolver(LinearProblem<Scalar, N>& problem, bool needs_qr = false)
      : problem_(problem),
        squares_(problem.stream),
        model_(problem.size()),
        conditioning_(problem.size()),
        uses_qr_(needs_qr) {}

  /// Factors the problem, at its point or a better one. False if the data are at fault. All else comes after this.
  bool factor() {
    for (Index j = 0; j < size(); ++j) model_.held[j] = problem_.box.fixes(j);
    if (!uses_qr_ && move_near_solution(problem_)) {
      if (expand() && settle() && model_.rank == size()) return true;
      problem_.x.setZero();
    }
    if (!expand()) return problem_.blame();
    if (squares_.unit() != 1 && !problem_.check_range(model_.quadratic.scale)) return false;
    return settle() || switch_to_qr();
  }

  Fit<Scalar, N> solve() {
    std::optional<Scalar> squares;
    if (problem_.box.bounded && !is_inside(problem_.x + model_.step)) solve_in_box();
    else squares = take_step(model_.step, 2 * cost_, model_.decrement * model_.decrement, problem_.x);
    complete(problem_, squares, fit_);
    return std::move(fit_);
  }

  /// Writes the triangle of [A r]. With `keeps_digits` it is within three digits of what QR would make it.
  bool reduce(Reduced<Scalar, N>& reduced, bool keeps_digits) {
    const Scalar rest = 2 * cost_ - model_.decrement * model_.decrement;
    const bool is_precise = conditioning_.condition() <= 1024 && keeps_squares(2 * cost_, rest);
    const bool has_root = model_.rank == size() && (is_precise || !keeps_digits);
    if (!has_root && is_normal() && !switch_to_qr()) return false;
    const Quadratic<Scalar, N>& quadratic = model_.quadratic;
    reduced.scale = quadratic.scale;
    reduced.unit = squares_.unit();
    reduced.rows.reshape(size() + 1, size() + 1);
    reduced.rows.fill(0);
    if (is_normal()) {
      model_.factor.write_root(quadratic.right_side(), reduced.rows);
    } else {
      for (Index j = 0; j < size(); ++j) std::copy_n(&quadratic.matrix()(0, j), j + 1, reduced.rows.column(j));
      std::copy_n(quadratic.right_side().data(), size(), reduced.rows.last_column());
    }
    reduced.rows(size(), size()) =
        is_normal() ? std::sqrt(std::max(rest, Scalar(0))) : squares_.remaining_residual_norm();
    return true;
  }

  [[nodiscard]] bool is_normal() const { return !model_.quadratic.has_qr_factor(); }

  /// Whether no unit of this right-hand side has gone into the factorisation, and A'b can be summed as it is.
  [[nodiscard]] bool suits_other_sides() const {
    const auto is_safe = [](Scalar scale) { return scale == 0 || in_safe_range(scale * scale); };
    return squares_.unit() == 1 && std::all_of(model_.quadratic.scale.begin(), model_.quadratic.scale.end(), is_safe);
  }

  /// For another right-hand side, with A'r and r'r at x: moves x to the solution. Gives r'r there if both are accurate.
  std::optional<Scalar> step_for(const Scalar* gradient, Scalar squares, Vec& x) const {
    const Vec slope = Vec::Map(gradient, size()).cwiseProduct(model_.quadratic.inverse_scale());
    Vec z = slope;
    apply_inverse(z);
    return take_step(-z.cwiseProduct(model_.quadratic.inverse_scale()), squares, z.dot(slope), x);
  }

  /// The fit of that side, whose problem is at that x.
  Fit<Scalar, N> fit_for(LinearProblem<Scalar, N>& problem, std::optional<Scalar> squares) const {
    Fit<Scalar, N> fit;
    fit.evaluations = fit_.evaluations;
    fit.uncertainty = fit_.uncertainty;
    complete(problem, squares, fit);
    return fit;
  }

 private:
  [[nodiscard]] Index size() const { return problem_.size(); }

  bool expand() {
    const Scalar* x = problem_.x.data();
    const Linearisation form = uses_qr_ ? Linearisation::qr_factor : Linearisation::normal_equations;
    cost_ = squares_.cost(x, form);
    if (!in_safe_range(cost_) && squares_.rescale(x)) cost_ = squares_.cost(x, form);
    ++fit_.evaluations;
    return std::isfinite(cost_) && squares_.linearise(x, form, model_.quadratic);
  }

  /// Finds the step, the covariance and the condition number of the parameters that are not held. False if that takes
  /// a QR factor.
  bool settle() {
    const Scalar tolerance = squares_.accuracy().rank_tolerance;
    for (Index j = 0; j < size(); ++j) model_.descent[j] = model_.held[j] ? 0 : -model_.quadratic.gradient[j];
    if (!model_.solve_gauss_newton(tolerance)) return false;
    if (!fit_.uncertainty.measure(model_.quadratic, model_.held, tolerance, model_.factor, true)) return false;
    fit_.uncertainty.deviation = 1;
    const Vec& scale = model_.quadratic.scale;
    const auto variance = [&](Index j) {
      if (model_.unused[j]) return Scalar(0);
      // A column that others depend on has no error of its own, but is solved for as if they were absent.
      if (!fit_.uncertainty.determines(j)) return model_.factor.inverse_form(Vec::Unit(size(), j));
      const Scalar inflation = fit_.uncertainty.error(j) * scale[j];
      return inflation * inflation;
    };
    conditioning_.is_root = !is_normal();
    conditioning_.measure([&](Index j) { return scale[j]; }, variance);
    return true;
  }

  RESIDUA_OUTLINE bool switch_to_qr() {
    uses_qr_ = true;
    return (expand() && settle()) || problem_.blame();
  }

  void apply_inverse(Vec& z) const {
    for (Index j = 0; j < size(); ++j) z[j] = model_.unused[j] ? 0 : z[j];
    model_.factor.solve(z);
  }

  /// Takes a step that lowers r'r from `squares` by `gain`. Gives the new r'r unless refinement is needed.
  std::optional<Scalar> take_step(const Vec& step, Scalar squares, Scalar gain, Vec& x) const {
    x += step;
    if (!conditioning_.trusts(step.data(), x.data(), squares, gain)) return std::nullopt;
    return squares - gain;
  }

  /// Whether no bound is active at p.
  [[nodiscard]] bool is_inside(const Vec& p) const {
    return (model_.held || (p.array() > problem_.box.lower.array() && p.array() < problem_.box.upper.array())).all();
  }

  RESIDUA_OUTLINE void solve_in_box() {
    BlockPivoting<Scalar, N> pivoting(model_.quadratic, problem_.box, problem_.x, std::sqrt(2 * cost_),
                                      conditioning_.condition());
    if (!(is_normal() && model_.has_full_rank() && pivoting.minimise(problem_.x + model_.step))) {
      Reduced<Scalar, N> reduced(problem_);
      if (!reduce(reduced, false)) return;
      minimise_in_box(reduced, problem_, fit_);
    }
    for (Index j = 0; j < size(); ++j) model_.held[j] = problem_.is_held(j, model_.quadratic.scale[j]);
    if (!settle()) switch_to_qr();
  }

  /// Returns r'r.
  RESIDUA_OUTLINE Scalar refine(LinearProblem<Scalar, N>& problem, Fit<Scalar, N>& fit) const {
    const Vec& scale = model_.quadratic.scale;
    Refinement<Scalar, N> refinement(problem, conditioning_, squares_.unit());
    const Scalar squares = refinement.run([&](Vec& z) { apply_inverse(z); }, fit);
    if (fit.uncertainty.nullity() > 0) {
      const Flags<N> absent = model_.held || scale.array() == 0;
      const PivotedQr<Scalar> qr = model_.quadratic.reveal_rank(absent, squares_.accuracy().rank_tolerance);
      const SmallBuffer<Scalar> solutions(qr.rank() + qr.nullity(), qr.rank());
      qr.solve_columns(solutions);
      shorten<Scalar>(qr, solutions, scale, problem);
    }
    return squares;
  }

  void complete(LinearProblem<Scalar, N>& problem, std::optional<Scalar> squares, Fit<Scalar, N>& fit) const {
    if (!squares && !problem.fault) squares = refine(problem, fit);
    problem.conclude(fit);
    if (!problem.fault) problem.describe(squares.value_or(0), squares_.unit(), fit);
  }

  LinearProblem<Scalar, N>& problem_;
  LeastSquaresProblem<Scalar> squares_;
  Subproblem<Scalar, N> model_;
  Fit<Scalar, N> fit_;
  Conditioning<Scalar> conditioning_;
  bool uses_qr_;
  Scalar cost_ = 0;  ///< where the problem was factored
};

}  // namespace residua::detail
