#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "residua/core/scoped_value.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/problem/tied_readings.hpp"

namespace residua::detail {

/// One pass that sums up the loss and leaves the rows alone.
template <class Scalar>
LossSums<Scalar> measure_loss(RowStream<Scalar>& stream, const Scalar* p) {
  const ScopedValue measuring(stream.loss_mode, LossMode::measure);
  const auto nothing = [](Block<Scalar>, Block<Scalar>) {};
  return stream.reduce(p, false, {nothing, nothing}, {});
}

/// Chooses the scale of the loss for each round of a solve.
template <class Scalar>
class RobustScale {
 public:
  explicit RobustScale(RowStream<Scalar>& stream) : stream_(stream), rule_(stream.settings.loss) {}

  /// A loss that rejects far points would reject them all from a poor start, so it begins wide enough to hold most.
  void begin(const Scalar* p) {
    if (!rule_) return;
    if (const Series* y = stream_.observations.y(); y != nullptr && !rule_.scale)
      ties_ = TiedReadings<Scalar>::find(*y);
    Scalar& scale = stream_.loss_scale;
    scale = rule_.scale ? static_cast<Scalar>(*rule_.scale) : estimate(p);
    const Scalar half = static_cast<Scalar>(stream_.observations.data_summary.count) / 2;
    while (rule_.scale && rule_.rejects && std::isfinite(scale * stage) && measure_loss(stream_, p).weight < half) {
      scale *= stage;
    }
  }

  /// After a round has ended at p. True if the scale changed, so that another is needed.
  bool update(const Scalar* p) {
    if (!rule_) return false;
    Scalar& scale = stream_.loss_scale;
    const Scalar next = rule_.scale ? std::max(scale / stage, static_cast<Scalar>(*rule_.scale)) : estimate(p);
    // A median moves in jumps, so it may never settle; the scale of the last round is then as good as any.
    if (std::abs(next - scale) <= epsilon_to<Scalar>(3, 8) * scale || (!rule_.scale && ++rounds_ > most_rounds))
      return false;
    falls_ = next < Scalar(0.99) * scale ? falls_ + 1 : 0;
    scale = next;
    return true;
  }

 private:
  static constexpr Scalar stage = 4;
  static constexpr int most_rounds = 50;
  static constexpr int falls_of_collapse = 25;  ///< a scale that settles does so in far fewer rounds
  static constexpr auto gaussian_median = Scalar(0.6744897501960817L);  ///< of |r|, in standard deviations

  /// Calls `visit(block, i)` for each row that has weight and a finite residual, before the loss has weighed it.
  template <class Visit>
  void each_row(const Scalar* p, bool with_jacobian, Visit visit) {
    const ScopedValue measuring(stream_.loss_mode, LossMode::measure);
    stream_.each_block(p, with_jacobian, [&](const auto& block) {
      for (Index i = 0; i < block.rows.rows; ++i) {
        if (block.factors[i] != 0 && std::isfinite(block.misfits[i])) visit(block, i);
      }
      return true;
    });
  }

  /// The absolute residuals, with those of tied readings raised to what the others show of the noise.
  std::vector<Scalar> residual_sizes(const Scalar* p) {
    std::vector<Scalar> sizes, tied;
    each_row(p, false, [&](const auto& block, Index i) {
      const bool is_tied = ties_ && stream_.observations.y()->template at<Scalar>(block.first + i) == ties_->value;
      (is_tied ? tied : sizes).push_back(std::abs(block.misfits[i]));
    });
    const Scalar least = ties_ ? ties_->least_residual(sizes, stream_.size) : 0;
    for (const Scalar size : tied) sizes.push_back(std::max(size, least));
    return sizes;
  }

  /// The scale, from the median absolute residual.
  RESIDUA_OUTLINE Scalar estimate(const Scalar* p) {
    std::vector<Scalar> sizes = residual_sizes(p);
    if (sizes.empty()) return 1;
    // A fit can make as many residuals vanish as it has parameters, so those say nothing about the noise.
    const Index count = std::ssize(sizes);
    const auto middle = sizes.begin() + std::min((count + stream_.size - 1) / 2, count - 1);
    std::nth_element(sizes.begin(), middle, sizes.end());
    const Scalar largest = *std::max_element(middle, sizes.end());
    const Scalar typical = stream_.observations.data_summary.size / std::sqrt(static_cast<Scalar>(count));
    const Scalar rounding = gaussian_median * epsilon_to<Scalar>(3, 4) * (typical > 0 ? typical : largest);
    const Scalar median = std::max(*middle, rounding);
    const bool has_collapsed = median == rounding || falls_ == falls_of_collapse;
    if (has_collapsed && least_median_ == 0) least_median_ = find_quantum(p, median);
    const Scalar deviation = std::max(median, least_median_) / gaussian_median;
    return deviation > 0 ? rule_.tuning * deviation : stream_.loss_scale;
  }

  /// The size of a residual of one quantum, where quantisation has made the scale collapse. It is 0 where the data are
  /// exact but for outliers. This serves where TiedReadings cannot: for a functor, which does not show its readings,
  /// and for a curve that rises by whole quanta, so that no two readings are equal.
  ///
  /// Under quantisation, the curve's values in the rows whose residuals vanish differ by multiples of the least other
  /// residual. Those values are taken as J p, which is exact for a linear model and constant for a level curve.
  Scalar find_quantum(const Scalar* p, Scalar median) {
    const Scalar vanished = 64 * median;     // beyond the scatter of those that vanish, and well short of a quantum
    std::vector<Scalar> values, departures;  // these two and `scatter` are without the weights
    Scalar scatter = 0, quantum = infinity<Scalar>, least_residual = infinity<Scalar>;
    each_row(p, true, [&](const auto& block, Index i) {
      const Scalar size = std::abs(block.misfits[i]), weight = block.factors[i];
      if (size > vanished) {
        departures.push_back(-block.misfits[i] / weight);
        quantum = std::min(quantum, size / weight);
        least_residual = std::min(least_residual, size);
        return;
      }
      Scalar value = 0;
      for (Index j = 0; j < stream_.size; ++j) value += block.rows(i, j) * p[j];
      values.push_back(value / weight);
      scatter = std::max(scatter, size / weight);
    });
    stream_.retune(p);
    const auto is_on_grid = [&](Scalar value) {
      const Scalar rise = value - values[0];
      // The quantum is known as well as the residuals have vanished, and J p as well as differences give J.
      const Scalar error = 2 * scatter * (1 + std::abs(rise) / quantum) + epsilon_to<Scalar>(3, 8) * std::abs(value);
      // With an error of a quarter of a quantum, every other value would pass by chance.
      return 4 * error < quantum && is_multiple(rise, quantum, error);
    };
    if (values.empty() || departures.empty() || !std::all_of(values.begin(), values.end(), is_on_grid)) return 0;
    rounds_ = 0;
    return resolution_fraction(values[0], departures) * least_residual;
  }

  RowStream<Scalar>& stream_;
  const LossRule<Scalar>& rule_;
  std::optional<TiedReadings<Scalar>> ties_;
  Scalar least_median_ = 0;  ///< a residual of one quantum, once a collapse has shown the readings to be quantised
  int rounds_ = 0;
  int falls_ = 0;  ///< the last rounds in a row that each took over 1% off the scale
};

}  // namespace residua::detail
