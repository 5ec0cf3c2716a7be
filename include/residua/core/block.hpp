#pragma once

// Blocks: the column-major matrices that the kernels work on, such as a few hundred rows of the Jacobian.

#include <algorithm>

#include "residua/core/scratch.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// The Jacobian is computed and summed in blocks of at most this many rows, which stay in the first-level cache.
inline constexpr Index block_rows = 256;

/// A count rounded up to whole registers of any instruction set.
constexpr Index padded(Index count) { return (count + (max_lanes - 1)) / max_lanes * max_lanes; }

/// A view of a column-major matrix. Unlike an Eigen::Map it costs nothing to compile.
///
/// SIMD code takes *padded* blocks, so that its loops need no scalar tail. Each column of such a block has room for
/// padded(rows) entries. Those past the last row may hold anything, NaN included, and may be overwritten.
///
/// Functions on the hot path of a small fit take a block by reference, since copying one whose members have just been
/// stored stalls the processor.
template <class Scalar>
struct Block {
  Scalar* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;  ///< the number of entries from the start of one column to that of the next

  [[nodiscard]] Scalar* column(Index j) const { return data + j * stride; }
  [[nodiscard]] Scalar* last_column() const { return column(columns - 1); }
  Scalar& operator()(Index i, Index j) const { return data[i + j * stride]; }

  [[nodiscard]] Block middle_rows(Index first, Index count) const { return {data + first, count, columns, stride}; }
  [[nodiscard]] Block middle_columns(Index first, Index count) const { return {column(first), rows, count, stride}; }

  void fill(Scalar value) const {
    for (Index j = 0; j < columns; ++j) std::fill_n(column(j), rows, value);
  }

  /// The same entries as an Eigen matrix, for the products and decompositions that Eigen does best.
  [[nodiscard]] auto matrix() const {
    using Stride = Eigen::OuterStride<>;
    return Eigen::Map<Square<Scalar>, Eigen::Unaligned, Stride>(data, rows, columns, Stride(stride));
  }
};

/// A view of a plain Eigen matrix or vector. It is not padded.
template <class Matrix>
Block<typename Matrix::Scalar> block_of(Matrix& matrix) {
  static_assert(Matrix::IsVectorAtCompileTime || !Matrix::IsRowMajor);
  return {matrix.data(), matrix.rows(), matrix.cols(), matrix.rows()};
}

/// A padded block that owns its storage, which is inside the object for up to `Inline` entries.
template <class Scalar, Index Inline>
class Buffer : public Block<Scalar> {
 public:
  Buffer(Index row_count, Index column_count) { reshape(row_count, column_count); }

  /// Changes the size. The contents are lost.
  void reshape(Index row_count, Index column_count) {
    // A stride that is a multiple of this, 1 kB in double, would put all columns in the same few cache sets.
    constexpr Index conflicting_stride = 128;
    const Index spacing = padded(row_count) + (padded(row_count) % conflicting_stride == 0 ? max_lanes : 0);
    storage_.reserve(spacing * column_count, 0);
    static_cast<Block<Scalar>&>(*this) = {storage_.data(), row_count, column_count, spacing};
  }

 private:
  Scratch<Scalar, Inline> storage_;
};

/// A buffer for a matrix with about a row and a column for each parameter.
template <class Scalar>
using SmallBuffer = Buffer<Scalar, padded(stack_parameters + 1) * (stack_parameters + 1)>;

}  // namespace residua::detail
