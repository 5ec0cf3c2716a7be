// How often each solver reaches the true minimum from a far start. There are two sets of problems:
//
//   mgh   the 35 of Moré, Garbow and Hillstrom, from 1, 10 and 100 times the standard start
//   nist  24 of NIST's regressions, from random multiples of the certified parameters and from all ones
//
//   benchmark_reliability [--sets=mgh,nist] [--solvers=LevenbergMarquardt,cminpack] [--show=summary,misses]
//
// A problem is solved when the solver claims convergence at a known minimum. A claim is false when an independent
// step in long double still lowers the sum of squares by a millionth.

#include <functional>
#include <random>
#include <residua/residua.hpp>

#include "readers/nist_models.hpp"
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

/// One of NIST's regressions, as its residuals in double and in long double, and as a call of curve_fit.
struct Regression {
  readers::NistProblem certified;
  std::function<Eigen::VectorXd(const Eigen::VectorXd&)> residuals;
  support::PreciseResiduals precise_residuals;
  std::function<Outcome(const Eigen::VectorXd& start)> curve_fit;

  Eigen::VectorXd operator()(const Eigen::VectorXd& p) const { return residuals(p); }
  /// For the differences of a peer. In long double they would take it many minutes.
  support::PreciseVector operator()(const support::PreciseVector& p) const {
    return residuals(p.cast<double>()).cast<long double>();
  }
};

struct Solver {
  std::string name;
  Outcome (*solve)(const Problem&, const Eigen::VectorXd& start);
  Outcome (*fit)(const Regression&, const Eigen::VectorXd& start) = nullptr;  ///< null if it skips NIST's set
};

template <class Method>
Outcome solve_with(const Problem& problem, const Eigen::VectorXd& start) {
  const auto result = Method{}.solve(problem, start);
  return {result.parameters, result.converged(), result.evaluations};
}

#ifdef RESIDUA_BENCHMARK_CMINPACK
/// The Jacobian comes from central differences. They are good to about twelve digits, or eight for a Regression.
template <class Residuals>
int evaluate(void* context, int m, int n, const double* p, double* residuals, double* jacobian, int, int request) {
  const Residuals& problem = *static_cast<const Residuals*>(context);
  const Eigen::VectorXd point = Eigen::VectorXd::Map(p, n);
  if (request == 2) {
    Eigen::MatrixXd::Map(jacobian, m, n) =
        support::central_differences(std::cref(problem), point.cast<long double>()).template cast<double>();
  } else {
    Eigen::VectorXd::Map(residuals, m) = problem(point);
  }
  return 0;
}

/// lmder with tight tolerances and a large budget, so that it never stops short.
template <class Residuals>
Outcome solve_with_lmder(const Residuals& problem, const Eigen::VectorXd& start) {
  bench::Minpack minpack(static_cast<int>(problem(start).size()), static_cast<int>(start.size()));
  Residuals context = problem;
  Eigen::VectorXd parameters = start;
  const int info = minpack.solve(evaluate<Residuals>, &context, parameters);
  // Codes 6 to 8 say that a tolerance is met as nearly as rounding allows.
  return {parameters, info >= 1 && info != 5, minpack.evaluations};
}
#endif

std::vector<Solver> solvers() {
  return {
      {"LevenbergMarquardt", solve_with<residua::LevenbergMarquardt<double>>,
       [](const Regression& regression, const Eigen::VectorXd& start) { return regression.curve_fit(start); }},
      {"Dogleg", solve_with<residua::Dogleg<double>>},
      {"GaussNewton", solve_with<residua::GaussNewton<double>>},
      {"DampedNewton", solve_with<residua::DampedNewton<double>>},
      {"Newton", solve_with<residua::Newton<double>>},
      {"Lbfgs", solve_with<residua::Lbfgs<double>>},
      {"GradientDescent", solve_with<residua::GradientDescent<double>>},
#ifdef RESIDUA_BENCHMARK_CMINPACK
      {"cminpack", solve_with_lmder<Problem>, solve_with_lmder<Regression>},
#endif
  };
}

/// The runs of one solver on one set of problems.
struct Tally {
  std::string solver;
  std::vector<bench::Row>& misses;  ///< gets a row for each run that solves nothing
  std::vector<long> evaluations{};  ///< of the runs that solve their problem
  int false_claims = 0;

  /// Counts a run, and returns 1 if it has solved the problem. `is_stationary` is asked only about other claims.
  int add(const std::string& problem, const std::string& start, const Outcome& outcome, double sum_of_squares,
          bool is_minimum, const std::function<bool()>& is_stationary) {
    if (outcome.converged && is_minimum) {
      evaluations.push_back(outcome.evaluations);
      return 1;
    }
    const bool false_claim = outcome.converged && !is_stationary();
    false_claims += false_claim ? 1 : 0;
    const char* claim = false_claim ? "false claim" : "another stationary point";
    misses.push_back({solver, problem, start, outcome.converged ? claim : "no claim", bench::rounded(sum_of_squares, 6),
                      std::to_string(outcome.evaluations)});
    return 0;
  }

  /// The solver's row of a summary, with these counts of its successes.
  bench::Row row(bench::Row counts) {
    std::sort(evaluations.begin(), evaluations.end());
    counts.insert(counts.begin(), solver);
    counts.insert(counts.end(), {std::to_string(false_claims),
                                 evaluations.empty() ? "-" : std::to_string(evaluations[evaluations.size() / 2])});
    return counts;
  }
};

bench::Row summarise_mgh(const Solver& solver, std::vector<bench::Row>& misses) {
  Tally tally{solver.name, misses};
  bench::Row counts;
  for (const double factor : support::mgh::start_factors) {
    int solved = 0;
    for (const Problem& problem : support::mgh::problems()) {
      const Outcome outcome = solver.solve(problem, problem.start(factor));
      const Eigen::VectorXd& end = outcome.parameters;
      solved += tally.add(problem.name, bench::rounded(factor) + 'x', outcome, problem(end).squaredNorm(),
                          problem.is_minimum(end), [&] { return problem.is_stationary(end); });
    }
    counts.push_back(std::to_string(solved));
  }
  counts.push_back(std::to_string(tally.evaluations.size()));
  return tally.row(counts);
}

/// Reads all of NIST's nonlinear regressions but three. ENSO has a local minimum at nearly every pair of periods,
/// Nelson has two predictors, and the residuals of Lanczos1 are rounding error. Empty if a file cannot be read.
std::vector<Regression> read_regressions() {
  std::vector<std::string> names;
  std::apply([&](auto... model) { (names.insert(names.end(), model.names.begin(), model.names.end()), ...); },
             readers::nist::Models{});
  std::vector<Regression> regressions;
  for (const std::string& name : names) {
    if (name == "ENSO" || name == "Nelson" || name == "Lanczos1") continue;
    const auto file = readers::read_nist(RESIDUA_DATA_DIR "/nist/nonlinear/" + name + ".dat");
    if (!file) {
      std::cerr << file.error << "; set RESIDUA_DATA_DIR, or choose --sets=mgh\n";
      return {};
    }
    readers::nist::visit_model(file.contents, [&]<class Model>(Model model, const auto& x, const Eigen::VectorXd& y) {
      if constexpr (Model::predictors == 1) {
        const auto residuals = [=]<class Scalar>(const Eigen::VectorX<Scalar>& p) {
          Eigen::VectorX<Scalar> result(y.size());
          for (Eigen::Index i = 0; i < y.size(); ++i) result[i] = model(Scalar(x[i]), p) - y[i];
          return result;
        };
        const auto curve_fit = [=](const Eigen::VectorXd& start) {
          const auto fit = residua::curve_fit(model, x, y, start);
          return Outcome{fit.parameters, fit.converged(), fit.evaluations};
        };
        regressions.push_back({file.contents, residuals, residuals, curve_fit});
      }
    });
  }
  return regressions;
}

bench::Row summarise_nist(const Solver& solver, const std::vector<Regression>& regressions,
                          std::vector<bench::Row>& misses) {
  constexpr int draws = 100;  // With 24 problems, the share that is solved then has a standard error of 0.5%.
  Tally tally{solver.name, misses};
  std::mt19937 engine(1);  // Its numbers, unlike those of the distributions, are the same on every platform.
  int from_random = 0;
  int from_ones = 0;
  for (const Regression& regression : regressions) {
    const readers::NistProblem& certified = regression.certified;
    const auto solves_from = [&](const Eigen::VectorXd& start, const std::string& label) {
      const Outcome outcome = solver.fit(regression, start);
      const double sum = regression(outcome.parameters).squaredNorm();
      return tally.add(certified.name, label, outcome, sum, sum <= certified.chi_square * (1 + 1e-6),
                       [&] { return support::is_stationary(regression.precise_residuals, outcome.parameters); });
    };
    for (int draw = 0; draw < draws; ++draw) {
      Eigen::VectorXd start = certified.parameters;
      for (double& value : start) value *= std::pow(10, static_cast<double>(engine()) / 0x1p31 - 1);
      from_random += solves_from(start, "draw " + std::to_string(draw));
    }
    from_ones += solves_from(Eigen::VectorXd::Ones(certified.parameters.size()), "ones");
  }
  const double share = from_random / (draws * static_cast<double>(regressions.size()));
  return tally.row({bench::rounded(100 * share) + '%', std::to_string(from_ones)});
}

}  // namespace

int main(int count, char** words) {
  bench::Arguments::Words names;
  for (const Solver& solver : solvers()) names.push_back(solver.name);
  const bench::Arguments arguments(
      count, words,
      {{"--sets", {{"mgh", "nist"}}}, {"--solvers", {names}}, {"--show", {{"summary", "misses"}, {"summary"}}}});
  bench::print_machine();
  const auto print_table = [&](const char* kind, const bench::Row& titles, const std::vector<bench::Row>& rows) {
    if (!arguments.selects("--show", kind)) return;
    bench::print_header(titles);
    for (const auto& row : rows) bench::print_row(row);
  };
  std::vector<Solver> chosen = solvers();
  std::erase_if(chosen, [&](const Solver& solver) { return !arguments.selects("--solvers", solver.name); });
  std::vector<bench::Row> misses;
  if (arguments.selects("--sets", "mgh")) {
    std::vector<bench::Row> rows;
    rows.reserve(chosen.size());
    for (const Solver& solver : chosen) rows.push_back(summarise_mgh(solver, misses));
    print_table("summary",
                {"Solver", "Solved from 1x", "From 10x", "From 100x", "Of 105", "False claims",
                 "Median evaluations when solved"},
                rows);
  }
  if (arguments.selects("--sets", "nist")) {
    const std::vector<Regression> regressions = read_regressions();
    if (regressions.empty()) return EXIT_FAILURE;
    std::vector<bench::Row> rows;
    for (const Solver& solver : chosen) {
      if (solver.fit != nullptr) rows.push_back(summarise_nist(solver, regressions, misses));
    }
    print_table("summary",
                {"Solver", "Solved from random starts", "From all ones, of 24", "False claims",
                 "Median evaluations when solved"},
                rows);
  }
  print_table("misses", {"Solver", "Problem", "Start", "Outcome", "Sum of squares", "Evaluations"}, misses);
}
