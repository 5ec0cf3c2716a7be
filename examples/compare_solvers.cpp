// Every iterative solver on one functor: Rosenbrock's valley, whose minimum is at (1, 1).
// It plots their paths and their costs, if gnuplot is installed.

#include <array>
#include <iomanip>
#include <iostream>
#include <residua/residua.hpp>
#include <vector>

#include "fit_file/plots/paths.hpp"

int main() {
  const auto rosenbrock = [](const auto& p) { return std::array{10.0 * (p[1] - p[0] * p[0]), 1.0 - p[0]}; };
  const Eigen::Vector2d start{-1.2, 1.0};

  int failures = 0;
  std::vector<plots::Path> paths;
  const auto show = [&](const char* name, const auto& solver) {
    plots::Path& path = paths.emplace_back(plots::Path{name});
    const residua::OnIteration record{
        [&](const auto& state) { path.add(state.iteration, state.parameters[0], state.parameters[1], state.cost); }};
    const auto result = solver.solve(rosenbrock, start, record);
    std::cout << std::left << std::setw(20) << name << std::setw(14) << result.status << std::right << std::setw(10)
              << result.iterations << std::setw(13) << result.evaluations << std::setw(13) << std::setprecision(2)
              << (result.parameters - Eigen::Vector2d::Ones()).norm() << '\n';
    failures += result.converged() ? 0 : 1;
  };

  std::cout << "solver              status        iterations  evaluations     distance\n";
  show("LevenbergMarquardt", residua::LevenbergMarquardt<double>{});
  show("Dogleg", residua::Dogleg<double>{});
  show("GaussNewton", residua::GaussNewton<double>{});
  show("Newton", residua::Newton<double>{});
  show("DampedNewton", residua::DampedNewton<double>{});
  show("Lbfgs", residua::Lbfgs<double>{});
  show("GradientDescent", residua::GradientDescent<double>{});

  const auto cost = [&](double x, double y) {
    const auto [across, along] = rosenbrock(std::array{x, y});
    return (across * across + along * along) / 2;
  };
  plots::show(plots::paths_figure(paths, cost, {-1.6, 1.6, -4.2, 2.2}), "compare_solvers");
  return failures;
}
