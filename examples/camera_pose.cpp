// Refines a camera's pose from matches between known points and their pixels, of which one in five is wrong.

#include <iostream>
#include <random>
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto project = [](const auto& point, const auto& pose) {
    constexpr double focal_length = 800;
    const auto seen = (pose * point).eval();
    return (seen.template head<2>() * (focal_length / seen.z())).eval();
  };

  const Eigen::Isometry3d truth =
      Eigen::Translation3d(0.3, -0.2, 6) * residua::exp_rotation(Eigen::Vector3d{0.4, -1.1, 0.2});
  std::mt19937 random(1);
  std::uniform_real_distribution<double> anywhere(-2, 2);
  std::normal_distribution<double> noise(0, 0.5);
  std::vector<Eigen::Vector3d> points;
  std::vector<Eigen::Vector2d> pixels;
  for (int i = 0; i < 500; ++i) {
    points.push_back({anywhere(random), anywhere(random), anywhere(random)});
    pixels.emplace_back(project(points.back(), truth) + Eigen::Vector2d{noise(random), noise(random)});
    if (i % 5 == 0) pixels.back() = 150 * Eigen::Vector2d{anywhere(random), anywhere(random)};
  }

  const auto reprojection = [&](const auto& point, const auto& pixel, const auto& pose) {
    return (project(point, pose) - pixel).eval();
  };
  const Eigen::Isometry3d start = Eigen::Translation3d(0, 0, 5) * residua::exp_rotation(Eigen::Vector3d{0.2, -0.8, 0});
  const auto fit = residua::vector_fit(reprojection, std::tie(points, pixels), start, residua::Sigma{0.5},
                                       residua::Cauchy{3}, residua::Names{"x", "y", "z", "pitch", "yaw", "roll"});
  std::cout << fit;

  const auto plain = residua::vector_fit(reprojection, std::tie(points, pixels), start);
  const auto print_miss = [&](const char* name, const Eigen::Isometry3d& pose) {
    const Eigen::Quaterniond turn(truth.linear().transpose() * pose.linear());
    std::cout << name << ", the pose is off by " << (pose.translation() - truth.translation()).norm() << " and by "
              << residua::log_rotation(turn).norm() << " radians\n";
  };
  print_miss("with the loss", fit.parameters);
  print_miss("without it", plain.parameters);
  return fit.converged() ? 0 : 1;
}
