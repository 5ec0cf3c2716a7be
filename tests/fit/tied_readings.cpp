// An estimated loss scale on readings of which many are equal.

#include <random>

#include "fit/samples.hpp"

namespace fit::tied_readings {

using Eigen::VectorXd;
using residua::curve_fit;
using residua::Huber;
using samples::list;

constexpr auto line = [](auto x, const auto& p) { return p[0] + p[1] * x; };

struct Readings {
  /// `record(truth, noise)` is what the instrument gives, where the noise has unit variance.
  Readings(unsigned seed, const VectorXd& truth, auto record) : y(residua::evaluate(line, x, truth)) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    for (double& value : y) value = record(value, normal(random));
  }

  [[nodiscard]] auto fit(const auto&... options) const { return curve_fit(line, x, y, list({1, 1}), options...); }

  /// The same fit, with y hidden from the library.
  [[nodiscard]] auto fit_residuals(const auto&... options) const {
    const auto residuals = [&](const VectorXd& p) { return VectorXd(p[0] + p[1] * x.array() - y.array()); };
    return residua::LevenbergMarquardt<>{}.solve(residuals, list({1, 1}), options...);
  }

  VectorXd x = VectorXd::LinSpaced(200, 0, 199);
  VectorXd y;
};

/// With no outliers, least squares is the judge.
void check_like(const residua::Fit<double>& robust, const residua::Fit<double>& plain) {
  CAPTURE(robust, plain);
  REQUIRE(robust.converged());
  CHECK(std::abs(robust.parameters[1] - plain.parameters[1]) <= plain.standard_error(1));
  CHECK(robust.standard_error(1) > 0.5 * plain.standard_error(1));
  CHECK(robust.standard_error(1) < 1.5 * plain.standard_error(1));
}

TEST_CASE("Readings in whole steps keep their error bars under every loss", "[fit][ties]") {
  const double noise = GENERATE(0.15, 0.3, 0.45);
  const auto [step, offset] = GENERATE(table<double, double>({{1, 0}, {0.1, 273.15}, {5e-12 / 1023, 0}}));
  for (unsigned seed = 0; seed < 4; ++seed) {
    CAPTURE(noise, step, seed);
    const Readings data(seed, list({20, 0.0015}), [&, step = step, offset = offset](double truth, double error) {
      return offset + step * std::round(truth + noise * error);
    });
    check_like(data.fit(Huber{}), data.fit());
    check_like(data.fit(residua::Tukey{}), data.fit());
    check_like(data.fit(residua::Cauchy{}, residua::Sigma{step}), data.fit());
    if (noise < 0.4) check_like(data.fit_residuals(Huber{}), data.fit());
  }
}

TEST_CASE("Whole steps are seen where the curve rises by whole steps too", "[fit][ties]") {
  const Readings data(1, list({20, 2}), [](double truth, double error) { return std::round(truth + 0.3 * error); });
  check_like(data.fit(Huber{}), data.fit());
}

TEST_CASE("Intervals from rounded readings with outliers cover the truth", "[fit][ties]") {
  int covered = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    Readings data(seed, list({20, 0.0015}), [](double truth, double error) { return std::round(truth + 0.4 * error); });
    for (int i = 7; i < 200; i += 23) data.y[i] += 30.7 + i;
    const auto fit = data.fit(Huber{});
    REQUIRE(fit.standard_error(1) < 0.001);  // least squares has 0.03
    covered += fit.confidence_interval(1).contains(0.0015) ? 1 : 0;
  }
  CHECK(covered >= 180);
}

TEST_CASE("Readings that stick at one value, or are cut off below a threshold, leave the scale to the rest",
          "[fit][ties]") {
  std::mt19937 random(3);
  const Readings stuck(1, list({20, 0}),
                       [&](double truth, double error) { return truth + (random() % 3 == 0 ? error : 0); });
  CHECK_THAT(stuck.fit(Huber{}).loss_scale, WithinRel(Huber::tuning, 0.5));

  const auto peak = [](auto x, const auto& p) { return p[0] * exp(-pow((x - p[1]) / p[2], 2)); };
  Readings cut(2, list({0, 0}), [](double /*truth*/, double error) { return 0.1 * error; });
  cut.y += residua::evaluate(peak, cut.x, list({10, 100, 15}));
  cut.y = (cut.y.array() > 0.5).select(cut.y, 0);
  const auto fit = curve_fit(peak, cut.x, cut.y, list({8, 95, 20}), Huber{});
  CHECK_THAT(fit.loss_scale, WithinRel(0.1 * Huber::tuning, 0.4));
}

TEST_CASE("Glitches among constant readings are still outliers", "[fit][ties]") {
  // One glitch, the same one many times, two kinds, and a pair that happens to lie on a grid.
  const auto glitches = GENERATE(list({1000}), list({85, 85, 85, 85, 85}), list({85, 127, 85, 127}), list({120, 220}));
  Readings data(0, list({20, 0}), [](double truth, double /*error*/) { return truth; });
  for (Eigen::Index k = 0; k < glitches.size(); ++k) data.y[30 + 37 * k] = glitches[k];
  for (const auto& fit : {data.fit(Huber{}), data.fit_residuals(Huber{})}) {
    CAPTURE(glitches, fit);
    CHECK_THAT(fit.parameters[0], WithinAbs(20, 0.05));  // least squares is off by 2 or more
    CHECK(fit.confidence_interval(0, 0.99).contains(20));
  }
}

TEST_CASE("Exact data with outliers are still fitted exactly", "[fit][ties]") {
  const VectorXd truth = GENERATE(list({1, 2}), list({0.3, 0.0123}));
  Readings data(0, truth, [](double value, double /*error*/) { return value; });
  for (int i = 5; i < 200; i += 17) data.y[i] += 50;
  samples::check_close(data.fit(Huber{}).parameters, truth, 1e-8);
  samples::check_close(data.fit_residuals(Huber{}).parameters, truth, 1e-8);
}

}  // namespace fit::tied_readings
