#include <numbers>
#include <residua/residua.hpp>

#include "support/catch.hpp"

namespace rotation_tests {

using Eigen::Vector3d;
using residua::Vector;
using Long = Vector<long double, 3>;
using Lanes = residua::detail::NativeLanes<double>;
using T = residua::detail::Forward<Lanes, 3>;

constexpr double pi = std::numbers::pi;
const Vector3d axis = Vector3d{2, -3, 6} / 7;
const Vector3d point{0.3, 1.7, -0.9};

/// On both sides of where the series end, and of a half turn.
const std::vector<double> angles{0, 1e-200, 1e-9, 1e-4, 0.011, 0.0111, 0.022, 0.0222, 0.3, 2, pi - 1e-9, pi + 1e-9, 6};

Long turned(const Long& w) {
  const long double angle = w.norm();
  return Eigen::AngleAxis<long double>(angle, angle > 0 ? Long(w / angle) : Long::UnitX()) * point.cast<long double>();
}

/// Lane 0 holds w, and the others rotations that are large.
Vector<T, 3> seeded(const Vector3d& w) {
  Vector<T, 3> result;
  for (int j = 0; j < 3; ++j)
    result[j] = {select(Lanes::first(1), Lanes(w[j]), Lanes(1)), decltype(T::slopes)::unit(j)};
  return result;
}

TEMPLATE_TEST_CASE("Rotations agree with Eigen's angle and axis", "[geometry]", float, double) {
  const double tolerance = 16 * std::numeric_limits<TestType>::epsilon();
  for (const double angle : angles) {
    CAPTURE(angle);
    const Vector<TestType, 3> w = (angle * axis).cast<TestType>();
    const Vector3d expected = turned(w.template cast<long double>()).template cast<double>();
    const Vector<TestType, 3> p = point.cast<TestType>();
    CHECK((residua::rotate(w, p).template cast<double>() - expected).norm() <= tolerance);
    CHECK(((residua::exp_rotation(w) * p).template cast<double>() - expected).norm() <= tolerance);
  }
}

TEST_CASE("The logarithm gives the shortest rotation, whatever the quaternion's sign and length", "[geometry]") {
  for (const double angle : angles) {
    for (const double factor : {1.0, -1.0, 1e-3, -50.0}) {
      CAPTURE(angle, factor);
      const Eigen::Quaterniond q(factor * Eigen::Quaterniond(Eigen::AngleAxisd(angle, axis)).coeffs());
      const double shortest = angle > pi ? angle - 2 * pi : angle;
      CHECK((residua::log_rotation(q) - shortest * axis).cwiseAbs().maxCoeff() <= 2e-15 * std::abs(shortest));
    }
  }
  CHECK((residua::log_rotation(Eigen::Quaterniond(0, 0, 1, 0)) - Vector3d{0, pi, 0}).norm() <= 1e-15);
}

TEST_CASE("The derivatives of a rotation are right at every angle", "[geometry]") {
  for (const double angle : angles) {
    CAPTURE(angle);
    const Vector3d w = angle * axis;
    const Vector<T, 3> rotated = residua::rotate(seeded(w), point);
    const Vector<T, 3> back = residua::log_rotation(residua::exp_rotation(seeded(w)));
    for (int j = 0; j < 3; ++j) {
      const Long step = 1e-6L * Long::Unit(j);
      const Long slope = (turned(w.cast<long double>() + step) - turned(w.cast<long double>() - step)) / 2e-6L;
      for (int i = 0; i < 3; ++i) {
        CHECK_THAT(rotated[i].slopes[j][0], WithinAbs(static_cast<double>(slope[i]), 1e-9));
        if (angle == 0) CHECK(rotated[i].slopes[j][0] == Vector3d::Unit(j).cross(point)[i]);
        if (angle < pi) CHECK_THAT(back[i].slopes[j][0], WithinAbs(i == j ? 1 : 0, 1e-14));
      }
    }
  }
}

TEST_CASE("An angle wraps to within half a turn, and a small one keeps its digits", "[geometry]") {
  CHECK(residua::wrap_angle(1e-30) == 1e-30);
  CHECK(residua::wrap_angle(-3.0F) == -3.0F);
  for (const double angle : {3.2, -3.2, 7.0, -100.0}) {
    CHECK_THAT(residua::wrap_angle(angle), WithinAbs(std::remainder(angle, 2 * pi), 1e-13));
    CHECK(residua::wrap_angle(seeded({angle, 0, 0})[0]).slopes[0][0] == 1);
  }
}

}  // namespace rotation_tests
