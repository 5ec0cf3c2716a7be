// Gauss-Newton fits exp(a x^2 + b x + c) to exp(x^2 + 2 x + 1) plus uniform noise, from a random start.
// It plots the data, the true curve and the fitted one, if gnuplot is installed.

#include <iostream>
#include <random>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"

int main() {
  const auto model = [](auto x, const auto& p) { return exp(p[0] * x * x + p[1] * x + p[2]); };

  std::mt19937 engine(1);  // NOLINT(cert-*)
  std::uniform_real_distribution<double> uniform(0, 1);
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(101, 0, 1);
  const Eigen::VectorXd truth = residua::evaluate(model, x, {1, 2, 1});
  Eigen::VectorXd y = truth;
  for (double& value : y) value += 2 * uniform(engine) - 1;
  const Eigen::Vector3d start{uniform(engine), uniform(engine), uniform(engine)};

  const auto fit =
      residua::curve_fit(model, x, y, start, residua::GaussNewton<double>{}, residua::Names{"a", "b", "c"});
  std::cout << "from " << start.transpose() << ":\n" << fit;

  const plots::Data data{.x = x, .y = y, .title = "exp(a x² + b x + c), by Gauss-Newton", .truth = truth};
  plots::show(plots::fit_figure(fit, model, data), "exponential_fit");
  return fit.converged() ? 0 : 1;
}
