#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/batch/curves.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/problem/data_summary.hpp"
#include "residua/statistics/count_bias.hpp"

namespace residua::detail {

/// The observations of the curves that are now in the lanes, interleaved so that a register holds one point of each.
/// `load` only detects invalid data. Such a curve goes to the general solver, which names the fault.
template <class V, int N>
class LaneData {
  using Scalar = typename V::Scalar;

 public:
  explicit LaneData(const Curves<Scalar, N>& curves)
      : curves_(curves),
        points_(curves.points()),
        columns_(points_ * V::width, first_input + std::ssize(curves.x) + 1),
        scratch_(points_, 3) {
    if (is_poisson()) std::fill_n(columns_.last_column(), columns_.rows, Scalar(0));
  }

  Index observations[V::width] = {};  ///< in each lane's curve, not counting dropped rows
  Scalar size = 0;                    ///< DataSummary::size of the curve that was last loaded

  [[nodiscard]] Scalar* y() const { return is_poisson() ? columns_.column(0) : columns_.last_column(); }
  [[nodiscard]] Scalar* weights() const { return columns_.column(1); }
  /// Room for the residuals that a loss is applied to, which are kept until the curve has converged.
  [[nodiscard]] Scalar* loss_residuals() const { return columns_.column(2); }
  /// The predictors, and then what is subtracted from the model: y, or zeros for counts.
  [[nodiscard]] Block<Scalar> inputs() const {
    return columns_.middle_columns(first_input, columns_.columns - first_input);
  }

  [[nodiscard]] bool is_poisson() const { return curves_.settings.noise.kind == NoiseKind::poisson; }
  /// Whether the rows have weights. If not, `weights()` holds nothing.
  [[nodiscard]] bool is_weighted() const {
    return curves_.settings.noise.kind != NoiseKind::unknown || curves_.settings.omit_missing || curves_.settings.loss;
  }

  /// Puts curve k in a lane. False if its data are invalid, or are counts so skewed that the loss biases the fit, since
  /// only the general solver adds that bias to the errors.
  bool load(Index k, int lane) {
    const Series given_y = curves_.y.column(k);
    if (rounding_fault_of_y<Scalar>(given_y)) return false;
    const Scalar* values = given_y.read(0, points_, scratch_.column(0));
    observations[lane] = points_;
    if (is_weighted() && !load_weights(k, lane, values)) return false;
    if (!is_weighted()) size = sum_of_magnitudes(values);
    if (!std::isfinite(size) || observations[lane] == 0) return false;
    if (is_poisson() && curves_.settings.loss && are_counts_skewed(bias_of(values), observations[lane])) return false;
    size = is_poisson() ? std::sqrt(size) : size / std::sqrt(static_cast<Scalar>(observations[lane]));
    copy_to_lane(values, y(), lane);
    if (has_x_[lane] && curves_.x[0].is_shared()) return true;
    for (Index j = 0; j < std::ssize(curves_.x); ++j) {
      const Series given_x = curves_.x.data()[j].column(k);
      values = given_x.read(0, points_, scratch_.column(0));
      if (!all_finite(values, points_) || rounding_fault_of_x<Scalar>({&given_x, 1})) return false;
      copy_to_lane(values, inputs().column(j), lane);
    }
    has_x_[lane] = true;
    return true;
  }

  /// Copies a lane's weights, and the residuals that its loss is applied to, into columns of their own.
  [[nodiscard]] RowWeighting<Scalar> gather(int lane) const {
    for (Index i = 0; i < points_; ++i) {
      scratch_(i, 0) = loss_residuals()[i * V::width + lane];
      scratch_(i, 1) = weights()[i * V::width + lane];
    }
    return {points_, scratch_.column(0), scratch_.column(1), scratch_.column(0)};
  }

 private:
  /// The columns are the counts, the weights and the residuals for the loss, and from this one on the inputs.
  static constexpr Index first_input = 3;

  void copy_to_lane(const Scalar* from, Scalar* column, int lane) const {
    RESIDUA_UNROLL
    for (Index i = 0; i < points_; ++i) column[i * V::width + lane] = from[i];
  }

  /// DataSummary::bias of the counts that `load_weights` has just read.
  [[nodiscard]] Scalar bias_of(const Scalar* counts) const {
    const Scalar* row_weights = scratch_.column(1);
    Scalar total = 0;
    for (Index i = 0; i < points_; ++i) total += row_weights[i] != 0 ? deviance_bias(counts[i]) : 0;
    return total;
  }

  [[nodiscard]] Scalar sum_of_magnitudes(const Scalar* values) const {
    V total = 0;
    Index i = 0;
    for (; i + V::width <= points_; i += V::width) total += abs(V::load(values + i));
    Scalar rest = 0;
    for (; i < points_; ++i) rest += std::abs(values[i]);
    return sum(total) + rest;
  }

  /// Puts the weights of curve k in a lane. False if the noise is invalid or a count is negative. It also sets `size`
  /// to the sum of |w y|, and points `values` to a copy of y with zeros in the dropped rows.
  bool load_weights(Index k, int lane, const Scalar*& values) {
    Series own;
    const Noise<Scalar> noise = curves_.noise_of(k, own);
    if (noise.values == nullptr && !noise.is_constant_valid()) return false;
    const Scalar* given = noise.values != nullptr ? noise.values->read(0, points_, scratch_.column(1)) : nullptr;
    V kept = 0, total = 0, least = 0;
    for (Index i = 0; i < points_; i += V::width) {
      const V stated = given != nullptr ? V::load(given + i, points_ - i) : noise.constant;
      V value = V::load(values + i, points_ - i);
      V weight = noise.kind == NoiseKind::sigma ? weight_of_sigma(stated) : stated;
      if (curves_.settings.omit_missing) weight = select(isnan(stated) | isnan(value), 0, weight);
      weight = select(V::first(points_ - i), weight, 0);
      value = select(weight == 0, 0, value);
      weight.store(&scratch_(i, 1));
      value.store(&scratch_(i, 2));
      kept += select(weight == 0, 0, V(1));
      total += abs(weight * value);
      least = min(least, is_poisson() ? value : weight);
    }
    copy_to_lane(scratch_.column(1), weights(), lane);
    values = scratch_.column(2);
    observations[lane] = static_cast<Index>(sum(kept));
    size = sum(total);
    return all(least == 0);
  }

  const Curves<Scalar, N>& curves_;
  Index points_;
  Buffer<Scalar, 1> columns_;
  Buffer<Scalar, 1> scratch_;
  bool has_x_[V::width] = {};  ///< so that an x that all curves share is copied to each lane only once
};

}  // namespace residua::detail
