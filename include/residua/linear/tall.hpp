#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/active_set.hpp"
#include "residua/linear/minimum_norm.hpp"
#include "residua/linear/refinement.hpp"

namespace residua::detail {

/// Solves a linear problem through a matrix with a row and a column per parameter.
///
/// One pass forms the normal equations. Only where their condition or the cancellation in chi-square calls for it do
/// more passes follow, to refine the solution or to factor the rows by QR.
template <class Scalar, int N>
class TallSolver {
 public:
  using Vec = Vector<Scalar, N>;

  explicit TallSolver(LinearProblem<Scalar, N>& problem)
      : problem_(problem), squares_(problem.stream), model_(problem.size()) {}

  /// Factors the problem at its point. False if the data are at fault.
  bool factor() {
    for (Index j = 0; j < size(); ++j) model_.held[j] = problem_.box.fixes(j);
    return expand() && settle();
  }

  /// After `factor`.
  Fit<Scalar, N> solve() {
    const Vec target = problem_.x + model_.step;
    if (problem_.box.bounded && !is_inside(target)) {
      if (!solve_in_box()) return finish(0);
      return finish(refined_squares(problem_));
    }
    const Scalar squares = 2 * cost_ - model_.gap * model_.gap;
    const bool is_accurate = one_pass_serves(model_.step, target, std::sqrt(2 * cost_), squares);
    problem_.x = target;
    return finish(is_accurate ? std::max(squares, Scalar(0)) : refined_squares(problem_));
  }

  /// After `factor`: the triangle of [A r]. With `keeps_digits` it is as accurate as QR would make it, to three digits.
  bool reduce(Reduced<Scalar, N>& reduced, bool keeps_digits) {
    const auto rest = [&] { return 2 * cost_ - model_.gap * model_.gap; };
    const bool has_root =
        model_.rank == size() && (!keeps_digits || (condition_ <= 1024 && keeps_squares(2 * cost_, rest())));
    if (!has_root && !model_.quadratic.is_root() && !switch_to_qr()) return false;
    const Quadratic<Scalar, N>& quadratic = model_.quadratic;
    reduced.scale = quadratic.scale;
    reduced.residual_unit = squares_.unit();
    reduced.rows.reshape(size() + 1, size() + 1);
    reduced.rows.fill(0);
    if (quadratic.is_root()) {
      for (Index j = 0; j < size(); ++j) std::copy_n(&quadratic.matrix()(0, j), j + 1, reduced.rows.column(j));
      std::copy_n(quadratic.right_side().data(), size(), reduced.rows.last_column());
    } else {
      model_.factor.write_root(quadratic.right_side(), reduced.rows);
    }
    reduced.rows(size(), size()) =
        quadratic.is_root() ? squares_.beyond_reach() : std::sqrt(std::max(rest(), Scalar(0)));
    return true;
  }

 private:
  [[nodiscard]] Index size() const { return problem_.size(); }

  bool expand() {
    const Scalar* x = problem_.x.data();
    cost_ = squares_.cost(x, Order::gauss_newton);
    if (!in_safe_range(cost_) && squares_.rescale(x)) cost_ = squares_.cost(x, Order::gauss_newton);
    ++fit_.evaluations;
    return (std::isfinite(cost_) && squares_.expand(x, Order::gauss_newton, model_.quadratic)) || problem_.blame();
  }

  /// Finds the step, the covariance and the condition number for the parameters that are not held.
  bool settle() {
    const Scalar tolerance = squares_.rank_tolerance();
    const bool is_root = model_.quadratic.is_root();
    for (Index j = 0; j < size(); ++j) model_.descent[j] = model_.held[j] ? 0 : -model_.quadratic.gradient[j];
    const bool is_settled = model_.settle_squares(tolerance) &&
                            fit_.uncertainty.measure(model_.quadratic, model_.held, tolerance, model_.factor);
    if (!is_settled) return is_root ? problem_.blame() : switch_to_qr();
    // Eigenvalues that average one have sum(l + 1 / l - 2) = trace of the inverse - rank, and no term is negative.
    condition_ = 2 - static_cast<Scalar>(model_.rank);
    fit_.uncertainty.deviation = 1;
    for (Index j = 0; j < size(); ++j) condition_ += model_.passive[j] ? 0 : inflation(j) * inflation(j);
    return true;
  }

  RESIDUA_OUTLINE bool switch_to_qr() {
    squares_.uses_qr = true;
    return expand() && settle();
  }

  /// How many times larger the error of parameter j is than if its column were orthogonal to the others.
  [[nodiscard]] Scalar inflation(Index j) const { return fit_.uncertainty.error(j) * model_.quadratic.scale[j]; }

  /// Whether `squares`, the difference of two sums of size `total`, keeps 10 digits in double and 4 in float.
  static bool keeps_squares(Scalar total, Scalar squares) {
    return epsilon<Scalar> * total <= epsilon_to<Scalar>(5, 8) * squares;
  }

  /// Whether `step`, from a point with residuals of length `residual` to `target`, needs no refinement. Each parameter
  /// must keep 11 digits in double, or else be off by no more than a few roundings of the data.
  [[nodiscard]] bool one_pass_serves(const Vec& step, const Vec& target, Scalar residual, Scalar squares) const {
    const Vec& scale = model_.quadratic.scale;
    const Scalar sums = residual + scaled_norm(scale, step);
    const Scalar data = sums + scaled_norm(scale, target);
    const Scalar rounding = epsilon<Scalar> * (sums * std::sqrt(condition_) + data);
    if (model_.quadratic.is_root() || !keeps_squares(sums * sums, squares)) return false;
    for (Index j = 0; j < size(); ++j) {
      const Scalar allowed =
          std::max(epsilon_to<Scalar>(5, 7) * std::abs(target[j]) * scale[j], 32 * epsilon<Scalar> * data);
      if (!model_.passive[j] && !(inflation(j) * rounding <= allowed)) return false;
    }
    return true;
  }

  /// Whether no bound is active at p.
  [[nodiscard]] bool is_inside(const Vec& p) const {
    for (Index j = 0; j < size(); ++j) {
      if (!model_.held[j] && !(p[j] > problem_.box.lower[j] && p[j] < problem_.box.upper[j])) return false;
    }
    return true;
  }

  RESIDUA_OUTLINE bool solve_in_box() {
    Reduced<Scalar, N> reduced(problem_);
    if (!reduce(reduced, false)) return false;
    minimise_in_box(reduced, problem_, fit_);
    for (Index j = 0; j < size(); ++j) {
      model_.held[j] = problem_.box.fixes(j) || (problem_.is_on_bound(j) && model_.quadratic.scale[j] > 0);
    }
    return settle();
  }

  RESIDUA_OUTLINE Scalar refined_squares(LinearProblem<Scalar, N>& problem) {
    const auto solve = [&](Vec& z) {
      for (Index j = 0; j < size(); ++j) z[j] = model_.passive[j] ? 0 : z[j];
      model_.factor.solve(z);
    };
    Refinement<Scalar, N> refinement(problem, model_.quadratic.scale, squares_.unit());
    const Scalar squares = refinement.run(solve, condition_);
    fit_.evaluations += refinement.passes;
    if (fit_.uncertainty.nullity() > 0) {
      const Flags<N> absent = model_.held || model_.quadratic.scale.array() == 0;
      shorten(model_.quadratic.reveal_rank(absent, squares_.rank_tolerance()), model_.quadratic.scale, problem);
    }
    return squares;
  }

  Fit<Scalar, N> finish(Scalar squares) {
    fit_.uncertainty.deviation = not_a_number<Scalar>;
    problem_.conclude(fit_);
    if (!problem_.fault) summarise(squares_, squares / 2, fit_);
    return std::move(fit_);
  }

  LinearProblem<Scalar, N>& problem_;
  Squares<Scalar> squares_;
  Subproblem<Scalar, N> model_;
  Fit<Scalar, N> fit_;
  Scalar cost_ = 0;       ///< where the problem was factored
  Scalar condition_ = 0;  ///< an upper limit on the norm of the inverse of the scaled A'A
};

}  // namespace residua::detail
