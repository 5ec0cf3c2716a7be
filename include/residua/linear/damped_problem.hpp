#pragma once

#include <cmath>
#include <optional>

#include "residua/linear/damped_fit.hpp"
#include "residua/linear/damping_path.hpp"
#include "residua/linear/direct/solve.hpp"
#include "residua/linear/penalty.hpp"

namespace residua::detail {

/// A dense damped problem. It reduces [A b] to a few rows once, and from those finds the fit for one mu or the path
/// over all of them.
template <class Scalar, int N>
class DampedProblem {
 public:
  DampedProblem(Source<Scalar>& source, const Series& y, const Settings<Scalar>& settings,
                const Vector<Scalar, N>& start, const Penalty<Scalar>& penalty)
      : settings_(settings),
        unbounded_(without_bounds(settings)),
        start_(start),
        penalty_(penalty),
        problem_(source, &y, unbounded_, start),
        reduced_(problem_) {
    if (!problem_.fault) problem_.fault = penalty.fault(start.size());
    reduce_at_origin(problem_, reduced_);
  }

  [[nodiscard]] DampingPath<Scalar> path() const {
    return problem_.fault ? DampingPath<Scalar>(problem_.fault, start_.size())
                          : DampingPath<Scalar>(reduced_, penalty_);
  }

  /// Returns the fit for `mu` or, if that is empty, for the mu that cross-validation chooses.
  DampedFit<Scalar, N> solve(std::optional<Scalar> mu) {
    // For a large underdetermined A, the stacked problem has far more rows than A, whereas the path stays small.
    const bool has_bounds = settings_.bounds != nullptr || settings_.fixed != nullptr;
    const bool solves_by_path =
        problem_.is_large_and_underdetermined() && penalty_.is_invertible_diagonal() && !has_bounds;
    const DampingPath<Scalar> solutions = !mu || solves_by_path ? path() : DampingPath<Scalar>({}, 0);
    DampedFit<Scalar, N> fit;
    if (solutions.cause) problem_.fault = solutions.cause;
    if (problem_.fault) {
      problem_.store_outcome(fit);
      return fit;
    }
    fit.mu = mu ? *mu : solutions.cross_validated_mu();
    const Scalar squares = solves_by_path ? solve_by_path(solutions, fit) : solve_stacked(fit);
    if (fit.status != Status::invalid_input) store_statistics(squares, fit);
    return fit;
  }

 private:
  static Settings<Scalar> without_bounds(Settings<Scalar> settings) {
    settings.bounds = nullptr;
    settings.fixed = nullptr;
    return settings;
  }

  /// Solves [A; sqrt(mu) L] x = [b; 0] within the bounds, with the reduced rows in place of A and b. Returns the
  /// chi-square of the data, in the unit of those rows.
  Scalar solve_stacked(DampedFit<Scalar, N>& fit) const {
    const Index size = reduced_.size();
    const Index top = reduced_.rows.rows;
    const Scalar root_mu = std::sqrt(fit.mu) / reduced_.unit;
    using Stack = Buffer<Scalar, padded(2 * stack_parameters + 1) * (stack_parameters + 1)>;
    const Stack stack(top + penalty_.rows(size), size + 1);
    for (Index j = 0; j <= size; ++j) {
      for (Index i = 0; i < top; ++i) stack(i, j) = j < size ? reduced_.unscaled(i, j) : -reduced_.rows(i, j);
      for (Index i = top; i < stack.rows; ++i) stack(i, j) = j < size ? root_mu * penalty_(i - top, j) : 0;
    }
    static_cast<Fit<Scalar, N>&>(fit) = solve_block<Scalar>(stack, settings_, start_);
    if (fit.status == Status::invalid_input) return 0;

    // The leverages of all the stacked rows sum to the rank. Those of the data are what the penalty's rows leave.
    fit.effective_parameters = static_cast<Scalar>(fit.rank());
    Vector<Scalar, N> row = start_;
    for (Index i = top; i < stack.rows && root_mu > 0; ++i) {
      for (Index j = 0; !penalty_.is_diagonal() && j < size; ++j) row[j] = stack(i, j);
      const Scalar root_leverage =
          penalty_.is_diagonal() ? fit.uncertainty.error(i - top) * stack(i, i - top) : fit.uncertainty.error(row);
      if (std::isfinite(root_leverage)) fit.effective_parameters -= root_leverage * root_leverage;
    }
    const Scalar residual_norm = norm_of(top, [&](Index i) { return reduced_.residual(i, fit.parameters); });
    return residual_norm * residual_norm;
  }

  /// Reads the solution off the path, which gives no covariance. Returns chi-square as solve_stacked() does.
  Scalar solve_by_path(const DampingPath<Scalar>& solutions, DampedFit<Scalar, N>& fit) {
    problem_.x = solutions.parameters(fit.mu);
    problem_.store_outcome(fit);
    if (problem_.fault) return 0;
    fit.uncertainty.clear(start_.size());
    fit.effective_parameters = solutions.effective_parameters(fit.mu);
    return solutions.chi_square(fit.mu) / reduced_.unit / reduced_.unit;
  }

  /// Stores the statistics of the data, with the effective number of parameters in place of the rank.
  void store_statistics(Scalar squares, DampedFit<Scalar, N>& fit) {
    const Scalar deviation_for_unit_noise = fit.uncertainty.deviation;
    fit.r_squared = not_a_number<Scalar>;
    fit.threads = problem_.stream.threads_used;
    problem_.store_statistics(squares, reduced_.unit, fit);
    const Scalar freedom = static_cast<Scalar>(fit.observations) - fit.effective_parameters;
    fit.degrees_of_freedom = static_cast<Index>(std::round(freedom));
    const Scalar scatter = fit.degrees_of_freedom > 0 ? std::sqrt(squares / freedom) : not_a_number<Scalar>;
    Scalar deviation = not_a_number<Scalar>;
    if (fit.converged()) deviation = fit.errors_are_scaled() ? scatter * reduced_.unit : 1;
    fit.uncertainty.deviation = deviation_for_unit_noise * (deviation / reduced_.unit);
    fit.scatter.of_cost = fit.scatter.of_residual = deviation;
    fit.scatter.of_observation = common_deviation(settings_.noise, deviation);
  }

  const Settings<Scalar>& settings_;
  Settings<Scalar> unbounded_;  ///< for the reduction; the bounds apply only to the stacked problem
  const Vector<Scalar, N>& start_;
  const Penalty<Scalar>& penalty_;
  LinearProblem<Scalar, N> problem_;
  ReducedProblem<Scalar, N> reduced_;
};

}  // namespace residua::detail
