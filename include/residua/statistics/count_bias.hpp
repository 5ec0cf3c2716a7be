#pragma once

// The bias that a robust loss gives a fit of low counts. Such counts are skewed: they lie further above their mean than
// below it. A loss gives the distant ones less weight, so even at the true parameters the expected score is not zero,
// and more data do not cure that.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// Whether the counts are low enough for the bias to matter, from their DataSummary::bias.
template <class Scalar>
bool are_counts_skewed(Scalar deviance_bias_sum, Index observations) {
  constexpr Scalar inverse_limit = 5;  // counts with a mean of 2 have a deviance_bias of a fifth on average
  return inverse_limit * deviance_bias_sum > static_cast<Scalar>(observations);
}

/// The expected score w (f - y) / sqrt(f) of a Poisson count y with the mean f, where w is the loss's weight.
template <class Scalar>
Scalar expected_score(const AnyLoss<Scalar>& loss, Scalar scale, Scalar mean) {
  // Above this mean the skewness is slight, and the score falls as the skewness does, like 1 / sqrt(f).
  constexpr Scalar most_mean = 16;
  // The sum stops at a count far beyond the mean, and at the latest here, 8 standard deviations above `most_mean`.
  constexpr Index most_counts = 48;
  const Scalar f = std::min(mean, most_mean);
  const Index counts_summed = std::min(most_counts, static_cast<Index>(10 + f + 6 * std::sqrt(f)));

  // Each possible count gets a row, which is weighted just as in a fit.
  const Buffer<Scalar, 4 * (most_counts + 16)> columns(most_counts, 4);
  columns.fill(0);
  Scalar* deviance_residuals = columns.column(2);
  Scalar* counts = columns.column(3);
  const RowWeighting<Scalar> rows{counts_summed, columns.column(0), columns.column(1), deviance_residuals};
  for (Index y = 0; y < rows.count; ++y) {
    rows.residuals[y] = f;
    rows.factors[y] = 1;
    counts[y] = static_cast<Scalar>(y);
  }
  LossSums<Scalar> unused;
  weigh_counts(rows, counts, deviance_residuals, unused);
  loss.weigh(rows, scale, LossMode::irls, unused);

  Scalar slope = 0;  // the expectation of w (f - y) / f
  Scalar probability = std::exp(-f);
  for (Index y = 0; y < rows.count; ++y) {
    slope += probability * rows.residuals[y] * rows.factors[y];
    probability *= f / static_cast<Scalar>(y + 1);
  }
  return slope * f / std::sqrt(mean);
}

/// The expected gradient of the cost at p, for counts under a loss whose true means are the model at p.
template <class Vec, class Scalar = typename Vec::Scalar>
RESIDUA_OUTLINE Vec expected_gradient(RowStream<Scalar>& stream, const Vec& p) {
  Vec gradient = Vec::Zero(p.size());
  const LossMode mode = std::exchange(stream.loss_mode, LossMode::measure);
  stream.each_block(p.data(), true, [&](const auto& block) {
    for (Index i = 0; i < block.rows.rows; ++i) {
      const Scalar mean = 1 / (block.factors[i] * block.factors[i]);  // infinite in a dropped row
      const Scalar score = std::isfinite(mean) ? expected_score(stream.settings.loss, stream.loss_scale, mean) : 0;
      for (Index j = 0; j < p.size(); ++j) gradient[j] += score * block.rows(i, j);
    }
    return true;
  });
  stream.loss_mode = mode;
  if (stream.settings.partition != nullptr) {
    LossSums<Scalar> unused;
    const auto add = [](Block<Scalar> from, Block<Scalar> total) { add_entries(from, total); };
    stream.settings.partition->merge(p.data(), {add, add}, {gradient.data(), 1, p.size(), 1}, unused);
  }
  return gradient;
}

}  // namespace residua::detail
