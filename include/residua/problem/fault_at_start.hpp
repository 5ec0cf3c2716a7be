#pragma once

#include <cmath>
#include <utility>

#include "residua/core/checked_parameters.hpp"
#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// Says why the cost or its derivatives are not finite at the start, by finding the first entry of [J | r] that is not.
/// The stream is of no further use afterwards.
template <class Scalar>
RESIDUA_OUTLINE Cause fault_at_start(RowStream<Scalar>& stream, const Scalar* start) {
  const auto blame = [&](Scalar entry, Index row, Index column, bool is_derivative) {
    if (const Cause cause = MissingParameter::cause_in(entry, stream.source.fault_in_row(row))) return cause;
    if (is_derivative)
      return Cause::at("the derivative of residual # by parameter # is not finite at the start", row, column);
    return Cause::at(stream.observations.is_poisson()
                         ? "the model's mean for count # is not positive and finite at the start"
                         : "residual # is not finite at the start",
                     row);
  };
  // The rows must come unchanged by a loss, and unwhitened, since whitening would spread a NaN over all of them.
  stream.loss_mode = LossMode::measure;
  stream.observations.whiten = {};
  Cause cause;
  for (const bool with_jacobian : {false, true}) {
    stream.each_block(start, with_jacobian, [&](const auto& block) {
      for (Index i = 0; i < block.rows.rows && !cause; ++i) {
        for (Index j = 0; j < block.rows.columns && !cause; ++j) {
          if (!std::isfinite(block.rows(i, j))) cause = blame(block.rows(i, j), block.first + i, j, with_jacobian);
        }
      }
      return !cause;
    });
  }
  return cause ? cause : Cause("the cost or its curvature is not finite at the start");
}

}  // namespace residua::detail
