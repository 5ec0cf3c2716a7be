// No claim of convergence and no error bar that the data do not support, from random far starts.

#include <functional>

#include "fit/samples.hpp"
#include "fit/zoo.hpp"

namespace fit::honesty {

/// Checks the errors of a fit that has ended on the way to a limit in parameter `runaway`. They must be those of the
/// model with that parameter held, wherever they are finite, and little may be left to gain.
void check_limit(const zoo::Case& problem, const Eigen::VectorXd& point, const Eigen::VectorXd& errors,
                 Eigen::Index runaway, Eigen::Index degrees_of_freedom) {
  REQUIRE(runaway >= 0);
  CHECK(std::isinf(errors[runaway]));
  CHECK(support::attainable_decrease(problem, point) <= 2e-3);
  const Eigen::VectorXd expected = problem.standard_errors(point, degrees_of_freedom, runaway);
  for (Eigen::Index j = 0; j < errors.size(); ++j) {
    if (std::isfinite(errors[j])) CHECK_THAT(errors[j], WithinRel(expected[j], 0.1));
  }
}

/// Checks what a fit claims. True if it converged.
template <class Scalar>
bool check_claims(const zoo::Case& problem, const residua::Fit<Scalar>& fit) {
  CAPTURE(fit);
  const Eigen::VectorXd errors = fit.standard_errors().template cast<double>();
  if (!fit.has_standard_errors()) {
    CHECK_FALSE(errors.array().isFinite().any());
    return false;
  }
  constexpr bool is_float = std::same_as<Scalar, float>;
  const Eigen::VectorXd point = fit.parameters.template cast<double>();
  if (!fit.converged()) {
    check_limit(problem, point, errors, fit.cause.parameter(), fit.degrees_of_freedom);
    return false;
  }
  CHECK(support::attainable_decrease(problem, point) <= (is_float ? 2e-3 : 1e-6));
  const Eigen::VectorXd expected = problem.standard_errors(point, fit.degrees_of_freedom);
  // Where a parameter is all but undetermined, J has too few digits to compare errors, and the fit must show as much.
  const auto looseness = [&](const Eigen::VectorXd& of) { return of.cwiseQuotient(point.cwiseAbs()).maxCoeff(); };
  if (looseness(expected) > 100) CHECK(looseness(errors) > 30);
  else samples::check_close(errors, expected, is_float ? 0.1 : 1e-3);
  // Nor may that parameter's share be missing from the errors of the others.
  for (Eigen::Index j = 0; j < errors.size(); ++j)
    CHECK_FALSE(errors[j] < std::min(0.8 * expected[j], 30 * std::abs(point[j])));
  return true;
}

/// The same with dual numbers and with differences.
template <class Scalar>
std::array<bool, 2> check_claims(const zoo::Case& problem) {
  const residua::Stopping brief{.max_iterations = 250};
  const auto& [model, x, y, start] = problem;
  const Eigen::VectorX<Scalar> from = start.cast<Scalar>();
  return {check_claims(problem, residua::curve_fit(model, x, y, from, brief)),
          check_claims(problem, residua::curve_fit(residua::numeric(model), x, y, from, brief))};
}

TEMPLATE_TEST_CASE("What a fit from a far start claims is true", "[fit][honesty]", double, float) {
  constexpr unsigned trials = 480;
  unsigned by_duals = 0;
  unsigned by_differences = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    CAPTURE(seed);
    const auto converged = check_claims<TestType>(zoo::Case(seed, 30));
    by_duals += converged[0];
    by_differences += converged[1];
  }
  // Silence would be honest too.
  CHECK(by_duals > trials * 3 / 4);
  CHECK(by_differences > trials * 3 / 4);
}

TEMPLATE_TEST_CASE("What a fit claims is true from starts that tend to lead it astray", "[fit][honesty]", double,
                   float) {
  for (const unsigned seed :
       {523U, 962U, 1014U, 1039U, 1441U, 2071U, 2425U, 2881U, 3481U, 3687U, 3745U, 5155U, 7131U}) {
    CAPTURE(seed);
    check_claims<TestType>(zoo::Case(seed, 30));
  }
}

/// A model of the zoo, with data of one's own on the points 0.25, 0.5, ..., 6.
zoo::Case made_case(std::size_t kind, const std::function<double(double)>& y, std::initializer_list<double> start) {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(24, 0.25, 6);
  const auto in_float = [&](double at) { return double{static_cast<float>(y(at))}; };
  return {zoo::Model{kind}, x, x.unaryExpr(in_float), samples::list(start)};
}

/// For a problem whose least cost lies at infinity. With either kind of derivative the fit must come to the ending that
/// `has_ended(p)` describes, and must not call that a minimum.
template <class Scalar>
void check_no_minimum(const zoo::Case& problem, const std::function<bool(const Eigen::VectorXd&)>& has_ended) {
  const auto& [model, x, y, start] = problem;
  const Eigen::VectorX<Scalar> from = start.cast<Scalar>();
  for (const auto& fit :
       {residua::curve_fit(model, x, y, from), residua::curve_fit(residua::numeric(model), x, y, from)}) {
    CAPTURE(fit);
    CHECK(has_ended(fit.parameters.template cast<double>()));
    CHECK_FALSE(check_claims(problem, fit));
    CHECK(fit.status != residua::Status::invalid_input);
  }
}

TEMPLATE_TEST_CASE("Rare endings are reached, and judged truly", "[fit][honesty]", double, float) {
  SECTION("a term that has shrunk to a spike on the first point") {
    // The first point is high and the second low, so the fast term cannot be fast enough.
    const auto y = [](double x) { return 2 * exp(-x) + (x == 0.25 ? 0.5 : x == 0.5 ? -0.05 : 0); };
    check_no_minimum<TestType>(made_case(1, y, {2, 1, 8, 4}), [](const Eigen::VectorXd& p) {
      return exp(-0.25 * std::max(p[1], 3 * p[3])) < 0.01 && std::min(p[1], 3 * p[3]) < 1.1;
    });
  }
  SECTION("a peak that meets the data with its tail alone") {
    // Only a width whose square is -2 would fit, so the peak grows ever narrower and taller.
    const auto y = [](double x) { return 1 + 4 / ((x - 9) * (x - 9) - 2); };
    check_no_minimum<TestType>(made_case(7, y, {4, 9, 1, 1}),
                               [](const Eigen::VectorXd& p) { return p[1] > 7 && std::abs(p[2]) < 0.6; });
  }
  SECTION("a long step that promises nothing") {
    // The data show no inhibition, since their ripple is orthogonal to its effect. The higher its constant is, the less
    // the cost has to gain from doubling it.
    zoo::Case problem = made_case(6, [](double /*x*/) { return 0.0; }, {2, 1, 30});
    const Eigen::ArrayXd fraction = problem.x.array() / (1 + problem.x.array());
    Eigen::MatrixXd slopes(24, 3);
    slopes << fraction, fraction.square() / problem.x.array(), fraction.square() * problem.x.array();
    const Eigen::VectorXd ripple = 0.05 * (7 * problem.x.array().square()).sin();
    problem.y = 2 * fraction.matrix() + ripple - slopes * residua::linear_fit(slopes, ripple).parameters;
    check_no_minimum<TestType>(problem, [](const Eigen::VectorXd& p) { return std::abs(p[2]) > 1000; });
  }
  SECTION("a valley that falls too gently for differences to show") {
    // The data rise faster than any logistic curve, whose middle and top therefore recede together.
    const auto y = [](double x) { return 1 + exp(0.5 * x + 0.01 * x * x); };
    check_no_minimum<TestType>(made_case(3, y, {60, 0.6, 7, 1}),
                               [](const Eigen::VectorXd& p) { return p[0] > 1000 && p[2] > 12; });
  }
  SECTION("steps of differences that were found far away") {
    // The usual step for the offset is lost in rounding at this start, and the one that is found there is too long
    // later.
    const auto y = [](double x) { return 2 * exp(-x) + 0.5 + 0.01 * sin(7 * x * x); };
    CHECK(check_claims<TestType>(made_case(0, y, {0x1p20, 1, 0x1p-40})) == std::array{true, true});
  }
}

TEMPLATE_TEST_CASE("Noise in differences does not make a redundant model look flat", "[fit][honesty]", double, float) {
  // In each, the last parameter is an offset, and two of the others act only together.
  int kind = 0;
  const auto model = residua::numeric([&kind](auto x, const auto& p) {
    if (kind == 0) return p[0] * std::exp(-(p[1] + p[2]) * x / 4) + p[3];
    return (kind == 1 ? p[0] * x / (p[1] + p[2] * x) : p[0] * std::sin(x + p[1] + p[2])) + p[3];
  });
  std::mt19937 engine(1);
  const auto uniform = [&](double low, double high) { return low + (high - low) * double(engine()) / 0x1p32; };
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(30, 0.125, 6);
  for (int trial = 0; trial < 30; ++trial) {
    kind = trial % 3;
    Eigen::VectorXd p = Eigen::VectorXd::NullaryExpr(4, [&] { return uniform(0.5, 3); });
    Eigen::VectorXd y = residua::evaluate(model, x, p);
    for (double& value : y) value += uniform(-0.01, 0.01);
    const double offset = p[3];
    for (double& value : p) value *= uniform(0.85, 1.15);
    const auto fit = residua::curve_fit(model, x, y, Eigen::VectorX<TestType>(p.cast<TestType>()));
    CAPTURE(trial, fit);
    CHECK(fit.rank() == 3);
    CHECK(std::abs(fit.parameters[3] - offset) < 5 * fit.standard_error(3));
    CHECK(fit.standard_error(3) < 0.5);
  }
}

TEST_CASE("A gradient that underflows is not taken for a minimum", "[fit][honesty]") {
  // From a power of 258 the residuals fall by 130 orders of magnitude, and the offset's gradient with them.
  const zoo::Case problem(5033, 1000);
  const auto fit = residua::curve_fit(problem.model, problem.x, problem.y, problem.start);
  CHECK(check_claims(problem, fit));
  CHECK(fit.parameters[1] < 3);  // The data were made with a power of at most this.
}

}  // namespace fit::honesty
