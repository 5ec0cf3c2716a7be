#pragma once

#include <algorithm>

#include "residua/prediction/lattice.hpp"
#include "residua/prediction/signal.hpp"

namespace residua::detail {

/// Linear prediction by the autocorrelation method: solves the Toeplitz equations
///
///   R a = r,   R(j, k) = r[|j - k|],
///
/// where r is the biased autocorrelation of the signal. The Levinson-Durbin recursion takes a predictor a of order m,
/// with the mean squared error E, to the next order by the reflection coefficient
///
///   k = (r[m + 1] - the sum over j < m of a[j] r[m - j]) / E.
template <class Scalar>
Lattice<Scalar> yule_walker(const Signal<Scalar>& signal, Index order) {
  Vector<Scalar> reversed = signal.lagged_products(order, 0);  // r[order], ..., r[0]
  std::reverse(reversed.data(), reversed.data() + order + 1);
  reversed /= static_cast<Scalar>(signal.size());
  Lattice<Scalar> lattice(order, reversed[order]);
  while (lattice.can_add_stage()) {
    const Index m = lattice.order;
    const Scalar* next = &reversed[order - m - 1];  // r[m + 1], followed by r[m], ..., r[0]
    lattice.add_stage((*next - dot(lattice.coefficients.data(), next + 1, m)) / lattice.errors[m]);
  }
  return lattice;
}

}  // namespace residua::detail
