#pragma once

// From a start to a final status: the loop, the check of where it ends, and a second attempt if it fails.
// In this file `Outcome` is a Fit for least squares, and a Result for an objective.

#include <algorithm>
#include <optional>
#include <utility>

#include "residua/core/result.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/iteration/minimum_check.hpp"
#include "residua/iteration/solve_loop.hpp"

namespace residua::detail {

/// Whether a solve has ended at an answer: a minimum, or for least squares also a limit that has standard errors.
template <class Outcome>
bool is_at_answer(const Outcome& fit) {
  if constexpr (requires { fit.uncertainty; }) return fit.has_standard_errors();
  else return fit.converged();
}

/// Checks the point where a descent has ended with `status`. Returns the final status, or nothing where the solve must
/// go on: the check has found a lower point or improved the problem, or the callback has changed the user's model.
template <class Model, class Outcome>
std::optional<Status> check_ending(Status status, MinimumCheck<Model>& check, SolveLoop<Model>& loop, Outcome& fit) {
  Model& model = loop.model;
  if (status != Status::converged && status != Status::stalled) return status;
  if (model.has_function_changed()) return std::nullopt;
  const bool needs_last_step = loop.convergence.needs_last_step();
  std::optional<Status> found;
  if constexpr (Model::is_least_squares) found = check.of_least_squares(status, loop.has_stepped, fit.uncertainty);
  else found = check.of_objective(status);
  fit.cause = check.cause;
  // The callback may have run during the check too. A check that was interrupted has proved nothing.
  if (!found || model.has_function_changed()) return std::nullopt;
  if (loop.monitor.has_refused_probe()) return loop.monitor.status();
  if (*found == Status::converged && needs_last_step) {
    model.take_last_step();
    loop.finish_final_step();
  }
  return found;
}

/// Descends from the model's point and checks where that ends, until there is a final status. `judged` is the status of
/// that point, if the test of convergence has given it one already.
template <class Method, class Model, class Outcome>
Status descend_and_check(const Method& method, SolveLoop<Model>& loop, Outcome& fit,
                         const std::optional<Status>& judged = std::nullopt) {
  MinimumCheck<Model> check(loop.model, loop.convergence, method.is_damped());
  loop.convergence.watches_for_levelling = Model::is_least_squares && method.is_damped();
  for (bool is_judged = judged.has_value(); !loop.monitor.is_interrupted(); is_judged = false) {
    if (const std::optional<Status> ending = is_judged ? judged : method.descend(loop)) {
      if (const std::optional<Status> status = check_ending(*ending, check, loop, fit)) return *status;
    }
    if (!loop.restart() && !loop.monitor.is_interrupted()) return Status::stalled;
    if (loop.monitor.budget.evaluations > loop.monitor.budget.most_evaluations) break;
    loop.monitor.poll();
  }
  return loop.monitor.status();
}

/// Whether a descent that has converged may have crossed a pole or a plateau, after which it is chance where it lands:
/// it took more steps than a regular fit does, and has reversed the sign that the caller gave some parameter.
template <class Model>
bool may_have_strayed(const Model& model) {
  return model.monitor.budget.iterations >= most_regular_steps && (model.x.array() * model.start.array() < 0).any();
}

/// Restarts a loop at a point whose evaluation has been counted already, so that it needs no budget.
template <class Model>
bool restart_at_counted_point(SolveLoop<Model>& loop) {
  const ScopedValue restored_count(loop.monitor.budget.evaluations, loop.monitor.budget.evaluations);
  return loop.restart();
}

/// Runs a method twice where the first attempt fails or may have strayed: once more from the start, in the method's
/// second way. The lower cost wins. Of two equal ones the first does, unless the second has converged. So a limit
/// that ends the second attempt does not take away an answer that the first has found.
///
/// Each attempt has a share of the method's *default* budget, so a larger budget does not change what they do. If the
/// better one has run out of its share, it gets whatever is left.
template <class Method, class Model, class Outcome>
Status attempt_twice(const Method& method, SolveLoop<Model>& loop, Outcome& fit) {
  using Scalar = typename Model::Scalar;
  Model& model = loop.model;
  auto& monitor = loop.monitor;
  // The two attempts share the budget evenly. Where the first has an answer, a better one is worth only a tenth of it.
  constexpr int first_share = Method::default_iterations / 2;
  constexpr int share_for_better_answer = Method::default_iterations / 10;
  const int budget = monitor.budget.most_iterations;
  const auto attempt_until = [&](int iterations) {
    const ScopedValue limit(monitor.budget.most_iterations, std::min(iterations, budget));
    return descend_and_check(method, loop, fit);
  };
  Status status = fit.status = attempt_until(first_share);
  const bool has_failed = status == Status::stalled || status == Status::flat || status == Status::out_of_budget;
  if (!has_failed && !(status == Status::converged && may_have_strayed(model))) return status;
  if (!monitor.allows_step()) return fit.has_standard_errors() ? status : monitor.status();

  const Outcome first = fit;
  const auto first_end = first.has_standard_errors() ? model.x : model.best_x;
  const Scalar first_cost = model.cost;
  fit.cause = {};
  loop.is_second_attempt = true;
  monitor.steps_shown = StepsShown::lower;
  model.x = model.start;
  model.problem.forget_tuning();
  const int last_iteration =
      first.has_standard_errors() ? monitor.budget.iterations + share_for_better_answer : Method::default_iterations;
  const Status second = loop.restart() ? attempt_until(last_iteration) : Status::stalled;
  const bool was_cut_short = second == Status::out_of_budget && monitor.budget.iterations < last_iteration;

  // The second attempt may have changed the problem's unit or the scale of a loss, so the first end is evaluated again.
  const Scalar to_beat = model.problem.cost(first_end.data(), Linearisation::none);
  constexpr Scalar equal_share = std::max(sqrt_epsilon<Scalar>, Scalar(level_share));
  const Scalar margin = equal_share * std::min(to_beat, model.cost) + model.cost_margin();
  const bool second_wins = model.cost <= to_beat + (second == Status::converged ? margin : -margin);
  loop.is_second_attempt = second_wins;  // Any further steps are taken in the winner's way.
  if (second_wins) {
    status = second;
  } else {
    fit = first;
    model.x = first_end;
    model.problem.note_relative_decrement(0);  // The rows are to be weighted as they were for the first errors.
    if (!restart_at_counted_point(loop)) return Status::stalled;
    // If the unit or the scale of a loss has changed, those errors no longer hold, and the solve must end anew.
    if (first.has_standard_errors() && std::abs(model.cost - first_cost) > margin)
      status = descend_and_check(method, loop, fit);
  }
  fit.status = status;
  if (!fit.has_standard_errors() && (was_cut_short || monitor.is_interrupted())) return monitor.status();

  if (status != Status::out_of_budget || !monitor.allows_step()) return status;
  model.recall_earlier_best();
  model.x = model.best_x;
  return loop.restart() ? attempt_until(budget) : status;
}

/// Brings a solve that has found no minimum back to its best point. An undamped one that went uphill has diverged.
template <class Model, class Outcome>
void return_to_best(Model& model, bool is_damped, Outcome& fit) {
  if (model.cost <= model.best_cost + model.cost_margin()) return;
  // After an undamped method has diverged, the parameters may be so large that any step looks negligible. So a
  // least-squares solve that never got below its start has not converged.
  const bool has_only_risen = model.best_x == model.start;
  const bool is_stationary = is_at_answer(fit) || fit.status == Status::saddle;
  if (is_stationary && !(Model::is_least_squares && !is_damped && has_only_risen)) return;
  const bool was_cut_short = model.monitor.is_interrupted() || (fit.status == Status::out_of_budget && !has_only_risen);
  if (!is_damped && !was_cut_short) {
    fit.status = Status::diverged;
    fit.cause = {};
  }
  model.x = model.best_x;
  model.rebuild(Order::gradient);
}

/// Completes a result whose status is set, with the counts, the point and its cost in the problem's unit. A Fit that
/// has not converged also gets its rank.
template <class Model, class Outcome>
void conclude(SolveLoop<Model>& loop, bool is_damped, Outcome& fit) {
  Model& model = loop.model;
  Budget& budget = loop.monitor.budget;
  if (fit.converged()) loop.monitor.report_result([&] { return model.state(); });
  if (loop.monitor.is_stopped()) fit.status = Status::stopped;
  if (fit.status == Status::stopped || fit.status == Status::out_of_budget) fit.cause = loop.monitor.cause();
  // Evaluations that only describe a point that has been counted already are not counted again.
  budget.evaluations = std::min(budget.evaluations, budget.most_evaluations);
  const ScopedValue restored_count(budget.evaluations, budget.evaluations);
  model.recall_earlier_best();
  return_to_best(model, is_damped, fit);
  fit.parameters = model.x;
  if constexpr (Model::is_least_squares) {
    if (!fit.has_standard_errors()) {
      model.uses_qr = true;
      fit.uncertainty.clear(model.x.size());
      // The rank takes far longer than a step along the gradient, and the caller of an interrupted solve is waiting.
      const bool finds_rank = model.order != Order::gradient || !loop.monitor.is_interrupted();
      if (finds_rank && model.rebuild(Order::gauss_newton)) measure_uncertainty(model, fit.uncertainty);
    }
  }
  fit.cost = model.cost;
}

/// Minimises a problem within a box, from `start` or from where `warm_start` has got to. False if the cost or a
/// derivative is not finite there, or if the problem has a fault.
template <class Method, Problem P, class Scalar, int N, class Outcome>
RESIDUA_OUTLINE bool minimise(const Method& method, P& problem, const Box<Scalar, N>& box,
                              const Vector<Scalar, N>& start, const WarmStart<Scalar, N>& warm_start,
                              const Stopping& stopping, Monitor<Scalar>& monitor, Outcome& fit) {
  LocalModel<P, N> model(problem, box, start, Method::order, monitor);
  SolveLoop loop(model, stopping, warm_start);
  if (std::isfinite(warm_start.best.cost)) model.earlier_best = &warm_start.best;
  if (warm_start.has_stepped()) {
    model.x = warm_start.x;
    model.first_residual_norm = warm_start.first_residual_norm;
  }
  // If an earlier stage has spent all the evaluations, this point is evaluated again only to describe it.
  monitor.budget.evaluations = std::min(monitor.budget.evaluations, monitor.budget.most_evaluations - 1);
  if (!model.rebuild(Method::order) && !monitor.is_interrupted()) return false;
  monitor.report_start([&] { return model.state(); });

  if constexpr (P::is_least_squares) {
    fit.status = method.has_second_attempt() ? attempt_twice(method, loop, fit) : descend_and_check(method, loop, fit);
  } else {
    fit.status = descend_and_check(method, loop, fit);
  }
  if (problem.has_fault()) return false;

  conclude(loop, method.is_damped(), fit);
  return true;
}

}  // namespace residua::detail
