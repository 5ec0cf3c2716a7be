#pragma once

#include "residua/iteration/step_rules.hpp"

namespace residua::detail {

/// The lowest point that a stage of a call has reached, with its cost in the caller's unit. There is none if that is
/// infinite.
template <class Scalar, int N>
struct BestPoint {
  Scalar cost = infinity<Scalar>;
  Vector<Scalar, N> x;
};

/// What the work before the loop hands to it. That work is a SmallFit that has given up, or a fit to a subsample. A
/// default one is a cold start.
template <class Scalar, int N>
struct WarmStart {
  /// Where the radius is positive, steps have been taken already. The loop goes on from x, in this trust region.
  Scalar radius = 0;
  Vector<Scalar, N> x;
  Vector<Scalar, N> region_diagonal;
  Scalar first_residual_norm = 0;  ///< |r| at the start, before those steps

  BestPoint<Scalar, N> best;  ///< of all that went before; it may lie beyond x, or in an attempt that was discarded

  LastStepLimits last_step_limits;  ///< looser ones where the start is known to be beside the minimum

  [[nodiscard]] bool has_stepped() const { return radius > 0; }
};

}  // namespace residua::detail
