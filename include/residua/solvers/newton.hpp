#pragma once

#include "residua/iteration/newton_ray.hpp"

namespace residua::RESIDUA_TARGET {

/// Solves H d = -g with the full Hessian and takes the full step. It may diverge or find a saddle, and then says so.
template <std::floating_point Scalar = double>
class Newton : public detail::FullSteps<Newton<Scalar>, Scalar> {
 public:
  Newton() = default;
  static constexpr detail::Order order = detail::Order::newton;
};

}  // namespace residua::RESIDUA_TARGET
