#pragma once

// The options that any solve may take: when to stop, how many threads, what to call the parameters, and callbacks.

#include <initializer_list>
#include <iomanip>
#include <optional>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "residua/core/status.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// When to stop. The defaults need no tuning. A limit that is not reached changes nothing, and one that is reached
/// ends the solve as Status::out_of_budget, at the best point so far.
struct Stopping {
  /// The most steps, including those that a trust region rejects. The default depends on the solver.
  std::optional<int> max_iterations = std::nullopt;
  /// The most points at which the cost is evaluated, whether accepted or not. The default is 100 + 20 max_iterations.
  std::optional<int> max_evaluations = std::nullopt;
  /// Least squares has converged when the Gauss-Newton step d has |J d| <= tolerance |r|. An objective has when
  /// Newton's step changes each parameter by at most this fraction. The default is 3e-8 in double and 2e-5 in float.
  std::optional<double> tolerance = std::nullopt;
  /// The textbook test |g| <= gradient_tolerance. It depends on units, so it is off by default.
  double gradient_tolerance = 0;
  /// The textbook test |d| <= step_tolerance, on the undamped step where the method has one. Also off by default.
  double step_tolerance = 0;
  /// The longest time that the call may take, in seconds of wall clock. It is checked between evaluations of the model,
  /// and a few more are needed to describe the result. By default there is no limit.
  std::optional<double> max_seconds = std::nullopt;

  /// Names the first field that is out of its range. It is empty if all are sound.
  [[nodiscard]] Cause fault() const {
    if (max_iterations.value_or(0) < 0) return {"Stopping::max_iterations is negative"};
    if (max_evaluations.value_or(1) < 1) return {"Stopping::max_evaluations must be at least 1"};
    if (!(tolerance.value_or(0) >= 0 && tolerance.value_or(0) < 1)) return {"Stopping::tolerance must be in [0, 1)"};
    if (!(gradient_tolerance >= 0)) return {"Stopping::gradient_tolerance is negative or NaN"};
    if (!(step_tolerance >= 0)) return {"Stopping::step_tolerance is negative or NaN"};
    if (!(max_seconds.value_or(0) >= 0)) return {"Stopping::max_seconds is negative or NaN"};
    return {};
  }
};

/// Shares the observations among up to `count` OpenMP threads. The result has the same bits for any count.
struct Threads {
  int count = 1;  ///< from 1 to 1024
};

/// Leaves out each observation whose x, y, sigma or weight is NaN, instead of refusing the data.
struct OmitMissing {};

/// What the report calls the parameters: one name for each, in their order.
struct Names {
  /// From a braced list of strings.
  Names(std::initializer_list<std::string> list) : names(list) {}
  /// From a list that was built at run time.
  explicit Names(std::vector<std::string> list) : names(std::move(list)) {}

  std::vector<std::string> names;  ///< one for each parameter
};

/// The state of a solve, as a callback sees it.
template <std::floating_point Scalar>
struct Iteration {
  int iteration;                                ///< 0 at the start
  int evaluations;                              ///< of the cost, so far
  Scalar cost;                                  ///< as in Result
  Scalar gradient_norm;                         ///< over the parameters that are free to move
  Scalar step_norm;                             ///< of the step that led here
  Eigen::Map<const Vector<Scalar>> parameters;  ///< valid during the call only
  bool is_repeat = false;  ///< the call shows the same point as the one before, and only offers the chance to stop
};

/// Calls `callback(const Iteration<Scalar>&)` at the start of a solve and after each accepted step. Steps from a warm
/// start, and those of a second attempt, are shown only if they reach a new lowest cost. Where calls would be far
/// apart, as during rejected steps and the final checks, the last one is repeated with `is_repeat` set.
///
/// A callback that returns false stops the solve. One that returns true or nothing leaves every bit of it unchanged.
template <class Callback>
struct OnIteration {
  /// Keeps a copy of the callback.
  explicit OnIteration(Callback function) : callback(std::move(function)) {}

  /// Calls the callback, and returns whether the solve is to go on.
  template <class Scalar>
  bool operator()(const Iteration<Scalar>& state) const {
    if constexpr (std::is_void_v<decltype(callback(state))>) {
      callback(state);
      return true;
    } else {
      return callback(state);
    }
  }

  mutable Callback callback;  ///< it may change its own state in a call
};

/// A callback that prints a table to `out`, with a row for the start and for each accepted step.
class PrintProgress {
 public:
  /// `out` must outlive the solve.
  explicit PrintProgress(std::ostream& out) : out_(&out) {}

  /// Prints one row, under a heading if it is the first. It never stops the solve.
  template <class Scalar>
  bool operator()(const Iteration<Scalar>& state) const {
    if (state.is_repeat) return true;
    std::ostringstream row;
    if (state.iteration == 0) row << "iteration  evaluations              cost    gradient        step\n";
    row << std::setw(9) << state.iteration << std::setw(13) << state.evaluations << std::scientific
        << std::setprecision(9) << std::setw(18) << state.cost << std::setprecision(3) << std::setw(12)
        << state.gradient_norm << std::setw(12) << state.step_norm << '\n';
    *out_ << row.str() << std::flush;
    return true;
  }

 private:
  std::ostream* out_;
};

}  // namespace residua
