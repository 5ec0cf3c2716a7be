#pragma once

// The way from a Source to a result: check the call, make a Problem of it, minimise that, and add the statistics. All
// of it is compiled once for each method, scalar type and size, whatever the model and the options.

#include <type_traits>
#include <utility>

#include "residua/iteration/empty_bins.hpp"
#include "residua/iteration/minimise.hpp"
#include "residua/iteration/small_fit.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/problem/fault_at_start.hpp"
#include "residua/problem/objective_problem.hpp"
#include "residua/statistics/summarise.hpp"

namespace residua::detail {

/// What solving a problem gives: a Fit for least squares, and a Result for an objective.
template <Problem P, int N>
using OutcomeOf = std::conditional_t<P::is_least_squares, Fit<typename P::Scalar, N>, Result<typename P::Scalar, N>>;

/// Past this, a matrix with a row and a column per parameter would take gigabytes, and its factor many minutes.
inline constexpr Index most_dense_parameters = 16384;

/// Refuses more parameters than that, for a method that forms such a matrix.
inline Cause fault_of_size(bool forms_matrix, Index size) {
  if (!forms_matrix || size <= most_dense_parameters) return {};
  return {"there are # parameters, and a dense solver takes at most #; use a SparseProblem, or Lbfgs on an objective",
          size, most_dense_parameters};
}

/// How the work on a problem has left its result.
enum class Work {
  concluded,   ///< the status, the parameters, the cost and any uncertainty are set
  not_finite,  ///< the cost or a derivative is not finite at the start, or the source has a fault
  discarded,   ///< the caller needs no more of the result than its status and its parameters
};

/// Checks a call, makes its Problem and its Box, and has `work(problem, box, result)` solve it. Then it completes the
/// result. y is null for a source that gives residuals.
template <Problem P, class Method, class Scalar, int N>
OutcomeOf<P, N> with_problem(const Method& method, Source<Scalar>& source, const Series* y,
                             const Vector<Scalar, N>& start, const Settings<Scalar>& settings, Monitor<Scalar>& monitor,
                             std::type_identity_t<FunctionRef<Work(P&, Box<Scalar, N>&, OutcomeOf<P, N>&)>> work) {
  OutcomeOf<P, N> fit;
  fit.derivatives = source.derivatives;
  fit.lanes = source.lanes;
  const Index size = start.size();
  Box<Scalar, N> box(size);
  RowStream<Scalar> stream(source, y, settings, size, box.lower.data(), box.upper.data());
  const auto refuses = [&](const Cause& fault) {
    if (fault) fit.refuse(fault, size);
    return static_cast<bool>(fault);
  };
  if (refuses(method.fault()) || refuses(fault_of_size(P::is_least_squares || Method::order == Order::newton, size)) ||
      refuses(settings.fault(size)) || refuses(box.set_up(start, settings.bounds, settings.fixed)) ||
      refuses(rounding_fault(source, y)) || refuses(stream.open(start.data())))
    return fit;

  P problem(stream);
  if constexpr (P::is_least_squares) problem.begin(start.data());
  const auto refresh_source = [&] { source.refresh(start.data()); };
  const ScopedValue<FunctionRef<void()>> refreshing(monitor.reload_model, refresh_source);
  const Work done = work(problem, box, fit);
  fit.iterations = monitor.budget.iterations;
  fit.evaluations = monitor.budget.evaluations;
  fit.threads = stream.threads_used;
  if (done == Work::not_finite) {
    const Cause cause = fault_at_start(stream, start.data());
    fit.refuse(source.fault ? source.fault : cause, size);
  }
  if constexpr (P::is_least_squares) {
    if (done == Work::concluded) {
      summarise(stream, fit.cost, problem.unit(), problem.loss_mode(), fit);
      fit.box = std::move(box);
    }
  }
  return fit;
}

/// Solves the problem of a source from a start. A small fit by Levenberg-Marquardt begins with the lane solver.
/// `best_so_far` is from any earlier stage of the call, and is the result if the solve is cut short above it.
template <Problem P, class Method, class Scalar, int N>
OutcomeOf<P, N> solve_source(const Method& method, Source<Scalar>& source, const Series* y,
                             const Vector<Scalar, N>& start, const Settings<Scalar>& settings, Monitor<Scalar>& monitor,
                             const BestPoint<Scalar, N>* best_so_far = nullptr) {
  const auto work = [&](P& problem, Box<Scalar, N>& box, OutcomeOf<P, N>& fit) {
    WarmStart<Scalar, N> warm_start;
    if (best_so_far != nullptr) warm_start.best = *best_so_far;
    if constexpr (P::is_least_squares && Method::has_small_fit && N <= max_packed_size) {
      if (method.uses_small_fit() && SmallFit<Scalar, N>::suits(problem, settings) &&
          SmallFit(problem, box, start, settings.stopping, monitor).solve(fit, warm_start))
        return Work::concluded;
    }
    if (!minimise(method, problem, box, start, warm_start, settings.stopping, monitor, fit)) return Work::not_finite;
    if constexpr (P::is_least_squares) {
      if (fit.status == Status::stalled && settings.noise.kind == NoiseKind::poisson &&
          has_vanishing_mean(problem.stream, fit.parameters.data())) {
        floor_backgrounds(fit, box, [&](const Vector<Scalar, N>& from, Fit<Scalar, N>& floored) {
          return minimise(method, problem, box, from, WarmStart<Scalar, N>(), settings.stopping, monitor, floored);
        });
      }
    }
    if (fit.status == Status::stalled && !fit.cause && source.derivatives == Derivatives::supplied)
      fit.cause = {
          "no step lowers the cost, although the gradient is not small; check the derivatives that you supplied"};
    return Work::concluded;
  };
  return with_problem<P>(method, source, y, start, settings, monitor, work);
}

/// The same for a call that has only this one solve.
template <Problem P, class Method, class Scalar, int N>
OutcomeOf<P, N> solve_source(const Method& method, Source<Scalar>& source, const Series* y,
                             const Vector<Scalar, N>& start, const Settings<Scalar>& settings) {
  Monitor<Scalar> monitor(settings, Method::default_iterations);
  return solve_source<P>(method, source, y, start, settings, monitor);
}

}  // namespace residua::detail
