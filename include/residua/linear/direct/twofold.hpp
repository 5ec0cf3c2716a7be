#pragma once

// Sums of products in twice the working precision.
//
// A compiler may fuse any a * b + c into one rounding. That is harmless here: every product that is written with * is
// exact, or belongs to a low part. Reordering the sums would cancel the low parts, so core/compiler.hpp refuses a build
// that does.

#include <limits>
#include <utility>

#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The number high + low.
template <class V>
struct Twofold {
  V high = 0;
  V low = 0;

  /// Knuth's sum, which loses nothing from `high` or `term`.
  void add(V term) {
    const V total = high + term;
    const V taken = total - high;
    low += (high - (total - taken)) + (term - taken);
    high = total;
  }

  void add(Twofold term) {
    add(term.high);
    low += term.low;
  }

  /// The same number, with `high` its nearest neighbour.
  [[nodiscard]] Twofold rounded() const {
    Twofold result{high, 0};
    result.add(low);
    return result;
  }
};

/// Veltkamp's split into two numbers of half the digits.
template <class V>
Twofold<V> halves(V a) {
  using Scalar = typename V::Scalar;
  constexpr int shift = (std::numeric_limits<Scalar>::digits + 1) / 2;
  const V spread = a * static_cast<Scalar>(1ULL << shift) + a;
  const V high = spread - (spread - a);
  return {high, a - high};
}

/// sum += a b to twice the precision: by fused products, or else as Dekker forms it from the halves.
template <class V>
void add_product(Twofold<V>& sum, V a, V b) {
  if constexpr (has_fused_multiply_add && V::width > 1) {
    // Knuth's sum, in which one fused product finds what both the product and the sum have lost of a b.
    const V total = sum.high + multiply_add(a, b, V(0));
    const V missing = sum.high - total;
    sum = {total, sum.low + ((sum.high - (total + missing)) + multiply_add(a, b, missing))};
  } else {
    const auto [a_high, a_low] = halves(a);
    const auto [b_high, b_low] = halves(b);
    const V top = a_high * b_high;
    const V middle = a_high * b_low + a_low * b_high;
    const V product = top + middle;
    sum.add({product, ((top - product) + middle) + a_low * b_low});
  }
}

}  // namespace residua::detail
