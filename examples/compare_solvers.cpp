// Every iterative solver on one functor: Rosenbrock's valley, whose minimum is at (1, 1).

#include <array>
#include <iomanip>
#include <iostream>
#include <residua/residua.hpp>

int main() {
  const auto rosenbrock = [](const auto& p) { return std::array{10.0 * (p[1] - p[0] * p[0]), 1.0 - p[0]}; };
  const Eigen::Vector2d start{-1.2, 1.0};

  int failures = 0;
  const auto show = [&](const char* name, const auto& solver) {
    const auto result = solver.solve(rosenbrock, start);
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
  return failures;
}
