#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// A linear problem reduced to a few stored rows [W r] that give the same cost: a step d from the problem's point
/// leaves residuals of norm unit |W z + r|, where z = scale * d.
///
/// [W r] is the triangular factor of the weighted rows or, where A is large and underdetermined, those rows themselves.
/// Each column of W has norm one or zero.
template <class Scalar, int N>
struct ReducedProblem {
  explicit ReducedProblem(LinearProblem<Scalar, N>& problem) : stream(problem.stream) {}

  RowStream<Scalar>& stream;
  SmallBuffer<Scalar> rows{0, 0};  ///< [W r]
  Vector<Scalar, N> scale;         ///< the norm of each column of A, in `unit`
  Scalar unit = 1;                 ///< a power of two in which residuals are measured, to keep their squares in range

  [[nodiscard]] Index size() const { return stream.size; }

  /// Columns of W count as dependent if they are so to within this.
  [[nodiscard]] Scalar tolerance() const { return rank_tolerance<Scalar>(stream.source.rows, rows.rows - 1); }

  /// Entry (i, j) of W diag(scale), the matrix that multiplies d itself.
  [[nodiscard]] Scalar unscaled(Index i, Index j) const { return rows(i, j) * scale[j]; }

  /// Entry i of W z + r after the step d.
  [[nodiscard]] Scalar residual(Index i, const Vector<Scalar, N>& step) const {
    Scalar result = rows(i, size());
    for (Index j = 0; j < size(); ++j) result += unscaled(i, j) * step[j];
    return result;
  }

  /// Copies all the rows of the problem and scales their columns. Returns false if the problem is refused.
  bool copy_rows(LinearProblem<Scalar, N>& problem) {
    rows.reshape(stream.source.rows, size() + 1);
    stream.each_block(problem.x.data(), true, [&](const auto& block) {
      for (Index j = 0; j <= size(); ++j) std::copy_n(block.rows.column(j), block.rows.rows, &rows(block.first, j));
      return true;
    });
    scale.resize(size());
    for (Index j = size(); j >= 0; --j) {  // the residuals come first, since they set the unit
      Scalar length = norm_of(rows.rows, [&](Index i) { return rows(i, j); });
      if (!std::isfinite(length)) return problem.refuse_not_finite();
      if (j == size()) length = unit = length > 0 ? std::ldexp(Scalar(1), std::ilogb(length)) : 1;
      else scale[j] = length / unit;
      for (Index i = 0; length > 0 && i < rows.rows; ++i) rows(i, j) /= length;
    }
    return problem.check_column_range(scale);
  }
};

}  // namespace residua::detail
