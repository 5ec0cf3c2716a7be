#pragma once

// The passes over the points of a batch. A column holds the first point of every lane's curve, then the second, ...

#include <array>
#include <utility>

#include "residua/algebra/packed.hpp"
#include "residua/problem/reweight.hpp"

namespace residua::detail {

/// [J | r] at some of the points, few enough to stay in the first-level cache.
template <class V, int N>
struct LaneRows {
  using Scalar = typename V::Scalar;
  static constexpr Index most_points = N <= 5 ? 32 : 16;
  static constexpr Index stride = (most_points + 1) * V::width;

  Scalar* column(int j) { return entries + j * stride; }
  Block<Scalar> jacobian(Index count) { return {entries, count, N, stride}; }

  alignas(64) Scalar entries[(N + 1) * stride];
};

/// Bit k for lane k.
template <class V>
typename V::Condition lanes_of(unsigned bits) {
  typename V::Scalar flags[V::width];
  for (int k = 0; k < V::width; ++k) flags[k] = static_cast<typename V::Scalar>(bits >> k & 1U);
  return V::load(flags) != 0;
}

template <class V>
unsigned bits_of(typename V::Condition which) {
  static constexpr auto powers = [] {
    std::array<typename V::Scalar, V::width> result{};
    for (std::size_t k = 0; k < result.size(); ++k) result[k] = static_cast<typename V::Scalar>(1U << k);
    return result;
  }();
  return static_cast<unsigned>(sum(select(which, V::load(powers.data()), 0)));
}

/// Turns model values into Fisher-scoring rows, as weigh_counts does, and returns the cost of each curve.
template <class V, class Scalar>
RESIDUA_KERNEL V weigh_curve_counts(Weighing<Scalar> rows, const Scalar* counts, const Scalar* weights,
                                    Scalar* misfits) {
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const CountTerms<V> terms(V::load(rows.residuals + i), V::load(counts + i));
    const auto kept = V::load(weights + i) != 0;
    select(kept, terms.factor, 0).store(rows.factors + i);
    select(kept, terms.residual, 0).store(rows.residuals + i);
    if (misfits != nullptr) select(kept, terms.misfit(), 0).store(misfits + i);
    total += select(kept, terms.cost, 0);
  }
  return total;
}

/// Reweights as weigh_loss does, with a mode for each curve, and returns the sum of rho for each.
template <class Loss, class V, class Scalar>
RESIDUA_KERNEL V weigh_curve_loss(const Loss& loss, Weighing<Scalar> rows, typename V::Condition is_near, V scale) {
  const V inverse_scale = 1 / scale;
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const LossTerms<V> terms = loss.terms(V::load(rows.misfits + i) * inverse_scale);
    const V root = sqrt(select(is_near, floored_curvature(terms), terms.weight));
    (V::load(rows.residuals + i) * select(root == 0, 0, terms.weight / root)).store(rows.residuals + i);
    (V::load(rows.factors + i) * root).store(rows.factors + i);
    total += terms.value;
  }
  return total;
}

/// Adds `Count` entries of the packed triangle [J r]'[J r], from the `First` on.
template <class V, int N, int First, int Count, class Scalar>
void add_tile(const Scalar* rows, Index count, Scalar* products) {
  V totals[Count];
  Extent<N>::repeat(Count, [&](int k) { totals[k] = V::load(products + (First + k) * V::width); });
  add_places<First>(rows, LaneRows<V, N>::stride, count, totals);
  Extent<N>::repeat(Count, [&](int k) { totals[k].store(products + (First + k) * V::width); });
}

/// Adds all of the triangle, in tiles whose sums stay in registers.
template <class V, int N, class Scalar>
RESIDUA_KERNEL void add_curve_products(const LaneRows<V, N>& rows, Index count, Scalar* products) {
  constexpr int entries = upper_place(0, N + 1);
  constexpr int tiles = (entries + 10) / 11;
  [&]<int... T>(std::integer_sequence<int, T...>) {
    (add_tile<V, N, T * entries / tiles, (T + 1) * entries / tiles - T * entries / tiles>(rows.entries, count,
                                                                                          products),
     ...);
  }
  (std::make_integer_sequence<int, tiles>());
}

}  // namespace residua::detail
