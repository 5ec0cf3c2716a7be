#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <ostream>
#include <utility>

#include "residua/linear/damping_path.hpp"
#include "residua/linear/linear_least_squares.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of a damped fit. Its cost and chi-square are those of the data alone.
///
/// The covariance is s^2 (A'A + mu L'L)^-1: that of x given the data and the belief that each entry of L x is about
/// s / sqrt(mu) in size. The rank is that of [A; L]. Where the noise s is not stated, s^2 is chi-square over
/// observations - effective_parameters, and `degrees_of_freedom` is that difference, rounded. With more than 32
/// columns, fewer rows and a diagonal L that has no zero, that matrix is not formed and the errors are NaN.
template <std::floating_point Scalar, int N = dynamic>
struct DampedFit : Fit<Scalar, N> {
  Scalar mu = detail::not_a_number<Scalar>;
  Scalar effective_parameters = detail::not_a_number<Scalar>;  ///< the trace of the matrix that takes b to A x
};

/// Prints the report, and then the damping.
template <class Scalar, int N>
std::ostream& operator<<(std::ostream& out, const DampedFit<Scalar, N>& fit) {
  out << static_cast<const Fit<Scalar, N>&>(fit);
  if (fit.status == Status::invalid_input) return out;
  return out << "mu " + detail::to_text(fit.mu, 6) + " leaves " + detail::to_text(fit.effective_parameters, 4) +
                    " effective parameters; the errors rest on it too\n";
}

/// In place of mu: has it chosen by generalised cross-validation.
struct CrossValidated {};

namespace detail {

/// Solves [A; sqrt(mu) L] x = [b; 0] from the reduced rows. Returns the chi-square of the data, in their unit.
template <class Scalar, int N>
Scalar solve_stacked(const Reduced<Scalar, N>& reduced, const Penalty<Scalar>& penalty,
                     const Settings<Scalar>& settings, const Vector<Scalar, N>& start, DampedFit<Scalar, N>& fit) {
  const Index size = reduced.size();
  const Index top = reduced.rows.rows;
  const Scalar root = std::sqrt(fit.mu) / reduced.unit;
  const Buffer<Scalar, padded(2 * stack_parameters + 1) * (stack_parameters + 1)> stack(top + penalty.rows(size),
                                                                                        size + 1);
  for (Index j = 0; j <= size; ++j) {
    for (Index i = 0; i < top; ++i) stack(i, j) = j < size ? reduced.unscaled(i, j) : -reduced.rows(i, j);
    for (Index i = top; i < stack.rows; ++i) stack(i, j) = j < size ? root * penalty(i - top, j) : 0;
  }
  static_cast<Fit<Scalar, N>&>(fit) = solve_rows<Scalar>(stack, settings, start);
  if (fit.status == Status::invalid_input) return 0;
  fit.effective_parameters = static_cast<Scalar>(fit.rank());
  Vector<Scalar, N> row = start;
  for (Index i = top; i < stack.rows && root > 0; ++i) {
    for (Index j = 0; !penalty.is_diagonal() && j < size; ++j) row[j] = stack(i, j);
    const Scalar error =
        penalty.is_diagonal() ? fit.uncertainty.error(i - top) * stack(i, i - top) : fit.uncertainty.error(row);
    if (std::isfinite(error)) fit.effective_parameters -= error * error;
  }
  const Scalar misfit = norm_of(top, [&](Index i) { return reduced.residual(i, fit.parameters); });
  return misfit * misfit;
}

/// Both ways to damp that start from one pass over the data.
template <class Scalar, int N>
class DampedProblem {
 public:
  DampedProblem(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                const Vector<Scalar, N>& start, const Penalty<Scalar>& penalty)
      : settings_(settings),
        unbounded_(without_box(settings)),
        start_(start),
        penalty_(penalty),
        problem_(source, &y, unbounded_, start),
        reduced_(problem_) {
    if (!problem_.fault) problem_.fault = penalty.fault(start.size());
    reduce(problem_, reduced_);
  }

  [[nodiscard]] DampingPath<Scalar> path() const {
    return problem_.fault ? DampingPath<Scalar>(problem_.fault, start_.size())
                          : DampingPath<Scalar>(reduced_, penalty_);
  }

  /// Without `mu`, at the one that cross-validation chooses.
  DampedFit<Scalar, N> solve(std::optional<Scalar> mu) {
    const bool is_boxed = settings_.bounds != nullptr || settings_.fixed != nullptr;
    const bool stays_wide = problem_.is_underdetermined() && penalty_.is_scaling() && !is_boxed;
    const DampingPath<Scalar> all = !mu || stays_wide ? path() : DampingPath<Scalar>({}, 0);
    DampedFit<Scalar, N> fit;
    if (all.cause) problem_.fault = all.cause;
    if (problem_.fault) {
      problem_.conclude(fit);
      return fit;
    }
    fit.mu = mu ? *mu : all.cross_validated_mu();
    Scalar squares = 0;
    if (stays_wide) {
      problem_.x = all.parameters(fit.mu);
      problem_.conclude(fit);
      if (problem_.fault) return fit;
      fit.uncertainty.clear(start_.size());
      fit.effective_parameters = all.effective_parameters(fit.mu);
      squares = all.chi_square(fit.mu) / reduced_.unit / reduced_.unit;
    } else {
      squares = solve_stacked(reduced_, penalty_, settings_, start_, fit);
    }
    if (fit.status != Status::invalid_input) describe(squares, fit);
    return fit;
  }

 private:
  static Settings<Scalar> without_box(Settings<Scalar> settings) {
    settings.bounds = nullptr;
    settings.fixed = nullptr;
    return settings;
  }

  void describe(Scalar squares, DampedFit<Scalar, N>& fit) {
    const Scalar per_unit_noise = fit.uncertainty.deviation;
    fit.r_squared = not_a_number<Scalar>;
    fit.threads = problem_.stream.threads_used;
    problem_.describe(squares, reduced_.unit, fit);
    const Scalar freedom = static_cast<Scalar>(fit.observations) - fit.effective_parameters;
    fit.degrees_of_freedom = static_cast<Index>(std::round(freedom));
    const Scalar scatter = fit.degrees_of_freedom > 0 ? std::sqrt(squares / freedom) : not_a_number<Scalar>;
    const Scalar deviation = !fit.converged()          ? not_a_number<Scalar>
                             : fit.errors_are_scaled() ? scatter * reduced_.unit
                                                       : 1;
    fit.uncertainty.deviation = per_unit_noise * (deviation / reduced_.unit);
    fit.scatter.of_cost = fit.scatter.of_residual = deviation;
    fit.scatter.of_observation = common_deviation(settings_.noise, deviation);
  }

  const Settings<Scalar>& settings_;
  Settings<Scalar> unbounded_;
  const Vector<Scalar, N>& start_;
  const Penalty<Scalar>& penalty_;
  LinearProblem<Scalar, N> problem_;
  Reduced<Scalar, N> reduced_;
};

}  // namespace detail

/// Minimises |A x - b|^2 + mu |L x|^2, so that (A'A + mu L'L) x = A'b. L is the identity, the diagonal matrix of a
/// list of numbers, or a matrix with a column per parameter. With a noise option the first term is weighted.
template <std::floating_point Scalar = double>
class DampedLeastSquares : public detail::LinearSolver<DampedLeastSquares<Scalar>, Scalar> {
 public:
  template <Arithmetic A>
  explicit DampedLeastSquares(A mu) : mu_(static_cast<Scalar>(mu)) {}
  explicit DampedLeastSquares(CrossValidated /*mu*/) {}

  template <class Mu, class L>
  requires Numbers<L> || EigenNumbers<L> DampedLeastSquares(Mu mu, const L& penalty) : DampedLeastSquares(mu) {
    penalty_ = detail::Penalty<Scalar>(penalty);
  }

  /// The solutions for every mu with this solver's L, for the price of one factorisation.
  template <DesignMatrix Matrix, Numbers Values, class... Options>
  [[nodiscard]] DampingPath<Scalar> path(const Matrix& a, const Values& b, const Options&... options) const {
    static_assert(detail::is_direct<Options...>());
    static_assert(!detail::has_box<Options...>,
                  "Active bounds change with mu, so a path takes none: call solve for each mu.");
    const detail::Settings<Scalar> settings(options...);
    return detail::with_matrix<Scalar>(a, b, [&](auto& source, const auto& y, const auto& start) {
      return detail::DampedProblem(source, y, settings, start, penalty_).path();
    });
  }

 private:
  friend detail::LinearSolver<DampedLeastSquares, Scalar>;

  template <int N, class... Options>
  DampedFit<Scalar, N> solve_source(detail::Source<Scalar>& source, const detail::Series& y,
                                    const Vector<Scalar, N>& start, const Options&... options) const {
    static_assert(detail::is_direct<Options...>());
    const detail::Settings<Scalar> settings(options...);
    DampedFit<Scalar, N> fit;
    if (mu_ && !(*mu_ >= 0 && std::isfinite(*mu_))) {
      fit.refuse({"mu must be finite and not negative"}, start.size());
    } else if (mu_ == 0 && !penalty_.fault(start.size())) {
      fit = {detail::solve_squares(source, y, settings, start), 0};
      fit.effective_parameters = static_cast<Scalar>(fit.rank());
    } else {
      fit = detail::DampedProblem(source, y, settings, start, penalty_).solve(mu_);
    }
    return fit;
  }

  void complete(auto& rows, const auto&... /*options*/) const { rows.damp(mu_, penalty_); }

  std::optional<Scalar> mu_;
  detail::Penalty<Scalar> penalty_;
};

}  // namespace residua::RESIDUA_TARGET
