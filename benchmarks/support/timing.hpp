#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace bench {

/// Makes the compiler compute `value`, and assume that any memory has changed.
template <class Value>
void keep(const Value& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

/// Keeps freed memory in the process, so that a solver with a large workspace is not charged for page faults.
inline void retain_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
#endif
}

/// The mean time of `calls` consecutive calls, in seconds.
template <class Work>
double mean_seconds(Work&& work, int calls = 1) {
  const auto begin = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) keep(work());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count() / calls;
}

/// The least time of a call over about `budget` seconds: interference from the machine only ever adds time.
/// Short calls are timed in groups, so that reading the clock costs nothing.
template <class Work>
double best_seconds(Work&& work, double budget = 0.05) {
  double best = mean_seconds(work);
  const int calls = static_cast<int>(std::clamp(2e-4 / best, 1.0, 1e4));
  for (double spent = best; spent < budget;) {
    const double seconds = mean_seconds(work, calls);
    best = std::min(best, seconds);
    spent += seconds * calls;
  }
  return best;
}

/// For both sides of a ratio: the same, from at least three calls however long they take.
template <class Work>
double careful_seconds(Work&& work, double budget = 0.04) {
  return std::min({best_seconds(work, budget), mean_seconds(work), mean_seconds(work)});
}

}  // namespace bench
