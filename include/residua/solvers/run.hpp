#pragma once

#include <optional>
#include <type_traits>

#include "residua/problem/objective.hpp"
#include "residua/solvers/loop.hpp"
#include "residua/solvers/review.hpp"
#include "residua/statistics/summarise.hpp"

namespace residua::detail {

/// Says why the cost or its derivatives are not finite at the start.
template <class Scalar>
RESIDUA_OUTLINE Cause fault_at_start(RowStream<Scalar>& stream, const Scalar* start) {
  Cause cause;
  stream.loss_mode = LossMode::measure;
  const Whitener<Scalar> whiten = std::exchange(stream.observations.whiten, {});  // it would spread a NaN over all rows
  for (const bool with_jacobian : {false, true}) {
    stream.each_piece(start, with_jacobian, [&](const auto& piece) {
      for (Index i = 0; i < piece.rows.rows && !cause; ++i) {
        for (Index j = 0; j < piece.rows.columns && !cause; ++j) {
          if (std::isfinite(piece.rows(i, j))) continue;
          const Index row = piece.first + i;
          cause = stream.source.fault_in_row(row);
          if (cause) break;
          if (with_jacobian)
            cause = Cause::at("the derivative of residual # by parameter # is not finite at the start", row, j);
          else if (!stream.observations.is_poisson()) cause = Cause::at("residual # is not finite at the start", row);
          else cause = Cause::at("the model's mean for count # is not positive and finite at the start", row);
        }
      }
      return !cause;
    });
  }
  return cause ? cause : Cause("the cost or its curvature is not finite at the start");
}

/// Runs a method from the model's point, or from a verdict on it, to a final status. `fit` is a Fit for least squares,
/// and else a Result.
template <class Method, class Model, class Outcome>
Status walk_to_end(const Method& method, Walk<Model>& walk, Outcome& fit, std::optional<Status> status = std::nullopt) {
  Model& model = walk.model;
  Review<Model> review(model, walk.convergence, method.is_damped());
  while (true) {
    if (!status) status = method.descend(walk);
    const bool polishes = walk.convergence.wants_polish();
    if (status == Status::converged || status == Status::stalled) {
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
Status finish_rehearsed(const Method& method, Walk<Model>& walk, Outcome& fit) {
  Model& model = walk.model;
  if (model.first.rank + model.first.held.count() < model.x.size()) return Status::stalled;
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
Status attempt(const Method& method, Walk<Model>& walk, Outcome& fit) {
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

/// Solves a problem. It is compiled once for each method, scalar type and size, whatever the model and the options.
template <class Problem, class Method, class Scalar, int N>
auto run(const Method& method, Source<Scalar>& source, const Series* y, const Vector<Scalar, N>& start,
         const Settings<Scalar>& settings) {
  std::conditional_t<Problem::is_squares, Fit<Scalar, N>, Result<Scalar, N>> fit;
  fit.derivatives = source.derivatives;
  fit.lanes = source.lanes;
  Box<Scalar, N> box(start.size());
  RowStream<Scalar> stream(source, y, settings, start.size(), box.lower.data(), box.upper.data());
  Cause fault = method.fault();
  if (!fault) fault = settings.fault(start.size());
  if (!fault) fault = box.enclose(start, settings.bounds, settings.fixed);
  if (!fault) fault = stream.open(start.data());
  if (fault) {
    fit.refuse(fault, start.size());
    return fit;
  }

  Problem problem(stream);
  if constexpr (Problem::is_squares) problem.begin(start.data());
  LocalModel<Problem, N> model(problem, box, start, Method::order);
  Walk walk(model, settings, Method::default_iterations);
  if (model.rebuild(Method::order)) fit.status = attempt(method, walk, fit);
  else fault = fault_at_start(stream, start.data());
  fit.iterations = walk.iterations;
  fit.evaluations = model.evaluations;
  fit.threads = stream.threads_used;
  if (source.fault || fault) {
    fit.refuse(source.fault ? source.fault : fault, start.size());
    return fit;
  }

  fit.parameters = model.x;
  if (settings.stage == Stage::rehearsal || (settings.stage == Stage::rehearsed && !fit.converged())) return fit;

  const bool is_uphill = !(model.cost <= model.best_cost + 4 * model.cost_noise());
  // Far uphill, rounding can swallow any step, so a least-squares walk that ends above its start has not converged.
  const bool has_strayed = Problem::is_squares && !method.is_damped() && is_uphill && model.best_x == start;
  const bool has_verdict = (fit.converged() || fit.status == Status::saddle) && !has_strayed;
  if (!has_verdict && is_uphill) {
    const bool was_cut_short = fit.status == Status::stopped || fit.status == Status::out_of_budget;
    if (!method.is_damped() && (!was_cut_short || (fit.status == Status::out_of_budget && model.best_x == start))) {
      fit.status = Status::diverged;
      fit.cause = {};
    }
    model.x = model.best_x;
    model.rebuild(Order::gradient);
  }
  fit.parameters = model.x;
  fit.cost = model.cost;
  if constexpr (Problem::is_squares) {
    if (!fit.converged()) {  // for the rank
      problem.uses_qr = true;
      fit.uncertainty.clear(start.size());
      if (model.rebuild(Order::gauss_newton)) Review(model, walk.convergence, false).measure(fit.uncertainty);
    }
    fit.box = box;
    summarise(problem, model.cost, fit);
  }
  return fit;
}

}  // namespace residua::detail
