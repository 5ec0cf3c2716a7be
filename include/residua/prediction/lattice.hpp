#pragma once

// The two methods that raise the order one reflection coefficient at a time.

#include <algorithm>
#include <cmath>

#include "residua/prediction/signal.hpp"
#include "residua/prediction/stability.hpp"

namespace residua::detail {

/// The predictors of every order up to some limit.
template <class Scalar>
struct Lattice {
  Lattice(Index limit, Scalar power)
      : coefficients(Vector<Scalar>::Zero(limit)),
        reflection(Vector<Scalar>::Zero(limit)),
        errors(Vector<Scalar>::Constant(limit + 1, power)) {}

  Vector<Scalar> coefficients;  ///< of the order reached, then zeros
  Vector<Scalar> reflection;    ///< likewise
  Vector<Scalar> errors;        ///< the mean squared error of each order; that of the order reached holds beyond it
  Index order = 0;

  /// Whether another order is wanted, and what is left to predict is more than rounding.
  [[nodiscard]] bool can_rise() const {
    const Scalar gain = 1 + dot(coefficients.data(), coefficients.data(), order);
    return order < coefficients.size() && errors[order] > 16 * epsilon<Scalar> * gain * errors[0];
  }

  void rise(Scalar k) {
    reflection[order] = k = std::clamp<Scalar>(k, -1, 1);
    step_up(coefficients, order, k);
    const Scalar error = errors[order] * (1 - k) * (1 + k);
    ++order;
    std::fill(errors.data() + order, errors.data() + errors.size(), error);
  }

  /// The same lattice with the limit `size`, and no stage above `highest`.
  [[nodiscard]] Lattice cut(Index size, Index highest) const {
    Lattice result(size, errors[0]);
    while (result.order < std::min(highest, order)) result.rise(reflection[result.order]);
    return result;
  }

  /// With |k| < 1 the lattice is stable, but rounding its coefficients can scatter a cluster of poles across the unit
  /// circle. The last stages, which made the cluster, are then given up.
  void make_stable() {
    for (Index dropped = 1; !stabilise(coefficients, reflection); dropped += 1 + dropped / 2) {
      *this = cut(coefficients.size(), order - dropped);
    }
  }
};

/// Solves the Toeplitz equations R a = r of the biased autocorrelation, by the recursion of Levinson and Durbin.
template <class Scalar>
Lattice<Scalar> yule_walker(const Signal<Scalar>& signal, Index order) {
  Vector<Scalar> reversed = signal.lagged_products(order, 0);  // r[order], ..., r[0]
  std::reverse(reversed.data(), reversed.data() + order + 1);
  reversed /= static_cast<Scalar>(signal.size());
  Lattice<Scalar> lattice(order, reversed[order]);
  while (lattice.can_rise()) {
    const Index m = lattice.order;
    const Scalar* next = &reversed[order - m - 1];
    lattice.rise((*next - dot(lattice.coefficients.data(), next + 1, m)) / lattice.errors[m]);
  }
  return lattice;
}

/// The sums of 2 f b and of f^2 + b^2 over pairs of forward and backward errors.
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
    const auto rest = [&](const Scalar* a, const Scalar* b) { return dot(a + i, b + i, count - i); };
    cross += 2 * (sum(fb[0] + fb[1]) + rest(forward, backward));
    energy += sum((ff[0] + ff[1]) + (bb[0] + bb[1])) + rest(forward, forward) + rest(backward, backward);
  }
};

/// Takes pairs of errors through one stage: (f, b) <- (f - k b, b - k f).
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void reflect(Scalar k, Scalar* forward, Scalar* backward, Index count) {
  const auto apply = [&]<class L>(L minus_k, Index i) {
    const L f = L::load(forward + i), b = L::load(backward + i);
    multiply_add(minus_k, b, f).store(forward + i);
    multiply_add(minus_k, f, b).store(backward + i);
  };
  Index i = 0;
  for (; i + V::width <= count; i += V::width) apply(V(-k), i);
  for (; i < count; ++i) apply(OneLane<Scalar>(-k), i);
}

/// Burg's method: each k minimises the sum of the squared forward and backward errors that lie inside the signal.
template <class Scalar>
Lattice<Scalar> burg(const Signal<Scalar>& signal, Index order) {
  const Index size = signal.size();
  const Buffer<Scalar, 2 * (piece_samples + 16)> errors(size, 2);
  Scalar* forward = errors.column(0);
  Scalar* backward = errors.column(1);
  signal.read(0, size, forward);
  std::copy_n(forward, size, backward);
  Lattice<Scalar> lattice(order, dot(forward, forward, size) / static_cast<Scalar>(size));
  // At order m, forward[m + i] and backward[i] belong to the same time. One pass brings them there and sums the pairs
  // of the next stage, which are one sample further apart.
  while (lattice.can_rise()) {
    const Index m = lattice.order;
    BurgSums<Scalar> sums;
    for (Index first = 0; first < size - m; first += piece_samples) {
      const Index end = std::min(first + piece_samples, size - m);
      if (m > 0) reflect(lattice.reflection[m - 1], forward + m + first, backward + first, end - first);
      const Index from = std::max<Index>(first, 1);
      sums.add(forward + m + from, backward + from - 1, end - from);
    }
    lattice.rise(sums.energy > 0 ? sums.cross / sums.energy : 0);
  }
  return lattice;
}

}  // namespace residua::detail
