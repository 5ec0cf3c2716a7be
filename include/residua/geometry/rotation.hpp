#pragma once

// Rotations for plain numbers, and for the T of a generic model. They use `select` in place of branches, so that all
// SIMD lanes follow the same path.

#include <Eigen/Geometry>
#include <cmath>
#include <limits>
#include <numbers>

#include "residua/diff/dual.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// The floating-point type that a T is made of.
template <class T>
using NumberOf = decltype(first_lane_value(std::declval<T>()));

/// For a squared angle below this, the terms of a power series beyond the cube are lost in rounding.
template <class T>
inline constexpr NumberOf<T> series_limit = epsilon_to<NumberOf<T>>(1, 4);

/// The two functions of an angle a from which its quaternion is made.
template <class T>
struct HalfAngle {
  T cosine;  ///< cos(a / 2)
  T ratio;   ///< sin(a / 2) / a
};

/// Takes the square of the angle. Both results are smooth in that, even at zero, where its root is not.
template <class T>
HalfAngle<T> half_angle(const T& square) {
  using std::cos, std::sin, std::sqrt;
  using Number = NumberOf<T>;
  constexpr Number one = 1;
  const auto is_small = square < T(series_limit<T>);
  const T cosine = one + square * (-one / 8 + square * (one / 384 + square * (-one / 46080)));
  const T ratio = one / 2 + square * (-one / 48 + square * (one / 3840 + square * (-one / 645120)));
  if constexpr (Arithmetic<T>) {
    if (is_small) return {cosine, ratio};
  }
  const T angle = sqrt(select(is_small, T(1), square));
  return {select(is_small, cosine, cos(angle * (one / 2))), select(is_small, ratio, sin(angle * (one / 2)) / angle)};
}

/// For a dual number with many derivatives, it is cheaper to differentiate by the square alone and apply the chain
/// rule.
template <class Value, int N>
  requires(N > 1)
HalfAngle<Forward<Value, N>> half_angle(const Forward<Value, N>& square) {
  auto half = half_angle(Forward<Value, 1>(square.value, Partials<Value, 1>::unit(0)));
  return {{half.cosine.value, square.times(half.cosine.slopes[0])},
          {half.ratio.value, square.times(half.ratio.slopes[0])}};
}

template <class T>
Vector<T, 3> cross(const Vector<T, 3>& a, const Vector<T, 3>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

}  // namespace detail

/// Returns the rotation by |w| radians about the rotation vector w, as a unit Eigen::Quaternion.
template <class Derived>
  requires(Derived::SizeAtCompileTime == 3)
auto exp_rotation(const Eigen::MatrixBase<Derived>& w) {
  using T = typename Derived::Scalar;
  Vector<T, 3> axis(w[0], w[1], w[2]);
  auto half = detail::half_angle(axis[0] * axis[0] + axis[1] * axis[1] + axis[2] * axis[2]);
  return Eigen::Quaternion<T>(half.cosine, half.ratio * axis[0], half.ratio * axis[1], half.ratio * axis[2]);
}

/// Returns the rotation vector of the quaternion q, which is no longer than pi. The sign and length of q do not matter.
template <class Derived, class T = typename Derived::Scalar>
Vector<T, 3> log_rotation(const Eigen::QuaternionBase<Derived>& q) {
  using detail::select, std::atan2, std::sqrt;
  constexpr detail::NumberOf<T> one = 1;
  // q and -q are the same rotation, and the one with a positive real part gives the shorter vector. `sign` also holds
  // the factor of 2 between the half angle and the angle.
  const T sign = select(q.w() < T(0), T(-2), T(2));
  const T real = q.w() * sign * (one / 2);
  const T square = q.x() * q.x() + q.y() * q.y() + q.z() * q.z();
  const auto is_small = square < real * real * detail::series_limit<T>;
  // The vector part is scaled by atan(length / real) / length, which near zero comes from its power series.
  const T inverse = one / select(is_small, real, T(1));
  const T t = square * inverse * inverse;
  const T series = inverse * (one + t * (-one / 3 + t * (one / 5 + t * (-one / 7))));
  const T length = sqrt(select(is_small, T(1), square));
  const T factor = sign * select(is_small, series, atan2(length, real) / length);
  return {factor * q.x(), factor * q.y(), factor * q.z()};
}

/// Returns the point rotated by |w| radians about w, by Rodrigues' formula. Either argument may hold plain numbers
/// while the other holds a model's T.
template <class W, class Point>
  requires(W::SizeAtCompileTime == 3 && Point::SizeAtCompileTime == 3)
auto rotate(const Eigen::MatrixBase<W>& w, const Eigen::MatrixBase<Point>& point) {
  using T = decltype(std::declval<typename W::Scalar>() * std::declval<typename Point::Scalar>());
  Vector<T, 3> axis{T(w[0]), T(w[1]), T(w[2])};
  Vector<T, 3> p{T(point[0]), T(point[1]), T(point[2])};
  auto half = detail::half_angle(axis[0] * axis[0] + axis[1] * axis[1] + axis[2] * axis[2]);
  Vector<T, 3> cross_once = detail::cross(axis, p);
  Vector<T, 3> cross_twice = detail::cross(axis, cross_once);
  const T twice_ratio = half.ratio + half.ratio;
  const T a = twice_ratio * half.cosine;  // sin(angle) / angle
  const T b = twice_ratio * half.ratio;   // (1 - cos(angle)) / angle^2
  return Vector<T, 3>(p[0] + a * cross_once[0] + b * cross_twice[0], p[1] + a * cross_once[1] + b * cross_twice[1],
                      p[2] + a * cross_once[2] + b * cross_twice[2]);
}

/// Returns the angle between -pi and pi that differs from this one by whole turns.
template <class T>
  requires(!std::integral<T>)
T wrap_angle(const T& angle) {
  using std::floor;
  constexpr auto turn = 2 * std::numbers::pi_v<detail::NumberOf<T>>;
  return angle - turn * floor(angle / turn + detail::NumberOf<T>(0.5));
}

}  // namespace residua
