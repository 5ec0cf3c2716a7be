#pragma once

#include <algorithm>
#include <cmath>

#include "residua/model/source.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// What one look at the data tells. Sizes are weighted.
template <class Scalar>
struct DataSummary {
  Index count = 0;    ///< rows that are not dropped
  Scalar size = 0;    ///< of y, as a lower limit on its norm: it sets the rounding in the residuals
  Scalar spread = 0;  ///< the root of the chi-square of the best constant
  Scalar centre = 0;  ///< that constant, unless the noise is correlated
  Scalar weight = 0;  ///< the norm of the weights
  Scalar bias = 0;    ///< for counts, about how far the mean deviance may be from the degrees of freedom
};

/// The observed values y and their noise. It checks them, and turns model values into weighted residuals.
template <class Scalar>
class Observations {
  using V = NativeLanes<Scalar>;

 public:
  /// Without `y`, the source's values are the residuals.
  Observations(const Source<Scalar>& source, const Series* y, const Settings<Scalar>& settings)
      : source_(source),
        y_(y),
        noise_(settings.noise),
        omit_missing_(settings.omit_missing),
        may_be_empty_(settings.partition != nullptr) {}

  DataSummary<Scalar> data_summary;
  Whitener<Scalar> whiten;  ///< empty unless the noise is correlated

  /// Checks the data and fills in their summary.
  Cause open() {
    const Index rows = source_.rows;
    if (y_ != nullptr && y_->size() != rows) return {source_.mismatch, rows, y_->size()};
    if (rows == 0 && !may_be_empty_) return {"there are no observations"};
    if (noise_.values != nullptr && noise_.values->size() != rows) {
      return {
          is_sigma() ? "Sigma has # entries for # observations" : "ResidualWeights has # entries for # observations",
          noise_.values->size(), rows};
    }
    if (noise_.values == nullptr && !(noise_.constant > 0 && std::isfinite(noise_.constant + 1 / noise_.constant))) {
      return {is_sigma() ? "Sigma must be positive and finite" : "ResidualWeights must be positive and finite"};
    }
    if (const Cause cause = summarise_data()) return cause;
    if (data_summary.count == 0 && !may_be_empty_) return {"every observation is missing or has zero weight"};
    return noise_.kind == NoiseKind::correlated ? open_correlated() : Cause();
  }

  /// Null where the source gives residuals.
  [[nodiscard]] const Series* y() const { return y_; }
  [[nodiscard]] bool is_weighted() const { return noise_.kind != NoiseKind::unknown || omit_missing_; }
  [[nodiscard]] bool is_poisson() const { return noise_.kind == NoiseKind::poisson; }

  /// Turns rows.residuals from model values into residuals, and where `needs_factors` fills in rows.factors.
  /// Poisson's deviance residuals go to `misfits` unless it is null. `scratch` is one more column.
  void weigh(Index first, Weighing<Scalar> rows, bool needs_factors, Scalar* misfits, Scalar* scratch,
             LossSums<Scalar>& loss_sums) const {
    const Scalar* y = y_ != nullptr ? y_->read(first, rows.count, scratch) : nullptr;
    if (needs_factors) read_weights(first, rows.count, y, rows.factors);
    if (is_poisson()) return weigh_counts(rows, y, misfits, loss_sums);
    for (Index i = 0; y != nullptr && i < rows.count; i += V::width) {
      (V::load(rows.residuals + i) - V::load(y + i, rows.count - i)).store(rows.residuals + i);
    }
    if (is_weighted()) scale_rows<Scalar>({rows.residuals, rows.count, 1, 0}, rows.factors);
  }

 private:
  [[nodiscard]] bool is_sigma() const { return noise_.kind == NoiseKind::sigma; }

  /// The factor of each residual, to a padded column. It is zero for a dropped row and NaN for an invalid one.
  void read_weights(Index first, Index count, const Scalar* y, Scalar* weights) const {
    const Scalar* given = noise_.values != nullptr ? noise_.values->read(first, count, weights) : nullptr;
    const V common = is_sigma() ? 1 / noise_.constant : noise_.constant;
    const bool inverts = is_sigma();
    for (Index i = 0; i < count; i += V::width) {
      V weight = common;
      if (given != nullptr) {
        const V value = V::load(given + i, count - i);
        weight = inverts ? 1 / value + 0 * value : value;
        if (omit_missing_) weight = select(isnan(value), 0, weight);
      }
      if (omit_missing_ && y != nullptr) weight = select(isnan(V::load(y + i, count - i)), 0, weight);
      weight.store(weights + i);
    }
    if (omit_missing_) source_.drop_missing(first, count, weights);
  }

  /// Sums over a = w and b = w (y - origin), with both scaled to about one.
  struct Moments {
    V aa = 0, ab = 0, bb = 0;

    void add(V a, V b) {
      aa = multiply_add(a, a, aa);
      ab = multiply_add(a, b, ab);
      bb = multiply_add(b, b, bb);
    }
    /// Takes whole pairs of registers with weight one. Returns the sum of their magnitudes.
    V add_unweighted(const Scalar* y, Index count, V origin, V to_y) {
      V sums[2] = {0, 0}, squares[2] = {0, 0}, sizes[2] = {0, 0};
      for (Index i = 0; i < count; i += 2 * V::width) {
        RESIDUA_UNROLL
        for (int k = 0; k < 2; ++k) {
          const V value = V::load(y + i + k * V::width);
          const V b = (value - origin) * to_y;
          sums[k] += b;
          squares[k] = multiply_add(b, b, squares[k]);
          sizes[k] += abs(value);
        }
      }
      *this = {aa + count / V::width, ab + (sums[0] + sums[1]), bb + (squares[0] + squares[1])};
      return sizes[0] + sizes[1];
    }
    [[nodiscard]] Scalar spread() const {
      return std::sqrt(std::max(sum(bb) - sum(ab) * (sum(ab) / sum(aa)), Scalar(0)));
    }
  };

  /// Calls `visit(first, count, y, weights)` for each block until it returns a fault. Either pointer may be null.
  template <class Visit>
  Cause each_block(Visit visit) const {
    const Buffer<Scalar, 2 * (block_rows + 16)> columns(block_rows, 2);
    for (Index first = 0; first < source_.rows; first += block_rows) {
      const Index count = std::min(block_rows, source_.rows - first);
      const Scalar* y = y_ != nullptr ? y_->read(first, count, columns.column(0)) : nullptr;
      if (is_weighted()) read_weights(first, count, y, columns.column(1));
      if (const Cause cause = visit(first, count, y, is_weighted() ? columns.column(1) : nullptr)) return cause;
    }
    return {};
  }

  Cause summarise_data() {
    if (y_ == nullptr && !is_weighted()) {  // there is nothing to look at
      data_summary.count = source_.rows;
      data_summary.weight = std::sqrt(static_cast<Scalar>(data_summary.count));
      return {};
    }
    Moments moments;
    Scalar origin = 0, weight_unit = 0, y_unit = 0, size = 0;
    const Cause cause = each_block([&](Index first, Index count, const Scalar* y, const Scalar* weights) {
      for (Index i = 0; i < count && y_unit == 0; ++i) {  // the first row that counts sets the scales
        if (weights != nullptr && weights[i] == 0) continue;
        if (weight_unit == 0) weight_unit = weights != nullptr ? weights[i] : 1;
        origin = y != nullptr ? y[i] : 1;
        y_unit = in_safe_range(origin * origin) ? 1 : std::abs(origin);
      }
      const V to_weight = weight_unit > 0 ? 1 / weight_unit : 1;
      const V to_y = y_unit > 0 ? 1 / y_unit : 1;
      Moments part;
      V kept = 0, total = 0, least = 0;
      Index i = 0;
      if (weights == nullptr && y != nullptr) {
        i = count - count % (2 * V::width);
        total = part.add_unweighted(y, i, origin, to_y);
        data_summary.count += i;
      }
      for (; i < count; i += V::width) {
        V weight = weights != nullptr ? V::load(weights + i) : 1;
        if (count - i < V::width) weight = select(V::first(count - i), weight, 0);
        const V value = select(weight == 0, 0, y != nullptr ? V::load(y + i, count - i) : 0);
        part.add(weight * to_weight, weight * to_weight * ((value - origin) * to_y));
        kept += select(weight == 0, 0, V(1));
        total += abs(weight * value);
        least = min(least, is_poisson() ? value : weight);
      }
      moments = {moments.aa + part.aa, moments.ab + part.ab, moments.bb + part.bb};
      data_summary.count += static_cast<Index>(sum(kept));
      size += sum(total);
      return all(isfinite(total) & (least == 0)) ? Cause() : find_fault(first, count, y, weights);
    });
    data_summary.size = size / std::sqrt(static_cast<Scalar>(data_summary.count));
    data_summary.spread = moments.spread() * weight_unit * y_unit;
    data_summary.centre = origin + sum(moments.ab) / sum(moments.aa) * y_unit;
    data_summary.weight = std::sqrt(sum(moments.aa)) * weight_unit;
    if (!cause && is_poisson()) summarise_counts(size / static_cast<Scalar>(data_summary.count));
    return cause;
  }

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

  /// Counts have the variance of their mean, and the chi-square of a constant is its deviance.
  void summarise_counts(Scalar mean) {
    Scalar deviance = 0;
    each_block([&](Index, Index count, const Scalar* y, const Scalar* weights) {
      V total = 0, bias = 0;
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(y + i, count - i);
        const auto kept = V::first(count - i) & (V::load(weights + i) != 0);
        const auto counts = kept & (value > 0);
        bias += select(kept, 1 / (1 + 6 * value), 0);
        total += select(counts, value * log(select(counts, value * (1 / mean), 1)), 0);
      }
      deviance += 2 * sum(total);
      data_summary.bias += sum(bias);
      return Cause();
    });
    data_summary.spread = std::sqrt(std::max(deviance, Scalar(0)));
    data_summary.size = std::sqrt(mean * static_cast<Scalar>(data_summary.count));
    data_summary.weight /= std::sqrt(std::max(mean, Scalar(1)));
  }

  RESIDUA_OUTLINE Cause open_correlated() {
    const Buffer<Scalar, 1> columns(source_.rows, 2);  // [1 y], without the dropped rows
    each_block([&](Index first, Index count, const Scalar* y, const Scalar* weights) {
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
  bool may_be_empty_;  ///< since other processes hold more rows
};

}  // namespace residua::detail
