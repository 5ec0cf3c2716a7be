// Hard cases of scale, precision and domain.

#include "reference/hard_cases.hpp"

namespace reference::hard {

TEST_CASE("Squares that overflow or underflow leave the fit and its errors right", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const double scale = GENERATE(1.0, 1e170, 1e-170);
  CAPTURE(scale);
  Case problem{.formula = Formula::decay,
               .x = {0, 1, 2, 3, 4, 5, 6, 7},
               .y = {2.017, 1.354, 0.8927, 0.6079, 0.4034, 0.2709, 0.1832, 0.1204},
               .start = {1, 1},
               .parameters = {2.01738857, 0.402237029009},
               .errors = {0.00441044649185, 0.00154743866907}};
  problem.y *= scale;
  problem.start[0] *= scale;
  problem.parameters[0] *= scale;
  problem.errors[0] *= scale;
  problem.check(problem.fit(differences));
}

TEST_CASE("A start that is tiny but not zero still moves", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::decay_with_offset,
                     .x = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
                     .y = {7.059, 4.791, 3.483, 2.852, 2.451, 2.251, 2.158, 2.054, 2.046, 2.034},
                     .start = {4, 1, 1e-12},
                     .parameters = {5.05881275957, 0.603757328091, 2.00443636457},
                     .errors = {0.0214655969652, 0.00614733092317, 0.0112666968012}};
  problem.check(problem.fit(differences));
}

TEST_CASE("A Jacobian column that is zero at the start comes to life", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem = rise_from_zero_amplitude();
  problem.check(problem.fit(differences));
}

TEST_CASE("A parameter far from zero is resolved on its own scale", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::peak,
                     .x = {1700000000, 1700000002, 1700000004, 1700000006, 1700000008, 1700000010, 1700000012,
                           1700000014, 1700000016, 1700000018, 1700000020},
                     .y = {0.2068, 0.803, 2.209, 4.529, 6.527, 6.866, 5.25, 2.813, 1.123, 0.3206, 0.06514},
                     .start = {5, 1700000008, 3},
                     .parameters = {7.01686739698, 1700000009.29961, 3.49867005006},
                     .errors = {0.0169428304206, 0.0097529543906, 0.0097623585295}};
  const auto fit = problem.fit(differences);
  problem.check(fit);
  CHECK_THAT(fit.parameters[1], WithinAbs(problem.parameters[1], 1e-4));
}

TEST_CASE("A line far from the origin keeps its rank and its slope", "[reference][hard]") {
  const Case problem{.formula = Formula::line,
                     .x = {1700000000, 1700000001, 1700000002, 1700000003, 1700000004, 1700000005, 1700000006,
                           1700000007, 1700000008, 1700000009},
                     .y = {20.03, 20.29, 20.47, 20.79, 21, 21.25, 21.54, 21.71, 22.01, 22.28},
                     .start = {1, 1},
                     .parameters = {-422321192.102, 0.248424242424},
                     .errors = {5751730.70059, 0.00338337099139}};
  const auto check = [&](const auto& fit) {
    check_converged(fit);
    CHECK(fit.rank() == 2);
    check_relative(fit.parameters, problem.parameters, 1e-5);
    check_relative(fit.standard_errors(), problem.errors, 1e-4);
    CHECK_THAT(fit.parameters[0] + fit.parameters[1] * problem.x[0], WithinAbs(20.0190909091, 1e-4));
    CHECK_THAT(fit.parameters[0] + fit.parameters[1] * problem.x[9], WithinAbs(22.2549090909, 1e-4));
  };
  Eigen::MatrixXd design = Eigen::MatrixXd::Ones(10, 2);
  design.col(1) = problem.x.vector();
  SECTION("linear_fit") { check(residua::linear_fit(design, problem.y.vector())); }
  SECTION("LinearLeastSquares") { check(residua::LinearLeastSquares<double>{}.solve(design, problem.y.vector())); }
  SECTION("automatic derivatives") { check(problem.fit(false)); }
  SECTION("finite differences") { check(problem.fit(true)); }
  SECTION("finite differences, from a level line whose parameters must grow a millionfold") {
    Case from_level = problem;
    from_level.start = {GENERATE(0.0, 20.0), GENERATE(0.0, 1e-9)};
    check(from_level.fit(true));
  }
}

TEST_CASE("Where full steps diverge, damped methods converge and the others do not pretend to", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::arctangent,
                     .x = {-1, -0.5, 0, 0.5, 1},
                     .y = {-0.8834, -0.6168, -0.1961, 0.2941, 0.6741},
                     .start = {4},
                     .parameters = {0.201377141837},
                     .errors = {0.00292983773594}};
  problem.check(problem.fit(differences));

  const auto check = [&](const auto& solver, bool damped) {
    const auto result = with_derivatives(differences, problem.residuals(), [&](const auto& functor) {
      return solver.solve(functor, problem.start.vector());
    });
    if (damped || result.converged()) problem.check(result);
  };
  SECTION("LevenbergMarquardt") { check(residua::LevenbergMarquardt<double>{}, true); }
  SECTION("Dogleg") { check(residua::Dogleg<double>{}, true); }
  SECTION("DampedNewton") { check(residua::DampedNewton<double>{}, true); }
  SECTION("GradientDescent") { check(residua::GradientDescent<double>{}, true); }
  SECTION("Lbfgs") { check(residua::Lbfgs<double>{}, true); }
  SECTION("GaussNewton") { check(residua::GaussNewton<double>{}, false); }
  SECTION("Newton") { check(residua::Newton<double>{}, false); }
}

TEST_CASE("A step out of the model's domain is shortened", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::logarithm,
                     .x = {1, 1.5, 2, 3, 4, 6, 8, 12},
                     .y = {-4.644, -1.032, 0.1894, 1.498, 2.261, 3.261, 3.959, 4.766},
                     .start = {1, -2},
                     .parameters = {1.99882478737, 0.902025154095},
                     .errors = {0.0067478303521, 0.00144354147606}};
  problem.check(problem.fit(differences));
}

TEST_CASE("A power of zero has a finite derivative", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const Case problem{.formula = Formula::stretched,
                     .x = {0, 0.2, 0.5, 1, 2, 3, 5, 8, 12},
                     .y = {4.034, 3.142, 2.571, 2.087, 1.47, 1.118, 0.7141, 0.3981, 0.2141},
                     .start = {3, 1, 0.8},
                     .parameters = {4.03569720268, 1.97439004434, 0.596537218545},
                     .errors = {0.0137580551852, 0.0197456239593, 0.00501259804039}};
  problem.check(problem.fit(differences));
}

TEST_CASE("Roots and powers of zero have derivative zero", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  // With sigma = 1 the error is 1 / |J|, which any derivative at x = 0 would change.
  const auto model = [](auto x, const auto& p) { return sqrt(p[0] * x) + pow(x, p[0]) + pow(0.0, p[0]); };
  const Eigen::VectorXd x = Values{0, 1};
  const Eigen::VectorXd y = Values{0, 3};
  const Eigen::VectorXd start = Values{1};
  const auto fit = with_derivatives(differences, model, [&](const auto& callable) {
    return residua::curve_fit(callable, x, y, start, residua::Sigma{1.0});
  });
  check_converged(fit);
  check_relative(fit.parameters, Values{4}, 1e-6);
  check_relative(fit.standard_errors(), Values{4}, 1e-4);
}

TEST_CASE("A start where a distance has no derivative is left behind", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const auto range = [](const auto& x, const auto& p) { return sqrt(pow(p[0] - x[0], 2) + pow(p[1] - x[1], 2)); };
  const Eigen::MatrixX2d anchors{{0, 0}, {10, 0}, {0, 8}, {10, 8}, {5, -3}};
  const Eigen::VectorXd y = Values{3.636, 7.352, 6.664, 9.304, 5.38};
  const Eigen::VectorXd start = Values{0, 0};
  const auto fit = with_derivatives(differences, range,
                                    [&](const auto& model) { return residua::curve_fit(model, anchors, y, start); });
  check_converged(fit);
  check_relative(fit.parameters, Values{2.95035036884, 2.00586008307}, 1e-6);
  check_relative(fit.standard_errors(), Values{0.0342076621867, 0.034592758066}, 1e-4);
}

TEST_CASE("Tolerances and difference steps follow single precision", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const auto lorentzian = [](auto x, const auto& p) { return p[0] / (1 + pow((x - p[1]) / p[2], 2)); };
  const Eigen::VectorXf x = Values{-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2}.cast<float>();
  const Eigen::VectorXf y =
      Values{0.54296875, 0.83203125, 1.36328125, 2.5234375, 4.37890625, 4.7109375, 2.859375, 1.5234375, 0.91015625}
          .cast<float>();
  const Eigen::VectorXf start = Values{4, 0.1, 1}.cast<float>();
  const auto fit = with_derivatives(differences, lorentzian,
                                    [&](const auto& model) { return residua::curve_fit(model, x, y, start); });
  check_converged(fit);
  check_relative(fit.parameters.cast<double>(), Values{5.00261695113, 0.300840856705, 0.802216644521}, 1e-3);
  check_relative(fit.standard_errors().cast<double>(), Values{0.0140877592443, 0.00218247157465, 0.00339840645073},
                 1e-2);
}

TEST_CASE("Residuals in small units are not taken for convergence", "[reference][hard]") {
  const bool differences = GENERATE(false, true);
  CAPTURE(differences);
  const double scale = GENERATE(1e-6, 1e-12);
  CAPTURE(scale);
  const Case problem = exact_decay();
  problem.check(with_derivatives(differences, problem.residuals(scale), [&](const auto& functor) {
    return residua::LevenbergMarquardt<double>{}.solve(functor, problem.start.vector());
  }));
}

TEST_CASE("A black box that rounds its values is still fitted", "[reference][hard]") {
  const Case problem = exact_decay();
  const auto rounded = [](double x, const Eigen::VectorXd& p) {
    return 1e-4 * std::round(1e4 * p[0] * std::exp(-p[1] * x));
  };
  const auto fit = residua::curve_fit(rounded, problem.x.vector(), problem.y.vector(), problem.start.vector());
  check_converged(fit);
  check_relative(fit.parameters, problem.parameters, 1e-3);
}

}  // namespace reference::hard
