// Successes and evaluations on the 35 Moré-Garbow-Hillstrom problems, from 1, 10 and 100 times the standard start.
//
//   benchmark_reliability [--solvers=LevenbergMarquardt,cminpack] [--show=summary,misses]
//
// A problem is solved when the solver claims convergence at a known minimum. A claim is false when an independent
// step in long double still lowers the sum of squares by a millionth.

#include <residua/residua.hpp>

#include "support/arguments.hpp"
#include "support/mgh.hpp"
#include "support/table.hpp"

#ifdef RESIDUA_BENCHMARK_CMINPACK
#include "peers/minpack.hpp"
#endif

namespace {

using support::mgh::Problem;

struct Outcome {
  Eigen::VectorXd parameters;
  bool converged;
  long evaluations;
};

struct Solver {
  std::string name;
  Outcome (*solve)(const Problem&, const Eigen::VectorXd& start);
};

template <class Method>
Outcome solve_with(const Problem& problem, const Eigen::VectorXd& start) {
  const auto result = Method{}.solve(problem, start);
  return {result.parameters, result.converged(), result.evaluations};
}

#ifdef RESIDUA_BENCHMARK_CMINPACK
/// The Jacobian comes from central differences in long double, which are good to about twelve digits.
int evaluate(void* context, int m, int n, const double* p, double* residuals, double* jacobian, int, int request) {
  const Problem& problem = *static_cast<const Problem*>(context);
  const Eigen::VectorXd point = Eigen::VectorXd::Map(p, n);
  if (request == 2) {
    Eigen::MatrixXd::Map(jacobian, m, n) =
        support::central_differences(problem, point.cast<long double>()).cast<double>();
  } else {
    Eigen::VectorXd::Map(residuals, m) = problem(point);
  }
  return 0;
}

/// lmder with tight tolerances and a large budget, so that it never stops short.
Outcome solve_with_lmder(const Problem& problem, const Eigen::VectorXd& start) {
  bench::Minpack minpack(problem.residual_count, static_cast<int>(start.size()));
  Problem context = problem;
  Eigen::VectorXd parameters = start;
  const int info = minpack.solve(evaluate, &context, parameters);
  // Codes 6 to 8 say that a tolerance is met as nearly as rounding allows.
  return {parameters, info >= 1 && info != 5, minpack.evaluations};
}
#endif

std::vector<Solver> solvers() {
  return {
      {"LevenbergMarquardt", solve_with<residua::LevenbergMarquardt<double>>},
      {"Dogleg", solve_with<residua::Dogleg<double>>},
      {"GaussNewton", solve_with<residua::GaussNewton<double>>},
      {"DampedNewton", solve_with<residua::DampedNewton<double>>},
      {"Newton", solve_with<residua::Newton<double>>},
      {"Lbfgs", solve_with<residua::Lbfgs<double>>},
      {"GradientDescent", solve_with<residua::GradientDescent<double>>},
#ifdef RESIDUA_BENCHMARK_CMINPACK
      {"cminpack", solve_with_lmder},
#endif
  };
}

/// The solver's row of the summary. Each run that solves nothing is added to `misses`.
bench::Row summarise(const Solver& solver, std::vector<bench::Row>& misses) {
  bench::Row row{solver.name};
  std::vector<long> evaluations;
  int false_claims = 0;
  for (const double factor : support::mgh::start_factors) {
    const std::size_t solved_before = evaluations.size();
    for (const Problem& problem : support::mgh::problems()) {
      const auto [parameters, converged, spent] = solver.solve(problem, problem.start(factor));
      if (converged && problem.is_minimum(parameters)) {
        evaluations.push_back(spent);
        continue;
      }
      const bool false_claim = converged && !problem.is_stationary(parameters);
      false_claims += false_claim ? 1 : 0;
      const char* claim = false_claim ? "false claim" : "another stationary point";
      misses.push_back({solver.name, problem.name, bench::rounded(factor), converged ? claim : "no claim",
                        bench::rounded(problem(parameters).squaredNorm(), 6), std::to_string(spent)});
    }
    row.push_back(std::to_string(evaluations.size() - solved_before));
  }
  std::sort(evaluations.begin(), evaluations.end());
  row.insert(row.end(), {std::to_string(evaluations.size()), std::to_string(false_claims),
                         evaluations.empty() ? "-" : std::to_string(evaluations[evaluations.size() / 2])});
  return row;
}

}  // namespace

int main(int count, char** words) {
  bench::Arguments::Words names;
  for (const Solver& solver : solvers()) names.push_back(solver.name);
  const bench::Arguments arguments(count, words,
                                   {{"--solvers", {names}}, {"--show", {{"summary", "misses"}, {"summary"}}}});
  bench::print_machine();
  std::vector<bench::Row> summary;
  std::vector<bench::Row> misses;
  for (const Solver& solver : solvers()) {
    if (arguments.selects("--solvers", solver.name)) summary.push_back(summarise(solver, misses));
  }
  if (arguments.selects("--show", "summary")) {
    bench::print_header({"Solver", "Solved from 1x", "From 10x", "From 100x", "Of 105", "False claims",
                         "Median evaluations when solved"});
    for (const auto& row : summary) bench::print_row(row);
  }
  if (arguments.selects("--show", "misses")) {
    bench::print_header({"Solver", "Problem", "Start factor", "Outcome", "Sum of squares", "Evaluations"});
    for (const auto& row : misses) bench::print_row(row);
  }
}
