#pragma once

#include <algorithm>

#include "residua/diff/differences/step.hpp"

namespace residua::detail {

/// Holds the step for one column of J, and judges from the function's response to it whether a search for a better one
/// is needed. A search costs many evaluations, so it is not repeated while the response stays like that after the last.
template <class Scalar>
class StepMonitor {
  using Step = DifferenceStep<Scalar>;

 public:
  Step step;

  /// Keeps the response to a step that a search has just found, as the best that is to be had.
  void set_baseline(const StepResponse<Scalar>& response, bool is_central) {
    baseline_ = response;
    is_baseline_central_ = is_central;
  }

  /// Whether a long step has become far less exact than when it was found. Terms that cancel, as those of a line far
  /// from the origin do, can grow while f does not, and their rounding grows with them.
  [[nodiscard]] bool has_outgrown_long_step(const StepResponse<Scalar>& now) const {
    constexpr Scalar margin = 256;  // well beyond the chance variation of rounding errors
    return step.is_long() && now.is_resolved() && now.error() > margin * step.error;
  }

  /// Whether the response is poor, and a search might improve on it.
  [[nodiscard]] bool needs_search(const StepResponse<Scalar>& now, bool is_central) const {
    const bool has_baseline = baseline_.magnitude + baseline_.change > 0 && is_baseline_central_ == is_central;
    // If the last search found no effect of the parameter, there is nothing to look for until it has one.
    if (has_baseline && !baseline_.is_resolved()) return now.is_resolved();
    if (!now.is_resolved()) return true;
    const bool is_like_baseline =
        has_baseline && now.change < drift * baseline_.change && baseline_.change < drift * now.change;
    const Scalar allowed = is_like_baseline ? std::max(Scalar(1), drift * badness(baseline_, is_central)) : 1;
    if (badness(now, is_central) > allowed) return true;
    // The step for a noisy function suits only the response for which it was found.
    return has_baseline && !is_like_baseline && step.error > Step::good_error;
  }

  /// An estimate of the relative error of the column.
  [[nodiscard]] Scalar error(const StepResponse<Scalar>& now, bool is_central) const {
    // Noise shows in a second difference, so it can be no larger than one that was measured.
    const Scalar noise = is_central ? std::min(step.noise, now.second_difference) : step.noise;
    const Scalar noise_error = (now.rounding() + noise) / (now.change + now.second_difference);
    if (!is_central || step.is_long()) return std::max(noise_error, step.error);
    // The truncation error is (h / L)^2 / 6, where h / L is about the error of a forward difference. If that is large,
    // f has a kink or a stationary point here, and the formula does not apply.
    const Scalar relative_step = now.error() < StepResponse<Scalar>::max_usable_error ? now.error() : 0;
    return noise_error + relative_step * relative_step / 6;
  }

 private:
  /// The response may drift from the baseline by this factor as the parameters move. With much less, the searches would
  /// recur at every point, and with much more, a step would be kept where it no longer suits.
  static constexpr Scalar drift = 8;

  /// A forward step should change f by about sqrt(epsilon) |f|, and may miss that by this factor either way. It is 1024
  /// in double, which leaves about five digits of the slope, and 16 in float.
  static constexpr Scalar forward_margin = 1 / epsilon_to<Scalar>(1, 5);

  /// The best central step has a second difference of about cbrt(epsilon) times its first. At 8 times that, the
  /// truncation error has grown 64 times, and the step counts as too long.
  static constexpr Scalar max_central_curvature = 8 * cbrt_epsilon<Scalar>;

  /// How far a response is from that to a good step, on a scale on which 1 is the most that passes.
  static Scalar badness(const StepResponse<Scalar>& response, bool is_central) {
    if (is_central) {
      const Scalar too_long = response.error() / max_central_curvature;
      const Scalar too_short = response.rounding() / response.change / Step::ideal_error;
      return std::max(too_long, too_short);
    }
    // A forward difference measures no curvature, so its step is judged by the size of the change alone.
    const Scalar ratio_to_ideal = response.change / response.magnitude / Step::ideal_error;
    return std::max(ratio_to_ideal, 1 / ratio_to_ideal) / forward_margin;
  }

  StepResponse<Scalar> baseline_;
  bool is_baseline_central_ = false;
};

}  // namespace residua::detail
