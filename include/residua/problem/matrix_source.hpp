#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/core/series.hpp"
#include "residua/problem/source.hpp"

namespace residua {

/// The A of a linear problem: a dense Eigen matrix or expression of any arithmetic type, with a row per observation.
template <class T>
concept DesignMatrix = EigenNumbers<T>;

namespace detail {

/// The matrix itself where it lies in memory, and else the value of the expression.
template <DesignMatrix Matrix>
decltype(auto) in_memory(const Matrix& matrix) {
  if constexpr (InMemory<Matrix>) return (matrix);
  else return typename Matrix::PlainObject(matrix);
}

/// The rows of the linear model A p. A is any Eigen matrix that can be read a block at a time, and is not copied.
template <class Matrix, class Scalar>
class MatrixSource final : public Source<Scalar> {
 public:
  explicit MatrixSource(const Matrix& matrix) : matrix_(matrix) {
    this->rows = matrix.rows();
    this->lanes = lane_count<Scalar>;
  }

  Cause open(const Scalar* /*p*/, Index size) override {
    return size == matrix_.cols() ? Cause()
                                  : Cause("A has # columns, but the start has # entries", matrix_.cols(), size);
  }

  void fill(const Scalar* p, Index first, Block<Scalar> block) override {
    const auto rows_of_a = matrix_.middleRows(first, block.rows).matrix().template cast<Scalar>();
    Scalar* values = block.last_column();
    std::fill_n(values, block.rows, Scalar(0));
    if (block.columns > 1) block.middle_columns(0, matrix_.cols()).matrix() = rows_of_a;
    for (Index j = 0; j < matrix_.cols(); ++j) {
      if (block.columns == 1) Eigen::Map<Vector<Scalar>>(values, block.rows) += p[j] * rows_of_a.col(j);
      else if (p[j] != 0) add_multiple(p[j], block.column(j), values, block.rows);
    }
  }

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
