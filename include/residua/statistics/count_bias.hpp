#pragma once

// Low counts are skewed: they stray further above their mean than below. A loss weighs the far ones down, so even at
// the true parameters the gradient of the cost is not zero on average, and more data do not cure the bias.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// Whether the counts are low enough for that to matter, from the sum of 1 / (1 + 6 y): as low as a mean of 2.
template <class Scalar>
bool are_counts_skewed(Scalar lowness, Index observations) {
  return 5 * lowness > static_cast<Scalar>(observations);
}

/// The mean of the weighted residual w (f - y) / sqrt(f) over the Poisson counts y of mean f.
template <class Scalar>
Scalar mean_pull(const LossRule<Scalar>& loss, Scalar scale, Scalar mean) {
  // Past this mean the skewness is slight, and the pull falls with it, as 1 / sqrt(f).
  constexpr Scalar most_mean = 16;
  constexpr Index most_counts = 48;
  const Scalar f = std::min(mean, most_mean);
  const Buffer<Scalar, 4 * (most_counts + 16)> columns(most_counts, 4);
  columns.fill(0);
  const Weighing<Scalar> rows{std::min(most_counts, static_cast<Index>(10 + f + 6 * std::sqrt(f))), columns.column(0),
                              columns.column(1), columns.column(2)};
  for (Index y = 0; y < rows.count; ++y) {
    rows.residuals[y] = f;
    rows.factors[y] = 1;
    columns(y, 3) = static_cast<Scalar>(y);
  }
  LossSums<Scalar> unused;
  weigh_counts(rows, columns.column(3), columns.column(2), unused);
  loss.weigh(rows, scale, LossMode::cautious, unused);
  Scalar pull = 0;
  Scalar chance = std::exp(-f);
  for (Index y = 0; y < rows.count; ++y) {
    pull += chance * rows.residuals[y] * rows.factors[y];  // the factor holds another 1 / sqrt(f)
    chance *= f / static_cast<Scalar>(y + 1);
  }
  return pull * f / std::sqrt(mean);
}

/// The gradient that the cost of counts under a loss has at p on average, if the model is right there.
template <class Vec, class Scalar = typename Vec::Scalar>
RESIDUA_OUTLINE Vec mean_gradient(RowStream<Scalar>& stream, const Vec& p) {
  Vec gradient = Vec::Zero(p.size());
  const LossMode mode = std::exchange(stream.loss_mode, LossMode::measure);
  stream.each_block(p.data(), true, [&](const auto& block) {
    for (Index i = 0; i < block.rows.rows; ++i) {
      const Scalar mean = 1 / (block.factors[i] * block.factors[i]);  // infinite in a dropped row
      const Scalar pull = std::isfinite(mean) ? mean_pull(stream.settings.loss, stream.loss_scale, mean) : 0;
      for (Index j = 0; j < p.size(); ++j) gradient[j] += pull * block.rows(i, j);
    }
    return true;
  });
  stream.loss_mode = mode;
  if (LossSums<Scalar> unused; stream.settings.partition != nullptr) {
    const auto add = [](Block<Scalar> from, Block<Scalar> total) { add_entries(from, total); };
    stream.settings.partition->merge(p.data(), {add, add}, {gradient.data(), 1, p.size(), 1}, unused);
  }
  return gradient;
}

}  // namespace residua::detail
