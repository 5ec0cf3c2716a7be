#pragma once

// A control owns the size of the step. `size()` is the next to try, and `accepts(model, trial)` judges the outcome and
// sets the size after it. `begin(model, natural)` is called at each new point, with the size that the path suggests.

#include <algorithm>
#include <cmath>

#include "residua/iteration/local_model.hpp"

namespace residua {  // the same in every build

/// Gradient descent with x <- x - alpha g.
struct FixedStep {
  double alpha = 0;

  [[nodiscard]] Cause fault() const {
    return alpha > 0 && std::isfinite(alpha) ? Cause() : Cause("FixedStep::alpha must be positive and finite");
  }
};

/// Backtracking line search: accepts the first size t = initial * shrink^m with
///   f(x + t d) <= f(x) + sufficient_decrease * t * g'd.
struct Armijo {
  double shrink = 0.5;                ///< delta, in (0, 1)
  double sufficient_decrease = 1e-4;  ///< sigma, in (0, 1/2), so that a full Newton step passes near the minimum
  double initial = 1;                 ///< alpha

  [[nodiscard]] Cause fault() const {
    if (!(shrink > 0 && shrink < 1)) return {"Armijo::shrink must be in (0, 1)"};
    if (!(sufficient_decrease > 0 && sufficient_decrease < 0.5))
      return {"Armijo::sufficient_decrease must be in (0, 1/2)"};
    return initial > 0 && std::isfinite(initial) ? Cause() : Cause("Armijo::initial must be positive and finite");
  }

  /// False for a NaN cost, so that a step out of the model's domain is shortened like any other.
  template <class Scalar>
  [[nodiscard]] bool accepts(const detail::Trial<Scalar>& trial) const {
    return trial.linear_change < 0 &&
           trial.cost_change <= static_cast<Scalar>(sufficient_decrease) * trial.linear_change;
  }
};

namespace detail {

/// Takes every step as the formula gives it, uphill too. Only one that cannot be evaluated is shortened.
template <class Scalar>
class FixedControl {
 public:
  static constexpr bool retries_count = false;
  explicit FixedControl(Scalar size) : full_(size) {}

  template <class Model>
  void begin(const Model& /*model*/, Scalar /*natural*/) {
    size_ = full_;
  }
  [[nodiscard]] Scalar size() const { return size_; }

  template <class Model>
  bool accepts(const Model& model, const Trial<Scalar>& trial) {
    // A walk that has been going uphill and now leaves the numbers has diverged; a size of 0 ends it.
    if (std::isnan(trial.cost_change)) size_ = model.cost > model.best_cost + model.cost_noise() ? 0 : size_ / 2;
    return !std::isnan(trial.cost_change);
  }

 private:
  Scalar full_;
  Scalar size_ = 0;
};

template <class Scalar>
class ArmijoControl {
 public:
  static constexpr bool retries_count = false;

  /// A direction with no natural length, as the gradient has none, starts each search one notch above the last size.
  ArmijoControl(const Armijo& rule, bool remembers) : rule_(rule), remembers_(remembers) {}

  template <class Model>
  void begin(const Model& model, Scalar /*natural*/) {
    const auto shrink = static_cast<Scalar>(rule_.shrink);
    const bool is_first = size_ == 0;
    size_ = remembers_ && !is_first ? size_ / shrink : static_cast<Scalar>(rule_.initial);
    if (!remembers_ || !is_first) return;
    // In small units the first step may not move the point at all.
    const Scalar least = epsilon_to<Scalar>(1, 2) * norm(model.x) / norm(model.first.descent) / model.problem.unit() /
                         model.problem.unit();
    if (std::isfinite(least)) size_ = std::max(size_, least);
  }
  [[nodiscard]] Scalar size() const { return size_; }

  template <class Model>
  bool accepts(const Model& /*model*/, const Trial<Scalar>& trial) {
    if (rule_.accepts(trial)) return true;
    size_ *= static_cast<Scalar>(rule_.shrink);
    return false;
  }

 private:
  Armijo rule_;
  bool remembers_;
  Scalar size_ = 0;
};

/// The fraction of a rejected step at which a parabola through what was seen has its minimum, kept in [0.1, 0.5].
/// Branch-free, so that it serves lanes too.
template <class V>
V backtrack_fraction(V cost_change, V linear_change) {
  const V vertex = linear_change / (2 * (linear_change - cost_change));
  return select(vertex > V(0.5), V(0.5), select(vertex > V(0.1L), vertex, V(0.1L)));
}

/// Brackets a size with Armijo's decrease at which the slope has also risen to 0.9 of what it was. That makes the
/// curvature along the step positive, which a quasi-Newton update needs.
template <class Scalar>
class WolfeControl {
 public:
  static constexpr bool retries_count = false;

  template <class Model>
  void begin(const Model& /*model*/, Scalar natural) {
    size_ = natural;
    low_ = 0;
    high_ = infinity<Scalar>;
    lengthenings_ = 0;
  }
  [[nodiscard]] Scalar size() const { return size_; }

  template <class Model>
  bool accepts(Model& model, const Trial<Scalar>& trial) {
    const Scalar slope = Armijo().accepts(trial) ? model.trial_slope() : not_a_number<Scalar>;
    if (std::isnan(slope)) {
      high_ = size_;
      size_ = low_ > 0 ? (low_ + high_) / 2 : size_ * backtrack_fraction(trial.cost_change, trial.linear_change);
      if (low_ > 0 && ++lengthenings_ >= most_lengthenings) low_ = 0;  // noise can close the bracket on nothing
      return false;
    }
    // At a bound a longer step may be no longer at all.
    const bool is_stuck = low_ > 0 && trial.linear_change == low_change_;
    if (slope >= Scalar(0.9) * trial.linear_change || is_stuck || ++lengthenings_ > most_lengthenings) return true;
    low_ = size_;
    low_change_ = trial.linear_change;
    size_ = std::isfinite(high_) ? (low_ + high_) / 2 : 4 * size_;
    return false;
  }

 private:
  static constexpr int most_lengthenings = 12;
  Scalar size_ = 0;
  Scalar low_ = 0;
  Scalar high_ = 0;
  Scalar low_change_ = 0;
  int lengthenings_ = 0;
};

/// The radius of a trust region after a step of this length, by Moré's rule. `gain` is the real decrease over the
/// predicted one. It serves lanes too.
template <class V>
V next_radius(V radius, V length, V gain, V cost_change, V linear_change) {
  const V grown = select((gain > V(0.75)) | (length < V(0.9L) * radius), 2 * length, radius);
  if (all(gain >= V(0.25))) return grown;
  const V shrunk = backtrack_fraction(cost_change, linear_change) * select(length < radius, length, radius);
  return select(gain >= V(0.25), grown, shrunk);
}

/// Keeps the step within the region where the quadratic model has proved right.
template <class Scalar, class Metric>
class TrustControl {
 public:
  static constexpr bool retries_count = true;
  explicit TrustControl(const Metric& metric, Scalar radius = 0) : metric_(metric), radius_(radius) {}

  template <class Model>
  void begin(const Model& /*model*/, Scalar natural) {
    if (radius_ == 0) radius_ = natural;
  }
  [[nodiscard]] Scalar size() const { return radius_; }

  template <class Model>
  bool accepts(const Model& model, const Trial<Scalar>& trial) {
    const Scalar predicted = trial.linear_change + model.first.quadratic.curvature(model.step()) / 2;
    const Scalar gain = predicted < 0 ? trial.cost_change / predicted : 0;
    const Scalar length = metric_.length(model.step());
    // A step that a bound cut short is no reason to trust the model less.
    const Scalar least = gain >= Scalar(0.25) && model.box.bounded ? radius_ / 2 : 0;
    radius_ = std::max(least, next_radius(radius_, length, gain, trial.cost_change, trial.linear_change));
    return gain > Scalar(1e-4);
  }

 private:
  const Metric& metric_;
  Scalar radius_;
};

}  // namespace detail
}  // namespace residua
