#pragma once

#include <optional>
#include <utility>

#include "residua/iteration/solver.hpp"
#include "residua/iteration/trust_region.hpp"

namespace residua::detail {

/// The base of a solver that follows `RegionPath` inside a trust region.
template <class Method, class Scalar, template <class> class RegionPath>
class TrustRegionSolver : public Solver<Method, Scalar> {
 public:
  explicit TrustRegionSolver(Damping damping = Damping::scaled) : damping_(damping) {}

  static constexpr Order order = Order::gauss_newton;
  static constexpr int default_iterations = 5000;

  /// A region shaped by J lets a parameter that has little effect run off to where it has none. Where that happens, a
  /// second attempt with short relative steps often succeeds.
  [[nodiscard]] bool has_second_attempt() const { return damping_ == Damping::scaled; }
  /// The shape of the trust region.
  [[nodiscard]] Damping damping() const { return damping_; }

  template <class Model>
  std::optional<Status> descend(SolveLoop<Model>& loop) const {
    RegionPath<typename Model::Vec> path(loop.is_second_attempt ? Damping::relative : damping_, loop.model.x.size());
    const auto* warm_start = std::exchange(loop.warm_start, nullptr);
    const bool goes_on = warm_start != nullptr && warm_start->has_stepped();
    if (goes_on) path.diagonal = warm_start->region_diagonal;
    return loop.descend(path, TrustControl<typename Model::Vec>(path, goes_on ? warm_start->radius : 0));
  }

 private:
  Damping damping_;
};

}  // namespace residua::detail
