#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/random.hpp"
#include "residua/iteration/local_model.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua::detail {

/// Of the parameters that are `undetermined` at the model's point, returns those that are also undetermined at
/// unrelated points. The model is redundant in them, or the `held` parameters, which keep their values, switch them
/// off.
template <class Model, class Chosen, class Scalar>
RESIDUA_OUTLINE Chosen find_redundant(Model& model, const Chosen& held, Chosen undetermined, Index rank,
                                      const Range<Scalar>& x) {
  // Most models show their full rank at the first point. A peak that has lost the data may need all of these.
  const Index points = x.width() > 0 ? 16 : 8;
  // The model may lose digits to cancellation at a point that nobody chose, so J may have this many times its usual
  // error.
  constexpr Scalar error_margin = 16;
  const Index size = model.x.size();
  Subproblem<Scalar, Chosen::SizeAtCompileTime> there(size);
  Uncertainty<Scalar, Chosen::SizeAtCompileTime> uncertainty;
  for (Index k = 0, placed = 0; k < points && undetermined.any(); ++k) {
    // The points stray ever further from the start. In every second one, an undetermined parameter is put among the x.
    auto point = model.x;
    for (Index j = 0; j < size; ++j) {
      const Scalar centre = model.start[j] != 0 ? model.start[j] : model.typical_size(j);
      if (!held[j]) point[j] = centre * std::pow(Scalar(1.5) + Scalar(k * k) / 4, pseudo_random<Scalar>(k * size + j));
    }
    if (k % 2 == 1 && x.width() > 0) {
      while (!undetermined[placed % size]) ++placed;
      point[placed++ % size] = x.at(Scalar(0.5) + pseudo_random<Scalar>(k) / 4);
    }
    point = point.cwiseMax(model.box.lower).cwiseMin(model.box.upper);
    model.problem.forget_tuning();
    if (!std::isfinite(model.probe_cost(point)) ||
        !model.probe_derivatives(point, Order::gauss_newton, there.quadratic))
      continue;
    const Scalar error = std::max(model.problem.accuracy().rank_tolerance,
                                  model.problem.untuned_jacobian_error(point.data(), there.quadratic.scale.data()));
    uncertainty.set_from_model(there.quadratic, held, std::max(error_margin * error, reachable_precision<Scalar> / 64),
                               there.factor);
    for (Index j = 0; j < size && uncertainty.rank() > rank; ++j) undetermined[j] &= !uncertainty.determines(j);
  }
  return undetermined;
}

}  // namespace residua::detail
