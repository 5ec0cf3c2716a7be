#pragma once

// Iterative refinement. With r and A'r in twice the precision, its limit is the solution of the data as they are
// stored, however large the residual. The factorisation decides only how fast it gets there.

#include <algorithm>
#include <cmath>

#include "residua/linear/linear_problem.hpp"
#include "residua/linear/twofold.hpp"

namespace residua::detail {

template <class Scalar>
void add_twofold(Scalar high, Scalar low, Scalar* total) {
  Twofold<Narrow<Scalar>> sum{total[0], total[1]};
  sum.add({high, low});
  total[0] = sum.high[0];
  total[1] = sum.low[0];
}

/// For at most `block_rows` rows [A | -b], with each column times a power of two, adds the high and low parts of
/// [A'r, r'r] to the two rows of `total`, where r = A x - b.
template <class Scalar, class V = Wide<Scalar>>
RESIDUA_KERNEL void add_full_gradient(Block<Scalar> rows, const Scalar* powers, const Scalar* x, Block<Scalar> total) {
  const Index size = rows.columns - 1;
  const Index count = (rows.rows + V::width - 1) / V::width;
  const auto entry = [&](Index k, Index j) { return V::load(rows.column(j) + k * V::width) * powers[j]; };
  Twofold<V> residuals[block_rows / V::width];
  for (Index k = 0; k < count; ++k) residuals[k] = {entry(k, size), 0};
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; x[j] != 0 && k < count; ++k) residuals[k].add(full_product(entry(k, j), V(x[j])));
  }
  V squares = 0;
  for (Index k = 0; k < count; ++k) {
    residuals[k] = residuals[k].rounded();
    squares = multiply_add(residuals[k].high, residuals[k].high, squares);
  }
  add_twofold(sum(squares), Scalar(0), total.column(size));
  for (Index j = 0; j < size; ++j) {
    Twofold<V> slope;
    for (Index k = 0; k < count; ++k) {
      Twofold<V> term = full_product(entry(k, j), residuals[k].high);
      term.low = multiply_add(entry(k, j), residuals[k].low, term.low);
      slope.add(term);
    }
    for (int lane = 0; lane < V::width; ++lane) add_twofold(slope.high[lane], slope.low[lane], total.column(j));
  }
}

/// Refines the point of a problem. Residuals are measured in `unit`, a power of two, and z = scale * x.
template <class Scalar, int N>
class Refinement {
 public:
  using Vec = Vector<Scalar, N>;

  Refinement(LinearProblem<Scalar, N>& problem, const Vec& scale, Scalar unit)
      : problem_(problem), scale_(scale), unit_(unit), powers_(2 * scale.size() + 1), total_(2, scale.size() + 1) {
    for (Index j = 0; j < scale.size(); ++j) powers_[j] = scale[j] == 0 ? 0 : inverse_power(scale[j] * unit);
    powers_[scale.size()] = 1 / unit;
  }

  int passes = 0;

  /// `solve` applies the inverse of the scaled A'A, whose condition number is about `condition`. Returns r'r.
  Scalar run(FunctionRef<void(Vec&)> solve, Scalar condition) {
    const Scalar contraction = std::min(8 * epsilon<Scalar> * condition, Scalar(1));
    Vec& x = problem_.x;
    Vec gradient = x;
    for (Scalar last = infinity<Scalar>;;) {
      const Scalar squares = measure(gradient);
      Vec step = gradient;
      solve(step);
      const Scalar length = norm(step);
      // The first steps may trade an error along A's strong directions for a longer one along its weak ones.
      if (!std::isfinite(length) || (passes > 2 && length > last / 2)) return squares;
      Scalar gain = 0;
      Scalar least = infinity<Scalar>;
      for (Index j = 0; j < x.size(); ++j) {
        if (step[j] == 0) continue;
        gain += gradient[j] * step[j];
        x[j] = std::clamp(x[j] - step[j] / scale_[j], problem_.box.lower[j], problem_.box.upper[j]);
        least = std::min(least, std::abs(x[j] * scale_[j]));
      }
      const Scalar size = scaled_norm(scale_, x);
      const bool is_exact = contraction * length <= epsilon<Scalar> * std::max(least, epsilon_to<Scalar>(1, 2) * size);
      const bool knows_squares = gain <= squares / 2 || gain <= epsilon_to<Scalar>(3, 2) * size * size;
      if ((is_exact && knows_squares) || passes == most_passes) return std::max(squares - gain, Scalar(0));
      last = length;
    }
  }

 private:
  static constexpr int most_passes = 12;

  static Scalar inverse_power(Scalar length) {
    constexpr int limit = std::numeric_limits<Scalar>::max_exponent - 2;
    return std::ldexp(Scalar(1), -std::clamp(std::ilogb(length), -limit, limit));
  }

  /// One pass: the gradient in z, and r'r.
  Scalar measure(Vec& gradient) {
    const Index size = gradient.size();
    Scalar* point = powers_.data() + size + 1;
    for (Index j = 0; j < size; ++j) point[j] = powers_[j] == 0 ? 0 : problem_.x[j] / (powers_[j] * unit_);
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      clear_padding(rows);
      for (Index first = 0; first < rows.rows; first += block_rows) {
        add_full_gradient(rows.middle_rows(first, std::min(block_rows, rows.rows - first)), powers_.data(), point,
                          total);
      }
    };
    const auto add_total = [](Block<Scalar> part, Block<Scalar> total) {
      for (Index j = 0; j < part.columns; ++j) add_twofold(part(0, j), part(1, j), total.column(j));
    };
    gradient.setZero();  // serves as the origin, where the rows hold b as it is
    problem_.stream.reduce(gradient.data(), true, {add_rows, add_total}, total_);
    for (Index j = 0; j < size; ++j) {
      gradient[j] = powers_[j] == 0 ? 0 : (total_(0, j) + total_(1, j)) / (powers_[j] * unit_ * scale_[j]);
    }
    ++passes;
    return total_(0, size) + total_(1, size);
  }

  LinearProblem<Scalar, N>& problem_;
  const Vec& scale_;
  Scalar unit_;
  Scratch<Scalar, 2 * stack_parameters + 1> powers_;  ///< one per column of [A b], then x in the units that they give
  SmallBuffer<Scalar> total_;
};

}  // namespace residua::detail
