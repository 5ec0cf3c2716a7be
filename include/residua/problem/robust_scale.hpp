#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "residua/problem/row_stream.hpp"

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
    if (std::abs(next - scale) <= epsilon_to<Scalar>(3, 8) * scale || (!rule_.scale && ++rounds_ > 50)) return false;
    scale = next;
    return true;
  }

 private:
  static constexpr Scalar stage = 4;

  /// From the median absolute residual, which is 0.6745 standard deviations for Gaussian noise.
  RESIDUA_OUTLINE Scalar estimate(const Scalar* p) {
    std::vector<Scalar> sizes;
    const LossMode mode = std::exchange(stream_.loss_mode, LossMode::measure);
    stream_.each_piece(p, false, [&](const auto& piece) {
      for (Index i = 0; i < piece.rows.rows; ++i) {
        if (piece.factors[i] != 0 && std::isfinite(piece.misfits[i])) sizes.push_back(std::abs(piece.misfits[i]));
      }
      return true;
    });
    stream_.loss_mode = mode;
    if (sizes.empty()) return 1;
    // A fit can make as many residuals vanish as it has parameters, so those say nothing about the noise.
    const Index count = std::ssize(sizes);
    const auto middle = sizes.begin() + std::min((count + stream_.size - 1) / 2, count - 1);
    std::nth_element(sizes.begin(), middle, sizes.end());
    const Scalar largest = *std::max_element(middle, sizes.end());
    const Scalar typical = stream_.observations.survey.size / std::sqrt(static_cast<Scalar>(count));
    const Scalar floor = epsilon_to<Scalar>(3, 4) * (typical > 0 ? typical : largest);
    const Scalar deviation = std::max(*middle / Scalar(0.6744897501960817L), floor);
    return deviation > 0 ? rule_.tuning * deviation : stream_.loss_scale;
  }

  RowStream<Scalar>& stream_;
  const LossRule<Scalar>& rule_;
  int rounds_ = 0;
};

}  // namespace residua::detail
