#pragma once

#include <algorithm>

#include "residua/model/matrix_source.hpp"
#include "residua/problem/fault_at_start.hpp"
#include "residua/statistics/summarise.hpp"

namespace residua::detail {

/// A view of unweighted rows of A and b in the caller's own memory, which the kernels read without a copy.
template <class Scalar>
struct StoredRows {
  /// The rows that a kernel takes at once, in eight registers. The view holds a whole number of such strips.
  static constexpr int strip = 8 * lane_count<Scalar>;

  Block<const Scalar> a;
  const Scalar* b;
  Index prefetch_distance;  ///< in rows, or 0 for no prefetching
};

/// What all routes of a linear solve work on: the rows, the bounds, the current point, and the cause of a refusal.
///
/// The source is linear, so the rows that the stream gives at a point p are the weighted [A | A p - b].
template <class Scalar, int N>
struct LinearProblem {
  using Vec = Vector<Scalar, N>;

  /// Makes the checks that need no pass over A, and sets x to the feasible point nearest to the origin. `start` serves
  /// only as the values of Fixed parameters.
  LinearProblem(Source<Scalar>& source, const Series* right_side, const Settings<Scalar>& settings, const Vec& start)
      : y(right_side),
        box(start.size()),
        stream(source, y, settings, start.size(), box.lower.data(), box.upper.data()),
        x(start) {
    fault = size() == 0 ? Cause("there are no parameters to fit") : settings.fault(size());
    if (!fault && settings.bounds != nullptr) fault = box.set_bounds(*settings.bounds);
    clamp_to_box();
    if (!fault) fault = box.set_up(x, nullptr, settings.fixed);
    if (!fault) fault = rounding_fault(source, y);
    if (fault) return;
    x.setZero();
    clamp_to_box();
    fault = stream.open(x.data());
  }

  const Series* y;  ///< the right-hand side b
  Box<Scalar, N> box;
  RowStream<Scalar> stream;
  Vec x;        ///< the current point, which a route moves to the solution
  Cause fault;  ///< why the problem is refused, if it is

  [[nodiscard]] Index size() const { return stream.size; }

  /// Whether parameter j is fixed or on a bound. If its column is zero it counts as undetermined even on a bound.
  [[nodiscard]] bool is_held(Index j, Scalar column_norm) const {
    return box.fixes(j) || (column_norm > 0 && (x[j] == box.lower[j] || x[j] == box.upper[j]));
  }

  /// Whether A'A would be larger than A and too large for the stack, so that it should not be formed.
  [[nodiscard]] bool is_large_and_underdetermined() const {
    return N == dynamic && size() > std::max(stream.source.rows, stack_parameters);
  }

  /// Makes one pass over the rows at p, and sums them into `total` by the reduction. Rows that can be read in the
  /// caller's memory go to `add_stored(rows, total)` instead.
  template <class Add>
  void sum_rows(const Scalar* p, Reduction<Scalar> reduction, const Block<Scalar>& total, Add add_stored) {
    const Block<const Scalar>& a = stream.source.stored_jacobian;
    const Scalar* b = y->template in_place<Scalar>(0);
    const auto add = [&](Index first, Index count, const Block<Scalar>& part) {
      const Index taken = count - count % StoredRows<Scalar>::strip;
      if (taken > 0) add_stored({a.middle_rows(first, taken), b + first, rows_ahead(a, first, count)}, part);
      return taken;
    };
    const bool is_stored = a.data != nullptr && b != nullptr && !stream.observations.is_weighted();
    if (is_stored && a.rows >= block_rows) reduction.add_stored = add;
    stream.reduce(p, true, reduction, total);
  }

  /// Sets `fault` after a sum has come out infinite or NaN, naming the entry of the data that caused it if there is
  /// one. It always returns false, for the caller to pass on.
  RESIDUA_OUTLINE bool refuse_not_finite() {
    const Index row = fault_at_start(stream, x.data()).index();
    fault = row < 0 ? Cause("the weighted data are too large for the scalar type") : stream.source.fault_in_row(row);
    if (!fault) fault = Cause::at("a weighted term of observation # is not finite", row);
    return false;
  }

  /// `scale` holds the norm of each column relative to that of b. If that overflows or underflows for a column that is
  /// not zero, then so would its parameter: this sets `fault` and returns false.
  RESIDUA_OUTLINE bool check_column_range(const Vec& scale) {
    if (std::all_of(scale.begin(), scale.end(), [](Scalar length) { return std::isnormal(length); })) return true;
    stream.each_block(x.data(), true, [&](const auto& block) {
      for (Index j = 0; j < size() && !fault; ++j) {
        if (std::isnormal(scale[j]) || largest_magnitude(block.rows.column(j), block.rows.rows) == 0) continue;
        fault = Cause::at("parameter # is out of the range of the scalar type; rescale its column", j);
      }
      return !fault;
    });
    return !fault;
  }

  /// Moves the solution and the bounds into the fit, or refuses the fit if there is a fault.
  void store_outcome(Fit<Scalar, N>& fit) {
    if (!fault && first_not_finite(x.data(), size()) >= 0) fault = {"the solution is too large for the scalar type"};
    fit.derivatives = stream.source.derivatives;
    fit.lanes = stream.source.lanes;
    fit.threads = stream.threads_used;
    if (fault) return fit.refuse(fault, size());
    if (fit.status == Status::invalid_input) fit.status = Status::converged;  // no route has set a status
    fit.iterations = 1;
    fit.parameters = std::move(x);
    fit.box = std::move(box);
  }

  /// Adds chi-square, the noise estimate and the other statistics to a fit, from the sum of the squared residuals.
  /// Both that sum and the fit's `uncertainty` are for residuals measured in `unit`.
  void store_statistics(Scalar squares, Scalar unit, Fit<Scalar, N>& fit) {
    summarise(stream, squares / 2, unit, stream.loss_mode, fit);
  }

  /// Ends a solve: stores the outcome and, unless that is a refusal, the statistics.
  void finish(Scalar squares, Scalar unit, Fit<Scalar, N>& fit) {
    store_outcome(fit);
    if (!fault) store_statistics(squares, unit, fit);
  }

 private:
  void clamp_to_box() {
    for (Index j = 0; box.bounded && j < size(); ++j) x[j] = std::clamp(x[j], box.lower[j], box.upper[j]);
  }
};

}  // namespace residua::detail
