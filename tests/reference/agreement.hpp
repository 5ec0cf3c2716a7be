#pragma once

#include <Eigen/Core>
#include <cmath>
#include <initializer_list>
#include <iomanip>

#include "support/catch.hpp"

namespace reference {

/// An Eigen::VectorXd that a braced list initialises, for tables of data.
struct Values : Eigen::VectorXd {
  Values() = default;
  Values(std::initializer_list<double> list) : Eigen::VectorXd(Eigen::VectorXd::Map(list.begin(), std::ssize(list))) {}

  [[nodiscard]] const Eigen::VectorXd& vector() const { return *this; }
};

/// Checks each component against its own absolute tolerance. NaN fails.
inline void check_within(const Eigen::VectorXd& actual, const Eigen::VectorXd& expected,
                         const Eigen::VectorXd& tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (Eigen::Index j = 0; j < actual.size(); ++j) {
    INFO(std::setprecision(15) << "component " << j << " is " << actual[j] << ", expected " << expected[j]);
    CHECK(std::abs(actual[j] - expected[j]) <= tolerance[j]);
  }
}

/// An expected zero must be met exactly.
inline void check_relative(const Eigen::VectorXd& actual, const Eigen::VectorXd& expected, double tolerance) {
  check_within(actual, expected, tolerance * expected.cwiseAbs());
}

inline void check_converged(const auto& fit) {
  INFO(fit.message());
  CHECK(fit.converged());
}

}  // namespace reference
