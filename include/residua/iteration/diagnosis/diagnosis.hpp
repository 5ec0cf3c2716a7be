#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/diagnosis/kink_search.hpp"
#include "residua/iteration/diagnosis/profile.hpp"
#include "residua/iteration/diagnosis/redundancy.hpp"

namespace residua::detail {

/// The rule for a least-squares solve that ends anywhere but at a regular minimum: find the degenerate parameters, hold
/// them, finish the others, and report on each. docs/statuses.md explains it.
///
/// A parameter is suspect if J leaves it undetermined, or if the undamped step would change it by much of its size. Its
/// Profile then shows what it is. Any lower point that turns up on the way ends the diagnosis.
template <class Model>
class Diagnosis {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;
  static constexpr int size_at_compile_time = Vec::SizeAtCompileTime;
  using Chosen = Flags<size_at_compile_time>;

 public:
  /// The model has a QR factor, from which `uncertainty` was set with the parameters `on_bound` held.
  Diagnosis(Model& model, Probes<Model>& probes, const Chosen& on_bound,
            Uncertainty<Scalar, size_at_compile_time>& uncertainty)
      : model_(model),
        probes_(probes),
        uncertainty_(uncertainty),
        size_(model.x.size()),
        rank_tolerance_(model.problem.accuracy().rank_tolerance),
        x_(model.problem.range_of_x(model.x.data())),
        on_bound_(on_bound),
        here_(model.gauss_newton),
        sizes_(model.typical_sizes()),
        examined_(Chosen::Constant(size_, false)),
        limits_(examined_),
        redundant_(examined_) {}

  Cause cause;  ///< of the status, where it is not the usual one

  /// The status, unless the Probes have found a lower point. `is_stationary` says that the descent has converged, and
  /// `has_levelled_off` that it could have gone on. In that case `stalled` means that nothing stands in its way.
  RESIDUA_OUTLINE std::optional<Status> run(bool is_stationary, bool has_levelled_off) {
    probes_.begin();
    for (Index j = 0; j < size_; ++j) {
      sizes_[j] = natural_size(j);
      redundant_[j] = !uncertainty_.determines(j);
    }
    redundant_ = find_redundant(model_, on_bound_, redundant_, uncertainty_.rank(), x_);
    for (Index j = next_suspect(); j >= 0 && !probes_.has_found_lower(); j = next_suspect()) {
      if (model_.monitor.has_refused_probe() || !examine(j)) break;
    }
    model_.problem.forget_tuning();
    if (probes_.has_found_lower()) return is_stationary ? Status::flat : Status::stalled;
    if (plateau_) return cause = plateau_, Status::flat;

    if (!is_stationary) {
      KinkSearch<Model> search(model_, probes_, here_);
      const bool is_minimum = search.is_stationary();
      cause = search.obstacle;
      if (has_levelled_off && !limits_.any() && !search.has_met_kink() && !cause) return probes_.begin(), std::nullopt;
      if (cause) slide_along_obstacle(cause.parameter());
      if (!is_minimum) return Status::stalled;
      here_.quadratic = search.gentlest;
    }
    if (!is_stationary || limits_.any()) measure_uncertainty();
    cause = limit_;
    return limits_.any() ? Status::flat : Status::converged;
  }

 private:
  /// A profile that rises to both sides within this distance has a minimum. Further out it has a level floor.
  static constexpr auto near_wall = Scalar(0.5);

  /// The scatter of one residual.
  [[nodiscard]] Scalar scatter() const {
    return model_.residual_norm() / std::sqrt(static_cast<Scalar>(model_.problem.accuracy().rows));
  }

  /// The scale on which parameter j matters, which is mostly its magnitude. That of a position among the x is their
  /// range at most. That of a parameter near zero is its standard error, if the model is about linear over that.
  Scalar natural_size(Index j) {
    const Scalar value = model_.x[j];
    const Scalar size = x_.at(-1) < value && value < x_.at(2) ? std::min(sizes_[j], x_.width()) : sizes_[j];
    const Scalar error = scatter() * here_.quadratic.inverse_scale()[j];
    if (on_bound_[j] || error <= size) return size;
    const Scalar step = std::copysign(error, here_.quadratic.gradient[j]);
    const Scalar predicted = here_.quadratic.gradient[j] * step + scatter() * scatter() / 2;
    const Scalar ratio = probes_.rise_after(step * Vec::Unit(size_, j)) / predicted;
    return ratio > Scalar(0.5) && ratio < 2 ? error : size;
  }

  /// How the free parameters follow when the unused parameter j changes by its size.
  Vec tangent(Index j) {
    Vec step = sizes_[j] * Vec::Unit(size_, j);
    here_.quadratic.minimise(Vec::Zero(size_), here_.unused, step, here_.factor);
    return step - here_.step;
  }

  /// Solves for the undamped step with the examined parameters held. Returns the parameter that moves furthest for its
  /// size, along a direction that J leaves free or else along a long step, and -1 if there is neither.
  Index next_suspect() {
    here_.held = on_bound_ || examined_;
    here_.solve_gauss_newton(rank_tolerance_);
    Vec direction = here_.step;
    for (Index j = 0; j < size_; ++j) {
      if (!here_.unused[j] || here_.held[j]) continue;
      direction = tangent(j);
      break;
    }
    Index leader = 0;
    const Scalar longest = direction.cwiseQuotient(sizes_).cwiseAbs().maxCoeff(&leader);
    return longest > Scalar(longest_trusted_step) ? leader : -1;
  }

  /// Finds out what parameter j is, and holds it. False if it is sound after all, so that no other is suspect.
  bool examine(Index j) {
    // Where J is singular at a minimum, the step is hundreds of times too long. A weak parameter's is far shorter.
    constexpr Scalar singular_step = 8;
    Profile<Model> profile(model_, probes_, examined_, j, sizes_[j]);
    if (redundant_[j]) {
      examine_redundant(j, profile);
    } else {
      const Scalar outward = profile.find_wall(1);
      if (outward > near_wall) profile.try_opposite();
      const Scalar inward = probes_.has_found_lower() ? 0 : profile.find_wall(-1);
      const bool is_minimum = std::min(outward, inward) < infinity<Scalar> &&
                              (outward <= near_wall || profile.is_bounded(1)) &&
                              (inward <= near_wall || profile.is_bounded(-1));
      if (is_minimum && here_.has_full_rank() && std::abs(here_.step[j]) < singular_step * sizes_[j]) return false;
      if (std::max(outward, inward) > near_wall && !probes_.has_found_lower()) profile.search_widely(x_);
      if (!is_minimum) note_level(j, outward, inward);
    }
    examined_[j] = true;
    return true;
  }

  /// J shows nothing of a parameter that acts through a branch, so even a redundant one may lead lower.
  void examine_redundant(Index j, Profile<Model>& profile) {
    // Each takes a few solves, and a large problem may have hundreds.
    constexpr Index most_examined = 16;
    // A parameter that is switched off is brought back only if that gains as much as a term of five standard errors, or
    // else a tenth of the cost. Otherwise an absent line would be sent to chase the noise.
    const Scalar significant = std::min(25 * scatter() * scatter() / 2, model_.cost / 10);
    if (examined_.count() >= most_examined) {
      examined_ = examined_ || (here_.unused && redundant_);
    } else if (here_.quadratic.scale[j] > 0) {
      if (profile.is_level(near_wall)) return;
      for (const Scalar side : {Scalar(1), Scalar(-1)}) profile.find_wall(side);
    } else if (acts_through_branch(j)) {
      for (const Scalar side : {Scalar(1), Scalar(-1)}) profile.find_wall(side);
      profile.search_widely(x_);
      if (!plateau_)
        plateau_ = Cause::about(
            "the model has no slope in @, although it depends on it; fix it there, or make the model smooth", j);
    } else if ((on_bound_ && model_.box.lower.array() != model_.box.upper.array()).any()) {
      probes_.begin(significant);
      profile.search_widely(x_);
      if (!probes_.has_found_lower()) probes_.begin();
    }
  }

  /// Whether the cost changes with a parameter whose column of J is zero everywhere.
  bool acts_through_branch(Index j) {
    const Scalar value = model_.x[j];
    const Scalar middle = x_.width() > 0 ? x_.at(Scalar(0.5)) - value : -value / 2;
    return std::ranges::any_of(std::array{middle, sizes_[j] * 2, -sizes_[j] * 2}, [&](Scalar shift) {
      const Scalar rise = probes_.rise_after(shift * Vec::Unit(size_, j));
      return std::isfinite(rise) && std::abs(rise) > probes_.tolerance();
    });
  }

  /// Notes a parameter in which the cost is level, given the distances at which its profile rises.
  void note_level(Index j, Scalar outward, Scalar inward) {
    const Scalar effect = here_.quadratic.scale[j] * sizes_[j];
    if (std::isinf(outward) && std::isinf(inward) && effect * effect <= probes_.tolerance()) {
      if (!plateau_)
        plateau_ = Cause::about("the model does not respond to @ here; start where it has an effect, or fix it", j);
      return;
    }
    limits_[j] = true;
    if (limit_) return;
    const bool runs_away = outward > near_wall && std::isfinite(inward);
    limit_ = Cause::about(
        runs_away ? "@ runs to infinity while the cost levels off; fix it, or fit the simpler model that is its limit"
                  : "the cost is level in @ here, as other parameters make up for it; fix it, or fit a simpler model",
        j);
  }

  /// Finishes the others while parameter j stays at a jump or an edge. An edge that lies aslant stops them again at
  /// once, so a gain that the noise could hide is not pursued.
  void slide_along_obstacle(Index j) {
    probes_.begin(std::min(scatter() * scatter() / 8, model_.cost / 100));
    Profile<Model>(model_, probes_, examined_, j, sizes_[j]).finish_here();
  }

  /// Sets the errors with the limits held. What still moves on the way to one is undetermined.
  void measure_uncertainty() {
    // At a limit that the tolerance has let the solve reach, a quantity that has settled moves by a thousandth of its
    // error, or less, when the runaway parameter doubles. One that has not moves by about its whole value.
    const Scalar settled_move = scatter() / 32;
    here_.held = on_bound_ || limits_;
    uncertainty_.set_from_model(here_.quadratic, here_.held, rank_tolerance_, here_.factor);
    here_.solve_gauss_newton(rank_tolerance_);
    for (Index j = 0; j < size_; ++j) {
      if (limits_[j]) uncertainty_.add_limit(j, tangent(j) / settled_move, here_.quadratic.scale);
    }
  }

  Model& model_;
  Probes<Model>& probes_;
  Uncertainty<Scalar, size_at_compile_time>& uncertainty_;
  Index size_;
  Scalar rank_tolerance_;
  Range<Scalar> x_;
  Chosen on_bound_;                                ///< the fixed parameters too
  Subproblem<Scalar, size_at_compile_time> here_;  ///< the model's own, with more parameters held
  Vec sizes_;                                      ///< the `natural_size` of each parameter
  Chosen examined_;                                ///< found to be degenerate, and held since
  Chosen limits_;                                  ///< those in which the cost is level, although they have an effect
  Chosen redundant_;                               ///< undetermined everywhere
  Cause limit_;                                    ///< names the first of the limits
  Cause plateau_;  ///< names a parameter that does nothing here, or only through a branch
};

}  // namespace residua::detail
