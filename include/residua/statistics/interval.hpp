#pragma once

// The small value types in which the statistics of a fit are asked for and returned.

#include <ostream>

#include "residua/core/status.hpp"
#include "residua/statistics/number_text.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A confidence level: the probability with which an interval is to contain the true value. The default is 0.95, and a
/// plain number converts to it.
struct Confidence {
  Confidence() = default;
  Confidence(double probability) : level(probability) {}

  /// What is wrong with the level, or an empty Cause.
  [[nodiscard]] Cause fault() const {
    return level > 0 && level < 1 ? Cause() : Cause("the confidence level must be between 0 and 1, such as 0.95");
  }

  double level = 0.95;  ///< in (0, 1)
};

/// A closed interval. An end that is not known is NaN.
template <std::floating_point Scalar>
struct Interval {
  Scalar lower = detail::not_a_number<Scalar>;  ///< the lower end
  Scalar upper = detail::not_a_number<Scalar>;  ///< the upper end

  /// Whether the number lies between the ends or on one. False if an end is NaN.
  [[nodiscard]] bool contains(Scalar number) const { return lower <= number && number <= upper; }
};

/// A quantity derived from a fit, with its standard error. `lower` and `upper` are its confidence interval.
template <std::floating_point Scalar>
struct Estimate : Interval<Scalar> {
  Scalar value = detail::not_a_number<Scalar>;  ///< at the fitted parameters
  Scalar error = detail::not_a_number<Scalar>;  ///< infinite where the data do not determine the quantity
  Cause refusal;                                ///< why nothing could be computed, if so

  /// The refusal in a sentence, or an empty string.
  [[nodiscard]] std::string message() const { return refusal.message(); }
};

/// Prints "[lower, upper]".
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const Interval<Scalar>& interval) {
  return out << '[' << interval.lower << ", " << interval.upper << ']';
}

/// Prints "value +/- error", rounded as in the report of a fit, or the cause of a refusal.
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const Estimate<Scalar>& estimate) {
  if (estimate.refusal) return out << estimate.message();
  return out << detail::with_error(estimate.value, estimate.error, std::numeric_limits<Scalar>::digits10);
}

}  // namespace residua
