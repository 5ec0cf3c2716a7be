#pragma once

// The one loop of all iterative solvers. A solver hands it two parts:
//
// - A *path* turns a size into a step: a ray along a direction, or the curve of damped steps by their length.
// - A *control* chooses the size, and accepts the step or tries again: a line search, or a trust region.

#include <concepts>
#include <optional>
#include <utility>

#include "residua/iteration/convergence.hpp"
#include "residua/iteration/warm_start.hpp"

namespace residua::detail {

// clang-format off
template <class P, class Model>
concept Path = requires(P& path, Model& model, typename Model::Scalar size) {
  // It is called once at each point, and suggests a size.
  { path.prepare(model) } -> std::same_as<typename Model::Scalar>;
  model.try_step(path.step(model, size));
};

template <class C, class Model>
concept Control = requires(C& control, Model& model, typename Model::Scalar size, Trial<typename Model::Scalar> trial) {
  // It is called once at each point, with the size that the path suggests.
  control.begin(model, size);
  // The size to try next. If it is not positive, the control has given up.
  { control.size() } -> std::same_as<typename Model::Scalar>;
  // Judges a step of that size, and sets the next size.
  { control.accepts(model, trial) } -> std::same_as<bool>;
  // Whether a rejected step counts as an iteration, as it does in a trust region.
  { C::counts_rejections } -> std::convertible_to<bool>;
};
// clang-format on

/// A solve in progress. `Model` is a LocalModel or a SparseModel, and `Test` its test of convergence.
template <class Model, class Test = ConvergenceTest<Model>>
class SolveLoop {
  using Scalar = typename Model::Scalar;

 public:
  using Start = WarmStart<Scalar, Model::Vec::SizeAtCompileTime>;

  SolveLoop(Model& its_model, const Stopping& stopping, const Start& its_warm_start)
      : model(its_model),
        monitor(its_model.monitor),
        convergence(its_model, stopping, its_warm_start.last_step_limits),
        warm_start(&its_warm_start),
        has_stepped(its_warm_start.has_stepped()) {}

  Model& model;
  Monitor<Scalar>& monitor;
  Test convergence;
  const Start* warm_start;  ///< a trust region takes it for its first descent, and leaves null
  bool has_stepped;
  bool is_second_attempt = false;

  /// Takes steps until the test of convergence or the monitor gives a status. Returns nothing where the model must be
  /// rebuilt before the solve can go on, because the cost has a new unit.
  template <Path<Model> ItsPath, Control<Model> ItsControl>
  std::optional<Status> descend(ItsPath&& path, ItsControl control) {
    while (true) {
      if (const std::optional<Status> status = convergence.judge()) return status;
      control.begin(model, path.prepare(model));
      if (const std::optional<Status> failure = take_step(path, control)) return failure;
      if (!finish_iteration()) return monitor.status();
      if (model.rescale_if_needed()) return std::nullopt;
    }
  }

  /// Counts an accepted step, and shows its end to the callback. False if the solve is to stop.
  bool finish_iteration() {
    count_iteration();
    return monitor.report([&] { return model.state(); });
  }

  /// The same for a step that only completes a solve that has converged.
  void finish_final_step() {
    monitor.budget.count_final_step();
    monitor.report([&] { return model.state(); });
  }

  /// Begins afresh, after the problem or the point has changed by other means than a step.
  bool restart() {
    convergence.restart();
    return model.rebuild(model.order);
  }

 private:
  /// Tries steps from the current point until one is accepted. Returns a status only if none can be.
  template <class ItsPath, class ItsControl>
  std::optional<Status> take_step(ItsPath& path, ItsControl& control) {
    while (true) {
      if (model.has_fault()) return Status::invalid_input;
      if (!monitor.allows_step()) return monitor.status();
      const Trial<Scalar> trial = model.try_step(path.step(model, control.size()));
      if (control.accepts(model, trial)) {
        if (model.accept()) return std::nullopt;
        // The derivatives fail at the end of the step, so the control treats it like one whose cost is not finite.
        control.accepts(model, Trial<Scalar>());
      }
      if (trial.has_vanished || !(control.size() > 0)) return Status::stalled;
      if (ItsControl::counts_rejections) count_iteration();
      monitor.poll();
    }
  }

  void count_iteration() {
    ++monitor.budget.iterations;
    has_stepped = true;
  }
};

}  // namespace residua::detail
