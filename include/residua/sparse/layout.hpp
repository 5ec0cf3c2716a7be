#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "residua/sparse/group.hpp"

namespace residua::detail {

/// Orders and numbers the blocks that a solve may move, which are called *nodes*. Those that the Schur complement
/// eliminates come first. A block that is held, or that no residual touches, is not a node.
class Layout {
 public:
  template <class Scalar>
  explicit Layout(const Graph<Scalar>& graph) {
    const List<List<Index>> degrees = count_residuals(graph);
    List<Index> node_counts;
    for (const List<Index>& of_array : degrees) {
      node_counts.push_back(std::ranges::count_if(of_array, [](Index degree) { return degree > 0; }));
      nodes_.emplace_back(of_array.count(), -1);
    }
    const List<char> is_chosen = choose_arrays_to_eliminate(graph, node_counts);
    const Index most_degree = dense_degree(std::accumulate(node_counts.begin(), node_counts.end(), Index{0}));

    const auto number_nodes = [&](bool those_eliminated) {
      for (const auto& array : graph.arrays) {
        for (Index i = 0; i < array.count; ++i) {
          const Index degree = degrees[array.array][i];
          const bool is_eliminated = is_chosen[array.array] != 0 && degree <= most_degree;
          if (degree == 0 || is_eliminated != those_eliminated) continue;
          nodes_[array.array][i] = static_cast<int>(sizes.count());
          sizes.push_back(array.dimension);
        }
      }
    };
    number_nodes(true);
    eliminated = static_cast<int>(sizes.count());
    number_nodes(false);
  }

  /// The node of a block, or -1 if it is not one.
  [[nodiscard]] int node(int array, Index block) const { return nodes_[array][block]; }
  [[nodiscard]] int node(const BlockSelection& slot, Index residual) const {
    return node(slot.shape.array, slot[residual]);
  }

  /// Calls `visit(array, block, node)` for each node.
  template <class Scalar, class Visit>
  void each_node(const Graph<Scalar>& graph, Visit visit) const {
    for (const auto& array : graph.arrays) {
      for (Index i = 0; i < array.count; ++i) {
        if (const int its_node = node(array.array, i); its_node >= 0) visit(array, i, its_node);
      }
    }
  }

  List<int> sizes;     ///< the dimension of each node
  int eliminated = 0;  ///< how many of the first nodes the Schur complement eliminates

 private:
  /// For each block of each array, the number of residuals that depend on it, or zero if it is held.
  template <class Scalar>
  static List<List<Index>> count_residuals(const Graph<Scalar>& graph) {
    List<List<Index>> degrees;
    for (const auto& array : graph.arrays) degrees.emplace_back(array.count);
    for (const auto& group : graph.groups) {
      for (const BlockSelection& slot : group.selections) {
        const List<char>& is_held = graph.arrays[slot.shape.array].is_held;
        for (Index i = 0; i < group.count; ++i) degrees[slot.shape.array][slot[i]] += is_held[slot[i]] != 0 ? 0 : 1;
      }
    }
    return degrees;
  }

  /// Eliminating a block with more residuals than this would make the Schur complement dense, so such a block is left
  /// to the fill-reducing ordering. The limit is the one by which AMD calls a row dense.
  static Index dense_degree(Index nodes) { return static_cast<Index>(10 * std::sqrt(static_cast<double>(nodes))); }

  /// Chooses arrays greedily, those with the most nodes first, so that no residual couples two of their blocks.
  template <class Scalar>
  static List<char> choose_arrays_to_eliminate(const Graph<Scalar>& graph, const List<Index>& node_counts) {
    // Eliminating first is a good order only for blocks that far outnumber the rest, as points do cameras. Otherwise,
    // as with the landmarks of a long trajectory, it can fill in more than the fill-reducing ordering would.
    constexpr Index least_ratio = 4;
    List<Index> by_count(node_counts.count());
    std::iota(by_count.begin(), by_count.end(), 0);
    std::ranges::stable_sort(by_count, [&](Index a, Index b) { return node_counts[a] > node_counts[b]; });
    List<char> is_chosen(node_counts.count());
    const auto couples_two_chosen = [&](const ResidualGroup<Scalar>& group) {
      const auto is_of_chosen = [&](const BlockSelection& slot) { return is_chosen[slot.shape.array] != 0; };
      return std::ranges::count_if(group.selections, is_of_chosen) > 1;
    };
    Index chosen = 0, others = 0;
    for (const Index array : by_count) {
      is_chosen[array] = 1;
      if (std::ranges::any_of(graph.groups, couples_two_chosen)) is_chosen[array] = 0;
      (is_chosen[array] != 0 ? chosen : others) += node_counts[array];
    }
    return chosen >= least_ratio * others ? is_chosen : List<char>(node_counts.count());
  }

  List<List<int>> nodes_;  ///< by array and block
};

}  // namespace residua::detail
