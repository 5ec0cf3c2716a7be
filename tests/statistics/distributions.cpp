#include "residua/statistics/distributions.hpp"

#include <cmath>
#include <numbers>

#include "support/catch.hpp"

namespace distributions {

using residua::chi_square_tail;
using residua::Index;
using residua::normal_critical_value;
using residua::student_critical_value;

TEST_CASE("Critical values match closed forms", "[distributions]") {
  const double level = GENERATE(1e-9, 0.1, 0.5, 0.6827, 0.95, 0.999, 0.999999);
  const double z = normal_critical_value(level);
  CHECK_THAT(std::erf(z / std::numbers::sqrt2), WithinRel(level, 1e-14));
  CHECK_THAT(std::erfc(z / std::numbers::sqrt2), WithinRel(1 - level, 1e-13));
  CHECK_THAT(student_critical_value(level, 1), WithinRel(std::tan(std::numbers::pi * level / 2), 1e-9));
  CHECK_THAT(student_critical_value(level, 2), WithinRel(level * std::sqrt(2 / (1 - level) / (1 + level)), 1e-9));
  CHECK_THAT(student_critical_value(level, 100'000'000), WithinRel(z * (1 + (z * z + 1) / 4e8), 1e-13));
}

TEST_CASE("Critical values match published tables", "[distributions]") {
  CHECK_THAT(normal_critical_value(0.99), WithinAbs(2.575829303549, 1e-11));
  CHECK_THAT(student_critical_value(0.95, 3), WithinAbs(3.182446, 1e-6));
  CHECK_THAT(student_critical_value(0.95, 10), WithinAbs(2.228139, 1e-6));
  CHECK_THAT(student_critical_value(0.99, 5), WithinAbs(4.032143, 1e-6));
  CHECK_THAT(student_critical_value(0.90, 30), WithinAbs(1.697261, 1e-6));
  CHECK_THAT(student_critical_value(0.95, 120), WithinAbs(1.979930, 1e-6));
  CHECK_THAT(student_critical_value(0.95, 1000), WithinAbs(1.962339, 1e-6));
}

TEST_CASE("Student's density integrates to the level, on both sides of the change of method", "[distributions]") {
  const Index degrees = GENERATE(7, 64, 999, 1000, 20'000);
  const double level = GENERATE(0.5, 0.9999);
  const auto n = static_cast<double>(degrees);
  constexpr int steps = 4000;
  const double width = student_critical_value(level, degrees) / steps;
  double simpson = 0;
  for (int k = 0; k <= steps; ++k) {
    const double weight = k == 0 || k == steps ? 1 : k % 2 == 1 ? 4 : 2;
    simpson += weight * std::exp(-(n + 1) / 2 * std::log1p(k * width * k * width / n)) * width / 3;
  }
  const double peak = std::exp(std::lgamma((n + 1) / 2) - std::lgamma(n / 2)) / std::sqrt(n * std::numbers::pi);
  CHECK_THAT(2 * peak * simpson, WithinAbs(level, 1e-10));
}

TEST_CASE("The tail of chi-square matches closed forms, far out too", "[distributions]") {
  const double x = GENERATE(1e-8, 0.3, 1.0, 2.5, 4.0, 30.0, 1200.0);
  const double one = std::erfc(std::sqrt(x / 2));
  CHECK_THAT(chi_square_tail(x, 1), WithinRel(one, 1e-12));
  CHECK_THAT(chi_square_tail(x, 2), WithinRel(std::exp(-x / 2), 1e-12));
  CHECK_THAT(chi_square_tail(x, 3), WithinRel(one + std::sqrt(2 * x / std::numbers::pi) * std::exp(-x / 2), 1e-12));
  CHECK_THAT(chi_square_tail(x, 6), WithinRel(std::exp(-x / 2) * (1 + x / 2 + x * x / 8), 1e-12));
}

TEST_CASE("The tail of chi-square matches tables, and limits for many degrees of freedom", "[distributions]") {
  CHECK_THAT(chi_square_tail(18.307038, 10), WithinAbs(0.05, 1e-7));
  CHECK_THAT(chi_square_tail(124.342113, 100), WithinAbs(0.05, 1e-7));
  CHECK_THAT(chi_square_tail(70.064895, 100), WithinAbs(0.99, 1e-7));
  // Wilson and Hilferty's cube root is normal but for an error of about 0.01 / n.
  const Index degrees = GENERATE(10'001, 1'000'000, 99'999'999, 100'000'000);
  const auto n = static_cast<double>(degrees);
  for (const double z : {-4.0, -1.0, 0.0, 0.01, 2.0, 5.0}) {
    const double x = n * std::pow(1 - 2 / (9 * n) + z * std::sqrt(2 / (9 * n)), 3);
    CHECK_THAT(chi_square_tail(x, degrees), WithinAbs(std::erfc(z / std::numbers::sqrt2) / 2, 0.02 / n));
  }
}

TEST_CASE("Distributions give NaN for arguments that mean nothing", "[distributions]") {
  for (const double level : {0.0, 1.0, 95.0, std::nan("")}) CHECK(std::isnan(student_critical_value(level, 5)));
  CHECK(std::isnan(student_critical_value(0.95, 0)));
  CHECK(std::isnan(chi_square_tail(1, 0)));
  CHECK(chi_square_tail(0, 4) == 1);
  CHECK(chi_square_tail(1e300, 400) == 0);
  CHECK(chi_square_tail(HUGE_VAL, 4) == 0);
}

}  // namespace distributions
