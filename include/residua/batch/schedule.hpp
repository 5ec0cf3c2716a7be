#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "residua/batch/curves.hpp"
#include "residua/batch/result.hpp"
#include "residua/core/parallel.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Divides the curves of a batch into tasks for parallel_for, reports progress, and records the curves that are fitted
/// one at a time. The tasks do not depend on the number of threads, so neither do the bits of the results.
template <class Scalar, int N>
class Schedule {
 public:
  Schedule(const Curves<Scalar, N>& curves, BatchFit<Scalar, N>& fits) : curves_(curves), fits_(fits) {}

  /// Calls `solve(first, end)` for each range of `curves_per_task` curves, unless the batch has been cancelled or
  /// its time is up.
  void run(Index curves_per_task, FunctionRef<void(Index, Index)> solve) {
    const Index count = curves_.count();
    const Index tasks = (count + curves_per_task - 1) / curves_per_task;
    const int threads = curves_.settings.threads;
    fits_.threads = parallel_for(threads, tasks, [&](Index task) {
      const Index first = task * curves_per_task;
      const Index end = std::min(first + curves_per_task, count);
      if (cancelled_ || curves_.settings.deadline.has_passed()) {
        const Status status = cancelled_ ? Status::stopped : Status::out_of_budget;
        for (Index k = first; k < end; ++k) fits_.leave(k, status);
        return;
      }
      solve(first, end);
      const Index done = done_ += end - first;
      // The report that all are done comes after the loop, since another thread may finish last.
      const bool reports = curves_.progress && done < count && is_calling_thread(threads, tasks);
      if (reports && !curves_.progress(done, count)) cancelled_ = true;
    });
    if (curves_.progress && !cancelled_ && done_ == count) curves_.progress(count, count);
  }

  /// Fits curve k alone, by calling `fit(y, start, settings)` with its own noise and bounds, and records the result.
  void fit_alone(Index k,
                 FunctionRef<Fit<Scalar, N>(const Series&, const Vector<Scalar, N>&, const Settings<Scalar>&)> fit) {
    Settings<Scalar> settings = curves_.settings;
    Series noise_values;
    settings.noise = curves_.noise_of(k, noise_values);
    settings.threads = 1;  // the threads are busy with other curves
    std::optional<Bounds> bounds;
    if (curves_.bounds != nullptr) settings.bounds = &bounds.emplace(curves_.bounds_of(k));
    record(k, fit(curves_.y.column(k), curves_.column_of(curves_.starts, k), settings));
  }

 private:
  void record(Index k, const Fit<Scalar, N>& fit) {
    fits_.leave(k, fit.status);
    for (Index j = 0; fit.status != Status::invalid_input && j < curves_.size(); ++j) {
      fits_.parameters(j, k) = fit.parameters[j];
      fits_.errors(j, k) = fit.standard_error(j);
    }
    fits_.chi_square[k] = fit.chi_square;
    fits_.degrees_of_freedom[k] = fit.degrees_of_freedom;
    fits_.iterations[k] = fit.iterations;
    one_at_a_time([&] {
      ++fits_.refitted;
      if (fit.cause) fits_.causes.emplace(k, fit.cause);
    });
  }

  const Curves<Scalar, N>& curves_;
  BatchFit<Scalar, N>& fits_;
  std::atomic<Index> done_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace residua::detail
