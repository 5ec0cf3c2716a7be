#pragma once

// Damping by the diagonal of J'J lets a step slide along a free direction, and far where that direction is close to an
// axis on which the residuals hardly depend. So a solve that has converged takes back its *slide*: the part of its
// displacement from the start that lies in the null space of J.

#include <cmath>
#include <numbers>

#include "residua/sparse/local_model.hpp"

namespace residua::detail {

/// Moves a sparse model from a minimum toward its start, along the directions that the residuals ignore.
template <class Scalar>
class SparseNearestAnswer {
  using Vec = Vector<Scalar>;

 public:
  /// Costs within `cost_tolerance` of each other are equally good.
  SparseNearestAnswer(SparseModel<Scalar>& model, Scalar cost_tolerance)
      : model_(model), cost_tolerance_(cost_tolerance) {}

  /// True if it has moved.
  bool move_there() {
    const Scalar highest = model_.cost + cost_tolerance_;
    bool has_moved = false;
    for (int move = 0; move < most_moves && model_.monitor.poll(); ++move) {
      const Vec direction = find_free_direction();
      if (direction.size() == 0 || !(has_moved || is_worth_a_move(direction))) break;
      const Vec slide = find_slide(direction), before = model_.travelled;
      if (!(norm(slide) > negligible_slide * norm(before)) || !take_back(slide, highest)) break;
      has_moved = true;
      if ((model_.travelled - before).norm() < least_progress * norm(slide)) break;
    }
    return has_moved;
  }

 private:
  static constexpr int most_moves = 8;  ///< one serves a straight valley, and a few one that bends
  /// A slide below this fraction of the displacement is ignored. That is as fine as the default tolerance.
  static constexpr auto negligible_slide = Scalar(1e-3);
  /// Above this cosine between a slide and the displacement, removing the slide at least halves the distance from the
  /// start.
  static constexpr auto notable_slide = std::numbers::sqrt3_v<Scalar> / 2;
  /// Up to this many unknowns a problem is treated like a dense fit, which always follows its valley.
  static constexpr Index few_unknowns = 200;
  /// If finding the minimum again undoes nine tenths of a move, its direction was weak and not free, so the moves end.
  static constexpr auto least_progress = Scalar(0.1);

  /// Following a curved valley can take twice as long as the solve, so a large problem does it only if that halves the
  /// distance.
  bool is_worth_a_move(const Vec& direction) {
    return direction.size() <= few_unknowns || is_straight(direction) || has_slid_far();
  }

  /// An arbitrary mixture of the free directions, which is zero in the unknowns that they do not involve. Empty if
  /// there are none, or if the solve has not moved.
  Vec find_free_direction() {
    if (model_.travelled.isZero(0) || !model_.factor_barely_damped()) return {};
    const Vec lengths = model_.equations.scale().cwiseSqrt();  // of the columns of J
    const Vec probe = null_space_probe<Scalar>(lengths.size());
    Vec direction = model_.least_lambda * probe.cwiseProduct(lengths);
    solve(direction);
    // Solving magnifies the free directions most. The result is free if the damping makes up most of its curvature.
    const Vec effect = direction.cwiseProduct(lengths);
    if (!(2 * effect.squaredNorm() > effect.dot(probe))) return {};
    return (effect.array().abs() > least_null_entry<Scalar> && model_.equations.diagonal.array() > 0)
        .select(direction, 0);
  }

  /// Whether the cost stays the same, but for rounding, over a move in that direction as large as the solve has made.
  bool is_straight(const Vec& direction) {
    const Vec lengths = model_.equations.diagonal.cwiseSqrt();
    const Scalar effect = scaled_norm(lengths, model_.travelled);
    const Scalar cost = model_.cost_after(effect / scaled_norm(lengths, direction) * direction);
    return std::abs(cost - model_.cost) <= epsilon<Scalar> * effect * effect + cost_noise_margin * model_.cost_noise();
  }

  /// Whether a notable share of the displacement d lies along the free direction in which a slide is likeliest. That is
  /// lambda (J'J + lambda D'D)^-1 d, which favours the free directions that the damping holds back least.
  bool has_slid_far() {
    const Vec& displacement = model_.travelled;
    const auto is_notable = [&](const Vec& slide) {
      return slide.dot(displacement) > notable_slide * norm(slide) * norm(displacement);
    };
    Vec slide = model_.least_lambda * displacement;
    solve(slide);
    if (is_notable(slide)) return true;

    // If each block has a null space of its own, this vector has the right direction in each block but the wrong
    // relative lengths. So each part is rescaled to its block's displacement. Solving for lambda D'D times the result
    // projects it onto the null space again.
    const BlockMatrix<Scalar>& matrix = model_.equations.matrix;
    for (int node = 0; node < matrix.count(); ++node) {
      auto part = slide.segment(matrix.first_unknown[node], matrix.size(node));
      const Scalar square = part.squaredNorm();
      if (square > 0) part *= part.dot(displacement.segment(matrix.first_unknown[node], part.size())) / square;
    }
    if (!is_notable(slide)) return false;
    slide.array() *= model_.least_lambda * model_.equations.scale().array();
    solve(slide);
    return is_notable(slide);
  }

  /// The part of the displacement that lies in free directions. A damping that is even over the unknowns of
  /// `direction` splits the displacement at right angles in the caller's units. Empty if that cannot be factored.
  Vec find_slide(const Vec& direction) {
    const Vec scale = model_.equations.scale();
    const Scalar largest = (direction.array() != 0).select(scale, 0).maxCoeff();
    const Vec damping = null_damping_margin * model_.least_lambda * (direction.array() != 0).select(largest, scale);
    if (!model_.system.factor(damping)) return {};
    return model_.travelled - without_null_part([&](Vec& v) { solve(v); }, damping, model_.travelled);
  }

  /// Takes the slide back, or where the valley bends too sharply a part of it, and finds the minimum cost again.
  bool take_back(const Vec& slide, Scalar highest) {
    const typename SparseModel<Scalar>::Place origin = model_.place();
    for (const Scalar share : {Scalar(1), Scalar(0.25)}) {
      if (model_.jump(-share * slide) && find_minimum() && model_.cost <= highest &&
          norm(model_.travelled) < norm(origin.travelled))
        return true;
      model_.return_to(origin);
    }
    return false;
  }

  /// Takes Gauss-Newton steps until they predict no decrease beyond the tolerance.
  bool find_minimum() {
    constexpr int most_steps = 6;  // A move that needs more has gone too far out of the valley.
    for (int k = 0; k < most_steps && model_.monitor.poll(); ++k) {
      const DampedStep<Scalar>& step = model_.undamped();
      if (step.decrease <= cost_tolerance_) {
        model_.take_last_step(step);
        return true;
      }
      if (!(model_.try_step(step).cost_change < 0 && model_.accept())) break;
    }
    return false;
  }

  void solve(Vec& v) { model_.system.solve(v, 0); }

  SparseModel<Scalar>& model_;
  Scalar cost_tolerance_;
};

}  // namespace residua::detail
