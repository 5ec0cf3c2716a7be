#pragma once

// Bundle adjustments and pose graphs of any size, made from a known truth. The benchmarks use them too.

#include <cmath>
#include <numbers>
#include <random>

#include "readers/bal.hpp"
#include "readers/g2o.hpp"
#include "readers/graph_models.hpp"

namespace scenes {

/// A seeded source of random numbers for the scenes.
struct Dice {
  template <int N>
  Eigen::Vector<double, N> normal(double deviation) {
    Eigen::Vector<double, N> result;
    for (double& value : result) value = deviation * gauss(engine);
    return result;
  }

  std::mt19937 engine{7};
  std::normal_distribution<double> gauss;
};

/// Cameras that drive along a wall, where each point is seen by 3 to 6 in a row. `noise` is in pixels.
inline readers::Scene street(int cameras, int points, double noise = 0.5) {
  Dice dice;
  readers::Scene scene;
  for (int c = 0; c < cameras; ++c) {
    const Eigen::Vector3d turn = dice.normal<3>(0.1);
    const Eigen::Vector3d centre = Eigen::Vector3d(c - cameras / 2.0, 0, 0) + dice.normal<3>(0.4);
    const Eigen::Vector3d shift = -residua::rotate(turn, centre);
    scene.cameras.emplace_back(turn[0], turn[1], turn[2], shift[0], shift[1], shift[2], 500, -0.02, 0.001);
  }
  for (int p = 0; p < points; ++p) {
    const int views = std::min(3 + p % 4, cameras);
    const auto first = static_cast<int>(static_cast<long long>(p) * (cameras - views + 1) / points);
    scene.points.emplace_back(Eigen::Vector3d(first + (views - cameras) / 2.0, 0, -10) + dice.normal<3>(1.3));
    for (int c = first; c < first + views; ++c) {
      const auto pixel = readers::Reprojection()(Eigen::Vector2d(0, 0), scene.cameras.data()[c], scene.points.back());
      scene.camera_of.push_back(c);
      scene.point_of.push_back(p);
      scene.pixels.emplace_back(Eigen::Vector2d(pixel[0], pixel[1]) + dice.normal<2>(noise));
    }
  }
  for (auto& camera : scene.cameras) camera.segment<3>(3) += dice.normal<3>(0.02);
  for (auto& point : scene.points) point += dice.normal<3>(0.1);
  return scene;
}

/// Rings of poses on a sphere, each tied to the pose before it and to the one on the ring below.
inline readers::SpatialGraph globe(int rings, double noise = 0.01) {
  Dice dice;
  readers::SpatialGraph graph;
  const auto shaken = [&](const Eigen::Vector3d& position, const Eigen::Quaterniond& turn, double deviation) {
    return readers::SpatialPose(position + dice.normal<3>(10 * deviation),
                                turn * residua::exp_rotation(dice.normal<3>(deviation)));
  };
  for (int k = 0; k < rings * rings; ++k) {
    const double tilt = std::numbers::pi * (k + rings) / (rings * (rings + 2));
    const Eigen::Quaterniond turn(Eigen::AngleAxisd(2 * std::numbers::pi * k / rings, Eigen::Vector3d::UnitZ()) *
                                  Eigen::AngleAxisd(tilt, Eigen::Vector3d::UnitY()));
    const Eigen::Vector3d position = turn * Eigen::Vector3d(0, 0, rings);
    graph.poses.emplace_back(position, turn);
    for (const int other : {k - 1, k - rings}) {
      if (other < 0) continue;
      const auto& [its_position, its_turn] = graph.poses.data()[other];
      graph.from.push_back(other);
      graph.to.push_back(k);
      graph.measurements.push_back(
          shaken(its_turn.inverse() * (position - its_position), its_turn.inverse() * turn, noise));
      graph.information.emplace_back(Eigen::Vector<double, 6>(100, 100, 100, 4e4, 4e4, 4e4).asDiagonal());
    }
  }
  for (auto& pose : graph.poses) pose = shaken(std::get<0>(pose), std::get<1>(pose), 0.1);
  graph.fixed = {0};
  return graph;
}

}  // namespace scenes
