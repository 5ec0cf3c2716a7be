// A straight line through points that are uncertain in both x and y: Pearson's points (1901) with York's weights
// (1966). The published answer is 5.47991 +/- 0.29497 for the intercept and -0.480533 +/- 0.057985 for the slope.

#include <iostream>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"

int main() {
  using Column = Eigen::Array<double, 10, 1>;
  const Column x{0.0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4};
  const Column y{5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5};
  // York's weights are 1 / sigma^2.
  const Column weight_x{1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1};
  const Column weight_y{1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500};

  const auto line = [](auto at, const auto& p) { return p[0] + p[1] * at; };
  const auto fit = residua::orthogonal_fit(line, x, y, {5, 0}, residua::SigmaX{1 / weight_x.sqrt()},
                                           residua::Sigma{1 / weight_y.sqrt()}, residua::Names{"intercept", "slope"});
  std::cout << fit;
  std::cout << "the line crosses y = 0 at x = " << residua::propagate(fit, [](const auto& p) { return -p[0] / p[1]; })
            << '\n';

  // A residual is uncertain by the error of y and by the slope times that of x.
  const Column sigma = (1 / weight_y + fit.parameters[1] * fit.parameters[1] / weight_x).sqrt();
  const plots::Data data{x, y, sigma, "Pearson's points; each bar combines the errors of x and y"};
  plots::show(plots::fit_figure(fit, line, data), "pearson_york");
  return fit.converged() ? 0 : 1;
}
