#pragma once

// From a start to a final status: the loop, the review of where it ends, and a second attempt if it fails.

#include <optional>
#include <utility>

#include "residua/iteration/diagnosis/minimum_check.hpp"
#include "residua/iteration/solve_loop.hpp"

namespace residua::detail {

/// Runs a method from the model's point, or from a verdict on it, to a final status. `fit` is a Fit for least squares,
/// and else a Result.
template <class Method, class Model, class Outcome>
Status walk_to_end(const Method& method, SolveLoop<Model>& walk, Outcome& fit,
                   std::optional<Status> status = std::nullopt) {
  Model& model = walk.model;
  MinimumCheck<Model> review(model, walk.convergence, method.is_damped());
  while (true) {
    if (!status) status = method.descend(walk);
    const bool polishes = walk.convergence.wants_polish();
    // This is asked twice, since GCC would otherwise warn that the status may be empty where it is read.
    const auto has_ended = [&] { return status == Status::converged || status == Status::stalled; };
    if (has_ended() && walk.has_model_changed()) status = std::nullopt;
    if (has_ended()) {
      if constexpr (Model::is_squares) status = review.of_squares(*status, walk.iterations > 0, fit.uncertainty);
      else status = review.of_objective(*status);
      fit.cause = review.cause;
    }
    if (status == Status::converged && polishes && walk.has_budget()) {
      model.polish();
      ++walk.iterations;
      walk.report();
    }
    if (status) return *status;
    if (!walk.restart()) return Status::stalled;
  }
}

/// Finishes a fit from the end of its rehearsal. That must lie beside the minimum: the first undamped steps each remove
/// nine tenths of the gap and hardly change J. They do not where the thinned data left a parameter loose enough to be
/// led astray by their noise, and the walk then counts as stalled.
template <class Method, class Model, class Outcome>
Status finish_rehearsed(const Method& method, SolveLoop<Model>& walk, Outcome& fit) {
  Model& model = walk.model;
  if (!model.first.is_regular()) return Status::stalled;
  std::optional<Status> verdict = walk.convergence.judge();
  for (; !verdict && walk.iterations < 2; ++walk.iterations) {
    const auto gap = model.first.gap;
    if (!(model.try_step(model.first.feasible_step(model.x, model.box)).cost_change < 0 && model.accept())) break;
    verdict = walk.convergence.judge();
    if (model.first.gap > gap / 10 || walk.convergence.drift() > 0.1) break;
  }
  const bool is_confirmed = verdict || walk.iterations == 2 || walk.convergence.is_within_noise();
  return is_confirmed ? walk_to_end(method, walk, fit, verdict) : Status::stalled;
}

/// Runs a method from the start, and where it fails and has a second way, once more. The lower cost wins.
template <class Method, class Model, class Outcome>
Status attempt(const Method& method, SolveLoop<Model>& walk, Outcome& fit) {
  Model& model = walk.model;
  const Stage stage = model.problem.stream.settings.stage;
  if constexpr (Method::order == Order::gauss_newton) {
    if (stage == Stage::rehearsal) return method.descend(walk).value_or(Status::stalled);
    if (stage == Stage::rehearsed) return finish_rehearsed(method, walk, fit);
  }
  if (!walk.report()) return Status::stopped;
  if (method.tries_again() && !model.problem.stream.settings.stopping.max_iterations)
    walk.kept_back = Method::default_iterations / 2;
  const Status first = walk_to_end(method, walk, fit);
  walk.kept_back = 0;
  const bool has_failed = first == Status::stalled || first == Status::flat || first == Status::out_of_budget;
  if (!has_failed || !method.tries_again() || !walk.has_budget()) return first;

  const Cause first_cause = std::exchange(fit.cause, {});
  const auto to_beat = model.best_x;
  walk.is_second_attempt = true;
  model.x = model.start;
  const Status second = walk.restart() ? walk_to_end(method, walk, fit) : first;
  const bool is_as_low =
      model.cost <= model.best_cost * (1 + epsilon_to<typename Model::Scalar>(1, 2)) + 4 * model.cost_noise();
  const bool is_better = second == Status::converged ? is_as_low : model.best_x != to_beat;
  if (is_better || second == Status::stopped) return second;
  fit.cause = first_cause;
  return first;
}

}  // namespace residua::detail
