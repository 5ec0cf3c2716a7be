#include "residua/procedures/profile.hpp"

#include <cmath>

#include "statistics/samples.hpp"
#include "support/printed.hpp"

namespace profile {

using namespace samples;
using residua::curve_fit;
using residua::Limit;
using residua::profile_interval;

void check_ends(const residua::ProfileInterval<double>& interval, double lower, double upper) {
  INFO(interval.message());
  CHECK(interval.found());
  CHECK_THAT(interval.lower, WithinRel(lower, 1e-5));
  CHECK_THAT(interval.upper, WithinRel(upper, 1e-5));
}

TEST_CASE("For a linear model the profile gives the ordinary interval", "[profile]") {
  const Line line;
  const double half = student_95_of_2 * std::sqrt(2.1 / 5);
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start);
  const auto residuals = [&](const VectorXd& p) { return VectorXd(line.design() * p - line.y); };
  check_ends(profile_interval(fit, 1, polynomial, line.x, line.y), 1.4 - half, 1.4 + half);
  check_ends(profile_interval(fit, 1, line.design(), line.y), 1.4 - half, 1.4 + half);
  check_ends(profile_interval(fit, 1, residuals), 1.4 - half, 1.4 + half);
  CHECK(printed(profile_interval(fit, 2, residuals)) == "[nan, nan] (there is no parameter 2 among 2)");

  CHECK_THAT(profile_interval(fit, 1, polynomial, line.x, line.y, residua::Stopping{.max_seconds = 0}).message(),
             ContainsSubstring("time limit"));

  const residua::Sigma sigma{1};
  const auto absolute = curve_fit(polynomial, line.x, line.y, line.start, sigma);
  const residua::Confidence one_sigma{std::erf(1 / std::sqrt(2))};
  check_ends(profile_interval(absolute, 1, polynomial, line.x, line.y, one_sigma, sigma), 1.4 - std::sqrt(0.2),
             1.4 + std::sqrt(0.2));

  const VectorXd tiny = 1e-170 * line.y;
  const auto small = curve_fit(polynomial, line.x, tiny, VectorXd(1e-170 * line.start));
  check_ends(profile_interval(small, 1, polynomial, line.x, tiny), 1e-170 * (1.4 - half), 1e-170 * (1.4 + half));
}

TEST_CASE("A profile does not depend on how the parameter is written, and may be open", "[profile]") {
  const Line line;
  const auto by_run = [](double x, const VectorXd& p) { return p[0] + x / p[1]; };
  for (const double sigma : {1.0, 2.0}) {
    const residua::Sigma noise{sigma};
    const double half = normal_95 * sigma / std::sqrt(5);
    const auto fit = curve_fit(by_run, line.x, line.y, line.start, noise);
    const auto interval = profile_interval(fit, 1, by_run, line.x, line.y, noise);
    check_ends(interval, 1 / (1.4 + half), half < 1.4 ? 1 / (1.4 - half) : infinity);
    CHECK(interval.upper_limit == (half < 1.4 ? Limit::data : Limit::open));
  }
  const auto loose = curve_fit(redundant, line.x, line.y, list({1, 1, 0.1}));
  CHECK(profile_interval(loose, 0, redundant, line.x, line.y).upper_limit == Limit::open);
}

TEST_CASE("The profile of a Poisson rate ends where the deviance has risen by z squared", "[profile]") {
  const VectorXd x = list({1, 2, 3, 4}), counts = list({0, 2, 0, 1}), none = VectorXd::Zero(4);
  const residua::Poisson poisson;
  const auto interval =
      profile_interval(curve_fit(polynomial, x, counts, list({1}), poisson), 0, polynomial, x, counts, poisson);
  CHECK(interval.lower < 0.75);
  CHECK(interval.upper > 0.75);
  for (const double rate : {interval.lower, interval.upper}) {
    CHECK(2 * (4 * rate - 3 - 3 * std::log(rate / 0.75)) == Approx(normal_95 * normal_95));
  }
  const residua::Bounds positive{{0}, {}};
  const auto empty = curve_fit(polynomial, x, none, list({1}), poisson, positive);
  check_ends(profile_interval(empty, 0, polynomial, x, none, poisson, positive), 0, normal_95 * normal_95 / 8);
}

TEST_CASE("A profile stops at a bound, and can start from one", "[profile]") {
  const Line line;
  const residua::Sigma sigma{1};
  const residua::Bounds bounds{{-infinity, 1.5}, {}};
  const auto fit = curve_fit(polynomial, line.x, line.y, list({1, 2}), sigma, bounds);
  const auto interval = profile_interval(fit, 1, polynomial, line.x, line.y, sigma, bounds);
  check_ends(interval, 1.5, 1.4 + std::sqrt(0.01 + normal_95 * normal_95 / 5));
  CHECK(interval.lower_limit == Limit::bound);

  const auto held = curve_fit(polynomial, line.x, line.y, line.start, residua::Fixed{0});
  check_ends(profile_interval(held, 0, polynomial, line.x, line.y, residua::Fixed{0}), 1, 1);
}

TEST_CASE("With many points, profiles with a loss or with errors in x are near the ordinary interval", "[profile]") {
  const Decay data(1000);
  const VectorXd y = data.exact + 0.05 * Random(1).contaminated(1000, 0.1);
  const auto check = [](const residua::Fit<double>& fit, const residua::ProfileInterval<double>& interval) {
    const auto ordinary = fit.confidence_interval(1);
    CHECK_THAT(interval.upper - interval.lower, WithinRel(ordinary.upper - ordinary.lower, 0.1));
  };
  const auto robust = curve_fit(decay, data.x, y, data.truth, residua::Cauchy{});
  check(robust, profile_interval(robust, 1, decay, data.x, y, residua::Cauchy{}));
  const auto orthogonal = residua::orthogonal_fit(decay, data.x, data.y, data.truth, residua::SigmaX{0.3});
  check(orthogonal, profile_interval(orthogonal, 1, decay, data.x, data.y, residua::SigmaX{0.3}));
}

TEST_CASE("Profiles cover where the error is far from symmetric", "[profile]") {
  const Decay data(10);
  Random random(2);
  int covered = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const VectorXd y = data.exact + 0.7 * random.normal(10);
    const auto fit = curve_fit(decay, data.x, y, data.truth);
    covered += profile_interval(fit, 1, decay, data.x, y).contains(0.7) ? 1 : 0;
  }
  CHECK_THAT(covered / 400.0, WithinAbs(0.95, 0.035));
}

TEST_CASE("A profile says why it has no answer", "[profile]") {
  const Line line;
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{0.1});
  const auto forgotten = profile_interval(fit, 1, polynomial, line.x, line.y);
  CHECK_THAT(forgotten.message(), ContainsSubstring("options of the fit"));
  CHECK(std::isnan(forgotten.lower));
  CHECK_THAT(profile_interval(fit, 2, polynomial, line.x, line.y).message(), ContainsSubstring("no parameter 2"));

  const auto partial = [](const VectorXd& p) { return p[0] > 0.5 ? missing : p[0]; };
  const auto solved = residua::LevenbergMarquardt<double>{}.solve(partial, list({0.1}), residua::Sigma{1});
  const auto cut = profile_interval(solved, 0, partial, residua::Sigma{1});
  CHECK(cut.lower == Approx(-normal_95));
  CHECK(cut.upper_limit == Limit::unknown);
}

}  // namespace profile
