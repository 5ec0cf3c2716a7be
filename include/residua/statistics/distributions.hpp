#pragma once

#include <cmath>
#include <numbers>

#include "residua/core/types.hpp"

namespace residua {  // the same in every build
namespace detail {

/// Newton's method for a rising concave function, from below its root, where every step falls short and none fails.
/// `step(x)` is -f / f'.
template <class Step>
long double climb(long double x, Step step) {
  for (int k = 0; k < 200; ++k) {
    const long double next = x + step(x);
    if (!(next > x)) break;
    x = next;
  }
  return x;
}

/// Student's t for a whole number of degrees of freedom. In the angle a = atan(t / sqrt(degrees)) the density is a
/// power of cos(a), which integrates by parts two degrees at a time.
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
  return root * std::tan(climb(std::atan(normal / root), step));
}

/// x^a exp(-x) / Gamma(a). For large a, Stirling's series cancels the huge terms before any is formed.
inline long double gamma_kernel(long double a, long double x) {
  if (a < 50) return std::exp(a * std::log(x) - x) / std::tgamma(a);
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
    const long double missing = level < 0.5 ? level - std::erf(u) : std::erfc(u) - (1 - level);
    return missing * std::exp(u * u) / (2 * std::numbers::inv_sqrtpi_v<long double>);
  };
  return static_cast<double>(std::numbers::sqrt2_v<long double> * detail::climb(0, step));
}

/// The same for Student's t. NaN also without a degree of freedom.
[[nodiscard]] inline double student_critical_value(double level, Index degrees_of_freedom) {
  const double z = normal_critical_value(level);
  if (degrees_of_freedom < 1 || std::isnan(z)) return detail::not_a_number<double>;
  if (degrees_of_freedom < 1000) return static_cast<double>(detail::student_by_sums(level, degrees_of_freedom, z));
  // Fisher's expansion in 1 / degrees.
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
