// Of equally good answers, a fit returns the one nearest its start.

#include <Eigen/QR>
#include <random>

#include "fit/samples.hpp"

namespace fit::free_directions {

using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;
using residua::curve_fit;
using samples::list;

TEST_CASE("A pose does not slide along a corridor, and is found in few passes", "[fit][free]") {
  const double yaw = GENERATE(1e-12, 1e-6, 0.01, 0.5, std::numbers::pi / 2);
  const Vector3d along(cos(yaw), sin(yaw), 0), across(-sin(yaw), cos(yaw), 0), up(0, 0, 1);
  std::vector<Vector3d> from, to, normals;
  for (int i = 0; i < 200; ++i) {
    normals.push_back(i % 2 == 0 ? up : across);
    from.emplace_back(20 * sin(3.0 * i) * along + cos(5.0 * i) * across + sin(7.0 * i) * up);
    to.emplace_back(from.back() + 0.2 * across + 1e-3 * sin(1.0 * i * i) * normals.back());
  }
  const auto gap = [](const auto& a, const auto& b, const auto& n, const auto& pose) { return n.dot(pose * a - b); };
  const auto fit = residua::vector_fit(gap, std::tie(from, to, normals), Eigen::Isometry3d::Identity());
  CAPTURE(yaw, fit);
  CHECK(fit.converged());
  CHECK(fit.rank() == 5);
  CHECK_THAT(along.dot(fit.parameters.translation()), WithinAbs(0, 1e-9));
  CHECK_THAT(across.dot(fit.parameters.translation()), WithinAbs(0.2, 1e-3));
  CHECK(fit.evaluations < 16);  // Most of them show that the free direction is level, and free everywhere.
}

TEST_CASE("On a singular linear problem each solver ends where the pseudo-inverse does", "[fit][free]") {
  std::mt19937 random(GENERATE(range(0U, 12U)));
  std::normal_distribution<double> normal;
  const auto draw = [&](int rows, int columns) -> MatrixXd {
    return MatrixXd::NullaryExpr(rows, columns, [&] { return normal(random); });
  };
  const VectorXd units = (2 * draw(5, 1)).array().exp();
  const MatrixXd a = draw(random() % 2 == 0 ? 12 : 3, 3) * draw(3, 5) * units.asDiagonal();
  const VectorXd b = draw(int(a.rows()), 1), start = draw(5, 1);
  const VectorXd expected = start + a.completeOrthogonalDecomposition().solve(b - a * start);
  const auto check = [&](const auto& fit, double tolerance) {
    CAPTURE(fit, expected);
    CHECK(fit.converged());
    CHECK((fit.parameters - expected).norm() <= tolerance * (expected - start).norm());
  };
  check(residua::LevenbergMarquardt<>{}.solve(a, b, start), 1e-7);
  check(residua::Dogleg<>{}.solve(a, b, start), 1e-7);
  check(residua::GaussNewton<>{}.solve(a, b, start), 1e-7);
  check(residua::DampedNewton<>{}.solve(a, b, start), 1e-5);
  check(residua::LevenbergMarquardt<>{}.solve([&](const VectorXd& p) { return VectorXd(a * p - b); }, start), 1e-4);
}

TEST_CASE("Newton's methods do not slide along a level trough of an objective", "[fit][free]") {
  const auto trough = residua::objective([](const auto& p) { return cosh(0.001 * p[0] + p[1] - 0.2); });
  const auto result = residua::DampedNewton<>{}.solve(trough, list({0, 0}));
  CHECK(result.converged());
  samples::check_close(result.parameters, list({0.001, 1}) * 0.2 / 1.000001, 1e-6);
}

TEST_CASE("In a valley that bends, the answer is the foot of the perpendicular from the start", "[fit][free]") {
  // The data fix a b alone. The hyperbola has the normal (b, a), and the start must lie along it.
  const auto product = [](auto x, const auto& p) { return p[0] * p[1] * exp(-p[2] * x) + p[3]; };
  const samples::Decay data;
  const auto regular = curve_fit(samples::decay, data.x, data.y, data.start);
  const auto [a, b] = GENERATE(table<double, double>({{1, 2}, {0.1, 0.3}, {20, 3}, {300, 0.5}, {4, 3.9}}));
  const auto check = [&, a = a, b = b](const residua::Fit<double>& fit, double tolerance) {
    const VectorXd& p = fit.parameters;
    CAPTURE(a, b, fit);
    REQUIRE(fit.converged());
    CHECK_THAT(fit.chi_square, WithinRel(regular.chi_square, 1e-10));
    CHECK_THAT(fit.standard_error(2), WithinRel(regular.standard_error(1), 1e-5));
    CHECK(fit.undetermined(0));
    const double off_normal = ((a - p[0]) * p[0] - (b - p[1]) * p[1]) / hypot(p[0], p[1]);
    CHECK(std::abs(off_normal) <= tolerance * (p - list({a, b, 1, 0.5})).norm());
  };
  check(curve_fit(product, data.x, data.y, list({a, b, 1, 0.5})), 1e-5);
  check(curve_fit(residua::numeric(product), data.x, data.y, list({a, b, 1, 0.5})), 1e-4);
}

TEST_CASE("A bound ends the way along a free direction", "[fit][free]") {
  // The answers are a + 0.01 b = 3. The nearest to the origin has a = 2.9997, so a <= 2 leaves b = 100.
  const auto sum = [](const auto& p) { return std::array{p[0] + 0.01 * p[1] - 2, p[0] + 0.01 * p[1] - 4}; };
  const auto solve = [&](double most) {
    return residua::LevenbergMarquardt<>{}.solve(sum, list({0, 0}), residua::Bounds{{}, {most, 1000}}).parameters;
  };
  samples::check_close(solve(2), list({2, 100}), 1e-9);
  samples::check_close(solve(5), list({3, 0.03}) / 1.0001, 1e-9);
}

}  // namespace fit::free_directions
