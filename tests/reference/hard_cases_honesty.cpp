// Hard cases in which the right answer is a refusal, a failure or an error bar that is not finite.

#include "reference/hard_cases.hpp"
#include "support/stationary.hpp"

namespace reference::hard {

namespace {

/// A decay with hand-written derivatives, of which the second is right if `sign` is -1.
struct HandWrittenDecay {
  double sign;

  double operator()(double x, const Eigen::VectorXd& p) const { return p[0] * std::exp(-p[1] * x); }

  [[nodiscard]] Eigen::VectorXd jacobian(double x, const Eigen::VectorXd& p) const {
    return Eigen::Vector2d{1, sign * p[0] * x} * std::exp(-p[1] * x);
  }
};

}  // namespace

TEST_CASE("Bad input is refused before the first step, with its cause and index", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  Case problem{.formula = Formula::root,
               .x = {1, 2, 3, 4, 5, 6},
               .y = {1.426, 2.474, 3.141, 3.776, 4.239, 4.694},
               .start = {1, 0}};
  const auto check_refused = [](const auto& fit, Eigen::Index index) {
    INFO(fit.message());
    CHECK(fit.status == residua::Status::invalid_input);
    CHECK(fit.bad_index() == index);
    CHECK(fit.iterations == 0);
    CHECK(fit.parameters.array().isNaN().all());
    CHECK_THAT(fit.message(), ContainsSubstring(std::to_string(index)));
  };
  SECTION("a missing observation") {
    problem.y[3] = std::numeric_limits<double>::quiet_NaN();
    check_refused(problem.fit(differences), 3);
  }
  SECTION("a start outside the model's domain") {
    problem.start[1] = 2.5;
    check_refused(problem.fit(differences), 0);
  }
  SECTION("a sigma that is not positive") {
    for (const double bad : {0.0, -0.1}) {
      const Eigen::VectorXd sigma = Values{0.1, 0.1, bad, 0.1, 0.1, 0.1};
      const auto fit = problem.fit(differences, residua::Sigma{sigma});
      check_refused(fit, 2);
      CHECK_THAT(fit.message(), ContainsSubstring("igma"));
    }
  }
}

TEST_CASE("Redundant parameters lower the rank and get no finite error", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::redundant,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7},
                     .y = {6.05, 4.27, 2.96, 2.119, 1.478, 1.043, 0.742, 0.5126},
                     .start = {2, 0.5, 0.2}};
  const auto fit = problem.fit(differences);
  check_converged(fit);
  CHECK(fit.rank() == 2);
  CHECK_THAT(fit.parameters[0] * std::exp(fit.parameters[1]), WithinRel(6.05058224691, 1e-6));
  CHECK_THAT(fit.parameters[2], WithinRel(0.352047775749, 1e-6));
  CHECK_THAT(fit.chi_square, WithinRel(0.00160010428144, 1e-9));
  for (const int j : {0, 1}) {
    CHECK(fit.undetermined(j));
    CHECK(fit.standard_errors()[j] == infinity);
  }
  CHECK_THAT(fit.standard_errors()[2], WithinRel(0.00147209160045, 1e-4));
}

TEST_CASE("Errors are reported only as far as the number of points supports them", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  Case problem{.formula = Formula::decay_with_offset,
               .x = {0, 1, 2},
               .y = {7, 4, 2.5},
               .start = {5, 1, 0},
               .parameters = {6, 0.69314718056, 1},
               .errors = {0.565685424949, 0.124721912892, 0.574456264654}};
  SECTION("as many points as parameters") {
    problem.check(problem.fit(differences, residua::Sigma{0.1}));
    problem.errors = {};
    const auto fit = problem.fit(differences);
    problem.check(fit);
    CHECK(fit.standard_errors().array().isNaN().all());
  }
  SECTION("fewer points than parameters") {
    problem.x.conservativeResize(2);
    problem.y.conservativeResize(2);
    check_underdetermined(problem.fit(differences, residua::Sigma{0.1}));
    check_underdetermined(
        problem.fit(differences, residua::Sigma{0.1}, box({0, 0, -10}, {infinity, infinity, infinity})));
  }
}

TEST_CASE("A start where the Jacobian is zero is not a success", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const auto check = [&](const Case& problem) {
    const auto fit = problem.fit(differences);
    INFO(fit.message());
    if (fit.converged()) {
      check_relative(fit.parameters.cwiseAbs(), problem.parameters, 1e-6);
    } else {
      CHECK(fit.status == residua::Status::flat);
    }
  };
  SECTION("the model underflows at every point") {
    check({.formula = Formula::peak,
           .x = {500, 502, 504, 506, 508, 510, 512, 514, 516},
           .y = {0.5303, 2.015, 4.82, 7.637, 7.56, 4.856, 2.015, 0.5206, 0.08909},
           .start = {1, 1, 1},
           .parameters = {8.02247429276, 506.998895256, 2.99755399498}});
  }
  SECTION("a saddle") {
    Case problem = rise_from_zero_amplitude();
    problem.start = {0, 0};
    check(problem);
  }
}

TEST_CASE("A wrong hand-written Jacobian is not a success, and the check names its column", "[reference][hard]") {
  const Case problem{.formula = Formula::decay,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7},
                     .y = {3.025, 1.838, 1.096, 0.6755, 0.4056, 0.2464, 0.1508, 0.08969},
                     .start = {1, 1},
                     .parameters = {3.02619909736, 0.502427609891},
                     .errors = {0.00570066584453, 0.00170480792361}};
  const Eigen::VectorXd& x = problem.x;
  const Eigen::VectorXd& y = problem.y;
  const Eigen::VectorXd& start = problem.start;

  CHECK_FALSE(residua::curve_fit(HandWrittenDecay{+1}, x, y, start).converged());
  const auto check = residua::check_jacobian(HandWrittenDecay{+1}, x, start);
  INFO(check.message());
  CHECK_FALSE(check.passed());
  CHECK(check.column == 1);
  CHECK(check.row > 0);  // at x = 0 the sign makes no difference

  CHECK(residua::check_jacobian(HandWrittenDecay{-1}, x, start).passed());
  problem.check(residua::curve_fit(HandWrittenDecay{-1}, x, y, start));
  problem.check(problem.fit(false));
  problem.check(problem.fit(true));
}

TEST_CASE("A parameter that the model ignores keeps its start and changes nothing else", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  Case problem = exact_decay();
  for (int i = 0; i < 20; ++i) problem.y[i] *= 1 + 0.01 * std::sin(7.0 * i);
  const auto two = problem.fit(differences);
  check_converged(two);
  CHECK(support::is_stationary(problem.residuals(), two.parameters));

  problem.start = {1, 1, 0.25};
  for (const auto& fit : {problem.fit(differences), problem.fit(differences, box({0, 0, 0}, {10, 10, 10}))}) {
    check_converged(fit);
    check_relative(fit.parameters.head(2), two.parameters, 1e-6);
    check_relative(fit.standard_errors().head(2), two.standard_errors(), 1e-4);
    CHECK(fit.parameters[2] == 0.25);
    CHECK(fit.rank() == 2);
    CHECK(fit.undetermined(2));
    CHECK_FALSE(fit.undetermined(0));
    CHECK(fit.standard_errors()[2] == infinity);
  }
}

}  // namespace reference::hard
