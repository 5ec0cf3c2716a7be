#pragma once

// What LinearLeastSquares, WeightedLeastSquares and DampedLeastSquares do with an Eigen::SparseMatrix.

#include <cmath>
#include <limits>
#include <optional>

#include "residua/linear/damped_least_squares.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/linear/linear_least_squares.hpp"
#include "residua/linear/weighted_least_squares.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/sparse/normal_solver.hpp"
#include "residua/sparse/weights.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The result of a linear fit with a sparse matrix. It has no covariance, which would be dense.
template <std::floating_point Scalar>
struct SparseLinearFit : Result<Scalar> {
  Scalar chi_square = detail::not_a_number<Scalar>;  ///< |W (A x - b)|^2; like `cost`, it leaves out the damping
  int factorisations = 0;                            ///< Cholesky factorisations; zero if none fitted in memory
};

namespace detail {

template <class T>
concept SparseLinearOption = PointNoise<T> || std::same_as<T, FactorMemory>;

/// The stacked system [W A; sqrt(mu) L] x = [W b; 0], for the weights W and the penalty L. It keeps the first fault
/// that it finds in its input, and `solve` then refuses for that.
template <class Scalar>
class SparseRows {
  using Matrix = typename NormalSolver<Scalar>::Matrix;

 public:
  template <class Given, class... Options>
  SparseRows(const Given& a, const Series& b, const Options&... options)
      : matrix_(a.template cast<Scalar>()), memory_(own_option(FactorMemory(), options...)) {
    static_assert((SparseLinearOption<Options> && ...),
                  "With a sparse matrix, the linear solvers take Sigma, ResidualWeights and FactorMemory.");
    fault_ = memory_.fault();
    if (!fault_) fault_ = apply_noise(b, settings_without<Scalar, FactorMemory>(options...).noise);
  }

  /// Appends the rows sqrt(mu) L.
  void damp(std::optional<Scalar> mu, const Penalty<Scalar>& penalty) {
    const Index size = matrix_.cols();
    if (!fault_ && !mu) fault_ = {"cross-validation needs a dense matrix; give a value for mu"};
    if (!fault_) fault_ = damping_fault(*mu);
    if (!fault_) fault_ = penalty.fault(size);
    if (fault_) return;
    Matrix stack(matrix_.rows() + penalty.rows(size), size);
    for (Index j = 0; j < size; ++j) {
      stack.startVec(j);
      for (typename Matrix::InnerIterator entry(matrix_, j); entry; ++entry)
        stack.insertBack(entry.row(), j) = entry.value();
      const Index first_row = penalty.is_diagonal() ? j : 0;
      const Index end_row = penalty.is_diagonal() ? j + 1 : penalty.rows(size);
      for (Index i = first_row; i < end_row; ++i) {
        if (penalty(i, j) != 0) stack.insertBack(matrix_.rows() + i, j) = std::sqrt(*mu) * penalty(i, j);
      }
    }
    stack.finalize();
    matrix_.swap(stack);
  }

  SparseLinearFit<Scalar> solve() {
    SparseLinearFit<Scalar> fit;
    if (fault_) {
      fit.refuse(fault_, matrix_.cols());
      return fit;
    }
    matrix_.prune([](Index /*row*/, Index /*column*/, Scalar value) { return value != 0; });
    // The right-hand side is scaled to unit length, so that no square overflows or underflows.
    const Scalar scale = norm(b_) > 0 ? norm(b_) : 1;
    Vector<Scalar> b = Vector<Scalar>::Zero(matrix_.rows());
    b.head(b_.size()) = b_ / scale;
    NormalSolver<Scalar> solver(matrix_, memory_);
    fit.status = solver.solve(b, fit.parameters);
    const Scalar residual_norm = scale * (matrix_ * solver.scaled(fit.parameters) - b).head(b_.size()).norm();
    fit.parameters *= scale;
    fit.chi_square = residual_norm * residual_norm;
    fit.cost = fit.chi_square / 2;
    fit.iterations = solver.steps;
    fit.factorisations = solver.factorisations;
    if (!fit.converged())
      fit.cause = {"the matrix is too ill-conditioned for a sparse solve; damp it, or make it dense"};
    if (!fit.parameters.allFinite()) fit.refuse({"the solution is too large to be represented"}, matrix_.cols());
    return fit;
  }

 private:
  /// Multiplies the rows of the matrix and of b by their weights, and checks them. A row of zero weight may hold NaN.
  Cause apply_noise(const Series& b, const Noise<Scalar>& noise) {
    const Index rows = matrix_.rows();
    if (rows == 0 || matrix_.cols() == 0) return {"the matrix is # by #", rows, matrix_.cols()};
    if (matrix_.cols() > std::numeric_limits<int>::max()) return {"there are more than 2^31 parameters"};
    if (b.size() != rows) return {"b has # entries for # rows", b.size(), rows};
    if (noise.values != nullptr && noise.values->size() != rows)
      return {"the noise option has # entries for # rows", noise.values->size(), rows};
    Vector<Scalar> factors(rows);
    b_.resize(rows);
    for (Index i = 0; i < rows; ++i) {
      factors[i] = row_factor(noise, i);
      if (std::isnan(factors[i])) return Cause::at("the sigma or weight of row # is out of range", i);
      b_[i] = factors[i] == 0 ? 0 : factors[i] * b.at<Scalar>(i);
      if (!std::isfinite(b_[i])) return Cause::at("entry # of b is not finite", i);
    }
    for (Index j = 0; j < matrix_.cols(); ++j) {
      for (typename Matrix::InnerIterator entry(matrix_, j); entry; ++entry) {
        entry.valueRef() = factors[entry.row()] == 0 ? 0 : factors[entry.row()] * entry.value();
        if (!std::isfinite(entry.value())) return Cause::at("the matrix is not finite at (#, #)", entry.row(), j);
      }
    }
    return {};
  }

  Matrix matrix_;
  Vector<Scalar> b_;  ///< W b
  FactorMemory memory_;
  Cause fault_;
};

}  // namespace detail
}  // namespace residua
