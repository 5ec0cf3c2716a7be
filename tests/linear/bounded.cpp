#include <residua/residua.hpp>

#include "linear/systems.hpp"

namespace bounded_tests {

using namespace residua;
using namespace systems;

/// The conditions of Karush, Kuhn and Tucker, which for a convex cost prove a minimum.
void check_minimum(const System& s, const Fit<double>& fit, const VectorXd& lower, const VectorXd& upper) {
  REQUIRE(fit.converged());
  const VectorXd& x = fit.parameters;
  const VectorXd slope = cross(s.a, s.residuals(x));
  double worst = 0;
  for (Index j = 0; j < x.size(); ++j) {
    const bool is_blocked = slope[j] > 0 ? x[j] == lower[j] : x[j] == upper[j];
    if (!is_blocked) worst = std::max(worst, std::abs(slope[j]) / s.a.col(j).norm() / s.b.norm());
  }
  CHECK((x.array() >= lower.array() && x.array() <= upper.array()).all());
  CHECK(worst < 1e-12);
  CHECK(fit.chi_square == Approx(s.residuals(x).squaredNorm()).margin(1e-18));
}

TEST_CASE("Bounded fits end at the minimum in the box, whatever the shape and the rank", "[linear]") {
  const auto [rows, columns] = GENERATE(std::pair(30, 4), std::pair(40, 25), std::pair(6, 12), std::pair(12, 80));
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(rows, columns, seed);
    System s(rows, columns, seed % 2 == 0 ? 0 : 1, seed);
    if (seed % 3 == 0) s.a.col(3) = s.a.col(1) - s.a.col(2);
    VectorXd lower = 0.3 * uniform(columns, 1, seed + 50).array() - 0.2;
    VectorXd upper = lower.array() + 0.5;
    lower[1] = -inf;
    upper[2] = inf;
    if (seed % 4 == 0) upper[0] = lower[0];
    check_minimum(s, linear_fit(s.a, s.b, Bounds{lower, upper}), lower, upper);
  }
}

TEST_CASE("Non-negative fits with 200 columns are exact", "[linear]") {
  System s(GENERATE(60, 300), 200);
  SECTION("random") {}
  SECTION("overlapping peaks, which are all but dependent") {
    for (Index j = 0; j < 200; ++j) {
      s.a.col(j) = (-0.02 * (Eigen::ArrayXd::LinSpaced(s.a.rows(), 0, 200) - static_cast<double>(j)).square()).exp();
    }
    s.b = 3 * s.a.col(50) + s.a.col(58) + 2 * s.a.col(140) + 0.01 * uniform(s.a.rows(), 1, 2);
  }
  const auto fit = non_negative_fit(s.a, s.b);
  check_minimum(s, fit, VectorXd::Zero(200), VectorXd::Constant(200, inf));
  CHECK((fit.parameters.array() == 0).count() > 70);
}

TEST_CASE("Where bounds are active, data without noise put their parameters exactly on them", "[linear]") {
  System s(120, GENERATE(40, 60));
  const VectorXd x = uniform(s.a.cols(), 1, 7).cwiseMax(0);
  s.b = times(s.a, x);
  const auto fit = non_negative_fit(s.a, s.b);
  CHECK(distance(fit.parameters, x) < 1e-14);
  CHECK(((fit.parameters.array() == 0) == (x.array() == 0)).all());
}

TEST_CASE("A parameter on a bound leaves the others the errors of the smaller fit", "[linear]") {
  const System s(30, 3);
  const auto smaller = linear_fit(MatrixXd(s.a.leftCols(2)), s.b - 2 * s.a.col(2));
  const auto fit = linear_fit(s.a, s.b, Bounds{{-inf, -inf, 2}, {inf, inf, GENERATE(2.0, 5.0)}});
  CHECK(fit.parameters[2] == 2);
  CHECK(fit.at_lower_bound(2));
  CHECK(distance(fit.parameters.head(2), smaller.parameters) < 1e-13);
  CHECK(distance(fit.standard_errors().head(2), smaller.standard_errors()) < 1e-12);
  CHECK(linear_fit(s.a, s.b, Fixed{1}).parameters[1] == 0);
  check_refused(linear_fit(s.a, s.b, Bounds{{0, 1, 0}, {1, 0, 1}}), "above its upper bound", 1);
}

}  // namespace bounded_tests
