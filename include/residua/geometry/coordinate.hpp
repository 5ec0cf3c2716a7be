#pragma once

#include <algorithm>
#include <cmath>

#include "residua/geometry/manifolds.hpp"

namespace residua::detail {

/// An entry of the vector that stands for a point in a solver. A solver judges rounding and the size of a step against
/// that vector, so each entry needs a magnitude that suits its unit.
template <class Scalar>
struct Coordinate {
  Scalar value = 0;
  bool is_angle = false;  ///< it has no origin, so its value means nothing to the caller
};

/// Tells the coordinate from the path n(s) that the point's numbers take under a step s in entry j alone.
///
/// Where that is a line, the value is the place on it, n.n' / |n'|^2, which for a plain parameter is the parameter.
/// Where it bends, the value is four times the step |n'| / |n''| that bends it by a radian: more than half a turn, so
/// that the way to any rotation leaves the entry well away from zero.
template <OnManifold Point, class M = Manifold<Point>, class Scalar = typename M::Scalar>
Coordinate<Scalar> coordinate_of(const Point& point, int j) {
  const auto here = numbers_of(point);
  const auto numbers_after = [&](Scalar length) {
    return numbers_of<Point>(
        M::template retract<Scalar>(point, (length * Vector<Scalar, M::dimension>::Unit(j)).eval()));
  };
  Scalar step = 0.25;
  auto ahead = numbers_after(step);
  if (ahead == here) {  // the step was lost in rounding
    for (const Scalar number : here) step = std::max(step, std::abs(number));
    ahead = numbers_after(step);
  }
  const auto behind = numbers_after(-step);

  Scalar speed = 0, bend = 0, along = 0, rounding = 0, last_moved = 0;
  int moved = 0;
  for (std::size_t k = 0; k < here.size(); ++k) {
    if (ahead[k] == behind[k] && ahead[k] == here[k]) continue;
    const Scalar slope = (ahead[k] - behind[k]) / (2 * step);
    speed += slope * slope;
    along += slope * here[k];
    bend = std::max(bend, std::abs((ahead[k] - here[k]) + (behind[k] - here[k])));
    rounding += 8 * epsilon<Scalar> * (std::abs(ahead[k]) + std::abs(behind[k]));
    last_moved = here[k];
    ++moved;
  }
  if (!(speed > 0 && std::isfinite(speed))) return {};
  if (bend > rounding) return {4 * std::sqrt(speed) * step * step / bend, true};
  const bool is_plain = moved == 1 && std::abs(std::sqrt(speed) - 1) * step <= rounding;
  return {is_plain ? last_moved : along / speed, false};
}

}  // namespace residua::detail
