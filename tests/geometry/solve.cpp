// The solvers, from a start on a manifold.

#include "geometry/positive.hpp"
#include "support/catch.hpp"
#include "support/printed.hpp"

namespace solve_tests {

using Eigen::Quaterniond;
using Eigen::Vector3d;

const Quaterniond identity = Quaterniond::Identity();

Quaterniond turn(double angle) { return Quaterniond(Eigen::AngleAxisd(angle, Vector3d{2, -3, 6} / 7)); }

/// Three axes and where they should go, each a little longer than it can be: the best rotation is still `target`.
struct Alignment {
  Quaterniond target;
  double stretch = 1.1;

  template <class T>
  residua::Vector<T, 9> operator()(const Eigen::Quaternion<T>& q) const {
    const Eigen::Matrix<T, 3, 3> misfit = q.toRotationMatrix() - stretch * target.toRotationMatrix();
    return misfit.reshaped();
  }
};

TEST_CASE("A solver finds a rotation, however far away", "[geometry]") {
  const Alignment alignment{turn(GENERATE(0.0, 1e-9, 1.0, 3.14, std::numbers::pi)), GENERATE(1.0, 1.1)};
  CAPTURE(alignment.target.w(), alignment.stretch);
  const auto check = [&](const auto& result) {
    INFO(result.message());
    CHECK(result.converged());
    CHECK(result.parameters.angularDistance(alignment.target) < (alignment.stretch == 1 ? 1e-14 : 1e-7));
    CHECK_THAT(result.parameters.norm(), WithinAbs(1, 1e-15));
  };
  const residua::LevenbergMarquardt<double> solver;
  check(solver.solve(alignment, identity));
  check(solver.solve([&](const Quaterniond& q) { return alignment(q); }, identity));
  check(residua::DampedNewton<double>().solve(alignment, identity));
}

TEST_CASE("The covariance of a rotation is about the body's axes at the answer", "[geometry]") {
  // A turn about one axis moves the other two, so its information is the sum of their squared weights.
  const std::array weights{1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 4.0, 4.0, 4.0};
  const auto fit = residua::LevenbergMarquardt<double>().solve(
      Alignment{turn(2)}, identity, residua::Sigma{1 / Eigen::Array<double, 9, 1>(weights.data())});
  REQUIRE(fit.converged());
  CHECK(fit.covariance().isApprox(Vector3d{1. / 20, 1. / 17, 1. / 5}.asDiagonal().toDenseMatrix(), 1e-6));
  CHECK_THAT(fit.confidence_interval(2).upper, WithinRel(1.959964 / std::sqrt(5), 1e-5));
}

TEST_CASE("A start is normalised, or refused where it cannot be", "[geometry]") {
  const residua::LevenbergMarquardt<double> solver;
  const Alignment alignment{turn(1)};
  CHECK(solver.solve(alignment, Quaterniond(1e200, 0, 3e200, 0)).parameters.angularDistance(turn(1)) < 1e-7);
  const auto zero = solver.solve(alignment, Quaterniond(0, 0, 0, 0));
  CHECK_THAT(zero.message(), ContainsSubstring("quaternion of zero"));
  CHECK(zero.parameters.coeffs().array().isNaN().all());
  CHECK(solver.solve(alignment, Quaterniond(1, 0, std::nan(""), 0)).bad_index() == 1);
}

TEST_CASE("A solve that is cut short keeps the point that it showed the callback", "[geometry]") {
  const Alignment alignment{turn(2.5)};
  Eigen::VectorXd shown;
  const residua::OnIteration watch([&](const auto& state) { shown = state.parameters; });
  const auto fit =
      residua::LevenbergMarquardt<double>().solve(alignment, identity, watch, residua::Stopping{.max_iterations = 2});
  CHECK(fit.status == residua::Status::out_of_budget);
  CHECK(shown == fit.parameters.coeffs());
  CHECK_THAT(fit.chi_square, WithinRel(alignment(fit.parameters).squaredNorm(), 1e-14));
}

TEST_CASE("A tuple mixes angles, plain numbers and a manifold of the user's own", "[geometry]") {
  const double unit = GENERATE(1e-20, 1.0, 1e20);
  const auto residuals = [&](const auto& p) {
    const auto& [rotation, offset, gain] = p;
    return std::array{residua::wrap_angle(rotation.angle() + 3), offset / unit - 2, gain.value / unit - 1e-3};
  };
  const std::tuple start{Eigen::Rotation2Dd(3), 7 * unit, Positive<double>{unit}};
  const auto fit = residua::LevenbergMarquardt<double>().solve(residuals, start);
  REQUIRE(fit.converged());
  CHECK_THAT(std::get<0>(fit.parameters).angle(), WithinRel(-3, 1e-12));
  CHECK_THAT(std::get<1>(fit.parameters), WithinRel(2 * unit, 1e-12));
  CHECK_THAT(std::get<2>(fit.parameters).value, WithinRel(1e-3 * unit, 1e-10));

  const auto held = residua::LevenbergMarquardt<double>().solve(residuals, start, residua::Fixed{1});
  CHECK(std::get<1>(held.parameters) == 7 * unit);
  CHECK_THAT(printed(fit), ContainsSubstring("angles are measured from the point -3 "));
}

TEST_CASE("The report of a point with no angles speaks of none", "[geometry]") {
  residua::AtPoint<residua::Result<double, 2>, std::tuple<double, double>> result{{}, {4, 5}};
  result.status = residua::Status::converged;
  static_cast<residua::Result<double, 2>&>(result).parameters = {4, 5};
  CHECK_THAT(printed(result), EndsWith("\nthe point is 4 5\n"));
}

TEST_CASE("An objective on the sphere leads to the eigenvector of the least eigenvalue", "[geometry]") {
  const auto quotient = [](const auto& n) { return 1 * n[0] * n[0] + 2 * n[1] * n[1] + 3 * n[2] * n[2]; };
  const auto result = residua::Lbfgs<double>().solve(residua::objective(quotient), residua::UnitVector{1.0, 5.0, -9.0});
  REQUIRE(result.converged());
  CHECK(result.parameters.tail<2>().norm() < 1e-7);
  CHECK_THAT(result.cost, WithinRel(1, 1e-14));
}

}  // namespace solve_tests
