#pragma once

// Loops whose tasks are shared among threads. This is the only place that uses OpenMP, and without it they are plain
// loops.

#include <algorithm>

#include "residua/core/types.hpp"

#ifdef _OPENMP
#include <omp.h>

#include <atomic>
#include <exception>
#include <optional>
#endif

namespace residua::detail {

/// How many threads a loop of `tasks` asks for, where the caller allows `threads`.
constexpr int threads_for([[maybe_unused]] int threads, [[maybe_unused]] Index tasks) {
#ifdef _OPENMP
  return static_cast<int>(std::max<Index>(std::min<Index>(threads, tasks), 1));
#else
  return 1;
#endif
}

/// Whether the current task of a loop with these `threads` and `tasks` is running on the thread that began the loop.
inline bool is_calling_thread([[maybe_unused]] int threads, [[maybe_unused]] Index tasks) {
#ifdef _OPENMP
  // A loop on one thread opens no parallel region, so the thread's number would be that in a region of the caller's.
  return threads_for(threads, tasks) == 1 || omp_get_thread_num() == 0;
#else
  return true;
#endif
}

#ifdef _OPENMP

/// Carries an exception out of an OpenMP construct, where it would end the program. Of several it keeps that of the
/// lowest task, which is the one that a plain loop would have met.
class FirstException {
 public:
  /// Calls `step()` as part of a task, unless that task or a lower one has thrown. Lower tasks still run, since one of
  /// them may throw as well.
  template <class Step>
  void run(Index task, const Step& step) {
    if (task >= failed_task_.load(std::memory_order_relaxed)) return;
#ifdef RESIDUA_HAS_EXCEPTIONS
    try {
      step();
    } catch (...) {
      keep_current(task);
    }
#else
    step();
#endif
  }

  /// Throws the exception that was kept, if any. It is called once the construct has ended.
  void rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  void keep_current(Index task) {
#pragma omp critical(residua_exception)
    if (task < failed_task_) {
      failed_task_ = task;
      exception_ = std::current_exception();
    }
  }

  std::atomic<Index> failed_task_ = std::numeric_limits<Index>::max();
  std::exception_ptr exception_;
};

/// Calls `loop(run)` on each of up to `threads` threads, and returns how many ran. `run(k, step)` calls
/// `step(k, scratch)` with that thread's scratch and throws nothing, so every thread reaches the end of its loop.
template <class MakeScratch, class Loop>
RESIDUA_OUTLINE int on_threads(int threads, const MakeScratch& make_scratch, const Loop& loop) {
  // This wrapper lets std::optional hold a scratch that cannot be moved.
  struct Holder {
    explicit Holder(const MakeScratch& make) : scratch(make()) {}
    decltype(make_scratch()) scratch;
  };
  constexpr Index before_all_tasks = -1;
  FirstException exception;
  int threads_used = 1;
#pragma omp parallel num_threads(threads)
  {
    if (omp_get_thread_num() == 0) threads_used = omp_get_num_threads();
    std::optional<Holder> own;
    exception.run(before_all_tasks, [&] { own.emplace(make_scratch); });
    loop([&](Index k, const auto& step) { exception.run(k, [&] { step(k, own->scratch); }); });
  }
  exception.rethrow();
  return threads_used;
}

// The two loops are not written in the lambdas that call them, where Clang 14 crashes on a schedule with a variable.

/// Runs this thread's part of a loop whose merges come in the order of the tasks.
template <class Run, class Work, class Merge>
void take_tasks_in_order(Index count, const Run& run, const Work& work, const Merge& merge) {
#pragma omp for ordered schedule(static, 1)
  for (Index k = 0; k < count; ++k) {
    run(k, work);
#pragma omp ordered
    run(k, merge);
  }
}

/// Runs this thread's part of a loop in which a thread takes the next chunk of tasks as soon as it is free.
template <class Run, class Work>
void take_tasks_when_free(Index count, const Run& run, const Work& work) {
  // With this many chunks each, the threads end within about 1% of each other, and seldom contend for the next tasks.
  constexpr Index chunks_per_thread = 128;
  const Index tasks_per_chunk = 1 + count / (chunks_per_thread * omp_get_num_threads());
#pragma omp for schedule(dynamic, tasks_per_chunk)
  for (Index k = 0; k < count; ++k) run(k, work);
}

#endif

/// Calls `work(k, scratch)` and then `merge(k, scratch)` for each k below `count`. The work is shared among threads,
/// each with a scratch from `make_scratch()`. The merges come in order, so that no sum depends on the thread count.
/// Returns how many threads ran. An exception reaches the caller as it would from a plain loop.
template <class MakeScratch, class Work, class Merge>
int parallel_for_ordered([[maybe_unused]] int threads, Index count, MakeScratch make_scratch, Work work, Merge merge) {
#ifdef _OPENMP
  if (const int wanted = threads_for(threads, count); wanted > 1) {
    return on_threads(wanted, make_scratch, [&](const auto& run) { take_tasks_in_order(count, run, work, merge); });
  }
#endif
  auto scratch = make_scratch();
  for (Index k = 0; k < count; ++k) {
    work(k, scratch);
    merge(k, scratch);
  }
  return 1;
}

/// Like `parallel_for_ordered`, for work that leaves nothing to merge, so that the tasks may end in any order.
template <class MakeScratch, class Work>
int parallel_for([[maybe_unused]] int threads, Index count, MakeScratch make_scratch, Work work) {
#ifdef _OPENMP
  if (const int wanted = threads_for(threads, count); wanted > 1) {
    return on_threads(wanted, make_scratch, [&](const auto& run) { take_tasks_when_free(count, run, work); });
  }
#endif
  auto scratch = make_scratch();
  for (Index k = 0; k < count; ++k) work(k, scratch);
  return 1;
}

/// Calls `work(k)` for each k below `count`, on up to `threads` threads. Returns how many ran.
template <class Work>
int parallel_for(int threads, Index count, Work work) {
  struct NoScratch {};
  return parallel_for(threads, count, [] { return NoScratch(); }, [&](Index k, NoScratch /*unused*/) { work(k); });
}

/// Calls `step()` in a critical section, for a short change to data that the tasks of a loop share.
template <class Step>
void one_at_a_time(const Step& step) {
#ifdef _OPENMP
  FirstException exception;
#pragma omp critical(residua_step)
  exception.run(0, step);
  exception.rethrow();
#else
  step();
#endif
}

}  // namespace residua::detail
