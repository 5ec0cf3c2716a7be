#pragma once

// Symmetric matrices that are made of small dense blocks, most of which are zero.

#include <algorithm>
#include <span>
#include <utility>

#include "residua/sparse/list.hpp"

namespace residua::detail {

/// Which blocks in the lower triangle of a symmetric matrix are not zero, in compressed-column form. An *entry* is the
/// number of such a block, which is its index in `rows.items`.
struct BlockPattern {
  BlockPattern() = default;

  /// `sizes` are those of the diagonal blocks. `each(link)` must call `link(i, j)` for the other blocks, which it may
  /// do in any order, either way round, and with repeats.
  template <class Each>
  BlockPattern(const List<int>& sizes, Each each) {
    const Lists<int> given(sizes.count(), [&](auto add) {
      for (int j = 0; j < sizes.count(); ++j) add(j, j);
      each([&](int i, int j) { add(std::min(i, j), std::max(i, j)); });
    });
    rows.items.reserve(given.items.size());
    for (int j = 0; j < sizes.count(); ++j) {
      rows.items.insert(rows.items.end(), given[j].begin(), given[j].end());
      close_column(sizes[j]);
    }
  }

  /// Ends the block column whose rows have been pushed onto `rows.items`, and sorts them and drops repeats.
  void close_column(int block_size) {
    const auto begin = rows.items.begin() + rows.starts.back();
    std::sort(begin, rows.items.end());
    rows.items.erase(std::unique(begin, rows.items.end()), rows.items.end());
    rows.close();
    first_unknown.push_back(first_unknown.back() + block_size);
  }

  /// The number of block columns.
  [[nodiscard]] int count() const { return rows.count(); }
  [[nodiscard]] int size(Index block) const {
    return static_cast<int>(first_unknown[block + 1] - first_unknown[block]);
  }
  [[nodiscard]] Index unknowns() const { return first_unknown.back(); }

  /// The entry of a block that is in the pattern, with row >= column.
  [[nodiscard]] Index entry(int row, int column) const {
    const std::span<const int> list = rows[column];
    return rows.starts[column] + (std::lower_bound(list.begin(), list.end(), row) - list.begin());
  }

  List<Index> first_unknown = List<Index>(1);  ///< the first unknown of each block, and last the number of unknowns
  Lists<int> rows;  ///< the block rows of each column in rising order, so the diagonal is first
};

/// The index of (i, j), with i >= j, in the lower triangle of an n by n matrix that is packed column by column.
constexpr Index packed(Index i, Index j, Index n) { return i + j * (2 * n - j - 1) / 2; }

/// Spare numbers at the end of an array, so that the widest register can be loaded from its last entry.
inline constexpr Index load_padding = 16;

/// The values that go with a pattern. A diagonal block is a packed lower triangle, and the others are column-major.
template <class Scalar>
struct BlockMatrix : BlockPattern {
  BlockMatrix() = default;

  explicit BlockMatrix(BlockPattern pattern) : BlockPattern(std::move(pattern)) {
    offsets.reserve(rows.items.size());
    Index total = 0;
    for (int j = 0; j < count(); ++j) {
      for (const int i : rows[j]) {
        offsets.push_back(total);
        total += i == j ? size(j) * (size(j) + 1) / 2 : size(i) * size(j);
      }
    }
    values = List<Scalar>(total + load_padding);
  }

  Scalar* block(Index its_entry) { return values.data() + offsets[its_entry]; }
  [[nodiscard]] const Scalar* block(Index its_entry) const { return values.data() + offsets[its_entry]; }

  [[nodiscard]] Vector<Scalar> diagonal() const {
    Vector<Scalar> result(unknowns());
    for (int j = 0; j < count(); ++j) {
      for (int k = 0; k < size(j); ++k) result[first_unknown[j] + k] = block(rows.starts[j])[packed(k, k, size(j))];
    }
    return result;
  }

  List<Index> offsets;  ///< where the block of each entry begins in `values`
  List<Scalar> values;
};

}  // namespace residua::detail
