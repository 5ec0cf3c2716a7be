// Of equally good answers, a sparse solve returns the one nearest its start.

#include <numeric>
#include <residua/sparse.hpp>

#include "support/catch.hpp"

namespace free_direction_tests {

using Eigen::Vector2d;
using residua::SparseProblem;

/// How far a place is from lying 0.2 along a wall's normal.
constexpr auto off_wall = [](const auto& normal, const auto& place) { return normal.dot(place) - 0.2; };

/// How far a place is from lying at a given range from the origin.
constexpr auto off_range = [](const auto& range, const auto& p) { return sqrt(p.dot(p)) - range; };

Vector2d normal_at(double yaw) { return {-sin(yaw), cos(yaw)}; }

std::vector<int> consecutive(int first, int count) {
  std::vector<int> indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

TEST_CASE("Blocks that each meet one wall move straight toward it", "[sparse]") {
  std::vector<Vector2d> normals;
  for (const double yaw : {0.0, 1e-6, 1e-3, 0.01, 0.5, 0.78, 1.57}) normals.push_back(normal_at(yaw));
  // Each alone, and then all together.
  const int first = GENERATE(range(0, 8)), count = first < 7 ? 1 : 7;
  const std::vector chosen(normals.begin() + first % 7, normals.begin() + first % 7 + count);
  SparseProblem problem;
  const auto places = problem.add_blocks(std::vector(chosen.size(), Vector2d(0, 0)));
  problem.add_residuals(off_wall, chosen, places[consecutive(0, count)]);
  const auto fit = problem.solve();
  CAPTURE(first, fit);
  CHECK(fit.converged());
  for (std::size_t k = 0; k < chosen.size(); ++k) CHECK((fit[places][k] - 0.2 * chosen[k]).norm() < 1e-6);
}

TEST_CASE("A stop at any call of the callback is honoured, also on the way to the nearest answer", "[sparse]") {
  SparseProblem problem;
  problem.add_residuals([](const auto& y, const auto& p) { return p[0] * p[1] - y; }, std::vector{2.0, 2.2},
                        problem.add_blocks(std::vector{Vector2d(4, 0.3)})[0]);
  int calls = 0, last_call = -1;
  const residua::OnIteration count{[&](const auto& /*state*/) { return ++calls != last_call; }};
  REQUIRE(problem.solve(count).converged());
  for (last_call = calls; last_call > 0; --last_call) {
    calls = 0;
    const auto fit = problem.solve(count);
    // A busy machine may have added a repeated call to the whole solve.
    CHECK((fit.status == residua::Status::stopped) == (calls == last_call));
  }
}

TEST_CASE("A chain does not slide along a corridor as a whole", "[sparse]") {
  constexpr int count = 50;
  const Vector2d normal = normal_at(0.01), along(normal.y(), -normal.x());
  std::vector<Vector2d> start;
  start.reserve(count);
  for (int k = 0; k < count; ++k) start.emplace_back(k * along);
  SparseProblem problem;
  const auto places = problem.add_blocks(start);
  problem.add_residuals(off_wall, std::vector(count, normal), places[consecutive(0, count)], residua::Sigma{0.01});
  const auto off_step = [](const auto& step, const auto& a, const auto& b) { return (b - a - step).eval(); };
  problem.add_residuals(off_step, std::vector<Vector2d>(count - 1, 1.01 * along), places[consecutive(0, count - 1)],
                        places[consecutive(1, count - 1)], residua::Sigma{1});
  const auto fit = problem.solve();
  CHECK(fit.converged());
  // The chain stretches about its middle.
  CHECK((fit[places][0] - (0.2 * normal - 0.245 * along)).norm() < 1e-6);
  CHECK((fit[places][49] - (0.2 * normal + 49.245 * along)).norm() < 1e-6);
}

TEST_CASE("A block at a given range from a beacon moves along the radius", "[sparse]") {
  const Vector2d start(3, GENERATE(0.5, 2.0, 40.0));
  SparseProblem problem;
  const auto place = problem.add_blocks(std::vector{start});
  const double range = 0.9 * start.norm();
  problem.add_residuals(off_range, std::vector{range - 0.1, range + 0.1}, place[0]);
  const auto fit = problem.solve();
  CHECK(fit.converged());
  CHECK((fit[place][0] - 0.9 * start).norm() < 0.01 * (0.1 * start).norm());
}

TEST_CASE("Many blocks at given ranges do not slide around their beacon", "[sparse]") {
  // Near an axis the range hardly depends on the other coordinate, which is where a slide is longest.
  constexpr int count = 300;
  std::vector<Vector2d> start;
  std::vector<double> ranges;
  for (int k = 0; k < count; ++k) {
    start.emplace_back(3, 0.2 + 0.001 * k);
    ranges.push_back(0.99 * start.back().norm());
  }
  SparseProblem problem;
  const auto places = problem.add_blocks(start);
  problem.add_residuals(off_range, ranges, places[consecutive(0, count)]);
  const auto fit = problem.solve();
  CHECK(fit.converged());
  const std::vector<Vector2d> found = fit[places];
  for (std::size_t k = 0; k < start.size(); ++k) CHECK((found[k] - 0.99 * start[k]).norm() < 1e-3);
}

}  // namespace free_direction_tests
