#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/scratch.hpp"

namespace residua::detail {

/// Whether `squares`, the difference of two sums of size `total`, keeps 10 digits in double and 4 in float.
template <class Scalar>
bool keeps_squares(Scalar total, Scalar squares) {
  return epsilon<Scalar> * total <= epsilon_to<Scalar>(5, 8) * squares;
}

/// How much a factorisation of A magnifies rounding, in the variables z = scale * x, whose columns have length one.
template <class Scalar>
class Conditioning {
 public:
  explicit Conditioning(Index size) : size_(size), scale_(size), inflation_(size) {}

  bool is_root = false;  ///< the factor comes from QR, and not from A'A

  /// `length(j)` is that of column j, and `variance(j)` is on the diagonal of the inverse of the scaled A'A. That is
  /// zero for a parameter which does not move.
  template <class Length, class Variance>
  void measure(Length length, Variance variance) {
    // Eigenvalues that average one have sum(l + 1 / l - 2) = trace of the inverse - rank, and no term is negative.
    Scalar condition = 2;
    for (Index j = 0; j < size_; ++j) {
      RESIDUA_SHORT_LOOP;
      const Scalar entry = variance(j);
      scale_[j] = length(j);
      inflation_[j] = std::sqrt(entry);
      condition += entry > 0 ? entry - 1 : 0;
    }
    condition_ = condition;
  }

  /// An upper limit on the norm of the inverse of the scaled A'A.
  [[nodiscard]] Scalar condition() const { return condition_; }
  [[nodiscard]] Scalar scale(Index j) const { return scale_[j]; }
  [[nodiscard]] bool moves(Index j) const { return inflation_[j] != 0; }

  /// |scale * x|.
  [[nodiscard]] Scalar length(const Scalar* x) const {
    return norm_of(size_, [&](Index j) {
      RESIDUA_SHORT_LOOP;
      return scale_[j] * x[j];
    });
  }

  /// Of a step to x that lowered r'r from `squares` by `gain`: whether it needs no refinement. Each parameter must keep
  /// 11 digits in double, or else be off by no more than a few roundings of the data.
  [[nodiscard]] bool trusts(const Scalar* step, const Scalar* x, Scalar squares, Scalar gain) const {
    const Scalar sums = std::sqrt(squares) + length(step);
    const Scalar data = sums + length(x);
    const Scalar rounding = epsilon<Scalar> * (sums * std::sqrt(condition_) + data);
    if (is_root || !keeps_squares(sums * sums, squares - gain)) return false;
    for (Index j = 0; j < size_; ++j) {
      const Scalar allowed = epsilon_to<Scalar>(5, 7) * std::abs(x[j]) * scale_[j];
      if (!(inflation_[j] * rounding <= std::max(allowed, 32 * epsilon<Scalar> * data))) return false;
    }
    return true;
  }

  /// Whether a step d from the exact gradient, with |d| = `step` and |A d|^2 = `gain`, has left x right to its last
  /// digit. The factor is that of A'A + E, or by QR of A + E, with |E| a few epsilon. So the step misses by the inverse
  /// of A'A times E d, or times E'A d + A'E d, which is far less along the weak directions.
  [[nodiscard]] bool is_exact(const Scalar* x, Scalar step, Scalar gain) const {
    const Scalar root = std::sqrt(condition_);
    const Scalar miss = 8 * epsilon<Scalar> * (is_root ? root * std::sqrt(std::abs(gain)) + step : root * step);
    const Scalar least = epsilon_to<Scalar>(1, 2) * length(x);
    for (Index j = 0; j < size_; ++j) {
      const Scalar allowed = epsilon<Scalar> * std::max(std::abs(x[j]) * scale_[j], least);
      if (moves(j) && !(std::min(step, inflation_[j] * miss) <= allowed)) return false;
    }
    return true;
  }

 private:
  Index size_;
  Scratch<Scalar, stack_parameters> scale_;
  Scratch<Scalar, stack_parameters> inflation_;  ///< of each error, over that of a column orthogonal to the others
  Scalar condition_ = 0;
};

}  // namespace residua::detail
