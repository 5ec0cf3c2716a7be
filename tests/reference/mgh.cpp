// Every solver on the 35 Moré-Garbow-Hillstrom problems, from 1, 10 and 100 times the standard start.

#include "support/mgh.hpp"

#include <residua/residua.hpp>

#include "support/catch.hpp"

namespace reference::mgh {
namespace {

using support::mgh::Problem;

/// How many of the 105 runs cminpack's lmder solves: `benchmark_reliability --solvers=cminpack`.
constexpr int solved_by_cminpack = 90;

/// Checks every claim of convergence, and returns how many of them are at a known minimum.
int count_solved(const auto& solver, const residua::Stopping& stopping = {}) {
  int solved = 0;
  for (const Problem& problem : support::mgh::problems()) {
    for (const double factor : support::mgh::start_factors) {
      const auto result = solver.solve(problem, problem.start(factor), stopping);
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

TEST_CASE("Levenberg-Marquardt solves as many standard problems as cminpack", "[reference][mgh]") {
  CHECK(count_solved(residua::LevenbergMarquardt<double>{}) >= solved_by_cminpack);
}

TEST_CASE("No solver claims convergence at a point that is not stationary", "[reference][mgh]") {
  // The full-rank linear problem is solvable from its three starts by any method, so no solver passes by silence.
  SECTION("Dogleg") { CHECK(count_solved(residua::Dogleg<double>{}) >= 3); }
  SECTION("GaussNewton") { CHECK(count_solved(residua::GaussNewton<double>{}) >= 3); }
  SECTION("DampedNewton") { CHECK(count_solved(residua::DampedNewton<double>{}) >= 3); }
  SECTION("Newton") { CHECK(count_solved(residua::Newton<double>{}) >= 3); }
  SECTION("Lbfgs") { CHECK(count_solved(residua::Lbfgs<double>{}) >= 3); }
  SECTION("GradientDescent") { CHECK(count_solved(residua::GradientDescent<double>{}, {.max_iterations = 2000}) >= 3); }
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
