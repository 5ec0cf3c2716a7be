#pragma once

// Iterative refinement. With r and A'r in twice the precision, its limit is the solution of the data as they are
// stored, however large the residual. The factorisation decides only how fast it gets there.

#include <algorithm>
#include <cmath>

#include "residua/linear/direct/conditioning.hpp"
#include "residua/linear/direct/linear_problem.hpp"
#include "residua/linear/direct/twofold.hpp"

namespace residua::detail {

template <class Scalar>
void add_twofold(Scalar high, Scalar low, Scalar* total) {
  Twofold<OneLane<Scalar>> sum{total[0], total[1]};
  sum.add({high, low});
  total[0] = sum.high[0];
  total[1] = sum.low[0];
}

/// For at most `block_rows` rows of A and b, with each column times a power of two, adds the high and low parts of
/// [A'r, r'r] to the two rows of `total`, where r = A x + b. A column whose power is zero is left out.
template <class Scalar, class V = UnrolledLanes<Scalar, 2>>
RESIDUA_KERNEL void add_full_gradient(const Block<const Scalar>& a, const Scalar* b, Scalar power_of_b,
                                      const Scalar* powers, const Scalar* x, const Block<Scalar>& total) {
  const Index count = (a.rows + V::width - 1) / V::width;
  Twofold<V> residuals[block_rows / V::width];
  for (Index k = 0; k < count; ++k) residuals[k] = {V::load(b + k * V::width) * power_of_b, 0};
  for (Index j = 0; j < a.columns; ++j) {
    if (x[j] == 0) continue;
    const Scalar* column = a.column(j);
    const V power = powers[j], factor = x[j];
    for (Index k = 0; k < count; ++k) add_product(residuals[k], V::load(column + k * V::width) * power, factor);
  }
  V squares = 0;
  for (Index k = 0; k < count; ++k) {
    residuals[k] = residuals[k].rounded();
    squares = multiply_add(residuals[k].high, residuals[k].high, squares);
  }
  add_twofold(sum(squares), Scalar(0), total.column(a.columns));
  for (Index j = 0; j < a.columns; ++j) {
    if (powers[j] == 0) continue;
    Twofold<V> slope;
    V rest = 0;
    for (Index k = 0; k < count; ++k) {
      const V entry = V::load(a.column(j) + k * V::width) * powers[j];
      add_product(slope, entry, residuals[k].high);
      rest = multiply_add(entry, residuals[k].low, rest);
    }
    slope.low += rest;
    for (int lane = 0; lane < V::width; ++lane) add_twofold(slope.high[lane], slope.low[lane], total.column(j));
  }
}

/// Refines the point of a problem. Residuals are measured in `unit`, a power of two, and z = scale * x.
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
      const bool counts = conditioning.moves(j) || (problem.x[j] != 0 && conditioning.scale(j) != 0);
      powers_[j] = counts ? inverse_power(conditioning.scale(j) * unit) : 0;
    }
  }

  /// `solve` applies the inverse of the scaled A'A. Returns r'r, and counts its passes in `summary`.
  Scalar run(FunctionRef<void(Vec&)> solve, Summary& summary) {
    Vec& x = problem_.x;
    Vec gradient = x;
    Scalar last = infinity<Scalar>;
    for (int passes = 1;; ++passes) {
      ++summary.evaluations;
      const Scalar squares = measure(gradient);
      Vec step = gradient;
      solve(step);
      const Scalar length = norm(step);
      // The first steps may trade an error along A's strong directions for a longer one along its weak ones.
      if (!std::isfinite(length) || (passes > 2 && length > last / 2)) return squares;
      Scalar gain = 0;
      for (Index j = 0; j < x.size(); ++j) {
        if (step[j] == 0) continue;
        gain += gradient[j] * step[j];
        x[j] = std::clamp(x[j] - step[j] / conditioning_.scale(j), problem_.box.lower[j], problem_.box.upper[j]);
      }
      const Scalar size = conditioning_.length(x.data());
      const bool knows_squares = gain <= squares / 2 || gain <= epsilon_to<Scalar>(3, 2) * size * size;
      if ((knows_squares && conditioning_.is_exact(x.data(), length, gain)) || passes == most_passes) {
        return std::max(squares - gain, Scalar(0));
      }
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
    Scalar* point = powers_.data() + size;
    for (Index j = 0; j < size; ++j) point[j] = powers_[j] == 0 ? 0 : problem_.x[j] / (powers_[j] * unit_);
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      clear_padding<Scalar, UnrolledLanes<Scalar, 2>>(rows);
      for (Index first = 0; first < rows.rows; first += block_rows) {
        const Block<const Scalar> a{rows.data + first, std::min(block_rows, rows.rows - first), size, rows.stride};
        add_full_gradient(a, a.column(size), 1 / unit_, powers_.data(), point, total);
      }
    };
    const auto add_stored = [&](const StoredRows<Scalar>& rows, const Block<Scalar>& total) {
      add_full_gradient(rows.a, rows.b, -1 / unit_, powers_.data(), point, total);
    };
    const auto add_total = [](Block<Scalar> part, Block<Scalar> total) {
      for (Index j = 0; j < part.columns; ++j) add_twofold(part(0, j), part(1, j), total.column(j));
    };
    gradient.setZero();  // serves as the origin, where the rows hold b as it is
    problem_.reduce(gradient.data(), {add_rows, add_total}, total_, add_stored);
    for (Index j = 0; j < size; ++j) {
      gradient[j] = powers_[j] == 0 ? 0 : (total_(0, j) + total_(1, j)) / (powers_[j] * unit_ * conditioning_.scale(j));
    }
    return total_(0, size) + total_(1, size);
  }

  LinearProblem<Scalar, N>& problem_;
  const Conditioning<Scalar>& conditioning_;
  Scalar unit_;
  Scratch<Scalar, 2 * stack_parameters> powers_;  ///< one per column of A, then x in the units that they give
  SmallBuffer<Scalar> total_;
};

}  // namespace residua::detail
