#pragma once

// Where the data leave directions free, the minima form a level valley, and the answer is its point nearest the start.
// Shortest steps lead there if the valley is straight. If it bends, as that of a product a b does, they end to one
// side.

#include <algorithm>
#include <optional>
#include <utility>

#include "residua/algebra/free_directions.hpp"
#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// Minimises the distance from the start along such a valley, by projected gradient steps. After each, Gauss-Newton
/// steps return to the minimum cost.
template <class Model>
class NearestAnswer {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  static constexpr int size_at_compile_time = Vec::SizeAtCompileTime;

 public:
  /// The model is at a minimum, to the relative `tolerance` of its test of convergence.
  NearestAnswer(Model& model, Scalar tolerance) : model_(model), there_(model.x.size()) {
    // Another minimum need be no more exact than the tolerance, the noise, or twice what was accepted at this one.
    const Scalar share = std::max(tolerance, derivative_error_margin * model.problem.accuracy().jacobian_error);
    converged_decrement_ =
        std::max({share * model.residual_norm(), 2 * model.gauss_newton.decrement, 2 * model.residual_noise()});
  }

  /// True if it has moved the model's point, so that the model must be rebuilt.
  RESIDUA_OUTLINE bool move_there() {
    Vec point = model_.x;
    // Minus the gradient of half the squared distance, projected onto the free directions.
    Vec descent = free_directions(model_.gauss_newton).part_of(model_.start - point);
    Scalar length = 1;  // of the next step, as a multiple of the descent
    for (int steps = 0, failures = 0; steps < most_steps && failures < most_failures; ++steps) {
      if (!(norm(model_.box.feasible_part(point, descent)) > negligible_descent() * distance(point))) break;
      const std::optional<Vec> next =
          find_minimum(model_.box.move(point, model_.box.feasible_part(point, length * descent)));
      const Vec next_descent = next ? free_directions(there_).part_of(model_.start - *next) : descent;
      // Close to the nearest point the distance changes by less than its error, but a projected gradient that has
      // halved still shows progress.
      if (!next || !(distance(*next) < distance(point) || 2 * norm(next_descent) < norm(descent))) {
        length /= length_factor;
        ++failures;
        continue;
      }
      // Barzilai and Borwein's length, which along a single free direction is the secant method.
      const Vec along = (*next - point) / norm(Vec(*next - point));
      const Scalar secant = along.dot(*next - point) / along.dot(descent - next_descent);
      length = secant > 0 ? std::min(secant, length_factor * length) : length;
      point = *next;
      descent = next_descent;
    }
    return std::exchange(model_.x, point) != point;
  }

 private:
  static constexpr int most_steps = 40;       ///< a valley of one dimension takes about six
  static constexpr int most_failures = 5;     ///< so that a valley that is not level costs little
  static constexpr int most_corrections = 8;  ///< a step that needs more has gone too far out of the valley

  /// A failed step is shortened by this factor, and the secant rule may lengthen one by no more.
  static constexpr Scalar length_factor = 4;
  /// The null space of J is off by up to this many times the error of J, where J is not ill-conditioned otherwise.
  static constexpr Scalar null_space_error = 16;

  /// A projected gradient of this share of the distance is not worth following, or may be only the error of the
  /// derivatives.
  [[nodiscard]] Scalar negligible_descent() const {
    return std::max(reachable_precision<Scalar>, null_space_error * model_.problem.accuracy().jacobian_error);
  }

  [[nodiscard]] Scalar distance(const Vec& point) const { return norm(Vec(point - model_.start)); }

  [[nodiscard]] FreeDirections<Scalar, size_at_compile_time> free_directions(
      const Subproblem<Scalar, size_at_compile_time>& at) const {
    return {at.quadratic, at.held, model_.problem.accuracy().rank_tolerance};
  }

  /// A minimum beside this point that is as low as the model's and has its rank. It leaves `there_` at that minimum.
  std::optional<Vec> find_minimum(Vec point) {
    Scalar last_decrement = infinity<Scalar>;
    for (int k = 0; k <= most_corrections; ++k) {
      const Scalar cost = model_.probe_cost(point);
      if (!model_.probe_derivatives(point, Order::gauss_newton, there_.quadratic)) break;
      there_.find_active_set(point, model_.box);
      if (!there_.solve_gauss_newton(model_.problem.accuracy().rank_tolerance) ||
          there_.determined() != model_.gauss_newton.determined())
        break;
      if (there_.decrement <= converged_decrement_) {
        const bool is_level = cost <= model_.cost + converged_decrement_ * converged_decrement_ + model_.cost_margin();
        return is_level ? std::optional(point) : std::nullopt;
      }
      if (!(there_.decrement < std::exchange(last_decrement, there_.decrement))) break;
      const Vec step = there_.feasible_step(point, model_.box);
      point = model_.box.move(point, free_directions(there_).shortest(step, point, model_.box));
    }
    return std::nullopt;
  }

  Model& model_;
  Subproblem<Scalar, size_at_compile_time> there_;
  Scalar
      converged_decrement_;  ///< a point is a minimum where the Gauss-Newton step would change |r| by no more than this
};

}  // namespace residua::detail
