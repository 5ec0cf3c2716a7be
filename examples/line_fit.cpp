// The straight line through (1, 6), (2, 5), (3, 7) and (4, 10), which is y = 3.5 + 1.4 x.

#include <iostream>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"

int main() {
  const Eigen::Vector4d x{1, 2, 3, 4};
  const Eigen::Vector4d y{6, 5, 7, 10};

  // Each column holds one basis function at every x.
  Eigen::Matrix<double, 4, 2> design;
  design << Eigen::Vector4d::Ones(), x;

  const auto fit = residua::linear_fit(design, y, residua::Names{"intercept", "slope"});
  std::cout << fit << "\ny = " << fit.parameters[0] << " + " << fit.parameters[1] << " x\n";

  const auto line = [](auto at, const auto& p) { return p[0] + p[1] * at; };
  plots::show(plots::fit_figure(fit, line, {.x = x, .y = y, .title = "A straight line"}), "line_fit");
  return fit.converged() ? 0 : 1;
}
