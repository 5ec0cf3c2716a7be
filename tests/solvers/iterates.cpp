// The iterates of the textbook methods, against values worked out by hand.

#include "solvers/tools.hpp"

namespace solvers::iterates {

using namespace tools;
using namespace residua;

/// Checks the first points after the start.
void check_iterates(const auto& solver, const auto& problem, const VectorXd& start,
                    const std::vector<VectorXd>& expected) {
  Path path;
  static_cast<void>(solver.solve(problem, start, path.recorder()));
  REQUIRE(path.points.size() > expected.size());
  CHECK(path.points[0] == start);
  for (std::size_t k = 0; k < expected.size(); ++k) check_near(path.points[k + 1], expected[k], 1e-11);
}

constexpr auto bowl = [](const auto& p) { return p[0] * p[0] / 2 + 2 * p[1] * p[1]; };  // g = (x, 4 y)
constexpr auto root_of_two = [](const auto& p) { return std::array{p[0] * p[0] - 2}; };
constexpr auto hyperbola = [](const auto& p) { return sqrt(1 + p[0] * p[0]); };  // Newton's step is -x (1 + x^2)

TEST_CASE("Gradient descent with a fixed step follows x - alpha g", "[solvers][iterates]") {
  check_iterates(GradientDescent<>{FixedStep{0.1}}, objective(bowl), list({1, 1}),
                 {list({0.9, 0.6}), list({0.81, 0.36}), list({0.729, 0.216})});
  // Here g = 2 x (x^2 - 2).
  check_iterates(GradientDescent<>{FixedStep{0.125}}, root_of_two, list({1}), {list({1.25}), list({1.38671875})});
  // Past alpha = 1/2 the second parameter grows with each step.
  const auto result = GradientDescent<>{FixedStep{0.6}}.solve(objective(bowl), list({1, 1}));
  CHECK(result.status == Status::diverged);
  CHECK(result.parameters == list({1, 1}));
}

TEST_CASE("Gradient descent backtracks, and remembers its last size", "[solvers][iterates]") {
  // From f = 2.5, t = 1 gives 18 and t = 1/2 gives 2.125. The same two follow, with 18 and 2.03125.
  check_iterates(GradientDescent<>{}, objective(bowl), list({1, 1}), {list({0.5, -1}), list({0.25, 1})});
  // With sigma = 0.4 the first is too little, as 2.125 > 2.5 - 0.4 * 17 / 2. After t = 1/4, t = 1/2 passes.
  check_iterates(GradientDescent<>{Armijo{.sufficient_decrease = 0.4}}, objective(bowl), list({1, 1}),
                 {list({0.75, 0}), list({0.375, 0})});
}

TEST_CASE("Gauss-Newton on x^2 - 2 is Heron's rule", "[solvers][iterates]") {
  check_iterates(GaussNewton<>{}, root_of_two, list({1}), {list({1.5}), list({17.0 / 12}), list({577.0 / 408})});
  // The second residual sets x = 1, and the first then y = 2 x0 - x0^2, although the cost rises a hundredfold.
  check_iterates(GaussNewton<>{}, rosenbrock, list({-1.2, 1}), {list({1, -3.84}), list({1, 1})});
}

TEST_CASE("Newton uses the full Hessian and takes the full step", "[solvers][iterates]") {
  // H = 6 x^2 - 4 rather than J'J = 4 x^2, so x <- 2 x^3 / (3 x^2 - 2).
  check_iterates(Newton<>{}, root_of_two, list({1}), {list({2}), list({1.6}), list({8.192 / 5.68})});
  check_iterates(Newton<>{}, objective(hyperbola), list({0.5}), {list({-0.125}), list({1.0 / 512})});
  check_iterates(Newton<>{}, objective(hyperbola), list({2}), {list({-8}), list({512})});
  CHECK(Newton<>{}.solve(objective(hyperbola), list({2})).status == Status::diverged);
  // At 1/2 the curvature is negative, and the formula leads to the maximum at 0.
  check_iterates(Newton<>{}, root_of_two, list({0.5}), {list({-0.2})});
  CHECK_FALSE(Newton<>{}.solve(root_of_two, list({0.5})).converged());
}

TEST_CASE("Damped Newton takes the first power of delta that passes Armijo's test", "[solvers][iterates]") {
  // From 2 the step is -10: -8 and -3 are uphill, and -0.5 is not. Each search begins at the full step.
  check_iterates(DampedNewton<>{}, objective(hyperbola), list({2}), {list({-0.5}), list({0.125})});
  check_iterates(DampedNewton<>{Armijo{.shrink = 0.3}}, objective(hyperbola), list({2}), {list({-1}), list({-0.4})});
  // With sigma = 0.49, f(-1) = 1.414 is above 2.236 - 0.49 * 0.3 * 8.944, and f(1.1) = 1.487 passes at t = 0.09.
  check_iterates(DampedNewton<>{Armijo{.shrink = 0.3, .sufficient_decrease = 0.49}}, objective(hyperbola), list({2}),
                 {list({1.1})});
}

/// J = diag(1, 2), with the minimum at (41, 10).
constexpr auto far_away = [](const auto& p) { return std::array{p[0] - 41, 2 * (p[1] - 10)}; };

TEST_CASE("A step of Levenberg-Marquardt solves the damped normal equations", "[solvers][iterates]") {
  const auto first_step = [](Damping damping) {
    Path path;
    check_minimum(LevenbergMarquardt<>{damping}.solve(far_away, list({1, 0}), path.recorder()), list({41, 10}), 1e-12);
    return VectorXd(path.points.at(1) - path.points[0]);
  };
  // With D = I, (1 + lambda) d0 = 40 and (4 + lambda) d1 = 40. The first radius is 3 |D p|, met to within a tenth.
  const VectorXd plain = first_step(Damping::identity);
  CHECK_THAT(40 / plain[0] - 1, WithinRel(40 / plain[1] - 4, 1e-12));
  CHECK_THAT(plain.norm(), WithinAbs(3, 0.3));
  // With D = diag(1, 2) the step is the Gauss-Newton step over 1 + lambda.
  const VectorXd scaled = first_step(Damping::scaled);
  CHECK_THAT(scaled[0] / scaled[1], WithinRel(4, 1e-12));
  CHECK_THAT(hypot(scaled[0], 2 * scaled[1]), WithinAbs(3, 0.3));
  check_iterates(LevenbergMarquardt<>{}, root_of_two, list({1}), {list({1.5}), list({17.0 / 12})});
}

/// Residuals with their Jacobian, which note each point where that is asked for: those that a solve accepts.
template <class Residuals, class Jacobian>
struct Noting {
  Residuals residuals;
  Jacobian slopes;
  std::vector<VectorXd>& points;

  auto operator()(const VectorXd& p) const { return residuals(p); }
  [[nodiscard]] Eigen::MatrixXd jacobian(const VectorXd& p) const {
    points.push_back(p);
    return slopes(p);
  }
};

TEST_CASE("Levenberg-Marquardt evaluates the functor at just those points", "[solvers][iterates]") {
  const auto points_of = []<class R, class J>(R residuals, J slopes, const VectorXd& start) {
    std::vector<VectorXd> points;
    CHECK(LevenbergMarquardt<>{}.solve(Noting<R, J>{residuals, slopes, points}, start).converged());
    return points;
  };
  const auto heron = points_of(root_of_two, [](const VectorXd& p) { return VectorXd(2 * p); }, list({1}));
  check_near(list({heron.at(1)[0], heron.at(2)[0], heron.at(3)[0]}), list({1.5, 17.0 / 12, 577.0 / 408}), 1e-14);

  // Each damped step is along the Gauss-Newton step. Its length |D d| is the radius, which begins at 3 and doubles.
  const auto line = points_of(far_away, [](const VectorXd&) { return Eigen::Matrix2d{{1, 0}, {0, 2}}; }, list({1, 0}));
  const VectorXd direction = list({40, 10}) / hypot(40, 20);
  check_near(line.at(1), line[0] + 3 * direction, 1e-12);
  check_near(line.at(2), line[1] + 6 * direction, 1e-12);
  check_near(line.at(3), line[2] + 12 * direction, 1e-12);
  check_near(line.at(4), list({41, 10}), 1e-12);
}

TEST_CASE("The dogleg goes down the gradient, and then toward the Gauss-Newton step", "[solvers][iterates]") {
  const Dogleg<> solver{Damping::identity};
  // -g = (40, 40), and the lowest point on that line is (16, 16) away. The radius begins at 3 and doubles.
  check_iterates(solver, far_away, list({1, 0}), {list({1 + 3 / sqrt(2), 3 / sqrt(2)})});
  // From (10, 0) the knee is (4, 4) (12 / 3) away and the minimum (40, 10); |knee + t (24, -6)| = 30 gives t.
  const auto shifted = [](const auto& p) { return std::array{p[0] - 50, 2 * (p[1] - 10)}; };
  const double t = (-288 + sqrt(288 * 288 + 612 * 388)) / 612;
  check_iterates(solver, shifted, list({10, 0}), {list({26 + 24 * t, 16 - 6 * t}), list({50, 10})});
}

TEST_CASE("The second step of L-BFGS is that of the BFGS formula", "[solvers][iterates]") {
  Path path;
  check_minimum(Lbfgs<>{}.solve(objective(bowl), list({1, 1}), path.recorder()), list({0, 0}), 1e-7);
  const Eigen::Vector2d s = path.points.at(1) - path.points[0];
  CHECK_THAT(s[1] / s[0], WithinRel(4, 1e-12));
  const Eigen::Vector2d y{s[0], 4 * s[1]};
  const Eigen::Matrix2d v = Eigen::Matrix2d::Identity() - y * s.transpose() / y.dot(s);
  const Eigen::Matrix2d inverse = v.transpose() * v * (y.dot(s) / y.dot(y)) + s * s.transpose() / y.dot(s);
  const Eigen::Vector2d gradient{path.points[1][0], 4 * path.points[1][1]};
  check_near(path.points.at(2), path.points[1] - inverse * gradient, 1e-12);
}

TEST_CASE("The textbook tolerances end a solve at the first point that meets them", "[solvers][iterates]") {
  // Heron's iterates have the gradients 2, 0.75, 0.02 and 2e-5, and the steps 0.5, 0.083, 0.0025 and 2e-6.
  check_minimum(GaussNewton<>{}.solve(root_of_two, list({1}), Stopping{.gradient_tolerance = 0.1}), list({17.0 / 12}),
                1e-15);
  check_minimum(GaussNewton<>{}.solve(root_of_two, list({1}), Stopping{.step_tolerance = 0.1}), list({1.5}), 1e-15);
  const GradientDescent<> fixed{FixedStep{0.25}};  // x = 0.75^k and y = 0
  CHECK(fixed.solve(objective(bowl), list({1, 1}), Stopping{.gradient_tolerance = 0.5}).iterations == 3);
  CHECK(DampedNewton<>{}.solve(objective(hyperbola), list({2}), Stopping{.gradient_tolerance = 0.2}).converged());
  CHECK(DampedNewton<>{}.solve(objective(hyperbola), list({2}), Stopping{.gradient_tolerance = 0.2}).iterations == 2);
}

}  // namespace solvers::iterates
