#pragma once

// The one loop. A *path* turns a size into a step: `prepare(model)` is called once at each point and returns the size
// that it suggests, and `step(model, size)` for each size that the *control* tries.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "residua/iteration/convergence.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// A point that another walk has reached, and its trust region there. The radius is 0 where there is none.
template <class Scalar, int N>
struct WarmStart {
  Vector<Scalar, N> x;
  Vector<Scalar, N> diagonal;
  Scalar radius = 0;
  Scalar first_cost = 0;
  Vector<Scalar, N> best_x;  ///< the lowest point that it accepted, which may lie beyond x
  Scalar best_cost = infinity<Scalar>;
};

/// A solve in progress: its model, its judge, and its account of iterations with the caller.
template <class Model, class Judge = Convergence<Model>>
class SolveLoop {
  using Scalar = typename Model::Scalar;

 public:
  SolveLoop(Model& its_model, const Settings<Scalar>& settings, int default_iterations)
      : model(its_model),
        convergence(its_model, settings.stopping),
        callback_(settings.callback),
        most_iterations_(settings.stopping.max_iterations.value_or(default_iterations)),
        most_evaluations_(settings.stopping.max_evaluations.value_or(static_cast<int>(
            std::min(100 + 20 * static_cast<long long>(most_iterations_), std::numeric_limits<int>::max() / 2LL)))) {}

  Model& model;
  Judge convergence;
  int iterations = 0;
  int kept_back = 0;  ///< iterations that are saved for a second attempt
  bool is_second_attempt = false;
  const WarmStart<Scalar, Model::Vec::SizeAtCompileTime>* warm_start = nullptr;  ///< for the first descent alone

  [[nodiscard]] bool has_budget() const {
    return iterations + kept_back < most_iterations_ && model.evaluations < most_evaluations_;
  }

  /// Tells the caller of the current point. False if the caller wants to stop.
  bool report() { return !callback_ || call_back(); }

  /// Whether the callback has changed the user's model since the cost at the current point was evaluated.
  bool has_model_changed() { return std::exchange(has_called_back_, false) && model.is_cost_stale(); }

  /// Begins afresh, after the problem or the point has changed by other means than a step.
  bool restart() {
    convergence.restart();
    if constexpr (Model::is_squares) model.problem.forget();
    return model.rebuild(model.order);
  }

  /// Steps until there is a verdict. Nothing, where the cost has left the range of its unit.
  template <class Path, class Control>
  std::optional<Status> descend(Path& path, Control control) {
    while (true) {
      if (const std::optional<Status> verdict = convergence.judge()) return verdict;
      control.begin(model, path.prepare(model));
      while (true) {
        if (model.has_fault()) return Status::invalid_input;
        if (!has_budget()) return Status::out_of_budget;
        const Trial<Scalar> trial = model.try_step(path.step(model, control.size()));
        // A step to where the derivatives fail is judged again, as one that failed.
        if (control.accepts(model, trial) && (model.accept() || control.accepts(model, Trial<Scalar>()))) break;
        if (trial.vanished || !(control.size() > 0)) return Status::stalled;
        if (Control::retries_count) ++iterations;
      }
      ++iterations;
      if (!report()) return Status::stopped;
      if (model.needs_new_unit()) return std::nullopt;
    }
  }

 private:
  /// A second attempt has nothing to show until it has done better than the first.
  RESIDUA_OUTLINE bool call_back() {
    const bool goes_on = callback_(model.progress(iterations, is_second_attempt));
    has_called_back_ = true;
    model.refresh_source();
    return goes_on;
  }

  FunctionRef<bool(const Iteration<Scalar>&)> callback_;
  int most_iterations_;
  int most_evaluations_;
  bool has_called_back_ = false;
};

}  // namespace residua::detail
