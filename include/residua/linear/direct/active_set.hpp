#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/linear/direct/reduced.hpp"

namespace residua::detail {

/// Bounded least squares by the active-set method of Lawson and Hanson, with the two-sided bounds of Stark and Parker.
///
/// The rows are rotated so that the free columns form a triangle and the last column stays the residual. Freeing a
/// parameter takes one reflection and holding one a sweep of rotations, so a change costs as much as reading the rows.
/// The cost falls with each change, and the free columns stay independent whatever the rank.
template <class Scalar, int N>
class ActiveSet {
 public:
  ActiveSet(const Reduced<Scalar, N>& reduced, const Box<Scalar, N>& box, Vector<Scalar, N>& x)
      : rows_(reduced.rows.rows, x.size() + 1),
        scale_(reduced.scale),
        box_(box),
        x_(x),
        order_(x.size()),
        step_(x.size()),
        tolerance_(reduced.tolerance()) {
    for (Index j = 0; j <= size(); ++j) std::copy_n(reduced.rows.column(j), rows_.rows, rows_.column(j));
    for (Index j = 0; j < size(); ++j) order_[j] = j;
    first_length_ = length_below(size());
  }

  /// Moves x to the minimum in the box, exactly onto the bounds that hold it. False if rounding made it cycle.
  bool minimise() {
    for (Index changes = 0; changes < 100 + 20 * size(); ++changes) {
      const Index best = most_promising();
      if (best < 0) return true;
      release(best);
      while (!descend()) {
        for (Index k = free_ - 1; k >= 0; --k) {
          if (box_.blocks(order_[k], x_[order_[k]], step_[k])) hold(k);
        }
      }
    }
    return false;
  }

 private:
  [[nodiscard]] Index size() const { return x_.size(); }
  [[nodiscard]] Scalar product_below(Index a, Index b) const {
    return dot(rows_.column(a) + free_, rows_.column(b) + free_, rows_.rows - free_);
  }
  [[nodiscard]] Scalar length_below(Index j) const { return std::sqrt(product_below(j, j)); }

  /// The place of the held parameter whose release would lower the cost most, or -1 if none would beyond rounding.
  [[nodiscard]] Index most_promising() const {
    const Scalar residual = length_below(size());
    Index best = -1;
    Scalar most = 0;
    for (Index k = free_; k < size(); ++k) {
      const Index j = order_[k];
      const Scalar slope = product_below(j, size());
      if (slope == 0 || box_.blocks(j, x_[j], -slope)) continue;
      const Scalar length = length_below(j);
      const Scalar rounding = 4 * epsilon<Scalar> * (residual + length * first_length_);
      if (length <= 2 * tolerance_ || std::abs(slope) <= std::max(rounding, most * length)) continue;
      most = std::abs(slope) / length;
      best = k;
    }
    return best;
  }

  void release(Index place) {
    std::swap(order_[free_], order_[place]);
    const Index top = free_++;
    Scalar* column = rows_.column(order_[top]);
    const Reflection<Scalar> reflection(column[top], column + free_, rows_.rows - free_);
    for (Index k = free_; k <= size(); ++k) {
      Scalar* other = rows_.column(k < size() ? order_[k] : k);
      reflection.apply(other[top], other + free_);
    }
    std::fill(column + free_, column + rows_.rows, Scalar(0));
  }

  void hold(Index place) {
    std::rotate(&order_[place], &order_[place] + 1, order_.data() + free_);
    for (--free_; place < free_; ++place) {
      Scalar* pair = &rows_(place, order_[place]);
      const Scalar length = std::sqrt(pair[0] * pair[0] + pair[1] * pair[1]);
      const Scalar cosine = pair[0] / length;
      const Scalar sine = pair[1] / length;
      for (Index k = place; k <= size(); ++k) {
        Scalar* other = &rows_(place, k < size() ? order_[k] : k);
        other[0] = cosine * other[0] + sine * std::exchange(other[1], cosine * other[1] - sine * other[0]);
      }
      pair[1] = 0;
    }
  }

  /// Moves the free parameters towards their minimum. False if one met a bound on the way.
  bool descend() {
    Scalar* residuals = rows_.last_column();
    for (Index k = 0; k < free_; ++k) step_[k] = -residuals[k];
    for (Index k = free_ - 1; k >= 0; --k) {
      const Scalar z = step_[k] / rows_(k, order_[k]);
      add_multiple(-z, rows_.column(order_[k]), step_.data(), k);
      step_[k] = z / scale_[order_[k]];
    }
    const auto bound = [&](Index k) { return (step_[k] < 0 ? box_.lower : box_.upper)[order_[k]]; };
    const auto reach = [&](Index k) { return step_[k] == 0 ? 2 : (bound(k) - x_[order_[k]]) / step_[k]; };
    Scalar fraction = 1;
    for (Index k = 0; k < free_; ++k) fraction = std::min(fraction, reach(k));
    bool is_inside = true;
    for (Index k = 0; k < free_; ++k) {
      const Index j = order_[k];
      x_[j] = reach(k) <= fraction ? bound(k) : std::clamp(x_[j] + fraction * step_[k], box_.lower[j], box_.upper[j]);
      residuals[k] *= 1 - fraction;
      is_inside = is_inside && !box_.blocks(j, x_[j], step_[k]);
    }
    return is_inside;
  }

  SmallBuffer<Scalar> rows_;
  const Vector<Scalar, N>& scale_;
  const Box<Scalar, N>& box_;
  Vector<Scalar, N>& x_;
  Scratch<Index, stack_parameters> order_;  ///< the free parameters, in the order of the triangle, then the held
  Scratch<Scalar, stack_parameters> step_;  ///< in that order
  Scalar tolerance_;
  Scalar first_length_ = 0;
  Index free_ = 0;
};

/// Moves the point of a problem to its minimum in the box, and marks the fit if that failed.
template <class Scalar, int N>
void minimise_in_box(const Reduced<Scalar, N>& reduced, LinearProblem<Scalar, N>& problem, Fit<Scalar, N>& fit) {
  if (ActiveSet<Scalar, N>(reduced, problem.box, problem.x).minimise()) return;
  fit.status = Status::stalled;
  fit.cause = {"rounding hides which bounds are active; damp the fit, or leave out columns that are nearly dependent"};
}

}  // namespace residua::detail
