#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "residua/core/scoped_value.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/problem/tied_readings.hpp"

namespace residua::detail {

/// The median of |r| for Gaussian noise, in standard deviations.
template <class Scalar>
inline constexpr auto gaussian_median = Scalar(0.6744897501960817L);

/// Residuals below this fraction of a typical y, 2e-12 in double, are taken for rounding error.
template <class Scalar>
inline constexpr Scalar residual_rounding = epsilon_to<Scalar>(3, 4);

/// The sums of the loss at p, from one pass without derivatives.
template <class Scalar>
LossSums<Scalar> measure_loss(RowStream<Scalar>& stream, const Scalar* p) {
  const ScopedValue measuring(stream.loss_mode, LossMode::measure);
  const auto nothing = [](Block<Scalar>, Block<Scalar>) {};
  return stream.reduce(p, false, {nothing, nothing}, {});
}

/// Chooses the scale of the loss. A robust fit runs in rounds, each of which is a solve at a fixed scale, until the
/// scale stops changing.
///
/// A scale that is not given is estimated anew after each round, from the median absolute residual. A given one needs
/// only one round, unless the loss could reject most points at the start: the scale then begins larger and is lowered
/// in stages, as in graduated non-convexity.
template <class Scalar>
class RobustScale {
 public:
  explicit RobustScale(RowStream<Scalar>& stream) : stream_(stream), rule_(stream.settings.loss) {}

  /// Sets the scale for the first round, which starts at p.
  void begin(const Scalar* p) {
    if (!rule_) return;
    Scalar& scale = stream_.loss_scale;
    if (!rule_.scale) {
      if (const Series* y = stream_.observations.y()) ties_ = TiedReadings<Scalar>::find(*y);
      scale = estimate(p);
      return;
    }
    scale = static_cast<Scalar>(*rule_.scale);
    if (!rule_.rejects) return;
    // From a poor start such a loss would reject every point, so the scale grows until the mean weight is a half.
    const Scalar half_of_rows = static_cast<Scalar>(stream_.observations.data_summary.count) / 2;
    while (std::isfinite(scale * stage_ratio) && measure_loss(stream_, p).weight < half_of_rows) scale *= stage_ratio;
  }

  /// Sets the scale for the next round, after one has ended at p. False if it has not changed, so that none is needed.
  /// After a round that was `cut_short`, a small change does not count.
  bool update(const Scalar* p, bool cut_short) {
    if (!rule_) return false;
    Scalar& scale = stream_.loss_scale;
    const Scalar next = rule_.scale ? std::max(scale / stage_ratio, static_cast<Scalar>(*rule_.scale)) : estimate(p);
    if (std::abs(next - scale) <= (cut_short && !rule_.scale ? small_change : settled_change) * scale) return false;
    if (!rule_.scale && ++rounds_ > most_rounds) return false;
    falls_in_a_row_ = next < clear_fall * scale ? falls_in_a_row_ + 1 : 0;
    scale = next;
    return true;
  }

  /// Gives the scale all its rounds again, since the solve may go on from somewhere else.
  void forget_rounds() { rounds_ = 0; }

 private:
  /// The ratio of the scales of successive stages. A smaller one takes more rounds, and with a much larger one a round
  /// may again start with most points rejected.
  static constexpr Scalar stage_ratio = 4;
  /// The relative change below which the scale has settled: 2e-6 in double, far below its statistical error.
  static constexpr Scalar settled_change = epsilon_to<Scalar>(3, 8);
  /// While a solve crawls, the scale keeps drifting by less than this, which is still below its statistical error.
  static constexpr auto small_change = Scalar(0.01);
  /// A median moves in jumps, so it may never settle. The scale after this many rounds is then as good as any.
  static constexpr int most_rounds = 50;
  /// A scale that falls below `clear_fall` of itself in this many successive rounds is collapsing to zero, as it does
  /// when the curve passes exactly through most points. One that settles does so in far fewer rounds.
  static constexpr int falls_of_collapse = 25;
  static constexpr auto clear_fall = Scalar(0.99);

  /// Calls `visit(block, i)` for each row that is not dropped and has a finite residual. The rows are weighted for the
  /// noise, but not for the loss.
  template <class Visit>
  void each_row(const Scalar* p, bool with_jacobian, Visit visit) {
    const ScopedValue measuring(stream_.loss_mode, LossMode::measure);
    stream_.each_block(p, with_jacobian, [&](const auto& block) {
      for (Index i = 0; i < block.rows.rows; ++i) {
        if (block.factors[i] != 0 && std::isfinite(block.loss_residuals[i])) visit(block, i);
      }
      return true;
    });
  }

  /// The absolute residuals. Those of tied readings are raised to the noise level that the other readings show.
  std::vector<Scalar> residual_sizes(const Scalar* p) {
    std::vector<Scalar> sizes, tied;
    each_row(p, false, [&](const auto& block, Index i) {
      const bool is_tied = ties_ && stream_.observations.y()->template at<Scalar>(block.first + i) == ties_->value;
      (is_tied ? tied : sizes).push_back(std::abs(block.loss_residuals[i]));
    });
    const Scalar least = ties_ ? ties_->least_residual(sizes, stream_.size) : 0;
    for (const Scalar size : tied) sizes.push_back(std::max(size, least));
    return sizes;
  }

  /// The tuning of the loss times a standard deviation that is estimated from the median absolute residual at p.
  RESIDUA_OUTLINE Scalar estimate(const Scalar* p) {
    std::vector<Scalar> sizes = residual_sizes(p);
    if (sizes.empty()) return 1;
    // A fit can make as many residuals vanish as it has parameters, so those say nothing about the noise.
    const Index count = std::ssize(sizes);
    const auto middle = sizes.begin() + std::min((count + stream_.size - 1) / 2, count - 1);
    std::nth_element(sizes.begin(), middle, sizes.end());
    const Scalar largest = *std::max_element(middle, sizes.end());
    const Scalar typical_y = stream_.observations.data_summary.size / std::sqrt(static_cast<Scalar>(count));
    // The scale stays above rounding error, so that the loss does not sort the points of an exact fit by their last
    // bits.
    const Scalar rounding = gaussian_median<Scalar> * residual_rounding<Scalar> * (typical_y > 0 ? typical_y : largest);
    const Scalar median = std::max(*middle, rounding);
    const bool has_collapsed = median == rounding || falls_in_a_row_ == falls_of_collapse;
    if (has_collapsed && least_median_ == 0) least_median_ = find_quantum(p, median);
    const Scalar deviation = std::max(median, least_median_) / gaussian_median<Scalar>;
    return deviation > 0 ? rule_.tuning * deviation : stream_.loss_scale;
  }

  /// Called once the scale has collapsed, this returns a floor for the median: the weighted residual of one quantum
  /// (one step of the readings) if the data are quantised, and 0 if they are exact apart from outliers. It covers the
  /// cases that TiedReadings cannot: a functor, which does not show its readings, and a curve that rises by whole
  /// quanta, so that no two readings are equal.
  ///
  /// The smallest residual that has not vanished is the candidate for a quantum. If it is one, then the curve's values
  /// differ by multiples of it in the rows whose residuals have vanished. Those values are taken as J p, which is exact
  /// for a linear model and constant for a level curve.
  Scalar find_quantum(const Scalar* p, Scalar median) {
    // A residual below this many medians has vanished. That is beyond their scatter, and well short of a quantum.
    constexpr Scalar vanished_medians = 64;
    // A generous bound on the relative error of J p, where J comes from finite differences.
    constexpr Scalar jacobian_error = epsilon_to<Scalar>(3, 8);
    const Scalar vanished = vanished_medians * median;
    // Of these, only `least_residual` is weighted. The others are in the units of y.
    std::vector<Scalar> values, departures;
    Scalar scatter = 0, quantum = infinity<Scalar>, least_residual = infinity<Scalar>;
    each_row(p, true, [&](const auto& block, Index i) {
      const Scalar size = std::abs(block.loss_residuals[i]), weight = block.factors[i];
      if (size > vanished) {
        departures.push_back(-block.loss_residuals[i] / weight);
        quantum = std::min(quantum, size / weight);
        least_residual = std::min(least_residual, size);
        return;
      }
      Scalar value = 0;
      for (Index j = 0; j < stream_.size; ++j) value += block.rows(i, j) * p[j];
      values.push_back(value / weight);
      scatter = std::max(scatter, size / weight);
    });
    stream_.adjust_steps(p);
    const auto is_on_grid = [&](Scalar value) {
      const Scalar rise = value - values[0];
      // The values and the quantum are each uncertain by the scatter of the vanished residuals.
      const Scalar error = 2 * scatter * (1 + std::abs(rise) / quantum) + jacobian_error * std::abs(value);
      // With an error of a quarter of a quantum, half of all values would pass by chance.
      return 4 * error < quantum && is_multiple(rise, quantum, error);
    };
    if (values.empty() || departures.empty() || !std::all_of(values.begin(), values.end(), is_on_grid)) return 0;
    rounds_ = 0;  // the scale jumps back up, and must settle anew
    return resolution_fraction(values[0], departures) * least_residual;
  }

  RowStream<Scalar>& stream_;
  const AnyLoss<Scalar>& rule_;
  std::optional<TiedReadings<Scalar>> ties_;
  Scalar least_median_ = 0;  ///< a residual of one quantum, once a collapse has shown the readings to be quantised
  int rounds_ = 0;
  int falls_in_a_row_ = 0;
};

}  // namespace residua::detail
