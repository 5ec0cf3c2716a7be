#pragma once

#include <algorithm>

#include "residua/core/function_ref.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Whether the mean of some bin of a Poisson fit is next to zero at p.
template <class Scalar>
RESIDUA_OUTLINE bool has_vanishing_mean(RowStream<Scalar>& stream, const Scalar* p) {
  // A fit that empty bins have stalled gets much closer than this, and a bin that has a count stays far above it.
  constexpr auto vanishing = Scalar(1e-3);
  const ScopedValue without_loss(stream.loss_mode, LossMode::ignore);
  Scalar count = 0;
  stream.each_block(p, false, [&](const auto& block) {
    // The factor of a row is one over the root of its mean.
    for (Index i = 0; i < block.rows.rows; ++i) count += vanishing * block.factors[i] * block.factors[i] > 1 ? 1 : 0;
    return true;
  });
  return stream.sum_over_processes(p, count) > 0;
}

/// Repairs a Poisson fit that has stalled in a background, by giving that the lower bound 0.
///
/// Empty bins pull a background down until the mean of some bin is zero. The likelihood is not defined beyond that
/// point, so the fit stalls there. The bounded fit replaces it if the data cannot tell the two apart.
///
/// `solve_from(start, fit)` solves within `box`, and is false if it cannot begin. Costs are in the problem's unit,
/// which is 1 for any counts.
template <class Scalar, int N>
RESIDUA_OUTLINE void floor_backgrounds(
    Fit<Scalar, N>& fit, Box<Scalar, N>& box,
    std::type_identity_t<FunctionRef<bool(const Vector<Scalar, N>&, Fit<Scalar, N>&)>> solve_from) {
  // The cost, which is half the deviance, rises by this much when one parameter is moved by one standard error.
  constexpr auto insignificant = Scalar(0.5);
  const Box<Scalar, N> given = box;
  Fit<Scalar, N> floored = fit;
  // Several data sets may each have a background.
  while (floored.status == Status::stalled) {
    const Index j = floored.cause.parameter();
    if (j < 0 || !(box.lower[j] < 0 && box.upper[j] > 0)) break;
    box.lower[j] = 0;
    box.bounded = true;
    if (!solve_from(Vector<Scalar, N>(floored.parameters.cwiseMax(box.lower)), floored)) break;
  }
  const bool was_cut_short = floored.status == Status::stopped || floored.status == Status::out_of_budget;
  if (was_cut_short ? floored.cost <= fit.cost
                    : floored.has_standard_errors() && floored.cost <= fit.cost + insignificant) {
    fit = floored;
    return;
  }
  if (was_cut_short) {
    fit.status = floored.status;
    fit.cause = floored.cause;
  }
  if (floored.converged())
    fit.cause = Cause::about(
        "empty bins pull the mean down to zero; give @ a lower bound of 0 if it is a background, or "
        "else rewrite the model so that it stays positive",
        fit.cause.parameter());
  box = given;
}

}  // namespace residua::detail
