// What every manifold must obey.

#include <random>

#include "geometry/positive.hpp"
#include "support/catch.hpp"

namespace law_tests {

using residua::Manifold;
using residua::UnitVector;
using residua::Vector;
using residua::detail::numbers_of;

/// Appends the numbers of a point made of any scalar, in the order that the manual gives.
template <class T, class Point>
void append(const Point& point, std::vector<T>& to) {
  if constexpr (std::same_as<Point, T>) to.push_back(point);
  else if constexpr (std::same_as<Point, Positive<T>>) to.push_back(point.value);
  else if constexpr (std::same_as<Point, Eigen::Rotation2D<T>>) to.push_back(point.angle());
  else if constexpr (std::same_as<Point, Eigen::Quaternion<T>>) append(point.coeffs(), to);
  else if constexpr (requires { point.affine(); }) append(point.affine().eval(), to);
  else if constexpr (requires { point.data(); }) to.insert(to.end(), point.data(), point.data() + point.size());
  else std::apply([&](const auto&... parts) { (append(parts, to), ...); }, point);
}

template <class Point>
Point origin() {
  if constexpr (requires { Point::Identity(); }) return Point(Point::Identity());
  else return {1};
}

using Mixed = std::tuple<Eigen::Quaterniond, double, std::tuple<UnitVector<double, 2>, Positive<double>>>;
template <>
Mixed origin() {
  return {Eigen::Quaterniond::Identity(), 0, {{0, -1}, {2}}};
}

template <class Point>
double distance(const Point& a, const Point& b) {
  const auto of_a = numbers_of(a), of_b = numbers_of(b);
  double result = 0;
  for (std::size_t k = 0; k < of_a.size(); ++k) result += std::abs(of_a[k] - of_b[k]);
  return result;
}

TEMPLATE_TEST_CASE("A manifold obeys the laws", "[geometry]", double, Eigen::Vector2d, Eigen::Rotation2Dd,
                   Eigen::Quaterniond, Eigen::Quaternionf, Eigen::Isometry2d, Eigen::Isometry3d, UnitVector<double>,
                   Positive<double>, Mixed) {
  using M = Manifold<TestType>;
  using Scalar = typename M::Scalar;
  using Step = Vector<Scalar, M::dimension>;
  using Lanes = residua::detail::NativeLanes<Scalar>;
  using T = residua::detail::Forward<Lanes, 1>;
  static_assert(residua::OnManifold<TestType>);
  const double epsilon = std::numeric_limits<Scalar>::epsilon();

  std::mt19937 random(7);
  const auto any_step = [&] {
    Step step;
    for (Scalar& entry : step) entry = std::uniform_real_distribution<Scalar>(-1, 1)(random);
    return step;
  };
  TestType point = origin<TestType>();
  for (int round = 0; round < 20; ++round) {
    CAPTURE(round);
    const auto numbers = numbers_of(point);
    double size = 1;
    for (const Scalar number : numbers) size += std::abs(number);
    CHECK(distance(M::load(numbers.data()), point) == 0);
    CHECK(distance(M::retract(point, Step(Step::Zero())), point) == 0);

    // Dual numbers give the slope of the path that steps take, by either function, and no step is wasted.
    const Step direction = any_step().normalized();
    const auto h = static_cast<Scalar>(std::cbrt(epsilon));
    const auto ahead = numbers_of<TestType>(M::retract(point, Step(h * direction)));
    const auto behind = numbers_of<TestType>(M::retract(point, Step(-h * direction)));
    Vector<T, M::dimension> seeded;
    for (int j = 0; j < M::dimension; ++j) seeded[j] = T(0, decltype(T::slopes)::unit(0)) * direction[j];
    const auto constant = residua::detail::constant_point<TestType, T>(numbers.data());
    for (const auto& moved : {M::retract(constant, seeded), residua::detail::perturb<TestType, T>(constant, seeded)}) {
      std::vector<T> duals;
      append(moved, duals);
      REQUIRE(duals.size() == numbers.size());
      double speed = 0;
      for (std::size_t k = 0; k < duals.size(); ++k) {
        const double slope = duals[k].slopes[0][Lanes::width - 1];
        CHECK(duals[k].value[0] == numbers[k]);
        CHECK_THAT(slope, WithinAbs((ahead[k] - behind[k]) / (2 * h), 4 * size * h * h));
        speed += std::abs(slope);
      }
      CHECK(speed > 0.01);
    }

    // A step stays on the manifold, so that normalising changes no more than whole turns.
    const TestType next = M::retract(point, any_step());
    point = next;
    REQUIRE(!residua::detail::normalise(point));
    if (!std::same_as<TestType, Eigen::Rotation2Dd>) CHECK(distance(point, next) <= 16 * epsilon * size);
  }
}

TEST_CASE("The tangents of a direction are orthonormal and at right angles to it", "[geometry]") {
  for (const double z : {1.0, 0.0, -0.52, -0.54, -1.0}) {
    const UnitVector direction{0.6 * std::sqrt(1 - z * z), -0.8 * std::sqrt(1 - z * z), z};
    Eigen::Matrix3d frame;
    frame << direction.tangents(), direction;
    CHECK((frame.transpose() * frame).isIdentity(1e-15));
  }
}

}  // namespace law_tests
