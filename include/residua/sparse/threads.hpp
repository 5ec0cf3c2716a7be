#pragma once

#include <algorithm>

#include "residua/core/types.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace residua::detail {

/// Calls `work(k, scratch)` and then `merge(k, scratch)` for each k below `count`. The work is shared among threads,
/// each with a scratch from `make_scratch()`. The merges come in order, so that no sum depends on the thread count.
/// Returns how many threads ran.
template <class MakeScratch, class Work, class Merge>
int share_in_order([[maybe_unused]] int threads, Index count, MakeScratch make_scratch, Work work, Merge merge) {
  int used = 1;
#ifdef _OPENMP
  if (const int team = static_cast<int>(std::min<Index>(threads, count)); team > 1) {
#pragma omp parallel num_threads(team)
    {
      auto scratch = make_scratch();
      if (omp_get_thread_num() == 0) used = omp_get_num_threads();
#pragma omp for ordered schedule(static, 1)
      for (Index k = 0; k < count; ++k) {
        work(k, scratch);
#pragma omp ordered
        merge(k, scratch);
      }
    }
    return used;
  }
#endif
  auto scratch = make_scratch();
  for (Index k = 0; k < count; ++k) {
    work(k, scratch);
    merge(k, scratch);
  }
  return used;
}

/// The same for work that leaves nothing to merge.
template <class MakeScratch, class Work>
void share([[maybe_unused]] int threads, Index count, MakeScratch make_scratch, Work work) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads) if (threads > 1 && count > 1)
#endif
  {
    auto scratch = make_scratch();
#ifdef _OPENMP
#pragma omp for schedule(dynamic, 1 + count / 256)
#endif
    for (Index k = 0; k < count; ++k) work(k, scratch);
  }
}

}  // namespace residua::detail
