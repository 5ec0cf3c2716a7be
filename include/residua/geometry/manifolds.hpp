#pragma once

// The manifolds that come with the library.

#include <Eigen/Geometry>
#include <algorithm>

#include "residua/geometry/manifold.hpp"
#include "residua/geometry/product_manifold.hpp"
#include "residua/geometry/rotation.hpp"
#include "residua/geometry/unit_vector.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A plain number, to which a step is added.
template <std::floating_point Scalar>
struct Manifold<Scalar> : detail::ManifoldSizes<Scalar, 1, 1> {
  template <class T>
  using Rebind = T;

  template <class T>
  static T load(const T* numbers) {
    return *numbers;
  }
  static void store(Scalar point, Scalar* numbers) { *numbers = point; }
  template <class T>
  static T retract(const T& point, const Vector<T, 1>& step) {
    return point + step[0];
  }
};

/// An Eigen vector of fixed size, to which a step is added.
template <std::floating_point Scalar, int N>
  requires(N > 0)
struct Manifold<Eigen::Matrix<Scalar, N, 1>> : detail::ManifoldSizes<Scalar, N, N> {
  template <class T>
  using Rebind = Vector<T, N>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    return detail::load_vector<T, N>(numbers);
  }
  static void store(const Rebind<Scalar>& point, Scalar* numbers) { std::copy_n(point.data(), N, numbers); }
  template <class T>
  static Rebind<T> retract(const Rebind<T>& point, const Vector<T, N>& step) {
    Rebind<T> result;
    detail::unrolled<N>([&](int j) { result[j] = point[j] + step[j]; });
    return result;
  }
};

/// A rotation in the plane. A step is added to the angle, which is kept between -pi and pi.
template <std::floating_point Scalar>
struct Manifold<Eigen::Rotation2D<Scalar>> : detail::ManifoldSizes<Scalar, 1, 1> {
  template <class T>
  using Rebind = Eigen::Rotation2D<T>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    return Rebind<T>(*numbers);
  }
  static void store(const Rebind<Scalar>& point, Scalar* numbers) { *numbers = point.angle(); }
  template <class T>
  static Rebind<T> retract(const Rebind<T>& point, const Vector<T, 1>& step) {
    return Rebind<T>(point.angle() + step[0]);
  }

  static Cause normalise(Rebind<Scalar>& point) {
    point.angle() = wrap_angle(point.angle());
    return {};
  }
};

/// A rotation in space. A step is a rotation vector about the body's own axes, and leads to q exp(step). The stored
/// numbers are x, y, z, w.
template <std::floating_point Scalar>
struct Manifold<Eigen::Quaternion<Scalar>> : detail::ManifoldSizes<Scalar, 3, 4> {
  template <class T>
  using Rebind = Eigen::Quaternion<T>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    return {numbers[3], numbers[0], numbers[1], numbers[2]};
  }
  static void store(const Rebind<Scalar>& point, Scalar* numbers) { std::copy_n(point.coeffs().data(), 4, numbers); }
  template <class T>
  static Rebind<T> retract(const Rebind<T>& point, const Vector<T, 3>& step) {
    return point * exp_rotation(step);
  }
  template <class T>
  static Rebind<T> perturb(const Rebind<T>& point, const Vector<T, 3>& step) {
    return point * Rebind<T>(T(1), step[0] / 2, step[1] / 2, step[2] / 2);
  }

  static Cause normalise(Rebind<Scalar>& point) {
    return detail::make_unit(point.coeffs()) ? Cause() : Cause("a quaternion of zero is no rotation");
  }
};

/// A pose in the plane or in space. A step is a vector that is added to translation(), followed by a rotation about the
/// body's own axes. The stored numbers are the columns of affine().
template <std::floating_point Scalar, int D>
  requires(D == 2 || D == 3)
struct Manifold<Eigen::Transform<Scalar, D, Eigen::Isometry>>
    : detail::ManifoldSizes<Scalar, D*(D + 1) / 2, D*(D + 1)> {
  template <class T>
  using Rebind = Eigen::Transform<T, D, Eigen::Isometry>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    Rebind<T> pose;
    detail::unrolled<D*(D + 1)>([&](int k) { pose(k % D, k / D) = numbers[k]; });
    return pose;
  }
  static void store(const Rebind<Scalar>& pose, Scalar* numbers) {
    for (int k = 0; k < D * (D + 1); ++k) numbers[k] = pose(k % D, k / D);
  }

  template <class T>
  static Rebind<T> retract(const Rebind<T>& pose, const Vector<T, D*(D + 1) / 2>& step) {
    Eigen::Matrix<T, D, D> rotation_step;
    if constexpr (D == 2) rotation_step = Eigen::Rotation2D<T>(step[2]).toRotationMatrix();
    else rotation_step = exp_rotation(Vector<T, 3>(step[3], step[4], step[5])).toRotationMatrix();
    Rebind<T> result;
    detail::unrolled<D * D>([&](int k) {
      T entry = pose(k % D, 0) * rotation_step(0, k / D) + pose(k % D, 1) * rotation_step(1, k / D);
      if constexpr (D == 3) entry += pose(k % D, 2) * rotation_step(2, k / D);
      result(k % D, k / D) = entry;
    });
    detail::unrolled<D>([&](int i) { result(i, D) = pose(i, D) + step[i]; });
    return result;
  }

  /// To first order in the rotation vector w, each row r of the rotation becomes r + r x w. The derivatives are then
  /// entries of the pose itself, and cost no arithmetic.
  template <class T>
    requires(D == 3)
  static Rebind<T> perturb(const Rebind<T>& pose, const Vector<T, 6>& step) {
    Rebind<T> result;
    detail::unrolled<9>([&](int k) {
      const int i = k % 3, next = (k / 3 + 1) % 3, last = (k / 3 + 2) % 3;
      result(i, k / 3) = pose(i, k / 3) + (pose(i, next) * step[3 + last] - pose(i, last) * step[3 + next]);
    });
    detail::unrolled<3>([&](int i) { result(i, 3) = pose(i, 3) + step[i]; });
    return result;
  }

  /// Replaces the linear part by the nearest rotation, so that a matrix that was typed with a few digits is accepted.
  /// One that scales, shears or mirrors is refused.
  static Cause normalise(Rebind<Scalar>& pose) {
    // This limit on |R'R - I| lets entries be off by about 1%, as they are when rounded to two digits.
    constexpr auto most_excess = Scalar(0.05);
    // Each Newton-Schulz step squares the excess, so this many take it from that limit to the level of rounding.
    constexpr int most_steps = 5;
    constexpr Scalar rounding = 4 * detail::epsilon<Scalar>;
    using Matrix = Eigen::Matrix<Scalar, D, D>;
    Matrix rotation = pose.linear();
    for (int k = 0; k < most_steps; ++k) {
      const Matrix excess = rotation.transpose().lazyProduct(rotation) - Matrix::Identity();
      if (!(excess.norm() < most_excess)) return {"the linear part of a pose is not a rotation"};
      if (excess.norm() < rounding) break;
      rotation -= (rotation.lazyProduct(excess) / 2).eval();
    }
    if (rotation.determinant() < 0) return {"the linear part of a pose is a reflection"};
    pose.linear() = rotation;
    return {};
  }
};

/// A direction. A step is in radians along the columns of tangents(), and follows a great circle.
template <std::floating_point Scalar, int N>
struct Manifold<UnitVector<Scalar, N>> : detail::ManifoldSizes<Scalar, N - 1, N> {
  template <class T>
  using Rebind = UnitVector<T, N>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    return Rebind<T>(detail::load_vector<T, N>(numbers));
  }
  static void store(const Rebind<Scalar>& point, Scalar* numbers) { std::copy_n(point.data(), N, numbers); }
  template <class T>
  static Rebind<T> retract(const Rebind<T>& point, const Vector<T, N - 1>& step) {
    // For the angle 2 |step|, half_angle gives cos |step| and sin |step| / (2 |step|).
    const auto half = detail::half_angle(4 * step.dot(step));
    return Rebind<T>(half.cosine * point + (2 * half.ratio) * point.tangents().lazyProduct(step));
  }

  static Cause normalise(Rebind<Scalar>& point) {
    return detail::make_unit<Scalar, N>(point) ? Cause() : Cause("a UnitVector of zero has no direction");
  }
};

}  // namespace residua
