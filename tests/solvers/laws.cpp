// What holds for every solver.

#include <algorithm>
#include <optional>
#include <sstream>

#include "solvers/tools.hpp"

namespace solvers::laws {

using namespace tools;
using namespace residua;

/// The distances to three points on a circle of radius 5 about (1, 2), less 4.5. By symmetry the centre is the minimum.
constexpr auto ranges = [](const auto& p) {
  const auto to = [&](long double x, long double y) { return hypot(p[0] - x, p[1] - y) - 4.5; };
  const long double side = 2.5L * std::sqrt(3.0L);
  return std::array{to(6, 2), to(-1.5L, 2 + side), to(-1.5L, 2 - side)};
};

/// A solver's type is hidden, so that the laws are compiled once.
struct AnySolver {
  using Functor = std::function<std::optional<VectorXd>(const VectorXd&)>;
  using Callback = OnIteration<std::function<bool(const Iteration<double>&)>>;

  AnySolver(const char* its_name, auto solver)
      : name(its_name),
        is_damped(solver.is_damped()),
        run([solver](const Functor& functor, const VectorXd& start, const Stopping& stopping, const Bounds& bounds,
                     const Callback* callback) {
          const auto with = [&](const auto&... options) -> Fit<double> {
            if (functor) return solver.solve(functor, start, stopping, bounds, options...);
            return solver.solve(ranges, start, stopping, bounds, options...);
          };
          return callback != nullptr ? with(*callback) : with();
        }) {}

  /// An empty functor stands for `ranges` on dual numbers.
  Fit<double> solve(const Functor& functor, const Stopping& stopping = {}, const Bounds& bounds = {}) {
    path = {};
    const Callback callback([this](const Iteration<double>& state) {
      return path.recorder()(state) && std::ssize(path.points) != stop_after;
    });
    return run(functor, start, stopping, bounds, is_watched ? &callback : nullptr);
  }

  const char* name;
  bool is_damped;
  std::function<Fit<double>(const Functor&, const VectorXd&, const Stopping&, const Bounds&, const Callback*)> run;
  VectorXd start = list({2.5, 1});
  bool is_watched = true;
  Path path;
  int stop_after = -1;
};

std::optional<VectorXd> plain_ranges(const VectorXd& p) {
  const auto residuals = ranges(p);
  return Eigen::Vector3<long double>(residuals.data()).cast<double>();
}

TEST_CASE("Every solver keeps the laws", "[solvers][laws]") {
  AnySolver solver = GENERATE(AnySolver("LevenbergMarquardt", LevenbergMarquardt<>{}),
                              AnySolver("LevenbergMarquardt with D = I", LevenbergMarquardt<>{Damping::identity}),
                              AnySolver("Dogleg", Dogleg<>{}), AnySolver("GaussNewton", GaussNewton<>{}),
                              AnySolver("Newton", Newton<>{}), AnySolver("DampedNewton", DampedNewton<>{}),
                              AnySolver("Lbfgs", Lbfgs<>{}), AnySolver("GradientDescent", GradientDescent<>{}),
                              AnySolver("FixedStep", GradientDescent<>{FixedStep{0.3}}));
  solver.is_watched = GENERATE(true, false);
  CAPTURE(solver.name, solver.is_watched);
  const auto cost_at = [](const VectorXd& p) { return plain_ranges(p)->squaredNorm() / 2; };

  SECTION("It finds the minimum, its cost and its errors, with either kind of derivative") {
    for (const bool is_plain : {false, true}) {
      const auto fit = solver.solve(is_plain ? plain_ranges : nullptr);
      check_minimum(fit, list({1, 2}), 1e-7);
      CHECK(fit.derivatives == (is_plain ? Derivatives::finite_differences : Derivatives::dual_numbers));
      CHECK_THAT(fit.cost, WithinRel(0.375, 1e-12));
      check_near(fit.standard_errors(), VectorXd::Constant(2, sqrt(0.75 / 1.5)), 1e-6);  // J'J = 1.5 I
      if (solver.is_watched) CHECK(solver.path.points.back() == fit.parameters);
    }
  }
  SECTION("It stays at a minimum") {
    solver.start = list({1, 2});
    const auto fit = solver.solve({});
    check_minimum(fit, solver.start, 1e-14);
    CHECK(fit.iterations == 0);
  }
  SECTION("It never leaves its bounds, and ends exactly on one") {
    bool has_left = false;
    const auto watched = [&](const VectorXd& p) {
      has_left |= p[0] < 2 || p[1] > 9;
      return plain_ranges(p);
    };
    const auto fit = solver.solve(watched, {}, Bounds{{2, -9}, {9, 9}});
    check_minimum(fit, list({2, 2}), 1e-7);
    CHECK(fit.at_lower_bound(0));
    CHECK_FALSE(has_left);
    check_minimum(solver.solve({}, {}, Bounds{{2.5, -9}, {2.5, 9}}), list({2.5, 2}), 1e-6);
    check_minimum(solver.solve({}, {}, Bounds{solver.start, solver.start}), solver.start, 0);
    check_minimum(solver.solve({}, {}, Bounds{{2.4, 0}, {3, 1.1}}), list({2.4, 1.1}), 0);
  }
  SECTION("A callback stops it at once, and it keeps its best point") {
    solver.is_watched = true;
    for (solver.stop_after = 1; solver.stop_after <= 3; ++solver.stop_after) {
      const auto fit = solver.solve({});
      CHECK(fit.status == Status::stopped);
      CHECK(std::ssize(solver.path.points) == solver.stop_after);
      CHECK(fit.cost == std::ranges::min(solver.path.costs));
      CHECK_THAT(fit.cost, WithinRel(cost_at(fit.parameters), 1e-14));
      CHECK(fit.standard_errors().array().isNaN().all());
    }
  }
  SECTION("It keeps to its budgets") {
    // No solver has finished from here within these budgets.
    solver.start = list({5.5, -1});
    for (int limit = 0; limit <= 4; ++limit) {
      const auto fit = solver.solve({}, {.max_iterations = limit});
      CHECK(fit.status == Status::out_of_budget);
      CHECK(fit.iterations == limit);
      CHECK_THAT(fit.cost, WithinRel(cost_at(fit.parameters), 1e-14));
      const auto counted = solver.solve({}, {.max_evaluations = limit + 1});
      CHECK(counted.status == Status::out_of_budget);
      CHECK(counted.evaluations <= limit + 1);
    }
  }
  SECTION("A time limit that has passed ends it at its start, and says so") {
    const auto fit = solver.solve({}, {.max_seconds = 0});
    CHECK(fit.status == Status::out_of_budget);
    CHECK_THAT(fit.message(), ContainsSubstring("max_seconds"));
    CHECK(fit.parameters == solver.start);
    CHECK_THAT(fit.cost, WithinRel(cost_at(solver.start), 1e-14));
  }
  SECTION("A callback and limits that are not reached leave every bit as it is") {
    for (const AnySolver::Functor& functor : {AnySolver::Functor(), AnySolver::Functor(plain_ranges)}) {
      const bool is_watched = std::exchange(solver.is_watched, false);
      const auto plain = solver.solve(functor);
      solver.is_watched = is_watched;
      const auto fit = solver.solve(
          functor,
          {.max_iterations = plain.iterations + 1, .max_evaluations = plain.evaluations + 1, .max_seconds = 1e300});
      CHECK(fit.parameters == plain.parameters);
      CHECK(fit.covariance() == plain.covariance());
      CHECK(fit.evaluations == plain.evaluations);
    }
  }
  SECTION("A loose tolerance ends sooner, and one of zero still ends") {
    const auto loose = solver.solve({}, {.tolerance = 0.01});
    check_minimum(loose, list({1, 2}), 0.02);
    const auto tight = solver.solve({}, {.tolerance = 0});
    check_minimum(tight, list({1, 2}), 1e-9);
    CHECK(loose.iterations < tight.iterations);
  }
  SECTION("It refuses invalid options before it evaluates anything") {
    const auto check = [&](const Stopping& stopping, const Bounds& bounds, const char* cause) {
      const auto fit = solver.solve(plain_ranges, stopping, bounds);
      CHECK(fit.status == Status::invalid_input);
      CHECK_THAT(fit.message(), ContainsSubstring(cause));
      CHECK(fit.parameters.array().isNaN().count() == 2);
      CHECK(fit.evaluations == 0);
    };
    check({.max_iterations = -1}, {}, "max_iterations");
    check({.tolerance = NAN}, {}, "tolerance");
    check({.max_seconds = -1}, {}, "max_seconds");
    check({}, {{0, 2}, {9, 9}}, "start[1] is outside");
  }
  SECTION("It refuses a functor whose length changes") {
    for (const int calls : {1, 4, 9}) {
      const auto fickle = [left = calls](const VectorXd& p) mutable -> std::optional<VectorXd> {
        return plain_ranges(p)->head(left-- > 0 ? 3 : 2);
      };
      CHECK_THAT(solver.solve(fickle).message(), ContainsSubstring("length changed from 3 to 2"));
    }
  }
  SECTION("It does not take the edge of the domain for a minimum") {
    const auto fit = solver.solve([](const VectorXd& p) { return p[0] >= 2 ? plain_ranges(p) : std::nullopt; });
    CHECK_FALSE(fit.converged());
    CHECK(fit.parameters[0] >= 2);
    CHECK(fit.cost < cost_at(solver.start));
  }
  SECTION("If it is damped, it never raises the cost beyond rounding") {
    for (int k = 0; solver.is_damped && k < 20; ++k) {
      solver.start = k * list({cos(k), sin(k)});
      check_minimum(solver.solve({}), list({1, 2}), 1e-6);
      const auto rises = [](double before, double after) { return after > before * (1 + 1e-14); };
      CHECK(std::ranges::adjacent_find(solver.path.costs, rises) == solver.path.costs.end());
    }
  }
}

/// Each solver runs on one other scalar type or size, and each of those on a solver of every kind of model.
TEST_CASE("Solvers reach the precision of their scalar type, at fixed and run-time sizes", "[solvers][laws]") {
  const auto check = []<class Solver>(const Solver& solver, const auto& start) {
    using Scalar = typename Solver::Scalar;
    const auto fit = solver.solve(ranges, start.template cast<Scalar>().eval());
    const double tolerance = 4 * sqrt(double(std::numeric_limits<Scalar>::epsilon()));
    check_minimum(fit, list({1, 2}), tolerance);
    check_near(fit.standard_errors().template cast<double>(), VectorXd::Constant(2, sqrt(0.5)), tolerance);
  };
  const auto check_all = [&]<class Scalar>(Scalar, const auto& start) {
    check(LevenbergMarquardt<Scalar>{}, start);
    check(Dogleg<Scalar>{}, start);
    check(GaussNewton<Scalar>{}, start);
    check(Newton<Scalar>{}, start);
    check(DampedNewton<Scalar>{}, start);
    check(Lbfgs<Scalar>{}, start);
    check(GradientDescent<Scalar>{}, start);
  };
  check_all(0.0F, Eigen::Vector2d{2.5, 1});
  check_all(0.0L, list({2.5, 1}));
}

TEST_CASE("A solver's own settings are checked", "[solvers][laws]") {
  const auto message = [](const auto& solver) { return solver.solve(ranges, list({2, 1})).message(); };
  CHECK_THAT(message(GradientDescent<>{FixedStep{}}), ContainsSubstring("alpha must be positive"));
  CHECK_THAT(message(GradientDescent<>{Armijo{.initial = -1}}), ContainsSubstring("initial"));
  CHECK_THAT(message(DampedNewton<>{Armijo{.shrink = 1}}), ContainsSubstring("shrink"));
  CHECK_THAT(message(DampedNewton<>{Armijo{.sufficient_decrease = 0.5}}), ContainsSubstring("sufficient_decrease"));
  CHECK_THAT(message(Lbfgs<>{0}), ContainsSubstring("memory"));
}

TEST_CASE("PrintProgress prints a heading and a row for each point", "[solvers][laws]") {
  std::ostringstream table;
  const auto fit = GaussNewton<>{}.solve(rosenbrock, list({-1.2, 1}), PrintProgress{table});
  CHECK_THAT(table.str(), StartsWith("iteration") && ContainsSubstring("1.210000000e+01"));
  CHECK(std::ranges::count(table.str(), '\n') == fit.iterations + 2);
}

}  // namespace solvers::laws
