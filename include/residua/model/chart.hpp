#pragma once

#include "residua/core/target.hpp"

namespace residua {  // the same in every build

template <class Point>
struct Manifold;

namespace detail {

/// Ties a solver's vector x to a point on a manifold. x is the sum of the steps that led to the point, so it means
/// something only beside a place that the chart knows.
template <class Scalar>
class Chart {
 public:
  /// A pass over the rows begins. Its derivatives are by a step from the point at x.
  virtual void look_from(const Scalar* x) = 0;

  /// The solve has moved to x, and its next steps begin there. It may yet return to `best`, or to its start.
  virtual void recentre(const Scalar* x, const Scalar* best) = 0;

 protected:
  ~Chart() = default;
};

}  // namespace detail
}  // namespace residua
