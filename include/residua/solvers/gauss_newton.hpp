#pragma once

#include "residua/iteration/newton_ray.hpp"

namespace residua::RESIDUA_TARGET {

/// Solves J'J d = -J'r and takes the full step. It may diverge, and then says so.
template <std::floating_point Scalar = double>
class GaussNewton : public detail::FullSteps<GaussNewton<Scalar>, Scalar> {
 public:
  GaussNewton() = default;
  static constexpr detail::Order order = detail::Order::gauss_newton;
};

}  // namespace residua::RESIDUA_TARGET
