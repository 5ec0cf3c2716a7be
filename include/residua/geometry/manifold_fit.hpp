#pragma once

#include <ostream>
#include <string>

#include "residua/geometry/coordinate.hpp"
#include "residua/statistics/report.hpp"

namespace residua {  // the same in every build

/// A Fit or a Result whose `parameters` are a point on a manifold. All else that is said of parameter j, its error and
/// covariance included, is about entry j of a step from that point.
template <class Outcome, OnManifold Point>
struct AtPoint : Outcome {
  Point parameters;
};

/// Prints the report, in which an angle is zero since it is measured from the point, and then the point's numbers.
template <class Outcome, class Point>
std::ostream& operator<<(std::ostream& out, const AtPoint<Outcome, Point>& result) {
  out << static_cast<const Outcome&>(result);
  if (result.status == Status::invalid_input) return out;
  bool has_angles = false;
  for (int j = 0; j < Manifold<Point>::dimension; ++j)
    has_angles |= detail::coordinate_of(result.parameters, j).is_angle;
  std::string line = has_angles ? "angles are measured from the point" : "the point is";
  for (const auto number : detail::numbers_of(result.parameters)) line += ' ' + detail::to_text(number, 7);
  line += '\n';
  return out.write(line.data(), std::ssize(line));
}

}  // namespace residua
