#pragma once

// Steps along a line: the path that is a ray, and the controls that choose how far to go along it.

#include <algorithm>
#include <cmath>

#include "residua/core/status.hpp"
#include "residua/iteration/step_rules.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// Makes GradientDescent take every step as x <- x - alpha g, with no line search.
struct FixedStep {
  double alpha = 0;  ///< the step size, or learning rate; it must be positive

  /// Says what is wrong with alpha, if anything is.
  [[nodiscard]] Cause fault() const {
    return alpha > 0 && std::isfinite(alpha) ? Cause() : Cause("FixedStep::alpha must be positive and finite");
  }
};

/// The backtracking line search of DampedNewton and GradientDescent: accepts the first size t = initial * shrink^m with
///   f(x + t d) <= f(x) + sufficient_decrease * t * g'd.
struct Armijo {
  double shrink = 0.5;                ///< delta, in (0, 1)
  double sufficient_decrease = 1e-4;  ///< sigma, in (0, 1/2), so that a full Newton step passes near the minimum
  double initial = 1;                 ///< alpha, the first size that is tried

  /// Names the first field that is out of its range. It is empty if all are sound.
  [[nodiscard]] Cause fault() const {
    if (!(shrink > 0 && shrink < 1)) return {"Armijo::shrink must be in (0, 1)"};
    if (!(sufficient_decrease > 0 && sufficient_decrease < 0.5))
      return {"Armijo::sufficient_decrease must be in (0, 1/2)"};
    return initial > 0 && std::isfinite(initial) ? Cause() : Cause("Armijo::initial must be positive and finite");
  }

  /// Whether a step meets the condition. False for a NaN cost, so that a step out of the model's domain is shortened
  /// like any other.
  template <class Scalar>
  [[nodiscard]] bool accepts(const detail::Trial<Scalar>& trial) const {
    return trial.linear_change < 0 &&
           trial.cost_change <= static_cast<Scalar>(sufficient_decrease) * trial.linear_change;
  }
};

namespace detail {

/// The Path of the steps t d, where `find_direction(model)` gives d at each point.
template <class Model, class FindDirection>
class Ray {
  using Scalar = typename Model::Scalar;

 public:
  Ray(const Model& /*model*/, FindDirection find_direction) : find_direction_(find_direction) {}

  Scalar prepare(Model& model) {
    direction_ = find_direction_(model);
    return 1;
  }

  [[nodiscard]] typename Model::Vec step(const Model& /*model*/, Scalar size) const { return size * direction_; }

 private:
  FindDirection find_direction_;
  typename Model::Vec direction_;
};

/// The Control that takes every step at one size, uphill too. Only a step that cannot be evaluated is shortened.
template <class Scalar>
class FixedControl {
 public:
  static constexpr bool counts_rejections = false;
  explicit FixedControl(Scalar size) : full_size_(size) {}

  void begin(const auto& /*model*/, Scalar /*suggested*/) { size_ = full_size_; }
  [[nodiscard]] Scalar size() const { return size_; }

  bool accepts(const auto& model, const Trial<Scalar>& trial) {
    if (!std::isnan(trial.cost_change)) return true;
    // A solve that has been going uphill and now overflows has diverged, so it gives up.
    const bool is_uphill = model.cost > model.best_cost + model.cost_noise();
    size_ = is_uphill ? 0 : size_ / 2;
    return false;
  }

 private:
  Scalar full_size_;
  Scalar size_ = 0;
};

/// Where each of Armijo's searches begins.
enum class FirstSize {
  initial,     ///< at Armijo::initial, for a direction whose length means something, as Newton's does
  above_last,  ///< one notch above the last accepted size, for the gradient, whose length depends on the units
};

/// The Control of Armijo's backtracking.
template <class Scalar>
class ArmijoControl {
 public:
  static constexpr bool counts_rejections = false;

  explicit ArmijoControl(const Armijo& rule, FirstSize first_size = FirstSize::initial)
      : rule_(rule), first_size_(first_size) {}

  void begin(const auto& model, Scalar /*suggested*/) {
    if (first_size_ == FirstSize::above_last && size_ != 0) {
      size_ /= static_cast<Scalar>(rule_.shrink);
      return;
    }
    size_ = static_cast<Scalar>(rule_.initial);
    if (first_size_ == FirstSize::initial) return;
    // In small units, the very first step along the gradient might not move the point at all.
    const Scalar unit = model.problem.unit();
    const Scalar least = sqrt_epsilon<Scalar> * norm(model.x) / norm(model.descent()) / unit / unit;
    if (std::isfinite(least)) size_ = std::max(size_, least);
  }
  [[nodiscard]] Scalar size() const { return size_; }

  bool accepts(const auto& /*model*/, const Trial<Scalar>& trial) {
    if (rule_.accepts(trial)) return true;
    size_ *= static_cast<Scalar>(rule_.shrink);
    return false;
  }

 private:
  Armijo rule_;
  FirstSize first_size_;
  Scalar size_ = 0;
};

/// The Control of Wolfe's search. It brackets a size that meets Armijo's condition and at which the slope has also
/// risen. That makes the curvature along the step positive, which a quasi-Newton update needs.
template <class Scalar>
class WolfeControl {
 public:
  static constexpr bool counts_rejections = false;

  void begin(const auto& /*model*/, Scalar suggested) {
    size_ = suggested;
    too_short_ = 0;
    too_long_ = infinity<Scalar>;
    rounds_ = 0;
  }
  [[nodiscard]] Scalar size() const { return size_; }

  bool accepts(auto& model, const Trial<Scalar>& trial) {
    const Scalar slope = Armijo().accepts(trial) ? model.trial_slope() : not_a_number<Scalar>;
    if (std::isnan(slope)) {
      too_long_ = size_;
      size_ = too_short_ > 0 ? (too_short_ + too_long_) / 2
                             : size_ * backtrack_fraction(trial.cost_change, trial.linear_change);
      // Noise can close the bracket on nothing, and the search then falls back on backtracking.
      if (too_short_ > 0 && ++rounds_ >= most_rounds) too_short_ = 0;
      return false;
    }
    // At a bound, a larger size may give the same step.
    const bool is_stuck = too_short_ > 0 && trial.linear_change == short_linear_change_;
    if (slope >= curvature_condition * trial.linear_change || is_stuck || ++rounds_ > most_rounds) return true;
    too_short_ = size_;
    short_linear_change_ = trial.linear_change;
    size_ = std::isfinite(too_long_) ? (too_short_ + too_long_) / 2 : growth * size_;
    return false;
  }

 private:
  /// The c2 that Nocedal and Wright give for quasi-Newton methods.
  static constexpr auto curvature_condition = Scalar(0.9);
  /// Without a bracket the size grows by this factor, so the rounds reach 10^7 times the suggested size. After them,
  /// Armijo's condition alone suffices.
  static constexpr Scalar growth = 4;
  static constexpr int most_rounds = 12;

  Scalar size_ = 0;
  Scalar too_short_ = 0;
  Scalar too_long_ = 0;
  Scalar short_linear_change_ = 0;  ///< g'd at the size `too_short_`
  int rounds_ = 0;
};

}  // namespace detail
}  // namespace residua
