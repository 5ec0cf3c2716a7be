#pragma once

#include <algorithm>
#include <cmath>

#include "residua/model/source.hpp"
#include "residua/problem/data_summary.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// The observed values y and their noise. It checks and summarises them once, and then turns each block of model values
/// into weighted residuals.
template <class Scalar>
class Observations {
  using V = NativeLanes<Scalar>;

 public:
  /// `y` is null where the source gives residuals rather than model values.
  Observations(const Source<Scalar>& source, const Series* y, const Settings<Scalar>& settings)
      : source_(source),
        y_(y),
        noise_(settings.noise),
        omit_missing_(settings.omit_missing),
        may_be_empty_(settings.partition != nullptr) {}

  DataSummary<Scalar> data_summary;  ///< set by `open`
  Whitener<Scalar> whiten;           ///< empty unless the noise is correlated

  /// Fills in the summary and factors a noise matrix. Returns what is wrong with the data or the noise, if anything.
  Cause open() {
    const Index rows = source_.rows;
    if (y_ != nullptr && y_->size() != rows) return {source_.y_length_message, rows, y_->size()};
    if (rows == 0 && !may_be_empty_) return {"there are no observations"};
    if (noise_.values != nullptr && noise_.values->size() != rows) {
      return {
          is_sigma() ? "Sigma has # entries for # observations" : "ResidualWeights has # entries for # observations",
          noise_.values->size(), rows};
    }
    if (noise_.values == nullptr && !noise_.is_constant_valid()) {
      return {is_sigma() ? "Sigma must be positive and finite" : "ResidualWeights must be positive and finite"};
    }
    if (const Cause cause = summarise_data()) return cause;
    if (data_summary.count == 0 && !may_be_empty_) return {"every observation is missing or has zero weight"};
    return noise_.kind == NoiseKind::correlated ? open_correlated() : Cause();
  }

  /// Null where the source gives residuals.
  [[nodiscard]] const Series* y() const { return y_; }
  /// Whether the rows have weights, which also serve to drop those with missing values.
  [[nodiscard]] bool is_weighted() const { return noise_.kind != NoiseKind::unknown || omit_missing_; }
  [[nodiscard]] bool is_poisson() const { return noise_.kind == NoiseKind::poisson; }

  /// Turns `rows.residuals` from the model values of the rows from `first` on into weighted residuals. If
  /// `needs_factors`, which must be set for weighted data, it puts the weights in `rows.factors`. For counts it also
  /// adds to `loss_sums`, and stores the deviance residuals unless their pointer is null. `scratch` is a spare column.
  void weigh(Index first, RowWeighting<Scalar> rows, bool needs_factors, Scalar* deviance_residuals, Scalar* scratch,
             LossSums<Scalar>& loss_sums) const {
    const Scalar* y = y_ != nullptr ? y_->read(first, rows.count, scratch) : nullptr;
    if (needs_factors) read_weights(first, rows.count, y, rows.factors);
    if (is_poisson()) return weigh_counts(rows, y, deviance_residuals, loss_sums);
    for (Index i = 0; y != nullptr && i < rows.count; i += V::width) {
      (V::load(rows.residuals + i) - V::load(y + i, rows.count - i)).store(rows.residuals + i);
    }
    if (is_weighted()) scale_rows<Scalar>({rows.residuals, rows.count, 1, 0}, rows.factors);
  }

 private:
  [[nodiscard]] bool is_sigma() const { return noise_.kind == NoiseKind::sigma; }

  /// Writes the weight of each row to a padded column. It is zero for a dropped row, and negative or not finite for one
  /// whose sigma or weight is invalid.
  void read_weights(Index first, Index count, const Scalar* y, Scalar* weights) const {
    const Scalar* given = noise_.values != nullptr ? noise_.values->read(first, count, weights) : nullptr;
    const V common = is_sigma() ? 1 / noise_.constant : noise_.constant;
    const bool inverts = is_sigma();
    for (Index i = 0; i < count; i += V::width) {
      V weight = common;
      if (given != nullptr) {
        const V value = V::load(given + i, count - i);
        weight = inverts ? weight_of_sigma(value) : value;
        if (omit_missing_) weight = select(isnan(value), 0, weight);
      }
      if (omit_missing_ && y != nullptr) weight = select(isnan(V::load(y + i, count - i)), 0, weight);
      weight.store(weights + i);
    }
    if (omit_missing_) source_.drop_missing(first, count, weights);
  }

  /// Calls `visit(first, count, y, weights)` for each block until it returns a fault. Either pointer may be null.
  template <class Visit>
  Cause for_each_block(Visit visit) const {
    const Buffer<Scalar, 2 * (block_rows + max_lanes)> columns(block_rows, 2);
    for (Index first = 0; first < source_.rows; first += block_rows) {
      const Index count = std::min(block_rows, source_.rows - first);
      const Scalar* y = y_ != nullptr ? y_->read(first, count, columns.column(0)) : nullptr;
      if (is_weighted()) read_weights(first, count, y, columns.column(1));
      if (const Cause cause = visit(first, count, y, is_weighted() ? columns.column(1) : nullptr)) return cause;
    }
    return {};
  }

  /// Checks and summarises the data in one pass, or in two for counts.
  Cause summarise_data() {
    if (y_ == nullptr && !is_weighted()) {  // there are no data to read
      data_summary.count = source_.rows;
      data_summary.weight = std::sqrt(static_cast<Scalar>(data_summary.count));
      return {};
    }
    // The sums are of y less its first value, which avoids cancellation. The first weight and y also give units in
    // which the squares do not overflow. A unit of zero has not been set yet.
    ConstantFitSums<V> sums;
    Scalar origin = 0, weight_unit = 0, y_unit = 0, size = 0;
    const Cause cause = for_each_block([&](Index first, Index count, const Scalar* y, const Scalar* weights) {
      for (Index i = 0; i < count && y_unit == 0; ++i) {
        if (weights != nullptr && weights[i] == 0) continue;
        if (weight_unit == 0) weight_unit = weights != nullptr ? weights[i] : 1;
        origin = y != nullptr ? y[i] : 1;
        y_unit = in_safe_range(origin * origin) ? 1 : std::abs(origin);
      }
      const V to_weight = weight_unit > 0 ? 1 / weight_unit : 1;
      const V to_y = y_unit > 0 ? 1 / y_unit : 1;
      ConstantFitSums<V> part;
      V kept = 0, magnitudes = 0, least = 0;
      Index i = 0;
      if (weights == nullptr && y != nullptr) {
        i = count - count % (2 * V::width);
        magnitudes = part.add_unweighted(y, i, origin, to_y);
        data_summary.count += i;
      }
      for (; i < count; i += V::width) {
        V weight = weights != nullptr ? V::load(weights + i) : 1;
        if (count - i < V::width) weight = select(V::first(count - i), weight, 0);
        const V value = select(weight == 0, 0, y != nullptr ? V::load(y + i, count - i) : 0);
        part.add(weight * to_weight, weight * to_weight * ((value - origin) * to_y));
        kept += select(weight == 0, 0, V(1));
        magnitudes += abs(weight * value);
        least = min(least, is_poisson() ? value : weight);
      }
      sums.add(part);
      data_summary.count += static_cast<Index>(sum(kept));
      size += sum(magnitudes);
      // A bad row makes the sum infinite or NaN, or has a negative weight or count. Only then are the rows searched.
      const bool looks_valid = all(isfinite(magnitudes) & (least == 0));
      return looks_valid ? Cause() : find_fault(first, count, y, weights);
    });
    data_summary.size = size / std::sqrt(static_cast<Scalar>(data_summary.count));
    data_summary.spread = sums.spread() * weight_unit * y_unit;
    data_summary.centre = origin + sums.mean() * y_unit;
    data_summary.weight = sums.weight_norm() * weight_unit;
    if (!cause && is_poisson()) summarise_counts(size / static_cast<Scalar>(data_summary.count));
    return cause;
  }

  /// Names the first row of a block whose weight or y is invalid.
  RESIDUA_OUTLINE Cause find_fault(Index first, Index count, const Scalar* y, const Scalar* weights) const {
    for (Index i = 0; i < count; ++i) {
      if (weights != nullptr && weights[i] == 0) continue;
      if (weights != nullptr && !(weights[i] > 0 && std::isfinite(weights[i]))) {
        return Cause::at(
            is_sigma() ? "Sigma[#] is not positive and finite" : "ResidualWeights[#] is negative or not finite",
            first + i);
      }
      if (y != nullptr && !std::isfinite(y[i])) return Cause::at("y[#] is not finite", first + i);
      if (is_poisson() && y[i] < 0) return Cause::at("y[#] is negative, but Poisson needs counts", first + i);
    }
    return {};
  }

  /// Amends the summary for counts, whose variance is their mean, and whose chi-square is the deviance.
  void summarise_counts(Scalar mean) {
    Scalar deviance = 0;
    for_each_block([&](Index, Index count, const Scalar* y, const Scalar* weights) {
      V total = 0, bias = 0;
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(y + i, count - i);
        const auto kept = V::first(count - i) & (V::load(weights + i) != 0);
        const auto has_counts = kept & (value > 0);
        bias += select(kept, deviance_bias(value), 0);
        total += select(has_counts, value * log(select(has_counts, value * (1 / mean), 1)), 0);
      }
      deviance += 2 * sum(total);
      data_summary.bias += sum(bias);
      return Cause();
    });
    data_summary.spread = std::sqrt(std::max(deviance, Scalar(0)));
    data_summary.size = std::sqrt(mean * static_cast<Scalar>(data_summary.count));
    data_summary.weight /= std::sqrt(std::max(mean, Scalar(1)));
  }

  /// Factors the noise matrix, and amends the summary from a generalised least-squares fit of a constant.
  RESIDUA_OUTLINE Cause open_correlated() {
    const Buffer<Scalar, 1> columns(source_.rows, 2);  // [1 y], with zeros in the dropped rows
    for_each_block([&](Index first, Index count, const Scalar* y, const Scalar* weights) {
      for (Index i = 0; i < count; ++i) {
        columns(first + i, 0) = weights[i];
        columns(first + i, 1) = y != nullptr && weights[i] != 0 ? y[i] : 0;
      }
      return Cause();
    });
    if (const Cause cause = noise_.factor({columns.data, static_cast<std::size_t>(columns.rows)}, whiten)) return cause;
    whiten(columns);
    const auto length = [&](Index j) { return norm_of(columns.rows, [&](Index i) { return columns(i, j); }); };
    data_summary.weight = length(0);
    data_summary.size = length(1);
    const Scalar mean =
        dot(columns.column(0), columns.column(1), columns.rows) / data_summary.weight / data_summary.weight;
    add_multiple(-mean, columns.column(0), columns.column(1), columns.rows);
    data_summary.spread = length(1);
    return {};
  }

  const Source<Scalar>& source_;
  const Series* y_;
  Noise<Scalar> noise_;
  bool omit_missing_;
  bool may_be_empty_;  ///< true where other processes hold the rest of the rows
};

}  // namespace residua::detail
