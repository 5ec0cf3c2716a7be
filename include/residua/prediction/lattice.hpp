#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/prediction/stability.hpp"

namespace residua::detail {

/// A predictor that is built up one order at a time, as a lattice filter with a reflection coefficient for each stage.
/// Yule-Walker and Burg differ only in how they find those coefficients.
template <class Scalar>
struct Lattice {
  /// The predictor of order 0 for a signal of mean square `power`, with room for `limit` stages.
  Lattice(Index limit, Scalar power)
      : coefficients(Vector<Scalar>::Zero(limit)),
        reflection(Vector<Scalar>::Zero(limit)),
        errors(Vector<Scalar>::Constant(limit + 1, power)) {}

  Vector<Scalar> coefficients;  ///< those of the current order, then zeros
  Vector<Scalar> reflection;    ///< one for each stage so far, then zeros
  Vector<Scalar> errors;        ///< the mean squared error of each order; the current one repeats beyond it
  Index order = 0;

  /// Whether there is room for another stage, and the error that is left to predict is more than rounding.
  [[nodiscard]] bool can_add_stage() const {
    // The signal's power is known to a few roundings, which the error filter magnifies by its noise gain.
    constexpr Scalar power_rounding = 16 * epsilon<Scalar>;
    const Scalar noise_gain = 1 + dot(coefficients.data(), coefficients.data(), order);
    return order < coefficients.size() && errors[order] > power_rounding * noise_gain * errors[0];
  }

  /// Raises the order by one, with the reflection coefficient k.
  void add_stage(Scalar k) {
    reflection[order] = k = std::clamp<Scalar>(k, -1, 1);
    step_up(coefficients, order, k);
    const Scalar error = errors[order] * (1 - k) * (1 + k);
    ++order;
    std::fill(errors.data() + order, errors.data() + errors.size(), error);
  }

  /// A copy with room for `limit` stages, which keeps only the first `stages` of them.
  [[nodiscard]] Lattice truncated(Index limit, Index stages) const {
    Lattice result(limit, errors[0]);
    while (result.order < std::min(stages, order)) result.add_stage(reflection[result.order]);
    return result;
  }

  /// With |k| < 1 the lattice is stable, but rounding its coefficients can scatter a cluster of poles across the unit
  /// circle. The last stages, which made the cluster, are then dropped, in growing numbers until it is stable.
  void make_stable() {
    for (Index dropped = 1; !stabilise(coefficients, reflection); dropped += 1 + dropped / 2) {
      *this = truncated(coefficients.size(), order - dropped);
    }
  }
};

}  // namespace residua::detail
