#pragma once

// Pose graphs in the format of g2o.

#include <Eigen/Geometry>
#include <array>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include "readers/words.hpp"

namespace readers {

using PlanarPose = Eigen::Vector3d;  ///< x, y and the heading
using SpatialPose = std::tuple<Eigen::Vector3d, Eigen::Quaterniond>;

template <class Pose, int Dimension>
struct PoseGraph {
  std::vector<long long> ids;  ///< what the file calls each pose
  std::vector<Pose> poses;
  std::vector<int> fixed;  ///< the poses on FIX lines, or else the first

  std::vector<int> from;  ///< the first pose of each edge, as an index into `poses`
  std::vector<int> to;
  std::vector<Pose> measurements;
  std::vector<Eigen::Matrix<double, Dimension, Dimension>> information;
  std::vector<std::size_t> edge_lines;
};

using PlanarGraph = PoseGraph<PlanarPose, 3>;
using SpatialGraph = PoseGraph<SpatialPose, 6>;
using AnyGraph = std::variant<PlanarGraph, SpatialGraph>;

inline void read_pose(Words& words, PlanarPose& pose) {
  for (double& value : pose) value = words.number("a number of x y theta");
}

inline void read_pose(Words& words, SpatialPose& pose) {
  auto& [position, rotation] = pose;
  for (double& value : position) value = words.number("a number of x y z");
  for (double& value : rotation.coeffs()) value = words.number("a number of qx qy qz qw");
  if (!std::isnormal(rotation.squaredNorm())) words.fail("the quaternion cannot be scaled to length 1");
  rotation.normalize();
}

/// Collects the lines of one graph. An edge may come before its poses, so ids are looked up at the end.
class GraphBuilder {
 public:
  explicit GraphBuilder(Words& words) : words_(words) {}

  void read_line() {
    const std::string_view tag = words_.word();
    if (tag == "VERTEX_SE2") read_vertex(graph<PlanarGraph>());
    else if (tag == "EDGE_SE2") read_edge(graph<PlanarGraph>());
    else if (tag == "VERTEX_SE3:QUAT") read_vertex(graph<SpatialGraph>());
    else if (tag == "EDGE_SE3:QUAT") read_edge(graph<SpatialGraph>());
    else if (tag != "FIX")
      words_.fail("expected VERTEX_SE2, EDGE_SE2, VERTEX_SE3:QUAT, EDGE_SE3:QUAT or FIX, but found " + in_quotes(tag));
    while (tag == "FIX" && words_.line_has_more()) fixed_.push_back(mention());
  }

  Reading<AnyGraph> finish() {
    if (ends_[0].empty()) words_.fail("the file ends without an edge");
    std::visit(
        [&](auto& whole) {
          whole.from = places_of(ends_[0]);
          whole.to = places_of(ends_[1]);
          whole.fixed = fixed_.empty() ? std::vector{0} : places_of(fixed_);
        },
        graph_);
    if (!words_.error.empty()) return {{}, words_.error};
    return {std::move(graph_)};
  }

 private:
  /// A pose's id, and the line that refers to it.
  struct Mention {
    long long id;
    std::size_t line;
  };

  Mention mention() { return {words_.number<long long>("a pose's id"), words_.line_index()}; }

  template <class Graph>
  Graph& graph() {
    if (std::holds_alternative<Graph>(graph_)) return std::get<Graph>(graph_);
    if (!places_.empty() || !ends_[0].empty()) words_.fail("the file mixes 2-D and 3-D poses");
    return graph_.emplace<Graph>();
  }

  template <class Graph>
  void read_vertex(Graph& whole) {
    const long long id = whole.ids.emplace_back(mention().id);
    if (!places_.emplace(id, static_cast<int>(whole.poses.size())).second)
      words_.fail("pose " + std::to_string(id) + " is given twice");
    read_pose(words_, whole.poses.emplace_back());
  }

  template <class Graph>
  void read_edge(Graph& whole) {
    for (auto& ends : ends_) ends.push_back(mention());
    if (ends_[0].back().id == ends_[1].back().id) words_.fail("the edge joins a pose to itself");
    read_pose(words_, whole.measurements.emplace_back());
    auto& matrix = whole.information.emplace_back();
    for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
      for (Eigen::Index j = i; j < matrix.cols(); ++j)
        matrix(i, j) = matrix(j, i) = words_.number("an entry of the information matrix");
    }
    whole.edge_lines.push_back(words_.line_index());
  }

  std::vector<int> places_of(const std::vector<Mention>& mentions) {
    std::vector<int> places;
    for (const auto& [id, line] : mentions) {
      const auto found = places_.find(id);
      if (found != places_.end()) places.push_back(found->second);
      else if (words_.error.empty()) words_.error = at_line(line, "pose " + std::to_string(id) + " has no VERTEX line");
    }
    return places;
  }

  Words& words_;
  AnyGraph graph_;
  std::unordered_map<long long, int> places_;
  std::array<std::vector<Mention>, 2> ends_;
  std::vector<Mention> fixed_;
};

inline Reading<AnyGraph> parse_g2o(std::istream& text) {
  Words words(text);
  GraphBuilder builder(words);
  while (words.next_line()) builder.read_line();
  return builder.finish();
}

inline Reading<AnyGraph> read_g2o(const std::string& path) { return read_file(path, parse_g2o); }

}  // namespace readers
