#pragma once

// Double-word ("double-double") arithmetic, for sums of products in twice the working precision.
//
// A compiler may fuse any a * b + c into one rounding. That is harmless here: every product that is written with * is
// exact, or belongs to a low part. Reordering the sums would cancel the low parts, so core/compiler.hpp refuses any
// compiler flag that allows it.

#include <limits>
#include <utility>

#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// A number in each lane of V, held as the unevaluated sum high + low.
template <class V>
struct DoubleWord {
  V high = 0;
  V low = 0;

  /// Adds `term` to `high` by Knuth's two-sum, and the rounding error of that addition to `low`.
  void add(V term) {
    const V total = high + term;
    const V taken = total - high;
    low += (high - (total - taken)) + (term - taken);
    high = total;
  }

  void add(DoubleWord term) {
    add(term.high);
    low += term.low;
  }

  /// The same number, with `high` as its nearest floating-point number and `low` as the remainder.
  [[nodiscard]] DoubleWord normalised() const {
    DoubleWord result{high, 0};
    result.add(low);
    return result;
  }
};

/// Splits a number into two with half the digits each, so that products of such parts are exact.
template <class V>
DoubleWord<V> veltkamp_split(V a) {
  using Scalar = typename V::Scalar;
  constexpr int shift = (std::numeric_limits<Scalar>::digits + 1) / 2;
  const V shifted = a * static_cast<Scalar>(1ULL << shift) + a;
  const V high = shifted - (shifted - a);
  return {high, a - high};
}

/// Adds a b to the sum in twice the precision, by fused multiply-adds or else by Dekker's product.
template <class V>
void add_product(DoubleWord<V>& sum, V a, V b) {
  if constexpr (has_fused_multiply_add && V::width > 1) {
    // This is Knuth's two-sum, in which one fused operation recovers what the product and the sum have lost of a b.
    const V total = sum.high + multiply_add(a, b, V(0));
    const V minus_taken = sum.high - total;
    sum = {total, sum.low + ((sum.high - (total + minus_taken)) + multiply_add(a, b, minus_taken))};
  } else {
    const auto [a_high, a_low] = veltkamp_split(a);
    const auto [b_high, b_low] = veltkamp_split(b);
    const V top = a_high * b_high;
    const V middle = a_high * b_low + a_low * b_high;
    const V product = top + middle;
    sum.add({product, ((top - product) + middle) + a_low * b_low});
  }
}

}  // namespace residua::detail
