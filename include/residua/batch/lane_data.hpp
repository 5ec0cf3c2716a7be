#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/batch/curves.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/statistics/count_bias.hpp"

namespace residua::detail {

/// The observations of the curves that are in the lanes, interleaved. It only tells whether a curve is sound: what is
/// wrong with one that is not is left for the general solver to say.
template <class V, int N>
class LaneData {
  using Scalar = typename V::Scalar;

 public:
  explicit LaneData(const Curves<Scalar, N>& curves)
      : curves_(curves),
        points_(curves.points()),
        columns_(points_ * V::width, std::ssize(curves.x) + 4),
        scratch_(points_, 3) {
    if (is_poisson()) std::fill_n(columns_.last_column(), columns_.rows, Scalar(0));
  }

  Index observations[V::width] = {};  ///< not counting dropped rows
  Scalar size = 0;                    ///< of the curve that was last loaded, as in a DataSummary

  [[nodiscard]] Scalar* y() const { return is_poisson() ? columns_.column(0) : columns_.last_column(); }
  [[nodiscard]] Scalar* weights() const { return columns_.column(1); }
  [[nodiscard]] Scalar* misfits() const { return columns_.column(2); }
  /// The predictors, and then what is subtracted from the model: y, or zeros for counts.
  [[nodiscard]] Block<Scalar> inputs() const { return columns_.middle_columns(3, columns_.columns - 3); }

  [[nodiscard]] bool is_poisson() const { return curves_.settings.noise.kind == NoiseKind::poisson; }
  /// Without this, `weights` are not set.
  [[nodiscard]] bool is_weighted() const {
    return curves_.settings.noise.kind != NoiseKind::unknown || curves_.settings.omit_missing || curves_.settings.loss;
  }

  /// Puts curve k in a lane. False if its data are not sound, or are counts that its loss biases.
  bool load(Index k, int lane) {
    const Series given_y = curves_.y.column(k);
    if (rounding_fault_of_y<Scalar>(given_y)) return false;
    const Scalar* values = given_y.read(0, points_, scratch_.column(0));
    observations[lane] = points_;
    if (is_weighted() && !load_weights(k, lane, values)) return false;
    if (!is_weighted()) size = magnitude(values);
    if (!std::isfinite(size) || observations[lane] == 0) return false;
    if (is_poisson() && curves_.settings.loss && are_counts_skewed(lowness(values), observations[lane])) return false;
    size = is_poisson() ? std::sqrt(size) : size / std::sqrt(static_cast<Scalar>(observations[lane]));
    scatter(values, y(), lane);
    if (has_x_[lane] && curves_.x[0].is_shared()) return true;
    for (Index j = 0; j < std::ssize(curves_.x); ++j) {
      const Series given_x = curves_.x.data()[j].column(k);
      values = given_x.read(0, points_, scratch_.column(0));
      if (!all_finite(values, points_) || rounding_fault_of_x<Scalar>({&given_x, 1})) return false;
      scatter(values, inputs().column(j), lane);
    }
    return has_x_[lane] = true;
  }

  /// The misfits of a lane's curve and their weights, side by side.
  [[nodiscard]] Weighing<Scalar> gather(int lane) const {
    for (Index i = 0; i < points_; ++i) {
      scratch_(i, 0) = misfits()[i * V::width + lane];
      scratch_(i, 1) = weights()[i * V::width + lane];
    }
    return {points_, scratch_.column(0), scratch_.column(1), scratch_.column(0)};
  }

 private:
  void scatter(const Scalar* from, Scalar* column, int lane) const {
    RESIDUA_UNROLL
    for (Index i = 0; i < points_; ++i) column[i * V::width + lane] = from[i];
  }

  [[nodiscard]] Scalar lowness(const Scalar* counts) const {
    Scalar total = 0;
    for (Index i = 0; i < points_; ++i) total += 1 / (1 + 6 * counts[i]);
    return total;
  }

  [[nodiscard]] Scalar magnitude(const Scalar* values) const {
    V total = 0;
    Index i = 0;
    for (; i + V::width <= points_; i += V::width) total += abs(V::load(values + i));
    Scalar rest = 0;
    for (; i < points_; ++i) rest += std::abs(values[i]);
    return sum(total) + rest;
  }

  /// Also sets `size` to the sum of the weighted magnitudes, and `values` to a copy with zeros in the dropped rows.
  bool load_weights(Index k, int lane, const Scalar*& values) {
    Series own;
    const Noise<Scalar> noise = curves_.noise_of(k, own);
    if (noise.values == nullptr && !(noise.constant > 0 && std::isfinite(noise.constant + 1 / noise.constant))) {
      return false;
    }
    const Scalar* given = noise.values != nullptr ? noise.values->read(0, points_, scratch_.column(1)) : nullptr;
    V kept = 0, total = 0, least = 0;
    for (Index i = 0; i < points_; i += V::width) {
      const V stated = given != nullptr ? V::load(given + i, points_ - i) : noise.constant;
      V value = V::load(values + i, points_ - i);
      V weight = noise.kind == NoiseKind::sigma ? 1 / stated + 0 * stated : stated;
      if (curves_.settings.omit_missing) weight = select(isnan(stated) | isnan(value), 0, weight);
      weight = select(V::first(points_ - i), weight, 0);
      value = select(weight == 0, 0, value);
      weight.store(&scratch_(i, 1));
      value.store(&scratch_(i, 2));
      kept += select(weight == 0, 0, V(1));
      total += abs(weight * value);
      least = min(least, is_poisson() ? value : weight);
    }
    scatter(scratch_.column(1), weights(), lane);
    values = scratch_.column(2);
    observations[lane] = static_cast<Index>(sum(kept));
    size = sum(total);
    return all(least == 0);
  }

  const Curves<Scalar, N>& curves_;
  Index points_;
  Buffer<Scalar, 1> columns_;
  Buffer<Scalar, 1> scratch_;
  bool has_x_[V::width] = {};
};

}  // namespace residua::detail
