#include "residua/prediction/linear_prediction.hpp"

#include <cstdint>
#include <deque>
#include <numbers>
#include <random>
#include <sstream>
#include <vector>

#include "readers/yearly.hpp"
#include "support/catch.hpp"
#include "support/data.hpp"

namespace prediction_tests {

using Eigen::VectorXd;
using residua::Burg;
using residua::ChooseOrder;
using residua::CovarianceMethod;
using residua::Index;
using residua::linear_prediction;
using residua::RemoveMean;
using residua::YuleWalker;

VectorXd list(std::vector<double> values) { return Eigen::Map<VectorXd>(values.data(), std::ssize(values)); }

double distance(const VectorXd& a, const VectorXd& b) {
  REQUIRE(a.size() == b.size());
  return (a - b).norm();
}

VectorXd white_noise(Index size, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  VectorXd noise(size);
  for (double& value : noise) value = normal(generator);
  return noise;
}

/// The recursion x[t] = sum of a[k] x[t-1-k] + e[t], from rest.
VectorXd drive(const VectorXd& a, VectorXd x) {
  for (Index t = 0; t < x.size(); ++t) {
    for (Index k = 0; k < std::min(a.size(), t); ++k) x[t] += a[k] * x[t - 1 - k];
  }
  return x;
}

VectorXd tone(Index size, double frequency) {
  VectorXd x(size);
  for (Index t = 0; t < size; ++t) x[t] = std::sin(frequency * static_cast<double>(t) + 0.3);
  return x;
}

/// The Schur-Cohn test.
bool has_stable_poles(const VectorXd& coefficients) {
  for (std::vector<long double> a(coefficients.begin(), coefficients.end()); !a.empty();) {
    const long double k = a.back();
    if (!(std::abs(k) < 1)) return false;
    a.pop_back();
    const std::vector<long double> reversed(a.rbegin(), a.rend());
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = (a[i] + k * reversed[i]) / (1 - k * k);
  }
  return true;
}

TEST_CASE("The predictors of the sunspot series are the reference ones") {
  const auto path = support::data_path("signals/sunspots.csv");
  if (!path) return;
  const auto reading = readers::read_yearly(*path);
  REQUIRE(reading.error.empty());
  const std::vector<double>& spots = reading.contents.values;
  REQUIRE(spots.size() == 309);
  const auto check = [&](auto method, const std::vector<double>& coefficients, double variance) {
    const auto predictor = linear_prediction(spots, std::ssize(coefficients), method, RemoveMean{});
    CHECK(predictor.stable());
    CHECK(distance(predictor.coefficients, list(coefficients)) < 2e-12);
    CHECK_THAT(predictor.error_variance, WithinRel(variance, 1e-12));
    CHECK_THAT(predictor.mean, WithinRel(49.7521035598706, 1e-14));
    CHECK(linear_prediction(spots, 20, method, RemoveMean{}, ChooseOrder{}).order() == 9);
  };
  check(YuleWalker{}, {1.375226931314, -0.6766944171758}, 289.3730695309);
  check(Burg{}, {1.392042406898, -0.6901282081795}, 274.7548502497);
  check(CovarianceMethod{}, {1.391811717484, -0.6902820837282}, 275.4395749452);
  check(YuleWalker{},
        {1.146911210653, -0.3770150866196, -0.1673857647797, 0.1389102038408, -0.1053586686308, 0.03471508401489,
         0.0341267579579, -0.07744939731754, 0.2460471567301},
        234.6553039826);
  check(Burg{},
        {1.163893588833, -0.3969585668996, -0.1656280829553, 0.1494609413127, -0.09746745930828, 0.01285919090773,
         0.04822645597129, -0.08545759635758, 0.2524062178899},
        220.807738604);
  check(CovarianceMethod{},
        {1.165355228498, -0.4054458028494, -0.1666251633228, 0.1499644824681, -0.09457224859304, 0.004989685143079,
         0.05047209179507, -0.08605520960552, 0.253175885623},
        221.3230508143);
  CHECK(distance(linear_prediction(spots, 9, Burg{}, RemoveMean{}).reflection,
                 list({0.8236312488966, -0.6901282081795, -0.1302147782202, 0.0550194143187, 0.001902326985549,
                       0.1686512480826, 0.2271926420794, 0.2224910416916, 0.2524062178899})) < 1e-12);
  // As published in the documentation of statsmodels.
  CHECK(distance(linear_prediction(spots, 4, RemoveMean{}).coefficients,
                 list({1.28310031, -0.45240924, -0.20770299, 0.04794365})) < 1e-8);
  CHECK(distance(linear_prediction(spots, 4, RemoveMean{}, Burg{}).coefficients,
                 list({1.30934186, -0.48086633, -0.20185982, 0.05501941})) < 1e-8);
}

TEST_CASE("The prediction error is orthogonal to the past samples") {
  const Index size = GENERATE(41, 1024, 1031, 2500), order = GENERATE(0, 1, 6, 19);
  const VectorXd x = drive(list({1.2, -0.7}), white_noise(size, 1)).array() + 3;
  VectorXd padded = VectorXd::Zero(size + 2 * order);
  padded.segment(order, size) = x;
  const auto check = [&](const residua::LinearPredictor<double>& predictor, const VectorXd& signal, Index count) {
    const VectorXd error = predictor.prediction_error(signal).tail(signal.size() - order);
    for (Index k = 1; k <= order; ++k) {
      CHECK(std::abs(error.dot(signal.segment(order - k, error.size()))) < 1e-12 * x.squaredNorm());
    }
    CHECK_THAT(predictor.error_variance, WithinRel(error.squaredNorm() / static_cast<double>(count), 1e-8));
  };
  check(linear_prediction(x, order), padded, size);
  check(linear_prediction(x, order, CovarianceMethod{}), x, size - order);
}

TEST_CASE("Each of Burg's reflection coefficients is that of its definition") {
  const Index size = GENERATE(13, 1025, 2500);
  VectorXd forward = drive(list({1.2, -0.7}), white_noise(size, 2)), backward = forward;
  const auto predictor = linear_prediction(forward, 12, Burg{});
  for (const double k : predictor.reflection) {
    const VectorXd f = forward.tail(forward.size() - 1), b = backward.head(f.size());
    CHECK_THAT(k, WithinAbs(2 * f.dot(b) / (f.squaredNorm() + b.squaredNorm()), 1e-13));
    forward = f - k * b;
    backward = b - k * f;
  }
}

TEMPLATE_TEST_CASE("A predictor finds the process behind a signal", "", YuleWalker, Burg, CovarianceMethod) {
  const VectorXd truth = list({0.9, -0.5, 0.3});
  const VectorXd x = drive(truth, white_noise(20000, 3));
  const auto predictor = linear_prediction(x, 30, TestType{}, ChooseOrder{});
  CHECK(distance(predictor.coefficients, truth) < 0.03);
  CHECK_THAT(predictor.error_variance, WithinRel(1, 0.03));
  CHECK_THAT(predictor.gain, WithinAbs(10 * std::log10(x.squaredNorm() / 20000), 0.15));
  CHECK(distance(predictor.coefficients, linear_prediction(x, 3, TestType{}).coefficients) < 1e-14);
  CHECK(linear_prediction(x, 30, TestType{}, ChooseOrder{residua::Criterion::aic}).order() >= 3);
  CHECK(linear_prediction(white_noise(60, 4), 29, TestType{}, ChooseOrder{}).order() == 0);

  for (const double unit : {1e-310, 1e-170, 1e170, 1e307}) {
    const VectorXd scaled = unit * x;
    const auto other = linear_prediction(scaled, 3, TestType{});
    CHECK(distance(other.coefficients, predictor.coefficients) < 1e-12);
    CHECK_THAT(other.error_deviation / unit, WithinRel(predictor.error_deviation, 1e-12));
  }
  const VectorXd lifted = x.array() + 1e9;
  CHECK(distance(linear_prediction(lifted, 3, TestType{}, RemoveMean{}).coefficients,
                 linear_prediction(x, 3, TestType{}, RemoveMean{}).coefficients) < 1e-7);
}

TEST_CASE("Samples may be of any type and layout") {
  const VectorXd x = (32767 * tone(3000, 0.2) + 9000 * white_noise(3000, 5)).array().round().min(32767).max(-32768);
  const VectorXd expected = linear_prediction(x, 8).coefficients;
  std::vector<std::int16_t> stereo;
  for (const double value : x) stereo.insert(stereo.end(), {static_cast<std::int16_t>(value), 0});
  const Eigen::Map<Eigen::VectorX<std::int16_t>, 0, Eigen::InnerStride<2>> left(stereo.data(), x.size());
  CHECK(linear_prediction(left, 8).coefficients == expected);
  CHECK(linear_prediction(x.cast<float>(), 8).coefficients == expected);
  CHECK(linear_prediction(std::deque<double>(x.begin(), x.end()), 8).coefficients == expected);
  CHECK(distance(linear_prediction(x.cast<long double>(), 8).coefficients.cast<double>(), expected) < 1e-12);
}

TEMPLATE_TEST_CASE("A signal with nothing random in it gets a stable predictor", "", YuleWalker, Burg,
                   CovarianceMethod) {
  const Index size = GENERATE(101, 4000), order = GENERATE(1, 2, 3, 10, 40);
  const Eigen::ArrayXd ramp = Eigen::ArrayXd::LinSpaced(size, -1, 1);
  const VectorXd silence = VectorXd::Zero(size), constant = VectorXd::Constant(size, 0.1);
  int shape = 0;
  for (const VectorXd& x : std::vector<VectorXd>{silence, constant, tone(size, 0.7), tone(size, std::numbers::pi),
                                                 tone(size, std::numbers::pi / 2), tone(size, 0.05) + tone(size, 2),
                                                 VectorXd::Unit(size, 0), (-60 * ramp * ramp).exp(), ramp}) {
    CAPTURE(size, order, shape++);
    const auto predictor = linear_prediction(x, order, TestType{});
    CHECK(predictor.coefficients.allFinite());
    CHECK(predictor.error_variance >= 0);
    CHECK(std::isfinite(predictor.gain));
    // Least squares may rightly find growth in the last two, or with too few coefficients.
    const bool may_grow = std::is_same_v<TestType, CovarianceMethod> && (shape > 7 || (shape > 2 && order < 4));
    if (may_grow && predictor.status == residua::Status::diverged) continue;
    CHECK(predictor.stable());
    CHECK(has_stable_poles(predictor.coefficients));
  }
  for (const VectorXd& x : {silence, constant}) {
    const auto predictor = linear_prediction(x, order, TestType{}, RemoveMean{});
    CHECK(predictor.coefficients.isZero(0));
    CHECK(predictor.error_variance == 0);
    CHECK(predictor.forecast(x, 3) == x.head(3));
  }
}

TEST_CASE("The covariance method continues tones exactly, and reports growth") {
  const VectorXd x = tone(300, 0.4) + 2 * tone(300, 1.3);
  const auto chosen = linear_prediction(x.head(200), 12, CovarianceMethod{}, ChooseOrder{});
  CHECK(chosen.order() == 4);
  CHECK(distance(chosen.forecast(x.head(200), 100), x.tail(100)) < 1e-7);
  CHECK(distance(linear_prediction(x.head(200), 12, CovarianceMethod{}).forecast(x.head(200), 100), x.tail(100)) <
        1e-7);
  CHECK(distance(linear_prediction(VectorXd::Ones(30), 4, CovarianceMethod{}).coefficients,
                 VectorXd::Constant(4, 0.25)) < 1e-10);

  CHECK(linear_prediction(tone(2000, 3.1), 100, CovarianceMethod{}).stable());

  const auto fibonacci = linear_prediction(list({1, 1, 2, 3, 5, 8, 13, 21}), 2, CovarianceMethod{});
  CHECK(fibonacci.status == residua::Status::diverged);
  CHECK_FALSE(fibonacci.stable());
  CHECK_THAT(fibonacci.message(), ContainsSubstring("unstable"));
  CHECK(distance(fibonacci.forecast(list({13, 21}), 2), list({34, 55})) < 1e-10);
}

TEST_CASE("A signal turns into its prediction error and back, whole or in frames") {
  const VectorXd x = drive(list({1.2, -0.7}), white_noise(2600, 6)).array() + 5;
  const auto predictor = linear_prediction(x, GENERATE(0, 3, 40, 1100), RemoveMean{});
  const VectorXd error = predictor.prediction_error(x);
  CHECK(distance(drive(predictor.coefficients, error).array() + predictor.mean, x) < 1e-11);
  CHECK(distance(predictor.synthesise(error), x) < 1e-11);
  for (const Index cut : {0, 2, 1500, 2600}) {
    CHECK(distance(predictor.prediction_error(x.tail(2600 - cut), x.head(cut)), error.tail(2600 - cut)) < 1e-11);
    CHECK(distance(predictor.synthesise(error.tail(2600 - cut), x.head(cut)), x.tail(2600 - cut)) < 1e-11);
  }
}

TEST_CASE("A forecast of the first order decays to the mean as its error grows to the signal's deviation") {
  const VectorXd x = drive(list({0.8}), white_noise(500, 7)).array() + 2;
  const auto predictor = linear_prediction(x, 1, RemoveMean{});
  const double a = predictor.coefficients[0], variance = (x.array() - x.mean()).square().mean();
  const VectorXd forecast = predictor.forecast(x, 30), errors = predictor.forecast_errors(30);
  for (int step = 1; step <= 30; ++step) {
    CHECK_THAT(forecast[step - 1], WithinAbs(x.mean() + std::pow(a, step) * (x[499] - x.mean()), 1e-12));
    CHECK_THAT(errors[step - 1], WithinRel(std::sqrt(variance * (1 - std::pow(a, 2 * step))), 1e-12));
  }
  CHECK(predictor.forecast(x, -1).size() + predictor.forecast_errors(0).size() == 0);
}

TEST_CASE("A bad signal or order is refused with its cause") {
  VectorXd x = white_noise(3000, 8);
  CHECK_THAT(linear_prediction(VectorXd(), 2).message(), ContainsSubstring("empty"));
  CHECK_THAT(linear_prediction(x, -1).message(), ContainsSubstring("negative"));
  CHECK_THAT(linear_prediction(x, Index{1} << 50).message(), ContainsSubstring("at most 2999"));
  CHECK_THAT(linear_prediction(x, 1500, CovarianceMethod{}).message(), ContainsSubstring("at most 1499"));
  CHECK(linear_prediction(x.head(30), 29, Burg{}).stable());
  x[2999] = GENERATE(std::nan(""), -HUGE_VAL);
  const auto refused = linear_prediction(x, 4, Burg{});
  CHECK(refused.status == residua::Status::invalid_input);
  CHECK(refused.bad_index() == 2999);
  CHECK(refused.coefficients.array().isNaN().count() == 4);
  CHECK(refused.forecast(x.head(9), 2).array().isNaN().all());
}

TEST_CASE("A yearly series reads the same however it was saved, or names its bad line") {
  const auto parse = [](const std::string& text) {
    std::istringstream stream(text);
    return readers::parse_yearly(stream);
  };
  for (const char* text : {"\"YEAR\",\"SUN\"\n1700,5\n1701,11.5\n", "\uFEFF1700,5\r\n\r\n1701,11.5\r\n,\r\n",
                           "Sunspots since 1700\n\nyear;number\n1700;5\n;\n1701;11,5", "1700.5\t5\r1701.5\t11.5\r",
                           "# yearly\n\"1700\",\"5\"\n 1701 , 11.5 \n"}) {
    CAPTURE(text);
    const auto reading = parse(text);
    CHECK(reading.contents.first_year == 1700);
    CHECK(reading.contents.values == std::vector{5.0, 11.5});
  }
  CHECK_THAT(parse("year,n\n1700,\n1701,2").error, StartsWith("line 2"));
  CHECK_THAT(parse("1700,5\n1701,n/a").error, StartsWith("line 2"));
  CHECK_THAT(parse("1700,5\n\n1702,7").error, StartsWith("line 3: expected the year 1701"));
  CHECK_THAT(parse("a title\n").error, ContainsSubstring("no row"));
}

}  // namespace prediction_tests
