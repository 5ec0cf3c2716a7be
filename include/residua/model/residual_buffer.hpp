#pragma once

#include <algorithm>

#include "residua/core/block.hpp"

namespace residua::detail {

/// Holds an evaluator's outputs where each observation has several residuals, and copies them into rows of [J | f].
///
/// An evaluator writes one row for each observation: all the outputs of its first residual, then all those of its
/// second, and so on. A source must give one row for each residual, in either of the two orders below. If the source's
/// block has a single column, only the values are copied.
///
/// Up to `Inline` numbers are kept on the stack.
template <class Scalar, int Residuals, Index Inline>
class ResidualBuffer {
 public:
  /// Each residual has `outputs` columns: its derivatives, if there are any, and then its value.
  ResidualBuffer(Index observations, Index outputs) : buffer_(observations, Residuals * outputs), outputs_(outputs) {}

  /// The padded block into which the evaluator writes this many observations.
  [[nodiscard]] Block<Scalar> rows_for(Index observations) const { return buffer_.middle_rows(0, observations); }

  /// Fills the block with the first residual of every observation, then the second of every observation, and so on.
  void copy_grouped(const Block<Scalar>& block) const {
    const Index observations = block.rows / Residuals;
    for (Index c = 0; c < Residuals; ++c) {
      for (Index j = 0; j < block.columns; ++j) {
        std::copy_n(column_for(block, c, j), observations, &block(c * observations, j));
      }
    }
  }

  /// Fills the block with both residuals of the first observation, then both of the second, and so on. The block may
  /// begin or end between the two, and `skips_first` says that it begins there.
  void copy_interleaved(const Block<Scalar>& block, bool skips_first) const {
    static_assert(Residuals == 2);
    for (Index j = 0; j < block.columns; ++j) {
      const Scalar* first = column_for(block, 0, j);
      const Scalar* second = column_for(block, 1, j);
      Scalar* to = block.column(j);
      Index count = block.rows;
      if (skips_first) {
        *to++ = *second++;
        ++first;
        --count;
      }
      for (Index i = 0; i < count / 2; ++i) {
        to[2 * i] = first[i];
        to[2 * i + 1] = second[i];
      }
      if (count % 2 != 0) to[count - 1] = first[count / 2];
    }
  }

 private:
  /// The outputs of residual c that belong in column j of the block.
  [[nodiscard]] const Scalar* column_for(const Block<Scalar>& block, Index c, Index j) const {
    return buffer_.column((c + 1) * outputs_ - block.columns + j);
  }

  Buffer<Scalar, Inline> buffer_;
  Index outputs_;
};

}  // namespace residua::detail
