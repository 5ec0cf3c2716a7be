#pragma once

// The library's pseudo-random numbers. They are the same on every platform, which the standard library's distributions
// are not, and they keep no global state. They spread probes and starts, and are not meant for simulation.

#include <cstdint>

#include "residua/core/types.hpp"

namespace residua::detail {

/// Entry `index` of a fixed sequence of pseudo-random words, made by multiplicative hashing. A product carries each bit
/// upward only, so the high half is folded into the low half before each one, and the high bits are the best mixed.
constexpr std::uint64_t pseudo_random_bits(std::uint64_t index) {
  constexpr std::uint64_t multiplier = 0x9E3779B97F4A7C15U;  // 2^64 divided by the golden ratio
  constexpr int rounds = 3;                                  // one is too few to mix, and the third is a margin
  std::uint64_t bits = index + 1;                            // zero would hash to zero
  for (int round = 0; round < rounds; ++round) bits = (bits ^ (bits >> 32U)) * multiplier;
  return bits;
}

/// Entry `index` of that sequence as a number in [-1, 1). It has 16 bits, so float and double get the same value.
template <class Scalar>
constexpr Scalar pseudo_random(Index index) {
  return static_cast<Scalar>(pseudo_random_bits(static_cast<std::uint64_t>(index)) >> 48U) / 32768 - 1;
}

/// Draws successive entries of that sequence, from a place that depends on the seed.
class RandomStream {
 public:
  /// The seed is hashed, so that neighbouring seeds do not give shifted copies of one stream.
  explicit RandomStream(std::uint64_t seed = 0) : next_index_(pseudo_random_bits(seed)) {}

  /// A number that is uniform in (0, 1): the middle of one of 2^52 equal intervals. No operation here rounds.
  double uniform() { return (static_cast<double>(next() >> 12U) + 0.5) * 0x1p-52; }

  /// A whole number from 0 to count - 1, for a count far below 2^32.
  Index below(Index count) { return static_cast<Index>((next() >> 32U) % static_cast<std::uint64_t>(count)); }

 private:
  std::uint64_t next() { return pseudo_random_bits(next_index_++); }

  std::uint64_t next_index_;
};

}  // namespace residua::detail
