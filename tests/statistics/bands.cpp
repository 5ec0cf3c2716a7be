#include "residua/fit/bands.hpp"

#include <array>
#include <cmath>

#include "statistics/samples.hpp"
#include "support/printed.hpp"

namespace bands {

using namespace samples;
using residua::confidence_band;
using residua::curve_fit;
using residua::prediction_band;
using residua::propagate;

TEST_CASE("The error of a function follows from the covariance, by dual numbers or by differences", "[propagate]") {
  const Decay data(30);
  const auto fit = curve_fit(decay, data.x, data.y, data.truth);
  const VectorXd& at = fit.parameters;
  const VectorXd gradient = list({1 / at[1], -at[0] / at[1] / at[1], 0});
  const double error = std::sqrt(gradient.dot(fit.covariance() * gradient));

  const auto area = propagate(fit, [](const auto& p) { return p[0] / p[1]; });
  CHECK(area.value == Approx(at[0] / at[1]));
  CHECK_THAT(area.error, WithinRel(error, 1e-12));
  CHECK_THAT(propagate(fit, [](const VectorXd& p) { return p[0] / p[1]; }).error, WithinRel(error, 1e-7));

  const auto both = propagate(fit, [](const auto& p) { return std::array{p[2], p[0] / p[1]}; }, 0.9);
  CHECK(both[0].upper == Approx(fit.confidence_interval(2, 0.9).upper));
  CHECK(both.error[1] == Approx(error));
  CHECK(printed(both) == printed(both[0]) + '\n' + printed(area) + '\n');
}

TEST_CASE("A determined combination of undetermined parameters has a finite error", "[propagate]") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Decay data(20, seed % 2 == 0 ? 0.5 : 0.01, seed);
    data.y.array() -= 1;
    const auto fit = curve_fit(redundant, data.x, data.y, list({2, 0.5, 0.2}));
    const double error = curve_fit(decay, data.x, data.y, list({5, 0.7, 0}), residua::Fixed{2}).standard_error(0);
    INFO("seed " << seed);
    REQUIRE_THAT(propagate(fit, [](const auto& p) { return p[0] * exp(p[1]); }).error, WithinRel(error, 1e-4));
    REQUIRE_THAT(propagate(fit, [](const VectorXd& p) { return p[0] * exp(p[1]); }).error, WithinRel(error, 1e-4));
    REQUIRE_THAT(confidence_band(fit, redundant, 0.0).error, WithinRel(error, 1e-4));
    REQUIRE(propagate(fit, [](const VectorXd& p) { return p[0] * exp(1.01 * p[1]); }).error == infinity);
  }
}

TEST_CASE("Differences stay inside the box, and a parameter on its bound adds no error", "[propagate]") {
  const Decay data(30);
  const auto fit = curve_fit(decay, data.x, data.y, list({5, 0.5, 1}), residua::Bounds{{}, {10, 0.6, 10}});
  bool has_left = false;
  const auto product = propagate(fit, [&](const VectorXd& p) {
    has_left |= p[1] > 0.6;
    return p[0] * p[1];
  });
  CHECK_FALSE(has_left);
  CHECK(product.error == Approx(0.6 * fit.standard_error(0)));
  CHECK(std::isnan(propagate(fit, [](const VectorXd& p) { return 1 / p[1]; }).error));
}

TEST_CASE("The bands of a line are the textbook's, from a model or a design matrix", "[bands]") {
  const Line line;
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start);
  const VectorXd x = VectorXd::LinSpaced(601, -3, 9);
  const MatrixXd rows = (MatrixXd(601, 2) << VectorXd::Ones(601), x).finished();
  const VectorXd value = 3.5 + 1.4 * x.array();
  const VectorXd leverage = x.unaryExpr(&Line::leverage);
  const VectorXd upper = value.array() + student_95_of_2 * (2.1 * leverage.array()).sqrt();
  const VectorXd lower = value.array() - student_95_of_2 * (2.1 * (1 + leverage.array())).sqrt();
  CHECK(confidence_band(fit, polynomial, x).upper.isApprox(upper, 1e-9));
  CHECK(confidence_band(fit, rows).upper.isApprox(upper, 1e-9));
  CHECK(prediction_band(fit, polynomial, x).lower.isApprox(lower, 1e-9));
  CHECK(prediction_band(fit, rows).lower.isApprox(lower, 1e-9));
  CHECK(confidence_band(fit, polynomial, 9).upper == Approx(upper[600]));
  CHECK(prediction_band(fit, Eigen::RowVector2d{1, 9}).lower == Approx(lower[600]));
  const auto plain = [](double at, const VectorXd& p) { return p[0] + p[1] * at; };
  CHECK(confidence_band(fit, plain, x).upper.isApprox(upper, 1e-7));
  CHECK(prediction_band(fit, polynomial, 9, residua::ResidualWeights{2}).error ==
        Approx(std::sqrt(2.1 * (0.25 + Line::leverage(9)))));
}

TEST_CASE("A prediction needs the noise of the new observations", "[bands]") {
  const Line line;
  const double error = std::sqrt(4 * Line::leverage(6) + 4);
  const auto common = curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{2});
  CHECK(prediction_band(common, polynomial, 6.0).upper == Approx(11.9 + normal_95 * error));

  const auto each = curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{list({2, 2, 2, 2})});
  CHECK(prediction_band(each, polynomial, 6.0, residua::Sigma{2}).error == Approx(error));
  CHECK_THAT(prediction_band(each, polynomial, line.x).message(), ContainsSubstring("pass that of the new ones"));
  CHECK(prediction_band(each, polynomial, line.x, residua::Sigma{list({1, 1, -1, 1})}).refusal.index() == 2);
  CHECK(prediction_band(each, polynomial, line.x, residua::Sigma{list({1, 1})}).lower.array().isNaN().all());
}

TEST_CASE("Bands refuse bad input", "[bands]") {
  const Line line;
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start);
  CHECK(confidence_band(fit, polynomial, list({1, missing})).refusal.index() == 1);
  CHECK_THAT(confidence_band(fit, polynomial, 1.0, 95).message(), ContainsSubstring("between 0 and 1"));
  CHECK_THAT(confidence_band(fit, MatrixXd(MatrixXd::Ones(4, 3))).message(), ContainsSubstring("3 columns"));
  CHECK(confidence_band(fit, polynomial, VectorXd()).size() == 0);
  const auto refused = curve_fit(polynomial, line.x, list({1}), line.start);
  CHECK_THAT(prediction_band(refused, polynomial, 1.0).message(), ContainsSubstring("refused"));
}

}  // namespace bands
