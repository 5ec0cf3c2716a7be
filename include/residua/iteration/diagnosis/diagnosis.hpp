#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/diagnosis/kink_search.hpp"
#include "residua/iteration/diagnosis/profile.hpp"
#include "residua/iteration/diagnosis/redundancy.hpp"

namespace residua::detail {

/// How a descent has ended.
enum class Descent {
  stationary,    ///< the undamped step promises nothing
  stalled,       ///< it promises more than any step achieves
  levelled_off,  ///< the steps still gain, but little
};

/// The rule for a least-squares descent that ends anywhere but at a regular minimum: find the degenerate parameters,
/// hold them, finish the others, and report on each. docs/statuses.md explains it.
///
/// A parameter is *suspect* if J leaves it undetermined, or if the undamped step would change it by much of its size.
/// Its Profile then shows what it is. A lower point that turns up on the way ends the diagnosis.
template <class Model>
class Diagnosis {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  using Chosen = typename Model::Chosen;
  using Errors = Uncertainty<Scalar, Vec::SizeAtCompileTime>;

 public:
  /// The model has a QR factor, from which `uncertainty` was set.
  Diagnosis(Model& model, Probes<Model>& probes, Errors& uncertainty)
      : model_(model),
        probes_(probes),
        uncertainty_(uncertainty),
        scatter_(model.residual_norm() / std::sqrt(static_cast<Scalar>(model.problem.accuracy().rows))),
        rank_tolerance_(model.problem.accuracy().rank_tolerance),
        x_(model.problem.range_of_x(model.x.data())),
        here_(model.gauss_newton),
        sizes_(model.typical_sizes()),
        on_bound_(model.parameters_on_bound()),
        limits_(Chosen::Constant(model.x.size(), false)) {
    here_.held = on_bound_;
  }

  Cause cause;  ///< of the status, where it is not the usual one

  /// The status of the point, which stands unless the solve moves on to a lower one that the Probes have found. There
  /// is none if the descent has only slowed down.
  RESIDUA_OUTLINE std::optional<Status> run(Descent descent) {
    probes_.begin();
    for (Index j = 0; j < sizes_.size(); ++j) sizes_[j] = natural_size(j);
    redundant_ = find_redundant(model_, uncertainty_, x_);
    Index j = next_suspect();
    while (j >= 0 && examine(j) && !probes_.has_found_lower() && !model_.monitor.has_refused_probe())
      j = next_suspect();
    model_.problem.forget_tuning();
    if (probes_.has_found_lower() && !cause && j >= 0)
      cause = Cause::about("the cost is nearly level in @ here, but lower elsewhere; start nearer", j);
    if (probes_.has_found_lower() || is_on_plateau_) return Status::flat;
    if (edge_) return slide_along(edge_, true);

    if (descent != Descent::stationary) {
      // On the way to a limit, the others need be no more finished than the runaway parameter is.
      const Scalar tolerance = limits_.any() ? probes_.level_tolerance() : probes_.tolerance();
      KinkSearch<Model> search(model_, probes_, here_, tolerance);
      const bool is_minimum = search.is_stationary(sizes_);
      if (search.obstacle) return slide_along(search.obstacle, search.is_at_edge);
      if (descent == Descent::levelled_off && !limits_.any() && !search.has_met_kink()) return skip_ahead();
      if (!is_minimum) {
        cause = {};
        return Status::stalled;
      }
      here_.quadratic = search.gentlest;
    }
    measure_uncertainty();
    return limits_.any() ? Status::flat : Status::converged;
  }

 private:
  /// A profile that rises to both sides within this distance has a minimum. With walls further out it has a level
  /// floor.
  static constexpr auto near_wall = Scalar(0.5);

  /// The scale on which parameter j matters, which is mostly its magnitude. That of a position among the x is their
  /// range at most. That of a parameter near zero is its standard error, if the model is about linear over that.
  Scalar natural_size(Index j) {
    // A position lies among the x, or within one of their ranges beside them.
    const bool is_position = x_.at(-1) < model_.x[j] && model_.x[j] < x_.at(2);
    const Scalar size = is_position ? std::min(sizes_[j], x_.width()) : sizes_[j];
    const Scalar error = scatter_ * here_.quadratic.inverse_scale()[j];
    if (on_bound_[j] || error <= size) return size;
    const Scalar slope = here_.quadratic.gradient[j];
    const Scalar rise = probes_.rise_after(std::copysign(error, slope) * Vec::Unit(sizes_.size(), j));
    const Scalar predicted = std::abs(slope) * error + scatter_ * scatter_ / 2;
    constexpr Scalar most_misprediction = 2;  // A wrong scale is off by far more than this factor.
    return rise > predicted / most_misprediction && rise < most_misprediction * predicted ? error : size;
  }

  /// The step in which parameter j, which is held or dependent, changes by its size, and the free ones follow.
  Vec tangent(Index j) {
    Vec step = sizes_[j] * Vec::Unit(sizes_.size(), j);
    here_.quadratic.minimise(Vec::Zero(step.size()), here_.unused, step, here_.factor);
    return step - here_.step;
  }

  /// Returns the parameter that moves furthest for its size, along a direction that J leaves free or else along the
  /// undamped step. Returns -1 if that move is short.
  Index next_suspect() {
    here_.solve_gauss_newton(rank_tolerance_);
    Index j = 0;
    while (j < sizes_.size() && (here_.held[j] || !here_.unused[j])) ++j;
    moves_ = (j < sizes_.size() ? tangent(j) : here_.step).cwiseQuotient(sizes_).cwiseAbs();
    return moves_.maxCoeff(&j) > Scalar(longest_trusted_step) ? j : -1;
  }

  /// Finds out what parameter j is, and holds it. False if no other need be examined.
  bool examine(Index j) {
    // A large problem may have hundreds of redundant parameters. Once this many are held, the rest are taken on trust.
    constexpr Index most_examined = 16;
    Profile<Model> profile(model_, probes_, model_.x, here_.held, j, sizes_[j]);
    if (is_redundant(j) && (here_.held.count() - on_bound_.count() >= most_examined)) {
      here_.held = here_.held || (here_.unused && redundant_);
    } else if (is_redundant(j) && profile.is_level(near_wall)) {
      if (!has_slope(j)) try_to_switch_on(j);
    } else if (!is_degenerate_by_profile(j, profile)) {
      return false;
    }
    here_.held[j] = true;
    return true;
  }

  [[nodiscard]] bool has_slope(Index j) const { return here_.quadratic.scale[j] > 0; }
  /// Once the free directions have been held, what is left of a redundant parameter is like any other.
  [[nodiscard]] bool is_redundant(Index j) const { return redundant_[j] && !here_.has_full_rank(); }

  /// Follows the profile of parameter j to both sides, and notes any limit, plateau or edge. False if the cost falls
  /// toward zero in j, or if j is at an ordinary minimum and only weakly determined.
  bool is_degenerate_by_profile(Index j, Profile<Model>& profile) {
    // Where J is singular at a minimum, the step is hundreds of sizes long. That of a weak parameter is below this.
    constexpr Scalar singular_move = 8;
    const Scalar outward = profile.find_wall(1);
    const bool falls_outward = probes_.has_found_lower();
    const Scalar inward = falls_outward ? 0 : profile.find_wall(-1);
    // A lower point toward zero is preferred to a distant one, which may only swap two like terms of the model.
    if (!falls_outward && probes_.has_found_lower()) return false;
    // A valley that leads out to infinity often comes back from the other side, and goes on falling there.
    if (outward > near_wall) profile.rise_at(-model_.x[j]);
    const bool is_minimum = std::isfinite(std::min(outward, inward)) &&
                            (outward <= near_wall || profile.is_bounded(1)) &&
                            (inward <= near_wall || profile.is_bounded(-1));
    if (is_minimum && here_.has_full_rank() && moves_[j] < singular_move) return false;
    // At the very edge of the domain, differences may show no slope, so that the descent has not noticed it.
    if (!has_slope(j) && profile.way_to_edge != 0) edge_ = cause_of_edge(j, profile.way_to_edge);
    if (std::max(outward, inward) > near_wall || !has_slope(j)) search_widely(j);
    if (!is_redundant(j) && !is_minimum) note_level(j, outward, inward);
    if (is_redundant(j) && !has_slope(j))
      note_plateau(j, "the model depends on @, but has no slope in it; fix it at this value, or make the model smooth");
    return true;
  }

  /// The fall in the cost that a move by this many standard errors is worth, but at most this share of the cost.
  [[nodiscard]] Scalar gain_worth(Scalar errors, Scalar share) const {
    return std::min(errors * errors * scatter_ * scatter_ / 2, share * model_.cost);
  }

  /// A parameter that does nothing may have been switched off by one on a bound, which would leave that bound at other
  /// values of j.
  void try_to_switch_on(Index j) {
    // For any smaller gain, an absent peak would be sent to chase the noise.
    constexpr Scalar least_errors = 5, least_share = Scalar(0.1);
    probes_.begin(gain_worth(least_errors, least_share));
    search_widely(j);
    if (!probes_.has_found_lower()) probes_.begin();
  }

  /// Takes parameter j and those that are lost with it back to the start, and tries each at unrelated values. A
  /// breakpoint or a peak belongs within the range of x, a width is a part of that range, and a rate is its inverse.
  void search_widely(Index j) {
    constexpr auto follower_share = Scalar(0.1);  // Those that move this much of j's move are lost with it.
    constexpr int positions = 12;                 // A peak that is a fortieth of the range wide overlaps one of them.
    constexpr Scalar parts = 4;                   // A width begins at one such part of the range.
    constexpr Scalar other_scale = 1000;          // The walk along a level profile stops far short of this.
    const Chosen lost = (here_.unused || moves_.array() > follower_share * moves_[j]) && !on_bound_;
    const Vec origin = lost.select(model_.start, model_.x);
    for (Index k = 0; k < lost.size(); ++k) {
      if (!lost[k] || (redundant_[k] && here_.quadratic.scale[k] == 0 && k != j) || !probes_.is_search_due(k)) continue;
      Profile<Model> profile(model_, probes_, origin, Chosen::Constant(lost.size(), false), k, sizes_[k]);
      const Scalar value = model_.x[k];
      for (const Scalar other : {origin[k], value / other_scale, value * other_scale}) profile.rise_at(other);
      if (x_.width() == 0) continue;
      for (const Scalar other : {x_.width() / parts, parts / x_.width()}) profile.rise_at(std::copysign(other, value));
      for (int i = 0; i < positions; ++i) profile.rise_at(x_.at((Scalar(i) + Scalar(0.5)) / positions));
    }
  }

  /// Notes a parameter whose profile is level to one side or both, given the distances at which it rises.
  void note_level(Index j, Scalar outward, Scalar inward) {
    const Scalar effect = here_.quadratic.scale[j] * sizes_[j];
    // One that is still at its start has not run anywhere.
    const bool is_stranded = std::isinf(std::min(outward, inward)) || model_.x[j] == model_.start[j];
    if (is_stranded && effect * effect <= probes_.tolerance())
      return note_plateau(j, "the model does not respond to @ here; start where it has an effect, or fix it");
    limits_[j] = true;
    if (cause) return;
    cause = Cause::about(
        std::isinf(outward) && std::isfinite(inward)
            ? "@ runs to infinity while the cost levels off; fix it, or fit the simpler model that is its limit"
            : "the cost is level in @ here, so the data do not support it; fix it, or fit a simpler model",
        j);
  }

  void note_plateau(Index j, const char* text) {
    if (!std::exchange(is_on_plateau_, true)) cause = Cause::about(text, j);
  }

  /// Finishes the other parameters while one stays at a jump or an edge.
  Status slide_along(const Cause& obstacle, bool is_edge) {
    // An edge that depends on several parameters stops the others again at once, so only a clear gain is pursued there.
    constexpr auto least_errors = Scalar(0.5), least_share = Scalar(0.01);
    cause = obstacle;
    const Index j = obstacle.parameter();
    probes_.begin(is_edge ? gain_worth(least_errors, least_share) : 0);
    Profile<Model>(model_, probes_, model_.x, on_bound_ || limits_, j, sizes_[j]).rise_at(model_.x[j]);
    return Status::stalled;
  }

  /// For a descent that is only slow, in a valley that bends. The profile of its leading parameter follows the bend.
  /// The descent goes on in any case, so a small gain that the KinkSearch has found is dropped.
  std::nullopt_t skip_ahead() {
    probes_.begin();
    if (here_.decrement * here_.decrement > 2 * probes_.level_tolerance()) {
      Index j = 0;
      moves_.maxCoeff(&j);
      Profile<Model>(model_, probes_, model_.x, here_.held, j, sizes_[j])
          .find_wall(std::copysign(Scalar(1), here_.step[j] * model_.x[j]));
    }
    return std::nullopt;
  }

  /// Sets the errors with the limits held. A quantity that still moves on the way to one is undetermined.
  void measure_uncertainty() {
    // When a runaway parameter doubles, a quantity that has settled moves by about a thousandth of its standard error.
    // One that runs away with it moves by about its whole value.
    constexpr Scalar settled_share = 1 / Scalar(32);
    here_.held = on_bound_ || limits_;
    uncertainty_.set_from_model(here_.quadratic, here_.held, rank_tolerance_, here_.factor);
    here_.solve_gauss_newton(rank_tolerance_);
    for (Index j = 0; j < limits_.size(); ++j) {
      if (limits_[j]) uncertainty_.add_limit(j, tangent(j) / (settled_share * scatter_), here_.quadratic.scale);
    }
  }

  Model& model_;
  Probes<Model>& probes_;
  Errors& uncertainty_;
  Scalar scatter_;  ///< the root mean square of the residuals
  Scalar rank_tolerance_;
  Range<Scalar> x_;
  Subproblem<Scalar, Vec::SizeAtCompileTime> here_;  ///< the model's own, in which each examined parameter is held too
  Vec sizes_;                                        ///< the `natural_size` of each parameter
  Vec moves_;                                        ///< along the direction that is being examined, over those sizes
  Chosen on_bound_;                                  ///< the fixed parameters too
  Chosen limits_;                                    ///< those that have an effect, but no single best value
  Chosen redundant_;                                 ///< those that are undetermined everywhere
  Cause edge_;                                       ///< of the model's domain, if a profile has met one at once
  bool is_on_plateau_ = false;                       ///< whether some parameter does nothing here, but would elsewhere
};

}  // namespace residua::detail
