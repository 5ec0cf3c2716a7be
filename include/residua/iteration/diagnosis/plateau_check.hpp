#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/random.hpp"
#include "residua/iteration/diagnosis/probes.hpp"

namespace residua::detail {

/// Asks why the data leave some parameters of a least-squares problem undetermined, or *loose*. The model may be
/// redundant everywhere, which leaves the errors of the others intact. Or the solve may be on a plateau, which does
/// not.
template <class Model>
class PlateauCheck {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  using Chosen = Flags<Vec::SizeAtCompileTime>;

 public:
  PlateauCheck(Model& model, Probes<Model>& probes)
      : model_(model), here_(model.gauss_newton), probes_(probes), size_(model.x.size()), there_(size_) {}

  /// A step that promises nothing proves a minimum only if J holds over its length. These are the parameters that it
  /// would change by much of themselves, and to which the model answers quite differently at its end.
  Chosen adrift() {
    Chosen moved = here_.step.array().abs() > Scalar(longest_trusted_step) * model_.x.array().abs();
    if (!moved.any() || !linearise(model_.box.move(model_.x, here_.step), here_.held)) return moved;
    const auto before = here_.quadratic.scale.array();
    const auto after = there_.quadratic.scale.array();
    return moved && (after > 2 * before || before > 2 * after);
  }

  /// Tries other values of the loose parameters, each alone and all together. True if the model answers to more of its
  /// parameters elsewhere.
  bool explore(const Chosen& loose) {
    answers_ = model_.best_rank > here_.determined();
    probes_.begin();
    if (model_.has_free_directions() && is_valley_straight(loose)) return false;
    for (Index alone = loose.count() > 1 ? -1 : 0, tried = 0; alone < size_ && tried < most_tried; ++alone) {
      if (alone >= 0 && !loose[alone]) continue;
      ++tried;
      for (const double factor : {1.1, 0.5, 0.1, 1e-3, -1.0, 10.0, 1e3}) {
        // Each moves a little differently, which parts terms that have become equal.
        visit(multiplied(model_.x, [&](Index j) {
          const Scalar own = static_cast<Scalar>(factor) * (1 + static_cast<Scalar>(j % 7) / 100);
          return loose[j] && (alone < 0 || alone == j) ? own : 1;
        }));
      }
    }
    // The cause may lie in the others, as in the centre of a peak of which only a tail meets the data.
    for (Index k = 0; k < 48 && !answers_ && !here_.has_full_rank(); ++k) visit(scattered_point(k));
    // The valley of a redundant model is level, but differences can be too rough to show that another is not.
    for (Index j = 0, tried = 0; j < size_ && tried < most_tried && !answers_ && is_jacobian_estimated(); ++j) {
      if (!loose[j] || !here_.unused[j]) continue;
      ++tried;
      for (const Scalar share : {Scalar(0.125), Scalar(-0.125)}) follow(j, share * model_.typical_size(j));
    }
    model_.problem.forget_tuning();
    return answers_;
  }

  /// Whether the cost rises to both sides of each loose parameter while the others follow it. Along a level valley that
  /// bends, a Hessian from differences can show a curvature that is not there.
  bool is_walled_in(const Chosen& loose) {
    for (Index j = 0, tried = 0; j < size_ && tried < most_tried; ++j) {
      if (!loose[j]) continue;
      ++tried;
      const Scalar shift = model_.typical_size(j) / 32;
      if (std::min(follow(j, shift), follow(j, -shift)) <= model_.cost + model_.cost_margin()) return false;
    }
    return true;
  }

 private:
  static constexpr Index most_tried = 8;       ///< parameters that are looked at one by one
  static constexpr Index straight_points = 3;  ///< two about the start and one about the minimum
  static constexpr Scalar rank_margin = 16;  ///< how many times the usual error J may have at a point that nobody chose

  [[nodiscard]] bool is_jacobian_estimated() const { return !model_.problem.accuracy().is_jacobian_exact; }

  /// The point where each parameter j is `factor(j)` times what it is in `centre`.
  Vec multiplied(const Vec& centre, FunctionRef<Scalar(Index)> factor) const {
    Vec step = centre;
    for (Index j = 0; j < size_; ++j) step[j] = (factor(j) - 1) * (step[j] != 0 ? step[j] : model_.typical_size(j));
    return model_.box.move(centre, step);
  }

  /// Point k of a sequence in which all parameters stray ever further. Most are scattered about the start, which tells
  /// better what sizes suit the model where a parameter has run away.
  Vec scattered_point(Index k) const {
    return multiplied(k % 3 == 2 ? model_.x : here_.held.select(model_.x, model_.start), [&](Index j) {
      return here_.held[j] ? 1 : std::pow(Scalar(2 * k + 1), pseudo_random<Scalar>(k * size_ + j));
    });
  }

  /// Whether the loose parameters move along directions that are just as free at unrelated points. The model then
  /// depends only on fixed combinations of them, as on a + b, and nothing is gained by exploring.
  bool is_valley_straight(const Chosen& loose) {
    const FreeDirections directions(here_.quadratic, here_.held, model_.problem.accuracy().rank_tolerance);
    Chosen unexplained = loose;
    for (Index k = 0; k < directions.count(); ++k) unexplained = unexplained && directions.column(k).array() == 0;
    bool is_straight = !unexplained.any();
    for (Index k = 1; is_straight && k <= straight_points; ++k) {
      const Vec point = scattered_point(k);
      ++model_.monitor.budget.evaluations;
      is_straight = linearise(point, here_.held) && there_.rank == here_.rank;
      for (Index n = 0; is_straight && n < directions.count(); ++n) {
        const Vec direction = directions.column(n);
        is_straight =
            std::sqrt(there_.quadratic.curvature(direction)) <
            rank_margin * model_.problem.accuracy().rank_tolerance * scaled_norm(there_.quadratic.scale, direction);
      }
    }
    model_.problem.forget_tuning();
    return is_straight;
  }

  void visit(const Vec& point) {
    const Scalar cost = probes_.cost_at(point);
    if (answers_ || !std::isfinite(cost) || cost == model_.cost || !linearise(point, here_.held)) return;
    answers_ = there_.rank > here_.rank || (there_.rank == here_.rank && here_.has_full_rank());
  }

  /// The least cost that a few steps of the others reach when parameter j is shifted. Infinite against a bound.
  Scalar follow(Index j, Scalar shift) {
    Chosen held = here_.held;
    held[j] = true;
    Scalar least = infinity<Scalar>;
    Vec point = model_.box.move(model_.x, shift * Vec::Unit(size_, j));
    for (int k = 0; k < 6 && point != model_.x; ++k) {
      least = std::min(least, probes_.cost_at(point));
      if (!linearise(point, held, false)) break;
      point = model_.box.move(point, there_.step);
    }
    return least;
  }

  /// Makes the Gauss-Newton model at another point, if it is `cautious` with a rank beyond doubt. False if it fails.
  bool linearise(const Vec& point, const Chosen& held, bool cautious = true) {
    if (first_not_finite(point.data(), size_) >= 0) return false;
    model_.uses_qr = true;
    model_.problem.forget_tuning();
    if (!model_.probe_derivatives(point, Order::gauss_newton, there_.quadratic)) return false;
    there_.held = held;
    there_.solve_gauss_newton(cautious ? doubt_at(point) : model_.problem.accuracy().rank_tolerance);
    return true;
  }

  /// How far the unit columns of J may be off at a point that nobody chose. The model may lose digits to cancellation
  /// there.
  [[nodiscard]] Scalar doubt_at(const Vec& point) const {
    const Scalar error = model_.problem.untuned_jacobian_error(point.data(), there_.quadratic.scale.data());
    const Scalar cancellation = std::min(epsilon_to<Scalar>(3, 8), std::sqrt(here_.factor.smallest_pivot()) / 16);
    return std::max({rank_margin * model_.problem.accuracy().rank_tolerance, 8 * error, cancellation});
  }

  Model& model_;
  const Subproblem<Scalar, Vec::SizeAtCompileTime>& here_;
  Probes<Model>& probes_;
  Index size_;
  Subproblem<Scalar, Vec::SizeAtCompileTime> there_;
  bool answers_ = false;
};

}  // namespace residua::detail
