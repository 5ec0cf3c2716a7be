// Hard cases of bounds, weights and losses.

#include "reference/hard_cases.hpp"

namespace reference::hard {

TEST_CASE("Tiny units are unharmed by bounds that are never active", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::lifetime,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
                     .y = {3.529e-12, 2.536e-12, 1.836e-12, 1.416e-12, 1.105e-12, 9.066e-13, 7.798e-13, 6.756e-13,
                           6.238e-13, 5.854e-13},
                     .start = {1e-12, 1, 1e-13},
                     .parameters = {3.02674309587e-12, 2.47686793017, 5.0421959634e-13},
                     .errors = {1.02602142811e-14, 0.0224973715085, 7.83184050891e-15}};
  problem.check(problem.fit(differences, box({0, 0, 0}, {infinity, infinity, infinity})));
}

TEST_CASE("Parameters many orders of magnitude apart keep full rank", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::decay,
                     .x = {0, 1e9, 2e9, 3e9, 4e9, 5e9, 6e9, 7e9},
                     .y = {5.042e8, 3.385e8, 2.232e8, 1.52e8, 1.009e8, 6.772e7, 4.581e7, 3.01e7},
                     .start = {4e8, 3e-10},
                     .parameters = {504301844.406, 4.02153356062e-10},
                     .errors = {1099386.33515, 1.54271587335e-12}};
  const auto fit = problem.fit(differences, box({0, 0}, {infinity, infinity}));
  problem.check(fit);
  CHECK(fit.rank() == 2);
}

TEST_CASE("A start on the bounds leaves them, and the model never leaves the box", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::saturation,
                     .x = {0.5, 1, 2, 3, 5, 8, 12, 20, 30},
                     .y = {2.809, 3.787, 5.066, 6.055, 7.118, 8.051, 8.787, 9.233, 9.706},
                     .start = {0, 1, 0},
                     .parameters = {8.97079024787, 2.98175054814, 1.51817514162},
                     .errors = {0.0813395448414, 0.122282318524, 0.0944406058602}};
  bool left_the_box = false;
  const auto watched = [&](auto x, const auto& p) {
    for (int j = 0; j < 3; ++j) {
      if (p[j] < 0 || p[j] > 50) left_the_box = true;
    }
    return p[0] * x / (p[1] + x) + p[2];
  };
  problem.check(with_derivatives(differences, watched, [&](const auto& model) {
    return residua::curve_fit(model, problem.x.vector(), problem.y.vector(), problem.start.vector(),
                              box({0, 0, 0}, {50, 50, 50}));
  }));
  CHECK_FALSE(left_the_box);
}

TEST_CASE("A solution on a bound ends exactly there", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::decay_with_offset,
                     .x = {0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5},
                     .y = {5.445, 4.113, 3.019, 2.255, 1.606, 1.12, 0.7461, 0.4382},
                     .start = {4, 1, 1},
                     .parameters = {5.53326290496, 0.627211182844, 0}};
  const auto fit = problem.fit(differences, box({-infinity, -infinity, 0}, {infinity, infinity, infinity}));
  problem.check(fit);
  CHECK(fit.at_lower_bound(2));
  CHECK_FALSE(fit.at_upper_bound(2));
  CHECK_FALSE(fit.at_lower_bound(0));
  CHECK_THAT(fit.chi_square, WithinRel(0.0686287229911, 1e-9));
  check_relative(fit.standard_errors().head(2), Values{0.0923056983873, 0.0185770575296}, 1e-4);
}

TEST_CASE("Equal bounds hold a parameter, at no cost in degrees of freedom", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::sine,
                     .x = {0, 0.4, 0.8, 1.2, 1.6, 2, 2.4, 2.8},
                     .y = {1.45, 2.919, 2.572, 0.7244, -1.588, -2.935, -2.522, -0.541},
                     .start = {1, 2, 0},
                     .parameters = {3.01038908951, 2, 0.500871637223},
                     .errors = {0.00802336323004, 0, 0.00261430666435}};
  const auto fit = problem.fit(differences, box({-infinity, 2, -infinity}, {infinity, 2, infinity}));
  problem.check(fit);
  CHECK(fit.parameters[1] == 2);
  CHECK(fit.degrees_of_freedom == 6);
}

TEST_CASE("Absolute and relative weights differ only in the errors", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  Case problem{.formula = Formula::power,
               .x = {1, 2, 3, 5, 8, 13, 21},
               .y = {2.084, 3.41, 4.172, 6.454, 8.533, 12.09, 17.69},
               .start = {1, 1},
               .parameters = {2.08595968887, 0.683013222604},
               .errors = {0.0331031969178, 0.0117976582186}};
  const Values relative_errors{0.0461342789102, 0.0164418094149};
  const double factor = GENERATE(1.0, 1000.0);
  CAPTURE(factor);
  const Eigen::VectorXd sigma = factor * Values{0.05, 0.05, 0.1, 0.2, 0.2, 0.5, 1};
  const Eigen::VectorXd weights = sigma.cwiseInverse();
  const Eigen::MatrixXd information = weights.cwiseAbs2().asDiagonal();
  const Eigen::MatrixXd covariance = sigma.cwiseAbs2().asDiagonal();

  problem.errors *= factor;
  const auto fit = problem.fit(differences, residua::Sigma{sigma});
  problem.check(fit);
  CHECK_THAT(fit.chi_square * factor * factor, WithinRel(9.71130520182, 1e-9));
  problem.check(problem.fit(differences, residua::Information{information}));
  problem.check(problem.fit(differences, residua::NoiseCovariance{covariance}));

  problem.errors = relative_errors;
  problem.check(problem.fit(differences, residua::ResidualWeights{weights}));
}

TEST_CASE("A zero weight deletes its row", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::growth,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7},
                     .y = {1.513, 2.045, 999, 3.723, 999, 6.727, 999, 12.13},
                     .start = {1, 0.2},
                     .parameters = {1.52869087735, 0.295964793267},
                     .errors = {0.00615851621578, 0.000638358758378}};
  const Eigen::VectorXd weights = Values{1, 1, 0, 1, 0, 1, 0, 1};
  const auto fit = problem.fit(differences, residua::ResidualWeights{weights});
  problem.check(fit);
  CHECK(fit.degrees_of_freedom == 3);
}

TEST_CASE("Exact data converge on parameters that are zero", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  Case problem{.formula = Formula::parabola,
               .x = {-2, -1, 0, 1, 2, 3},
               .y = {-3, -1.5, 0, 1.5, 3, 4.5},
               .start = {1, 1, 1},
               .parameters = {0, 1.5, 0},
               .errors = {0.060944940022, 0.0289704282724, 0.0163663417677}};
  const double factor = GENERATE(1.0, 0.0);
  CAPTURE(factor);
  problem.y *= factor;
  const auto fit = problem.fit(differences, residua::Sigma{0.1});
  check_converged(fit);
  check_within(fit.parameters, factor * problem.parameters, Values{1e-9, 1e-9, 1e-9});
  check_relative(fit.standard_errors(), problem.errors, 1e-4);
}

TEST_CASE("Robust losses converge from where they have no useful curvature", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::decay,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
                     .y = {10.08, 7.865, 30, 4.767, 3.675, 2.867, 2.253, -12, 1.357, 1.06},
                     .start = {5, 0.1}};
  const auto huber = problem.fit(differences, residua::Huber{0.1});
  check_converged(huber);
  check_relative(huber.parameters, Values{10.1193499385, 0.251606293903}, 1e-5);
  const auto cauchy = problem.fit(differences, residua::Cauchy{0.1});
  check_converged(cauchy);
  check_relative(cauchy.parameters, Values{10.0887397761, 0.250814691264}, 1e-5);
}

}  // namespace reference::hard
