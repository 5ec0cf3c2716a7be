#pragma once

// The residuals that the BAL and g2o formats define.

#include <array>
#include <residua/geometry/rotation.hpp>
#include <tuple>

namespace readers {

/// The reprojection error: a point's predicted pixel less the observed one. A camera looks down its negative z axis.
struct Reprojection {
  template <class T>
  std::array<T, 2> operator()(const Eigen::Vector<T, 2>& pixel, const Eigen::Vector<T, 9>& camera,
                              const Eigen::Vector<T, 3>& point) const {
    const Eigen::Vector<T, 3> turned = residua::rotate(camera.template head<3>(), point);
    const T scale = -1.0 / (turned[2] + camera[5]);
    const T x = (turned[0] + camera[3]) * scale;
    const T y = (turned[1] + camera[4]) * scale;
    const T square = x * x + y * y;
    const T zoom = camera[6] * (1.0 + square * (camera[7] + square * camera[8]));
    return {zoom * x - pixel[0], zoom * y - pixel[1]};
  }
};

/// The pose Z^-1 (A^-1 B), by which the move from A to B differs from the measured Z.
struct PoseError {
  template <class T>
  using Planar = Eigen::Vector<T, 3>;
  template <class T>
  using Spatial = std::tuple<Eigen::Vector<T, 3>, Eigen::Quaternion<T>>;

  /// In 2-D the residuals are its translation and its angle.
  template <class T>
  std::array<T, 3> operator()(const Planar<T>& z, const Planar<T>& a, const Planar<T>& b) const {
    const auto seen_from = [](const Planar<T>& frame, const T& x, const T& y) {
      const T c = cos(frame[2]), s = sin(frame[2]);
      return std::array{c * (x - frame[0]) + s * (y - frame[1]), c * (y - frame[1]) - s * (x - frame[0])};
    };
    const auto move = seen_from(a, b[0], b[1]);
    const auto error = seen_from(z, move[0], move[1]);
    return {error[0], error[1], residua::wrap_angle(b[2] - a[2] - z[2])};
  }

  /// In 3-D they are its translation and the vector part of its quaternion, taken with a positive real part.
  template <class T>
  std::array<T, 6> operator()(const Spatial<T>& z, const Spatial<T>& a, const Spatial<T>& b) const {
    const auto seen_from = [](const Spatial<T>& frame, const Spatial<T>& pose) {
      const Eigen::Quaternion<T> back = std::get<1>(frame).conjugate();
      return Spatial<T>(back * (std::get<0>(pose) - std::get<0>(frame)), back * std::get<1>(pose));
    };
    const auto [shift, turn] = seen_from(z, seen_from(a, b));
    const T sign = turn.w() < 0.0 ? T(-1.0) : T(1.0);
    return {shift[0], shift[1], shift[2], sign * turn.x(), sign * turn.y(), sign * turn.z()};
  }
};

}  // namespace readers
