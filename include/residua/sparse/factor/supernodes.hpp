#pragma once

#include <algorithm>

#include "residua/sparse/factor/ordering.hpp"

namespace residua::detail {

/// The pattern of a sparse Cholesky factor. Consecutive columns with nearly the same rows form a *supernode*, which is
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

  /// The index of the factor's entry (row, column) among the values of all panels.
  [[nodiscard]] Index offset(int row, int column) const {
    const int s = owner[column];
    const Index down = std::lower_bound(rows[s].begin(), rows[s].end(), row) - rows[s].begin();
    return offsets[s] + down + (column - columns[s]) * height(s);
  }

  List<int> block_columns;               ///< the first column of each block of the matrix
  List<int> columns;                     ///< the first column of each supernode, and last the number of columns
  List<int> owner;                       ///< the supernode of each column
  Lists<int> rows;                       ///< the rows of each supernode, beginning with its own columns
  List<Index> offsets = List<Index>(1);  ///< where each panel begins, and last the size of all panels

 private:
  /// A wider panel would no longer stay in the first-level cache during a product.
  static constexpr Index most_columns = 64;

  /// Whether a panel of `width` columns may grow to `new_area` numbers, of which `zeros` would be explicit zeros. Wider
  /// panels multiply faster, but zeros are wasted work. A thin panel gains most by growing, so it may hold more.
  static bool is_worth_growing(Index width, Index zeros, Index new_area) {
    constexpr Index thin = 16;
    const Index numbers_per_zero = width < thin ? 4 : 16;
    return zeros * numbers_per_zero <= new_area;
  }

  /// Forms relaxed supernodes: a block joins the one before it if it is that one's parent in the elimination tree, and
  /// adds few zeros. Returns the last block of each supernode.
  List<int> group_columns(const BlockPattern& pattern, const Elimination& plan) {
    List<int> last_blocks;
    Index filled = 0, zeros = 0;  // the columns and the explicit zeros of the current panel
    for (int j = 0; j < pattern.count(); ++j) {
      const int size = pattern.size(plan.order[j]);
      bool joins = j > 0 && plan.parent[j - 1] == j && filled + size <= most_columns;
      if (joins) {
        zeros += filled * (size + plan.rows_below[j] - plan.rows_below[j - 1]);
        joins = is_worth_growing(filled, zeros, (filled + size) * (filled + size + plan.rows_below[j]));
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

  /// Finds the rows of each supernode. Block row i belongs to every supernode on the paths up the elimination tree from
  /// its earlier neighbours to itself.
  void list_rows(const BlockPattern& pattern, const Elimination& plan, const List<int>& last_blocks) {
    const auto column_of = [&](int j) { return block_columns[plan.order[j]]; };
    const auto parent_of = [&](int s) { return owner[column_of(plan.parent[last_blocks[s]])]; };
    rows = Lists<int>(count(), [&](auto add) {
      List<int> seen(count(), -1);
      for (int i = 0; i < pattern.count(); ++i) {
        const auto enter = [&](int s) {
          seen[s] = i;
          for (int k = 0; k < pattern.size(plan.order[i]); ++k) add(s, column_of(i) + k);
        };
        enter(owner[column_of(i)]);
        for (const int j : plan.earlier_neighbours[i]) {
          for (int s = owner[column_of(j)]; seen[s] != i; s = parent_of(s)) enter(s);
        }
      }
    });
  }
};

}  // namespace residua::detail
