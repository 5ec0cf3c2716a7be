#pragma once

#include <ostream>

#include "residua/core/status.hpp"
#include "residua/statistics/rounding.hpp"

namespace residua {  // the same in every build

/// The probability with which an interval is to hold the truth. A plain number converts to it.
struct Confidence {
  Confidence() = default;
  Confidence(double probability) : level(probability) {}

  [[nodiscard]] Cause fault() const {
    return level > 0 && level < 1 ? Cause() : Cause("the confidence level must be between 0 and 1, such as 0.95");
  }

  double level = 0.95;
};

template <std::floating_point Scalar>
struct Interval {
  Scalar lower = detail::not_a_number<Scalar>;
  Scalar upper = detail::not_a_number<Scalar>;

  [[nodiscard]] bool contains(Scalar number) const { return lower <= number && number <= upper; }
};

/// A quantity derived from a fit, with its standard error and its interval.
template <std::floating_point Scalar>
struct Estimate : Interval<Scalar> {
  Scalar value = detail::not_a_number<Scalar>;
  Scalar error = detail::not_a_number<Scalar>;  ///< infinite where the data do not determine the quantity
  Cause refusal;                                ///< set where nothing could be computed

  [[nodiscard]] std::string message() const { return refusal.message(); }
};

template <class Scalar>
std::ostream& operator<<(std::ostream& out, const Interval<Scalar>& interval) {
  return out << '[' << interval.lower << ", " << interval.upper << ']';
}

/// Prints the value and the error, rounded as in a report.
template <class Scalar>
std::ostream& operator<<(std::ostream& out, const Estimate<Scalar>& estimate) {
  if (estimate.refusal) return out << estimate.message();
  return out << detail::with_error(estimate.value, estimate.error, std::numeric_limits<Scalar>::digits10);
}

}  // namespace residua
