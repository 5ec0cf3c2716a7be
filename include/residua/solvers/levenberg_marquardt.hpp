#pragma once

#include "residua/iteration/damped_curve.hpp"
#include "residua/iteration/trust_region_solver.hpp"

namespace residua::RESIDUA_TARGET {

/// The Levenberg-Marquardt method for least squares, and the solver to try first. At each point it solves
///
///     (J'J + lambda D'D) d = -J'r
///
/// with the least lambda >= 0 that keeps the step within a trust region |D d| <= radius.
///
///     const auto fit = residua::LevenbergMarquardt{}.solve(residuals, start);
template <std::floating_point Scalar = double>
class LevenbergMarquardt : public detail::TrustRegionSolver<LevenbergMarquardt<Scalar>, Scalar, detail::DampedCurve> {
 public:
  LevenbergMarquardt() = default;
  /// Chooses D.
  explicit LevenbergMarquardt(Damping damping) : LevenbergMarquardt::TrustRegionSolver(damping) {}

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr bool has_small_fit = true;
  [[nodiscard]] bool uses_small_fit() const { return this->damping() == Damping::scaled; }
};

}  // namespace residua::RESIDUA_TARGET
