#pragma once

#include <ostream>
#include <string>

#include "residua/geometry/coordinate.hpp"
#include "residua/statistics/report.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The result of a solve from a start on a manifold: a Fit or a Result whose `parameters` are such a point. Everything
/// else about parameter j, including its error and covariance, refers to entry j of a step from that point.
template <class Outcome, OnManifold Point>
struct AtPoint : Outcome {
  Point parameters;  ///< hides the base's vector, which has zero for each angle
};

/// Prints the usual report, and then the stored numbers of the point. The report shows each angle as zero, since angles
/// are measured from the point.
template <class Outcome, class Point>
std::ostream& operator<<(std::ostream& out, const AtPoint<Outcome, Point>& result) {
  out << static_cast<const Outcome&>(result);
  if (result.status == Status::invalid_input) return out;
  bool has_angles = false;
  for (int j = 0; j < Manifold<Point>::dimension; ++j)
    has_angles |= detail::coordinate_of(result.parameters, j).is_angle;
  constexpr int digits = 7;
  std::string line = has_angles ? "angles are measured from the point" : "the point is";
  for (const auto number : detail::numbers_of(result.parameters)) line += ' ' + detail::to_text(number, digits);
  line += '\n';
  return out.write(line.data(), std::ssize(line));
}

}  // namespace residua
