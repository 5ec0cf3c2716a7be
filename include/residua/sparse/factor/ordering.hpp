#pragma once

// Fill-reducing orderings of the blocks for a sparse Cholesky factorisation.

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <limits>
#include <utility>

#include "residua/sparse/factor/elimination.hpp"

#ifdef RESIDUA_HAS_CHOLMOD
#include <cholmod.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>

// There is one rand() in a process, so this is outside the namespace of the build, and all units share its mutex.
namespace residua::process_wide {

/// Lends rand() to METIS, which seeds it and draws from it for each separator, and afterwards restores the caller's
/// sequence. Solves on several threads take turns, so that each sees the same numbers and finds the same ordering.
class BorrowedRand {
 public:
  BorrowedRand(const BorrowedRand&) = delete;
  BorrowedRand& operator=(const BorrowedRand&) = delete;

#ifdef __GLIBC__
  // In glibc rand() is random(), whose state can be exchanged.
  BorrowedRand() : callers_state_(initstate(1, own_state, sizeof(own_state))) {}
  ~BorrowedRand() { setstate(callers_state_); }
#else
  // Other C libraries hide the state. The caller's numbers then go on from a seed that was drawn from them, so that
  // they still depend on the caller's seed and do not repeat after each solve.
  BorrowedRand() : next_seed_(static_cast<unsigned>(std::rand())) {}
  ~BorrowedRand() { std::srand(next_seed_); }
#endif

 private:
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock_{mutex};
#ifdef __GLIBC__
  /// The size of the state selects the generator. This is glibc's default, so METIS finds its usual separators.
  static constexpr std::size_t usual_state_bytes = 128;
  alignas(std::int32_t) static inline char own_state[usual_state_bytes];
  char* callers_state_;
#else
  unsigned next_seed_;
#endif
};

}  // namespace residua::process_wide
#endif

namespace residua::detail {

/// Eigen's approximate minimum degree ordering (AMD). It is a template so that only its users compile it.
template <class Integer>
List<int> minimum_degree_order(const BlockPattern& pattern) {
  const int count = pattern.count();
  Eigen::SparseMatrix<signed char, Eigen::ColMajor, Integer> graph(count, count);
  graph.resizeNonZeros(pattern.rows.items.count());
  std::copy(pattern.rows.starts.begin(), pattern.rows.starts.end(), graph.outerIndexPtr());
  std::copy(pattern.rows.items.begin(), pattern.rows.items.end(), graph.innerIndexPtr());
  std::fill_n(graph.valuePtr(), pattern.rows.items.count(), 1);
  Eigen::PermutationMatrix<dynamic, dynamic, Integer> permutation;
  if (count > 0) Eigen::AMDOrdering<Integer>()(graph.template selfadjointView<Eigen::Lower>(), permutation);
  List<int> order(count);
  for (int k = 0; k < count; ++k) order[k] = static_cast<int>(permutation.indices()[k]);
  return order;
}

/// CHOLMOD's nested dissection ordering. It is empty without CHOLMOD, or if CHOLMOD fails.
inline List<int> dissection_order([[maybe_unused]] const BlockPattern& pattern) {
  List<int> order;
#ifdef RESIDUA_HAS_CHOLMOD
  // CHOLMOD counts in int here, and its work arrays are several times as long as the pattern.
  constexpr int most_blocks = std::numeric_limits<int>::max() / 8;
  if (pattern.rows.items.count() > most_blocks) return order;
  cholmod_common common;
  cholmod_start(&common);
  common.print = 0;
  const auto count = static_cast<std::size_t>(pattern.count());
  cholmod_sparse* graph =
      cholmod_allocate_sparse(count, count, pattern.rows.items.size(), 1, 1, -1, CHOLMOD_PATTERN, &common);
  if (graph != nullptr) {
    std::copy(pattern.rows.starts.begin(), pattern.rows.starts.end(), static_cast<int*>(graph->p));
    std::copy(pattern.rows.items.begin(), pattern.rows.items.end(), static_cast<int*>(graph->i));
    common.nmethods = 1;
    common.method[0].ordering = CHOLMOD_NESDIS;
    common.supernodal = CHOLMOD_SIMPLICIAL;
    const process_wide::BorrowedRand for_metis;
    cholmod_factor* factor = cholmod_analyze(graph, &common);
    if (factor != nullptr) order.assign(static_cast<int*>(factor->Perm), static_cast<int*>(factor->Perm) + count);
    cholmod_free_factor(&factor, &common);
    cholmod_free_sparse(&graph, &common);
  }
  cholmod_finish(&common);
#endif
  return order;
}

/// Chooses the ordering for a factor of at most `most_entries` numbers. That is minimum degree, or nested dissection
/// where it needs less work and the factorisation is costly enough to pay for trying it.
template <class Integer = Index>
Elimination plan_elimination(const BlockPattern& pattern, double most_entries) {
  Elimination best(pattern, minimum_degree_order<Integer>(pattern), most_entries);
  // Finding a dissection takes about as long as this many multiplications for each block of the matrix.
  constexpr double work_of_dissection = 5000;
  if (!best.fits || best.work > work_of_dissection * static_cast<double>(pattern.rows.items.count())) {
    if (List<int> order = dissection_order(pattern); !order.empty()) {
      Elimination other(pattern, std::move(order), most_entries);
      if (other.fits && (!best.fits || other.work < best.work)) best = std::move(other);
    }
  }
  if (best.fits) best = Elimination(pattern, best.postorder(), most_entries);
  return best;
}

}  // namespace residua::detail
