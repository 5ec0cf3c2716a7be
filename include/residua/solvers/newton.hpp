#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/solvers/controls.hpp"
#include "residua/solvers/solver.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The ray along the undamped step of a model.
template <class Vec>
class NewtonRay {
  using Scalar = typename Vec::Scalar;

 public:
  /// Where the Hessian is not positive definite, the ray leads to the stationary point if `is_exact`, and else
  /// downhill.
  explicit NewtonRay(bool is_exact) : is_exact_(is_exact) {}

  template <class Model>
  Scalar prepare(Model& model) {
    auto& curved = model.order == Order::newton ? *model.second : model.first;
    if (is_exact_ && curved.shift > 0) {
      Subproblem<Scalar, Vec::SizeAtCompileTime> equations(model.x.size());
      equations.quadratic = curved.quadratic.stationarity(curved.held);
      equations.held = curved.held;
      equations.settle_squares(rank_tolerance<Scalar>(1, model.x.size()));
      direction_ = equations.step;
    } else {
      direction_ = curved.feasible_step(model.x, model.box);
    }
    if (model.order == Order::newton && curved.shift > 0) shorten(model);
    return 1;
  }

  template <class Model>
  Vec step(const Model& /*model*/, Scalar size) const {
    return size * direction_;
  }

 private:
  /// Takes out of the direction what a singular Hessian ignores, unless the cost slopes that way.
  template <class Model>
  RESIDUA_OUTLINE void shorten(const Model& model) {
    const auto& newton = *model.second;
    const Scalar error = std::max(rank_tolerance<Scalar>(1, model.x.size()), 4 * model.hessian_error);
    // A shift beyond the root of that error means negative curvature, and not a level direction.
    if (newton.shift > std::sqrt(error)) return;
    const FreeDirections level(newton.quadratic.stationarity(newton.held), newton.held, error);
    const Vec shortest = level.shortest(direction_, model.x, model.box);
    // Along a direction that is really level, the slope keeps at least half the digits that the Hessian has.
    const Scalar slope = newton.descent.dot(direction_);
    if (std::abs(newton.descent.dot(shortest) - slope) <= std::sqrt(error) * std::abs(slope)) direction_ = shortest;
  }

  bool is_exact_;
  Vec direction_;
};

/// A method that takes the whole undamped step every time.
template <class Method, class Scalar>
struct FullSteps : Solver<Method, Scalar> {
  [[nodiscard]] bool is_damped() const { return false; }

  template <class Model>
  std::optional<Status> descend(Walk<Model>& walk) const {
    NewtonRay<typename Model::Vec> path(true);
    return walk.descend(path, FixedControl<Scalar>(1));
  }
};

}  // namespace detail

/// Solves J'J d = -J'r and takes the full step. It may diverge, and then says so.
template <std::floating_point Scalar = double>
class GaussNewton : public detail::FullSteps<GaussNewton<Scalar>, Scalar> {
 public:
  GaussNewton() = default;
  static constexpr detail::Order order = detail::Order::gauss_newton;
};

/// Solves H d = -g with the full Hessian and takes the full step. It may diverge or find a saddle, and then says so.
template <std::floating_point Scalar = double>
class Newton : public detail::FullSteps<Newton<Scalar>, Scalar> {
 public:
  Newton() = default;
  static constexpr detail::Order order = detail::Order::newton;
};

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
  std::optional<Status> descend(detail::Walk<Model>& walk) const {
    detail::NewtonRay<typename Model::Vec> path(false);
    return walk.descend(path, detail::ArmijoControl<Scalar>(search_, false));
  }

 private:
  Armijo search_;
};

}  // namespace residua::RESIDUA_TARGET
