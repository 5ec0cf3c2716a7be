#pragma once

#include <algorithm>

#include "residua/core/scratch.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// The most rows of a Jacobian that are held at once when it streams. They stay in the first-level cache.
inline constexpr Index block_rows = 256;

/// A count rounded up to whole registers of any instruction set.
constexpr Index padded(Index count) { return (count + 15) / 16 * 16; }

/// A view of a column-major matrix. Unlike an Eigen::Map it costs nothing to compile.
///
/// Code that runs on lanes takes *padded* blocks: each column has room for padded(rows) entries, and those past the
/// last row hold anything and may be overwritten.
///
/// The calls of a small fit take it by reference: a copy of one that has just been built stalls the processor.
template <class Scalar>
struct Block {
  Scalar* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;

  [[nodiscard]] Scalar* column(Index j) const { return data + j * stride; }
  [[nodiscard]] Scalar* last_column() const { return column(columns - 1); }
  Scalar& operator()(Index i, Index j) const { return data[i + j * stride]; }

  [[nodiscard]] Block middle_rows(Index first, Index count) const { return {data + first, count, columns, stride}; }
  [[nodiscard]] Block middle_columns(Index first, Index count) const { return {column(first), rows, count, stride}; }

  void fill(Scalar value) const {
    for (Index j = 0; j < columns; ++j) std::fill_n(column(j), rows, value);
  }

  /// For the products and decompositions that Eigen does best.
  [[nodiscard]] auto matrix() const {
    using Stride = Eigen::OuterStride<>;
    return Eigen::Map<Square<Scalar>, Eigen::Unaligned, Stride>(data, rows, columns, Stride(stride));
  }
};

template <class Matrix>
Block<typename Matrix::Scalar> block_of(Matrix& matrix) {
  static_assert(Matrix::IsVectorAtCompileTime || !Matrix::IsRowMajor);
  return {matrix.data(), matrix.rows(), matrix.cols(), matrix.rows()};
}

/// A padded block that owns its storage.
template <class Scalar, Index Inline>
class Buffer : public Block<Scalar> {
 public:
  Buffer(Index row_count, Index column_count) { reshape(row_count, column_count); }

  /// The contents are lost.
  void reshape(Index row_count, Index column_count) {
    // A stride that is a multiple of a large power of two would put every column in the same cache sets.
    const Index spacing = padded(row_count) + (padded(row_count) % 128 == 0 ? 16 : 0);
    storage_.reserve(spacing * column_count, 0);
    static_cast<Block<Scalar>&>(*this) = {storage_.data(), row_count, column_count, spacing};
  }

 private:
  Scratch<Scalar, Inline> storage_;
};

/// A matrix with about a row and a column per parameter.
template <class Scalar>
using SmallBuffer = Buffer<Scalar, padded(stack_parameters + 1) * (stack_parameters + 1)>;

}  // namespace residua::detail
