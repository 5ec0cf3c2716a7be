#include <cmath>
#include <numbers>
#include <residua/joint/data_sets.hpp>
#include <residua/models/stock_fit.hpp>
#include <string>
#include <vector>

#include "readers/spectrum.hpp"
#include "reference/agreement.hpp"
#include "support/data.hpp"

namespace data_sets {

using namespace residua;
using Eigen::VectorXd;
using reference::check_converged;
using reference::check_relative;
using reference::Values;

const models::Line line;

struct Points {
  VectorXd x, y;

  Points(Index size, double intercept, double slope) : x(VectorXd::LinSpaced(size, 1, 4)) {
    y = intercept + slope * x.array() + 0.01 * (1000 * x.array().square()).sin();
  }
};

TEST_CASE("Lines with one slope agree with the analysis of covariance", "[data sets]") {
  DataSets sets(Shared{"slope"});
  std::vector<Eigen::Vector3d> means;  // of x and y, and the variance of the latter
  double xx = 0, xy = 0, sigma = 0.01;
  for (const Index size : {3, 301, 1, 5000, 18, 256, 2, 700, 9, 64, 1000, 5, 77, 400, 4}) {
    const Points points(size, static_cast<double>(size), 2);
    sets.add(line, points.x, points.y, {0, 0}, Sigma{sigma *= 1.2});
    means.emplace_back(points.x.mean(), points.y.mean(), sigma * sigma / static_cast<double>(size));
    const Eigen::ArrayXd offsets = points.x.array() - points.x.mean();
    xx += offsets.square().sum() / (sigma * sigma);
    xy += (offsets * points.y.array()).sum() / (sigma * sigma);
  }
  const auto fit = curve_fit(sets);
  check_converged(fit);
  CHECK(fit.lanes == lane_count<double>);
  CHECK(fit.degrees_of_freedom == 7840 - 16);
  CHECK(fit.names[0] == "slope");
  CHECK(fit.names[3] == "intercept[2]");
  for (std::size_t k = 0; k < sets.size(); ++k) {
    const auto& mean = means[k];
    check_relative(fit.parameters_of(k), Values{mean[1] - xy / xx * mean[0], xy / xx}, 1e-8);
    check_relative(fit.standard_errors_of(k).cwiseAbs2(), Values{mean[2] + mean[0] * mean[0] / xx, 1 / xx}, 1e-8);
    CHECK_THAT(fit.covariance_of(k)(0, 1), WithinRel(-mean[0] / xx, 1e-8));
  }
  CHECK(curve_fit(sets, Threads{2}).parameters == fit.parameters);
}

TEST_CASE("Sets of different models combine with bounds, fixed parameters, gaps and a loss", "[data sets]") {
  Points first(40, 1, 2), second(55, 7, 2);
  first.y[3] += 100;
  second.x[8] = std::nan("");
  const auto plain = [](double x, const Eigen::Vector2d& p) { return p[0] * x + p[1]; };
  DataSets sets(Shared{"slope"});
  sets.add(line, first.x, first.y, {1, 0}, Fixed{0});
  sets.add(plain, second.x, second.y, {1, 1}, Names{"slope", "offset"}, Bounds{{0.5, 0}, {5, 9}});
  const auto fit = curve_fit(sets, Cauchy{0.05}, OmitMissing{});
  check_converged(fit);
  check_relative(fit.parameters, Values{2, 1, 7}, 2e-3);
  CHECK(fit.fixed(fit.indices[0][0]));
  CHECK(fit.observations == 94);
  CHECK(fit.derivatives == Derivatives::finite_differences);

  sets.add(line, first.x, first.y, {0, 0}, Bounds{{}, {9, 1.9}});
  CHECK(curve_fit(sets, Cauchy{1}, OmitMissing{}).at_upper_bound(0));
}

TEST_CASE("Counts in several sets share their mean", "[data sets]") {
  const std::vector<int> first{0, 3, 1}, second{4, 0};
  DataSets sets(Shared{0});
  sets.add(models::Constant(), first, first, {1}).add(models::Constant(), second, second, {5});
  const auto fit = curve_fit(sets, Poisson{});
  check_relative(fit.parameters, Values{8.0 / 5}, 1e-7);
  check_relative(fit.standard_errors(), Values{std::sqrt(8.0) / 5}, 1e-6);
}

TEST_CASE("A refusal names the data set, and counts within it", "[data sets]") {
  const Points good(10, 1, 2);
  const auto says = [&](const std::string& text, const VectorXd& y, const auto&... options) {
    DataSets sets(Shared{1});
    sets.add(line, good.x, good.y, {0, 1}, Bounds{{}, {5, 5}}).add(line, good.x, y, {0, 7}, options...);
    const auto fit = curve_fit(sets);
    CHECK_THAT(fit.message(), StartsWith("data set 1: invalid input: " + text));
    CHECK(fit.parameters_of(1).array().isNaN().all());
  };
  VectorXd bad = good.y;
  bad[4] = std::nan("");
  says("y[4] is not finite", bad);
  says("there are 10 observations of x but 3 of y", good.y.head(3));
  says("ResidualWeights[4]", good.y, ResidualWeights{bad});
  says("give Sigma for every data set or for none", good.y, Sigma{1});
  says("start[1] is outside its bounds", good.y, Bounds{{0, 8}, {}});
  says("parameter 1 is shared, and an earlier set bounds", good.y, Fixed{1});
  says("Names has 1 entries for 2", good.y, Names{"a"});

  CHECK_THAT(curve_fit(DataSets()).message(), ContainsSubstring("no data sets"));
  const auto with = [&](const Shared& shared) {
    return curve_fit(DataSets(shared).add(line, good.x, good.y, {0, 1}, Sigma{1}), Poisson{}).message();
  };
  CHECK_THAT(with({2}), ContainsSubstring("Shared names parameter 2, but there are 2"));
  CHECK_THAT(with({}), ContainsSubstring("both with a data set and with the fit"));
  CHECK_THAT(curve_fit(DataSets(Shared{"slope", "slop"}).add(line, good.x, good.y, {0, 1})).message(),
             ContainsSubstring("entry 1 of Shared"));
}

// The minimum was computed with SciPy and confirmed in 30-digit arithmetic.
TEST_CASE("Four muon precession curves share a frequency and a damping", "[data sets][spectra]") {
  const auto folder = support::data_path("spectra");
  if (!folder) return;
  const auto model = [](auto x, const auto& p) {
    return p[2] + p[3] * exp(-pow(p[0] * x, 2)) * cos(2 * std::numbers::pi * p[1] * x + p[4]);
  };
  DataSets sets(Shared{0, 1});
  for (const char* group : {"bkwd", "bottom", "fwd", "top"}) {
    const auto file = readers::read_spectrum(*folder + "/MUSR62260_" + group + ".txt", {0.1, 15});
    REQUIRE(file.error.empty());
    sets.add(model, file.contents.x, file.contents.y, {0.2, 1, 0, 0.2, 0}, Sigma{file.contents.sigma});
  }
  const auto fit = curve_fit(sets);
  check_converged(fit);
  CHECK_THAT(fit.chi_square, WithinRel(4503.36733405, 1e-9));
  CHECK(fit.degrees_of_freedom == 3710);

  VectorXd found = fit.parameters;
  found[0] = std::abs(found[0]);
  for (const auto& index : fit.indices) {  // (-A, phase + pi) is the same curve
    const double phase = found[index[4]] + (found[index[3]] < 0 ? std::numbers::pi : 0);
    found[index[3]] = std::abs(found[index[3]]);
    found[index[4]] = std::remainder(phase, 2 * std::numbers::pi);
  }
  const Values minimum{0.001705133889,  1.366299153,   0.009404966776, 0.2257066292,  0.02956155067,
                       -0.008939674482, 0.2555333919,  -1.601233268,   -0.0111584086, 0.2532077888,
                       -3.067313334,    0.00707195518, 0.2547342448,   1.686877186};
  const Values errors{0.0116252,  5.83871e-05, 0.000250318, 0.00036585, 0.001728,    0.00028859,  0.000411496,
                      0.00182695, 0.000267712, 0.000393927, 0.00168736, 0.000299716, 0.000424395, 0.0018689};
  reference::check_within(found, minimum, 1e-3 * errors);
  check_relative(fit.standard_errors(), errors, 1e-3);
}

}  // namespace data_sets
