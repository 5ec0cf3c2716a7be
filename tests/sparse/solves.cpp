#include <numeric>

#include "sparse/networks.hpp"
#include "support/data.hpp"

namespace solve_tests {

using namespace residua;
using namespace networks;

TEST_CASE("A linear network has the solution and covariance of dense algebra", "[sparse]") {
  const Network network(GENERATE(2, 7, 150));
  const FactorMemory memory = GENERATE(FactorMemory(), FactorMemory{0});
  const Eigen::Matrix2d common{{4, 1}, {1, 2}};
  std::vector<Eigen::Matrix2d> each;
  std::vector<double> sigma;
  for (const Vector2d& step : network.steps) {
    each.emplace_back(common + step * step.transpose());
    sigma.push_back(1 + step.norm());
  }
  const auto check = [&](const auto& option, auto information_of) {
    SparseProblem problem;
    const auto points = network.add_to(problem, option);
    problem.hold(points[0]);
    const auto fit = problem.solve(memory, Stopping{.tolerance = 1e-9});
    const auto [solution, covariance] = network.reference(information_of);
    REQUIRE(fit.converged());
    CHECK(fit[points][0] == Vector2d(0, 0));
    CHECK(distance(fit.parameters.tail(solution.size()), solution) < 1e-7);
    CHECK((fit.gradient_steps > 0) == (memory.bytes == 0));
    const MatrixXd found = problem.covariance(fit, points[{points.size() - 1, 0}], points[1], memory).matrix;
    CHECK(distance(found.topLeftCorner(2, 2), covariance.bottomRightCorner(2, 2)) < 1e-8);
    CHECK(distance(found.topRightCorner(2, 2), covariance.bottomLeftCorner(2, 2)) < 1e-8);
    CHECK(found.middleCols(2, 2).isZero(0));
  };
  check(Information{common}, [&](std::size_t) -> const auto& { return common; });
  check(InformationEach{each}, [&](std::size_t k) { return each[k]; });
  const InformationEach owner{std::vector(each)};
  check(owner, [&](std::size_t k) { return each[k]; });
  check(Sigma{sigma}, [&](std::size_t k) { return (unit_information(k) / sigma[k] / sigma[k]).eval(); });
}

TEST_CASE("Eliminating landmarks changes neither the solution nor the covariance", "[sparse]") {
  const Network stations(6);
  Network whole = stations;
  whole.start.resize(46, Vector2d(0, 0));
  std::vector<int> station_of, landmark_of;
  for (int k = 0; k < 130; ++k) {
    station_of.push_back(static_cast<int>(whole.dice.engine() % 6));
    whole.link(station_of.back(), 6 + landmark_of.emplace_back(k % 40));
  }
  SparseProblem problem;
  const auto points = stations.add_to(problem, Sigma{1});
  const auto landmarks = problem.add_blocks(std::span(whole.start).last(40));
  problem.add_residuals(Step(), std::span(whole.steps).last(130), points[station_of], landmarks[landmark_of]);
  problem.hold(points[0]);
  const FactorMemory memory = GENERATE(FactorMemory(), FactorMemory{0});
  const auto fit = problem.solve(memory, Stopping{.tolerance = 1e-9});
  const auto [solution, covariance] = whole.reference(unit_information);
  CHECK(distance(fit.parameters.tail(90), solution) < 1e-7);
  CHECK(distance(problem.covariance(fit, points[5], landmarks[{0, 1}], memory).matrix, covariance.block(8, 8, 6, 6)) <
        1e-8);
}

TEST_CASE("Without stated noise, the covariance is scaled by the scatter", "[sparse]") {
  const Network network(20);
  SparseProblem problem;
  const auto points = network.add_to(problem);
  problem.hold(points[0]);
  const auto fit = problem.solve();
  const MatrixXd expected = network.reference(unit_information).second.topLeftCorner(2, 2) * 2 * fit.cost / (76 - 38);
  CHECK(distance(problem.covariance(fit, points[1]).matrix, expected) < 1e-10);
}

TEST_CASE("A free part, and a block that nothing touches, get no finite error", "[sparse]") {
  Network network(10);
  const auto [solution, covariance] = network.reference(unit_information);
  network.start.resize(13, Vector2d(5, 6));
  network.link(10, 11);
  SparseProblem problem;
  const auto points = network.add_to(problem, Sigma{1});
  problem.hold(points[0]);
  const auto fit = problem.solve();
  REQUIRE(fit.converged());
  const auto found = fit[points];
  CHECK(distance(fit.parameters.segment(2, 18), solution) < 1e-10);
  CHECK(distance(found[11] - found[10], network.steps.back()) < 1e-10);
  CHECK(distance(found[11] + found[10], Vector2d(10, 12)) < 0.01);
  CHECK(found[12] == Vector2d(5, 6));
  const VectorXd errors = problem.covariance(fit, points[{1, 10, 12}]).standard_errors();
  CHECK(errors[0] == Approx(std::sqrt(covariance(0, 0))));
  CHECK(errors.tail(4).array().isInf().all());
}

TEST_CASE("A loss limits the influence of each residual by that residual's own scale", "[sparse]") {
  // Three steps of zero and one of (60, 80). Huber's pull of k along that is balanced at a distance of k / 3.
  Network network(1);
  network.start.resize(2, Vector2d(1, -1));
  network.start[0].setZero();
  for (int k = 0; k < 4; ++k) network.link(0, 1);
  network.steps = {{0, 0}, {0, 0}, {0, 0}, {60, 80}};
  const auto solve = [&](const auto&... options) {
    SparseProblem problem;
    problem.hold(network.add_to(problem, options...)[0]);
    return problem.solve(Stopping{.tolerance = 1e-7});
  };
  const auto fit = solve(Huber{3.0});
  CHECK(distance(fit.parameters.tail(2), Vector2d(0.6, 0.8)) < 1e-6);
  CHECK(fit.cost == Approx(1.5 + 3 * (99 - 1.5)));
  const std::vector<double> scales{HUGE_VAL, HUGE_VAL, HUGE_VAL, 30};
  CHECK(distance(solve(Huber(), LossScales{scales}).parameters.tail(2), Vector2d(6, 8)) < 1e-6);
  CHECK(solve(ResidualWeights{std::vector{1, 1, 1, 0}}).parameters.norm() < 1e-12);
}

TEST_CASE("The Schur complement, conjugate gradients and threads agree on a bundle adjustment", "[sparse]") {
  const Adjustment exact(scenes::street(8, 300, 0));
  const auto perfect = exact.problem.solve();
  CHECK(perfect.converged());
  CHECK(perfect.cost < 1e-18);

  const Adjustment noisy(scenes::street(8, 300));
  const auto fit = noisy.problem.solve();
  REQUIRE(fit.converged());
  // Twice the cost is a chi-square with 2700 - 972 + 7 degrees of freedom, times the variance of 1/4.
  CHECK(8 * fit.cost == Approx(1735).margin(4 * std::sqrt(2 * 1735)));
  const auto iterative = noisy.problem.solve(FactorMemory{0});
  CHECK(iterative.converged());
  CHECK(iterative.cost == Approx(fit.cost).epsilon(2e-6));
  CHECK(noisy.problem.solve(Threads{3}).parameters == fit.parameters);

  // The scene may move, turn and scale, but none of that changes a lens.
  const VectorXd errors = noisy.problem.covariance(fit, noisy.cameras[3], noisy.points[100]).standard_errors();
  CHECK(errors.head(6).array().isInf().all());
  CHECK(errors.tail(3).array().isInf().all());
  Adjustment anchored(scenes::street(8, 300));
  anchored.problem.hold(anchored.points[{0, 299}]);
  const auto other = anchored.problem.solve();
  CHECK(distance(errors.segment(6, 3),
                 anchored.problem.covariance(other, anchored.cameras[3]).standard_errors().tail(3)) < 1e-3);
}

TEST_CASE("A long chain of cameras converges in few iterations", "[sparse]") {
  CHECK(Adjustment(scenes::street(200, 8000)).problem.solve(Stopping{.max_iterations = 100}).converged());
}

TEST_CASE("A residual may branch, fail, share a block and have more than 16 unknowns", "[sparse]") {
  using Long = Eigen::Vector<double, 17>;
  const auto residual = [](const auto& target, const auto& shared, const auto& own) {
    using T = std::remove_cvref_t<decltype(own)>;
    std::optional<std::array<T, 1>> result;
    if (own > 0) result = {{log(own) + (target > 2 ? shared[16] : shared[0]) - target}};
    return result;
  };
  std::vector<double> targets(11);
  std::iota(targets.begin(), targets.end(), -3);
  std::vector<int> indices(11);
  std::iota(indices.begin(), indices.end(), 0);
  SparseProblem problem;
  const auto shared = problem.add_blocks(std::vector<Long>{Long::LinSpaced(1, 2)});
  const auto own = problem.add_blocks(std::vector<double>(11, 50.0));
  problem.add_residuals(residual, targets, shared[0], own[indices]);
  problem.add_residuals([](const auto& value) { return value - 1; }, own[{3, 7}]);
  const auto fit = problem.solve();
  REQUIRE(fit.converged());
  CHECK(fit[shared][0][16] == Approx(4));
  for (std::size_t k = 0; k < 11; ++k) CHECK(fit[own][k] == Approx(std::exp(targets[k] - (targets[k] > 2 ? 4 : 0))));
}

TEST_CASE("A step that only damping made small is not convergence", "[sparse]") {
  // Rosenbrock's valley, made so narrow that a damped step gains less than 1e-6 of a cost that is mostly constant.
  const auto valley = [](const auto& p) {
    return std::array{1e3 * (p[1] - p[0] * p[0]), 1.0 - p[0], 100.0 + 0 * p[0]};
  };
  SparseProblem problem;
  const auto point = problem.add_blocks(std::vector{Vector2d(-1.2, 1.44)});
  problem.add_residuals(valley, point[0]);
  const auto fit = problem.solve(Stopping{.max_iterations = 5000});
  CHECK(fit.converged());
  CHECK(fit.cost < 5000 * (1 + 2e-6));

  int calls = 0;
  const auto stopped = problem.solve(OnIteration{[&](const Iteration<double>&) { return ++calls < 3; }});
  CHECK(stopped.status == Status::stopped);
  CHECK(problem.solve(Stopping{.max_iterations = 2}).status == Status::out_of_budget);
  CHECK_THAT(problem.solve(Stopping{.max_seconds = 0}).message(), ContainsSubstring("time limit"));
  const auto watched =
      problem.solve(Stopping{.max_iterations = 5000, .max_seconds = 1e9}, OnIteration{[](const auto&) {}});
  CHECK(watched.parameters == fit.parameters);

  SparseProblem peak;
  peak.add_residuals([](const auto& value) { return value * value - 1; },
                     peak.add_blocks(std::vector{2.0, 0.0})[{0, 1}]);
  CHECK(peak.solve().status == Status::flat);
}

TEST_CASE("A minimum at infinity is distinguished from a plateau far from a finite one", "[sparse]") {
  const auto solve = [](double target, double start) {
    SparseProblem problem;
    // A bearing and a parallax of a point that lies along the diagonal.
    const auto sight = [](auto parallax, const auto& p) {
      return std::array{(p[0] - p[1]) / (p[0] + p[1]), 1 / (p[0] + p[1]) - parallax};
    };
    problem.add_residuals(sight, std::vector{target}, problem.add_blocks(std::vector{Vector2d(start, start)})[0]);
    return problem.solve();
  };
  const auto outward = solve(-1, 0.5);
  CHECK(outward.converged());
  CHECK(outward.cost < 0.5 * (1 + 1e-5));
  const auto inward = solve(1, 1e7);
  CHECK((!inward.converged() || inward.cost < 1e-20));
}

TEST_CASE("Public bundle adjustments reach their reference costs", "[sparse]") {
  const auto [name, cost] = GENERATE(std::pair("49-7776", 13344.24), std::pair("21-11315", 30378.64));
  if (const auto path = support::data_path(std::string("bal/problem-") + name + "-pre.txt")) {
    const auto fit = Adjustment(readers::read_bal(*path).contents).problem.solve();
    CHECK(fit.converged());
    CHECK(fit.cost == Approx(cost).epsilon(5e-6));
  }
}

TEST_CASE("Public pose graphs reach their reference costs, with or without a pose held", "[sparse]") {
  const auto [name, first, last] =
      GENERATE(std::tuple("intel", 551.7357308, 45.00469581), std::tuple("sphere2500", 2547810.899, 727.1496672));
  const bool holds = GENERATE(true, false);
  const auto path = support::data_path(std::string("g2o/") + name + ".g2o");
  if (!path) return;
  const auto solve = [&](const auto& graph) {
    SparseProblem problem;
    const auto poses = problem.add_blocks(graph.poses);
    if (holds) problem.hold(poses[graph.fixed]);
    problem.add_residuals(readers::PoseError(), graph.measurements, poses[graph.from], poses[graph.to],
                          InformationEach{graph.information});
    const auto fit = problem.solve();
    const VectorXd errors = problem.covariance(fit, poses[poses.size() - 1]).standard_errors();
    CHECK((holds ? errors.allFinite() : errors.array().isInf().all()));
    return std::pair(problem.solve(Stopping{.max_iterations = 0}), fit);
  };
  const auto [start, fit] = std::visit(solve, readers::read_g2o(*path).contents);
  CHECK(2 * start.cost == Approx(first).epsilon(1e-9));
  CHECK(fit.converged());
  CHECK(2 * fit.cost == Approx(last).epsilon(1e-7));
}

}  // namespace solve_tests
