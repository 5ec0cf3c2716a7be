#pragma once

#include <algorithm>
#include <cmath>

#include "residua/iteration/diagnosis/probes.hpp"

namespace residua::detail {

/// The cause of a stall where any `move` of this sign takes parameter j out of the model's domain.
Cause cause_of_edge(Index j, auto move) {
  return Cause::about(move < 0 ? "the cost is not defined just below this value of @; give it a lower bound there"
                               : "the cost is not defined just above this value of @; give it an upper bound there",
                      j);
}

/// Finds out what has stopped a least-squares solve whose gradient is not small, and looks for a way past it.
///
/// At a kink the gradient jumps, so a step that is right for one side is wrong for the other. The way along the kink is
/// given by the shortest weighted mean of the gradients beside it, and the point is a minimum where that mean vanishes.
/// This is gradient sampling, with lengths measured by (J'J)^-1. A parameter that meets a jump in the cost itself, or
/// the edge of the model's domain, is held, and the search goes on with the others.
template <class Model>
class KinkSearch {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  using Equations = Subproblem<Scalar, Vec::SizeAtCompileTime>;

 public:
  /// `here` is the Gauss-Newton model at the model's point, with its degenerate parameters held. A change in the cost
  /// of up to `tolerance` counts as none.
  KinkSearch(Model& model, Probes<Model>& probes, Equations& here, Scalar tolerance)
      : gentlest(here.quadratic),
        model_(model),
        probes_(probes),
        here_(here),
        size_(model.x.size()),
        tolerance_(tolerance),
        negligible_(std::sqrt(2 * tolerance)),
        samples_(size_, most_samples) {}

  /// The quadratic model on the side where the columns of J are shortest. At a cusp those of the other side are huge.
  Quadratic<Scalar, Vec::SizeAtCompileTime> gentlest;
  Cause obstacle;  ///< the jump or the edge that was met, if any
  bool is_at_edge = false;

  /// True if no parameter that is free to move can lower the cost. Otherwise the Probes may have a lower point. `sizes`
  /// are the scales of the parameters.
  RESIDUA_OUTLINE bool is_stationary(const Vec& sizes) {
    probes_.begin(tolerance_ - probes_.tolerance());
    Vec gradient = here_.quadratic.gradient;
    Quadratic<Scalar, Vec::SizeAtCompileTime> beside(size_);
    while (true) {
      const Vec step = step_for(gradient);
      const Scalar decrement = std::sqrt(std::abs(gradient.dot(step)));
      if (decrement <= negligible_) return true;
      // The nudge is so short that the gradient of a smooth cost changes by a negligible amount, even in a bent valley.
      const Vec nudge = step * std::min(negligible_ / 2 / decrement,
                                        cbrt_epsilon<Scalar> / step.cwiseQuotient(sizes).cwiseAbs().maxCoeff());
      const Scalar rise = probes_.rise_after(nudge);
      const bool is_defined = std::isfinite(rise) &&
                              model_.probe_derivatives(model_.box.move(model_.x, nudge), Order::gauss_newton, beside);
      // So a slope that has fallen by half has crossed a kink.
      const bool has_turned = is_defined && beside.gradient.dot(step) > gradient.dot(step) / 2;
      if (!is_defined || (!has_turned && rise > tolerance_)) {
        find_obstacle(nudge);
        return false;
      }
      if (!has_turned || count_ == most_samples) return is_end_of_line(step, decrement);
      if (count_ == 0 || log_length(beside) < log_length(gentlest)) gentlest = beside;
      Vec::Map(samples_.column(count_++), size_) = beside.gradient;
      gradient = shortest_mean();
    }
  }

  [[nodiscard]] bool has_met_kink() const { return count_ > 0; }

 private:
  /// A kink takes two samples, and each further one at the same point one or two more.
  static constexpr Index most_samples = 12;

  static Scalar log_length(const auto& quadratic) {
    Scalar sum = 0;
    for (const Scalar length : quadratic.scale) sum += length > 0 ? std::log(length) : 0;
    return sum;
  }

  /// Searches along a step that leads downhill. True if it promised little, and gains nothing.
  bool is_end_of_line(const Vec& step, Scalar decrement) {
    constexpr Scalar little = 8;  // The errors of the samples may add up to this many negligible decrements.
    constexpr auto sufficient_decrease = Scalar(0.25);  // This is Armijo's rule, met by half of a quadratic's gain.
    for (Scalar share = 1; share * decrement > negligible_; share /= 2) {
      if (probes_.rise_after(share * step) < -sufficient_decrease * share * decrement * decrement) break;
    }
    return !probes_.has_found_lower() && decrement <= little * negligible_;
  }

  /// The Gauss-Newton step that would go with this gradient.
  [[nodiscard]] Vec step_for(const Vec& gradient) const {
    Vec scaled = here_.unused.select(Scalar(0), -gradient.cwiseProduct(here_.quadratic.inverse_scale()));
    here_.factor.solve(scaled);
    return scaled.cwiseProduct(here_.quadratic.inverse_scale());
  }

  /// The point of the samples' convex hull that is nearest to zero. Each sweep moves weight between every two samples,
  /// as far as that shortens the mean.
  [[nodiscard]] Vec shortest_mean() const {
    constexpr int sweeps = 100;  // One is exact for two samples. With more, the error falls by a steady factor in each.
    const auto sample = [&](Index k) { return Vec::Map(samples_.column(k), size_); };
    Scalar weights[most_samples] = {};
    weights[count_ - 1] = 1;
    Vec mean = sample(count_ - 1);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (Index from = 0; from < count_; ++from) {
        for (Index to = 0; to < from; ++to) {
          const Vec change = sample(to) - sample(from);
          const Vec step = step_for(change);
          const Scalar best = -mean.dot(step) / change.dot(step);
          const Scalar moved = std::isnan(best) ? 0 : std::clamp(best, -weights[to], weights[from]);
          weights[to] += moved;
          weights[from] -= moved;
          mean += moved * change;
        }
      }
    }
    return mean;
  }

  /// Names the parameter that is to blame where a short step fails although its slopes lead downhill: the one whose own
  /// part of the step raises the cost most beyond what its slope predicts.
  void find_obstacle(const Vec& nudge) {
    const auto push = [&](Index j) -> Vec {
      return std::copysign(negligible_, nudge[j]) * here_.quadratic.inverse_scale()[j] * Vec::Unit(size_, j);
    };
    Index culprit = -1;
    Scalar worst = 0;
    for (Index j = 0; j < size_; ++j) {
      if (nudge[j] == 0) continue;
      const Vec part = nudge[j] * Vec::Unit(size_, j);
      const Scalar excess = probes_.rise_after(part) - here_.quadratic.gradient.dot(part);
      // Of two that both leave the domain, the one to blame still does so while the other draws back.
      if (std::isinf(worst) ? std::isinf(excess) && std::isinf(probes_.rise_after(push(j) - push(culprit)))
                            : excess > worst) {
        culprit = j;
        worst = excess;
      }
    }
    is_at_edge = std::isinf(worst);
    if (culprit < 0) return;
    obstacle = is_at_edge ? cause_of_edge(culprit, nudge[culprit]) : cause_of_jump(culprit);
    // No bound can follow an edge that depends on several parameters. That is so if a move of another one, up to this
    // many times as long, makes room for the culprit's.
    constexpr Scalar longest_move = 16;
    for (Index j = 0; is_at_edge && j < size_; ++j) {
      const auto makes_room = [&](Scalar times) {
        return std::isfinite(probes_.rise_after(push(culprit) + times * push(j)));
      };
      if (j != culprit && nudge[j] != 0 && !makes_room(0) && (makes_room(longest_move) || makes_room(-longest_move))) {
        obstacle = Cause::about(
            "the cost is not defined just beyond this point, at an edge that @ shares with other "
            "parameters; rewrite the model so that it stays defined, and for counts positive",
            culprit);
      }
    }
  }

  [[nodiscard]] Cause cause_of_jump(Index j) const {
    return Cause::about(
        model_.problem.derivatives() == Derivatives::supplied
            ? "the cost does not change with @ as its derivative says; run check_jacobian, and look for a jump"
            : "the cost jumps at this value of @; fix it there, or make the model continuous",
        j);
  }

  Model& model_;
  Probes<Model>& probes_;
  Equations& here_;
  Index size_;
  Scalar tolerance_;
  Scalar negligible_;            ///< the decrement of a step that gains no more than that tolerance
  SmallBuffer<Scalar> samples_;  ///< gradients beside the point
  Index count_ = 0;
};

}  // namespace residua::detail
