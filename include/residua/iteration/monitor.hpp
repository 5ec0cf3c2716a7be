#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/iteration/step_rules.hpp"
#include "residua/problem/problem.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// The iterations and evaluations that a call has spent, and their limits.
struct Budget {
  Budget(const Stopping& stopping, int default_iterations)
      : most_iterations(stopping.max_iterations.value_or(default_iterations)),
        most_evaluations(stopping.max_evaluations.value_or(evaluations_for(most_iterations))) {}

  int iterations = 0;
  int evaluations = 0;
  int most_iterations;
  int most_evaluations;

  /// Counts a step that is taken whatever the budget, because it only completes a solve that has converged.
  void count_final_step() { iterations = std::min(iterations + 1, most_iterations); }

  [[nodiscard]] bool allows_step() const { return iterations < most_iterations && evaluations < most_evaluations; }

 private:
  /// The default leaves room for line searches, so that the limit on iterations is normally the one that binds.
  static int evaluations_for(long long steps) {
    return static_cast<int>(std::min(100 + 20 * steps, std::numeric_limits<int>::max() / 2LL));
  }
};

/// Which accepted steps the callback is shown.
enum class StepsShown {
  all,
  lower,  ///< only those that lead lower than any shown so far, for an attempt that has yet to beat another
  none,   ///< for steps on other data than the caller's, which are not counted either
};

/// All that can end a solve from outside: the budget, the time limit and the callback. One monitor serves a whole call.
///
/// It only ever says whether to go on. No solver takes another step because it is watched or limited.
template <class Scalar>
class Monitor {
 public:
  Monitor(const Settings<Scalar>& settings, int default_iterations)
      : budget(settings.stopping, default_iterations),
        settings_(settings),
        is_watched_(settings.callback || settings.deadline || settings.merge_polls) {}

  Budget budget;
  StepsShown steps_shown = StepsShown::all;
  /// Drops all that is remembered of the user's model. It follows the callback, which may have changed its constants.
  FunctionRef<void()> reload_model;

  /// Whether there is a callback or a time limit, here or in another process. Without one, reports and polls do
  /// nothing.
  [[nodiscard]] bool is_watched() const { return is_watched_; }
  /// Whether the callback or the time limit has ended the solve.
  [[nodiscard]] bool is_interrupted() const { return last_poll_ >= PollResult::time_is_up; }
  /// Whether a check of the ending was cut short, by those or by the limit on evaluations.
  [[nodiscard]] bool has_refused_probe() const { return is_exhausted_ || is_interrupted(); }
  /// Whether it was the callback that interrupted the solve.
  [[nodiscard]] bool is_stopped() const { return last_poll_ == PollResult::callback_stopped; }
  [[nodiscard]] bool allows_step() const { return budget.allows_step() && !is_interrupted(); }

  /// The status of a solve that is not allowed another step, and its cause where that is not the usual one.
  [[nodiscard]] Status status() const { return is_stopped() ? Status::stopped : Status::out_of_budget; }
  [[nodiscard]] Cause cause() const { return last_poll_ == PollResult::time_is_up ? time_limit_cause() : Cause(); }

  /// Shows the callback a new point, which `state()` gives as an Iteration. False if the solve is to stop.
  template <class State>
  bool report(State state) {
    return !is_watched_ || report_state(state());
  }

  /// The same for the start, unless an earlier stage of the call has shown it.
  template <class State>
  bool report_start(State state) {
    return has_reported_ ? !is_interrupted() : report(state);
  }

  /// The same for the result, unless that is the point that the callback saw last.
  template <class State>
  bool report_result(State state) {
    if (!is_watched_ || is_interrupted()) return !is_interrupted();
    const Iteration<Scalar> result = state();
    const bool is_new = settings_.callback && (!has_reported_ || result.parameters != shown_parameters_);
    return decide(is_new ? call_back(result) : PollResult::nothing);
  }

  /// Offers the chance to stop during work that leads to no new point. False if the solve is to stop.
  bool poll() { return !is_watched_ || poll_watchers(); }

  /// The same before an evaluation that a check of the ending makes, which the budget must allow too.
  bool allows_probe() {
    is_exhausted_ = budget.evaluations >= budget.most_evaluations;
    return !is_exhausted_ && poll();
  }

  /// Whether a callback has run, in this process or another of the solve, since this was last asked.
  bool has_callback_run() { return std::exchange(has_callback_run_, false); }

 private:
  /// The callback is called again after this many polls or this many seconds without a call. An ordinary line search or
  /// run of rejected steps is shorter, so most solves show each point once, yet none keeps its caller waiting.
  static constexpr int most_silent_polls = 20;
  static constexpr double most_silent_seconds = 0.1;

  RESIDUA_OUTLINE bool report_state(const Iteration<Scalar>& state) {
    if (is_interrupted()) return false;
    const bool is_hidden =
        steps_shown == StepsShown::none || (steps_shown == StepsShown::lower && !(state.cost < shown_.cost));
    if (is_hidden) return poll_watchers();
    has_reported_ = true;
    shown_.cost = state.cost;
    if (!settings_.callback) return decide(PollResult::nothing);
    shown_ = {state.iteration, state.evaluations, state.cost, state.gradient_norm, state.step_norm};
    shown_parameters_ = state.parameters;
    return decide(call_back(state));
  }

  RESIDUA_OUTLINE bool poll_watchers() {
    if (is_interrupted()) return false;
    const bool is_due = settings_.callback && has_reported_ && (--polls_left_ == 0 || next_call_.has_passed());
    if (!is_due) return decide(PollResult::nothing);
    if (steps_shown != StepsShown::none) {
      shown_.iteration = budget.iterations;
      shown_.evaluations = budget.evaluations;
    }
    return decide(call_back({shown_.iteration,
                             shown_.evaluations,
                             shown_.cost,
                             shown_.gradient_norm,
                             shown_.step_norm,
                             {shown_parameters_.data(), shown_parameters_.size()},
                             true}));
  }

  PollResult call_back(const Iteration<Scalar>& state) {
    const bool goes_on = settings_.callback(state);
    if (reload_model) reload_model();
    polls_left_ = most_silent_polls;
    next_call_ = Deadline(most_silent_seconds);
    return goes_on ? PollResult::callback_ran : PollResult::callback_stopped;
  }

  /// Combines what the callback did with the time limit, and with the polls of any other processes.
  bool decide(PollResult result) {
    if (settings_.deadline.has_passed()) result = std::max(result, PollResult::time_is_up);
    last_poll_ = settings_.merge_polls ? settings_.merge_polls(result) : result;
    has_callback_run_ = has_callback_run_ || last_poll_ == PollResult::callback_ran;
    return !is_interrupted();
  }

  /// The numbers of the Iteration that was last shown.
  struct Shown {
    int iteration = 0;
    int evaluations = 0;
    Scalar cost = infinity<Scalar>;
    Scalar gradient_norm = 0;
    Scalar step_norm = 0;
  };

  const Settings<Scalar>& settings_;
  bool is_watched_;
  PollResult last_poll_ = PollResult::nothing;
  Shown shown_;
  Vector<Scalar> shown_parameters_;
  bool is_exhausted_ = false;
  bool has_reported_ = false;
  bool has_callback_run_ = false;
  int polls_left_ = most_silent_polls;
  Deadline next_call_;
};

/// Whether a callback has changed the user's model since `cost` was found at p. The cost is evaluated again, and a
/// change shows in the first half of its digits.
template <Problem P, class Scalar>
bool is_cost_outdated(P& problem, Monitor<Scalar>& monitor, const Scalar* p, Scalar cost, Scalar cost_noise) {
  if (!monitor.has_callback_run()) return false;
  const Scalar rounding = sqrt_epsilon<Scalar> * std::abs(cost) + cost_noise_margin * cost_noise;
  const Scalar again = problem.cost(p, Linearisation::none);
  if (std::abs(again - cost) <= rounding) return false;
  // A model that cancels internally may round otherwise when it is differentiated, and one may even have random errors.
  // A third evaluation shows by how much. The margin is wide, so that such a difference is hardly ever exceeded by
  // chance.
  constexpr Scalar scatter_margin = 1024;
  monitor.reload_model();
  const Scalar scatter = std::abs(problem.cost_as_differentiated(p) - again);
  return !(std::abs(again - cost) <= rounding + scatter_margin * scatter);
}

}  // namespace residua::detail
