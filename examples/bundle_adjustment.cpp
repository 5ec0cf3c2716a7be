// Refines the cameras and points of a BAL file. Nothing is held, so the scene is free to move, turn and scale.
// Try: bundle_adjustment DATA/bal/problem-21-11315-pre.txt

#include <iostream>
#include <residua/sparse.hpp>
#include <vector>

#include "readers/bal.hpp"
#include "readers/graph_command.hpp"
#include "readers/graph_models.hpp"

namespace {

/// A point cloud for MeshLab or CloudCompare: the points in white, and the centres of the cameras in green.
void write_ply(std::ostream& out, const std::vector<readers::Camera>& cameras,
               const std::vector<Eigen::Vector3d>& points) {
  out << "ply\nformat ascii 1.0\nelement vertex " << cameras.size() + points.size() << '\n';
  for (const char* axis : {"x", "y", "z"}) out << "property double " << axis << '\n';
  for (const char* colour : {"red", "green", "blue"}) out << "property uchar " << colour << '\n';
  out << "end_header\n";
  const auto write = [&](const Eigen::Vector3d& p, const char* colour) {
    out << p.x() << ' ' << p.y() << ' ' << p.z() << ' ' << colour << '\n';
  };
  for (const auto& camera : cameras) write(residua::rotate(-camera.head<3>(), -camera.segment<3>(3)), "0 255 0");
  for (const auto& point : points) write(point, "255 255 255");
}

}  // namespace

int main(int count, char** arguments) {
  auto command = readers::GraphCommand::parse(count, arguments, "CLOUD.ply");
  if (!command) return 1;
  const auto file = readers::read_bal(command->input);
  if (!file) {
    std::cerr << file.error << '\n';
    return 1;
  }
  const readers::Scene& scene = file.contents;

  command->start_clock();
  residua::SparseProblem problem;
  const auto cameras = problem.add_blocks(scene.cameras);
  const auto points = problem.add_blocks(scene.points);
  problem.add_residuals(readers::Reprojection(), scene.pixels, cameras[scene.camera_of], points[scene.point_of]);
  const auto fit = problem.solve(command->threads, residua::PrintProgress(std::cout));

  return command->finish(fit, [&](std::ostream& out) { write_ply(out, fit[cameras], fit[points]); });
}
