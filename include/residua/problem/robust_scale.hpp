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
Tally<Scalar> measure_loss(RowStream<Scalar>& stream, const Scalar* p) {
  const LossMode mode = std::exchange(stream.loss_mode, LossMode::measure);
  const auto nothing = [](Block<Scalar>, Block<Scalar>) {};
  const Tally<Scalar> tally = stream.reduce(p, false, {nothing, nothing}, {});
  stream.loss_mode = mode;
  return tally;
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
    const Scalar half = static_cast<Scalar>(stream_.observations.survey.count) / 2;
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
  static constexpr auto gaussian_median = Scalar(0.6744897501960817L);  ///< of |r|, in standard deviations

  /// Calls `visit(piece, i)` for each row that has weight and a finite residual, before the loss has weighed it.
  template <class Visit>
  void each_row(const Scalar* p, bool with_jacobian, Visit visit) {
    const ScopedValue measuring(stream_.loss_mode, LossMode::measure);
    stream_.each_piece(p, with_jacobian, [&](const auto& piece) {
      for (Index i = 0; i < piece.rows.rows; ++i) {
        if (piece.factors[i] != 0 && std::isfinite(piece.misfits[i])) visit(piece, i);
      }
      return true;
    });
  }

  /// The absolute residuals, with those of tied readings raised to what the others show of the noise.
  std::vector<Scalar> residual_sizes(const Scalar* p) {
    std::vector<Scalar> sizes, tied;
    each_row(p, false, [&](const auto& piece, Index i) {
      const bool is_tied = ties_ && stream_.observations.y()->template at<Scalar>(piece.first + i) == ties_->value;
      (is_tied ? tied : sizes).push_back(std::abs(piece.misfits[i]));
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
    const Scalar typical = stream_.observations.survey.size / std::sqrt(static_cast<Scalar>(count));
    const Scalar rounding = gaussian_median * epsilon_to<Scalar>(3, 4) * (typical > 0 ? typical : largest);
    const Scalar median = std::max(*middle, rounding);
    const bool has_collapsed = median == rounding || falls_ == most_rounds / 2;
    if (has_collapsed && half_step_ == 0) half_step_ = find_half_step(p, median);
    const Scalar deviation = std::max(median, half_step_) / gaussian_median;
    return deviation > 0 ? rule_.tuning * deviation : stream_.loss_scale;
  }

  /// Most residuals have all but vanished. Either the data are exact but for outliers, and the answer is 0, or they are
  /// whole steps, and the curve has locked onto them. Then its values in those rows differ by multiples of the least
  /// residual that is left. A functor does not show its values, so they are taken as J p, which a linear model makes
  /// exact and a level curve makes constant.
  Scalar find_half_step(const Scalar* p, Scalar median) {
    const Scalar vanished = 64 * median;  // beyond the scatter of those that vanish, and well short of a step
    std::vector<Scalar> left, values;
    Scalar step = infinity<Scalar>, scatter = 0;  // both without the weights
    each_row(p, true, [&](const auto& piece, Index i) {
      const Scalar size = std::abs(piece.misfits[i]), weight = piece.factors[i];
      if (size > vanished) {
        left.push_back(size);
        step = std::min(step, size / weight);
        return;
      }
      Scalar value = 0;
      for (Index j = 0; j < stream_.size; ++j) value += piece.rows(i, j) * p[j];
      values.push_back(value / weight);
      scatter = std::max(scatter, size / weight);
    });
    stream_.retune(p);
    const auto is_on_grid = [&](Scalar value) {
      const Scalar rise = value - values[0];
      // The step is known as well as the residuals have vanished, and J p as well as differences give J.
      const Scalar error = 2 * scatter * (1 + std::abs(rise) / step) + epsilon_to<Scalar>(3, 8) * std::abs(value);
      return 4 * error < step && is_multiple(rise, step, error);
    };
    if (left.empty() || !std::all_of(values.begin(), values.end(), is_on_grid)) return 0;
    rounds_ = 0;
    return step_share(left) * *std::min_element(left.begin(), left.end()) / 2;
  }

  RowStream<Scalar>& stream_;
  const LossRule<Scalar>& rule_;
  std::optional<TiedReadings<Scalar>> ties_;
  Scalar half_step_ = 0;  ///< of readings in whole steps, once they have shown as such: the least median residual
  int rounds_ = 0;
  int falls_ = 0;  ///< the last rounds in a row that each took over 1% off the scale; one that settles has few
};

}  // namespace residua::detail
