#pragma once

// Burg's method of linear prediction, which finds each reflection coefficient from the errors of the order before.

#include <algorithm>

#include "residua/prediction/lattice.hpp"
#include "residua/prediction/signal.hpp"

namespace residua::detail {

/// The sums of 2 f b and of f^2 + b^2 over pairs of a forward error f and a backward error b.
template <class Scalar>
struct BurgSums {
  using V = NativeLanes<Scalar>;
  Scalar cross = 0;
  Scalar energy = 0;

  RESIDUA_KERNEL void add(const Scalar* forward, const Scalar* backward, Index count) {
    V fb[2] = {0, 0}, ff[2] = {0, 0}, bb[2] = {0, 0};
    Index i = 0;
    for (; i + 2 * V::width <= count; i += 2 * V::width) {
      RESIDUA_UNROLL
      for (Index k = 0; k < 2; ++k) {
        const V f = V::load(forward + i + k * V::width), b = V::load(backward + i + k * V::width);
        fb[k] = multiply_add(f, b, fb[k]);
        ff[k] = multiply_add(f, f, ff[k]);
        bb[k] = multiply_add(b, b, bb[k]);
      }
    }
    const auto tail = [&](const Scalar* a, const Scalar* b) { return dot(a + i, b + i, count - i); };
    cross += 2 * (sum(fb[0] + fb[1]) + tail(forward, backward));
    energy += sum((ff[0] + ff[1]) + (bb[0] + bb[1])) + tail(forward, forward) + tail(backward, backward);
  }
};

/// Passes pairs of errors through one stage of the lattice, which replaces (f, b) by (f - k b, b - k f).
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void apply_lattice_stage(Scalar k, Scalar* forward, Scalar* backward, Index count) {
  const auto apply = [&]<class L>(L minus_k, Index i) {
    const L f = L::load(forward + i), b = L::load(backward + i);
    multiply_add(minus_k, b, f).store(forward + i);
    multiply_add(minus_k, f, b).store(backward + i);
  };
  Index i = 0;
  for (; i + V::width <= count; i += V::width) apply(V(-k), i);
  for (; i < count; ++i) apply(OneLane<Scalar>(-k), i);
}

/// Each reflection coefficient minimises the sum of the squared forward and backward errors inside the signal:
///
///   k = sum(2 f b) / sum(f^2 + b^2).
template <class Scalar>
Lattice<Scalar> burg(const Signal<Scalar>& signal, Index order) {
  const Index size = signal.size();
  const Buffer<Scalar, 2 * (piece_samples + 16)> errors(size, 2);
  Scalar* forward = errors.column(0);
  Scalar* backward = errors.column(1);
  signal.read(0, size, forward);
  std::copy_n(forward, size, backward);
  Lattice<Scalar> lattice(order, dot(forward, forward, size) / static_cast<Scalar>(size));
  // At order m, forward[m + i] and backward[i] are the errors at the same time. One pass both updates them to that
  // order and sums the pairs for the next stage, forward[m + i] with backward[i - 1].
  while (lattice.can_add_stage()) {
    const Index m = lattice.order;
    BurgSums<Scalar> sums;
    for (Index first = 0; first < size - m; first += piece_samples) {
      const Index end = std::min(first + piece_samples, size - m);
      if (m > 0) apply_lattice_stage(lattice.reflection[m - 1], forward + m + first, backward + first, end - first);
      const Index from = std::max<Index>(first, 1);
      sums.add(forward + m + from, backward + from - 1, end - from);
    }
    lattice.add_stage(sums.energy > 0 ? sums.cross / sums.energy : 0);
  }
  return lattice;
}

}  // namespace residua::detail
