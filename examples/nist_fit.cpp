// Fits one of NIST's Statistical Reference Datasets, and prints the result beside the certified values.
// Try: nist_fit DATA/nist/nonlinear/Misra1a.dat

#include <iomanip>
#include <iostream>
#include <residua/residua.hpp>

#include "readers/nist_models.hpp"

namespace {

void print_row(const std::string& name, double found, double certified) {
  std::cout << std::left << std::setw(12) << name << std::right << std::scientific << std::setprecision(10)
            << std::setw(20) << found << std::setw(20) << certified << '\n';
}

bool print_comparison(const residua::Fit<double>& fit, const readers::NistProblem& problem) {
  std::cout << fit.message() << "\n                          fitted           certified\n";
  for (Eigen::Index j = 0; j < fit.parameters.size(); ++j) {
    print_row('b' + std::to_string(j + problem.first_parameter), fit.parameters[j], problem.parameters[j]);
    print_row("  its error", fit.standard_error(j), problem.standard_errors[j]);
  }
  print_row("chi-square", fit.chi_square, problem.chi_square);
  return fit.converged();
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::cerr << "give one of NIST's linear or nonlinear regression files\n";
    return 2;
  }
  const auto file = readers::read_nist(arguments[1]);
  if (!file) {
    std::cerr << file.error << '\n';
    return 2;
  }
  const readers::NistProblem& problem = file.contents;
  if (problem.linear) return print_comparison(residua::linear_fit(problem.design(), problem.y), problem) ? 0 : 1;

  int failures = 0;
  const bool is_known = readers::nist::visit_model(problem, [&](auto model, const auto& x, const auto& y) {
    for (const Eigen::VectorXd& start : problem.starts) {
      std::cout << '\n' << problem.name << " from " << std::defaultfloat << start.transpose() << '\n';
      failures += print_comparison(residua::curve_fit(model, x, y, start), problem) ? 0 : 1;
    }
  });
  if (!is_known) std::cerr << "there is no model for a data set of this shape called " << problem.name << '\n';
  return is_known ? std::min(failures, 1) : 2;
}
