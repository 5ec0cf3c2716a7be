#pragma once

// The order in which a Cholesky factorisation takes the blocks, which decides how far the factor fills in.

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <numeric>
#include <utility>

#include "residua/sparse/factor/pattern.hpp"

#ifdef RESIDUA_HAS_CHOLMOD
#include <cholmod.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>

// There is one rand() in a process, so this is outside the namespace of the build, and all units share its mutex.
namespace residua::process_wide {

/// Lends rand() to METIS, which seeds it and draws from it for each separator, and then restores the caller's sequence.
/// Solves on several threads take turns, so that the numbers of each, and with them its ordering, are always the same.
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
  /// The size selects the generator. This is the usual one, so METIS finds the separators that it otherwise would.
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

/// What follows from eliminating the blocks in a given order. Apart from `position`, all is indexed by that order.
struct Elimination {
  /// The count stops once the factor has more than `most_entries` numbers.
  Elimination(const BlockPattern& pattern, List<int> its_order, double most_entries)
      : order(std::move(its_order)), position(order.count()), parent(order.count(), -1), below(order.count()) {
    const int count = pattern.count();
    for (int k = 0; k < count; ++k) position[order[k]] = k;
    earlier = Lists<int>(count, [&](auto add) {
      for (int j = 0; j < count; ++j) {
        for (const int i : pattern.rows[j].subspan(1))
          add(std::max(position[i], position[j]), std::min(position[i], position[j]));
      }
    });
    // Row i of the factor is the part of the tree that lies between i and its earlier neighbours.
    List<int> seen(count, -1);
    for (int i = 0; i < count && entries <= most_entries; ++i) {
      const int height = pattern.size(order[i]);
      seen[i] = i;
      entries += height * height;
      for (const int neighbour : earlier[i]) {
        for (int j = neighbour; seen[j] != i; j = parent[j]) {
          if (parent[j] < 0) parent[j] = i;
          seen[j] = i;
          below[j] += height;
          const double area = height * pattern.size(order[j]);
          entries += area;
          work += area * static_cast<double>(below[j]);
        }
      }
    }
    fits = entries <= most_entries;
  }

  /// An order with the same fill in which each subtree lies together, and a parent straight after its tallest child.
  [[nodiscard]] List<int> postorder() const {
    const auto count = static_cast<int>(order.count());
    List<int> span(count, 1), tallest(count, -1), end(count), result(count);
    for (int j = 0; j < count; ++j) {
      const int up = parent[j];
      if (up < 0) continue;
      span[up] += span[j];
      if (tallest[up] < 0 || below[j] >= below[tallest[up]]) tallest[up] = j;
    }
    // Parents come first here, and hand out places from the back.
    List<int> place(count);
    int free_end = count;
    for (int j = count - 1; j >= 0; --j) {
      const int up = parent[j];
      int& room = up < 0 ? free_end : end[up];
      const bool is_tallest = up >= 0 && tallest[up] == j;
      place[j] = (is_tallest ? place[up] : std::exchange(room, room - span[j])) - 1;
      end[j] = place[j] - (tallest[j] < 0 ? 0 : span[tallest[j]]);
      result[place[j]] = order[j];
    }
    return result;
  }

  List<int> order;
  List<int> position;  ///< of each block in the order
  Lists<int> earlier;  ///< neighbours in the matrix
  List<int> parent;    ///< in the elimination tree, or -1
  List<Index> below;   ///< the rows of the factor under each diagonal block
  double entries = 0;
  double work = 0;  ///< multiplications, roughly
  bool fits = false;
};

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

/// CHOLMOD's nested dissection. Empty where there is none to be had.
inline List<int> dissection_order([[maybe_unused]] const BlockPattern& pattern) {
  List<int> order;
#ifdef RESIDUA_HAS_CHOLMOD
  if (pattern.rows.items.count() > std::numeric_limits<int>::max() / 8) return order;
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

/// Minimum degree, or nested dissection where the factorisation is dear enough to pay for it and it does better.
template <class Integer = Index>
Elimination plan_elimination(const BlockPattern& pattern, double most_entries) {
  Elimination best(pattern, minimum_degree_order<Integer>(pattern), most_entries);
  constexpr double work_of_dissection = 5000;  // for each block of the matrix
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
