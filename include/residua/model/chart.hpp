#pragma once

#include "residua/core/target.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// Says how a solver moves a Point that is not a plain vector. geometry/manifold.hpp defines it.
template <class Point>
struct Manifold;

namespace detail {

/// Lets a solver that works on a plain vector x move a point on a manifold, such as a rotation.
///
/// x is the sum of all the steps taken so far. Steps on a manifold do not commute, so x alone does not determine a
/// point. The chart therefore remembers the points of a few recent x, and reaches any other x by a single step from
/// the point of the current iterate.
template <class Scalar>
class Chart {
 public:
  /// Announces a pass over the rows at x. Its derivatives are taken with respect to a step from the point at x.
  virtual void begin_pass_at(const Scalar* x) = 0;

  /// Makes x the current iterate, from which the next steps begin. The chart also remembers the point at `best` and the
  /// start, since the solve may yet return to them.
  virtual void recentre(const Scalar* x, const Scalar* best) = 0;

 protected:
  ~Chart() = default;
};

}  // namespace detail
}  // namespace residua
