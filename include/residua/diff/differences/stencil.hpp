#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/diff/differences/step_search.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// Evaluates a function at one or two points beside p, inside a box, and turns the values into slopes.
template <class Scalar>
class Stencil {
 public:
  /// Writes rows first, ..., first + count - 1 of the function at p, to a padded column.
  using Function = FunctionRef<void(const Scalar* p, Index first, Index count, Scalar* values)>;

  Stencil(Function function, const Scalar* p, Index size, const Scalar* lower, const Scalar* upper, Index rows)
      : function_(function), size_(size), lower_(lower), upper_(upper), p_(size), values_(rows, 4) {
    std::copy_n(p, size, p_.data());
  }

  [[nodiscard]] Scalar* spare(Index k = 0) const { return values_.column(2 + k); }

  /// Writes the slopes of `count` rows in parameter j, where their values are `here`.
  Response<Scalar> apply(Index j, Scalar length, bool central, Index first, Index count, const Scalar* here,
                         Scalar* slopes) {
    const Scalar above = upper_[j] - p_[j];
    const Scalar below = p_[j] - lower_[j];
    const Scalar room = std::max(above, below);
    if (room == 0) {
      std::fill_n(slopes, count, Scalar(0));
      return {};
    }
    const bool straddles = std::min(above, below) >= length;
    const Scalar step = straddles ? length : std::min(length, room / 2) * (above >= below ? 1 : -1);
    const Scalar first_step = evaluate(j, step, first, count, values_.column(0));
    if (!central) {
      const Response<Scalar> response = forward(first_step, count, here, slopes);
      if (std::isfinite(response.bend)) return response;
    }
    const Scalar second_step = evaluate(j, straddles ? -step : 2 * step, first, count, values_.column(1));
    return combine(first_step, second_step, count, here, slopes);
  }

  /// The most by which a row of [J | f] fails to predict a step of all parameters, back where the box allows it. That
  /// adds up the curvature and the noise of all columns.
  template <class Length>
  Scalar miss(Index first, const Block<Scalar>& block, Length length_of) {
    using V = NativeLanes<Scalar>;
    const Scratch<Scalar, stack_parameters> moved(size_);
    for (Index j = 0; j < size_; ++j) {
      const Scalar length = length_of(j);
      moved[j] = p_[j] - length >= lower_[j] ? p_[j] - length : std::min(p_[j] + 2 * length, upper_[j]);
    }
    function_(moved.data(), first, block.rows, values_.column(0));
    V most = 0;
    for (Index i = 0; i < block.rows; i += V::width) {
      const V value = V::load(block.last_column() + i);
      V rest = V::load(values_.column(0) + i) - value;
      for (Index j = 0; j < size_; ++j) rest -= (moved[j] - p_[j]) * V::load(block.column(j) + i);
      most = max(most, select(V::first(block.rows - i) & isfinite(value),
                              select(isnan(rest), infinity<Scalar>, abs(rest)), 0));
    }
    return largest_lane(most);
  }

 private:
  /// Returns the step as it was really taken, after rounding.
  Scalar evaluate(Index j, Scalar step, Index first, Index count, Scalar* values) {
    const Scalar origin = p_[j];
    p_[j] = std::clamp(origin + step, lower_[j], upper_[j]);
    function_(p_.data(), first, count, values);
    return std::exchange(p_[j], origin) - origin;
  }

  /// A change of one unit in the last place is rounding, and would pass for a slope on a plateau.
  template <class V>
  static V slope_of(V rise, V value, Scalar step) {
    return select(abs(rise) <= epsilon<Scalar> * abs(value), 0, rise * (1 / step));
  }

  /// The slope of the line through two points. The bend is not finite if some row is not defined at one of them.
  Response<Scalar> forward(Scalar step, Index count, const Scalar* here, Scalar* slopes) const {
    using V = UnrolledLanes<Scalar, 2>;
    const Scalar* there = values_.column(0);
    V size = 0, change = 0, poison = 0;
    for (Index i = 0; i < count; i += V::width) {
      const V value = V::load(here + i, count - i);
      const V rise = V::load(there + i, count - i) - value;
      slope_of(rise, value, step).store(slopes + i);
      size = max(size, abs(value));
      change = max(change, abs(rise));
      poison = multiply_add(rise, V(0), poison);
    }
    return {largest_lane(size), largest_lane(change), sum(poison)};
  }

  /// The slope of the parabola through three. Where one side is not defined, the other serves alone.
  Response<Scalar> combine(Scalar first_step, Scalar second_step, Index count, const Scalar* here,
                           Scalar* slopes) const {
    using V = NativeLanes<Scalar>;
    V size = 0;
    V change = 0;
    V bend = 0;
    for (Index i = 0; i < count; i += V::width) {
      const V value = V::load(here + i, count - i);
      const V one = V::load(values_.column(0) + i, count - i) - value;
      const V other = (V::load(values_.column(1) + i, count - i) - value) * (first_step / second_step);
      const V second = one - other;
      const V rise = select(isfinite(second), one + second * (first_step / (second_step - first_step)),
                            select(isfinite(one), one, other));
      slope_of(rise, value, first_step).store(slopes + i);
      const auto counts = isfinite(value);  // a row that has no weight may hold anything
      size = max(size, select(counts, abs(value), 0));
      change = max(change, select(isfinite(rise), abs(rise), 0));
      bend = max(bend, select(counts & !isfinite(rise + second), infinity<Scalar>, abs(second)));
    }
    return {largest_lane(size), largest_lane(change), largest_lane(bend)};
  }

  Function function_;
  Index size_;
  const Scalar* lower_;
  const Scalar* upper_;
  Scratch<Scalar, stack_parameters> p_;
  Buffer<Scalar, 4 * (block_rows + 16)> values_;
};

}  // namespace residua::detail
