#pragma once

// Checks that the data survive conversion to the scalar type of a fit, which is that of its start. Numbers that are
// close together and far from zero do not: a float resolves a Unix time only to two minutes.

#include <algorithm>
#include <cmath>
#include <span>

#include "residua/core/series.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// Data are refused if rounding moves a number by more than this fraction of their range. Their differences then keep
/// about four digits.
inline constexpr double most_rounding = 1e-4;

/// Rounding x by less than this fraction of its range is accepted even if it merges neighbouring points. A float does
/// that to any long list, so a much smaller value would refuse every large fit in float.
inline constexpr double harmless_rounding = 1e-5;

/// Numbers that differ only in this many last bits of their own type count as equal, as 0.3 and 0.1 * 3 do. Such a list
/// is constant but for rounding errors, and has no differences to lose.
inline constexpr int noise_bits = 4;

/// Returns the index of the first number that conversion to Scalar moves by more than `fraction` of the range, or -1.
template <class Scalar>
RESIDUA_OUTLINE Index find_rounded_away(const Series& numbers, double fraction) {
  const auto at = [&](Index i) { return numbers.at<long double>(i); };
  long double low = infinity<long double>, high = -low;
  const auto is_safe = [&] { return epsilon<Scalar> * std::max(-low, high) <= fraction * (high - low); };
  // Once the numbers seen so far are spread widely enough, further ones can only help. So the list is read from both
  // ends in turn, which for sorted data usually decides after two numbers.
  for (Index k = 0; k < numbers.size(); ++k) {
    const long double number = at(k % 2 == 0 ? k / 2 : numbers.size() - 1 - k / 2);
    if (!std::isfinite(number)) continue;
    low = std::min(low, number);
    high = std::max(high, number);
    if (low < high && is_safe()) return -1;
  }
  const bool varies = high - low > std::ldexp(std::max(-low, high), noise_bits - numbers.digits());
  for (Index i = 0; varies && i < numbers.size(); ++i) {
    if (std::abs(at(i) - numbers.at<Scalar>(i)) > fraction * (high - low)) return i;
  }
  return -1;
}

/// The same, but it skips the search if Scalar holds the numbers' own type exactly.
template <class Scalar>
Index first_rounded_away(const Series& numbers, double fraction) {
  return numbers.digits() <= std::numeric_limits<Scalar>::digits ? -1 : find_rounded_away<Scalar>(numbers, fraction);
}

/// Refuses observed values y that the conversion to Scalar would blur.
template <class Scalar>
Cause rounding_fault_of_y(const Series& y) {
  const Index bad = first_rounded_away<Scalar>(y, most_rounding);
  if (bad < 0) return {};
  return Cause::at(
      "rounding y[#] to the fit's scalar type blurs the data; subtract an offset from y, or widen that type, "
      "which the start sets",
      bad);
}

/// Refuses predictors that the conversion would blur. Rounding must also stay below half their mean spacing.
template <class Scalar>
Cause rounding_fault_of_x(std::span<const Series> predictors) {
  for (const Series& x : predictors) {
    const double half_spacing = 0.5 / static_cast<double>(std::max<Index>(x.size(), 1));
    const Index bad = first_rounded_away<Scalar>(x, std::clamp(half_spacing, harmless_rounding, most_rounding));
    if (bad < 0) continue;
    return Cause::at(
        "rounding x[#] to the fit's scalar type blurs the data; subtract an origin from x, or widen that "
        "type, which the start sets",
        bad);
  }
  return {};
}

/// Checks both a source's own data and its y, which is null if the source gives residuals.
template <class Scalar>
Cause rounding_fault(const Source<Scalar>& source, const Series* y) {
  const Cause cause = source.check_rounding();
  return cause || y == nullptr ? cause : rounding_fault_of_y<Scalar>(*y);
}

}  // namespace residua::detail
