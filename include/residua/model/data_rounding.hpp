#pragma once

// A fit computes in the type of its start, and converts the data to it. That ruins numbers which lie close together and
// far from zero: a float resolves a Unix time to two minutes.

#include <algorithm>
#include <cmath>
#include <span>

#include "residua/core/series.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// Rounding may move a number by this share of its list's range, which leaves the differences four digits.
inline constexpr double most_rounding = 1e-4;

/// Rounding by less than this share is harmless even where it merges neighbours. Float does that to any long list.
inline constexpr double harmless_rounding = 1e-5;

/// A list that varies only in so many last bits of its own type is constant, as 0.3 and 0.1 * 3 are.
inline constexpr int noise_bits = 4;

/// The first of the numbers that Scalar rounds by more than `share` of their range, or -1.
template <class Scalar>
RESIDUA_OUTLINE Index find_rounded_away(const Series& numbers, double share) {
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
  const bool varies = high - low > std::ldexp(std::max(-low, high), noise_bits - numbers.digits());
  for (Index i = 0; varies && i < numbers.size(); ++i) {
    if (std::abs(at(i) - numbers.at<Scalar>(i)) > share * (high - low)) return i;
  }
  return -1;
}

/// The same, at no cost for a type that Scalar holds exactly.
template <class Scalar>
Index first_rounded_away(const Series& numbers, double share) {
  return numbers.digits() <= std::numeric_limits<Scalar>::digits ? -1 : find_rounded_away<Scalar>(numbers, share);
}

/// Refuses observed values whose differences the type of the fit cannot hold.
template <class Scalar>
Cause rounding_fault_of_y(const Series& y) {
  const Index bad = first_rounded_away<Scalar>(y, most_rounding);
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

/// Both, for a source and its y, which is null where the source gives residuals.
template <class Scalar>
Cause rounding_fault(const Source<Scalar>& source, const Series* y) {
  const Cause cause = source.check_rounding();
  return cause || y == nullptr ? cause : rounding_fault_of_y<Scalar>(*y);
}

}  // namespace residua::detail
