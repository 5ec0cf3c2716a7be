#pragma once

#include <type_traits>
#include <utility>

#include "residua/core/checked_parameters.hpp"
#include "residua/iteration/attempt.hpp"
#include "residua/iteration/small_fit.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/problem/objective_problem.hpp"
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
          cause = MissingParameter::cause_in(piece.rows(i, j), stream.source.fault_in_row(row));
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

/// Past this, a matrix with a row and a column per parameter would take gigabytes, and its factor many minutes.
inline constexpr Index most_dense_parameters = 16384;

inline Cause fault_of_size(bool is_dense, Index size) {
  if (!is_dense || size <= most_dense_parameters) return {};
  return {"there are # parameters, and a dense solver takes at most #; use a SparseProblem, or Lbfgs on an objective",
          size, most_dense_parameters};
}

/// Brings a solve that has no verdict back to its best point. An undamped one that went uphill has diverged.
template <class Model>
void fall_back(Model& model, bool is_damped, Summary& summary) {
  if (model.cost <= model.best_cost + 4 * model.cost_noise()) return;
  // Far uphill, rounding can swallow any step, so a least-squares walk that ends above its start has not converged.
  const bool has_strayed = Model::is_squares && !is_damped && model.best_x == model.start;
  if ((summary.converged() || summary.status == Status::saddle) && !has_strayed) return;
  const bool was_cut_short =
      summary.status == Status::stopped || (summary.status == Status::out_of_budget && model.best_x != model.start);
  if (!is_damped && !was_cut_short) {
    summary.status = Status::diverged;
    summary.cause = {};
  }
  model.x = model.best_x;
  model.rebuild(Order::gradient);
}

/// Ends a rehearsal, or the fit that follows one. True if that fit stands: it has converged, and not above the cost at
/// the caller's own start. The rehearsal's rows bound that cost from below, which often spares a look at any others.
template <class Model>
bool conclude_stage(Model& model, Summary& fit) {
  if constexpr (Model::is_squares) {
    const auto& settings = model.problem.stream.settings;
    auto& start = *settings.callers_start;
    const auto unit = model.problem.unit();
    if (settings.stage == Stage::rehearsal) {
      // A loss that rejects may have begun with a wider scale, and so with a higher cost.
      if (!settings.loss.rejects) start.least_residual = model.first_residual * unit;
      return false;
    }
    if (!fit.converged()) return false;
    if (model.residual_norm() * unit <= start.least_residual) return true;
    if (model.problem.costs_less(start.parameters, model.cost)) fit.status = Status::stalled;
  }
  return fit.converged();
}

/// Solves from the start, or from the warm_start that has been made. False if there is nothing to summarise.
template <class Method, class Problem, class Scalar, int N, class Outcome>
RESIDUA_OUTLINE bool run_in_general(const Method& method, Problem& problem, const Box<Scalar, N>& box,
                                    const Vector<Scalar, N>& start, const WarmStart<Scalar, N>& warm_start,
                                    Outcome& fit) {
  RowStream<Scalar>& stream = problem.stream;
  LocalModel<Problem, N> model(problem, box, start, Method::order);
  SolveLoop walk(model, stream.settings, Method::default_iterations);
  model.evaluations = fit.evaluations;
  if (warm_start.radius > 0) {
    model.x = warm_start.x;
    model.first_residual = std::sqrt(2 * warm_start.first_cost);
    walk.iterations = fit.iterations;
    walk.warm_start = &warm_start;
  }
  Cause fault;
  if (model.rebuild(Method::order)) fit.status = attempt(method, walk, fit);
  else fault = fault_at_start(stream, start.data());
  fit.iterations = walk.iterations;
  fit.evaluations = model.evaluations;
  fit.threads = stream.threads_used;
  if (stream.source.fault || fault) {
    fit.refuse(stream.source.fault ? stream.source.fault : fault, start.size());
    return false;
  }

  fit.parameters = model.x;
  if (stream.settings.stage != Stage::only && !conclude_stage(model, fit)) return false;

  const Scalar unit = problem.unit();
  if (const Scalar cost = warm_start.best_cost / unit / unit; cost < model.best_cost) {
    model.best_x = warm_start.best_x;
    model.best_cost = cost;
  }
  fall_back(model, method.is_damped(), fit);
  fit.parameters = model.x;
  fit.cost = model.cost;
  if constexpr (Problem::is_squares) {
    if (!fit.converged()) {  // for the rank
      problem.uses_qr = true;
      fit.uncertainty.clear(start.size());
      if (model.rebuild(Order::gauss_newton)) MinimumCheck(model, walk.convergence, false).measure(fit.uncertainty);
      fit.cost = model.cost;
    }
  }
  return true;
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
  const auto refuses = [&](const Cause& fault) {
    if (fault) fit.refuse(fault, start.size());
    return static_cast<bool>(fault);
  };
  if (refuses(method.fault()) ||
      refuses(fault_of_size(Problem::is_squares || Method::order == Order::newton, start.size())) ||
      refuses(settings.fault(start.size())) || refuses(box.enclose(start, settings.bounds, settings.fixed)) ||
      refuses(rounding_fault(source, y)) || refuses(stream.open(start.data())))
    return fit;

  Problem problem(stream);
  if constexpr (Problem::is_squares) problem.begin(start.data());
  WarmStart<Scalar, N> warm_start;
  bool is_done = false;
  if constexpr (Problem::is_squares && Method::has_shortcut && N <= most_packed) {
    is_done =
        method.is_scaled() && SmallFit<Scalar, N>::suits(stream) && SmallFit(problem, box, start).take(fit, warm_start);
  }
  if (!is_done && !run_in_general(method, problem, box, start, warm_start, fit)) return fit;
  if constexpr (Problem::is_squares) {
    summarise(problem, fit.cost, fit);
    fit.box = std::move(box);
  }
  return fit;
}

}  // namespace residua::detail
