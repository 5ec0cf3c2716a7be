#pragma once

// Most iterations of a fit only find the neighbourhood of the minimum, for which a small fraction of the observations
// serves as well as all of them. So a long fit takes a warm start from a subsample, and needs only two or three passes
// over all its data.
//
// The subsample only ever supplies a start. The full data must confirm at once that it lies beside a minimum, and that
// this is no higher than the caller's own start. Otherwise it is discarded, and the fit begins from the caller's start.

#include <algorithm>
#include <optional>

#include "residua/model/predictors.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua::detail {

/// The spacing of the rows in a subsample, or 1 where none would pay. It is prime, so that it does not fall in step
/// with the width of an image or the period of a signal.
inline Index subsample_stride(Index rows, Index parameters) {
  // With fewer rows than these, the subsample's answer is too noisy to be confirmed.
  constexpr Index fewest_rows = 256;
  constexpr Index fewest_per_parameter = 20;
  // Below the least stride, the steps on the subsample cost what they save. The usual stride keeps its answer within a
  // few standard errors of the full one. Long data are thinned further, up to the longest, while enough rows remain.
  constexpr Index least_stride = 5;
  constexpr Index usual_stride = 13;
  constexpr Index longest_stride = 50;
  constexpr Index enough_rows = 6000;

  const Index fewest = std::max(fewest_rows, fewest_per_parameter * parameters);
  if (rows < least_stride * fewest) return 1;
  Index stride = rows / std::clamp(rows / usual_stride, fewest, std::max({fewest, enough_rows, rows / longest_stride}));
  const auto is_prime = [](Index number) {
    for (Index divisor = 2; divisor * divisor <= number; ++divisor) {
      if (number % divisor == 0) return false;
    }
    return true;
  };
  while (!is_prime(stride)) ++stride;
  return stride;
}

/// What is done with a source once it has been made: `(source, y, settings)` gives a fit.
template <class Scalar, int N>
using SourceUser = FunctionRef<Fit<Scalar, N>(Source<Scalar>&, const Series*, const Settings<Scalar>&)>;

/// A fit by Levenberg-Marquardt with a warm start from a subsample. Its stages drive the SolveLoop themselves, and only
/// the fit from the caller's start goes through `solve_source`.
template <class Scalar, int N>
class SubsampleFit {
 public:
  using Vec = Vector<Scalar, N>;
  /// Builds the Source of all the rows or of the subsample, calls the given function on it, and returns that function's
  /// Fit. A source is large, so only one lives at a time.
  using WithRows = FunctionRef<Fit<Scalar, N>(SourceUser<Scalar, N>)>;

  SubsampleFit(const Vec& start, const Settings<Scalar>& settings)
      : start_(start), settings_(settings), monitor_(settings, Method::default_iterations) {}

  Fit<Scalar, N> solve(WithRows all, WithRows subsample) {
    if (settings_.callback) run_stage(all, start_, &SubsampleFit::show_start);
    if (monitor_.allows_step() && monitor_.budget.most_evaluations > 1) {
      const Fit<Scalar, N> rough = run_stage(subsample, start_, &SubsampleFit::solve_roughly);
      monitor_.steps_shown = StepsShown::lower;
      if (rough.converged()) {
        Fit<Scalar, N> fit = run_stage(all, rough.parameters, &SubsampleFit::solve_on_all_rows);
        if (is_confirmed_) return fit;
      }
    }
    return all([&](Source<Scalar>& source, const Series* y, const Settings<Scalar>& settings) {
      return solve_source<Squares>(method_, source, y, start_, settings, monitor_, &discarded_best_);
    });
  }

 private:
  using Method = LevenbergMarquardt<Scalar>;
  using Squares = LeastSquaresProblem<Scalar>;
  using Model = LocalModel<Squares, N>;
  using Stage = Work (SubsampleFit::*)(Model&, Fit<Scalar, N>&);

  /// The subsample's answer is off by its own noise anyway, so it needs few digits. One that is slow to come is
  /// useless. This is a function because GCC 16 crashes on such a static member of a template.
  static Stopping rough_stopping() { return {.max_iterations = 100, .tolerance = 4e-3}; }
  /// Beside a regular minimum, each of this many undamped steps divides the decrement by at least `least_fall` and
  /// changes J by no more than `most_jacobian_change`.
  static constexpr int confirming_steps = 2;
  static constexpr Scalar least_fall = 10;
  static constexpr double most_jacobian_change = 0.1;

  /// Runs one stage on a LocalModel of these rows at the point `from`.
  Fit<Scalar, N> run_stage(WithRows rows, const Vec& from, Stage stage) {
    const auto work = [&](Squares& problem, Box<Scalar, N>& box, Fit<Scalar, N>& fit) {
      Model model(problem, box, from, Method::order, monitor_);
      return (this->*stage)(model, fit);
    };
    return rows([&](Source<Scalar>& source, const Series* y, const Settings<Scalar>& settings) {
      return with_problem<Squares>(method_, source, y, from, settings, monitor_, work);
    });
  }

  /// Evaluates the caller's start, only to show it to the callback. It is not counted, so that the counts are the same
  /// without one.
  Work show_start(Model& model, Fit<Scalar, N>& /*fit*/) {
    const bool is_finite = model.rebuild(Order::gradient);
    monitor_.budget.evaluations = 0;
    if (is_finite) monitor_.report_start([&] { return model.state(); });
    return Work::discarded;
  }

  /// Descends on the subsample, with a budget of its own and no check of where that ends.
  Work solve_roughly(Model& model, Fit<Scalar, N>& fit) {
    const Stopping stopping = rough_stopping();
    const ScopedValue own_budget(monitor_.budget, Budget(stopping, 0));
    monitor_.steps_shown = StepsShown::none;
    const WarmStart<Scalar, N> cold;
    SolveLoop loop(model, stopping, cold);
    if (model.rebuild(Method::order) && method_.descend(loop) == Status::converged && !model.has_fault()) {
      fit.status = Status::converged;
      fit.parameters = model.x;
      // A loss that rejects outliers may have begun with a wider scale, and so with a higher cost.
      if (!settings_.loss.rejects) least_residual_norm_at_start_ = model.first_residual_norm * model.problem.unit();
    }
    return Work::discarded;
  }

  /// Solves on all the rows from the subsample's answer, and sets `is_confirmed_` if the result stands.
  Work solve_on_all_rows(Model& model, Fit<Scalar, N>& fit) {
    WarmStart<Scalar, N> warm_start;
    warm_start.last_step_limits = limits_near_minimum;
    model.problem.expect_minimum_nearby();
    SolveLoop loop(model, settings_.stopping, warm_start);
    if (!model.rebuild(Method::order) || !model.gauss_newton.has_full_rank()) return Work::discarded;
    // The move from the caller's start counts as the first iteration.
    ++monitor_.budget.iterations;
    monitor_.report([&] { return model.state(); });

    std::optional<Status> status = monitor_.is_interrupted() ? std::nullopt : loop.convergence.judge();
    const bool is_beside_minimum = status || confirm(loop, status);
    if (!is_beside_minimum && monitor_.allows_step()) return discard(model);
    fit.status = is_beside_minimum ? descend_and_check(method_, loop, fit, status) : monitor_.status();
    // A fit that was cut short stands too, since there is nothing left with which to begin again.
    is_confirmed_ = (fit.converged() || !monitor_.allows_step()) && !model.has_fault() && !is_above_start(model);
    if (!is_confirmed_) return discard(model);
    conclude(loop, true, fit);
    return Work::concluded;
  }

  /// Takes the first undamped steps, and says whether they behave as they would beside a minimum. They do not where the
  /// subsample left a parameter loose enough to be led astray by its noise. `status` is that of the last point.
  bool confirm(SolveLoop<Model>& loop, std::optional<Status>& status) {
    Model& model = loop.model;
    for (int k = 0; k < confirming_steps && !status; ++k) {
      if (!monitor_.allows_step()) return false;
      const Scalar decrement = model.gauss_newton.decrement;
      const bool has_fallen = model.try_step(model.gauss_newton.feasible_step(model.x, model.box)).cost_change < 0;
      if (!has_fallen || !model.accept()) return loop.convergence.is_gauss_newton_step_noise();
      if (!loop.finish_iteration()) return false;
      status = loop.convergence.judge();
      if (model.gauss_newton.decrement > decrement / least_fall ||
          loop.convergence.jacobian_change() > most_jacobian_change)
        return status || loop.convergence.is_gauss_newton_step_noise();
    }
    return true;
  }

  /// Gives up the warm start. Its lowest point is kept, in case the fit from the caller's start is cut short above it.
  Work discard(const Model& model) {
    // A loss that rejects outliers changes its scale on the way, so its costs cannot be compared.
    if (!settings_.loss.rejects)
      discarded_best_ = {model.best_cost * model.problem.unit() * model.problem.unit(), model.best_x};
    return Work::discarded;
  }

  /// Whether the caller's start is lower than the model's point. The subsample's rows alone often show that it is not.
  bool is_above_start(Model& model) const {
    if (model.residual_norm() * model.problem.unit() <= least_residual_norm_at_start_) return false;
    return model.problem.costs_less(start_.data(), model.cost);
  }

  const Vec& start_;
  const Settings<Scalar>& settings_;
  Monitor<Scalar> monitor_;
  Method method_;
  Scalar least_residual_norm_at_start_ = 0;  ///< a lower bound on sqrt(2 cost) there, from the subsample's rows
  bool is_confirmed_ = false;
  BestPoint<Scalar, N> discarded_best_{infinity<Scalar>, start_};
};

/// Fits data by Levenberg-Marquardt, with a warm start from a subsample where that pays and is safe.
///
/// `with_source(x, y, settings, use)` makes the source of any such data, and returns `use(source, &y, settings)`. Each
/// observation gives `rows_each` rows.
template <class WithSource, int Dimension, class Scalar, int N>
Fit<Scalar, N> fit_with_warm_start(WithSource with_source, const Predictors<Dimension>& x, const Series& y,
                                   const Vector<Scalar, N>& start, const Settings<Scalar>& settings,
                                   Index rows_each = 1) {
  const auto all = [&](SourceUser<Scalar, N> use) { return with_source(x, y, settings, use); };
  const Series* noise = settings.noise.values;
  const bool sizes_agree = x.size() == y.size() && (noise == nullptr || noise->size() == y.size());
  const bool needs_all_rows = settings.noise.kind == NoiseKind::correlated || (settings.loss && !settings.loss.scale);
  const Index stride = sizes_agree && !needs_all_rows ? subsample_stride(rows_each * y.size(), start.size()) : 1;
  if (stride == 1) {
    return all([&](Source<Scalar>& source, const Series* observed, const Settings<Scalar>& amended) {
      return solve_source<LeastSquaresProblem<Scalar>>(LevenbergMarquardt<Scalar>(), source, observed, start, amended);
    });
  }
  const auto subsample = [&](SourceUser<Scalar, N> use) {
    Predictors<Dimension> few_x = x;
    for (Series& column : few_x.columns) column = column.every(stride);
    const Series few_noise = noise != nullptr ? noise->every(stride) : Series();
    Settings<Scalar> few_settings = settings;
    if (noise != nullptr) few_settings.noise.values = &few_noise;
    return with_source(few_x, y.every(stride), few_settings, use);
  };
  return SubsampleFit<Scalar, N>(start, settings).solve(all, subsample);
}

}  // namespace residua::detail
