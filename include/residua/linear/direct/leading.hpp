#pragma once

#include "residua/algebra/ldlt.hpp"

namespace residua::detail {

/// Solves for the first `count` entries of v with the matrix whose upper triangle is `entry(i, j)`, and allocates
/// nothing where N is fixed. False unless the matrix is positive definite.
template <class Scalar, int N, class Entry>
bool solve_leading(Index count, Vector<Scalar, N>& v, Entry entry) {
  Ldlt<Scalar, N> factor(N == dynamic ? count : N);
  if (!factor.factor([&](Index i, Index j) { return N == dynamic || j < count ? entry(i, j) : Scalar(i == j); })) {
    return false;
  }
  for (Index j = count; j < v.size(); ++j) v[j] = 0;
  factor.solve(v);
  return true;
}

}  // namespace residua::detail
