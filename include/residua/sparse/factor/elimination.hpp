#pragma once

#include <algorithm>
#include <utility>

#include "residua/sparse/factor/pattern.hpp"

namespace residua::detail {

/// The symbolic analysis of a Cholesky factorisation that eliminates the blocks in a given order: its elimination tree,
/// its column counts and its cost. All lists but `position` are indexed by the place in that order.
struct Elimination {
  /// The analysis stops early, with `fits` false, once the factor has more than `most_entries` numbers.
  Elimination(const BlockPattern& pattern, List<int> its_order, double most_entries)
      : order(std::move(its_order)), position(order.count()), parent(order.count(), -1), rows_below(order.count()) {
    const int count = pattern.count();
    for (int k = 0; k < count; ++k) position[order[k]] = k;
    earlier_neighbours = Lists<int>(count, [&](auto add) {
      for (int j = 0; j < count; ++j) {
        for (const int i : pattern.rows[j].subspan(1))
          add(std::max(position[i], position[j]), std::min(position[i], position[j]));
      }
    });
    // Row i of the factor has a block in each column on the paths up the tree from its earlier neighbours to i.
    List<int> seen(count, -1);
    for (int i = 0; i < count && entries <= most_entries; ++i) {
      const int height = pattern.size(order[i]);
      seen[i] = i;
      entries += height * height;
      for (const int neighbour : earlier_neighbours[i]) {
        for (int j = neighbour; seen[j] != i; j = parent[j]) {
          if (parent[j] < 0) parent[j] = i;
          seen[j] = i;
          rows_below[j] += height;
          const double area = height * pattern.size(order[j]);
          entries += area;
          work += area * static_cast<double>(rows_below[j]);
        }
      }
    }
    fits = entries <= most_entries;
  }

  /// A postorder of the elimination tree, which has the same fill. Each subtree is contiguous in it, and each parent
  /// comes straight after its child with the most rows, so that the two can join in a supernode.
  [[nodiscard]] List<int> postorder() const {
    const auto count = static_cast<int>(order.count());
    List<int> subtree_size(count, 1), tallest_child(count, -1);
    for (int j = 0; j < count; ++j) {
      const int up = parent[j];
      if (up < 0) continue;
      subtree_size[up] += subtree_size[j];
      if (tallest_child[up] < 0 || rows_below[j] >= rows_below[tallest_child[up]]) tallest_child[up] = j;
    }

    // Going backward meets parents before children. Each subtree takes the last free places in its parent's range.
    List<int> place(count), free_end(count), result(count);
    int free_end_of_roots = count;
    for (int j = count - 1; j >= 0; --j) {
      const int up = parent[j];
      if (up >= 0 && tallest_child[up] == j) {
        place[j] = place[up] - 1;
      } else {
        int& end = up < 0 ? free_end_of_roots : free_end[up];
        place[j] = end - 1;
        end -= subtree_size[j];
      }
      free_end[j] = place[j] - (tallest_child[j] < 0 ? 0 : subtree_size[tallest_child[j]]);
      result[place[j]] = order[j];
    }
    return result;
  }

  List<int> order;                ///< the block that is eliminated at each place
  List<int> position;             ///< the place of each block, which is the inverse of `order`
  Lists<int> earlier_neighbours;  ///< the earlier places to which the matrix couples each place
  List<int> parent;               ///< in the elimination tree, or -1 for a root
  List<Index> rows_below;         ///< the number of rows that the factor has under each diagonal block
  double entries = 0;             ///< the numbers in the factor
  double work = 0;                ///< roughly the multiplications of one factorisation
  bool fits = false;              ///< whether `entries` is within the limit
};

}  // namespace residua::detail
