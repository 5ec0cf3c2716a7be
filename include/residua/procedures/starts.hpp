#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "residua/core/bounds.hpp"

namespace residua {  // the same in every build

/// How many fits a multi-start runs, the one from the caller's start included, and the seed of the other starts.
struct Starts {
  int count = 64;
  std::uint64_t seed = 0;
};

namespace detail {

/// Steele, Lea and Flood's SplitMix64. The standard's distributions differ between libraries; this does not.
class RandomBits {
 public:
  explicit RandomBits(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

 private:
  std::uint64_t state_;
};

/// The point a share of the way from low to high. An explicit fma leaves the compiler no choice of rounding.
inline double between(double low, double high, double share) {
  return std::fma(share, high, std::fma(-share, low, low));
}

/// The same on a scale that gives each octave the same room. Unlike pow, it rounds alike in every maths library.
inline double between_by_octaves(double low, double high, double share) {
  const auto position = [](double size) { return std::ilogb(size) + (std::scalbn(size, -std::ilogb(size)) - 1); };
  const double wanted = between(position(std::abs(low)), position(std::abs(high)), share);
  const double octave = std::floor(wanted);
  return std::copysign(std::scalbn(1 + (wanted - octave), static_cast<int>(octave)), low);
}

template <class Scalar, int N>
bool is_drawn(const Box<Scalar, N>& box, Index j) {
  return std::isfinite(box.lower[j]) && std::isfinite(box.upper[j]) && !box.fixes(j);
}

/// A column per start: the caller's, then a Latin hypercube over the parameters that have two finite bounds. Where
/// those have one sign and are over 1000 times apart, every other draw is spread by octaves.
template <class Scalar, int N>
Square<Scalar> draw_starts(const Vector<Scalar, N>& start, const Box<Scalar, N>& box, Starts starts) {
  Square<Scalar> points = start.replicate(1, starts.count);
  RandomBits random(starts.seed);
  const Index drawn = starts.count - 1;
  for (Index j = 0; j < start.size(); ++j) {
    if (!is_drawn(box, j)) continue;
    const auto low = static_cast<double>(box.lower[j]), high = static_cast<double>(box.upper[j]);
    const bool is_underdetermined = (low > 0 && high > 1000 * low) || (high < 0 && low < 1000 * high);
    for (Index k = 0; k < drawn; ++k) {
      const double within = std::scalbn(static_cast<double>(random.next() >> 12U) + 0.5, -52);
      const double share = (static_cast<double>(k) + within) / static_cast<double>(drawn);
      const double value =
          is_underdetermined && k % 2 == 1 ? between_by_octaves(low, high, share) : between(low, high, share);
      points(j, 1 + k) = std::clamp(static_cast<Scalar>(value), box.lower[j], box.upper[j]);
      const auto other = static_cast<Index>(random.next() % static_cast<std::uint64_t>(k + 1));
      std::swap(points(j, 1 + k), points(j, 1 + other));
    }
  }
  return points;
}

}  // namespace detail
}  // namespace residua
