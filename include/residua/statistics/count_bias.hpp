#pragma once

// What a robust loss does to Poisson counts. Low counts are skewed: they lie further above their mean than below it. A
// loss gives the distant ones less weight, so even at the true parameters the expected score is not zero. That biases
// the fit, and more data do not cure it.

#include <algorithm>
#include <array>
#include <cmath>

#include "residua/core/block.hpp"
#include "residua/problem/reweight.hpp"

namespace residua::detail {

/// Whether counts are skewed enough for a loss to bias their fit, from their DataSummary::bias. That is so if they are
/// low, and also if they are so many that a slight bias is large beside the errors.
template <class Scalar>
bool are_counts_skewed(Scalar deviance_bias_sum, Index observations) {
  constexpr Scalar inverse_limit = 5;  // counts with a mean of 2 have a deviance_bias of a fifth on average
  // For higher counts, the square of the bias in standard errors is at most about a thousandth of the sum. So from this
  // sum on, it can reach a third of a standard error.
  constexpr Scalar most_sum = 100;
  return inverse_limit * deviance_bias_sum > static_cast<Scalar>(observations) || deviance_bias_sum > most_sum;
}

/// Turns the means f in the first of four padded `columns` into the scores s = w (f - y) / sqrt(f) of the counts y in
/// the second, where w is the weight that the loss gives their deviance residuals. The other two are scratch.
template <class Scalar>
void score_counts(const AnyLoss<Scalar>& loss, Scalar scale, const Block<Scalar>& columns) {
  const RowWeighting<Scalar> rows{columns.rows, columns.column(0), columns.column(2), columns.column(3)};
  std::fill_n(rows.factors, rows.count, Scalar(1));
  LossSums<Scalar> unused;
  weigh_counts(rows, columns.column(1), columns.column(3), unused);
  std::fill_n(rows.factors, rows.count, Scalar(1));
  loss.weigh(rows, scale, LossMode::irls, unused);  // This leaves sqrt(w) in the factors, and in the residuals.
  for (Index i = 0; i < rows.count; ++i) rows.residuals[i] *= rows.factors[i];
}

/// The expectations of the score s of a Poisson count. Without a loss they are 0, 1 and 1.
template <class Scalar>
struct ScoreMoments {
  Scalar mean = 0;      ///< E[s]
  Scalar variance = 0;  ///< E[s^2] - E[s]^2
  Scalar slope = 0;     ///< E[s (f - y) / sqrt(f)], which is how fast s - E[s] grows as f moves from the true mean
};

/// The ScoreMoments of a loss as a function of the mean f. They are summed exactly over the possible counts at the
/// nodes of a grid in log(f), and interpolated in between.
template <class Scalar>
class ScoreMomentTable {
 public:
  ScoreMomentTable(const AnyLoss<Scalar>& loss, Scalar scale) {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      const Scalar f = std::exp2(static_cast<Scalar>(node) / nodes_per_octave + lowest_octave);
      nodes_[node] = sum_over_counts(loss, scale, f);
      nodes_[node].mean /= trend_of_mean(f);
    }
  }

  [[nodiscard]] ScoreMoments<Scalar> at(Scalar f) const {
    const Scalar place = std::clamp<Scalar>((std::log2(f) - lowest_octave) * nodes_per_octave, 0, intervals);
    const std::size_t node = std::min(static_cast<std::size_t>(place), std::size_t{intervals - 1});
    const Scalar share = place - static_cast<Scalar>(node);
    const ScoreMoments<Scalar>& low = nodes_[node];
    const ScoreMoments<Scalar>& high = nodes_[node + 1];
    return {(low.mean + share * (high.mean - low.mean)) * trend_of_mean(f),
            low.variance + share * (high.variance - low.variance), low.slope + share * (high.slope - low.slope)};
  }

 private:
  /// The grid spans the means from 2^-8, where nearly every bin is empty, to 2^4, where the skewness is slight.
  static constexpr int lowest_octave = -8, highest_octave = 4;
  static constexpr int nodes_per_octave = 3;  ///< The interpolation is then good to about 1%.
  static constexpr int intervals = (highest_octave - lowest_octave) * nodes_per_octave;

  /// E[s] grows like sqrt(f) for small f, and falls like the skewness 1 / sqrt(f) for large f. The table holds its
  /// ratio to this function, which does both, so that the ends of the table also serve for the means beyond them.
  static Scalar trend_of_mean(Scalar f) { return std::sqrt(f) / (1 + f); }

  static ScoreMoments<Scalar> sum_over_counts(const AnyLoss<Scalar>& loss, Scalar scale, Scalar f) {
    constexpr Index most_counts = 48;  // 8 standard deviations above the highest mean
    const auto counts = std::min(most_counts, static_cast<Index>(4 + f + 7 * std::sqrt(f)));
    const Buffer<Scalar, 4 * padded(most_counts)> columns(counts, 4);
    for (Index y = 0; y < counts; ++y) {
      columns(y, 0) = f;
      columns(y, 1) = static_cast<Scalar>(y);
    }
    score_counts(loss, scale, columns);
    ScoreMoments<Scalar> moments;
    Scalar probability = std::exp(-f);
    for (Index y = 0; y < counts; ++y) {
      const Scalar term = probability * columns(y, 0);
      moments.mean += term;
      moments.variance += term * columns(y, 0);
      moments.slope += term * (f - static_cast<Scalar>(y)) / std::sqrt(f);
      probability *= f / static_cast<Scalar>(y + 1);
    }
    moments.variance -= moments.mean * moments.mean;
    return moments;
  }

  std::array<ScoreMoments<Scalar>, intervals + 1> nodes_;
};

}  // namespace residua::detail
