#pragma once

// The starting points of a multi-start. A seed must give the same points on every platform, so nothing here depends on
// the maths library or on whether the compiler fuses a product with a sum.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "residua/core/bounds.hpp"
#include "residua/core/random.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// An option of `multi_start` that says how many fits it runs, and from which pseudo-random starts.
struct Starts {
  int count = 64;          ///< the number of fits, including the one from the caller's start
  std::uint64_t seed = 0;  ///< a seed gives the same starts on every platform
};

namespace detail {

/// The point that lies `fraction` of the way from low to high. The explicit fma leaves no choice of rounding.
inline double interpolate(double low, double high, double fraction) {
  return std::fma(fraction, high, std::fma(-fraction, low, low));
}

/// The same on a logarithmic scale, for bounds of one sign. The logarithm is a piecewise linear one that is exact at
/// the powers of two, since log and pow round differently from one maths library to the next.
inline double interpolate_by_octaves(double low, double high, double fraction) {
  const auto rough_log2 = [](double size) { return std::ilogb(size) + (std::scalbn(size, -std::ilogb(size)) - 1); };
  const double exponent = interpolate(rough_log2(std::abs(low)), rough_log2(std::abs(high)), fraction);
  const double octave = std::floor(exponent);
  return std::copysign(std::scalbn(1 + (exponent - octave), static_cast<int>(octave)), low);
}

/// Whether the bounds have one sign and are so far apart that evenly spread draws would miss the small magnitudes.
inline bool spans_magnitudes(double low, double high) {
  constexpr double least_ratio = 1000;  // the lowest decade then gets 1% of even draws, or less than one of 64
  return (low > 0 && high > least_ratio * low) || (high < 0 && low < least_ratio * high);
}

/// Whether the starts of parameter j are drawn at random, which needs two finite bounds that differ.
template <class Scalar, int N>
bool is_drawn(const Box<Scalar, N>& box, Index j) {
  return std::isfinite(box.lower[j]) && std::isfinite(box.upper[j]) && !box.fixes(j);
}

/// Returns a start in each column: first the caller's, and then a Latin hypercube over the parameters that are drawn.
/// Where the bounds of one span many magnitudes, every other draw of it is on a logarithmic scale.
template <class Scalar, int N>
Square<Scalar> draw_starts(const Vector<Scalar, N>& start, const Box<Scalar, N>& box, Starts starts) {
  Square<Scalar> points = start.replicate(1, starts.count);
  RandomStream random(starts.seed);
  const Index slices = starts.count - 1;
  for (Index j = 0; j < start.size(); ++j) {
    if (!is_drawn(box, j)) continue;
    const auto low = static_cast<double>(box.lower[j]), high = static_cast<double>(box.upper[j]);
    for (Index k = 0; k < slices; ++k) {
      // Draw a value in slice k, and swap it into a random column so far, which is a Fisher-Yates shuffle.
      const double fraction = (static_cast<double>(k) + random.uniform()) / static_cast<double>(slices);
      const bool by_octaves = spans_magnitudes(low, high) && k % 2 == 1;
      const double value = by_octaves ? interpolate_by_octaves(low, high, fraction) : interpolate(low, high, fraction);
      points(j, 1 + k) = std::clamp(static_cast<Scalar>(value), box.lower[j], box.upper[j]);
      std::swap(points(j, 1 + k), points(j, 1 + random.below(k + 1)));
    }
  }
  return points;
}

}  // namespace detail
}  // namespace residua
