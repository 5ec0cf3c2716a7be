// A batch promises what curve_fit gives for each column, so curve_fit, which the certified values test, is the oracle.

#include "residua/batch/curve_fit_batch.hpp"

#include <cstdint>
#include <random>

#include "residua/models/trends.hpp"
#include "support/catch.hpp"

namespace batch_tests {

using namespace residua;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double inf = std::numeric_limits<double>::infinity();
constexpr auto decay = [](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };

/// Decays with random parameters and unit noise. The numbers of curves and points fill no register or block evenly.
struct Decays {
  explicit Decays(Index count = 61, Index points = 37) : x(VectorXd::LinSpaced(points, 0, 8)), y(points, count) {
    for (Index k = 0; k < count; ++k) {
      const Vector3d p{between(50, 150), between(0.4, 1.2), between(8, 12)};
      for (Index i = 0; i < points; ++i) y(i, k) = decay(x[i], p) + std::normal_distribution()(random);
    }
  }

  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random); }
  MatrixXd uniform(Index rows, double low, double high) {
    MatrixXd result(rows, y.cols());
    for (double& entry : result.reshaped()) entry = between(low, high);
    return result;
  }

  std::mt19937_64 random{7};
  VectorXd x;
  MatrixXd y;
  Vector3d start{80, 1, 5};
};

bool is_near(double a, double b, double margin) {
  return a == b || std::abs(a - b) <= margin || (std::isnan(a) && std::isnan(b));
}

/// Parameters and errors must agree to `tolerance` standard errors, and chi-square to that fraction of itself.
template <class Scalar, int N>
void check_curve(const BatchFit<Scalar, N>& fits, Index k, const Fit<double, 3>& alone, double tolerance) {
  INFO("curve " << k << ": " << fits.message(k) << "\n" << fits.parameters.col(k) << "\n" << fits.errors.col(k));
  INFO(alone);
  REQUIRE(fits.message(k) == alone.message());
  CHECK(fits.bad_index(k) == alone.bad_index());
  CHECK(fits.degrees_of_freedom[k] == alone.degrees_of_freedom);
  CHECK(is_near(fits.chi_square[k], alone.chi_square, tolerance * alone.chi_square));
  for (Index j = 0; j < 3; ++j) {
    const double error = alone.status == Status::invalid_input ? nan : alone.standard_error(j);
    const double margin = tolerance * (std::isfinite(error) ? error : 1e-3);
    CHECK(is_near(fits.parameters(j, k), alone.parameters[j], margin));
    CHECK(is_near(fits.standard_errors(k)[j], error, margin));
  }
}

template <class Fits, class Alone>
void check_each(const Fits& fits, Alone alone, double tolerance = 1e-4) {
  REQUIRE(fits.size() > 0);
  for (Index k = 0; k < fits.size(); ++k) check_curve(fits, k, alone(k), tolerance);
}

/// Checks a batch whose curves share these options. Returns how many curves were fitted one at a time.
template <class Model, class... Options>
Index check_shared(const Model& model, const Decays& data, const Options&... options) {
  const auto fits = curve_fit_batch(model, data.x, data.y, data.start, options...);
  check_each(fits, [&](Index k) { return curve_fit(model, data.x, data.y.col(k), data.start, options...); });
  return fits.refitted;
}

TEST_CASE("a batch recovers exact curves") {
  Decays data;
  Eigen::Matrix3Xd truth = data.uniform(3, 0.5, 1.5);
  for (Index k = 0; k < truth.cols(); ++k)
    data.y.col(k) = truth(0, k) * exp(-truth(1, k) * data.x.array()) + truth(2, k);
  const auto fits = curve_fit_batch(decay, data.x, data.y, {1, 1, 1});
  CHECK(fits.converged());
  CHECK(fits.message() == "61 of 61 curves converged");
  CHECK((fits.parameters - truth).cwiseAbs().maxCoeff() < 1e-12);
}

TEST_CASE("lanes give what curve_fit gives, under every shared option") {
  Decays data(GENERATE(3, 61));
  const VectorXd sigma = data.uniform(37, 0.5, 2).col(0);
  VectorXd weights = sigma;
  weights[0] = weights[36] = 0;
  CHECK(check_shared(decay, data) == 0);
  CHECK(check_shared(decay, data, Sigma{2.0}) == 0);
  CHECK(check_shared(decay, data, Sigma{sigma}) == 0);
  CHECK(check_shared(decay, data, ResidualWeights{weights}) == 0);
  CHECK(check_shared(decay, data, Fixed{2}) == 0);
  CHECK(check_shared(decay, data, Bounds{{70, 0.6, -inf}, {120, 1, 10}}) == 0);
  data.y.row(5).array() += 25;
  CHECK(check_shared(decay, data, Huber{2.0}) == 0);
  CHECK(check_shared(decay, data, Cauchy{2.0}, Sigma{sigma}) <= 2);
  data.y(3, 1) = data.y(36, 2) = nan;
  CHECK(check_shared(decay, data, OmitMissing{}) == 0);
}

TEST_CASE("a batch of counts is fitted by maximum likelihood") {
  Decays data;
  for (double& y : data.y.reshaped()) y = std::poisson_distribution(y / 4)(data.random);
  data.start = {20, 1, 2};
  data.y(4, 9) = -1;
  REQUIRE((data.y.array() == 0).any());
  CHECK(check_shared(decay, data, Poisson{}) == 1);
  CHECK(check_shared(decay, data, Poisson{}, Huber{2.0}) <= 2);
  // Lanes leave it to the general solver to add the bias of a loss to the errors of low counts.
  for (double& y : data.y.reshaped()) y = std::floor(std::abs(y) / 3);
  CHECK(check_shared(decay, data, Poisson{}, Huber{2.0}) > data.y.cols() / 2);
}

TEST_CASE("missing bins do not count as empty ones, so padded counts with a loss stay in the lanes") {
  Decays data;
  for (double& y : data.y.reshaped()) y = std::poisson_distribution(y)(data.random);
  data.y.bottomRows(10).setConstant(nan);
  CHECK(check_shared(decay, data, Poisson{}, Huber{2.0}, OmitMissing{}) <= 2);
}

TEST_CASE("what lanes cannot do goes through the general solver") {
  const Decays data(9);
  CHECK(check_shared(decay, data, Huber{}) == 9);
  CHECK(check_shared(decay, data, Stopping{.max_iterations = 1}) == 9);
  CHECK(check_shared(decay, Decays(3, 3000)) == 3);
  CHECK(check_shared([](double x, const Vector3d& p) { return p[0] * std::exp(-p[1] * x) + p[2]; }, data) == 9);
  check_each(curve_fit_batch(decay, data.x, data.y, MatrixXd(data.start.replicate(1, 9))),
             [&](Index k) { return curve_fit(decay, data.x, data.y.col(k), data.start); });
}

TEST_CASE("x, the start, the noise and the bounds may differ by curve") {
  Decays data;
  MatrixXd x = data.x.replicate(1, 61) + data.uniform(37, 0, 0.02);
  MatrixXd sigma = data.uniform(37, 0.5, 2);
  Eigen::Matrix3Xd starts = data.start.asDiagonal() * data.uniform(3, 0.8, 1.2);
  Eigen::Matrix3Xd upper = 1.5 * starts;
  const Vector3d lower{0, 0, 0};
  x(7, 0) = inf;
  sigma(2, 11) = -1;
  sigma(3, 12) = 0;
  starts(1, 20) = nan;
  upper(0, 21) = 1;
  upper(0, 60) = nan;
  const auto fits = curve_fit_batch(decay, x, data.y, starts, SigmaPerCurve{sigma}, BoundsPerCurve{lower, upper});
  CHECK(fits.refitted == 6);
  check_each(fits, [&](Index k) {
    return curve_fit(decay, x.col(k), data.y.col(k), starts.col(k), Sigma{sigma.col(k)}, Bounds{lower, upper.col(k)});
  });
  check_each(curve_fit_batch(decay, data.x, data.y, data.start, ResidualWeightsPerCurve{sigma.row(2)}), [&](Index k) {
    return curve_fit(decay, data.x, data.y.col(k), data.start, ResidualWeights{sigma(2, k)});
  });
}

TEST_CASE("Y may have any layout and any arithmetic type") {
  const Decays data;
  const Eigen::Matrix<std::uint16_t, dynamic, dynamic, Eigen::RowMajor> pixels = data.y.cast<std::uint16_t>();
  const auto plain = curve_fit_batch(decay, data.x, MatrixXd(pixels.cast<double>()), data.start);
  CHECK(curve_fit_batch(decay, data.x, pixels, data.start).parameters == plain.parameters);
  CHECK(curve_fit_batch(decay, data.x, pixels.middleCols(7, 5).cast<double>(), data.start).parameters ==
        plain.parameters.middleCols(7, 5));
}

TEST_CASE("bad and hopeless curves get their own status and leave the others alone") {
  Decays data;
  const auto clean = curve_fit_batch(decay, data.x, data.y, data.start);
  data.y(5, 0) = nan;
  data.y(0, 10) = inf;
  data.y.col(20).setZero();
  data.y.col(30) = data.x;
  data.y.col(40) *= 1e200;
  data.y.col(50).setConstant(3);
  data.y(36, 60) = nan;
  CHECK(check_shared(decay, data) == 7);
  const auto fits = curve_fit_batch(decay, data.x, data.y, data.start);
  CHECK_THAT(fits.message(), EndsWith("curve 0: invalid input: y[5] is not finite"));
  for (Index k = 0; k < fits.size(); ++k) {
    if (k % 10 != 0) CHECK(fits.parameters.col(k) == clean.parameters.col(k));
  }
}

TEST_CASE("a batch from poor starts ends no higher than curve_fit") {
  Decays data(300);
  const Eigen::Matrix3Xd starts = data.start.asDiagonal() * MatrixXd(exp(data.uniform(3, -3, 3).array()));
  const auto fits = curve_fit_batch(decay, data.x, data.y, starts);
  CHECK(fits.refitted < 100);
  for (Index k = 0; k < fits.size(); ++k) {
    const auto alone = curve_fit(decay, data.x, data.y.col(k), starts.col(k));
    CHECK(fits.chi_square[k] <= alone.chi_square * (1 + 1e-9));
  }
}

TEST_CASE("each curve takes its own branches, with several predictors") {
  const auto ramp = [](const auto& x, const auto& p) {
    if (x[0] < p[0]) return p[1] * x[1];
    const auto beyond = x[0] - p[0];
    return p[1] * x[1] + p[2] * beyond * beyond;
  };
  Decays data;
  Eigen::MatrixX2d x(37, 2);
  x << data.x, data.uniform(37, 1, 2).col(0);
  for (Index k = 0; k < data.y.cols(); ++k) {
    const Vector3d p{data.between(2, 6), 10, 5};
    for (Index i = 0; i < x.rows(); ++i) data.y(i, k) = ramp(x.row(i), p) + data.between(-1, 1);
  }
  const auto fits = curve_fit_batch(ramp, x, data.y, {4, 5, 3});
  CHECK(fits.refitted == 0);
  check_each(fits, [&](Index k) { return curve_fit(ramp, x, data.y.col(k), {4, 5, 3}); });
}

TEST_CASE("a batch in float agrees with fits in double") {
  const Decays data;
  const auto fits = curve_fit_batch(decay, data.x, data.y, {80.F, 1.F, 5.F});
  CHECK(fits.refitted == 0);
  check_each(fits, [&](Index k) { return curve_fit(decay, data.x, data.y.col(k), data.start); }, 1e-2);
}

TEST_CASE("a batch has the same bits on any number of threads") {
  Decays data(1500, 16);
  data.y(1, 700) = data.y(2, 1400) = nan;
  const auto one = curve_fit_batch(decay, data.x, data.y, data.start, Threads{1});
  const auto three = curve_fit_batch(decay, data.x, data.y, data.start, Threads{3});
  const auto same = [](const auto& a, const auto& b) { return (a == b || (a.isNaN() && b.isNaN())).all(); };
  CHECK(same(one.parameters.array(), three.parameters.array()));
  CHECK(same(one.errors.array(), three.errors.array()));
  CHECK(three.bad_index(1400) == 2);
#ifdef _OPENMP
  CHECK(three.threads == 3);
#endif
}

TEST_CASE("a batch reports its progress and can be cancelled") {
  const Decays data(3000, 16);
  std::vector<Index> seen;
  const auto note = [&](Index done, Index /*total*/) { seen.push_back(done); };
  CHECK(curve_fit_batch(decay, data.x, data.y, data.start, OnProgress{note}).converged());
  CHECK(seen.size() > 2);
  CHECK(std::ranges::is_sorted(seen));
  CHECK(seen.back() == 3000);
  const auto cut = curve_fit_batch(decay, data.x, data.y, data.start, OnProgress{[](Index, Index) { return false; }});
  CHECK(cut.converged_count() == seen.front());
  CHECK(cut.status.back() == Status::stopped);
  CHECK(std::isnan(cut.parameters(0, seen.front())));
  const auto late = curve_fit_batch(decay, data.x, data.y, data.start, Stopping{.max_seconds = 0});
  CHECK(std::ranges::count(late.status, Status::out_of_budget) == 3000);
  CHECK_THAT(late.message(), ContainsSubstring("time limit"));
}

TEST_CASE("a batch of the wrong shape is refused as a whole") {
  const Decays data(5);
  const auto refusal = [&](const auto& x, const auto& start, const auto&... options) {
    const auto fits = curve_fit_batch(decay, x, data.y, start, options...);
    CHECK(fits.parameters.array().isNaN().all());
    CHECK(fits.message(4) == fits.message());
    return fits.message();
  };
  CHECK_THAT(refusal(VectorXd(data.x.head(9)), data.start), EndsWith("9 observations of x but Y has 37 rows"));
  CHECK_THAT(refusal(MatrixXd(MatrixXd::Ones(37, 2)), data.start), EndsWith("x has 2 columns for 5 curves"));
  CHECK_THAT(refusal(data.x, Eigen::Matrix3Xd::Ones(3, 4)), EndsWith("the start has 4 columns for 5 curves"));
  CHECK_THAT(refusal(data.x, data.start, SigmaPerCurve{MatrixXd::Ones(5, 37)}), ContainsSubstring("is 5 by 37"));
  CHECK_THAT(refusal(data.x, data.start, BoundsPerCurve{MatrixXd(), data.y}), ContainsSubstring("is 0 by 0"));
  CHECK_THAT(refusal(data.x, data.start, Threads{0}), ContainsSubstring("Threads is 0"));
  CHECK(curve_fit_batch(decay, data.x, MatrixXd(37, 0), data.start).size() == 0);
}

TEST_CASE("a batch refuses a start that is too short for a stock model") {
  const Decays data(5);
  const auto fits = curve_fit_batch(models::Exponential{} + models::Line{}, data.x, data.y, data.start);
  CHECK(fits.converged_count() == 0);
  CHECK_THAT(fits.message(), ContainsSubstring("the start has 3 entries"));
}

TEST_CASE("A batch fits a model that loops over its parameters", "[batch]") {
  const auto peaks = [](auto x, const auto& p) {
    decltype(x) sum = 0;
    for (int k = 0; k < 6; k += 3) sum += p[k] / (1 + (x - p[k + 1]) * (x - p[k + 1]) / p[k + 2]);
    return sum;
  };
  Decays data(13, 37);
  const Eigen::Vector<double, 6> start{5, 2, 1, 4, 6, 0.5};
  const MatrixXd truth = start.asDiagonal() * data.uniform(6, 0.9, 1.1);
  for (Index k = 0; k < truth.cols(); ++k)
    data.y.col(k) = data.x.unaryExpr([&](double x) { return peaks(x, truth.col(k)); });
  CHECK(curve_fit_batch(peaks, data.x, data.y, start).parameters.isApprox(truth, 1e-9));
}

}  // namespace batch_tests
