#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "residua/batch/curves.hpp"
#include "residua/batch/result.hpp"
#include "residua/core/parallel.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Deals the curves out to threads, and tells the caller how far they are. The shares do not depend on the number of
/// threads, so neither do any bits.
template <class Scalar, int N>
class Schedule {
 public:
  Schedule(const Curves<Scalar, N>& curves, BatchFit<Scalar, N>& fits) : curves_(curves), fits_(fits) {}

  /// Calls `solve(first, end)` for each run of `share_size` curves.
  void run(Index share_size, FunctionRef<void(Index, Index)> solve) {
    const Index count = curves_.count();
    const Index shares = (count + share_size - 1) / share_size;
    const int threads = curves_.settings.threads;
    fits_.threads = parallel_for(threads, shares, [&](Index number) {
      const Index first = number * share_size;
      const Index end = std::min(first + share_size, count);
      if (cancelled_) {
        for (Index k = first; k < end; ++k) fits_.leave(k, Status::stopped);
        return;
      }
      solve(first, end);
      const Index done = done_ += end - first;
      const bool reports = curves_.progress && done < count && is_calling_thread(threads, shares);
      if (reports && !curves_.progress(done, count)) cancelled_ = true;
    });
    if (curves_.progress && !cancelled_) curves_.progress(count, count);
  }

  /// Calls `fit(y, start, settings)` as curve_fit would for curve k, and records the result.
  void fit_alone(Index k,
                 FunctionRef<Fit<Scalar, N>(const Series&, const Vector<Scalar, N>&, const Settings<Scalar>&)> fit) {
    Settings<Scalar> settings = curves_.settings;
    Series noise;
    settings.noise = curves_.noise_of(k, noise);
    settings.threads = 1;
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
