#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residua/algebra/conjugate_gradients.hpp"
#include "residua/core/status.hpp"
#include "residua/sparse/factor/cholesky.hpp"
#include "residua/sparse/null_space.hpp"

namespace residua::detail {

/// Minimises |M x - b| for a sparse matrix M by CGLS, which is conjugate gradients on the normal equations with the
/// residual b - M x kept in the space of b.
///
/// A Cholesky factor of M'M is the preconditioner. The first step is then the solution of the normal equations, and the
/// next ones win back the digits that forming M'M lost. Where no factor fits in memory there is no preconditioner, and
/// the iteration from zero leads to the minimum-norm solution by itself.
template <class Scalar>
class NormalSolver {
  using Vec = Vector<Scalar>;

 public:
  using Matrix = Eigen::SparseMatrix<Scalar, Eigen::ColMajor, Index>;

  /// Scales the matrix in place. With a factor, each column gets unit length. Without one, all columns get the same
  /// scale, since different ones would change which solution has the least norm.
  NormalSolver(Matrix& matrix, FactorMemory memory) : matrix_(matrix), norms_(matrix.cols()) {
    for (Index j = 0; j < matrix.cols(); ++j)
      norms_[j] = norm_of(column(j).size(), [&](Index k) { return column(j)[k]; });
    plan_factor(memory.bytes / sizeof(Scalar));
    const Scalar largest = norms_.maxCoeff() > 0 ? norms_.maxCoeff() : 1;
    scales_ = norms_;
    for (Index j = 0; j < matrix.cols(); ++j) {
      if (!factor_ || norms_[j] == 0) scales_[j] = largest;
      column(j) /= scales_[j];
    }
  }

  int steps = 0;  ///< iterations of conjugate gradients
  int factorisations = 0;

  /// Converts a solution to the unknowns of the scaled matrix.
  [[nodiscard]] Vec scaled(const Vec& x) const { return x.cwiseProduct(scales_); }

  /// Sets x to the solution, in the units of the matrix as it was given. Dependent columns give the minimum-norm one.
  Status solve(const Vec& b, Vec& x) {
    x.setZero(norms_.size());
    const Status status = factor_ ? solve_with_factor(b, x) : iterate(b, x);
    x.array() /= scales_.array();
    return status;
  }

 private:
  Status solve_with_factor(const Vec& b, Vec& x) {
    if (!factor_barely_damped()) return Status::stalled;
    const Vec dependent = dependent_columns();
    const Status status = iterate(b, x);
    if (dependent.isZero(0)) return status;
    // The projection needs a factor of its own, and disturbs the fit a little, which a second run repairs.
    if (!remove_null_part(dependent, x) || !factor_barely_damped()) return Status::stalled;
    return iterate(b, x);
  }

  /// The stored entries of column j.
  Eigen::Map<Vec> column(Index j) {
    const Index* starts = matrix_.outerIndexPtr();
    return {matrix_.valuePtr() + starts[j], starts[j + 1] - starts[j]};
  }

  /// Calls `visit(i, product)` for each term M(k, i) M(k, j) of column j of M'M, on and below the diagonal.
  template <class Visit>
  void each_normal_term(Index j, Visit visit) const {
    for (typename Matrix::InnerIterator down(matrix_, j); down; ++down) {
      for (typename Matrix::ReverseInnerIterator along(transpose_, down.row()); along && along.row() >= j; --along)
        visit(static_cast<int>(along.row()), down.value() * along.value());
    }
  }

  /// Analyses the pattern of M'M, and sets up the factor unless it would hold more than `most_entries` numbers.
  void plan_factor(double most_entries) {
    // Each block here is one number, so its indices and offsets take several times the room of its value.
    constexpr double room_per_entry = 8;
    transpose_ = matrix_.transpose();
    BlockPattern pattern;
    List<int> seen(matrix_.cols(), -1);
    for (int j = 0; j < matrix_.cols(); ++j) {
      pattern.rows.items.push_back(j);
      each_normal_term(j, [&](int i, Scalar /*product*/) {
        if (std::exchange(seen[i], j) != j) pattern.rows.items.push_back(i);
      });
      pattern.close_column(1);
      if (room_per_entry * static_cast<double>(pattern.rows.items.count()) > most_entries) return;
    }
    const Elimination order = plan_elimination(pattern, most_entries);
    if (order.fits) factor_.emplace(std::move(pattern), order);
  }

  /// Forms M'M + diag(damping) and factors it. Returns false if it is not numerically positive definite.
  bool factor(const Vec& damping) {
    if (factorisations++ == 0) transpose_ = matrix_.transpose();  // the columns were scaled after planning
    const Lists<int>& rows = factor_->pattern.rows;
    List<Scalar> sums(matrix_.cols());
    factor_->clear();
    for (int j = 0; j < matrix_.cols(); ++j) {
      each_normal_term(j, [&](int i, Scalar product) { sums[i] += product; });
      sums[j] += damping[j];
      for (Index e = rows.starts[j]; e < rows.starts[j + 1]; ++e) {
        factor_->set(e, j, {&sums[rows.items[e]], 1, 1, 1});
        sums[rows.items[e]] = 0;
      }
    }
    return factor_->factor();
  }

  bool factor_barely_damped() {
    return raise_damping_until(damping_, [&] { return factor(Vec::Constant(norms_.size(), damping_)); });
  }

  /// A function that applies the inverse of the matrix that was factored last.
  auto solver() {
    return [this](Vec& v) { factor_->solve(v.data()); };
  }

  /// For each column, its norm as given if it takes part in a linear dependency, and otherwise zero.
  Vec dependent_columns() {
    const Vec damping = Vec::Constant(norms_.size(), damping_);
    const Vec probe = null_part(solver(), damping, null_space_probe<Scalar>(norms_.size()));
    return (probe.array().abs() > least_null_entry<Scalar>).select(norms_, 0);
  }

  /// Projects the null space of M out of x. The damping is equal for all dependent columns in the caller's
  /// units, so the projection is orthogonal in those units and leaves the minimum-norm solution. Returns false
  /// if the factor fails.
  bool remove_null_part(const Vec& dependent, Vec& x) {
    const Vec ratio = (dependent.array() > 0).select(dependent.maxCoeff() / scales_.array(), 1);
    const Vec damping = null_damping_margin * damping_ * ratio.cwiseAbs2();
    if (!factor(damping)) return false;
    x = without_null_part(solver(), damping, x);
    return true;
  }

  /// Improves x until the residual is zero, or is orthogonal to every column, to within rounding.
  Status iterate(const Vec& b, Vec& x) {
    ConjugateGradients<Vec> cg(x, b - matrix_ * x);
    const Status status = run(cg, b.norm());
    x = std::move(cg.solution);
    return status;
  }

  /// The loop of CGLS. Its step length minimises |r| exactly, so the residual falls even where the factor is poor.
  Status run(ConjugateGradients<Vec>& cg, Scalar norm_of_b) {
    // A step lowers |r|^2 by about rho. Below this fraction of |r|^2, rho is mostly rounding in the null space of M,
    // which the factor magnifies. The directions are then no longer conjugate, so the recurrence is restarted.
    constexpr Scalar least_reliable_decrease = 16 * epsilon<Scalar>;
    Vec gradient, z, product;
    for (Index step = 0; step < most_steps(); ++step, ++steps) {
      const Scalar residual_norm = cg.residual.norm();
      gradient = matrix_.transpose() * cg.residual;
      const bool is_exact = residual_norm <= epsilon<Scalar> * norm_of_b;
      if (is_exact || is_orthogonal_to_columns(gradient, residual_norm)) return Status::converged;
      z = gradient;
      if (factor_) factor_->solve(z.data());
      const Scalar rho = gradient.dot(z);
      if (factor_ && rho < least_reliable_decrease * residual_norm * residual_norm) cg.restart();
      cg.update_direction(z, rho);
      product = matrix_ * cg.direction;
      const Scalar alpha = cg.residual.dot(product) / product.squaredNorm();
      if (!std::isfinite(alpha)) return Status::stalled;
      cg.step(alpha, product);
    }
    return factor_ ? Status::stalled : Status::out_of_budget;
  }

  /// With a factor a few steps suffice, so a hundred mean that the factor is too inaccurate. Without one, exact
  /// arithmetic would take a step for each unknown, and rounding makes that many times more.
  [[nodiscard]] Index most_steps() const {
    return factor_ ? 100 : std::min<Index>(1000 + 20 * norms_.size(), 1'000'000);
  }

  /// Whether each entry of `gradient` = M'r is within the rounding of its own dot product.
  bool is_orthogonal_to_columns(const Vec& gradient, Scalar residual_norm) {
    // The rounding of a sum grows as the root of its number of terms. This much more allows for the rounding in r.
    constexpr int margin = 8;
    for (Index j = 0; j < gradient.size(); ++j) {
      const Scalar rounding = epsilon<Scalar> * (margin + std::sqrt(static_cast<Scalar>(column(j).size())));
      if (!(std::abs(gradient[j]) <= rounding * residual_norm * (norms_[j] / scales_[j]))) return false;
    }
    return true;
  }

  Matrix& matrix_;
  Matrix transpose_;                              ///< for walking along the rows of the matrix
  Vec norms_;                                     ///< of the columns as they were given
  Vec scales_;                                    ///< what each column was divided by
  std::optional<SparseCholesky<Scalar>> factor_;  ///< empty where it would not fit in memory
  Scalar damping_ = least_damping<Scalar>;        ///< added to the unit diagonal of M'M
};

}  // namespace residua::detail
