#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/diff/differences/step.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The difference formulas. They evaluate a function at one or two points beside p, within the bounds, and turn its
/// values into slopes.
template <class Scalar>
class Stencil {
 public:
  /// Writes rows first, ..., first + count - 1 of the function at p, to a padded column.
  using Function = FunctionRef<void(const Scalar* p, Index first, Index count, Scalar* values)>;

  /// For `size` parameters, and up to `rows` rows at a time.
  Stencil(Function function, const Scalar* p, Index size, const Scalar* lower, const Scalar* upper, Index rows)
      : function_(function), size_(size), lower_(lower), upper_(upper), p_(size), values_(rows, value_columns) {
    std::copy_n(p, size, p_.data());
  }

  /// One of two padded columns that the caller may use as it likes.
  [[nodiscard]] Scalar* spare_column(Index k) const { return values_.column(2 + k); }

  /// Writes the slopes in parameter j of `count` rows from `first` on, whose values at p are `here`. Next to a bound,
  /// all steps go toward the side that has more room. A forward difference that leaves the domain of the function is
  /// completed by a second step, as a central one is.
  StepResponse<Scalar> differentiate(Index j, Scalar length, bool central, Index first, Index count, const Scalar* here,
                                     Scalar* slopes) {
    const Scalar above = upper_[j] - p_[j];
    const Scalar below = p_[j] - lower_[j];
    const Scalar room = std::max(above, below);
    if (room == 0) {
      std::fill_n(slopes, count, Scalar(0));  // The parameter is fixed.
      return {};
    }
    const bool is_two_sided = std::min(above, below) >= length;
    const Scalar step = is_two_sided ? length : std::min(length, room / 2) * (above >= below ? 1 : -1);
    const Scalar first_step = evaluate(j, step, first, count, values_.column(0));
    if (!central) {
      const StepResponse<Scalar> response = two_point(first_step, count, here, slopes);
      if (std::isfinite(response.second_difference)) return response;
    }
    const Scalar second_step = evaluate(j, is_two_sided ? -step : 2 * step, first, count, values_.column(1));
    return three_point(first_step, second_step, count, here, slopes);
  }

  /// Verifies forward differences: returns the largest error with which a row of [J | f] predicts the function after a
  /// step in all parameters at once. That error adds up the curvature and the noise of all columns. Each parameter goes
  /// back by its own step or, at a bound, forward by twice that, so that no evaluation behind J is repeated.
  template <class Length>
  Scalar prediction_error(Index first, const Block<Scalar>& block, Length length_of) {
    using V = NativeLanes<Scalar>;
    const Scratch<Scalar, stack_parameters> moved(size_);
    for (Index j = 0; j < size_; ++j) {
      const Scalar length = length_of(j);
      moved[j] = p_[j] - length >= lower_[j] ? p_[j] - length : std::min(p_[j] + 2 * length, upper_[j]);
    }
    function_(moved.data(), first, block.rows, values_.column(0));
    V largest = 0;
    for (Index i = 0; i < block.rows; i += V::width) {
      const V value = V::load(block.last_column() + i);
      V error = V::load(values_.column(0) + i) - value;
      for (Index j = 0; j < size_; ++j) error -= (moved[j] - p_[j]) * V::load(block.column(j) + i);
      const auto has_value = V::first(block.rows - i) & isfinite(value);
      largest = max(largest, select(has_value, select(isnan(error), infinity<Scalar>, abs(error)), 0));
    }
    return largest_lane(largest);
  }

 private:
  static constexpr Index value_columns = 4;  ///< two for the points beside p, and the two spare ones

  /// Evaluates the function after a step in parameter j. Returns the step as it was really taken, after rounding.
  Scalar evaluate(Index j, Scalar step, Index first, Index count, Scalar* values) {
    const Scalar origin = p_[j];
    p_[j] = std::clamp(origin + step, lower_[j], upper_[j]);
    function_(p_.data(), first, count, values);
    return std::exchange(p_[j], origin) - origin;
  }

  /// rise / step, or zero for a rise of one unit in the last place, which is rounding and would pass for a slope
  /// on a plateau.
  template <class V>
  static V slope_of(V rise, V value, Scalar step) {
    return select(abs(rise) <= epsilon<Scalar> * abs(value), 0, rise * (1 / step));
  }

  /// The slope of the line through p and one more point. In the response, the second difference is zero, or NaN if the
  /// function is not defined at both points in some row.
  StepResponse<Scalar> two_point(Scalar step, Index count, const Scalar* here, Scalar* slopes) const {
    using V = UnrolledLanes<Scalar, 2>;
    const Scalar* there = values_.column(0);
    V magnitude = 0, change = 0, nan_if_undefined = 0;
    for (Index i = 0; i < count; i += V::width) {
      const V value = V::load(here + i, count - i);
      const V rise = V::load(there + i, count - i) - value;
      slope_of(rise, value, step).store(slopes + i);
      magnitude = max(magnitude, abs(value));
      change = max(change, abs(rise));
      nan_if_undefined = multiply_add(rise, V(0), nan_if_undefined);
    }
    return {largest_lane(magnitude), largest_lane(change), sum(nan_if_undefined)};
  }

  /// The slope at p of the parabola through p and two more points. Where the function is not defined at one of them,
  /// the other serves alone.
  StepResponse<Scalar> three_point(Scalar first_step, Scalar second_step, Index count, const Scalar* here,
                                   Scalar* slopes) const {
    using V = NativeLanes<Scalar>;
    V magnitude = 0;
    V change = 0;
    V second_difference = 0;
    for (Index i = 0; i < count; i += V::width) {
      const V value = V::load(here + i, count - i);
      // The rise over the first step is estimated from each of the two points, and then extrapolated.
      const V first_rise = V::load(values_.column(0) + i, count - i) - value;
      const V second_rise = (V::load(values_.column(1) + i, count - i) - value) * (first_step / second_step);
      const V discrepancy = first_rise - second_rise;
      const V rise = select(isfinite(discrepancy), first_rise + discrepancy * (first_step / (second_step - first_step)),
                            select(isfinite(first_rise), first_rise, second_rise));
      slope_of(rise, value, first_step).store(slopes + i);
      const auto has_value = isfinite(value);  // a row that has no weight may hold anything
      magnitude = max(magnitude, select(has_value, abs(value), 0));
      change = max(change, select(isfinite(rise), abs(rise), 0));
      second_difference =
          max(second_difference, select(has_value & !isfinite(rise + discrepancy), infinity<Scalar>, abs(discrepancy)));
    }
    return {largest_lane(magnitude), largest_lane(change), largest_lane(second_difference)};
  }

  Function function_;
  Index size_;
  const Scalar* lower_;
  const Scalar* upper_;
  Scratch<Scalar, stack_parameters> p_;
  Buffer<Scalar, (block_rows + max_lanes) * value_columns> values_;
};

}  // namespace residua::detail
