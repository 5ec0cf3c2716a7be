#pragma once

#include "residua/algebra/ldlt.hpp"

namespace residua::detail {

/// Solves a symmetric system of `count` equations in place, in the first `count` entries of v, and zeroes the others.
/// `entry(i, j)` gives the upper triangle of the matrix. Returns false unless that is positive definite.
///
/// Where N is fixed, the matrix is padded to N rows with the identity, so that nothing is allocated.
template <class Scalar, int N, class Entry>
bool solve_positive_definite(Index count, Vector<Scalar, N>& v, Entry entry) {
  Ldlt<Scalar, N> factor(N == dynamic ? count : N);
  const auto padded_entry = [&](Index i, Index j) { return N == dynamic || j < count ? entry(i, j) : Scalar(i == j); };
  if (!factor.factor(padded_entry)) return false;
  for (Index j = count; j < v.size(); ++j) v[j] = 0;
  factor.solve(v);
  return true;
}

}  // namespace residua::detail
