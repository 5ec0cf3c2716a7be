#pragma once

#include <optional>

#include "residua/iteration/line_search.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {

/// The Gauss-Newton method for least squares. At each point it solves
///
///     J'J d = -J'r
///
/// and takes the full step x <- x + d. From a poor start it may diverge, and then says so.
///
///     const auto fit = residua::GaussNewton{}.solve(residuals, start);
template <std::floating_point Scalar = double>
class GaussNewton : public detail::Solver<GaussNewton<Scalar>, Scalar> {
 public:
  GaussNewton() = default;

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr detail::Order order = detail::Order::gauss_newton;
  [[nodiscard]] bool is_damped() const { return false; }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& loop) const {
    // Subproblem::solve_gauss_newton has solved J'J d = -J'r already, since convergence is judged on that step.
    const auto direction = [](Model& model) { return model.gauss_newton.feasible_step(model.x, model.box); };
    return loop.descend(detail::Ray(loop.model, direction), detail::FixedControl<Scalar>(1));
  }
};

}  // namespace residua::RESIDUA_TARGET
