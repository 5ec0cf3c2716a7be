// Each option is compared with another way to the same answer, both alone and with an active bound.

#include <cmath>
#include <vector>

#include "statistics/samples.hpp"

namespace options {

using namespace samples;
using residua::curve_fit;

/// No bounds, or ones that stop the rate of a Decay short of its 0.7.
residua::Bounds some_bounds(bool is_active) {
  return is_active ? residua::Bounds{{0, 0, -5}, {50, 0.6, 50}} : residua::Bounds();
}

VectorXd start() { return list({3, 0.4, 0.5}); }

MatrixXd autoregressive(Index size) {
  return MatrixXd::NullaryExpr(size, size, [](Index i, Index j) { return 0.01 * std::pow(0.6, std::abs(i - j)); });
}

TEST_CASE("Dense noise equals whitening by hand", "[options]") {
  const bool is_bounded = GENERATE(false, true);
  const residua::Bounds bounds = some_bounds(is_bounded);
  const Decay data(300);
  const MatrixXd covariance = autoregressive(300);
  const MatrixXd information = covariance.llt().solve(MatrixXd::Identity(300, 300));
  const auto whitened = [&](const VectorXd& p) {
    const VectorXd r = (residua::evaluate(decay, data.x, p) - data.y) / 0.1;
    return (VectorXd(300) << r[0], (r.tail(299) - 0.6 * r.head(299)) / 0.8).finished();
  };
  const auto expected = residua::LevenbergMarquardt<double>{}.solve(whitened, start(), residua::Sigma{1}, bounds);
  CHECK(expected.at_upper_bound(1) == is_bounded);
  check_same_fit(curve_fit(decay, data.x, data.y, start(), residua::NoiseCovariance{covariance}, bounds), expected);
  check_same_fit(curve_fit(decay, data.x, data.y, start(), residua::Information{information}, bounds), expected);
}

TEST_CASE("OmitMissing equals deleting the rows", "[options]") {
  const residua::Bounds bounds = some_bounds(GENERATE(false, true));
  const residua::OmitMissing omit;
  Decay data(270);
  VectorXd sigma = 0.02 * data.exact;
  VectorXd counts = Random(7).counts(3 * data.exact);
  data.x[0] = data.x[260] = data.y[5] = data.y[269] = counts[5] = counts[269] = missing;
  std::vector<Index> rows;
  const auto kept = [&](const VectorXd& column) { return VectorXd(column(rows)); };
  const auto keep_finite = [&](const VectorXd& sum) {
    for (Index i = 0; i < sum.size(); ++i) {
      if (std::isfinite(sum[i])) rows.push_back(i);
    }
  };
  const auto check_with = [&](const VectorXd& y, const auto& given, const auto& shortened) {
    const auto fit = curve_fit(decay, data.x, y, start(), given, omit, bounds);
    const auto expected = curve_fit(decay, kept(data.x), kept(y), start(), shortened, bounds);
    check_same_fit(fit, expected);
    CHECK(fit.r_squared == Approx(expected.r_squared));
  };
  SECTION("with a missing sigma") {
    sigma[17] = missing;
    keep_finite(data.x + data.y + sigma);
    check_with(data.y, residua::Sigma{sigma}, residua::Sigma{kept(sigma)});
  }
  SECTION("with counts, or a loss of estimated scale") {
    keep_finite(data.x + data.y);
    check_with(counts, residua::Poisson{}, residua::Poisson{});
    check_with(data.y, residua::Cauchy{}, residua::Cauchy{});
  }
  SECTION("with dense noise") {
    keep_finite(data.x + data.y);
    const MatrixXd covariance = autoregressive(270), part = covariance(rows, rows);
    const MatrixXd information = covariance.llt().solve(MatrixXd::Identity(270, 270));
    check_with(data.y, residua::NoiseCovariance{covariance}, residua::NoiseCovariance{part});
    check_with(data.y, residua::Information{information}, residua::NoiseCovariance{part});
  }
}

TEST_CASE("The Poisson amplitude of a known shape is the ratio of the sums", "[options]") {
  const VectorXd x = VectorXd::LinSpaced(100, 0, 10), shape = (-0.7 * x.array()).exp();
  const VectorXd counts = Random(8).counts(4 * shape);
  const auto fit = curve_fit(decay, x, counts, list({1, 0.7, 0}), residua::Poisson{}, residua::Fixed{1, 2});
  CHECK_THAT(fit.parameters[0], WithinRel(counts.sum() / shape.sum(), 1e-7));
  CHECK_THAT(fit.standard_error(0), WithinRel(std::sqrt(counts.sum()) / shape.sum(), 1e-5));
  const Eigen::ArrayXd means = fit.parameters[0] * shape, y = counts;
  CHECK(fit.chi_square == Approx(2 * (means - y + y * (y.max(1) / means).log()).sum()));

  const auto none =
      curve_fit(polynomial, x, VectorXd::Zero(100), list({1}), residua::Poisson{}, residua::Bounds{{0}, {}});
  CHECK(none.converged());
  CHECK(none.at_lower_bound(0));
}

TEST_CASE("A loss written with a branch equals Huber", "[options]") {
  const residua::Bounds bounds = some_bounds(GENERATE(false, true));
  const Decay data(101);
  const VectorXd y = data.exact + 0.05 * Random(9).contaminated(101, 0.15);
  const auto rho = [](auto u) {
    if (abs(u) <= 1) return u * u / 2;
    return abs(u) - 0.5;
  };
  check_same_fit(curve_fit(decay, data.x, y, start(), residua::Loss{rho, 0.07}, bounds),
                 curve_fit(decay, data.x, y, start(), residua::Huber{0.07}, bounds));
}

TEST_CASE("An active bound equals fixing the parameter there", "[options]") {
  const Decay data(101);
  const VectorXd counts = Random(10).counts(20 * data.exact);
  const auto check_with = [&](const VectorXd& y, const auto& option) {
    auto fit = curve_fit(decay, data.x, y, start(), option, residua::Bounds{{}, {infinity, 0.5, infinity}});
    const auto expected = curve_fit(decay, data.x, y, list({3, 0.5, 0.5}), option, residua::Fixed{1});
    CHECK(fit.at_upper_bound(1));
    fit.box = expected.box;
    check_same_fit(fit, expected);
  };
  check_with(counts, residua::Poisson{});
  check_with(data.y, residua::Cauchy{0.2});
  check_with(data.y, residua::SoftL1{});
}

}  // namespace options
