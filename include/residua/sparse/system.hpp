#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "residua/algebra/conjugate_gradients.hpp"
#include "residua/core/parallel.hpp"
#include "residua/sparse/factor/cholesky.hpp"
#include "residua/sparse/factor/schur.hpp"
#include "residua/sparse/null_space.hpp"

namespace residua::detail {

/// Solves the damped normal equations (H + diag(damping)) x = b of a sparse problem.
///
/// The leading blocks are eliminated first, which leaves a system in their Schur complement S. That is solved by a
/// Cholesky factor if one fits in memory, and otherwise by conjugate gradients with the diagonal blocks of S as the
/// preconditioner (Ceres's SPARSE_SCHUR, and its ITERATIVE_SCHUR with SCHUR_JACOBI).
template <class Scalar>
class DampedSystem {
  using Vec = Vector<Scalar>;

 public:
  /// Analyses the pattern of H, whose first `eliminated` blocks are to be eliminated. `factor` overwrites parts of H.
  DampedSystem(BlockMatrix<Scalar>& matrix, int eliminated, FactorMemory memory, int threads)
      : matrix_(matrix), schur_(matrix, eliminated), threads_(threads) {
    const double most_entries = memory.bytes / sizeof(Scalar);
    if (std::optional<BlockPattern> pattern = schur_.pattern(most_entries)) {
      const Elimination plan = plan_elimination(*pattern, most_entries);
      if (plan.fits) cholesky_.emplace(std::move(*pattern), plan);
    }
    is_iterative_ = !cholesky_;
    if (is_iterative_) {
      List<int> sizes;
      for (int j = eliminated; j < matrix.count(); ++j) sizes.push_back(matrix.size(j));
      const BlockPattern diagonal(sizes, [](auto /*link*/) {});
      List<int> order(sizes.count());
      std::iota(order.begin(), order.end(), 0);
      cholesky_.emplace(diagonal, Elimination(diagonal, order, infinity<double>));
    }
  }

  int factorisations = 0;
  Index gradient_steps = 0;  ///< iterations of conjugate gradients, over all solves

  [[nodiscard]] bool is_iterative() const { return is_iterative_; }

  /// Must be called whenever the matrix has been filled with new values.
  void note_new_matrix() { schur_.note_new_matrix(); }

  /// Prepares for solves with this damping. Returns false if the damped matrix is not numerically positive definite.
  bool factor(const Vec& damping) {
    ++factorisations;
    if (!schur_.eliminate(damping.data())) return false;
    kept_damping_ = damping.tail(damping.size() - schur_.first_kept());
    cholesky_->clear();
    parallel_for(
        threads_, schur_.kept(), [&] { return Column(schur_.kept()); },
        [&](Index j, Column& column) { set_column(static_cast<int>(j), column); });
    return cholesky_->factor();
  }

  /// Factors with the damping `lambda * scale`, and raises `lambda` as far as rounding makes that necessary.
  bool factor_barely_damped(const Vec& scale, Scalar& lambda) {
    return raise_damping_until(lambda, [&] { return factor(lambda * scale); });
  }

  /// Replaces the right-hand side v by the solution. Conjugate gradients stop once the residual has fallen by the
  /// factor `accuracy`; the result is false if they gave up before that.
  bool solve(Vec& v, Scalar accuracy) {
    schur_.reduce(v.data());
    bool is_solved = true;
    if (is_iterative_) is_solved = solve_iteratively(v.data() + schur_.first_kept(), accuracy);
    else cholesky_->solve(v.data() + schur_.first_kept());
    schur_.expand(v.data());
    return is_solved;
  }

 private:
  /// One thread's scratch space for a block column of S.
  struct Column {
    explicit Column(Index rows) : places(rows) {}

    List<Index> places;  ///< where the block of each block row begins in `values`
    Scratch<Scalar, 1> values;
  };

  /// Forms block column j of the damped S, or only its diagonal block for a preconditioner, and gives it to the factor.
  void set_column(int j, Column& column) {
    const BlockPattern& pattern = cholesky_->pattern;
    const int size = pattern.size(j);
    Index total = 0;
    for (const int i : pattern.rows[j]) {
      column.places[i] = total;
      total += padded_rows<Scalar>(pattern.size(i)) * size;
    }
    column.values.reserve(total, 0);
    std::fill_n(column.values.data(), total, Scalar(0));
    const auto block = [&](int i) {
      return Block<Scalar>{&column.values[column.places[i]], pattern.size(i), size,
                           padded_rows<Scalar>(pattern.size(i))};
    };

    // Copy the column of H. Its first block is the diagonal one, which is a packed triangle and takes the damping.
    const Index first = matrix_.rows.starts[schur_.eliminated + j];
    const Index end = is_iterative_ ? first + 1 : matrix_.rows.starts[schur_.eliminated + j + 1];
    for (Index e = first; e < end; ++e) {
      const Block<Scalar> to = block(matrix_.rows.items[e] - schur_.eliminated);
      const Scalar* from = matrix_.block(e);
      for (int c = 0; c < size; ++c) {
        for (Index r = e == first ? c : 0; r < to.rows; ++r) to(r, c) = *from++;
        if (e == first) to(c, c) += kept_damping_[pattern.first_unknown[j] + c];
      }
    }

    schur_.subtract_column(j, is_iterative_, column.places.data(), column.values.data());
    for (Index e = pattern.rows.starts[j]; e < pattern.rows.starts[j + 1]; ++e)
      cholesky_->set(e, j, block(pattern.rows.items[e]));
  }

  /// Solves S x = v in place by preconditioned conjugate gradients. They start from zero, so that every iterate has
  /// x'S x = x'v like the exact solution, and the usual formula for a step's predicted decrease holds for it too.
  bool solve_iteratively(Scalar* v, Scalar accuracy) {
    const Index size = kept_damping_.size();
    // Exact arithmetic would need at most `size` steps. Rounding delays that, and this limit allows for it.
    const Index most_steps = 100 + 4 * size;
    ConjugateGradients<Vec> cg(Vec::Zero(size), Eigen::Map<const Vec>(v, size));
    Vec z(size), product(size);
    Scalar target = 0;
    bool has_converged = false;
    for (Index step = 0; step < most_steps; ++step, ++gradient_steps) {
      z = cg.residual;
      cholesky_->solve(z.data());
      const Scalar rho = cg.residual.dot(z);
      if (step == 0) target = accuracy * accuracy * rho;
      has_converged = rho <= target;
      if (has_converged) break;
      cg.update_direction(z, rho);
      multiply(cg.direction, product);
      const Scalar alpha = cg.step_length(product);
      if (!(alpha > 0 && std::isfinite(alpha))) break;
      cg.step(alpha, product);
    }
    std::copy_n(cg.solution.data(), size, v);
    return has_converged;
  }

  /// product <- S v, with the damping. The block kernels all subtract, so the product is built up negated.
  void multiply(const Vec& v, Vec& product) {
    product = -kept_damping_.cwiseProduct(v);
    schur_.subtract_times(v.data(), product.data());
    product = -product;
  }

  BlockMatrix<Scalar>& matrix_;
  Schur<Scalar> schur_;
  std::optional<SparseCholesky<Scalar>> cholesky_;  ///< the factor of S, or of its diagonal blocks
  Vec kept_damping_;                                ///< the damping of the unknowns of S
  int threads_;
  bool is_iterative_ = false;
};

}  // namespace residua::detail
