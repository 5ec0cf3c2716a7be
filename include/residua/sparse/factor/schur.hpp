#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "residua/sparse/factor/small_blocks.hpp"

namespace residua::detail {

/// The Schur complement of a matrix [V W'; W A] in which V is block diagonal, as it is for the points of a bundle
/// adjustment. The blocks of V are *eliminated*, and those of A are *kept*. With V = L L' and Y = W L^-T, the kept
/// blocks are left with the matrix S = A - Y Y'.
///
/// Y overwrites W in the matrix. Unlike W V^-1 W', the product Y Y' has only the rounding of a Cholesky factorisation,
/// so S stays positive definite even where V is nearly singular and the damping is slight.
template <class Scalar>
class Schur {
 public:
  Schur(BlockMatrix<Scalar>& matrix, int its_eliminated)
      : eliminated(its_eliminated), matrix_(matrix), couplings_(list_couplings()) {
    for (int p = 0; p < eliminated; ++p) {
      factor_offsets_.push_back(factor_offsets_.back() + matrix.size(p) * (matrix.size(p) + 1) / 2);
      largest_depth_ = std::max(largest_depth_, matrix.size(p));
    }
    factors_ = List<Scalar>(factor_offsets_.back());
  }

  const int eliminated;  ///< the number of blocks in V

  /// The number of blocks in S.
  [[nodiscard]] int kept() const { return matrix_.count() - eliminated; }
  /// The index of the first unknown of S among all unknowns.
  [[nodiscard]] Index first_kept() const { return matrix_.first_unknown[eliminated]; }

  /// The pattern of S, or nothing if S has more than `most_entries` numbers.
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
      for (const Coupling& coupling : couplings_[j - eliminated]) {
        for (Index e = coupling.entry; e < coupling.end; ++e) add(matrix_.rows.items[e]);
      }
      result.close_column(matrix_.size(j));
    }
    if (entries > most_entries) return std::nullopt;
    return result;
  }

  /// Must be called whenever the matrix has been filled with new values, so that it holds W again and not Y.
  void note_new_matrix() { columns_with_y_ = 0; }

  /// Factors V plus its damping, and forms Y. Returns false if that sum is not numerically positive definite.
  RESIDUA_KERNEL bool eliminate(const Scalar* damping) {
    List<Scalar> new_factor(largest_depth_ * largest_depth_);
    bool is_definite = true;
    for (int p = 0; p < eliminated && is_definite; ++p) {
      with_constant_depth(matrix_.size(p), [&](auto depth) {
        is_definite = factor_block(matrix_.block(matrix_.rows.starts[p]), damping + matrix_.first_unknown[p], depth,
                                   new_factor.data());
        if (!is_definite) return;
        each_coupling(p, [&](Scalar* y, int rows, Index /*first*/) {
          // If the matrix holds the Y of an earlier damping, W is recovered from it first.
          if (p < columns_with_y_) multiply_by_factor(factor_of(p), depth, y, rows);
          divide_by_factor(new_factor.data(), depth, y, rows);
        });
        for (int k = 0; k < depth * (depth + 1) / 2; ++k) factor_of(p)[k] = new_factor[k];
        columns_with_y_ = std::max(columns_with_y_, p + 1);
      });
    }
    return is_definite;
  }

  /// Subtracts block column j of Y Y', or only its diagonal block, from `to`. There the block in row i has padded rows
  /// and begins at `places[i]`. Working by columns keeps the target in the cache, and lets threads share nothing.
  RESIDUA_KERNEL void subtract_column(int j, bool diagonal_only, const Index* places, Scalar* to) const {
    const int columns = matrix_.size(eliminated + j);
    const std::span<const Coupling> couplings = couplings_[j];
    for (std::size_t k = 0; k < couplings.size(); ++k) {
      const Scalar* ahead =
          matrix_.values.data() + couplings[std::min(k + prefetch_distance, couplings.size() - 1)].offset;
      RESIDUA_UNROLL
      for (int line = 0; line < prefetch_lines; ++line)
        RESIDUA_PREFETCH(reinterpret_cast<const char*>(ahead) + 64 * line);
      const Coupling& coupling = couplings[k];
      with_constant_depth(coupling.depth, [&](auto depth) {
        const Scalar* right = matrix_.values.data() + coupling.offset;
        const Scalar* left = right;
        for (Index e = coupling.entry, end = diagonal_only ? e + 1 : coupling.end; e < end; ++e) {
          const int i = matrix_.rows.items[e];
          const int rows = matrix_.size(i);
          subtract_product(left, rows, right, columns, depth, to + places[i - eliminated]);
          left += rows * depth;
        }
      });
    }
  }

  /// Turns a right-hand side (b, c) into (z, c - Y z), with z = L^-1 b. The second part is the right-hand side for S.
  RESIDUA_KERNEL void reduce(Scalar* v) {
    each_eliminated([&](int p, auto depth) {
      Scalar* z = v + matrix_.first_unknown[p];
      divide_by_factor(factor_of(p), depth, z, 1);
      each_coupling(p, [&](Scalar* y, int rows, Index first) { subtract_y_times(y, rows, depth, z, v + first); });
    });
  }

  /// Turns (z, x), where x solves the system in S, into the whole solution (L^-T (z - Y'x), x).
  RESIDUA_KERNEL void expand(Scalar* v) {
    each_eliminated([&](int p, auto depth) {
      Scalar* z = v + matrix_.first_unknown[p];
      each_coupling(
          p, [&](Scalar* y, int rows, Index first) { subtract_y_transposed_times(y, rows, depth, v + first, z); });
      back_substitute(factor_of(p), depth, z);
    });
  }

  /// to <- to - S v, without forming S and without the damping of A. Both vectors have only the kept unknowns.
  RESIDUA_KERNEL void subtract_times(const Scalar* v, Scalar* to) {
    const Index shift = first_kept();
    // Subtract A v.
    for (int j = eliminated; j < matrix_.count(); ++j) {
      const int size = matrix_.size(j);
      const Index own = matrix_.first_unknown[j] - shift;
      const Scalar* diagonal = matrix_.block(matrix_.rows.starts[j]);
      for (int c = 0; c < size; ++c) {
        for (int r = 0; r < size; ++r)
          to[own + c] -= diagonal[packed(std::max(r, c), std::min(r, c), size)] * v[own + r];
      }
      each_coupling(j, [&](Scalar* block, int rows, Index first) {
        subtract_y_times(block, rows, size, v + own, to + (first - shift));
        subtract_y_transposed_times(block, rows, size, v + (first - shift), to + own);
      });
    }
    // Add Y Y'v, one eliminated block at a time, with z = -Y'v.
    List<Scalar> z(largest_depth_);
    each_eliminated([&](int p, auto depth) {
      for (int k = 0; k < depth; ++k) z[k] = 0;
      each_coupling(p, [&](Scalar* y, int rows, Index first) {
        subtract_y_transposed_times(y, rows, depth, v + (first - shift), z.data());
      });
      each_coupling(p, [&](Scalar* y, int rows, Index first) {
        subtract_y_times(y, rows, depth, z.data(), to + (first - shift));
      });
    });
  }

 private:
  /// The blocks in a row of Y lie far apart in memory, so `subtract_column` asks for each this many blocks ahead. Much
  /// less would not hide the latency of memory.
  static constexpr std::size_t prefetch_distance = 4;
  /// The cache lines that it asks for, which hold about two blocks of a camera by a point.
  static constexpr int prefetch_lines = 6;

  /// A block of Y, which couples a kept block to an eliminated one.
  struct Coupling {
    Index offset;  ///< where it begins among the matrix's values
    Index entry;   ///< its entry in the pattern
    Index end;     ///< the entry after the last of its block column
    int depth;     ///< the size of the eliminated block
  };

  /// The blocks of Y by rows, since the matrix stores them by columns.
  [[nodiscard]] Lists<Coupling> list_couplings() const {
    return Lists<Coupling>(kept(), [&](auto add) {
      for (int p = 0; p < eliminated; ++p) {
        const Index end = matrix_.rows.starts[p + 1];
        for (Index e = matrix_.rows.starts[p] + 1; e < end; ++e)
          add(matrix_.rows.items[e] - eliminated, {matrix_.offsets[e], e, end, matrix_.size(p)});
      }
    });
  }

  Scalar* factor_of(int p) { return &factors_[factor_offsets_[p]]; }

  /// Calls `action(p, depth)` for each eliminated block p.
  template <class Action>
  void each_eliminated(Action action) {
    for (int p = 0; p < eliminated; ++p) with_constant_depth(matrix_.size(p), [&](auto depth) { action(p, depth); });
  }

  /// Calls `action(block, rows, first unknown)` for the blocks under the diagonal of a column.
  template <class Action>
  void each_coupling(int column, Action action) {
    for (Index e = matrix_.rows.starts[column] + 1; e < matrix_.rows.starts[column + 1]; ++e) {
      const int i = matrix_.rows.items[e];
      action(matrix_.block(e), matrix_.size(i), matrix_.first_unknown[i]);
    }
  }

  BlockMatrix<Scalar>& matrix_;
  Lists<Coupling> couplings_;  ///< a list for each kept block
  List<Scalar> factors_;       ///< the packed blocks of L
  List<Index> factor_offsets_ = List<Index>(1);
  int largest_depth_ = 0;
  int columns_with_y_ = 0;  ///< how many leading block columns of the matrix hold Y rather than W
};

}  // namespace residua::detail
