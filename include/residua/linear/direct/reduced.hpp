#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// A linear problem in few rows: a move z = scale * d from its point leaves residuals as long as unit (W z + r).
///
/// The columns of W have length one or zero. [W r] is a triangle for a tall problem, and a wide one's own rows.
template <class Scalar, int N>
struct Reduced {
  explicit Reduced(LinearProblem<Scalar, N>& problem) : stream(problem.stream) {}

  RowStream<Scalar>& stream;
  SmallBuffer<Scalar> rows{0, 0};
  Vector<Scalar, N> scale;
  Scalar unit = 1;

  [[nodiscard]] Index size() const { return stream.size; }
  [[nodiscard]] Scalar tolerance() const { return rank_tolerance<Scalar>(stream.source.rows, rows.rows - 1); }

  /// Entry (i, j) of the matrix that multiplies d itself.
  [[nodiscard]] Scalar unscaled(Index i, Index j) const { return rows(i, j) * scale[j]; }

  /// Entry i of the residuals after the move d, in `unit`.
  [[nodiscard]] Scalar residual(Index i, const Vector<Scalar, N>& move) const {
    Scalar result = rows(i, size());
    for (Index j = 0; j < size(); ++j) result += unscaled(i, j) * move[j];
    return result;
  }

  /// Takes all the rows as they are. False if they are at fault.
  bool gather(LinearProblem<Scalar, N>& problem) {
    rows.reshape(stream.source.rows, size() + 1);
    stream.each_block(problem.x.data(), true, [&](const auto& block) {
      for (Index j = 0; j <= size(); ++j) std::copy_n(block.rows.column(j), block.rows.rows, &rows(block.first, j));
      return true;
    });
    scale.resize(size());
    for (Index j = size(); j >= 0; --j) {
      Scalar length = norm_of(rows.rows, [&](Index i) { return rows(i, j); });
      if (!std::isfinite(length)) return problem.blame();
      if (j == size()) length = unit = length > 0 ? std::ldexp(Scalar(1), std::ilogb(length)) : 1;
      else scale[j] = length / unit;
      for (Index i = 0; length > 0 && i < rows.rows; ++i) rows(i, j) /= length;
    }
    return problem.check_range(scale);
  }
};

}  // namespace residua::detail
