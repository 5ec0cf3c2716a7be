// Finds the poses that agree best with the relative measurements in a g2o file, in 2-D or 3-D.
// Try: pose_graph DATA/g2o/intel.g2o

#include <iostream>
#include <residua/sparse.hpp>
#include <variant>

#include "readers/g2o.hpp"
#include "readers/graph_command.hpp"
#include "readers/graph_models.hpp"

namespace {

const Eigen::IOFormat in_a_row(Eigen::StreamPrecision, Eigen::DontAlignCols, " ", " ");

void write_vertex(std::ostream& out, long long id, const readers::PlanarPose& pose) {
  out << "VERTEX_SE2 " << id << ' ' << pose.x() << ' ' << pose.y() << ' ' << residua::wrap_angle(pose.z()) << '\n';
}

void write_vertex(std::ostream& out, long long id, const readers::SpatialPose& pose) {
  const auto& [position, rotation] = pose;
  out << "VERTEX_SE3:QUAT " << id << ' ' << position.format(in_a_row) << ' ' << rotation.coeffs().format(in_a_row)
      << '\n';
}

template <class Graph>
int optimise(const Graph& graph, readers::GraphCommand& command) {
  command.start_clock();
  residua::SparseProblem problem;
  const auto poses = problem.add_blocks(graph.poses);
  problem.hold(poses[graph.fixed]);
  problem.add_residuals(readers::PoseError(), graph.measurements, poses[graph.from], poses[graph.to],
                        residua::InformationEach{graph.information});
  const auto fit = problem.solve(command.threads, residua::PrintProgress(std::cout));

  if (fit.status == residua::Status::invalid_input && fit.bad_index() >= 0)
    command.input += ": line " + std::to_string(graph.edge_lines.at(static_cast<std::size_t>(fit.bad_index())) + 1);
  // For gnuplot: plot "POSES.g2o" using 3:4 with lines, or splot with 3:4:5.
  return command.finish(fit, [&](std::ostream& out) {
    const auto solved = fit[poses];
    for (std::size_t k = 0; k < solved.size(); ++k) write_vertex(out, graph.ids[k], solved[k]);
  });
}

}  // namespace

int main(int count, char** arguments) {
  auto command = readers::GraphCommand::parse(count, arguments, "POSES.g2o");
  if (!command) return 1;
  const auto file = readers::read_g2o(command->input);
  if (!file) {
    std::cerr << file.error << '\n';
    return 1;
  }
  return std::visit([&](const auto& graph) { return optimise(graph, *command); }, file.contents);
}
