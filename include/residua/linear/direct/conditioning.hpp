#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/scratch.hpp"

namespace residua::detail {

/// Whether `difference`, found by subtracting two sums of size `total`, is accurate enough to report as chi-square.
template <class Scalar>
bool survives_cancellation(Scalar total, Scalar difference) {
  constexpr Scalar max_relative_error = epsilon_to<Scalar>(5, 8);  // 10 digits in double, and 4 in float
  return epsilon<Scalar> * total <= max_relative_error * difference;
}

/// Estimates the rounding error in a linear solution, to decide whether to refine it and when to stop.
///
/// It works in the scaled variables z = scale * x, in which each column of A has norm one.
template <class Scalar>
class Conditioning {
 public:
  explicit Conditioning(Index size) : size_(size), scale_(size), inflation_(size) {}

  bool is_from_qr = false;  ///< the factor comes from QR of A rather than from A'A

  /// Takes the norm of each column, and the diagonal of the inverse of the scaled A'A. `variance(j)` is zero for a
  /// parameter that does not move.
  template <class Norm, class Variance>
  void measure(Norm column_norm, Variance variance) {
    // The eigenvalues l of the scaled A'A average one, so the sum of l + 1 / l - 2 is the trace of the inverse less the
    // rank. No term of that sum is negative, so each 1 / l is at most the sum plus two.
    Scalar condition = 2;
    for (Index j = 0; j < size_; ++j) {
      RESIDUA_SHORT_LOOP;
      const Scalar entry = variance(j);
      scale_[j] = column_norm(j);
      inflation_[j] = std::sqrt(entry);
      condition += entry > 0 ? entry - 1 : 0;
    }
    condition_ = condition;
  }

  /// An upper bound on the norm of the inverse of the scaled A'A.
  [[nodiscard]] Scalar condition() const { return condition_; }
  [[nodiscard]] Scalar scale(Index j) const { return scale_[j]; }
  [[nodiscard]] bool moves(Index j) const { return inflation_[j] != 0; }

  /// The norm of scale * x.
  [[nodiscard]] Scalar scaled_length(const Scalar* x) const {
    return norm_of(size_, [&](Index j) {
      RESIDUA_SHORT_LOOP;
      return scale_[j] * x[j];
    });
  }

  /// Whether a step that ended at x, and lowered r'r from `squares` by `decrease`, needs no refinement. A step from a
  /// QR factor always needs it.
  [[nodiscard]] bool is_step_accurate(const Scalar* step, const Scalar* x, Scalar squares, Scalar decrease) const {
    // Each parameter must keep 11 digits in double and 5 in float.
    constexpr Scalar max_relative_error = epsilon_to<Scalar>(5, 7);
    // One near zero cannot, so it may instead be off by as much as a few roundings of the data would move it.
    constexpr Scalar max_data_error = 32 * epsilon<Scalar>;
    const Scalar size_of_sums = std::sqrt(squares) + scaled_length(step);
    const Scalar size_of_data = size_of_sums + scaled_length(x);
    const Scalar rounding = epsilon<Scalar> * (size_of_sums * std::sqrt(condition_) + size_of_data);
    if (is_from_qr || !survives_cancellation(size_of_sums * size_of_sums, squares - decrease)) return false;
    for (Index j = 0; j < size_; ++j) {
      const Scalar allowed = max_relative_error * std::abs(x[j]) * scale_[j];
      if (!(inflation_[j] * rounding <= std::max(allowed, max_data_error * size_of_data))) return false;
    }
    return true;
  }

  /// Whether a step d of refinement, with |d| = `step` and |A d|^2 = `decrease`, has left x right to its last digit.
  ///
  /// The gradient was exact, but the factor is that of A'A + E, or by QR that of A + E. So the step is off by the
  /// inverse of A'A times E d, or times E'A d + A'E d, which is far less along the small singular values.
  [[nodiscard]] bool has_converged(const Scalar* x, Scalar step, Scalar decrease) const {
    // The norm of E is taken as this, since both factorisations are backward stable to within a few roundings.
    constexpr Scalar backward_error = 8 * epsilon<Scalar>;
    // A parameter below this share of |z| is judged as if it were that large, or else a zero would never converge.
    constexpr Scalar least_share = epsilon_to<Scalar>(1, 2);
    const Scalar root = std::sqrt(condition_);
    const Scalar error = backward_error * (is_from_qr ? root * std::sqrt(std::abs(decrease)) + step : root * step);
    const Scalar least = least_share * scaled_length(x);
    for (Index j = 0; j < size_; ++j) {
      const Scalar allowed = epsilon<Scalar> * std::max(std::abs(x[j]) * scale_[j], least);
      if (moves(j) && !(std::min(step, inflation_[j] * error) <= allowed)) return false;
    }
    return true;
  }

 private:
  Index size_;
  Scratch<Scalar, stack_parameters> scale_;      ///< the norm of each column
  Scratch<Scalar, stack_parameters> inflation_;  ///< the square root of each variance inflation factor
  Scalar condition_ = 0;
};

}  // namespace residua::detail
