#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "residua/core/parallel.hpp"
#include "residua/core/status.hpp"
#include "residua/sparse/factor/cholesky.hpp"
#include "residua/sparse/factor/schur.hpp"

namespace residua {  // the same in every build

/// The most memory that a sparse Cholesky factor may take. Beyond it, conjugate gradients solve for each step.
struct FactorMemory {
  double bytes = 1 << 30;

  [[nodiscard]] Cause fault() const { return bytes >= 0 ? Cause() : Cause("FactorMemory is negative or NaN"); }
};

namespace detail {

/// The damping, as a share of the diagonal, that does no more than cover the rounding in J'J.
template <class Scalar>
inline constexpr Scalar least_damping = 64 * epsilon<Scalar>;

/// Raises a share of damping until `factor()` succeeds. False if that takes more than rounding could explain.
template <class Scalar, class Factor>
bool raise_until(Scalar& share, Factor factor) {
  for (; share <= epsilon_to<Scalar>(1, 2); share *= 16) {
    if (factor()) return true;
  }
  return false;
}

/// The part of v that a matrix H ignores, as ((H + E)^-1 E)^4 v for a slight diagonal damping E. `solve(v)` applies
/// that inverse in place.
template <class Solve, class Vec>
Vec null_part(Solve solve, const Vec& damping, Vec v) {
  constexpr int power = 4;  // a direction with a hundred times the damping's curvature then keeps 1e-8 of itself
  for (int k = 0; k < power; ++k) {
    v.array() *= damping.array();
    solve(v);
  }
  return v;
}

/// Entries between 1 and 2, the same each time, so that every null vector has a share in it.
template <class Scalar>
Vector<Scalar> arbitrary_vector(Index size) {
  std::minstd_rand engine;  // NOLINT(cert-*)
  Vector<Scalar> result(size);
  for (Scalar& entry : result) entry = static_cast<Scalar>(engine() % 4096) / 4096 + 1;
  return result;
}

/// In the null part of such a vector, with the columns scaled to length one, smaller entries than this are rounding.
template <class Scalar>
inline constexpr Scalar least_null_entry = epsilon_to<Scalar>(3, 8);

/// A damping that is to find null parts is this many times the least, so that rounding spoils only a few thousandths.
inline constexpr int null_damping_margin = 16;

/// v less that part. Each round takes out what the rounding of the last has left.
template <class Solve, class Vec>
Vec without_null_part(Solve solve, const Vec& damping, Vec v) {
  constexpr int most_rounds = 8;  // each gains two or three digits
  for (int round = 0; round < most_rounds; ++round) {
    const Vec part = null_part(solve, damping, v);
    v -= part;
    if (norm(part) <= epsilon_to<typename Vec::Scalar>(3, 4) * norm(v)) break;
  }
  return v;
}

/// Solves (H + diag(damping)) x = b. It eliminates the first blocks, and solves for the rest by a Cholesky factor if
/// that fits, and otherwise by conjugate gradients with the diagonal blocks of the Schur complement as preconditioner.
template <class Scalar>
class DampedSystem {
  using Vec = Vector<Scalar>;

 public:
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
  Index gradient_steps = 0;

  [[nodiscard]] bool is_iterative() const { return is_iterative_; }

  /// To be called when the matrix has been filled afresh.
  void forget() { schur_.forget(); }

  /// False if the damped matrix is not positive definite, as far as rounding lets one tell.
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

  /// Factors with `share` times `scale` as damping, and raises the share as far as rounding needs.
  bool factor_barely_damped(const Vec& scale, Scalar& share) {
    return raise_until(share, [&] { return factor(share * scale); });
  }

  /// v <- the solution for the right-hand side v. Conjugate gradients stop once the residual has fallen by the factor
  /// `accuracy`; false if they gave up before.
  bool solve(Vec& v, Scalar accuracy) {
    schur_.reduce(v.data());
    bool is_solved = true;
    if (is_iterative_) is_solved = iterate(v.data() + schur_.first_kept(), accuracy);
    else cholesky_->solve(v.data() + schur_.first_kept());
    schur_.expand(v.data());
    return is_solved;
  }

 private:
  /// One column of blocks of the Schur complement.
  struct Column {
    explicit Column(Index rows) : places(rows) {}

    List<Index> places;  ///< of each row's block in `values`
    Scratch<Scalar, 1> values;
  };

  void set_column(int j, Column& column) {
    const BlockPattern& pattern = cholesky_->pattern;
    const int size = pattern.size(j);
    Index total = 0;
    for (const int i : pattern.rows[j])
      column.places[i] = std::exchange(total, total + in_registers<Scalar>(pattern.size(i)) * size);
    column.values.reserve(total, 0);
    std::fill_n(column.values.data(), total, Scalar(0));
    const auto block = [&](int i) {
      return Block<Scalar>{&column.values[column.places[i]], pattern.size(i), size,
                           in_registers<Scalar>(pattern.size(i))};
    };
    const Index first = matrix_.rows.starts[schur_.eliminated + j];
    const Index end = is_iterative_ ? first + 1 : matrix_.rows.starts[schur_.eliminated + j + 1];
    for (Index e = first; e < end; ++e) {
      const Block<Scalar> to = block(matrix_.rows.items[e] - schur_.eliminated);
      const Scalar* from = matrix_.block(e);
      for (int c = 0; c < size; ++c) {
        for (Index r = e == first ? c : 0; r < to.rows; ++r) to(r, c) = *from++;
        if (e == first) to(c, c) += kept_damping_[pattern.firsts[j] + c];
      }
    }
    schur_.subtract_column(j, is_iterative_, column.places.data(), column.values.data());
    for (Index e = pattern.rows.starts[j]; e < pattern.rows.starts[j + 1]; ++e)
      cholesky_->set(e, j, block(pattern.rows.items[e]));
  }

  /// Preconditioned conjugate gradients from zero. Each iterate x has x'S x = x'b, as the solution has.
  bool iterate(Scalar* v, Scalar accuracy) {
    const Index size = kept_damping_.size();
    Eigen::Map<Vec> x(v, size);
    Vec residual = x, direction = Vec::Zero(size), image(size);
    x.setZero();
    Scalar goal = 0, last_square = infinity<Scalar>;
    for (Index step = 0; step < 100 + 4 * size; ++step, ++gradient_steps) {
      image = residual;
      cholesky_->solve(image.data());
      const Scalar square = residual.dot(image);
      if (step == 0) goal = accuracy * accuracy * square;
      if (square <= goal) return true;
      direction = image + square / std::exchange(last_square, square) * direction;
      image = -kept_damping_.cwiseProduct(direction);
      schur_.subtract_times(direction.data(), image.data());
      const Scalar length = square / -direction.dot(image);
      if (!(length > 0 && std::isfinite(length))) break;
      x += length * direction;
      residual += length * image;
    }
    return false;
  }

  BlockMatrix<Scalar>& matrix_;
  Schur<Scalar> schur_;
  std::optional<SparseCholesky<Scalar>> cholesky_;  ///< of the Schur complement, or of its diagonal blocks
  Vec kept_damping_;
  int threads_;
  bool is_iterative_ = false;
};

}  // namespace detail
}  // namespace residua
