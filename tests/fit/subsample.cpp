// Long fits, which are first solved on a subsample of their data.

#include <random>

#include "fit/samples.hpp"

namespace fit::subsample {

using Eigen::Index;
using Eigen::VectorXd;

constexpr auto peak = [](auto x, const auto& p) { return p[0] * exp(-0.5 * pow((x - p[1]) / p[2], 2)) + p[3]; };

/// A solver that is named takes no warm start.
const residua::LevenbergMarquardt direct;
constexpr residua::Stopping tight{.tolerance = 1e-10};

struct Data {
  Data(Index size, const VectorXd& truth, double noise, std::mt19937& random)
      : x(VectorXd::LinSpaced(size, 0, 10)), y(residua::evaluate(peak, x, truth)) {
    std::normal_distribution<double> normal(0, noise);
    for (double& value : y) value += normal(random);
  }

  VectorXd x;
  VectorXd y;
};

TEST_CASE("A fit with a warm start takes fewer passes to the same answer", "[fit][subsample]") {
  std::mt19937 random(5);
  const Data data(20011, Eigen::Vector4d{5, 4, 1, 1}, 0.05, random);
  const VectorXd start = Eigen::Vector4d{3, 4.8, 1.5, 0};
  const VectorXd sigma = data.x.array() / 100 + 0.02;
  const auto compare = [&](const auto&... options) {
    const auto fit = residua::curve_fit(peak, data.x, data.y, start, options...);
    const auto expected = residua::curve_fit(peak, data.x, data.y, start, options..., direct, tight);
    REQUIRE(fit.converged());
    CHECK(fit.evaluations < expected.evaluations - 1);
    CHECK(fit.observations == data.x.size());
    CHECK_THAT(fit.cost, WithinRel(expected.cost, 1e-9));
    for (Index j = 0; j < 3; ++j) {
      CHECK_THAT(fit.parameters[j], WithinAbs(expected.parameters[j], 1e-3 * expected.standard_error(j)));
      CHECK_THAT(fit.standard_error(j), WithinRel(expected.standard_error(j), 1e-4));
    }
  };
  compare();
  compare(residua::Sigma{sigma});
  compare(residua::Huber{0.1});
  compare(residua::Bounds{{0, 0, 0, -1}, {9, 9, 9, 0.9}});
}

TEST_CASE("A peak that the subsample hardly shows is not lost", "[fit][subsample]") {
  std::mt19937 random(11);
  std::uniform_real_distribution<double> uniform;
  for (int trial = 0; trial < 60; ++trial) {
    const VectorXd truth =
        Eigen::Vector4d{1 + uniform(random), 2 + 6 * uniform(random), 0.01 + uniform(random) / 20, 1};
    const Data data(6000, truth, 1, random);
    const auto expected = residua::curve_fit(peak, data.x, data.y, truth, direct, tight);
    CAPTURE(trial);
    CHECK(residua::curve_fit(peak, data.x, data.y, truth).chi_square <= expected.chi_square * (1 + 1e-9));
  }
}

TEST_CASE("A fit with a warm start never ends above the cost of its start", "[fit][subsample]") {
  // The start is on a line of one point beside a broad hump. A subsample that misses the line leads to the hump.
  const Index size = 4000, line = GENERATE(range(2000, 2013));
  const auto lorentzian = [](auto x, const auto& p) { return p[0] / (1 + pow((x - p[1]) / p[2], 2)) + p[3]; };
  const VectorXd x = VectorXd::LinSpaced(size, 0, size - 1);
  const VectorXd start = Eigen::Vector4d{300, double(line), 0.8, 10};
  const VectorXd y = residua::evaluate(lorentzian, x, start) + residua::evaluate(lorentzian, x, {12, 2100, 150, 0});
  const double at_start = (residua::evaluate(lorentzian, x, start) - y).squaredNorm();
  const auto fit = residua::curve_fit(lorentzian, x, y, start);
  CAPTURE(line, fit);
  CHECK(fit.converged());
  CHECK(fit.chi_square <= at_start);
}

TEST_CASE("Bad data is refused by its own index, whether or not the subsample holds it", "[fit][subsample]") {
  std::mt19937 random(5);
  const VectorXd truth = Eigen::Vector4d{5, 4, 1, 1};
  Data data(5000, truth, 0.05, random);
  const Index bad = GENERATE(range(1000, 1020));  // longer than the stride
  data.y[bad] = std::numeric_limits<double>::quiet_NaN();
  const auto fit = residua::curve_fit(peak, data.x, data.y, truth);
  CHECK(fit.status == residua::Status::invalid_input);
  CHECK(fit.bad_index() == bad);
}

}  // namespace fit::subsample
