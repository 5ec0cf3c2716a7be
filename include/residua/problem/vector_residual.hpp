#pragma once

// Noise and losses for a residual that is a short vector, as in vector_fit and in sparse problems. Such a residual is
// whitened by a small matrix, and a loss is a function of its length. Each lane holds one residual. The callers store
// their numbers in different orders, so they pass functions that load and store them.

#include <cstddef>
#include <vector>

#include "residua/algebra/packed.hpp"
#include "residua/problem/noise.hpp"

namespace residua::detail {

/// Sets the square block `root` to the matrix R that whitens one residual: R'R is the inverse of its covariance.
/// Returns what is wrong with the noise, which must be correlated.
template <class Scalar>
Cause find_whitening_matrix(const Noise<Scalar>& noise, Block<Scalar> root) {
  const std::vector<Scalar> all_kept(static_cast<std::size_t>(root.rows), 1);
  Whitener<Scalar> whiten;
  if (const Cause cause = noise.factor(all_kept, whiten)) return cause;
  root.fill(0);
  for (Index i = 0; i < root.rows; ++i) root(i, i) = 1;
  whiten(root);
  return {};
}

/// Calls `store(i, value)` with each entry of R v, where R has the entries `root(i, k)` and v has `entry(k)`.
template <class V, int M, class Root, class Entry, class Store>
void whiten_vector(Extent<M> size, Root root, Entry entry, Store store) {
  size.each([&](int i) {
    V total = 0;
    size.each([&](int k) { total += root(i, k) * entry(k); });
    store(i, total);
  });
}

/// The Euclidean length of the vector with the entries `entry(k)`.
template <class V, int M, class Entry>
V vector_length(Extent<M> size, Entry entry) {
  V squares = 0;
  size.each([&](int k) {
    const V value = entry(k);
    squares += value * value;
  });
  return sqrt(squares);
}

}  // namespace residua::detail
