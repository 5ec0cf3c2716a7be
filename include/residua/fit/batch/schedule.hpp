#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "residua/fit/batch/curves.hpp"
#include "residua/fit/batch/result.hpp"
#include "residua/statistics/fit.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace residua::detail {

/// Deals the curves out to threads, and tells the caller how far they are. The shares do not depend on the number of
/// threads, so neither do any bits.
template <class Scalar, int N>
class Schedule {
 public:
  Schedule(const Curves<Scalar, N>& curves, BatchFit<Scalar, N>& fits) : curves_(curves), fits_(fits) {}

  /// Calls `solve(first, end)` for each run of `share` curves.
  void run(Index share, FunctionRef<void(Index, Index)> solve) {
    const Index count = curves_.count();
    const auto work = [&](bool is_caller) {
      for (Index first = 0; !cancelled_ && (first = next_.fetch_add(share)) < count;) {
        const Index end = std::min(first + share, count);
        solve(first, end);
        const Index done = done_ += end - first;
        if (is_caller && done < count && curves_.progress && !curves_.progress(done, count)) cancelled_ = true;
      }
    };
#ifdef _OPENMP
    if (const auto threads = std::min<Index>(curves_.settings.threads, (count + share - 1) / share); threads > 1) {
#pragma omp parallel num_threads(static_cast <int>(threads))
      {
        if (omp_get_thread_num() == 0) fits_.threads = omp_get_num_threads();
        work(omp_get_thread_num() == 0);
      }
    }
#endif
    work(true);
    for (Index k = done_; k < count; ++k) fits_.leave(k, Status::stopped);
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
#ifdef _OPENMP
#pragma omp critical(residua_batch)
#endif
    {
      ++fits_.refitted;
      if (fit.cause) fits_.causes.emplace(k, fit.cause);
    }
  }

  const Curves<Scalar, N>& curves_;
  BatchFit<Scalar, N>& fits_;
  std::atomic<Index> next_ = 0;
  std::atomic<Index> done_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace residua::detail
