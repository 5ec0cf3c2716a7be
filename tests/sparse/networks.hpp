#pragma once

#include <Eigen/Cholesky>
#include <residua/sparse.hpp>
#include <vector>

#include "sparse/scenes.hpp"
#include "support/catch.hpp"

namespace networks {

using Eigen::MatrixXd, Eigen::Vector2d, Eigen::VectorXd;
using residua::Index;

/// The measured step from one point to another. It is linear, so dense algebra gives every expected value.
struct Step {
  template <class T>
  Eigen::Vector<T, 2> operator()(const Eigen::Vector<T, 2>& z, const Eigen::Vector<T, 2>& a,
                                 const Eigen::Vector<T, 2>& b) const {
    return b - a - z;
  }
};

/// Points in a plane, with random measured steps between them.
struct Network {
  /// A chain through the points, and as many random links again.
  explicit Network(int count) : start(static_cast<std::size_t>(count), Vector2d(0, 0)) {
    for (int k = 1; k < count; ++k) {
      link(k - 1, k);
      link(k, static_cast<int>(dice.engine() % static_cast<unsigned>(k)));
    }
  }

  void link(int a, int b) {
    from.push_back(a);
    to.push_back(b);
    steps.push_back(dice.normal<2>(1));
  }

  template <class... Options>
  residua::Blocks<Vector2d> add_to(residua::SparseProblem<>& problem, const Options&... options) const {
    const auto points = problem.add_blocks(start);
    problem.add_residuals(Step(), steps, points[from], points[to], options...);
    return points;
  }

  /// The solution and its covariance, without the first point, which is at zero.
  template <class InformationOf>
  std::pair<VectorXd, MatrixXd> reference(InformationOf information_of) const {
    const Index size = 2 * std::ssize(start) - 2;
    MatrixXd normal = MatrixXd::Zero(size, size);
    VectorXd right = VectorXd::Zero(size);
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const Eigen::Matrix2d information = information_of(k);
      const std::array ends{std::pair(from[k], -1.0), std::pair(to[k], 1.0)};
      for (const auto& [a, sign] : ends) {
        if (a > 0) right.segment<2>(2 * a - 2) += sign * information * steps[k];
        for (const auto& [b, other] : ends) {
          if (a > 0 && b > 0) normal.block<2, 2>(2 * a - 2, 2 * b - 2) += sign * other * information;
        }
      }
    }
    const MatrixXd covariance = normal.llt().solve(MatrixXd::Identity(size, size));
    return {covariance * right, covariance};
  }

  scenes::Dice dice;
  std::vector<Vector2d> start;
  std::vector<int> from;
  std::vector<int> to;
  std::vector<Vector2d> steps;
};

inline Eigen::Matrix2d unit_information(std::size_t /*residual*/) { return Eigen::Matrix2d::Identity(); }

inline double distance(const MatrixXd& found, const MatrixXd& expected) {
  return (found - expected).norm() / expected.norm();
}

/// The bundle adjustment of a scene, with the handles of its blocks.
struct Adjustment {
  explicit Adjustment(const readers::Scene& scene)
      : cameras(problem.add_blocks(scene.cameras)), points(problem.add_blocks(scene.points)) {
    problem.add_residuals(readers::Reprojection(), scene.pixels, cameras[scene.camera_of], points[scene.point_of],
                          residua::Sigma{1});
  }

  residua::SparseProblem<> problem;
  residua::Blocks<readers::Camera> cameras;
  residua::Blocks<Eigen::Vector3d> points;
};

}  // namespace networks
