#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "residua/sparse/group.hpp"

namespace residua::detail {

/// Numbers the blocks that a solve may move, which are called *nodes*. Those that the Schur complement eliminates come
/// first. A block that is held, or that no residual touches, has no node.
class Layout {
 public:
  template <class Scalar>
  explicit Layout(const Graph<Scalar>& graph) {
    List<List<Index>> degrees;
    for (const auto& array : graph.arrays) degrees.emplace_back(array.count);
    for (const auto& group : graph.groups) {
      for (const Choice& slot : group.choices) {
        const List<char>& is_held = graph.arrays[slot.shape.array].is_held;
        for (Index i = 0; i < group.count; ++i) degrees[slot.shape.array][slot[i]] += is_held[slot[i]] != 0 ? 0 : 1;
      }
    }
    List<Index> counts;
    for (const List<Index>& each : degrees) {
      counts.push_back(std::ranges::count_if(each, [](Index degree) { return degree > 0; }));
      nodes_.emplace_back(each.count(), -1);
    }
    const List<char> is_eliminated = choose_arrays(graph, counts);
    // A block in a great many residuals would make the complement dense, and is better left to the ordering.
    const Index total = std::accumulate(counts.begin(), counts.end(), Index{0});
    const auto most = static_cast<Index>(10 * std::sqrt(static_cast<double>(total)));
    for (const bool eliminates : {true, false}) {
      for (const auto& array : graph.arrays) {
        for (Index i = 0; i < array.count; ++i) {
          const Index degree = degrees[array.array][i];
          if (degree == 0 || (is_eliminated[array.array] != 0 && degree <= most) != eliminates) continue;
          nodes_[array.array][i] = static_cast<int>(sizes.count());
          sizes.push_back(array.dimension);
        }
      }
      if (eliminates) eliminated = static_cast<int>(sizes.count());
    }
  }

  /// -1 for a block that has none.
  [[nodiscard]] int node(int array, Index block) const { return nodes_[array][block]; }
  [[nodiscard]] int node(const Choice& slot, Index residual) const { return node(slot.shape.array, slot[residual]); }

  /// Calls `visit(array, block, node)` for each node.
  template <class Scalar, class Visit>
  void each_node(const Graph<Scalar>& graph, Visit visit) const {
    for (const auto& array : graph.arrays) {
      for (Index i = 0; i < array.count; ++i) {
        if (const int its_node = node(array.array, i); its_node >= 0) visit(array, i, its_node);
      }
    }
  }

  List<int> sizes;  ///< the dimension of each node
  int eliminated = 0;

 private:
  /// Takes the arrays of most blocks, as long as no residual couples two of those taken. Eliminating them first is
  /// only a good order where they far outnumber the rest.
  template <class Scalar>
  static List<char> choose_arrays(const Graph<Scalar>& graph, const List<Index>& counts) {
    List<Index> by_count(counts.count());
    std::iota(by_count.begin(), by_count.end(), 0);
    std::ranges::stable_sort(by_count, [&](Index a, Index b) { return counts[a] > counts[b]; });
    List<char> is_taken(counts.count());
    const auto couples = [&](const Group<Scalar>& group) {
      return std::ranges::count_if(group.choices, [&](const Choice& slot) { return is_taken[slot.shape.array]; }) > 1;
    };
    Index taken = 0, left = 0;
    for (const Index array : by_count) {
      is_taken[array] = 1;
      is_taken[array] = std::ranges::none_of(graph.groups, couples) ? 1 : 0;
      (is_taken[array] != 0 ? taken : left) += counts[array];
    }
    return taken >= 4 * left ? is_taken : List<char>(counts.count());
  }

  List<List<int>> nodes_;
};

}  // namespace residua::detail
