#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/sparse/system.hpp"

namespace residua::detail {

/// Minimises |M x - b| by conjugate gradients on the normal equations, with the residual kept in the space of b.
///
/// A Cholesky factor of M'M makes the first step the solution, and the next ones win back the digits that forming M'M
/// lost. Where no factor fits, the steps are plain ones from zero, which lead to the shortest x by themselves.
template <class Scalar>
class NormalSolver {
  using Vec = Vector<Scalar>;

 public:
  using Matrix = Eigen::SparseMatrix<Scalar, Eigen::ColMajor, Index>;

  /// Scales the matrix in place.
  NormalSolver(Matrix& matrix, FactorMemory memory) : matrix_(matrix), norms_(matrix.cols()) {
    for (Index j = 0; j < matrix.cols(); ++j)
      norms_[j] = norm_of(column(j).size(), [&](Index k) { return column(j)[k]; });
    plan(memory.bytes / sizeof(Scalar));
    const Scalar largest = norms_.maxCoeff() > 0 ? norms_.maxCoeff() : 1;
    units_ = norms_;
    for (Index j = 0; j < matrix.cols(); ++j) {
      if (!factor_ || norms_[j] == 0) units_[j] = largest;
      column(j) /= units_[j];
    }
  }

  int steps = 0;
  int factorisations = 0;

  /// The unknowns that go with the scaled matrix.
  [[nodiscard]] Vec scaled(const Vec& x) const { return x.cwiseProduct(units_); }

  Status solve(const Vec& b, Vec& x) {
    x.setZero(norms_.size());
    Status status = Status::stalled;
    if (!factor_) {
      status = refine(b, x);
    } else if (factor_barely_damped()) {
      const Vec loose = loose_columns();
      status = refine(b, x);
      if (!loose.isZero(0)) status = shorten(loose, x) && factor_barely_damped() ? refine(b, x) : Status::stalled;
    }
    x.array() /= units_.array();
    return status;
  }

 private:
  Eigen::Map<Vec> column(Index j) {
    const Index* starts = matrix_.outerIndexPtr();
    return {matrix_.valuePtr() + starts[j], starts[j + 1] - starts[j]};
  }

  /// Calls `visit(i, product)` for each term of the lower part of column j of M'M.
  template <class Visit>
  void each_product(Index j, Visit visit) const {
    for (typename Matrix::InnerIterator down(matrix_, j); down; ++down) {
      for (typename Matrix::ReverseInnerIterator along(rows_, down.row()); along && along.row() >= j; --along)
        visit(static_cast<int>(along.row()), down.value() * along.value());
    }
  }

  void plan(double most_entries) {
    rows_ = matrix_.transpose();
    BlockPattern pattern;
    List<int> seen(matrix_.cols(), -1);
    for (int j = 0; j < matrix_.cols(); ++j) {
      pattern.rows.items.push_back(j);
      each_product(j, [&](int i, Scalar /*product*/) {
        if (std::exchange(seen[i], j) != j) pattern.rows.items.push_back(i);
      });
      pattern.close_column(1);
      // The pattern of single numbers takes several times the room of their values.
      if (8 * static_cast<double>(pattern.rows.items.count()) > most_entries) return;
    }
    const Elimination order = plan_elimination(pattern, most_entries);
    if (order.fits) factor_.emplace(std::move(pattern), order);
  }

  bool factor(const Vec& damping) {
    if (factorisations++ == 0) rows_ = matrix_.transpose();
    const Lists<int>& rows = factor_->pattern.rows;
    List<Scalar> sums(matrix_.cols());
    factor_->clear();
    for (int j = 0; j < matrix_.cols(); ++j) {
      each_product(j, [&](int i, Scalar product) { sums[i] += product; });
      sums[j] += damping[j];
      for (Index e = rows.starts[j]; e < rows.starts[j + 1]; ++e) {
        factor_->set(e, j, {&sums[rows.items[e]], 1, 1, 1});
        sums[rows.items[e]] = 0;
      }
    }
    return factor_->factor();
  }

  bool factor_barely_damped() {
    return raise_until(share_, [&] { return factor(Vec::Constant(norms_.size(), share_)); });
  }

  auto solver() {
    return [this](Vec& v) { factor_->solve(v.data()); };
  }

  /// The norms of the columns that depend on others, and zero for the rest.
  Vec loose_columns() {
    const Vec damping = Vec::Constant(norms_.size(), share_);
    const Vec probe = null_part(solver(), damping, arbitrary_vector<Scalar>(norms_.size()));
    return (probe.array().abs() > least_null_entry<Scalar>).select(norms_, 0);
  }

  /// Takes out of x what M ignores. A damping that is even in the caller's units does so at right angles in those.
  bool shorten(const Vec& loose, Vec& x) {
    const Vec ratio = (loose.array() > 0).select(loose.maxCoeff() / units_.array(), 1);
    const Vec damping = null_damping_margin * share_ * ratio.cwiseAbs2();
    if (!factor(damping)) return false;
    x = without_null_part(solver(), damping, x);
    return true;
  }

  /// Ends where the residual, or its angle with every column, is rounding.
  Status refine(const Vec& b, Vec& x) {
    const Index most = factor_ ? 100 : std::min<Index>(1000 + 20 * x.size(), 1'000'000);
    Vec residual = b - matrix_ * x, direction = Vec::Zero(x.size()), gradient, image;
    Scalar last_square = infinity<Scalar>;
    for (Index step = 0; step < most; ++step, ++steps) {
      const Scalar length = residual.norm();
      gradient = matrix_.transpose() * residual;
      bool is_square_on = true;
      for (Index j = 0; j < x.size() && is_square_on; ++j) {
        const Scalar rounding = epsilon<Scalar> * (8 + std::sqrt(static_cast<Scalar>(column(j).size())));
        is_square_on = std::abs(gradient[j]) <= rounding * length * (norms_[j] / units_[j]);
      }
      if (is_square_on || length <= epsilon<Scalar> * b.norm()) return Status::converged;
      image = gradient;
      if (factor_) factor_->solve(image.data());
      const Scalar square = gradient.dot(image);
      // The factor magnifies what rounding leaves in the directions that M ignores, and then nothing is conjugate.
      if (factor_ && square < 16 * epsilon<Scalar> * length * length) last_square = infinity<Scalar>;
      direction = image + square / std::exchange(last_square, square) * direction;
      image = matrix_ * direction;
      const Scalar size = residual.dot(image) / image.squaredNorm();
      if (!std::isfinite(size)) return Status::stalled;
      x += size * direction;
      residual -= size * image;
    }
    return factor_ ? Status::stalled : Status::out_of_budget;
  }

  Matrix& matrix_;
  Matrix rows_;  ///< its transpose
  Vec norms_;    ///< of the columns as given
  Vec units_;    ///< what they were divided by
  std::optional<SparseCholesky<Scalar>> factor_;
  Scalar share_ = least_damping<Scalar>;
};

}  // namespace residua::detail
