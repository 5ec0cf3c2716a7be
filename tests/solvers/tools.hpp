#pragma once

#include <functional>
#include <residua/residua.hpp>
#include <vector>

#include "support/catch.hpp"

namespace tools {

using Eigen::VectorXd;

inline constexpr auto rosenbrock = [](const auto& p) { return std::array{10.0 * (p[1] - p[0] * p[0]), 1.0 - p[0]}; };

inline VectorXd list(std::initializer_list<double> values) { return VectorXd::Map(values.begin(), std::ssize(values)); }

/// What a solve showed its callback.
struct Path {
  std::vector<VectorXd> points;
  std::vector<double> costs;

  auto recorder() {
    return residua::OnIteration{[this](const auto& state) {
      points.push_back(state.parameters.template cast<double>());
      costs.push_back(static_cast<double>(state.cost));
    }};
  }
};

inline void check_near(const VectorXd& found, const VectorXd& expected, double tolerance) {
  REQUIRE(found.size() == expected.size());
  for (Eigen::Index j = 0; j < found.size(); ++j) CHECK_THAT(found[j], WithinAbs(expected[j], tolerance));
}

inline void check_minimum(const auto& result, const VectorXd& expected, double tolerance) {
  INFO(result.message());
  CHECK(result.converged());
  check_near(result.parameters.template cast<double>(), expected, tolerance);
}

}  // namespace tools
