#pragma once

// Conversions between a condition on lanes and an integer that has bit k set where the condition holds in lane k.

#include <array>
#include <cstddef>

#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The condition that holds in the lanes whose bits are set.
template <class V>
typename V::Condition lanes_of(unsigned bits) {
  typename V::Scalar flags[V::width];
  for (int k = 0; k < V::width; ++k) flags[k] = static_cast<typename V::Scalar>(bits >> k & 1U);
  return V::load(flags) != 0;
}

/// The bits of the lanes in which the condition holds.
template <class V>
unsigned bits_of(typename V::Condition which) {
  static constexpr auto powers = [] {
    std::array<typename V::Scalar, V::width> result{};
    for (std::size_t k = 0; k < result.size(); ++k) result[k] = static_cast<typename V::Scalar>(1U << k);
    return result;
  }();
  return static_cast<unsigned>(sum(select(which, V::load(powers.data()), 0)));
}

}  // namespace residua::detail
