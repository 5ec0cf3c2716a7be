#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/linear/direct/reduced_problem.hpp"

namespace residua::detail {

/// Bounded least squares by the active-set method of Lawson and Hanson, with the two-sided bounds of Stark and Parker.
///
/// It keeps a QR factorisation of the free columns, with the residuals as a last column. Freeing a parameter takes one
/// Householder reflection and holding one a sweep of Givens rotations, so a change costs as much as reading the rows.
/// The cost falls with each change, and the free columns stay independent whatever the rank.
template <class Scalar, int N>
class ActiveSet {
 public:
  /// `reduced` is the problem at x, which lies in the box. Every parameter begins as held.
  ActiveSet(const ReducedProblem<Scalar, N>& reduced, const Box<Scalar, N>& box, Vector<Scalar, N>& x)
      : rows_(reduced.rows.rows, x.size() + 1),
        scale_(reduced.scale),
        box_(box),
        x_(x),
        order_(x.size()),
        step_(x.size()),
        rank_tolerance_(reduced.tolerance()) {
    for (Index j = 0; j <= size(); ++j) std::copy_n(reduced.rows.column(j), rows_.rows, rows_.column(j));
    for (Index j = 0; j < size(); ++j) order_[j] = j;
    initial_residual_ = projected_norm(size());
  }

  /// Moves x to the minimum in the box, exactly onto its active bounds. Returns false if rounding causes a cycle.
  bool minimise() {
    // A parameter is seldom freed more than a few times, so only a cycle reaches this limit.
    const Index max_releases = 100 + 20 * size();
    for (Index releases = 0; releases < max_releases; ++releases) {
      const Index best = best_to_release();
      if (best < 0) return true;
      release(best);
      while (!step_to_minimum()) {
        for (Index k = free_count_ - 1; k >= 0; --k) {
          if (box_.blocks(order_[k], x_[order_[k]], step_[k])) hold(k);
        }
      }
    }
    return false;
  }

 private:
  /// The relative error of a projected column, and of its product with the residuals: a few roundings.
  static constexpr Scalar product_error = 4 * epsilon<Scalar>;

  [[nodiscard]] Index size() const { return x_.size(); }

  /// The product of the parts of two columns that are orthogonal to all free columns.
  [[nodiscard]] Scalar projected_product(Index a, Index b) const {
    return dot(rows_.column(a) + free_count_, rows_.column(b) + free_count_, rows_.rows - free_count_);
  }
  [[nodiscard]] Scalar projected_norm(Index j) const { return std::sqrt(projected_product(j, j)); }

  /// The place in `order_` of the held parameter whose release would lower the cost most, or -1 if none would lower it
  /// by more than rounding.
  [[nodiscard]] Index best_to_release() const {
    const Scalar residual = projected_norm(size());
    Index best = -1;
    Scalar best_gain = 0;
    for (Index k = free_count_; k < size(); ++k) {
      const Index j = order_[k];
      const Scalar slope = projected_product(j, size());
      if (slope == 0 || box_.blocks(j, x_[j], -slope)) continue;
      const Scalar length = projected_norm(j);
      // The factor of two keeps the free columns clear of the rank test that follows this method.
      const bool is_dependent = length <= 2 * rank_tolerance_;
      const Scalar rounding = product_error * (residual + length * initial_residual_);
      if (is_dependent || std::abs(slope) <= std::max(rounding, best_gain * length)) continue;
      best_gain = std::abs(slope) / length;
      best = k;
    }
    return best;
  }

  /// Frees the parameter at this place in `order_`, and adds its column to the triangle.
  void release(Index place) {
    std::swap(order_[free_count_], order_[place]);
    const Index top = free_count_++;
    Scalar* column = rows_.column(order_[top]);
    const Reflection<Scalar> reflection(column[top], column + free_count_, rows_.rows - free_count_);
    for (Index k = free_count_; k <= size(); ++k) {
      Scalar* other = rows_.column(k < size() ? order_[k] : k);
      reflection.apply(other[top], other + free_count_);
    }
    std::fill(column + free_count_, column + rows_.rows, Scalar(0));
  }

  /// Holds the parameter at this place in `order_`, and makes the remaining free columns triangular again.
  void hold(Index place) {
    std::rotate(&order_[place], &order_[place] + 1, order_.data() + free_count_);
    for (--free_count_; place < free_count_; ++place) {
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

  /// Moves the free parameters towards their minimum. Returns false if the step ended at a bound.
  bool step_to_minimum() {
    Scalar* residuals = rows_.last_column();
    for (Index k = 0; k < free_count_; ++k) step_[k] = -residuals[k];
    for (Index k = free_count_ - 1; k >= 0; --k) {
      const Scalar z = step_[k] / rows_(k, order_[k]);
      add_multiple(-z, rows_.column(order_[k]), step_.data(), k);
      step_[k] = z / scale_[order_[k]];
    }
    const auto bound = [&](Index k) { return (step_[k] < 0 ? box_.lower : box_.upper)[order_[k]]; };
    // This is the fraction of the step at which a parameter meets its bound. Any value above one means never.
    const auto reach = [&](Index k) { return step_[k] == 0 ? 2 : (bound(k) - x_[order_[k]]) / step_[k]; };
    Scalar fraction = 1;
    for (Index k = 0; k < free_count_; ++k) fraction = std::min(fraction, reach(k));
    bool is_inside = true;
    for (Index k = 0; k < free_count_; ++k) {
      const Index j = order_[k];
      x_[j] = reach(k) <= fraction ? bound(k) : std::clamp(x_[j] + fraction * step_[k], box_.lower[j], box_.upper[j]);
      residuals[k] *= 1 - fraction;
      is_inside = is_inside && !box_.blocks(j, x_[j], step_[k]);
    }
    return is_inside;
  }

  SmallBuffer<Scalar> rows_;  ///< Q'[W r], where Q makes the free columns of W triangular
  const Vector<Scalar, N>& scale_;
  const Box<Scalar, N>& box_;
  Vector<Scalar, N>& x_;
  Scratch<Index, stack_parameters> order_;  ///< the free parameters in the order of the triangle, then the held ones
  Scratch<Scalar, stack_parameters> step_;  ///< of the free parameters, in that order
  Scalar rank_tolerance_;
  Scalar initial_residual_ = 0;  ///< |r| at the start, which sets the rounding in all later residuals
  Index free_count_ = 0;
};

/// Moves the point of a problem to its minimum in the box, and marks the fit as stalled if that fails.
template <class Scalar, int N>
void minimise_by_active_set(const ReducedProblem<Scalar, N>& reduced, LinearProblem<Scalar, N>& problem,
                            Fit<Scalar, N>& fit) {
  if (ActiveSet<Scalar, N>(reduced, problem.box, problem.x).minimise()) return;
  fit.status = Status::stalled;
  fit.cause = {"rounding hides which bounds are active; damp the fit, or leave out columns that are nearly dependent"};
}

}  // namespace residua::detail
