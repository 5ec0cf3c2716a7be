#pragma once

// Iterative refinement of a linear least-squares solution. With r and A'r in twice the working precision, it converges
// to the exact solution for the data as they are stored, however large the residual. The accuracy of the factorisation
// decides only how fast.

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/conditioning.hpp"
#include "residua/linear/direct/double_word.hpp"
#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Adds high + low to the double-word number in total[0] and total[1].
template <class Scalar>
void add_double_word(Scalar high, Scalar low, Scalar* total) {
  DoubleWord<OneLane<Scalar>> sum{total[0], total[1]};
  sum.add({high, low});
  total[0] = sum.high[0];
  total[1] = sum.low[0];
}

/// Adds [A'r, r'r] for r = A x + b to `total`, whose two rows hold the high and the low parts.
///
/// A has at most `block_rows` rows. Its columns and b are first multiplied by `powers` and `power_of_b`, which are
/// powers of two but for their sign. A column whose power is zero is left out.
template <class Scalar, class V = UnrolledLanes<Scalar, 2>>
RESIDUA_KERNEL void add_double_word_gradient(const Block<const Scalar>& a, const Scalar* b, Scalar power_of_b,
                                             const Scalar* powers, const Scalar* x, const Block<Scalar>& total) {
  const Index count = (a.rows + V::width - 1) / V::width;
  DoubleWord<V> residuals[block_rows / V::width];
  for (Index k = 0; k < count; ++k) residuals[k] = {V::load(b + k * V::width) * power_of_b, 0};
  for (Index j = 0; j < a.columns; ++j) {
    if (x[j] == 0) continue;
    const Scalar* column = a.column(j);
    const V power = powers[j], factor = x[j];
    for (Index k = 0; k < count; ++k) add_product(residuals[k], V::load(column + k * V::width) * power, factor);
  }
  V squares = 0;
  for (Index k = 0; k < count; ++k) {
    residuals[k] = residuals[k].normalised();
    squares = multiply_add(residuals[k].high, residuals[k].high, squares);
  }
  add_double_word(sum(squares), Scalar(0), total.column(a.columns));
  for (Index j = 0; j < a.columns; ++j) {
    if (powers[j] == 0) continue;
    DoubleWord<V> slope;
    V low_products = 0;
    for (Index k = 0; k < count; ++k) {
      const V entry = V::load(a.column(j) + k * V::width) * powers[j];
      add_product(slope, entry, residuals[k].high);
      low_products = multiply_add(entry, residuals[k].low, low_products);
    }
    slope.low += low_products;
    for (int lane = 0; lane < V::width; ++lane) add_double_word(slope.high[lane], slope.low[lane], total.column(j));
  }
}

/// Refines the point of a problem by Gauss-Newton steps that reuse one factorisation.
///
/// Residuals are measured in `unit`, a power of two. Gradients and steps are in the scaled variables z = scale * x.
template <class Scalar, int N>
class Refinement {
 public:
  using Vec = Vector<Scalar, N>;

  Refinement(LinearProblem<Scalar, N>& problem, const Conditioning<Scalar>& conditioning, Scalar unit)
      : problem_(problem),
        conditioning_(conditioning),
        unit_(unit),
        powers_(2 * problem.size()),
        total_(2, problem.size() + 1) {
    for (Index j = 0; j < problem.size(); ++j) {
      const bool is_needed = conditioning.moves(j) || (problem.x[j] != 0 && conditioning.scale(j) != 0);
      powers_[j] = is_needed ? inverse_power_of_two(conditioning.scale(j) * unit) : 0;
    }
  }

  /// `solve` applies the inverse of the scaled A'A in place. Returns r'r, and counts the passes in `summary`.
  Scalar run(FunctionRef<void(Vec&)> solve, Summary& summary) {
    Vec& x = problem_.x;
    Vec gradient = x;
    Scalar last_length = infinity<Scalar>;
    for (int passes = 1;; ++passes) {
      ++summary.evaluations;
      const Scalar squares = find_gradient(gradient);
      Vec step = gradient;
      solve(step);
      const Scalar length = norm(step);
      const bool has_stagnated = passes > unjudged_passes && length > last_length / 2;
      if (!std::isfinite(length) || has_stagnated) return squares;
      Scalar decrease = 0;
      for (Index j = 0; j < x.size(); ++j) {
        if (step[j] == 0) continue;
        decrease += gradient[j] * step[j];
        x[j] = std::clamp(x[j] - step[j] / conditioning_.scale(j), problem_.box.lower[j], problem_.box.upper[j]);
      }
      // The new r'r is a difference, which is accurate unless the step has removed most of the old one.
      const Scalar size = conditioning_.scaled_length(x.data());
      const bool knows_squares = decrease <= squares / 2 || decrease <= negligible_decrease * size * size;
      if ((knows_squares && conditioning_.has_converged(x.data(), length, decrease)) || passes == max_passes) {
        return std::max(squares - decrease, Scalar(0));
      }
      last_length = length;
    }
  }

 private:
  /// Each step must be at most half as long as the one before, except in these first passes. They may trade an error
  /// along the large singular values of A for a longer one along the small ones.
  static constexpr int unjudged_passes = 2;
  /// One or two passes usually do. This bounds the time spent on a matrix that is all but rank-deficient.
  static constexpr int max_passes = 12;
  /// A decrease in r'r below this multiple of |z|^2 is so small that its rounding error is less than the r'r
  /// that comes from rounding x itself.
  static constexpr Scalar negligible_decrease = epsilon_to<Scalar>(3, 2);

  /// The power of two that brings `length` near to one, as far as the range of the type allows.
  static Scalar inverse_power_of_two(Scalar length) {
    constexpr int limit = std::numeric_limits<Scalar>::max_exponent - 2;
    return std::ldexp(Scalar(1), -std::clamp(std::ilogb(length), -limit, limit));
  }

  /// Makes one pass over the data for the gradient with respect to z. Returns r'r.
  Scalar find_gradient(Vec& gradient) {
    const Index size = gradient.size();
    Scalar* point = powers_.data() + size;
    for (Index j = 0; j < size; ++j) point[j] = powers_[j] == 0 ? 0 : problem_.x[j] / (powers_[j] * unit_);
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      clear_padding<Scalar, UnrolledLanes<Scalar, 2>>(rows);
      for (Index first = 0; first < rows.rows; first += block_rows) {
        const Block<const Scalar> a{rows.data + first, std::min(block_rows, rows.rows - first), size, rows.stride};
        add_double_word_gradient(a, a.column(size), 1 / unit_, powers_.data(), point, total);
      }
    };
    const auto add_stored = [&](const StoredRows<Scalar>& rows, const Block<Scalar>& total) {
      add_double_word_gradient(rows.a, rows.b, -1 / unit_, powers_.data(), point, total);
    };
    const auto add_total = [](Block<Scalar> part, Block<Scalar> total) {
      for (Index j = 0; j < part.columns; ++j) add_double_word(part(0, j), part(1, j), total.column(j));
    };
    // The rows are read at the origin, where their last column is -b with no rounding from A x.
    const Vec& origin = gradient.setZero();
    problem_.sum_rows(origin.data(), {add_rows, add_total}, total_, add_stored);
    for (Index j = 0; j < size; ++j) {
      gradient[j] = powers_[j] == 0 ? 0 : (total_(0, j) + total_(1, j)) / (powers_[j] * unit_ * conditioning_.scale(j));
    }
    return total_(0, size) + total_(1, size);
  }

  LinearProblem<Scalar, N>& problem_;
  const Conditioning<Scalar>& conditioning_;
  Scalar unit_;
  /// For each column of A the power of two that scales it exactly to a norm near one, and then x in those units.
  Scratch<Scalar, 2 * stack_parameters> powers_;
  SmallBuffer<Scalar> total_;  ///< the high and low parts of [A'r, r'r]
};

}  // namespace residua::detail
