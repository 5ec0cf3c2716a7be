#pragma once

// A fit computes in the type of its start, and converts the data to it. That ruins numbers which lie close together and
// far from zero: a float resolves a Unix time to two minutes.

#include <algorithm>
#include <cmath>
#include <span>

#include "residua/core/series.hpp"
#include "residua/problem/source.hpp"

namespace residua::detail {

/// Rounding may move a number by this share of its list's range, which leaves the differences four digits.
inline constexpr long double most_rounding = 1e-4L;

/// Rounding by less than this share is harmless even where it merges neighbours. Float does that to any long list.
inline constexpr long double harmless_rounding = 1e-5L;

/// The first of the numbers that Scalar rounds by more than `share` of their range, or -1.
template <class Scalar>
RESIDUA_OUTLINE Index first_rounded_away(const Series& numbers, long double share) {
  const auto at = [&](Index i) { return numbers.at<long double>(i); };
  long double low = infinity<long double>, high = -low;
  const auto is_safe = [&] { return epsilon<Scalar> * std::max(-low, high) <= share * (high - low); };
  // Once the numbers seen so far are spread widely enough, further ones can only help. Both ends usually settle it.
  for (Index k = 0; k < numbers.size(); ++k) {
    const long double number = at(k % 2 == 0 ? k / 2 : numbers.size() - 1 - k / 2);
    if (!std::isfinite(number)) continue;
    low = std::min(low, number);
    high = std::max(high, number);
    if (low < high && is_safe()) return -1;
  }
  for (Index i = 0; low < high && i < numbers.size(); ++i) {
    if (std::abs(at(i) - numbers.at<Scalar>(i)) > share * (high - low)) return i;
  }
  return -1;
}

/// Refuses observed values whose differences the type of the fit cannot hold.
template <class Scalar>
Cause rounding_fault_of_y(const Series& y) {
  const Index bad = y.is_exact_in<Scalar>() ? -1 : first_rounded_away<Scalar>(y, most_rounding);
  if (bad < 0) return {};
  return Cause::at(
      "rounding y[#] to the fit's scalar type blurs the data; subtract an offset from y, or widen that type, "
      "which the start sets",
      bad);
}

/// The same for each predictor, where rounding must not reach half the mean spacing either.
template <class Scalar>
Cause rounding_fault_of_x(std::span<const Series> predictors) {
  for (const Series& x : predictors) {
    if (x.is_exact_in<Scalar>()) continue;
    const long double half_spacing = 0.5L / static_cast<long double>(std::max<Index>(x.size(), 1));
    const Index bad = first_rounded_away<Scalar>(x, std::clamp(half_spacing, harmless_rounding, most_rounding));
    if (bad < 0) continue;
    return Cause::at(
        "rounding x[#] to the fit's scalar type blurs the data; subtract an origin from x, or widen that "
        "type, which the start sets",
        bad);
  }
  return {};
}

/// Both, for a source and its y, which is null where the source gives residuals.
template <class Scalar>
Cause rounding_fault(const Source<Scalar>& source, const Series* y) {
  const Cause cause = source.check_rounding();
  return cause || y == nullptr ? cause : rounding_fault_of_y<Scalar>(*y);
}

}  // namespace residua::detail
