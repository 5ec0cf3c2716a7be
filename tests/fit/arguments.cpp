// Each kind of x, y, start and option that curve_fit and evaluate take.

#include <deque>
#include <set>
#include <span>
#include <sstream>

#include "fit/samples.hpp"

namespace fit::arguments {

using namespace samples;
using Eigen::Index;
using Eigen::VectorXd;
using residua::curve_fit;

constexpr auto line = [](auto x, const auto& p) { return p[0] + p[1] * x; };

/// The line through (1, 6), (2, 5), (3, 7) and (4, 10) leaves a chi-square of 4.2, and x has a spread of 5.
void check_line(const auto& fit) {
  INFO(fit.message());
  CHECK(fit.converged());
  check_close(fit.parameters, list({3.5, 1.4}), 1e-12);
  check_close(fit.standard_errors(), list({sqrt(2.1 * 1.5), sqrt(2.1 / 5)}), 1e-12);
  CHECK_THAT(fit.chi_square, WithinRel(4.2, 1e-12));
  CHECK_THAT(fit.cost, WithinRel(2.1, 1e-12));
  CHECK_THAT(fit.covariance()(0, 1), WithinRel(-2.1 * 2.5 / 5, 1e-12));
}

TEST_CASE("x and y may be any list of any numbers", "[fit][arguments]") {
  const VectorXd start = list({1, 1});
  const std::vector<int> x{1, 2, 3, 4};
  const std::array<unsigned char, 4> y{6, 5, 7, 10};
  const float built_in[] = {6, 5, 7, 10};
  Eigen::MatrixXd table(2, 4);
  table << 1, 2, 3, 4, 6, 5, 7, 10;

  check_line(curve_fit(line, x, y, start));
  check_line(curve_fit(line, std::span(x), built_in, start));
  check_line(curve_fit(line, table.row(0), table.row(1).transpose(), start));
  check_line(curve_fit(line, table.row(0).reverse(), (2 * table.row(1).array() / 2).reverse(), start));
  check_line(curve_fit(line, table.reshaped()(Eigen::seqN(6, 4, -2)), Eigen::Vector4i{10, 7, 5, 6}, start));
  check_line(curve_fit(line, VectorXd::LinSpaced(4, 1, 4), std::deque<long double>{6, 5, 7, 10}, start));
  check_line(curve_fit(line, std::set{4, 3, 2, 1}, std::vector<std::size_t>{6, 5, 7, 10}, start));
}

TEST_CASE("The start sets the scalar type and the size of the result", "[fit][arguments]") {
  const std::vector<double> x{1, 2, 3, 4};
  const std::vector<double> y{6, 5, 7, 10};
  static_assert(std::same_as<decltype(residua::Fit<double, 3>::parameters), Eigen::Vector3d>);
  static_assert(std::same_as<decltype(residua::Fit<float>().standard_errors()), Eigen::VectorXf>);

  check_line(curve_fit(line, x, y, std::vector{0, 0}));
  check_line(curve_fit(line, x, y, Eigen::RowVectorXd::Ones(2)));
  check_line(curve_fit(line, x, y, Eigen::ArrayXd::Zero(2) + 3));

  const Decay data;
  const residua::Fit<double> expected = curve_fit(decay, data.x, data.y, data.start);
  const residua::Fit<double, 3> braced = curve_fit(decay, data.x, data.y, {3, 1, 0.5});
  const residua::Fit<double, 3> whole = curve_fit(decay, data.x, data.y, std::array{3, 1, 0});
  const residua::Fit<float> single = curve_fit(decay, data.x, data.y, data.start.cast<float>());
  check_same(braced, expected);
  check_same(whole, expected);
  CHECK(single.converged());
  CHECK(single.lanes == residua::lane_count<float>);
  check_close(single.parameters.cast<double>(), expected.parameters, 1e-4);
  check_close(single.standard_errors().cast<double>(), expected.standard_errors(), 1e-3);
}

TEST_CASE("Several predictors are the columns of a matrix or a range of vectors", "[fit][arguments]") {
  const auto plane = [](const auto& x, const auto& p) { return p[0] * x[0] + exp(p[1] * x[1]); };
  const std::vector<std::array<int, 2>> points{{1, 0}, {2, 1}, {0, 2}, {3, 1}, {1, 3}};
  Eigen::MatrixX2d matrix(5, 2);
  matrix << 1, 0, 2, 1, 0, 2, 3, 1, 1, 3;
  const VectorXd y = 2 * matrix.col(0).array() + (0.5 * matrix.col(1).array()).exp();
  const auto check = [&](const auto& x) {
    check_close(curve_fit(plane, x, y, list({1, 1})).parameters, list({2, 0.5}), 1e-10);
    check_close(residua::evaluate(plane, x, {2, 0.5}), y, 1e-14);
  };
  check(points);
  check(matrix);
  check(Eigen::Matrix<float, 5, 2, Eigen::RowMajor>(matrix.cast<float>()));
  check(0.5 * (matrix + matrix));
  check(std::deque<Eigen::Vector2d>{{1, 0}, {2, 1}, {0, 2}, {3, 1}, {1, 3}});
  CHECK_THAT(residua::evaluate(plane, matrix.row(1), {2, 0.5}), WithinRel(4 + exp(0.5), 1e-14));

  matrix(3, 1) = INFINITY;
  CHECK(curve_fit(plane, matrix, y, list({1, 1})).bad_index() == 3);
}

TEST_CASE("evaluate gives a model's values at one x or many", "[fit][arguments]") {
  CHECK(residua::evaluate(line, 2, {3.5, 1.5}) == 6.5);
  CHECK(residua::evaluate(line, std::vector{1, 3}, {3.5, 1.5}) == list({5, 8}));
  CHECK(residua::evaluate(line, VectorXd(), {3.5, 1.5}).size() == 0);
  const VectorXd many = VectorXd::LinSpaced(1001, 0, 1000);
  CHECK(residua::evaluate(line, many, {0, 2}) == 2 * many);
  const auto takes_three = [](double x, const Eigen::Vector3d& p) { return decay(x, p); };
  CHECK(std::isnan(residua::evaluate(takes_three, 1.0, list({1, 2}))));
}

TEST_CASE("A per-point option views an lvalue and owns a temporary", "[fit][arguments]") {
  const Decay data;
  const auto fit_with = [&](const auto&... options) {
    return curve_fit(decay, data.x, data.y, data.start, options...);
  };
  std::vector<double> sigmas(41, 1);
  const residua::Sigma viewed{sigmas};
  const residua::Sigma temporary{std::vector<float>(41, 0.25F)};
  const residua::Sigma expression{VectorXd::Ones(41) / 4};
  std::ranges::fill(sigmas, 0.25);

  const auto expected = fit_with(residua::Sigma{0.25});
  for (const residua::Sigma& sigma : {viewed, temporary, expression}) check_same(fit_with(sigma), expected, 1e-12);

  const residua::Bounds bounds{{0, 0, 0}, VectorXd::Constant(3, INFINITY)};
  const residua::Stopping stopping{.max_iterations = 50};
  CHECK(fit_with(viewed, bounds, residua::Cauchy{2.0}, stopping).parameters ==
        fit_with(stopping, residua::Cauchy{2.0}, bounds, viewed).parameters);
}

TEST_CASE("A result outlives its data, model and options", "[fit][arguments]") {
  const auto fit = [] {
    const std::vector<double> x{1, 2, 3, 4};
    return curve_fit(line, x, std::vector{6, 5, 7, 10}, list({1, 1}), residua::Names{"intercept", "slope"},
                     residua::Bounds{{0, 0}, {9, 9}});
  }();
  check_line(fit);
  std::ostringstream report;
  report << fit;
  CHECK_THAT(report.str(), ContainsSubstring("slope") && ContainsSubstring("converged"));
}

TEST_CASE("Bad arguments are refused with their cause, their index and NaN parameters", "[fit][arguments]") {
  const Decay data;
  const auto check = [](const residua::Fit<double>& fit, const char* cause, Index index) {
    CHECK(fit.status == residua::Status::invalid_input);
    CHECK_THAT(fit.message(), ContainsSubstring(cause));
    CHECK(fit.bad_index() == index);
    CHECK(fit.parameters.array().isNaN().all());
    CHECK(fit.standard_errors().array().isNaN().all());
  };
  VectorXd spoilt = data.x;
  spoilt[17] = spoilt[30] = NAN;
  check(curve_fit(decay, spoilt, data.y, data.start), "x[17]", 17);
  check(curve_fit(decay, data.x, spoilt, data.start), "y[17]", 17);
  check(curve_fit(decay, data.x, data.y.head(40), data.start), "40", -1);
  check(curve_fit(decay, VectorXd(), VectorXd(), data.start), "no ", -1);
  check(curve_fit(decay, data.x, data.y, VectorXd()), "start is empty", -1);
  check(curve_fit(decay, data.x, data.y, list({1, INFINITY, 1})), "start[1]", 1);
  check(curve_fit(decay, data.x, data.y, data.start, residua::Sigma{list({1, 2})}), "Sigma", -1);
  check(curve_fit(decay, data.x, data.y, data.start, residua::Threads{0}), "Threads", -1);
  check(curve_fit(decay, data.x, data.y, data.start, residua::Cauchy{-1.0}), "loss", -1);
}

TEST_CASE("Too many parameters for dense algebra are refused before any matrix is made", "[fit][arguments]") {
  const Decay data;
  const auto fit = curve_fit(decay, data.x, data.y, VectorXd(VectorXd::Ones(1'000'000)));
  CHECK(fit.status == residua::Status::invalid_input);
  CHECK_THAT(fit.message(), ContainsSubstring("1000000 parameters"));
}

}  // namespace fit::arguments
