#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "residua/core/scoped_value.hpp"
#include "residua/problem/robust_scale.hpp"
#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// The standard deviation of the weighted residuals at p, estimated from their median size so that outliers barely
/// affect it. The `rank` smallest are left out, since a fit can make that many vanish. It is zero if most
/// residuals are only rounding error.
///
/// The median is found by bisection on its logarithm. That needs only counts, which can be added up over the processes
/// that share the rows. RobustScale, which needs a scale above zero and is not used there, sorts instead.
template <class Scalar>
RESIDUA_OUTLINE Scalar median_deviation(RowStream<Scalar>& stream, const Scalar* p, Index rank) {
  constexpr int bisections = 32;  // They narrow the range of a double to six digits.
  const ScopedValue without_loss(stream.loss_mode, LossMode::ignore);
  std::vector<Scalar> sizes;
  stream.each_block(p, false, [&](const auto& block) {
    for (Index i = 0; i < block.rows.rows; ++i) {
      if (block.factors[i] != 0) sizes.push_back(std::abs(block.loss_residuals[i]));
    }
    return true;
  });
  const auto count_up_to = [&](Scalar limit) {
    const auto count = std::ranges::count_if(sizes, [limit](Scalar size) { return size <= limit; });
    return stream.sum_over_processes(p, static_cast<Scalar>(count));
  };
  const DataSummary<Scalar>& data_summary = stream.observations.data_summary;
  const Scalar middle_count = static_cast<Scalar>(data_summary.count + rank) / 2;
  Scalar low = std::numeric_limits<Scalar>::min(), high = std::numeric_limits<Scalar>::max();
  for (int k = 0; k < bisections; ++k) {
    const Scalar middle = std::sqrt(low) * std::sqrt(high);
    (count_up_to(middle) < middle_count ? low : high) = middle;
  }
  const Scalar typical_y = data_summary.size / std::sqrt(static_cast<Scalar>(data_summary.count));
  return high > residual_rounding<Scalar> * typical_y ? high / gaussian_median<Scalar> : 0;
}

}  // namespace residua::detail
