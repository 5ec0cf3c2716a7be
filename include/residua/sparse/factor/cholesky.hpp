#pragma once

#include <algorithm>
#include <numeric>

#include "residua/core/status.hpp"
#include "residua/sparse/factor/panel.hpp"
#include "residua/sparse/factor/supernodes.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// An option of sparse solves: the most memory that a Cholesky factor may take. Where it would take more, conjugate
/// gradients solve for each step instead.
struct FactorMemory {
  double bytes = 1 << 30;  ///< 1 GiB by default; zero asks for conjugate gradients

  /// Why this option would be refused, or an empty Cause.
  [[nodiscard]] Cause fault() const { return bytes >= 0 ? Cause() : Cause("FactorMemory is negative or NaN"); }
};

namespace detail {

/// The right-looking supernodal Cholesky factorisation P A P' = L L' of a block-sparse matrix. The constructor does the
/// symbolic analysis. For each new A, call `clear`, then `set` for each block, and then `factor`.
///
/// Eigen's sparse factorisations work on one number at a time, whereas this one multiplies dense panels with SIMD.
template <class Scalar>
class SparseCholesky {
 public:
  SparseCholesky(BlockPattern its_pattern, const Elimination& plan)
      : pattern(std::move(its_pattern)),
        supernodes_(pattern, plan),
        values_(supernodes_.offsets.back() + load_padding) {
    destinations_.reserve(pattern.rows.items.size());
    for (int j = 0; j < pattern.count(); ++j) {
      for (const int i : pattern.rows[j]) {
        const auto [column, row] = std::minmax(supernodes_.block_columns[i], supernodes_.block_columns[j]);
        destinations_.push_back(supernodes_.offset(row, column));
      }
    }
    Index tallest = 0;
    for (int s = 0; s < supernodes_.count(); ++s) tallest = std::max(tallest, supernodes_.height(s));
    identity_ = places_ = List<int>(tallest);
    std::iota(identity_.begin(), identity_.end(), 0);
  }

  const BlockPattern pattern;

  /// Sets A to zero, and discards the factor.
  void clear() { std::fill(values_.begin(), values_.end(), Scalar(0)); }

  /// Sets the block of A with this entry number, which lies in block column j. Threads may set different
  /// blocks at once.
  void set(Index entry, int j, Block<Scalar> block) {
    const int row = supernodes_.block_columns[pattern.rows.items[entry]];
    const int column = supernodes_.block_columns[j];
    const Index stride = supernodes_.height(supernodes_.owner[std::min(row, column)]);
    // A block that the permutation moves above the diagonal is stored transposed.
    const Index down = row >= column ? 1 : stride;
    const Index across = row >= column ? stride : 1;
    Scalar* to = &values_[destinations_[entry]];
    for (Index c = 0; c < block.columns; ++c) {
      for (Index r = 0; r < block.rows; ++r) to[r * down + c * across] = block(r, c);
    }
  }

  /// Replaces A by its factor. Returns false if A is not numerically positive definite.
  bool factor() {
    for (int s = 0; s < supernodes_.count(); ++s) {
      if (!factor_panel(panel(s), identity_.data())) return false;
      update_ancestors(s);
    }
    return true;
  }

  /// v <- A^-1 v.
  void solve(Scalar* v) {
    List<Scalar> ordered(pattern.unknowns()), part(places_.count());
    for (int j = 0; j < pattern.count(); ++j)
      std::copy_n(v + pattern.first_unknown[j], pattern.size(j), &ordered[supernodes_.block_columns[j]]);
    // Gathers the unknowns that a supernode touches, substitutes with its dense panel, and scatters them back.
    const auto on_rows_of = [&](int s, auto substitute) {
      const int* rows = supernodes_.rows[s].data();
      const Block<Scalar> factor = panel(s);
      for (Index i = 0; i < factor.rows; ++i) part[i] = ordered[rows[i]];
      substitute(factor, part.data());
      for (Index i = 0; i < factor.rows; ++i) ordered[rows[i]] = part[i];
    };
    for (int s = 0; s < supernodes_.count(); ++s) on_rows_of(s, forward_substitute);
    for (int s = supernodes_.count() - 1; s >= 0; --s) on_rows_of(s, back_substitute);
    for (int j = 0; j < pattern.count(); ++j)
      std::copy_n(&ordered[supernodes_.block_columns[j]], pattern.size(j), v + pattern.first_unknown[j]);
  }

 private:
  Block<Scalar> panel(int s) {
    return {&values_[supernodes_.offsets[s]], supernodes_.height(s), supernodes_.width(s), supernodes_.height(s)};
  }

  /// Subtracts the outer product of a factored supernode from the later supernodes that own its rows.
  void update_ancestors(int s) {
    const Block<Scalar> from = panel(s);
    const int* rows = supernodes_.rows[s].data();
    for (Index first = from.columns, end = first; first < from.rows; first = end) {
      // The rows from `first` to `end` are columns of one target.
      const int target = supernodes_.owner[rows[first]];
      while (end < from.rows && rows[end] < supernodes_.columns[target + 1]) ++end;
      // The target has all the rows from `first` on, and perhaps others between them.
      const int* target_rows = supernodes_.rows[target].data();
      int place = rows[first] - supernodes_.columns[target];
      for (Index i = first; i < from.rows; ++i) {
        while (target_rows[place] != rows[i]) ++place;
        places_[i - first] = place;
      }
      subtract_outer(from.middle_rows(first, from.rows - first), end - first, places_.data(), panel(target));
    }
  }

  /// One panel's part of v <- L^-1 v. Here and below, the diagonal of the panel holds reciprocals.
  static void forward_substitute(Block<Scalar> factor, Scalar* v) {
    for (Index j = 0; j < factor.columns; ++j) {
      v[j] *= factor(j, j);
      add_multiple(-v[j], &factor(j, j) + 1, v + j + 1, factor.rows - j - 1);
    }
  }

  /// One panel's part of v <- L^-T v.
  static void back_substitute(Block<Scalar> factor, Scalar* v) {
    for (Index j = factor.columns - 1; j >= 0; --j)
      v[j] = (v[j] - dot(&factor(j, j) + 1, v + j + 1, factor.rows - j - 1)) * factor(j, j);
  }

  Supernodes supernodes_;
  List<Scalar> values_;       ///< the panels, one after another
  List<Index> destinations_;  ///< where each block of the pattern begins in `values_`
  List<int> identity_;        ///< 0, 1, 2 and so on, as far as the tallest panel
  List<int> places_;          ///< scratch space: where the rows of one panel lie in another
};

}  // namespace detail
}  // namespace residua
