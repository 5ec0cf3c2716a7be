#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/free_directions.hpp"
#include "residua/problem/problem.hpp"

namespace residua::detail {

/// Takes out of Newton's direction its part along the *level* directions, in which a singular Hessian has no curvature
/// and the cost has no slope. That part is arbitrary, and would only carry the solve along a valley of equal minima.
template <class Model, class Vec>
RESIDUA_OUTLINE Vec without_level_directions(const Model& model, const Vec& direction) {
  using Scalar = typename Model::Scalar;
  const auto& newton = *model.newton;
  if (newton.shift == 0) return direction;  // The Hessian is positive definite.
  const Scalar error =
      std::max(rank_tolerance<Scalar>(1, model.x.size()), derivative_error_margin * model.hessian_error);
  // A shift beyond the root of that error means negative curvature, and not a level direction.
  if (newton.shift > std::sqrt(error)) return direction;
  const FreeDirections level(newton.quadratic.newton_equations(newton.held), newton.held, error);
  const Vec shortest = level.shortest(direction, model.x, model.box);
  // If those directions are really level, the slope keeps at least half the digits that the Hessian has.
  const Scalar slope = newton.descent.dot(direction);
  return std::abs(newton.descent.dot(shortest) - slope) <= std::sqrt(error) * std::abs(slope) ? shortest : direction;
}

}  // namespace residua::detail
