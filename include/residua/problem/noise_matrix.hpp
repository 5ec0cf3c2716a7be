#pragma once

// Checks and factors the covariance matrix of correlated noise, or its inverse. Whitening by the Cholesky factor then
// turns generalised least squares into ordinary least squares.

#include <Eigen/Cholesky>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// Multiplies a block with a row for each observation by R, where R'R is the inverse of the noise's covariance.
template <class Scalar>
using Whitener = std::function<void(Block<Scalar>)>;

/// How far the entries (i, j) and (j, i) of a noise matrix may differ, relative to the geometric mean of their two
/// diagonal entries. It is 2e-6 in double, which allows for the rounding in a computed inverse and still catches a
/// matrix with only one triangle filled in.
template <class Scalar>
inline constexpr Scalar asymmetry_tolerance = epsilon_to<Scalar>(3, 8);

/// Names the first entry that is not finite or that breaks the symmetry.
template <class Scalar>
Cause check_noise_entries(const Square<Scalar>& matrix) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      if (!std::isfinite(matrix(i, j) + matrix(j, i))) {
        return Cause::at("the noise matrix is not finite at (#, #)", i, j);
      }
      const Scalar diagonal_mean = std::sqrt(std::abs(matrix(i, i))) * std::sqrt(std::abs(matrix(j, j)));
      if (std::abs(matrix(i, j) - matrix(j, i)) > asymmetry_tolerance<Scalar> * diagonal_mean) {
        return Cause::at("the noise matrix is not symmetric at (#, #)", i, j);
      }
    }
  }
  return {};
}

/// Marginalises observation i, and leaves a row and column of the identity in its place. For an inverse covariance,
/// that takes the Schur complement.
template <bool IsInverse, class Scalar>
void marginalise_observation(Square<Scalar>& matrix, Index i) {
  if (IsInverse && matrix(i, i) > 0) {
    const Vector<Scalar> column = matrix.col(i) / std::sqrt(matrix(i, i));
    for (Index j = 0; j < matrix.cols(); ++j) matrix.col(j) -= column[j] * column;
  }
  matrix.row(i).setZero();
  matrix.col(i).setZero();
  matrix(i, i) = 1;
}

/// Sets `whiten` from a covariance matrix or its inverse, or returns what is wrong with the matrix. Observations whose
/// weight is zero are left out.
template <bool IsInverse, class Scalar>
Cause factor_noise_matrix(Square<Scalar> matrix, std::span<const Scalar> weights, Whitener<Scalar>& whiten) {
  const Index size = std::ssize(weights);
  if (matrix.rows() != size || matrix.cols() != size) {
    return {"the noise matrix is # by # for # observations", matrix.rows(), matrix.cols(), size};
  }
  for (Index i = 0; i < size; ++i) {
    if (weights.data()[i] == 0) marginalise_observation<IsInverse>(matrix, i);
  }
  if (const Cause cause = check_noise_entries(matrix)) return cause;

  // LLT reports success on many singular matrices. A pivot is its diagonal entry less up to `size` products, so one
  // within a few roundings of each of them may as well be zero.
  const Scalar least_relative_pivot = 4 * Scalar(size) * epsilon<Scalar>;
  Eigen::LLT<Square<Scalar>> cholesky(matrix);
  for (Index i = 0; i < size; ++i) {
    const Scalar pivot = cholesky.matrixLLT()(i, i) * cholesky.matrixLLT()(i, i);
    if (cholesky.info() != Eigen::Success || !(pivot > least_relative_pivot * matrix(i, i))) {
      return {"the noise matrix is not positive definite"};
    }
  }
  whiten = [root = std::move(cholesky)](Block<Scalar> block) {
    auto rows = block.matrix();
    if constexpr (IsInverse) rows = (root.matrixU() * rows).eval();
    else root.matrixL().solveInPlace(rows);
  };
  return {};
}

}  // namespace residua::detail
