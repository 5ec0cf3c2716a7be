#pragma once

// The loops over the points of a batch. Each lane holds a curve, so a column holds the first point of all those curves,
// then the second point of all, and so on.

#include <utility>

#include "residua/algebra/packed.hpp"
#include "residua/problem/reweight.hpp"
#include "residua/simd/lane_bits.hpp"

namespace residua::detail {

/// Room for [J | r] at a run of the points of each lane's curve.
template <class V, int N>
struct LaneRows {
  using Scalar = typename V::Scalar;
  /// The length of the run. It keeps the entries below 20 kB with any registers, which fits the first-level cache.
  static constexpr Index most_points = N <= 5 ? 32 : 16;
  /// The spare register keeps the stride from a power of two, which would put all columns in the same cache sets.
  static constexpr Index stride = (most_points + 1) * V::width;

  Scalar* column(int j) { return entries + j * stride; }
  Block<Scalar> jacobian(Index count) { return {entries, count, N, stride}; }

  alignas(64) Scalar entries[(N + 1) * stride];
};

/// Turns model values into rows for Fisher scoring, and returns the cost of each curve.
template <class V, class Scalar>
V weigh_curve_counts(RowWeighting<Scalar> rows, const Scalar* counts, const Scalar* weights,
                     Scalar* deviance_residuals) {
  return reweight_for_counts<V, LastRegister::full>(rows, counts, weights, deviance_residuals);
}

/// Reweights the rows for a loss, and returns the sum of rho for each curve. Curves that are near their minimum take
/// LossMode::newton, and the others LossMode::irls.
template <class Loss, class V, class Scalar>
V weigh_curve_loss(const Loss& loss, RowWeighting<Scalar> rows, typename V::Condition is_near_minimum, V scale) {
  const auto factors_of = [is_near_minimum](const LossTerms<V>& terms) {
    const V h = select(is_near_minimum, floored_curvature(terms), terms.weight);
    return LossFactors<V>::for_curvature(h, terms.weight);
  };
  return reweight_for_loss<LastRegister::full>(loss, rows, 1 / scale, factors_of);
}

/// Adds the rows to the entries from `First` up to `End` of the packed upper triangle of [J r]'[J r].
template <class V, int N, int First, int End, class Scalar>
void add_tile(const Scalar* rows, Index count, Scalar* products) {
  constexpr int size = End - First;
  V totals[size];
  Extent<N>::repeat(size, [&](int k) { totals[k] = V::load(products + (First + k) * V::width); });
  add_packed_entries<First>(rows, LaneRows<V, N>::stride, count, totals);
  Extent<N>::repeat(size, [&](int k) { totals[k].store(products + (First + k) * V::width); });
}

/// Adds the rows to each curve's packed triangle [J r]'[J r]. It makes a pass for each of a few tiles of equal size.
template <class V, int N, class Scalar>
RESIDUA_KERNEL void add_curve_products(const LaneRows<V, N>& rows, Index count, Scalar* products) {
  constexpr int most_per_tile = 11;  // so that a tile's sums and their operands fit the 16 registers of AVX2
  constexpr int entries = packed_index(0, N + 1);
  constexpr int tiles = (entries + most_per_tile - 1) / most_per_tile;
  const auto add_tiles = [&]<int... T>(std::integer_sequence<int, T...>) {
    (add_tile<V, N, T * entries / tiles, (T + 1) * entries / tiles>(rows.entries, count, products), ...);
  };
  add_tiles(std::make_integer_sequence<int, tiles>());
}

}  // namespace residua::detail
