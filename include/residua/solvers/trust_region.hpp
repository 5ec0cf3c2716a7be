#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/solvers/controls.hpp"
#include "residua/solvers/solver.hpp"

namespace residua {

/// The diagonal D that gives a trust region |D d| <= radius its shape.
enum class Damping {
  scaled,    ///< sqrt(diag J'J) at its largest so far, with which the units of the parameters do not matter
  identity,  ///< D = I
};

namespace detail {

/// The shape of a trust region, for the paths inside one.
template <class Vec>
class TrustRegion {
  using Scalar = typename Vec::Scalar;

 public:
  TrustRegion(Damping damping, Index size)
      : diagonal(Vec::Constant(size, damping == Damping::identity ? 1 : 0)), damping_(damping) {}

  Vec diagonal;
  Vec full_step;  ///< the Gauss-Newton step, inside the box
  Scalar full_length = 0;

  [[nodiscard]] Scalar length(const Vec& step) const { return scaled_norm(diagonal, step); }

  /// Returns a first radius: a hundred times the start, or the full step where the start has no size.
  template <class Model>
  Scalar prepare(Model& model) {
    if (damping_ == Damping::scaled) diagonal = diagonal.cwiseMax(model.first.quadratic.scale);
    full_step = model.first.feasible_step(model.x, model.box);
    full_length = length(full_step);
    const Scalar size = 100 * length(model.x);
    return size > 0 ? size : full_length;
  }

  /// The direction of steepest descent as the region measures it, with length one. Returns the slope along it, |D^-1
  /// g|.
  template <class Model>
  Scalar steepest(const Model& model, Vec& direction) const {
    direction = model.first.descent;
    for (Index j = 0; j < direction.size(); ++j) direction[j] = direction[j] == 0 ? 0 : direction[j] / diagonal[j];
    const Scalar slope = norm(direction);
    for (Index j = 0; j < direction.size(); ++j)
      direction[j] = direction[j] == 0 ? 0 : direction[j] / slope / diagonal[j];
    return slope;
  }

 private:
  Damping damping_;
};

/// A method that walks a `Path` inside a trust region.
template <class Method, class Scalar, template <class> class Path>
class TrustRegionSolver : public Solver<Method, Scalar> {
 public:
  TrustRegionSolver() = default;
  explicit TrustRegionSolver(Damping damping) : damping_(damping) {}

  static constexpr Order order = Order::gauss_newton;

  template <class Model>
  std::optional<Status> descend(Walk<Model>& walk) const {
    Path<typename Model::Vec> path(damping_, walk.model.x.size());
    return walk.descend(path, TrustControl<Scalar, TrustRegion<typename Model::Vec>>(path));
  }

 private:
  Damping damping_ = Damping::scaled;
};

}  // namespace detail
}  // namespace residua
