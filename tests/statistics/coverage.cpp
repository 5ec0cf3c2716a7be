// Over many simulated data sets, 95% intervals must contain the true value about 95% of the time.

#include <cmath>

#include "residua/fit/bands.hpp"
#include "statistics/samples.hpp"

namespace coverage {

using namespace samples;
using residua::curve_fit;

constexpr int trials = 1000;  // so the coverage has a standard deviation of 0.7%

/// `draw()` gives y, and `solve(y)` its fit.
template <class Draw, class Solve>
void check_coverage(const VectorXd& truth, Draw draw, Solve solve) {
  VectorXd share = VectorXd::Zero(truth.size());
  for (int trial = 0; trial < trials; ++trial) {
    const residua::Fit<double> fit = solve(draw());
    for (Index j = 0; j < truth.size(); ++j) share[j] += fit.confidence_interval(j).contains(truth[j]) ? 1 : 0;
  }
  reference::check_within(share / trials, VectorXd::Constant(truth.size(), 0.95),
                          VectorXd::Constant(truth.size(), 0.027));
}

/// The noise is `root` times independent normal numbers.
template <class... Options>
void check_gaussian(const Decay& data, const MatrixXd& root, const Options&... options) {
  Random random(3);
  check_coverage(
      data.truth, [&] { return VectorXd(data.exact + root * random.normal(data.x.size())); },
      [&](const VectorXd& y) { return curve_fit(decay, data.x, y, data.truth, options...); });
}

TEST_CASE("Intervals cover for each kind of Gaussian noise, with few points", "[coverage]") {
  const Decay data(8);
  const VectorXd sigma = 0.01 * data.exact;
  MatrixXd root = sigma.asDiagonal();
  SECTION("none given") { check_gaussian(data, 0.03 * MatrixXd::Identity(8, 8)); }
  SECTION("Sigma") { check_gaussian(data, root, residua::Sigma{sigma}); }
  SECTION("ResidualWeights") { check_gaussian(data, root, residua::ResidualWeights{7 / sigma.array()}); }
  for (Index i = 1; i < 8; ++i) root.row(i) += 0.8 * root.row(i - 1);
  const MatrixXd covariance = root * root.transpose();
  const MatrixXd information = covariance.llt().solve(MatrixXd::Identity(8, 8));
  SECTION("NoiseCovariance") { check_gaussian(data, root, residua::NoiseCovariance{covariance}); }
  SECTION("Information") { check_gaussian(data, root, residua::Information{information}); }
}

TEST_CASE("Intervals cover for low counts, of which many are zero", "[coverage]") {
  const VectorXd x = VectorXd::LinSpaced(200, 0, 10), truth = list({6, 0.7, 0.3});
  const VectorXd means = residua::evaluate(decay, x, truth);
  Random random(4);
  CHECK((random.counts(means).array() == 0).count() > 70);
  check_coverage(
      truth, [&] { return random.counts(means); },
      [&](const VectorXd& y) { return curve_fit(decay, x, y, truth, residua::Poisson{}); });
}

TEMPLATE_TEST_CASE("Intervals cover with a loss", "[coverage]", residua::Huber, residua::SoftL1, residua::Cauchy,
                   residua::Tukey) {
  const double outliers = GENERATE(0.0, 0.1);
  const Decay data(60);
  constexpr double sigma = 0.03;
  Random random(5);
  const auto check = [&](const auto&... options) {
    check_coverage(
        data.truth, [&] { return VectorXd(data.exact + sigma * random.contaminated(60, outliers)); },
        [&](const VectorXd& y) { return curve_fit(decay, data.x, y, data.truth, options...); });
  };
  SECTION("of estimated scale") { check(TestType{}); }
  SECTION("of given scale") { check(TestType{TestType::tuning * sigma}); }
  SECTION("of given scale, with Sigma") { check(TestType{TestType::tuning}, residua::Sigma{sigma}); }
}

TEST_CASE("Intervals cover with a loss whose scale is far below the usual one", "[coverage]") {
  constexpr double sigma = 0.03;
  Random random(7);
  const auto check = [&](const Decay& data, const auto& loss) {
    check_coverage(
        data.truth, [&] { return VectorXd(data.exact + sigma * random.normal(data.x.size())); },
        [&](const VectorXd& y) { return curve_fit(decay, data.x, y, data.truth, loss); });
  };
  check(Decay(16), residua::Cauchy{0.7 * sigma});
  check(Decay(16), residua::Tukey{2.2 * sigma});
  check(Decay(12), residua::Tukey{1.2 * sigma});
  check(Decay(30), residua::Tukey{0.5 * sigma});
  check(Decay(12), residua::Cauchy{0.25 * sigma});
}

TEST_CASE("At a tiny scale, the error of a constant is that of the mean and its distance from it", "[coverage]") {
  // The fit is the median, 0.5. All points are within the usual scale of the mean, 0, so Huber's loss at that scale is
  // least squares.
  const VectorXd y = list({-4, -3, -2, 0.5, 2, 3, 3.5}) * GENERATE(1.0, 1e170);
  const double unit = y[4] / 2, squares = (y / unit).squaredNorm();
  const auto fit = curve_fit(polynomial, y, y, list({unit}), residua::Huber{0.01 * unit});
  CHECK(fit.parameters[0] / unit == Approx(0.5));
  CHECK_THAT(fit.standard_error(0) / unit, WithinRel(std::sqrt(squares / 6 / 7 + 0.5 * 0.5), 0.02));
}

TEST_CASE("Intervals cover with a loss on low counts", "[coverage]") {
  const VectorXd x = VectorXd::LinSpaced(300, 0, 10), truth = list({5, 0.7, 0.2});
  const VectorXd means = residua::evaluate(decay, x, truth);
  Random random(9);
  check_coverage(
      truth, [&] { return random.counts(means); },
      [&](const VectorXd& y) { return curve_fit(decay, x, y, truth, residua::Poisson{}, residua::Cauchy{2.385}); });
}

TEST_CASE("The errors of low counts include the bias that a loss gives them", "[coverage]") {
  // The bias stays as the bins grow in number, and here it is several times the scatter.
  const VectorXd x = VectorXd::LinSpaced(8000, 0, 10), truth = list({1, 0.7, 0.3});
  const VectorXd counts = Random(8).counts(residua::evaluate(decay, x, truth));
  const auto fit = curve_fit(decay, x, counts, truth, residua::Poisson{}, residua::Cauchy{2.385});
  const auto plain = curve_fit(decay, x, counts, truth, residua::Poisson{});
  CHECK(truth[2] - fit.parameters[2] > 3 * plain.standard_error(2));
  CHECK(fit.confidence_interval(2).contains(truth[2]));
  CHECK(fit.standard_error(2) < 1.5 * (truth[2] - fit.parameters[2]));
}

TEST_CASE("Bands cover the curve and new observations, and p-values are uniform", "[coverage]") {
  const Decay data(12);
  const VectorXd x = VectorXd::LinSpaced(50, 0, 6), means = residua::evaluate(decay, x, list({30, 0.7, 3}));
  Random random(6);
  double curve = 0, point = 0, count = 0, rejected = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const VectorXd y = data.exact + 0.05 * random.normal(12);
    const auto fit = curve_fit(decay, data.x, y, data.truth);
    const double fresh = data.exact[3] + 0.05 * random.normal(1)[0];
    curve += residua::confidence_band(fit, decay, data.x[3]).contains(data.exact[3]) ? 1 : 0;
    point += residua::prediction_band(fit, decay, data.x[3]).contains(fresh) ? 1 : 0;
    rejected += curve_fit(decay, data.x, y, data.truth, residua::Sigma{0.05}).p_value() < 0.2 ? 1 : 0;
    const auto counted = curve_fit(decay, x, random.counts(means), list({30, 0.7, 3}), residua::Poisson{});
    count += residua::prediction_band(counted, decay, x[trial % 50]).contains(random.counts(means)[trial % 50]) ? 1 : 0;
  }
  CHECK_THAT(curve / trials, WithinAbs(0.95, 0.025));
  CHECK_THAT(point / trials, WithinAbs(0.95, 0.025));
  CHECK_THAT(count / trials, WithinAbs(0.97, 0.022));  // whole numbers err on the safe side
  CHECK_THAT(rejected / trials, WithinAbs(0.2, 0.045));
}

}  // namespace coverage
