#pragma once

// The format of Bundle Adjustment in the Large.

#include <Eigen/Core>
#include <string>
#include <vector>

#include "readers/words.hpp"

namespace readers {

/// A rotation vector, a translation, the focal length and two coefficients of radial distortion.
using Camera = Eigen::Matrix<double, 9, 1>;

struct Scene {
  std::vector<Camera> cameras;
  std::vector<Eigen::Vector3d> points;
  std::vector<int> camera_of;  ///< the camera of each observation
  std::vector<int> point_of;
  std::vector<Eigen::Vector2d> pixels;
};

/// Reads `cameras points observations`, a line `camera point u v` for each observation, and then the numbers of the
/// cameras and of the points, however they are spread over lines.
inline Reading<Scene> parse_bal(std::istream& text) {
  Words words(text);
  words.next_line();
  const int cameras = words.number<int>("the number of cameras");
  const int points = words.number<int>("the number of points");
  const int observations = words.number<int>("the number of observations");
  if (cameras < 1 || points < 1 || observations < 1) words.fail("each of the three counts must be at least 1");
  // A number takes at least a digit and a blank. The slack lets a truncated file be refused where it ends instead.
  const double least_bytes = 2 * (9.0 * cameras + 3.0 * points + 4.0 * observations);
  constexpr double slack_bytes = 1e6, slack_factor = 16;
  if (least_bytes > slack_bytes + slack_factor * static_cast<double>(words.bytes_left()))
    words.fail("the counts are far too large for a file of this size");

  const auto index = [&](const char* what, int count) {
    const int value = words.number<int>(what);
    if (value < 0 || value >= count)
      words.fail(std::to_string(value) + " is not " + what + ", which is from 0 to " + std::to_string(count - 1));
    return value;
  };
  Scene scene;
  for (int k = 0; k < observations && words.error.empty(); ++k) {
    words.next_line();
    scene.camera_of.push_back(index("a camera's index", cameras));
    scene.point_of.push_back(index("a point's index", points));
    for (double& coordinate : scene.pixels.emplace_back()) coordinate = words.number("a pixel coordinate");
  }
  words.next_line();
  const auto read_blocks = [&](auto& blocks, int count, const char* what) {
    for (int k = 0; k < count && words.error.empty(); ++k) {
      for (double& value : blocks.emplace_back()) {
        if (!words.line_has_more()) words.next_line();
        value = words.number(what);
      }
    }
  };
  read_blocks(scene.cameras, cameras, "a camera's parameter");
  read_blocks(scene.points, points, "a point's coordinate");
  if (words.next_line()) words.fail("the file holds more than its first line says");
  if (!words.error.empty()) return {{}, words.error};
  return {std::move(scene)};
}

inline Reading<Scene> read_bal(const std::string& path) { return read_file(path, parse_bal); }

}  // namespace readers
