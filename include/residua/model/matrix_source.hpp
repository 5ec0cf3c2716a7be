#pragma once

// The source of a linear problem, whose model is A p and whose Jacobian is the matrix A itself.

#include <algorithm>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/core/series.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/model/source.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The A of a linear problem: a dense Eigen matrix or expression of any arithmetic type, with a row per observation.
template <class T>
concept DesignMatrix = EigenNumbers<T>;

namespace detail {

/// Returns a reference to a matrix that is stored in memory, or else the evaluated expression.
template <DesignMatrix Matrix>
decltype(auto) in_memory(const Matrix& matrix) {
  if constexpr (InMemory<Matrix>) return (matrix);
  else return typename Matrix::PlainObject(matrix);
}

/// A matrix with no more entries than this is likely to be in the cache, where prefetching only adds instructions.
inline constexpr Index most_entries_without_prefetch = Index{1} << 20;

/// Returns how many rows ahead to prefetch while `count` rows of A from `first` on are read: one block, or 0 for none.
template <class Scalar>
Index rows_ahead(const Block<const Scalar>& a, Index first, Index count) {
  const bool is_large = a.rows * a.columns > most_entries_without_prefetch;
  const bool has_next_block = first + 2 * count <= a.rows;
  return is_large && has_next_block ? count : 0;
}

/// Copies `Count` columns of A from `left` on to a padded block, and in the same sweep adds their products with p to
/// the block's last column. Meanwhile it prefetches the entries that are `ahead` rows further down.
template <int Count, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void copy_and_add(const Block<const Scalar>& a, const Scalar* p, const Block<Scalar>& block, Index left,
                                 Index ahead) {
  const Block<const Scalar> from = a.middle_columns(left, Count);
  const Block<Scalar> to = block.middle_columns(left, Count);
  Scalar* values = block.last_column();
  V factors[Count];
  RESIDUA_UNROLL
  for (int j = 0; j < Count; ++j) factors[j] = p[left + j];
  const auto copy_register = [&](Index i, Index available) {
    V total = left == 0 ? 0 : V::load(values + i);
    RESIDUA_UNROLL
    for (int j = 0; j < Count; ++j) {
      const V entry = V::load(from.column(j) + i, available);
      entry.store(to.column(j) + i);
      total = multiply_add(entry, factors[j], total);
    }
    total.store(values + i);
  };
  // One prefetch serves a cache line of 64 bytes.
  constexpr Index line = std::max<Index>(64 / sizeof(Scalar), V::width);
  Index i = 0;
  for (; i + line <= from.rows; i += line) {
    RESIDUA_UNROLL
    for (int j = 0; j < Count; ++j) {
      if (ahead != 0) RESIDUA_PREFETCH(from.column(j) + i + ahead);
    }
    RESIDUA_UNROLL
    for (Index k = 0; k < line; k += V::width) copy_register(i + k, V::width);
  }
  for (; i < from.rows; i += V::width) copy_register(i, from.rows - i);
}

/// Writes [A | A p] to a padded block, up to four columns in each sweep. A may be the block's own first columns.
template <class Scalar>
void copy_with_values(const Block<const Scalar>& a, const Scalar* p, const Block<Scalar>& block, Index ahead) {
  static constexpr decltype(&copy_and_add<1, Scalar>) kernels[] = {&copy_and_add<1, Scalar>, &copy_and_add<2, Scalar>,
                                                                   &copy_and_add<3, Scalar>, &copy_and_add<4, Scalar>};
  constexpr Index columns_per_sweep = std::ssize(kernels);
  for (Index j = 0; j < a.columns; j += columns_per_sweep) {
    kernels[std::min(a.columns - j, columns_per_sweep) - 1](a, p, block, j, ahead);
  }
}

/// Gives the rows of [A | A p]. A is any Eigen matrix in memory. It is read a block at a time, and never copied whole.
template <class Matrix, class Scalar>
class MatrixSource final : public Source<Scalar> {
 public:
  explicit MatrixSource(const Matrix& matrix) : matrix_(matrix) {
    this->rows = matrix.rows();
    this->lanes = lane_count<Scalar>;
    this->y_length_message = "A has # rows, but b has # entries";
    if constexpr (std::same_as<typename Matrix::Scalar, Scalar>) {
      if (matrix.rowStride() == 1)
        this->stored_jacobian = {matrix.data(), matrix.rows(), matrix.cols(), matrix.colStride()};
    }
  }

  Cause open(const Scalar* /*p*/, Index size) override {
    return size == matrix_.cols() ? Cause()
                                  : Cause("A has # columns, but the start has # entries", matrix_.cols(), size);
  }

  [[nodiscard]] Cause check_rounding() const override {
    for (Index j = 0; !std::same_as<typename Matrix::Scalar, Scalar> && j < matrix_.cols(); ++j) {
      const auto column = matrix_.col(j);
      const Index bad = first_rounded_away<Scalar>(Series(column), most_rounding);
      if (bad >= 0) return Cause::at("rounding A(#, #) to the solver's scalar type blurs its column", bad, j);
    }
    return {};
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    const Index size = matrix_.cols();
    const auto rows_of_a = matrix_.middleRows(first, block.rows).matrix().template cast<Scalar>();
    if (block.columns == 1) {
      Eigen::Map<Vector<Scalar>> values(block.data, block.rows);
      values.setZero();
      for (Index j = 0; j < size; ++j) values += p[j] * rows_of_a.col(j);
      return;
    }
    if (const Block<const Scalar>& a = this->stored_jacobian; a.data != nullptr) {
      return copy_with_values(a.middle_rows(first, block.rows), p, block, rows_ahead(a, first, block.rows));
    }
    block.middle_columns(0, size).matrix() = rows_of_a;
    copy_with_values<Scalar>({block.data, block.rows, size, block.stride}, p, block, 0);
  }

  /// The second derivatives of a linear model are zero, so there is nothing to add.
  bool add_hessian(const Scalar*, Index, Index, const Scalar*, Block<Scalar>) override { return true; }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index j = 0; j < matrix_.cols(); ++j) {
      for (Index i = 0; i < count; ++i) {
        if (std::isnan(static_cast<Scalar>(matrix_(first + i, j)))) weights[i] = 0;
      }
    }
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    for (Index j = 0; j < matrix_.cols(); ++j) {
      if (!std::isfinite(static_cast<Scalar>(matrix_(row, j)))) return Cause::at("A(#, #) is not finite", row, j);
    }
    return {};
  }

 private:
  const Matrix& matrix_;
};

}  // namespace detail
}  // namespace residua
