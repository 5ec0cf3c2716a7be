#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/controls.hpp"
#include "residua/iteration/solver.hpp"

namespace residua {  // the same in every build

/// The diagonal D that gives a trust region |D d| <= radius its shape.
enum class Damping {
  scaled,    ///< sqrt(diag J'J) at its largest so far, with which the units of the parameters do not matter
  identity,  ///< D = I
  relative,  ///< 1 / |p|, which limits each parameter's change to a share of itself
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

  /// Returns a first radius in proportion to the start, or the full step where the start has no size.
  template <class Model>
  Scalar prepare(Model& model) {
    if (damping_ == Damping::scaled) diagonal = diagonal.cwiseMax(model.first.quadratic.scale);
    for (Index j = 0; damping_ == Damping::relative && j < diagonal.size(); ++j) diagonal[j] = 1 / model.typical(j);
    full_step = model.first.feasible_step(model.x, model.box);
    full_length = length(full_step);
    const Scalar size = length(model.x) * (damping_ == Damping::relative ? Scalar(0.1) : 3);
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
  static constexpr int default_iterations = 5000;

  /// A region shaped by J lets a parameter that has little effect run off to where it has none. Where that happens, a
  /// second attempt with short relative steps often succeeds.
  [[nodiscard]] bool tries_again() const { return is_scaled(); }
  [[nodiscard]] bool is_scaled() const { return damping_ == Damping::scaled; }

  template <class Model>
  std::optional<Status> descend(SolveLoop<Model>& walk) const {
    Path<typename Model::Vec> path(walk.is_second_attempt ? Damping::relative : damping_, walk.model.x.size());
    const auto* warm_start = std::exchange(walk.warm_start, nullptr);
    if (warm_start != nullptr) path.diagonal = warm_start->diagonal;
    const Scalar radius = warm_start != nullptr ? warm_start->radius : 0;
    return walk.descend(path, TrustControl<Scalar, TrustRegion<typename Model::Vec>>(path, radius));
  }

 private:
  Damping damping_ = Damping::scaled;
};

}  // namespace detail
}  // namespace residua
