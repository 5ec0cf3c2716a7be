#pragma once

#include <optional>

#include "residua/iteration/level_directions.hpp"
#include "residua/iteration/line_search.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Newton's method, for an objective or for least squares. At each point it solves
///
///     H d = -g
///
/// with the full Hessian, which for least squares is J'J + sum of r[i] H(r[i]), and takes the full step x <- x + d. It
/// may diverge or find a saddle, and then says so.
///
///     const auto result = residua::Newton{}.solve(residua::objective(f), start);
template <std::floating_point Scalar = double>
class Newton : public detail::Solver<Newton<Scalar>, Scalar> {
 public:
  Newton() = default;

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr detail::Order order = detail::Order::newton;
  [[nodiscard]] bool is_damped() const { return false; }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& loop) const {
    return loop.descend(detail::Ray(loop.model, &direction<Model>), detail::FixedControl<Scalar>(1));
  }

 private:
  template <class Model>
  static typename Model::Vec direction(Model& model) {
    auto& newton = *model.newton;
    if (newton.shift == 0) return newton.feasible_step(model.x, model.box);
    // H is not positive definite, so Cholesky's method has solved only a shifted system. QR solves the true one.
    detail::Subproblem<Scalar, Model::Vec::SizeAtCompileTime> equations(model.x.size());
    equations.quadratic = newton.quadratic.newton_equations(newton.held);
    equations.held = newton.held;
    equations.solve_gauss_newton(detail::rank_tolerance<Scalar>(1, model.x.size()));
    return detail::without_level_directions(model, equations.step);
  }
};

}  // namespace residua::RESIDUA_TARGET
