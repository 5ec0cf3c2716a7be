#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/jacobi_svd.hpp"
#include "residua/linear/direct/reduced_problem.hpp"
#include "residua/linear/penalty.hpp"

namespace residua::detail {

/// The generalised singular value decomposition A X = U diag(c), L X = V diag(s), where U and V have orthonormal
/// columns. Along the columns of X, a damped problem falls apart into problems of one unknown each.
///
/// A, L and b are all divided by the unit of the reduced problem.
template <class Scalar>
class GeneralisedSvd {
 public:
  /// An empty decomposition for `size` parameters.
  explicit GeneralisedSvd(Index size) : directions(size, 0) {}

  Square<Scalar> directions;     ///< X
  Vector<Scalar> c;              ///< zero for a direction that the data do not determine
  Vector<Scalar> s;              ///< zero for a direction that is not damped
  Vector<Scalar> beta;           ///< U'b
  Scalar remaining_squares = 0;  ///< |b - U beta|^2, the part of chi-square that no x removes

  [[nodiscard]] Index count() const { return c.size(); }

  /// `reduced` is the problem at the origin. Returns false, and stays empty, if A and L share a null direction.
  template <int N>
  bool compute(const ReducedProblem<Scalar, N>& reduced, const Penalty<Scalar>& penalty) {
    const bool has_fewer_rows = reduced.rows.rows < reduced.size();
    if (!(has_fewer_rows && penalty.is_invertible_diagonal())) return compute_general(reduced, penalty);
    compute_underdetermined(reduced, penalty);
    return true;
  }

 private:
  void resize(Index size, Index columns) {
    directions.setZero(size, columns);
    for (Vector<Scalar>* v : {&c, &s, &beta}) v->setZero(columns);
  }

  /// For an underdetermined A and an invertible diagonal L, this is the ordinary SVD of (A L^-1)', which has only as
  /// many columns as A has rows.
  template <int N>
  void compute_underdetermined(const ReducedProblem<Scalar, N>& reduced, const Penalty<Scalar>& penalty) {
    const Index size = reduced.size();
    const Index rows = reduced.rows.rows;
    const Scalar length = norm_of(size, [&](Index j) { return reduced.scale[j] / penalty(j, j); });
    const Scalar inverse = length > 0 ? 1 / length : 1;  // scales A L^-1 to a Frobenius norm of one
    const SmallBuffer<Scalar> stack(size + 1, rows);     // the last row holds b, which the rotations turn into U'b
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < size; ++j) stack(j, i) = reduced.unscaled(i, j) / penalty(j, j) * inverse;
      stack(size, i) = -reduced.rows(i, size);
    }
    jacobi_svd<Scalar>(stack, size);
    resize(size, rows);
    for (Index k = 0; k < rows; ++k) {
      const Scalar value = std::sqrt(dot(stack.column(k), stack.column(k), size));
      beta[k] = stack(size, k);
      if (value <= reduced.tolerance()) continue;
      c[k] = value;
      s[k] = inverse / reduced.unit;
      for (Index j = 0; j < size; ++j) directions(j, k) = stack(j, k) / value * inverse / penalty(j, j);
    }
  }

  /// For any A and L, this makes the columns of [A; t L] orthonormal and takes their CS decomposition. The factor t
  /// makes the two parts about equally large.
  template <int N>
  bool compute_general(const ReducedProblem<Scalar, N>& reduced, const Penalty<Scalar>& penalty) {
    const Index size = reduced.size();
    const Index top = reduced.rows.rows;
    const Index bottom = penalty.rows(size);
    const Scalar balance = balancing_factor(reduced, penalty);
    const SmallBuffer<Scalar> stack(top + bottom + size, size);  // [A; t L; I], where I turns into X
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i < top; ++i) stack(i, j) = reduced.unscaled(i, j);
      for (Index i = 0; i < bottom; ++i) stack(top + i, j) = balance * penalty(i, j);
      for (Index i = 0; i < size; ++i) stack(top + bottom + i, j) = Scalar(i == j);
    }
    if (!orthonormalise(stack, top + bottom, reduced.tolerance())) return false;
    jacobi_svd<Scalar>(stack, top, bottom);
    resize(size, size);
    Vector<Scalar> residuals = Vector<Scalar>::Map(reduced.rows.last_column(), top);
    for (Index k = 0; k < size; ++k) {
      const Scalar* column = stack.column(k);
      const Scalar cosine = std::sqrt(dot(column, column, top));
      const Scalar sine = std::sqrt(dot(column + top, column + top, bottom));
      std::copy_n(column + top + bottom, size, &directions(0, k));
      // A value that rounding in the columns of A could explain counts as zero.
      const auto term = [&](Index j) { return reduced.scale[j] * directions(j, k); };
      if (cosine <= reduced.tolerance() * norm_of(size, term)) continue;
      c[k] = cosine;
      s[k] = sine <= reduced.tolerance() ? 0 : sine / balance / reduced.unit;
      beta[k] = -dot(column, residuals.data(), top) / cosine;
      add_multiple(beta[k] / cosine, column, residuals.data(), top);
    }
    remaining_squares = dot(residuals.data(), residuals.data(), top);
    return true;
  }

  /// The geometric mean, over the columns, of the norm in A divided by the norm in L.
  template <int N>
  static Scalar balancing_factor(const ReducedProblem<Scalar, N>& reduced, const Penalty<Scalar>& penalty) {
    Scalar sum = 0;
    Scalar terms = 0;
    for (Index j = 0; j < reduced.size(); ++j) {
      const Scalar length = norm_of(penalty.rows(reduced.size()), [&](Index i) { return penalty(i, j); });
      if (length == 0 || reduced.scale[j] == 0) continue;
      sum += std::log(reduced.scale[j] / length);
      ++terms;
    }
    return terms > 0 ? std::exp(sum / terms) : 1;
  }

  /// Makes the columns orthonormal in their first `rows` rows, by Gram-Schmidt with one reorthogonalisation. The other
  /// rows undergo the same operations. Returns false if the columns are dependent.
  static bool orthonormalise(Block<Scalar> block, Index rows, Scalar tolerance) {
    for (Index j = 0; j < block.columns; ++j) {
      Scalar* column = block.column(j);
      for (int round = 0; round < 3; ++round) {  // round 0 only normalises, so that the tolerance is relative
        for (Index k = 0; round > 0 && k < j; ++k) {
          add_multiple(-dot(block.column(k), column, rows), block.column(k), column, block.rows);
        }
        const Scalar length = norm_of(rows, [&](Index i) { return column[i]; });
        if (!(length > (round > 0 ? tolerance : 0))) return false;
        for (Index i = 0; i < block.rows; ++i) column[i] /= length;
      }
    }
    return true;
  }
};

}  // namespace residua::detail
