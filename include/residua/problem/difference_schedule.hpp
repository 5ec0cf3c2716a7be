#pragma once

#include <cmath>
#include <utility>

#include "residua/problem/problem.hpp"
#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// Decides how accurate a Jacobian by finite differences must be at each stage of a least-squares solve.
///
/// Forward differences serve far from the minimum. They are too rough to decide convergence, so near the end they are
/// verified by one more evaluation, and replaced by central ones if they fail that or progress slows.
template <class Scalar>
class DifferenceSchedule {
 public:
  explicit DifferenceSchedule(RowStream<Scalar>& stream) : stream_(stream), differences_(stream.differences) {}

  /// To be called after each pass that gave derivatives.
  void note_pass() {
    forward_error_ = stream_.takes_differences() && !differences_.central ? differences_.checked_error() : 0;
  }

  /// Verifies forward differences from now on.
  void verify() { differences_.verifies = true; }

  /// Takes note of |J d| / |r| for the undamped step, which is called the ratio below.
  void note_relative_decrement(Scalar ratio) {
    const Scalar last = std::exchange(last_ratio_, ratio);
    const bool may_end_next = ratio < near_ratio && ratio * ratio < next_ratio_at_end * last;
    if (may_end_next) {
      const bool has_failed = differences_.verifies && forward_error_ > most_forward_error;
      // In float, forward differences can never be accurate enough.
      if (has_failed || most_forward_error < sqrt_epsilon<Scalar>) differences_.central = true;
      verify();
    }
    if (ratio < slow_ratio && least_speedup * ratio > last) differences_.central = true;
  }

  /// Whether the last derivatives were forward differences too rough to decide convergence. An error in J moves the
  /// solution by cond(J) times as much, so less is allowed where the smallest pivot of the scaled J'J is small.
  [[nodiscard]] bool is_too_rough(Scalar smallest_pivot) const {
    return forward_error_ > most_forward_error || forward_error_ > most_magnified_error * std::sqrt(smallest_pivot);
  }

  /// Makes the differences as accurate as they can be at a point that may be the minimum.
  Improvement improve(const Scalar* p, const CandidateMinimum<Scalar>& candidate) {
    differences_.central = true;
    if (!stream_.takes_differences()) return Improvement::none;
    // A long step is exact for a parameter in which the model is linear, which matters where errors are magnified.
    const bool tries_long_steps = candidate.is_ill_conditioned && !std::exchange(has_tried_long_steps_, true);
    if (tries_long_steps && stream_.lengthen_steps(p)) return Improvement::jacobian;
    if (is_too_rough(candidate.is_ill_conditioned ? 0 : candidate.smallest_pivot)) return Improvement::jacobian;
    // A step that was the best to be had on the way may be a poor one here.
    if (!candidate.may_retune || !differences_.steps_may_be_stale()) return Improvement::none;
    forget_steps();
    return Improvement::tuning;
  }

  /// Returns to the usual steps.
  void forget_steps() {
    differences_.reset_steps();
    has_tried_long_steps_ = false;
  }

 private:
  /// Error bars are right to about the relative error of J, and should have five digits.
  static constexpr auto most_forward_error = Scalar(1e-5);
  /// The most that this error may become when cond(J) magnifies it.
  static constexpr Scalar most_magnified_error = 10 * most_forward_error;
  /// The next point may be the last where the ratio is below the first of these, and would fall below the second at
  /// its present rate. Verifying sooner wastes evaluations, and verifying later costs a whole further pass.
  static constexpr auto near_ratio = Scalar(1e-2);
  static constexpr auto next_ratio_at_end = Scalar(1e-4);
  /// Below this ratio, a step that fails to divide it by `least_speedup` may be held up by the error of J.
  static constexpr auto slow_ratio = Scalar(1e-3);
  static constexpr Scalar least_speedup = 3;

  RowStream<Scalar>& stream_;
  FiniteDifferences<Scalar>& differences_;
  Scalar last_ratio_ = 1;
  Scalar forward_error_ = 0;  ///< of the last derivatives: infinite if forward and unverified, and 0 unless forward
  bool has_tried_long_steps_ = false;
};

}  // namespace residua::detail
