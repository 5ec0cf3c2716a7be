#pragma once

#include <residua/residua.hpp>

#include "support/catch.hpp"

namespace samples {

inline constexpr auto decay = [](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };

inline Eigen::VectorXd list(std::initializer_list<double> values) {
  return Eigen::VectorXd::Map(values.begin(), std::ssize(values));
}

/// Points of 5 exp(-0.7 x) + 1, with a ripple for noise.
struct Decay {
  explicit Decay(Eigen::Index size = 41) : x(Eigen::VectorXd::LinSpaced(size, 0.1, 5)), y(size) {
    for (Eigen::Index i = 0; i < size; ++i) y[i] = 5 * exp(-0.7 * x[i]) + 1 + 0.05 * sin(7.0 * double(i * i));
  }

  Eigen::VectorXd x;
  Eigen::VectorXd y;
  Eigen::VectorXd start = list({3, 1, 0.5});
};

inline void check_close(const Eigen::VectorXd& found, const Eigen::VectorXd& expected, double tolerance) {
  REQUIRE(found.size() == expected.size());
  for (Eigen::Index j = 0; j < found.size(); ++j) CHECK_THAT(found[j], WithinRel(expected[j], tolerance));
}

inline void check_same(const auto& fit, const auto& other, double tolerance = 1e-7) {
  INFO(fit.message());
  CHECK(fit.converged());
  check_close(fit.parameters, other.parameters, tolerance);
  check_close(fit.standard_errors(), other.standard_errors(), 10 * tolerance);
}

}  // namespace samples
