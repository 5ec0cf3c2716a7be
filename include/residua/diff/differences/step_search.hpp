#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/core/function_ref.hpp"
#include "residua/diff/differences/step.hpp"

namespace residua::detail {

/// Finds the step for one parameter by trying several lengths, where a step in proportion to the parameter fails: at a
/// start near zero, for a peak far from the origin, or for a function that rounds its values.
template <class Scalar>
class StepSearch {
  using Step = DifferenceStep<Scalar>;

 public:
  /// `probe(h)` evaluates the function at two more points, and returns its response to a step of length h.
  StepSearch(FunctionRef<StepResponse<Scalar>(Scalar)> probe, Scalar parameter)
      : probe_(probe), parameter_(parameter) {}

  /// The best step that a search from `length` finds, or the default step if there is no slope to be seen. The slope of
  /// an objective is wanted most where it vanishes, so an objective also gets a search for its central step.
  Step find(Scalar length, bool is_objective) const {
    // A second difference of more than this many times the rounding of f, of which its three values can explain about
    // four, is taken for curvature.
    constexpr Scalar curvature_margin = 8;
    constexpr Scalar spacing_margin = 64;  // A few bisections lie between a resolved step and the shortest possible.

    const StepResponse<Scalar> first = probe_(length);
    if (first.error() < max_usable_error) {
      // Mostly one rescaling is enough, since the error from curvature goes as h, and that from rounding as 1 / h.
      const bool is_curved = first.second_difference > curvature_margin * first.rounding();
      const Scalar factor = is_curved ? Step::ideal_error / first.error() : first.error() / Step::ideal_error;
      const Scalar rescaled = std::max(length * factor, Step::shortest(parameter_));
      const Scalar error = probe_(rescaled).error();
      // Where curvature and rounding are of one size, the rescaling may have gone the wrong way.
      const Step better = error <= first.error() ? Step{rescaled, error} : Step{length, first.error()};
      if (error < Step::good_error) return {better.forward, std::max(better.error, Step::ideal_error)};
    }
    const Scalar resolved = shortest_resolved(length, first.is_resolved());
    if (!std::isfinite(resolved)) return {};
    // Where the step is this short, it is the spacing of the parameter's values that limits it, not the rounding of f.
    const bool is_limited_by_spacing = resolved <= spacing_margin * Step::shortest(parameter_);
    Step step = find_forward(resolved, is_limited_by_spacing ? 0 : resolved);
    if (!is_objective) return clear_of_kinks(step, resolved);
    if (!is_limited_by_spacing) step.central = find_central(resolved, step.length(parameter_, true));
    return step;
  }

  /// Tries much longer steps for as long as they show no curvature, as where f is linear in the parameter. If one beats
  /// a central difference, it replaces `step` and the result is true.
  bool lengthen(Step& step) const {
    // Four trials, each 64 times as long as the last, take the default central step to beyond the parameter's own size.
    constexpr int max_trials = 4;
    constexpr Scalar growth = 64;
    // The error of the best central difference, which a long step must beat.
    constexpr Scalar central_error = epsilon_to<Scalar>(2, 3);
    // An error this small is the rounding of f alone, which no longer step would lessen.
    constexpr Scalar rounding_error = 16 * epsilon<Scalar>;
    // A trial that is no gain and has an error above this has met curvature, so longer ones would be worse.
    constexpr Scalar curved_error = 16 * Step::ideal_error;

    Step best{0, central_error};
    Scalar length = step.length(parameter_, true);
    for (int trial = 0; trial < max_trials && best.error > rounding_error; ++trial) {
      length *= growth;
      const Scalar error = probe_(length).error();
      if (error < best.error) best = {length, error};
      else if (!(error < curved_error)) break;
    }
    if (best.forward > 0) step = best;
    return best.forward > 0;
  }

 private:
  static constexpr Scalar max_usable_error = StepResponse<Scalar>::max_usable_error;

  /// Steps are found to within this factor. The error is flat near the best step, so a finer search would gain little.
  static constexpr Scalar grid_ratio = 4;

  /// The shortest step that changes f by more than rounding, by bisection on its logarithm. It is infinite for a
  /// parameter that the function ignores.
  Scalar shortest_resolved(Scalar length, bool is_resolved) const {
    // The growth is squared each time, so that about ten trials cover the whole range of a double.
    constexpr Scalar first_growth = 16;
    Scalar low = Step::shortest(parameter_);
    Scalar high = std::min(length, std::numeric_limits<Scalar>::max());
    for (Scalar growth = first_growth; !is_resolved; growth *= growth) {
      low = high;
      high *= growth;
      if (!std::isfinite(high)) return high;
      is_resolved = probe_(high).is_resolved();
    }
    while (high > grid_ratio * low) {
      const Scalar middle = std::sqrt(low) * std::sqrt(high);
      (probe_(middle).is_resolved() ? high : low) = middle;
    }
    return high;
  }

  /// Lengthens the step from the shortest resolved one, while the error from noise falls faster than that from
  /// curvature grows. `quantum` is the step that the rounding of f may hide.
  Step find_forward(Scalar resolved, Scalar quantum) const {
    // These many trials span a factor of 2^48, which is nearly all the digits of a double.
    constexpr int max_trials = 24;
    // The search ends after this many trials in a row that are no better, since a single one may be chance.
    constexpr int max_setbacks = 2;
    // The first trials are ruled by noise, so their errors rise and fall at random and count as no setbacks.
    constexpr int noisy_trials = 5;

    Step best{0, infinity<Scalar>};
    StepResponse<Scalar> response;
    Scalar length = resolved;
    for (int trial = 0, setbacks = 0; trial < max_trials && setbacks < max_setbacks && best.error > Step::ideal_error;
         ++trial, length *= grid_ratio) {
      const Scalar last_change = std::exchange(response, probe_(length)).change;
      // At an inflection the second difference misses the curvature, but the change then grows faster than h^2.
      if (trial > 1 && response.change > std::max(grid_ratio * grid_ratio * last_change, response.second_difference))
        break;
      // A function that rounds may move all its values by equal amounts, which looks like no error at all. So the error
      // is at least what the quantum implies.
      const Scalar error = std::max(response.error(), quantum / length / StepResponse<Scalar>::rounding_margin);
      if (error < best.error) {
        best = {length, std::max(error, Step::ideal_error), response.second_difference};
        setbacks = 0;
      } else if (trial >= noisy_trials) {
        ++setbacks;
      }
    }
    if (best.error < max_usable_error) return best;
    // No step shows a slope. Either f is stationary here, or it is flat here and changes only far away.
    const StepResponse<Scalar> shortest = probe_(resolved);
    const bool is_stationary =
        shortest.change < max_usable_error * shortest.second_difference && std::isfinite(shortest.second_difference);
    return is_stationary ? Step{std::max(resolved, Step{}.length(parameter_, false))} : Step{};
  }

  /// A central step is derived from the forward one as if f were smooth, and may reach across a kink. If so, a short
  /// step serves for both: one that stops before the kink, or else one that takes the mean of its two slopes.
  Step clear_of_kinks(const Step& step, Scalar resolved) const {
    if (step.forward > 0 && step.error < Step::good_error) {
      const bool is_smooth = probe_(step.length(parameter_, true)).error() < std::sqrt(Step::good_error);
      return is_smooth ? step : Step{step.forward, step.error, step.noise, step.forward};
    }
    const StepResponse<Scalar> shortest = probe_(resolved);
    const Scalar length =
        resolved * std::max(Step::ideal_error * shortest.magnitude / shortest.change, grid_ratio * grid_ratio);
    if (!std::isfinite(length)) return step;
    // On a kink both differences grow as the step does. Where noise is the trouble, the second does not grow at all.
    const StepResponse<Scalar> shorter = probe_(length), longer = probe_(grid_ratio * length);
    const bool is_kink = std::abs(longer.change / shorter.change - grid_ratio) < 1 &&
                         longer.second_difference > grid_ratio / 2 * shorter.second_difference;
    return is_kink ? Step{length, Step::ideal_error, 0, length} : step;
  }

  /// A central difference is exact for a parabola, so its step is doubled until the third derivative shows. If it never
  /// does, the `proposed` step stays, unless all the longer ones were exact but for rounding.
  Scalar find_central(Scalar resolved, Scalar proposed) const {
    // Each doubling costs two evaluations, and ten of them gain three digits over the rounding of f.
    constexpr int max_doublings = 10;
    // The discrepancy that the third derivative causes goes as h^3, so a doubling multiplies it by 8. Noise seldom
    // gives a growth between these limits twice in a row.
    constexpr Scalar min_cubic_growth = 5;
    constexpr Scalar max_cubic_growth = 12;
    // A discrepancy of more than this many times the rounding of f is real. One of less than the rounding divided by
    // this is too small to measure a growth from.
    constexpr Scalar discrepancy_margin = 4;
    // Where all steps were exact, this multiple of the first is taken, which is two doublings short of the longest.
    constexpr Scalar exact_multiple = 1 << (max_doublings - 2);

    StepResponse<Scalar> shorter = probe_(resolved);
    Scalar last_discrepancy = 0;
    bool is_exact = true;
    for (int k = 0, cubic_growths = 0; k < max_doublings; ++k) {
      const StepResponse<Scalar> longer = probe_(std::ldexp(resolved, k + 1));
      if (!std::isfinite(longer.second_difference)) return proposed;
      const Scalar discrepancy = std::abs(longer.change / 2 - shorter.change);  // h times that of the two slopes
      const bool is_cubic = last_discrepancy > shorter.rounding() / discrepancy_margin &&
                            discrepancy > min_cubic_growth * last_discrepancy &&
                            discrepancy < max_cubic_growth * last_discrepancy;
      cubic_growths = is_cubic ? cubic_growths + 1 : 0;
      if (cubic_growths == 2) return std::ldexp(resolved, k - 2);  // the step at which that growth began
      is_exact = is_exact && discrepancy <= discrepancy_margin * shorter.rounding();
      last_discrepancy = discrepancy;
      shorter = longer;
    }
    return is_exact ? std::max(exact_multiple * resolved, proposed) : proposed;
  }

  FunctionRef<StepResponse<Scalar>(Scalar)> probe_;
  Scalar parameter_;
};

}  // namespace residua::detail
