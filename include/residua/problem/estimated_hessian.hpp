#pragma once

#include <algorithm>

#include "residua/core/bounds.hpp"
#include "residua/diff/differences/differences.hpp"

namespace residua::detail {

/// Estimates the Hessian at x by central differences of the gradient, without leaving the box. Returns its relative
/// error.
///
/// `gradient_at(p)` returns the gradient at p, or null where there is none. `sizes` are the parameters' magnitudes.
/// `matrix` has one column more than there are parameters, and receives the upper triangle.
template <class Scalar, int N>
Scalar estimate_hessian(FunctionRef<const Scalar*(const Scalar*)> gradient_at, const Vector<Scalar, N>& x,
                        const Vector<Scalar, N>& gradient, const Vector<Scalar, N>& sizes, const Box<Scalar, N>& box,
                        Block<Scalar> matrix) {
  const Index size = x.size();
  // The steps are judged by the largest response among the entries, so each is multiplied by its parameter's
  // magnitude, which gives them all the unit of the cost.
  const auto scaled_gradient = [&](const Scalar* p, Index /*first*/, Index /*count*/, Scalar* to) {
    const Scalar* found = gradient_at(p);
    for (Index i = 0; i < size; ++i) to[i] = found != nullptr ? found[i] * sizes[i] : not_a_number<Scalar>;
  };
  FiniteDifferences<Scalar> differences(size, box.lower.data(), box.upper.data());
  differences.central = true;
  for (Index i = 0; i < size; ++i) matrix(i, size) = gradient[i] * sizes[i];
  do differences.fill(scaled_gradient, x.data(), 0, matrix, false);
  while (differences.adjust_steps(scaled_gradient, x.data(), size, size));
  // Each entry off the diagonal has been estimated twice.
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i <= j; ++i) matrix(i, j) = (matrix(i, j) / sizes[i] + matrix(j, i) / sizes[j]) / 2;
  }
  return std::max(differences.error(), sqrt_epsilon<Scalar>);
}

}  // namespace residua::detail
