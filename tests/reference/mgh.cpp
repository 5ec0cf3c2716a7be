// Every solver on the 35 Moré-Garbow-Hillstrom problems, from 1, 10 and 100 times the standard start.

#include "support/mgh.hpp"

#include <residua/residua.hpp>

#include "support/catch.hpp"

namespace reference::mgh {
namespace {

using support::mgh::Problem;

/// A solver may fall this far short of its figure in docs/performance.md, since rounding decides a few far starts.
constexpr int slack = 3;

/// Checks every claim of convergence, and returns how many of them are at a known minimum.
int count_solved(const auto& solver) {
  int solved = 0;
  for (const Problem& problem : support::mgh::problems()) {
    for (const double factor : support::mgh::start_factors) {
      const auto result = solver.solve(problem, problem.start(factor));
      if (!result.converged()) continue;
      INFO(problem.name << " from " << factor << " times the start ends with chi-square " << result.chi_square);
      CHECK(problem.is_stationary(result.parameters));
      solved += problem.is_minimum(result.parameters) ? 1 : 0;
    }
  }
  return solved;
}

}  // namespace

TEST_CASE("The judge of stationarity accepts a minimum and nothing short of it", "[reference][mgh]") {
  const auto problems = support::mgh::problems();
  for (const Problem& problem : problems) {
    INFO(problem.name);
    CHECK_FALSE(problem.is_stationary(problem.start(1)));
  }
  const Problem& linear = problems.at(31);
  CHECK(support::is_stationary(linear, linear.start(-1)));
  CHECK_FALSE(support::is_stationary(linear, linear.start(-1.01)));
}

TEST_CASE("Each solver solves as many standard problems as the manual says, and claims no others", "[reference][mgh]") {
  SECTION("LevenbergMarquardt") { CHECK(count_solved(residua::LevenbergMarquardt<double>{}) >= 100 - slack); }
  SECTION("Dogleg") { CHECK(count_solved(residua::Dogleg<double>{}) >= 100 - slack); }
  SECTION("GaussNewton") { CHECK(count_solved(residua::GaussNewton<double>{}) >= 64 - slack); }
  SECTION("DampedNewton") { CHECK(count_solved(residua::DampedNewton<double>{}) >= 99 - slack); }
  SECTION("Newton") { CHECK(count_solved(residua::Newton<double>{}) >= 63 - slack); }
  SECTION("Lbfgs") { CHECK(count_solved(residua::Lbfgs<double>{}) >= 98 - slack); }
  SECTION("GradientDescent") { CHECK(count_solved(residua::GradientDescent<double>{}) >= 51 - slack); }
}

TEST_CASE("Solvers that have the Hessian do not call a saddle a minimum", "[reference][mgh]") {
  // At (0, 1) Beale's residuals are (1.5, 2.25, 2.625), J = 0, and the Hessian is [0 13.875; 13.875 0].
  const Problem beale = support::mgh::problems().at(4);
  const Eigen::VectorXd saddle = Eigen::Vector2d{0, 1};
  const auto check = [&](const auto& result) {
    INFO(result.message());
    CHECK((!result.converged() || beale.is_minimum(result.parameters)));
  };
  check(residua::Newton<double>{}.solve(beale, saddle));
  check(residua::DampedNewton<double>{}.solve(beale, saddle));
}

}  // namespace reference::mgh
