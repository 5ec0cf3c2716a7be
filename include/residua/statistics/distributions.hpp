#pragma once

// The normal, Student and chi-square distributions, as far as intervals and p-values need them.

#include <cmath>
#include <numbers>

#include "residua/core/types.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// Newton's method for the root of a rising concave function f, from an x below the root. `step(x)` is -f / f'. No step
/// can overshoot, so the iteration ends when x stops rising.
template <class Step>
long double newton_from_below(long double x, Step step) {
  constexpr int most_steps = 200;  // only a safeguard: a level within rounding of 1 takes a few dozen
  for (int k = 0; k < most_steps; ++k) {
    const long double next = x + step(x);
    if (!(next > x)) break;
    x = next;
  }
  return x;
}

/// The critical value of Student's t, starting from that of the `normal` distribution, which is lower. In the angle a =
/// atan(t / sqrt(degrees)) the density is a power of cos(a). Integration by parts lowers that power by two at a time,
/// which gives the probability as a finite sum.
inline long double student_by_sums(long double level, Index degrees, long double normal) {
  const long double root = std::sqrt(static_cast<long double>(degrees));
  const bool is_odd = degrees % 2 == 1;
  const auto step = [&](long double angle) {
    const long double sine = std::sin(angle);
    const long double cosine = std::cos(angle);
    long double density = is_odd ? 2 * std::numbers::inv_pi_v<long double> : cosine;
    long double inside = is_odd ? density * angle : sine;
    for (Index k = is_odd ? 1 : 2; k < degrees; k += 2) {
      const long double term = density * cosine / static_cast<long double>(k);
      inside += term * sine;
      density = term * cosine * static_cast<long double>(k + 1);
    }
    return (level - inside) / density;
  };
  return root * std::tan(newton_from_below(std::atan(normal / root), step));
}

/// x^a exp(-x) / Gamma(a). For large a, Stirling's series cancels the huge terms before any is formed.
inline long double gamma_kernel(long double a, long double x) {
  // From here on, the first term that is left out of the series is below the rounding of a double.
  constexpr long double least_for_stirling = 50;
  if (a < least_for_stirling) return std::exp(a * std::log(x) - x) / std::tgamma(a);
  const long double excess = (x - a) / a;
  const long double w = 1 / (a * a);
  const long double stirling = (1 / 12.L - w * (1 / 360.L - w * (1 / 1260.L - w / 1680))) / a;
  return std::sqrt(a * std::numbers::inv_pi_v<long double> / 2) *
         std::exp(-a * (excess - std::log1p(excess)) - stirling);
}

}  // namespace detail

/// The z for which a standard normal variable lies in [-z, z] with probability `level`. NaN unless 0 < level < 1.
[[nodiscard]] inline double normal_critical_value(double level) {
  if (!(level > 0 && level < 1)) return detail::not_a_number<double>;
  const auto step = [&](long double u) {
    // The probability that is still missing at z = sqrt(2) u, from whichever of erf and erfc is the smaller.
    const long double missing = level < 0.5 ? level - std::erf(u) : std::erfc(u) - (1 - level);
    return missing * std::exp(u * u) / (2 * std::numbers::inv_sqrtpi_v<long double>);
  };
  return static_cast<double>(std::numbers::sqrt2_v<long double> * detail::newton_from_below(0, step));
}

/// The t for which a Student variable with so many degrees of freedom lies in [-t, t] with probability `level`. NaN
/// unless 0 < level < 1 and there is a degree of freedom.
[[nodiscard]] inline double student_critical_value(double level, Index degrees_of_freedom) {
  const double z = normal_critical_value(level);
  if (degrees_of_freedom < 1 || std::isnan(z)) return detail::not_a_number<double>;
  // The exact sum has a term for every two degrees. From here on Fisher's expansion in 1 / degrees takes its place,
  // whose error is of the order of degrees^-5.
  constexpr Index least_for_expansion = 1000;
  if (degrees_of_freedom < least_for_expansion) {
    return static_cast<double>(detail::student_by_sums(level, degrees_of_freedom, z));
  }
  const double s = z * z;
  const double w = 1 / static_cast<double>(degrees_of_freedom);
  const double third = (((3 * s + 19) * s + 17) * s - 15) / 384;
  const double fourth = ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160;
  return z * (1 + w * ((s + 1) / 4 + w * (((5 * s + 16) * s + 3) / 96 + w * (third + w * fourth))));
}

/// The probability that a chi-square variable exceeds `chi_square`: the incomplete gamma function Q(a, x) at half of
/// each argument. NaN without a degree of freedom.
[[nodiscard]] inline double chi_square_tail(double chi_square, Index degrees_of_freedom) {
  if (degrees_of_freedom < 1 || std::isnan(chi_square)) return detail::not_a_number<double>;
  if (chi_square <= 0 || std::isinf(chi_square)) return chi_square <= 0 ? 1 : 0;
  const long double a = static_cast<long double>(degrees_of_freedom) / 2;
  const long double x = chi_square / 2.L;
  // Terms below this fraction of the sum are left out. The margin is for their number, where they fall slowly.
  constexpr long double negligible = detail::epsilon<double> / 1024;
  long double sum = 0;
  if (x < a) {  // 1 - Q = kernel (1 / a + x / (a (a + 1)) + ...)
    long double term = 1 / a;
    for (Index k = 1; term > negligible * sum; ++k) {
      sum += term;
      term *= x / (a + static_cast<long double>(k));
    }
    return static_cast<double>(1 - detail::gamma_kernel(a, x) * sum);
  }
  // Q(a) = Q(a - 1) + kernel / x, down to Q(0) = 0 or Q(1/2) = erfc(sqrt(x)). All terms are positive and falling.
  long double term = 1 / x;
  for (Index left = degrees_of_freedom; left >= 2 && term > negligible * sum; left -= 2) {
    sum += term;
    term *= static_cast<long double>(left - 2) / (2 * x);
  }
  return static_cast<double>(detail::gamma_kernel(a, x) * sum +
                             (degrees_of_freedom % 2 == 1 ? std::erfc(std::sqrt(x)) : 0));
}

}  // namespace residua
