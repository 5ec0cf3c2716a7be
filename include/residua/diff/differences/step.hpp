#pragma once

// The step of a finite difference, and the measurements by which it is judged.
//
// A short step h loses the slope in the rounding of f, and a long one in the curvature of f. If f has the relative
// noise e and curves over a length L, the best forward step is L sqrt(e), with the relative error sqrt(e). The best
// central step is L e^(1/3), with the error e^(2/3). The default steps assume that e is epsilon and L is |p|.

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/core/types.hpp"

namespace residua::detail {

/// How a vector function f responds to a step h in one parameter. Each member is the largest over the entries of f.
template <class Scalar>
struct StepResponse {
  /// A response of up to this many times the rounding of f may be nothing but the errors of the function's own
  /// arithmetic, of which there are usually several.
  static constexpr Scalar rounding_margin = 16;

  /// A difference whose relative error is above this has no correct digit, and says nothing about the slope.
  static constexpr Scalar max_usable_error = Scalar(0.1);

  Scalar magnitude = 0;          ///< |f|
  Scalar change = 0;             ///< |h f'|
  Scalar second_difference = 0;  ///< |h^2 f''| plus noise, or infinity where f is not defined at one of the points

  [[nodiscard]] Scalar rounding() const { return epsilon<Scalar> * magnitude; }

  /// Whether the step has changed f by clearly more than rounding. Such a step is called resolved.
  [[nodiscard]] bool is_resolved() const { return change + second_difference > rounding_margin * rounding(); }

  /// The relative error of a forward difference with this step, from curvature and noise together.
  [[nodiscard]] Scalar error() const {
    return change > 0 ? (second_difference + rounding()) / change : infinity<Scalar>;
  }

  /// Takes in the response of further rows to the same step.
  void merge(const StepResponse& other) {
    *this = {std::max(magnitude, other.magnitude), std::max(change, other.change),
             std::max(second_difference, other.second_difference)};
  }
};

/// The step for one parameter: a forward step and its relative error, from which the central step follows.
template <class Scalar>
struct DifferenceStep {
  /// The relative error of the best forward difference of a function that curves and is exact but for rounding. It is
  /// also the default step, as a fraction of the parameter.
  static constexpr Scalar ideal_error = sqrt_epsilon<Scalar>;

  /// Up to this error, which is about two digits short of the ideal, a step counts as good. A larger one at the best
  /// step points to a noisy function.
  static constexpr Scalar good_error = 64 * ideal_error;

  Scalar forward = 0;          ///< 0 for the default step, which is in proportion to the parameter
  Scalar error = ideal_error;  ///< of a forward difference with that step
  Scalar noise = 0;            ///< the absolute noise in f, where a search found more than rounding
  Scalar central = 0;          ///< 0 to derive it from `forward`, which is sound unless f' is small beside f''

  /// Whether this is a long step for a parameter in which f is linear. Only such a step beats the ideal error, and it
  /// serves forward and central differences alike.
  [[nodiscard]] bool is_long() const { return error < ideal_error; }

  /// The length of the step at this value of the parameter.
  [[nodiscard]] Scalar length(Scalar parameter, bool is_central) const {
    if (is_central && central > 0) return std::max(central, shortest(parameter));
    const Scalar size = std::abs(parameter);
    const Scalar default_forward = ideal_error * (size > 0 ? size : 1);
    const Scalar central_ratio = error == ideal_error ? ideal_central_ratio : 1 / std::cbrt(error);
    const Scalar ratio = is_central && !is_long() ? central_ratio : 1;
    return std::max((forward > 0 ? forward : default_forward) * ratio, shortest(parameter));
  }

  /// The shortest step that is sure to change the parameter: a few units in its last place.
  static Scalar shortest(Scalar parameter) {
    return std::max(2 * epsilon<Scalar> * std::abs(parameter), std::numeric_limits<Scalar>::min());
  }

 private:
  /// The best central step over the best forward one, e^(1/3) / e^(1/2), for e = epsilon.
  static constexpr Scalar ideal_central_ratio = 1 / epsilon_to<Scalar>(1, 6);
};

}  // namespace residua::detail
