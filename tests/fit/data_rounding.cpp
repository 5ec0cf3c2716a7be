// Data that the scalar type of the fit cannot hold.

#include <cstdint>

#include "fit/samples.hpp"

namespace fit::data_rounding {

using Eigen::VectorXd;
using residua::curve_fit;

/// A line through the data's middle, at x = origin.
struct Line {
  double origin;
  auto operator()(auto x, const auto& p) const { return p[0] + p[1] * (x - origin); }
};

TEST_CASE("A fit in float refuses data that float would blur", "[fit][rounding]") {
  const Eigen::VectorXf start = Eigen::VectorXf::Ones(2);
  const VectorXd steps = VectorXd::LinSpaced(200, 0, 600);
  const VectorXd times = steps.array() + 1.7e9;
  const VectorXd y = 1 + 0.01 * steps.array();
  const Line line{1.7e9};
  const auto names_x = ContainsSubstring("invalid input: rounding x[1]");
  CHECK_THAT(curve_fit(line, times, y, start).message(), names_x);
  CHECK_THAT(curve_fit(line, times.cast<int>(), y, start).message(), names_x);
  CHECK_THAT(residua::orthogonal_fit(line, times, y, start, residua::SigmaX{1}).message(), names_x);
  CHECK_THAT(residua::curve_fit_batch(line, times, y, Eigen::Vector2f(1, 1)).message(0), names_x);
  CHECK_THAT(curve_fit(residua::DataSets<float>().add(line, times, y, start)).message(), names_x);
  CHECK_THAT(residua::vector_fit(line, times, start).message(), names_x);
  CHECK_THAT(curve_fit(Line{0}, steps, times, start).message(), ContainsSubstring("rounding y[1]"));
  CHECK_THAT(residua::LinearLeastSquares<float>{}.solve(Eigen::MatrixXd(times), y).message(),
             ContainsSubstring("rounding A(1, 0)"));

  // A month of readings keeps four digits of its range, but two in a row get the same time.
  const VectorXd minutes = VectorXd::LinSpaced(43201, 1.7e9, 1.7e9 + 30 * 86400);
  CHECK(curve_fit(line, minutes, minutes.array() - 1.7e9, start).status == residua::Status::invalid_input);

  SECTION("and either piece of advice works") {
    CHECK_THAT(curve_fit(Line{0}, steps, y, start).parameters[1], WithinRel(0.01, 1e-5));
    CHECK_THAT(curve_fit(line, times, y, samples::list({1, 1})).parameters[1], WithinRel(0.01, 1e-9));
  }
}

TEST_CASE("A fit in double refuses nanosecond time stamps that lie too close", "[fit][rounding]") {
  const std::int64_t origin = 1'700'000'000'000'000'000;
  const std::vector<std::int64_t> times{origin, origin + 100, origin + 200, origin + 300};
  const auto fit = curve_fit(Line{1.7e18}, times, samples::list({0, 1, 2, 3}), samples::list({0, 0}));
  CHECK_THAT(fit.message(), ContainsSubstring("rounding x[1]"));
}

TEST_CASE("A fit in float takes data whose rounding does no harm", "[fit][rounding]") {
  // Years, a list so long that neighbours merge, wavelengths, and whole numbers that float holds exactly.
  const auto [count, low, high] = GENERATE(
      table<int, double, double>({{360, 1990, 2020}, {300000, 100, 101}, {300, 655, 657}, {101, 1e7, 1e7 + 100}}));
  const VectorXd x = VectorXd::LinSpaced(count, low, high);
  const VectorXd y = 300 + 2 * (x.array() - low) / (high - low);
  const auto fit = curve_fit(Line{low}, x, y, Eigen::VectorXf::Ones(2).eval());
  CAPTURE(low, fit);
  CHECK_THAT(fit.parameters[1], WithinRel(2 / (high - low), 1e-4));
}

TEST_CASE("A fit in float takes data that are constant but for their own rounding", "[fit][rounding]") {
  const auto fit =
      curve_fit(Line{0}, samples::list({0, 1, 2}), samples::list({0.3, 0.1 * 3, 0.3}), Eigen::VectorXf::Ones(2).eval());
  CHECK_THAT(fit.parameters[0], WithinRel(0.3, 1e-6));
}

}  // namespace fit::data_rounding
