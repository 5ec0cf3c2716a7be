#pragma once

#include <algorithm>

#include "residua/iteration/solve_source.hpp"
#include "residua/model/matrix_source.hpp"

namespace residua::detail {

/// Unweighted rows of A and b where the caller holds them. They are a whole number of strips.
template <class Scalar>
struct StoredRows {
  static constexpr int strip = 8 * lane_count<Scalar>;

  Block<const Scalar> a;
  const Scalar* b;
  Index ahead;  ///< as from rows_ahead
};

/// A linear problem that has passed the checks which need no look at A: its rows, its box, and a point in the box.
///
/// Its source is linear, so the rows at a point p are the weighted [A | A p - b].
template <class Scalar, int N>
struct LinearProblem {
  using Vec = Vector<Scalar, N>;

  /// `start` serves only as the values of Fixed parameters.
  LinearProblem(Source<Scalar>& source, const Series* its_y, const Settings<Scalar>& settings, const Vec& start)
      : y(its_y),
        box(start.size()),
        stream(source, y, settings, start.size(), box.lower.data(), box.upper.data()),
        x(start) {
    fault = size() == 0 ? Cause("there are no parameters to fit") : settings.fault(size());
    if (!fault && settings.bounds != nullptr) fault = box.limit(*settings.bounds);
    clamp_to_box();
    if (!fault) fault = box.enclose(x, nullptr, settings.fixed);
    if (!fault) fault = rounding_fault(source, y);
    if (fault) return;
    x.setZero();
    clamp_to_box();
    fault = stream.open(x.data());
  }

  const Series* y;
  Box<Scalar, N> box;
  RowStream<Scalar> stream;
  Vec x;
  Cause fault;

  [[nodiscard]] Index size() const { return stream.size; }

  /// Whether the box keeps parameter j where it is. One whose column has no length is loose even on a bound.
  [[nodiscard]] bool is_held(Index j, Scalar length) const {
    return box.fixes(j) || (length > 0 && (x[j] == box.lower[j] || x[j] == box.upper[j]));
  }

  /// Whether a matrix with a row and a column per parameter would dwarf A.
  [[nodiscard]] bool is_underdetermined() const {
    return N == dynamic && size() > std::max(stream.source.rows, stack_parameters);
  }

  void clamp_to_box() {
    for (Index j = 0; box.bounded && j < size(); ++j) x[j] = std::clamp(x[j], box.lower[j], box.upper[j]);
  }

  /// Sums up the rows at p. Those that need no copy go to `add_stored(rows, total)` instead of the reduction.
  template <class Add>
  void reduce(const Scalar* p, Reduction<Scalar> reduction, const Block<Scalar>& total, Add add_stored) {
    const Block<const Scalar>& a = stream.source.stored;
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

  /// Finds the entry that has made the sums not finite. Returns false.
  RESIDUA_OUTLINE bool blame() {
    const Index row = fault_at_start(stream, x.data()).index();
    fault = row < 0 ? Cause("the weighted data are too large for the scalar type") : stream.source.fault_in_row(row);
    if (!fault) fault = Cause::at("a weighted term of observation # is not finite", row);
    return false;
  }

  /// Refuses a column that is not zero, but whose length over that of b is out of range, as its parameter would be.
  RESIDUA_OUTLINE bool check_range(const Vec& scale) {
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

  /// Hands the point and the box over to a result, or else the fault.
  void conclude(Fit<Scalar, N>& fit) {
    if (!fault && first_not_finite(x.data(), size()) >= 0) fault = {"the solution is too large for the scalar type"};
    fit.derivatives = stream.source.derivatives;
    fit.lanes = stream.source.lanes;
    fit.threads = stream.threads_used;
    if (fault) return fit.refuse(fault, size());
    if (fit.status == Status::invalid_input) fit.status = Status::converged;
    fit.iterations = 1;
    fit.parameters = std::move(x);
    fit.box = std::move(box);
  }

  /// Completes a fit with its statistics. Residuals are in `unit`, in `squares` and in the fit's uncertainty alike.
  void describe(Scalar squares, Scalar unit, Fit<Scalar, N>& fit) {
    summarise(stream, squares / 2, unit, stream.loss_mode, fit);
  }
};

}  // namespace residua::detail
