#pragma once

#include <algorithm>
#include <optional>

#include "residua/sparse/factor/small_blocks.hpp"

namespace residua::detail {

/// Eliminates the first blocks of a matrix [V W'; W A], no two of which are coupled, as the points of a bundle
/// adjustment are not. With V = L L' and Y = W L^-T, what is left for the *kept* blocks is S = A - Y Y'.
///
/// Y takes the place of W in the matrix. Unlike W V^-1 W', the product Y Y' has only the rounding of a Cholesky
/// factorisation, so that S stays positive definite where V is nearly singular and the damping is slight.
template <class Scalar>
class Schur {
 public:
  Schur(BlockMatrix<Scalar>& matrix, int its_eliminated)
      : eliminated(its_eliminated), matrix_(matrix), visits_(kept(), [&](auto add) {
          for (int p = 0; p < eliminated; ++p) {
            for (Index e = matrix.rows.starts[p] + 1; e < matrix.rows.starts[p + 1]; ++e)
              add(matrix.rows.items[e] - eliminated, {matrix.offsets[e], e, matrix.rows.starts[p + 1], matrix.size(p)});
          }
        }) {
    for (int p = 0; p < eliminated; ++p) {
      root_offsets_.push_back(root_offsets_.back() + matrix.size(p) * (matrix.size(p) + 1) / 2);
      deepest_ = std::max(deepest_, matrix.size(p));
    }
    roots_ = List<Scalar>(root_offsets_.back());
  }

  const int eliminated;

  [[nodiscard]] int kept() const { return matrix_.count() - eliminated; }
  [[nodiscard]] Index first_kept() const { return matrix_.firsts[eliminated]; }

  /// The pattern of S, unless that has more than `most_entries` numbers.
  [[nodiscard]] std::optional<BlockPattern> pattern(double most_entries) const {
    BlockPattern result;
    List<int> seen(matrix_.count(), -1);
    double entries = 0;
    for (int j = eliminated; j < matrix_.count() && entries <= most_entries; ++j) {
      const auto add = [&](int i) {
        if (std::exchange(seen[i], j) == j) return;
        result.rows.items.push_back(i - eliminated);
        entries += matrix_.size(i) * matrix_.size(j);
      };
      for (const int i : matrix_.rows[j]) add(i);
      for (const Visit& visit : visits_[j - eliminated]) {
        for (Index e = visit.entry; e < visit.end; ++e) add(matrix_.rows.items[e]);
      }
      result.close_column(matrix_.size(j));
    }
    if (entries > most_entries) return std::nullopt;
    return result;
  }

  /// The matrix has been filled afresh, and holds W again.
  void forget() { divided_ = 0; }

  /// Factors V plus the damping, and forms Y. False if that is not positive definite.
  RESIDUA_KERNEL bool eliminate(const Scalar* damping) {
    List<Scalar> fresh(deepest_ * deepest_);
    bool is_definite = true;
    for (int p = 0; p < eliminated && is_definite; ++p) {
      with_depth(matrix_.size(p), [&](auto depth) {
        is_definite =
            factor_small(matrix_.block(matrix_.rows.starts[p]), damping + matrix_.firsts[p], depth, fresh.data());
        if (!is_definite) return;
        each_coupling(p, [&](Scalar* y, int rows, Index /*first*/) {
          if (p < divided_) multiply_by_root(root(p), depth, y, rows);
          divide_by_root(fresh.data(), depth, y, rows);
        });
        for (int k = 0; k < depth * (depth + 1) / 2; ++k) root(p)[k] = fresh[k];
        divided_ = std::max(divided_, p + 1);
      });
    }
    return is_definite;
  }

  /// Subtracts column j of Y Y' from blocks with whole registers of rows, of which that in row i is at to + places[i].
  /// One column at a time, they stay in the cache and threads share nothing.
  RESIDUA_KERNEL void subtract_column(int j, bool diagonal_only, const Index* places, Scalar* to) const {
    const int columns = matrix_.size(eliminated + j);
    const std::span<const Visit> visits = visits_[j];
    for (std::size_t k = 0; k < visits.size(); ++k) {
      const Scalar* soon = matrix_.values.data() + visits[std::min(k + 4, visits.size() - 1)].offset;
      RESIDUA_UNROLL
      for (int line = 0; line < 6; ++line) RESIDUA_PREFETCH(reinterpret_cast<const char*>(soon) + 64 * line);
      const Visit& visit = visits[k];
      with_depth(visit.depth, [&](auto depth) {
        const Scalar* right = matrix_.values.data() + visit.offset;
        const Scalar* left = right;
        for (Index e = visit.entry, end = diagonal_only ? e + 1 : visit.end; e < end; ++e) {
          const int i = matrix_.rows.items[e];
          const int rows = matrix_.size(i);
          subtract_product(left, rows, right, columns, depth, to + places[i - eliminated]);
          left += rows * depth;
        }
      });
    }
  }

  /// Turns a right-hand side (b, c) into (z, c - Y z) with z = L^-1 b. The second part is that of S.
  RESIDUA_KERNEL void reduce(Scalar* v) {
    each_eliminated([&](int p, auto depth) {
      Scalar* z = v + matrix_.firsts[p];
      divide_by_root(root(p), depth, z, 1);
      each_coupling(p, [&](Scalar* y, int rows, Index first) { subtract_image(y, rows, depth, z, v + first); });
    });
  }

  /// Turns (z, x), where x solves the system in S, into the whole solution (L^-T (z - Y'x), x).
  RESIDUA_KERNEL void expand(Scalar* v) {
    each_eliminated([&](int p, auto depth) {
      Scalar* z = v + matrix_.firsts[p];
      each_coupling(p, [&](Scalar* y, int rows, Index first) { subtract_projection(y, rows, depth, v + first, z); });
      back_substitute(root(p), depth, z);
    });
  }

  /// to <- to - S v without the damping of A, and without forming S. Both have the kept unknowns alone.
  RESIDUA_KERNEL void subtract_times(const Scalar* v, Scalar* to) {
    const Index shift = first_kept();
    for (int j = eliminated; j < matrix_.count(); ++j) {
      const int size = matrix_.size(j);
      const Index own = matrix_.firsts[j] - shift;
      const Scalar* diagonal = matrix_.block(matrix_.rows.starts[j]);
      for (int c = 0; c < size; ++c) {
        for (int r = 0; r < size; ++r)
          to[own + c] -= diagonal[packed(std::max(r, c), std::min(r, c), size)] * v[own + r];
      }
      each_coupling(j, [&](Scalar* block, int rows, Index first) {
        subtract_image(block, rows, size, v + own, to + (first - shift));
        subtract_projection(block, rows, size, v + (first - shift), to + own);
      });
    }
    List<Scalar> z(deepest_);
    each_eliminated([&](int p, auto depth) {
      for (int k = 0; k < depth; ++k) z[k] = 0;
      each_coupling(p, [&](Scalar* y, int rows, Index first) {
        subtract_projection(y, rows, depth, v + (first - shift), z.data());
      });
      each_coupling(
          p, [&](Scalar* y, int rows, Index first) { subtract_image(y, rows, depth, z.data(), to + (first - shift)); });
    });
  }

 private:
  /// A block of Y in some row, with the entries from there to the end of its column.
  struct Visit {
    Index offset;
    Index entry;
    Index end;
    int depth;
  };

  Scalar* root(int p) { return &roots_[root_offsets_[p]]; }

  template <class Action>
  void each_eliminated(Action action) {
    for (int p = 0; p < eliminated; ++p) with_depth(matrix_.size(p), [&](auto depth) { action(p, depth); });
  }

  /// Calls `action(block, rows, first unknown)` for the blocks under the diagonal of a column.
  template <class Action>
  void each_coupling(int column, Action action) {
    for (Index e = matrix_.rows.starts[column] + 1; e < matrix_.rows.starts[column + 1]; ++e) {
      const int i = matrix_.rows.items[e];
      action(matrix_.block(e), matrix_.size(i), matrix_.firsts[i]);
    }
  }

  BlockMatrix<Scalar>& matrix_;
  Lists<Visit> visits_;  ///< for each kept block
  List<Scalar> roots_;
  List<Index> root_offsets_ = List<Index>(1);
  int deepest_ = 0;
  int divided_ = 0;  ///< how many columns hold Y rather than W
};

}  // namespace residua::detail
