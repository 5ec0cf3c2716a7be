#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "residua/models/sample.hpp"

namespace residua::detail {

/// The median distance between distinct neighbours, but no less than a 16th of the mean, which keeps grids short.
template <int Dimension>
double usual_spacing(const Sample<Dimension>& sample) {
  std::vector<double> gaps;
  for (Index i = 1; i < sample.size(); ++i) {
    if (const double gap = sample[i].x[0] - sample[i - 1].x[0]; gap > 0) gaps.push_back(gap);
  }
  if (gaps.empty()) return sample.span();
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::nth_element(gaps.begin(), middle, gaps.end());
  return std::max(*middle, sample.span() / static_cast<double>(16 * sample.size()));
}

/// Calls `visit(rate, frequency, phase)` for the strongest oscillations under each of a few decaying envelopes. The
/// phase is that at the lowest x. The band searched starts at the lower bound of the parameter `frequency_index`, or
/// at zero, and is as wide as the usual spacing can tell apart.
///
/// Each point is shared between its two neighbours on an even grid, so that one FFT serves any spacing.
template <int Dimension, class Visit, class Number = LateDouble<Dimension>>
void find_tones(const Clues<Dimension>& clues, Index frequency_index, Visit visit) {
  const Sample<Dimension>& sample = clues.sample;
  const double cell = usual_spacing(sample) / 2;
  if (!std::isfinite(sample.span() / cell)) return;
  const double lowest = std::max(clues.lower[frequency_index], 0.0);
  Eigen::FFT<Number> fft;
  for (double reach = 4 * sample.span(); reach > 16 * cell; reach /= 4) {
    const double rate = reach > sample.span() ? 0 : 4 / reach;
    const double extent = std::min(reach, sample.span());
    std::vector<std::complex<Number>> grid(std::bit_ceil(static_cast<std::size_t>(2 * extent / cell + 8)));
    for (Index i = 0; i < sample.size() && sample[i].x[0] - sample.low[0] <= extent; ++i) {
      const double offset = sample[i].x[0] - sample.low[0];
      const auto term = sample[i].weight * sample[i].weight * clues.rest[i] *
                        std::polar<Number>(std::exp(-rate * offset), -2 * std::numbers::pi * lowest * offset);
      const auto below = static_cast<std::size_t>(offset / cell);
      const double share = offset / cell - static_cast<double>(below);
      grid[below] += (1 - share) * term;
      grid[below + 1] += share * term;
    }
    std::vector<std::complex<Number>> spectrum(grid.size());
    fft.fwd(spectrum.data(), grid.data(), std::ssize(grid));

    const auto frequency = [&](std::size_t k) {
      return lowest + static_cast<double>(k) / (cell * static_cast<double>(grid.size()));
    };
    const auto power = [&](std::size_t k) { return std::norm(spectrum[k]); };
    std::vector<std::size_t> maxima;
    for (std::size_t k = 1; k < grid.size() / 4 && frequency(k - 1) <= clues.upper[frequency_index]; ++k) {
      if (k == 1 || (power(k) > power(k - 1) && power(k) >= power(k + 1))) maxima.push_back(k);
    }
    for (int taken = 0; taken < (rate == 0 ? 3 : 2) && !maxima.empty(); ++taken) {
      const auto top =
          std::max_element(maxima.begin(), maxima.end(), [&](auto a, auto b) { return power(a) < power(b); });
      visit(rate, frequency(*top), std::arg(spectrum[*top]));
      maxima.erase(top);
    }
  }
}

}  // namespace residua::detail
