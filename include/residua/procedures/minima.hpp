#pragma once

// How a multi-start ranks the results of its solves, and tells whether two of them are the same minimum.

#include <algorithm>
#include <cmath>
#include <concepts>

#include "residua/procedures/starts.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// The number by which results are ranked. For a Fit it is the square root of the cost, which does not overflow.
template <class Scalar, int N>
Scalar merit(const Result<Scalar, N>& result) {
  return result.cost;
}
template <class Scalar, int N>
Scalar merit(const Fit<Scalar, N>& fit) {
  return fit.scatter.root_cost;
}

/// Two solves that reach one minimum agree to this relative accuracy, 2e-6 in double. A minimum is located only to
/// about the square root of epsilon, so a much smaller value would count one minimum several times.
template <class Scalar>
inline constexpr Scalar solve_agreement = epsilon_to<Scalar>(3, 8);

/// Whether some parameter is undetermined, so that the result lies in a valley of equally good answers.
template <class Outcome>
bool is_in_valley(const Outcome& outcome) {
  if constexpr (requires { outcome.undetermined(0); }) {
    for (Index j = 0; j < outcome.parameters.size(); ++j) {
      if (outcome.undetermined(j)) return true;
    }
  }
  return false;
}

/// How far two values of a parameter may differ at one minimum, given its standard error, its magnitude and the range
/// over which it is searched.
template <class Scalar>
Scalar allowed_difference(Scalar error, Scalar magnitude, Scalar range) {
  constexpr int parts_of_error = 100;   // a hundredth of the error is far too little to matter statistically
  constexpr int parts_of_range = 1000;  // without this cap, a huge error would merge distinct minima
  constexpr Scalar least_part_of_range = epsilon_to<Scalar>(3, 4);  // a solve cannot locate a minimum more finely
  const Scalar allowed = std::clamp(error / parts_of_error, least_part_of_range * range, range / parts_of_range);

  // An error this small comes from the rounding of exact data, and then two solves differ by several such errors.
  constexpr Scalar rounding_level = epsilon_to<Scalar>(1, 2);
  constexpr int errors_of_rounding = 16;
  return error <= rounding_level * magnitude ? std::max(allowed, errors_of_rounding * error) : allowed;
}

/// Whether two solves ended at the same minimum, which they did if every parameter agrees. An undetermined parameter
/// need not agree if the fits are equally good, so a valley counts as one minimum.
template <class Outcome, class Scalar, int N>
bool is_same_minimum(const Outcome& a, const Outcome& b, const Vector<Scalar, N>& start, const Box<Scalar, N>& box) {
  constexpr Scalar rounding = 16 * epsilon<Scalar>;  // matters where the range is tiny beside the parameter itself
  for (Index j = 0; j < start.size(); ++j) {
    const Scalar magnitude = std::max(std::abs(a.parameters[j]), std::abs(b.parameters[j]));
    const Scalar range = is_drawn(box, j) ? box.upper[j] - box.lower[j] : std::max(magnitude, std::abs(start[j]));
    Scalar allowed = solve_agreement<Scalar> * range;
    if constexpr (std::same_as<Outcome, Fit<Scalar, N>>) {
      // For exact data the costs are rounding and need not agree, but R^2 is then 1 for both.
      const bool are_equally_good =
          std::abs(merit(a) - merit(b)) <= solve_agreement<Scalar> * merit(a) || a.r_squared == b.r_squared;
      if ((a.undetermined(j) || b.undetermined(j)) && are_equally_good) continue;
      const Scalar error = std::min(a.standard_error(j), b.standard_error(j));
      if (error > 0 && std::isfinite(error)) allowed = allowed_difference(error, magnitude, range);
    }
    if (std::abs(a.parameters[j] - b.parameters[j]) > allowed + rounding * magnitude) return false;
  }
  return true;
}

}  // namespace residua::detail
