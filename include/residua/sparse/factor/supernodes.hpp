#pragma once

#include <algorithm>

#include "residua/sparse/factor/ordering.hpp"

namespace residua::detail {

/// The shape of a sparse Cholesky factor. Neighbouring columns with nearly the same rows form a *supernode*, which is
/// stored as one dense panel. Rows and columns here are single unknowns, numbered in the order of elimination.
struct Supernodes {
  Supernodes() = default;

  Supernodes(const BlockPattern& pattern, const Elimination& plan) : block_columns(pattern.count()) {
    const List<int> last_blocks = group_columns(pattern, plan);
    list_rows(pattern, plan, last_blocks);
    for (int s = 0; s < count(); ++s) offsets.push_back(offsets.back() + height(s) * width(s));
  }

  [[nodiscard]] int count() const { return static_cast<int>(columns.count() - 1); }
  [[nodiscard]] Index width(int s) const { return columns[s + 1] - columns[s]; }
  [[nodiscard]] Index height(int s) const { return rows.starts[s + 1] - rows.starts[s]; }

  /// Where the factor keeps (row, column).
  [[nodiscard]] Index offset(int row, int column) const {
    const int s = owner[column];
    const Index down = std::lower_bound(rows[s].begin(), rows[s].end(), row) - rows[s].begin();
    return offsets[s] + down + (column - columns[s]) * height(s);
  }

  List<int> block_columns;               ///< the first column of each block of the matrix
  List<int> columns;                     ///< the first of each supernode, and then their number
  List<int> owner;                       ///< the supernode of each column
  Lists<int> rows;                       ///< of each supernode, beginning with its own columns
  List<Index> offsets = List<Index>(1);  ///< of each panel, and then their whole size

 private:
  /// A panel grows while few of its numbers are zeros, and until its columns would no longer stay in the cache.
  List<int> group_columns(const BlockPattern& pattern, const Elimination& plan) {
    constexpr Index narrow = 16, widest = 64;
    List<int> last_blocks;
    Index filled = 0, zeros = 0;
    for (int j = 0; j < pattern.count(); ++j) {
      const int size = pattern.size(plan.order[j]);
      bool joins = j > 0 && plan.parent[j - 1] == j && filled + size <= widest;
      if (joins) {
        zeros += filled * (size + plan.below[j] - plan.below[j - 1]);
        joins = zeros * (filled < narrow ? 4 : 16) <= (filled + size) * (filled + size + plan.below[j]);
      }
      if (!joins) {
        filled = zeros = 0;
        columns.push_back(static_cast<int>(owner.count()));
        last_blocks.push_back(j);
      }
      filled += size;
      last_blocks.back() = j;
      block_columns[plan.order[j]] = static_cast<int>(owner.count());
      owner.insert(owner.end(), static_cast<std::size_t>(size), static_cast<int>(columns.count() - 1));
    }
    columns.push_back(static_cast<int>(owner.count()));
    return last_blocks;
  }

  /// A row belongs to each supernode on the way up the tree from its earlier neighbours to itself.
  void list_rows(const BlockPattern& pattern, const Elimination& plan, const List<int>& last_blocks) {
    const auto column_of = [&](int j) { return block_columns[plan.order[j]]; };
    rows = Lists<int>(count(), [&](auto add) {
      List<int> seen(count(), -1);
      for (int i = 0; i < pattern.count(); ++i) {
        const auto enter = [&](int s) {
          seen[s] = i;
          for (int k = 0; k < pattern.size(plan.order[i]); ++k) add(s, column_of(i) + k);
        };
        enter(owner[column_of(i)]);
        for (const int j : plan.earlier[i]) {
          for (int s = owner[column_of(j)]; seen[s] != i; s = owner[column_of(plan.parent[last_blocks[s]])]) enter(s);
        }
      }
    });
  }
};

}  // namespace residua::detail
