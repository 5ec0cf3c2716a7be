#pragma once

// Readings in whole units, or cut off at a threshold, are often equal. A curve can pass through most of them exactly,
// and their residuals then say nothing about the noise. These rules take its size from the other readings.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "residua/core/series.hpp"

namespace residua::detail {

/// Whether a number is a whole multiple of `step`, to within `error`.
template <class Scalar>
bool is_multiple(Scalar number, Scalar step, Scalar error) {
  return std::abs(std::remainder(number, step)) <= error;
}

/// Tells quantisation from outliers, by the `departures` of some readings from the value that the others share. It
/// returns the resolution of the readings as a fraction of the smallest departure: 1 if that is one quantum.
template <class Scalar>
Scalar resolution_fraction(Scalar tied_value, const std::vector<Scalar>& departures) {
  constexpr Scalar nearby = 4;                     // quanta; further readings may be outliers, which lie on no grid
  constexpr auto unevenness = Scalar(0.1);         // of the quanta of a converter, or of those printed with few digits
  constexpr auto slight = Scalar(0.1);             // of the tied value; a glitch departs by more
  constexpr auto for_outliers = Scalar(1) / 1024;  // it takes nearly all their pull, and is still far above rounding
  Scalar nearest = infinity<Scalar>;
  for (const Scalar departure : departures) nearest = std::abs(departure) < std::abs(nearest) ? departure : nearest;
  const Scalar quantum = std::abs(nearest), error = unevenness * quantum;
  Index on_next_level = 0;
  bool has_more_levels = false;
  for (const Scalar departure : departures) {
    if (std::abs(departure) > nearby * quantum) continue;
    if (!is_multiple(departure, quantum, error)) return for_outliers;
    on_next_level += std::abs(departure) <= quantum + error ? 1 : 0;
    has_more_levels = has_more_levels || std::abs(departure - nearest) > error;
  }
  // Any two values lie on a grid, so it takes more evidence than that.
  const bool counts_from_zero = is_multiple(tied_value, quantum, epsilon_to<Scalar>(3, 8) * quantum);
  const bool is_grid_shown = on_next_level > 1 && (has_more_levels || counts_from_zero);
  return is_grid_shown || quantum <= slight * std::abs(tied_value) ? 1 : for_outliers;
}

/// The commonest value of y, and the least absolute residual that a reading of that value is counted with.
template <class Scalar>
class TiedReadings {
 public:
  /// Nothing, unless enough readings are equal to move a median.
  static std::optional<TiedReadings> find(const Series& y) {
    constexpr Index most_sampled = 256;  // which tells a share to within a few hundredths
    constexpr Index fewest_tied = 3;     // two may be equal by symmetry or by chance
    constexpr Index least_share = 5;     // one in five
    std::vector<Scalar> sample;
    for (Index k = 0, count = std::min(y.size(), most_sampled); k < count; ++k) {
      if (const auto value = y.at<Scalar>(k * y.size() / count); std::isfinite(value)) sample.push_back(value);
    }
    std::sort(sample.begin(), sample.end());
    Scalar commonest = 0;
    Index most = 0;
    for (auto run = sample.begin(); run != sample.end();) {
      const auto end = std::upper_bound(run, sample.end(), *run);
      if (end - run > most) commonest = *run;
      most = std::max<Index>(most, end - std::exchange(run, end));
    }
    if (most < fewest_tied || least_share * most < std::ssize(sample)) return std::nullopt;
    std::vector<Scalar> departures;
    for (Index i = 0; i < y.size(); ++i) {
      const Scalar departure = y.at<Scalar>(i) - commonest;
      if (departure != 0 && std::isfinite(departure)) departures.push_back(departure);
    }
    if (departures.empty()) return std::nullopt;
    return TiedReadings(commonest, resolution_fraction(commonest, departures));
  }

  Scalar value;

  /// From the absolute residuals of the other readings, which it sorts, in a fit of so many parameters.
  Scalar least_residual(std::vector<Scalar>& others, Index parameters) const {
    if (others.empty()) return 0;
    std::sort(others.begin(), others.end());
    const Index count = std::ssize(others);
    // Gaussian noise has a tenth of its residuals below an eighth of their median. Where there are none, the others lie
    // whole quanta from the curve or are outliers, and a tied reading may be off by the resolution.
    if (8 * others.front() > others.data()[count / 2]) return resolution_fraction_ * others.front();
    // Otherwise they show the noise themselves, apart from those that the fit makes vanish. Twice the lower quartile is
    // about the median of Gaussian noise, and stays so where most of the others are outliers.
    const Index vanishing = std::min(parameters - 1, count - 1);
    const auto quantile = [&](Index parts) { return others.data()[vanishing + (count - vanishing) / parts]; };
    return std::min(quantile(2), 2 * quantile(4));
  }

 private:
  TiedReadings(Scalar its_value, Scalar its_fraction) : value(its_value), resolution_fraction_(its_fraction) {}

  Scalar resolution_fraction_;
};

}  // namespace residua::detail
