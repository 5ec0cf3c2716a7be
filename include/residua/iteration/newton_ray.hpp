#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/controls.hpp"
#include "residua/iteration/solver.hpp"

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
  std::optional<Status> descend(SolveLoop<Model>& walk) const {
    NewtonRay<typename Model::Vec> path(true);
    return walk.descend(path, FixedControl<Scalar>(1));
  }
};

}  // namespace detail

}  // namespace residua::RESIDUA_TARGET
