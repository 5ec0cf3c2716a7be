// Gauss-Newton fits exp(a x^2 + b x + c) to exp(x^2 + 2 x + 1) plus uniform noise, from a random start.
// It writes the data and both curves to exponential_fit.dat, and plots them if gnuplot is installed.

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <residua/residua.hpp>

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

  Eigen::MatrixX4d table(x.size(), 4);
  table << x, y, truth, residua::evaluate(model, x, fit.parameters);
  if (!(std::ofstream("exponential_fit.dat") << "# x data true fitted\n" << table << std::endl)) {
    std::cerr << "cannot write exponential_fit.dat\n";
    return 2;
  }
  const char* plot =
      "gnuplot -e \"set terminal svg background 'white'; set output 'exponential_fit.svg'; set key left; "
      "plot 'exponential_fit.dat' using 1:2 title 'data', '' using 1:3 with lines title 'true', "
      "'' using 1:4 with lines title 'fitted'\"";
  std::cout << "The data and both curves are in exponential_fit.dat" << std::endl;
  const bool has_plotted = std::system(plot) == 0;  // NOLINT(cert-env33-c, concurrency-mt-unsafe)
  std::cout << (has_plotted ? "and plotted in exponential_fit.svg.\n" : "and gnuplot would plot them.\n");
  return fit.converged() ? 0 : 1;
}
