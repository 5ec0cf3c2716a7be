#pragma once

// A solver sees a point on a manifold as a vector with an entry for each entry of a step. It judges rounding and the
// size of a step relative to that vector, so each entry needs a starting value whose magnitude suits its unit.

#include <algorithm>
#include <cmath>

#include "residua/geometry/manifolds.hpp"

namespace residua::detail {

/// The starting value of one entry of that vector.
template <class Scalar>
struct Coordinate {
  Scalar value = 0;
  bool is_angle = false;  ///< an angle has no origin, so its value is only a scale, and means nothing to the caller
};

/// Finds coordinate j of a point. A Manifold does not say which entries are angles, so this looks at the path n(s) that
/// the stored numbers take under a step s in entry j alone, by central differences.
///
/// If the path is straight, the value is the position along it, n.n' / |n'|^2, which for a plain parameter is that
/// parameter. If it is curved, the entry is an angle, and the value is four times the step |n'| / |n''| that turns the
/// path by a radian. That is more than half a turn, so no rotation from the start brings the entry near zero.
template <OnManifold Point, class M = Manifold<Point>, class Scalar = typename M::Scalar>
Coordinate<Scalar> coordinate_of(const Point& point, int j) {
  const auto here = numbers_of(point);
  const auto numbers_after = [&](Scalar length) {
    return numbers_of<Point>(
        M::template retract<Scalar>(point, (length * Vector<Scalar, M::dimension>::Unit(j)).eval()));
  };
  constexpr Scalar trial_step = 0.25;  // its second difference is far above rounding, and as an angle it is still short
  constexpr Scalar rounding_per_number = 8 * epsilon<Scalar>;  // a retraction takes several operations that round
  Scalar step = trial_step;
  auto ahead = numbers_after(step);
  if (ahead == here) {  // the step was lost in rounding
    for (const Scalar number : here) step = std::max(step, std::abs(number));
    ahead = numbers_after(step);
  }
  const auto behind = numbers_after(-step);

  Scalar squared_speed = 0, second_difference = 0, point_dot_slope = 0, rounding = 0, last_moved = 0;
  int moved = 0;
  for (std::size_t k = 0; k < here.size(); ++k) {
    if (ahead[k] == behind[k] && ahead[k] == here[k]) continue;
    const Scalar slope = (ahead[k] - behind[k]) / (2 * step);
    squared_speed += slope * slope;
    point_dot_slope += slope * here[k];
    second_difference = std::max(second_difference, std::abs((ahead[k] - here[k]) + (behind[k] - here[k])));
    rounding += rounding_per_number * (std::abs(ahead[k]) + std::abs(behind[k]));
    last_moved = here[k];
    ++moved;
  }
  if (!(squared_speed > 0 && std::isfinite(squared_speed))) return {};
  if (second_difference > rounding) return {4 * std::sqrt(squared_speed) * step * step / second_difference, true};
  // A plain parameter is returned exactly, without the rounding of the differences.
  const bool is_plain = moved == 1 && std::abs(std::sqrt(squared_speed) - 1) * step <= rounding;
  return {is_plain ? last_moved : point_dot_slope / squared_speed, false};
}

}  // namespace residua::detail
