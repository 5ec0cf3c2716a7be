#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/random.hpp"
#include "residua/iteration/local_model.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua::detail {

/// Returns the parameters that are undetermined `here`, at the model's point, and at unrelated points too. Either the
/// model is redundant in them, or they are switched off by parameters on a bound, which keep their values.
template <class Model, class Scalar, int N>
RESIDUA_OUTLINE Flags<N> find_redundant(Model& model, const Uncertainty<Scalar, N>& here, const Range<Scalar>& x) {
  // Most models show their full rank at the first point, but a peak that has lost the data may need many. Without an x
  // to place it among, further points would not help.
  constexpr Index points_with_x = 16, points_without_x = 4;
  const Index points = x.width() > 0 ? points_with_x : points_without_x;
  // At a point that nobody chose, a model may lose digits to cancellation. So columns of J count as independent there
  // only if they differ by this many times their usual error, and in more than the last half of their digits.
  constexpr Scalar error_margin = 16;
  const Index size = model.x.size();
  const Flags<N> held = model.parameters_on_bound();
  Flags<N> redundant = held;
  if (here.rank() == 0 && !held.any()) return redundant;  // A model that responds to nothing has not been fitted.
  for (Index j = 0; j < size; ++j) redundant[j] = !here.determines(j);
  Subproblem<Scalar, N> there(size);
  Uncertainty<Scalar, N> uncertainty;
  bool has_compared = false;
  for (Index k = 0, placed = 0; k < points && redundant.any(); ++k) {
    // Each entry is within a factor of 2 + k^2 of the start, so the points stray ever further. In every second one, the
    // next candidate is placed in the middle half of the x.
    auto point = model.x;
    for (Index j = 0; j < size; ++j) {
      const Scalar centre = model.start[j] != 0 ? model.start[j] : model.typical_size(j);
      if (!held[j]) point[j] = centre * std::pow(Scalar(2 + k * k), pseudo_random<Scalar>(k * size + j));
    }
    if (k % 2 == 1 && x.width() > 0) {
      while (!redundant[placed % size]) ++placed;
      point[placed++ % size] = x.at(Scalar(0.5) + pseudo_random<Scalar>(k) / 4);
    }
    point = point.cwiseMax(model.box.lower).cwiseMin(model.box.upper);
    model.problem.forget_tuning();
    if (!std::isfinite(model.probe_cost(point)) ||
        !model.probe_derivatives(point, Order::gauss_newton, there.quadratic))
      continue;
    has_compared = true;
    const Scalar error = std::max(model.problem.accuracy().rank_tolerance,
                                  model.problem.untuned_jacobian_error(point.data(), there.quadratic.scale.data()));
    uncertainty.set_from_model(there.quadratic, held, std::max(error_margin * error, sqrt_epsilon<Scalar>),
                               there.factor);
    for (Index j = 0; j < size && uncertainty.rank() > here.rank(); ++j) redundant[j] &= !uncertainty.determines(j);
  }
  // If the model is defined at none of the points, nothing has been shown to be redundant.
  if (!has_compared) redundant.setConstant(false);
  return redundant;
}

}  // namespace residua::detail
