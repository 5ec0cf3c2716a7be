// No claim of convergence and no error bar that the data do not support, from random far starts.

#include "fit/samples.hpp"
#include "fit/zoo.hpp"

namespace fit::honesty {

/// Checks what a fit claims. True if it converged.
template <class Scalar>
bool check_claims(const zoo::Case& problem, const residua::Fit<Scalar>& fit) {
  CAPTURE(fit);
  const Eigen::VectorXd errors = fit.standard_errors().template cast<double>();
  if (!fit.converged()) {
    CHECK_FALSE(errors.array().isFinite().any());
    return false;
  }
  constexpr bool is_float = std::same_as<Scalar, float>;
  const Eigen::VectorXd point = fit.parameters.template cast<double>();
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

TEMPLATE_TEST_CASE("Rare endings of fits from far starts are judged truly", "[fit][honesty]", double, float) {
  const auto check = [](std::initializer_list<unsigned> seeds) {
    for (const unsigned seed : seeds) {
      CAPTURE(seed);
      check_claims<TestType>(zoo::Case(seed, 30));
    }
  };
  SECTION("a term that has shrunk to a spike on the first point") { check({1441, 2425, 3481, 3745}); }
  SECTION("a peak that meets the data with its tail alone") { check({523, 1039, 2071, 5155}); }
  SECTION("a long step that promises nothing") { check({962, 1014}); }
  SECTION("steps of differences that were found far away") { check({2881, 3687}); }
  SECTION("a valley that falls too gently for differences to show") { check({7131}); }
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
  check_claims(problem, residua::curve_fit(problem.model, problem.x, problem.y, problem.start));
}

}  // namespace fit::honesty
