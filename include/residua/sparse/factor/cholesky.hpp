#pragma once

#include <algorithm>
#include <numeric>

#include "residua/sparse/factor/panel.hpp"
#include "residua/sparse/factor/supernodes.hpp"

namespace residua::detail {

/// The supernodal Cholesky factorisation P A P' = L L' of a matrix of blocks. All that depends on the pattern alone is
/// worked out once, on construction.
///
/// Eigen's sparse factorisations go one number at a time, where this one multiplies dense panels on lanes.
template <class Scalar>
class SparseCholesky {
 public:
  SparseCholesky(BlockPattern its_pattern, const Elimination& plan)
      : pattern(std::move(its_pattern)), shape_(pattern, plan), values_(shape_.offsets.back() + overhang) {
    destinations_.reserve(pattern.rows.items.size());
    for (int j = 0; j < pattern.count(); ++j) {
      for (const int i : pattern.rows[j]) {
        const auto [column, row] = std::minmax(shape_.block_columns[i], shape_.block_columns[j]);
        destinations_.push_back(shape_.offset(row, column));
      }
    }
    Index tallest = 0;
    for (int s = 0; s < shape_.count(); ++s) tallest = std::max(tallest, shape_.height(s));
    counting_ = places_ = List<int>(tallest);
    std::iota(counting_.begin(), counting_.end(), 0);
  }

  const BlockPattern pattern;

  /// Makes way for a new A.
  void clear() { std::fill(values_.begin(), values_.end(), Scalar(0)); }

  /// Sets the block of A that is this entry of column j. Threads may set different blocks at once.
  void set(Index entry, int j, Block<Scalar> block) {
    const int row = shape_.block_columns[pattern.rows.items[entry]];
    const int column = shape_.block_columns[j];
    const Index stride = shape_.height(shape_.owner[std::min(row, column)]);
    const Index down = row >= column ? 1 : stride;
    const Index across = row >= column ? stride : 1;
    Scalar* to = &values_[destinations_[entry]];
    for (Index c = 0; c < block.columns; ++c) {
      for (Index r = 0; r < block.rows; ++r) to[r * down + c * across] = block(r, c);
    }
  }

  /// False if A is not positive definite, as far as rounding lets one tell.
  bool factor() {
    for (int s = 0; s < shape_.count(); ++s) {
      const Block<Scalar> from = panel(s);
      if (!factor_panel(from, counting_.data())) return false;
      const int* rows = shape_.rows[s].data();
      for (Index first = from.columns, end = first; first < from.rows; first = end) {
        const int target = shape_.owner[rows[first]];
        while (end < from.rows && rows[end] < shape_.columns[target + 1]) ++end;
        const int* its_rows = shape_.rows[target].data();
        int place = rows[first] - shape_.columns[target];
        for (Index i = first; i < from.rows; ++i) {
          while (its_rows[place] != rows[i]) ++place;
          places_[i - first] = place;
        }
        subtract_outer(from.middle_rows(first, from.rows - first), end - first, places_.data(), panel(target));
      }
    }
    return true;
  }

  /// v <- A^-1 v.
  void solve(Scalar* v) {
    List<Scalar> ordered(pattern.unknowns()), part(places_.count());
    for (int j = 0; j < pattern.count(); ++j)
      std::copy_n(v + pattern.firsts[j], pattern.size(j), &ordered[shape_.block_columns[j]]);
    const auto on_rows_of = [&](int s, auto substitute) {
      const int* rows = shape_.rows[s].data();
      const Block<Scalar> factor = panel(s);
      for (Index i = 0; i < factor.rows; ++i) part[i] = ordered[rows[i]];
      substitute(factor, part.data());
      for (Index i = 0; i < factor.rows; ++i) ordered[rows[i]] = part[i];
    };
    for (int s = 0; s < shape_.count(); ++s) on_rows_of(s, forward);
    for (int s = shape_.count() - 1; s >= 0; --s) on_rows_of(s, backward);
    for (int j = 0; j < pattern.count(); ++j)
      std::copy_n(&ordered[shape_.block_columns[j]], pattern.size(j), v + pattern.firsts[j]);
  }

 private:
  Block<Scalar> panel(int s) {
    return {&values_[shape_.offsets[s]], shape_.height(s), shape_.width(s), shape_.height(s)};
  }

  static void forward(Block<Scalar> factor, Scalar* v) {
    for (Index j = 0; j < factor.columns; ++j) {
      v[j] *= factor(j, j);
      add_multiple(-v[j], &factor(j, j) + 1, v + j + 1, factor.rows - j - 1);
    }
  }

  static void backward(Block<Scalar> factor, Scalar* v) {
    for (Index j = factor.columns - 1; j >= 0; --j)
      v[j] = (v[j] - dot(&factor(j, j) + 1, v + j + 1, factor.rows - j - 1)) * factor(j, j);
  }

  Supernodes shape_;
  List<Scalar> values_;
  List<Index> destinations_;  ///< of each entry of the pattern in `values_`
  List<int> counting_;
  List<int> places_;
};

}  // namespace residua::detail
