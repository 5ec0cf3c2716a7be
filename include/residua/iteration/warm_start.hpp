#pragma once

#include "residua/iteration/step_rules.hpp"

namespace residua::detail {

/// What the work before the loop hands to it. That work is a SmallFit that has given up, or a fit to a subsample. A
/// default one is a cold start.
template <class Scalar, int N>
struct WarmStart {
  /// Where the radius is positive, steps have been taken already. The loop goes on from x, in this trust region.
  Scalar radius = 0;
  Vector<Scalar, N> x;
  Vector<Scalar, N> region_diagonal;
  Scalar first_residual_norm = 0;  ///< |r| at the start, before those steps

  /// Where this cost is finite, it is that of the lowest point so far, which may lie beyond x.
  Scalar best_cost = infinity<Scalar>;
  Vector<Scalar, N> best_x;

  LastStepLimits last_step_limits;  ///< looser ones where the start is known to be beside the minimum

  [[nodiscard]] bool has_stepped() const { return radius > 0; }
};

}  // namespace residua::detail
