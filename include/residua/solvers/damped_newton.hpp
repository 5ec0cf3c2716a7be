#pragma once

#include "residua/iteration/newton_ray.hpp"

namespace residua::RESIDUA_TARGET {

/// Newton's direction with Armijo's backtracking. A Hessian that is not positive definite is shifted until it is, and a
/// saddle is left along its negative curvature.
template <std::floating_point Scalar = double>
class DampedNewton : public detail::Solver<DampedNewton<Scalar>, Scalar> {
 public:
  DampedNewton() = default;
  explicit DampedNewton(const Armijo& search) : search_(search) {}

  static constexpr detail::Order order = detail::Order::newton;
  [[nodiscard]] Cause fault() const { return search_.fault(); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& walk) const {
    detail::NewtonRay<typename Model::Vec> path(false);
    return walk.descend(path, detail::ArmijoControl<Scalar>(search_, false));
  }

 private:
  Armijo search_;
};

}  // namespace residua::RESIDUA_TARGET
