#pragma once

// The numbers about the whole data set that the convergence test and the statistics need, and the sums behind them.

#include <algorithm>
#include <cmath>

#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// A summary of the observations, in which y is weighted as the residuals are.
template <class Scalar>
struct DataSummary {
  Index count = 0;    ///< the rows that are not dropped
  Scalar size = 0;    ///< a lower bound on the norm of y, which sets the rounding error of the residuals
  Scalar spread = 0;  ///< the square root of the chi-square of the best constant, for R^2
  Scalar centre = 0;  ///< that constant, unless the noise is correlated
  Scalar weight = 0;  ///< the norm of the weights
  Scalar bias = 0;    ///< for counts, the sum of their deviance_bias
};

/// About how far the expected deviance of a bin with this count is from 1, the value for a chi-square variable. For a
/// large mean f the excess is 1 / (6 f), and this form of it stays finite for an empty bin.
template <class V>
V deviance_bias(V count) {
  return 1 / (1 + 6 * count);
}

/// The sums, lane by lane, for the weighted fit of a constant to y. Each row has a = w and b = w (y - origin), in units
/// that the caller chooses.
template <class V>
class ConstantFitSums {
  using Scalar = typename V::Scalar;

 public:
  void add(V a, V b) {
    aa_ = multiply_add(a, a, aa_);
    ab_ = multiply_add(a, b, ab_);
    bb_ = multiply_add(b, b, bb_);
  }

  void add(const ConstantFitSums& other) {
    aa_ += other.aa_;
    ab_ += other.ab_;
    bb_ += other.bb_;
  }

  /// Adds `count` rows with a = 1 and b = (y - origin) * to_y, and returns the sum of their |y|. They must fill whole
  /// pairs of registers, whose sums are kept apart so that neither waits for the other.
  V add_unweighted(const Scalar* y, Index count, V origin, V to_y) {
    V sums[2] = {0, 0}, squares[2] = {0, 0}, magnitudes[2] = {0, 0};
    for (Index i = 0; i < count; i += 2 * V::width) {
      RESIDUA_UNROLL
      for (int k = 0; k < 2; ++k) {
        const V value = V::load(y + i + k * V::width);
        const V b = (value - origin) * to_y;
        sums[k] += b;
        squares[k] = multiply_add(b, b, squares[k]);
        magnitudes[k] += abs(value);
      }
    }
    aa_ += count / V::width;
    ab_ += sums[0] + sums[1];
    bb_ += squares[0] + squares[1];
    return magnitudes[0] + magnitudes[1];
  }

  [[nodiscard]] Scalar weight_norm() const { return std::sqrt(sum(aa_)); }
  /// The best constant, less the origin.
  [[nodiscard]] Scalar mean() const { return sum(ab_) / sum(aa_); }
  /// The norm of the weighted residuals of that constant.
  [[nodiscard]] Scalar spread() const { return std::sqrt(std::max(sum(bb_) - sum(ab_) * mean(), Scalar(0))); }

 private:
  V aa_ = 0;
  V ab_ = 0;
  V bb_ = 0;
};

}  // namespace residua::detail
