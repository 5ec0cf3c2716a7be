#include <cmath>
#include <numbers>
#include <random>
#include <residua/fit/evaluate.hpp>
#include <residua/models/stock_fit.hpp>
#include <string>
#include <vector>

#include "reference/agreement.hpp"

namespace stock {

using namespace residua;
using namespace residua::models;
using Eigen::VectorXd;
using reference::check_converged;
using reference::check_relative;
using reference::Values;

constexpr double inf = std::numeric_limits<double>::infinity();

/// A model's values, plus a ripple that stands in for noise.
VectorXd measure(const auto& model, const VectorXd& x, const Values& p, double ripple = 1e-5) {
  VectorXd y(x.size());
  for (Index i = 0; i < x.size(); ++i) y[i] = model(x[i], p) + ripple * std::sin(static_cast<double>(i * i));
  return y;
}

void check_fit(const Fit<double>& fit, const Values& truth, double tolerance = 1e-3) {
  check_converged(fit);
  check_relative(fit.parameters, truth, tolerance);
}

const VectorXd x = VectorXd::LinSpaced(201, 0, 10);

TEST_CASE("Each shape is the formula that the manual gives", "[models]") {
  const auto check = [](const auto& model, const Values& p, double expected) {
    CHECK_THAT(model(3.0, p), WithinRel(expected, 1e-14));
  };
  check(Constant(), {4}, 4);
  check(Line(1), {4, 5}, 14);
  check(Polynomial<3>(), {1, 2, 3, 4}, 142);
  check(Exponential(1), {2, 0.5}, 2 / std::numbers::e);
  check(PowerLaw(1.5), {5, 3}, 40);
  check(Gaussian(), {2, 1, 2}, 2 / std::sqrt(std::numbers::e));
  check(Lorentzian(), {2, 1, 2}, 1);
  check(PseudoVoigt(), {80, 1, 1, 0.25}, 4 + 3.75);
  check(Logistic(), {8, 2, std::log(3.0)}, 6);
  check(Logistic(), {8, 2, -std::log(3.0)}, 2);
  check(DampedSinusoid(1), {4, std::log(2.0), 0.25, std::numbers::pi / 3}, -0.5);
  check(Gaussian() + Line(), {2, 3, 1, 4, 5}, 21);
  CHECK_THAT(Gaussian2d()(Eigen::Vector2d(3, 5), Values{2, 1, 2, 2, 3}), WithinRel(2 / std::numbers::e, 1e-14));
}

TEST_CASE("A sum names and orders its terms, and runs on lanes", "[models]") {
  const auto model = Gaussian() + Gaussian() + Constant();
  const VectorXd y = measure(model, x, {5, 7, 0.5, -2, 3, 0.3, 1});
  const auto fit = curve_fit(model, x, y);
  check_fit(fit, {-2, 3, 0.3, 5, 7, 0.5, 1});
  CHECK(fit.lanes == lane_count<double>);
  CHECK(fit.names == std::vector<std::string>{"amplitude_1", "centre_1", "width_1", "amplitude_2", "centre_2",
                                              "width_2", "background"});
  CHECK(curve_fit(model, x, y, fit.parameters).names == fit.names);
  CHECK(curve_fit(Line(), x, y, Names{"a", "b"}).names[1] == "b");
}

TEST_CASE("A width comes out positive from a negative start, with the covariance to match", "[models]") {
  const VectorXd y = measure(Gaussian(), x, {5, 9, 1.5}, 0.01);
  const auto fit = curve_fit(Gaussian(), x, y, {4, 8, -1});
  const auto expected = curve_fit(Gaussian(), x, y);
  check_relative(fit.parameters, expected.parameters, 1e-7);
  check_relative(fit.covariance().reshaped(), expected.covariance().reshaped(), 1e-5);
  CHECK(fit.names == expected.names);
  CHECK(curve_fit(Gaussian(), x, y, {4, 8, -1}, Fixed{2}).parameters[2] == -1);

  // The fit that follows the change of sign shares the caller's callback.
  VectorXd shown;
  const OnIteration watch{[&](const auto& state) { shown = state.parameters; }};
  CHECK(curve_fit(Gaussian(), x, y, {4, 8, -1}, watch).parameters == fit.parameters);
  CHECK(shown == fit.parameters);
}

TEST_CASE("Bounds steer a guess, which lands inside them", "[models]") {
  const VectorXd peaks = measure(Gaussian() + Gaussian(), x, {5, 8, 0.2, 1, 2, 0.2});
  check_fit(curve_fit(Gaussian(), x, peaks, Bounds{{0, 0, 0}, {inf, 4, 1}}), {1, 2, 0.2});
  const VectorXd start = guess(Gaussian(), x, peaks, Bounds{{-2, 20, 3}, {-1, 30, 3}});
  CHECK((start.array() >= Eigen::Array3d(-2, 20, 3)).all());
  CHECK((start.array() <= Eigen::Array3d(-1, 30, 3)).all());

  // Sampled 20 times per unit, this tone has an alias at 3.
  const VectorXd tone = measure(DampedSinusoid(), x, {2, 0.1, 23, -1});
  check_fit(curve_fit(DampedSinusoid(), x, tone), {2, 0.1, 3, -1});
  check_fit(curve_fit(DampedSinusoid(), x, tone, Bounds{{-inf, 0, 21, 0}, {0, 1, 29, 7}}),
            {-2, 0.1, 23, std::numbers::pi - 1});
}

TEST_CASE("Data far from the origin need one only where an amplitude would overflow", "[models]") {
  const VectorXd seconds = x.array() + 1.7e9;
  const VectorXd y = measure(Exponential(), x, {3, 0.7});
  check_fit(curve_fit(Exponential(1.7e9), seconds, y), {3, 0.7});
  const auto refused = curve_fit(Exponential(), seconds, y);
  CHECK(refused.status == Status::invalid_input);
  CHECK_THAT(refused.message(), ContainsSubstring("give the model an origin"));

  // For growth the model is not even finite at the guess. The origin is still the cause, unless the data are bad.
  VectorXd growth = y.reverse();
  CHECK_THAT(curve_fit(Exponential(), seconds, growth).message(), ContainsSubstring("give the model an origin"));
  CHECK(checked_guess(Exponential(), seconds, growth).fault);
  CHECK(!checked_guess(Exponential(1.7e9), seconds, growth).fault);
  growth[7] = inf;
  CHECK_THAT(curve_fit(Exponential(), seconds, growth).message(), ContainsSubstring("y[7] is not finite"));
}

TEST_CASE("A narrow peak is found in long data", "[models]") {
  const VectorXd many = VectorXd::LinSpaced(100001, 0, 1);
  const auto model = Gaussian() + Line();
  check_fit(curve_fit(model, many, measure(model, many, {1, 0.6789, 3e-5, 2, 5}, 0.05)), {1, 0.6789, 3e-5, 2, 5}, 0.1);
}

TEST_CASE("Whole counts with many empty bins get a start whose means are positive", "[models]") {
  const auto model = Gaussian() + Constant();
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Values truth{20, 1 + 0.16 * trial, 0.4, 0.1};
    std::vector<int> counts;
    for (const double at : x) counts.push_back(std::poisson_distribution<int>(model(at, truth))(random));
    const auto fit = curve_fit(model, x, counts, Poisson{});
    check_converged(fit);
    CHECK_THAT(fit.chi_square, WithinRel(curve_fit(model, x, counts, truth.vector(), Poisson{}).chi_square, 1e-8));
  }
}

TEST_CASE("Counts with no background leave that of the model at zero, and the peak as it is alone", "[models]") {
  std::mt19937 random(2);
  int floored = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Values truth{5.0 + trial, 5, 0.3 + 0.007 * trial};
    std::vector<int> counts;
    for (const double at : x) counts.push_back(std::poisson_distribution<int>(Gaussian()(at, truth))(random));
    const auto fit = curve_fit(Gaussian() + Constant(), x, counts, Poisson{});
    check_converged(fit);
    if (!fit.at_lower_bound(3)) continue;
    ++floored;
    CHECK(fit.parameters[3] == 0);
    const Stopping fewer{.max_iterations = fit.iterations - 1};  // The fit with the floor shares this limit.
    CHECK(curve_fit(Gaussian() + Constant(), x, counts, Poisson{}, fewer).iterations < fit.iterations);
    check_relative(fit.parameters.head(3), curve_fit(Gaussian(), x, counts, Poisson{}).parameters, 1e-5);
  }
  CHECK(floored > 25);
}

TEST_CASE("A guess ignores rows that are missing, weigh nothing or are outliers to a loss", "[models]") {
  const auto model = Gaussian() + Constant();
  const Values truth{2, 4, 0.5, 1};
  VectorXd y = measure(model, x, truth), weights = VectorXd::Ones(x.size());
  for (const Index i : {20, 150, 151}) {
    y[i] = 500;
    weights[i] = 0;
  }
  check_fit(curve_fit(model, x, y, ResidualWeights{weights}), truth);
  check_fit(curve_fit(model, x, y, Cauchy{}), truth);
  VectorXd gaps = x;
  gaps[20] = y[150] = y[151] = std::nan("");
  check_fit(curve_fit(model, gaps, y, OmitMissing{}), truth);
}

TEST_CASE("Bad input is refused as it is with any model", "[models]") {
  const auto check = [](const auto& model) {
    const auto says = [](const Fit<double>& fit, const std::string& text) {
      CHECK(fit.status == Status::invalid_input);
      CHECK_THAT(fit.message(), ContainsSubstring(text));
    };
    VectorXd bad = x;
    bad[7] = inf;
    says(curve_fit(model, x, bad), "y[7] is not finite");
    says(curve_fit(model, bad, x), "x[7] is not finite");
    says(curve_fit(model, x, VectorXd(x.head(5))), "201 observations of x but 5 of y");
    says(curve_fit(model, VectorXd(), VectorXd()), "no observations");
    says(curve_fit(model, x, x, Sigma{x}), "Sigma[0]");
    says(curve_fit(model, x, x, Bounds{{0}, {1}}), "Bounds has 1 entries");
    says(curve_fit(model, x, x, VectorXd::Ones(9).eval()), "the start has 9 entries, but the model takes");
  };
  check(Gaussian());
  check(DampedSinusoid());
  CHECK(std::isnan(evaluate(Gaussian(), 1.0, VectorXd::Ones(2).eval())));
}

TEST_CASE("Data with nothing to go on give no finite error to what they leave open", "[models]") {
  const auto check = [](const auto& model) {
    for (const Index size : {1, 2, 40}) {
      const VectorXd ones = VectorXd::Ones(size), zeros = VectorXd::Zero(size), some = x.tail(size);
      for (const auto& fit : {curve_fit(model, ones, some), curve_fit(model, some, zeros)}) {
        INFO(fit.names.size() << " parameters, " << size << " points: " << fit.message());
        CHECK(fit.status != Status::invalid_input);
        CHECK(!fit.standard_errors().allFinite());
      }
    }
  };
  check(Gaussian() + Line());
  check(Exponential());
  check(PowerLaw());
  check(Logistic());
  check(DampedSinusoid());
}

}  // namespace stock
