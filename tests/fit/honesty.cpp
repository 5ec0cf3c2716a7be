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
  return true;
}

TEMPLATE_TEST_CASE("What a fit from a far start claims is true", "[fit][honesty]", double, float) {
  constexpr unsigned trials = 480;
  const residua::Stopping brief{.max_iterations = 250};
  unsigned by_duals = 0;
  unsigned by_differences = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    CAPTURE(seed);
    const zoo::Case problem(seed, 30);
    const auto& [model, x, y, start] = problem;
    const auto from = start.cast<TestType>();
    by_duals += check_claims(problem, residua::curve_fit(model, x, y, from, brief));
    by_differences += check_claims(problem, residua::curve_fit(residua::numeric(model), x, y, from, brief));
  }
  // Silence would be honest too.
  CHECK(by_duals > trials * 3 / 4);
  CHECK(by_differences > trials * 3 / 4);
}

TEST_CASE("A gradient that underflows is not taken for a minimum", "[fit][honesty]") {
  // From a power of 258 the residuals fall by 130 orders of magnitude, and the offset's gradient with them.
  const zoo::Case problem(5033, 1000);
  check_claims(problem, residua::curve_fit(problem.model, problem.x, problem.y, problem.start));
}

}  // namespace fit::honesty
