#pragma once

#include <optional>

#include "residua/iteration/level_directions.hpp"
#include "residua/iteration/line_search.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Newton's method with Armijo's backtracking, for an objective or for least squares. At each point it solves
///
///     H d = -g
///
/// and moves by delta^m d, for the least m >= 0 with f(x + delta^m d) <= f(x) + sigma delta^m g'd. The diagonal of a
/// Hessian that is not positive definite is raised until it is, and a saddle is left along its negative curvature.
///
///     const auto result = residua::DampedNewton{}.solve(residua::objective(f), start);
template <std::floating_point Scalar = double>
class DampedNewton : public detail::Solver<DampedNewton<Scalar>, Scalar> {
 public:
  DampedNewton() = default;
  /// Takes delta, sigma and the first size, which is otherwise 1, from `search`.
  explicit DampedNewton(const Armijo& search) : search_(search) {}

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr detail::Order order = detail::Order::newton;
  [[nodiscard]] Cause fault() const { return search_.fault(); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& loop) const {
    // Subproblem::solve_newton has solved H d = -g already, with the diagonal raised if need be.
    const auto direction = [](Model& model) {
      return detail::without_level_directions(model, model.newton->feasible_step(model.x, model.box));
    };
    return loop.descend(detail::Ray(loop.model, direction), detail::ArmijoControl<Scalar>(search_));
  }

 private:
  Armijo search_;
};

}  // namespace residua::RESIDUA_TARGET
