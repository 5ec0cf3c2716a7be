#pragma once

// Finds the strongest frequencies in the residuals of a guess, at which a sinusoid proposes its candidate starts.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "residua/models/sample.hpp"

namespace residua::detail {

/// The median distance between neighbouring distinct values of x.
template <int Dimension>
double median_spacing(const Sample<Dimension>& sample) {
  // Clustered data have a tiny median. Keeping it within this factor of the mean distance bounds the length of the FFT.
  constexpr Index most_below_mean = 16;
  std::vector<double> gaps;
  for (Index i = 1; i < sample.size(); ++i) {
    if (const double gap = sample[i].x[0] - sample[i - 1].x[0]; gap > 0) gaps.push_back(gap);
  }
  if (gaps.empty()) return sample.span();
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::nth_element(gaps.begin(), middle, gaps.end());
  return std::max(*middle, sample.span() / static_cast<double>(most_below_mean * sample.size()));
}

/// Calls `visit(rate, frequency, phase)` for the highest peaks of the periodogram of the residuals. That is done once
/// with no window, and then under ever shorter windows exp(-rate x), which bring out oscillations that die away.
///
/// The phase is that at the lowest x. The band that is searched starts at the lower bound of the parameter
/// `frequency_index`, or at zero, and is as wide as the Nyquist frequency of the median spacing. Each row is shared
/// linearly between the two nearest nodes of an even grid, so that one FFT serves any spacing of x.
template <int Dimension, class Visit, class Number = DependentDouble<Dimension>>
void find_frequencies(const Clues<Dimension>& clues, Index frequency_index, Visit visit) {
  // These are empirical. More windows and peaks cost time, and fewer miss weak or quickly damped oscillations.
  constexpr double window_ratio = 4;      // between the lengths of successive windows
  constexpr double window_decay = 4;      // a window falls to exp(-4) over its length
  constexpr double shortest_window = 16;  // in cells of the grid
  constexpr int undamped_peaks = 3, damped_peaks = 2;

  const Sample<Dimension>& sample = clues.sample;
  const double cell = median_spacing(sample) / 2;
  if (!std::isfinite(sample.span() / cell)) return;
  const double lowest = std::max(clues.lower[frequency_index], 0.0);
  Eigen::FFT<Number> fft;
  for (double length = window_ratio * sample.span(); length > shortest_window * cell; length /= window_ratio) {
    const double rate = length > sample.span() ? 0 : window_decay / length;
    const double extent = std::min(length, sample.span());
    // Zeros pad the grid to twice the extent or more, so that every peak spans several frequencies of the FFT.
    std::vector<std::complex<Number>> grid(std::bit_ceil(static_cast<std::size_t>(2 * extent / cell + 8)));
    for (Index i = 0; i < sample.size() && sample[i].x[0] - sample.low[0] <= extent; ++i) {
      const double offset = sample[i].x[0] - sample.low[0];
      // The complex factor applies the window, and shifts the lowest frequency of the band to zero.
      const auto term = sample[i].weight * sample[i].weight * clues.residuals[i] *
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
    const std::size_t nyquist = grid.size() / 4;  // a cell is half the spacing
    for (std::size_t k = 1; k < nyquist && frequency(k - 1) <= clues.upper[frequency_index]; ++k) {
      if (k == 1 || (power(k) > power(k - 1) && power(k) >= power(k + 1))) maxima.push_back(k);
    }
    for (int taken = 0; taken < (rate == 0 ? undamped_peaks : damped_peaks) && !maxima.empty(); ++taken) {
      const auto top =
          std::max_element(maxima.begin(), maxima.end(), [&](auto a, auto b) { return power(a) < power(b); });
      visit(rate, frequency(*top), std::arg(spectrum[*top]));
      maxima.erase(top);
    }
  }
}

}  // namespace residua::detail
