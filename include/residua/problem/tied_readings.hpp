#pragma once

// Readings of y that are quantised, or clipped at a threshold, are often tied, which is to say equal. A curve can pass
// exactly through most of them, so the median absolute residual would put the noise at zero and make outliers of all
// other readings. The rules here take the size of the noise from those other readings.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "residua/core/series.hpp"

namespace residua::detail {

/// Whether a number is a whole multiple of `step`, to within `error`.
template <class Scalar>
bool is_multiple(Scalar number, Scalar step, Scalar error) {
  return std::abs(std::remainder(number, step)) <= error;
}

/// Tells quantisation from outliers, by the `departures` of the other readings from the tied value. Returns the
/// resolution of the readings as a fraction of the smallest departure: 1 if that is one quantum (one step of the
/// readings), and a tiny number if it is an outlier.
template <class Scalar>
Scalar resolution_fraction(Scalar tied_value, const std::vector<Scalar>& departures) {
  // Only readings within this many quanta must lie on the grid, since further ones may be outliers.
  constexpr Scalar nearby = 4;
  // They may be off the grid by this fraction of a quantum, from an uneven converter or from printing few digits.
  constexpr auto unevenness = Scalar(0.1);
  // A departure below this fraction of the tied value is taken for a quantum, since a glitch is usually larger.
  constexpr auto slight = Scalar(0.1);
  // A resolution this fine takes nearly all influence from the outliers, and is still far above rounding error.
  constexpr auto for_outliers = Scalar(1) / 1024;
  // The tied value must be this close to a whole number of quanta, to within rounding, for the grid to include zero.
  constexpr Scalar whole_tolerance = epsilon_to<Scalar>(3, 8);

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
  // Any two values lie on a grid, so the next level must recur, and a third level or zero must be on the grid too.
  const bool grid_includes_zero = is_multiple(tied_value, quantum, whole_tolerance * quantum);
  const bool is_grid_shown = on_next_level > 1 && (has_more_levels || grid_includes_zero);
  return is_grid_shown || quantum <= slight * std::abs(tied_value) ? 1 : for_outliers;
}

/// The most common value of y, and a floor for the absolute residuals of the readings that have it.
template <class Scalar>
class TiedReadings {
 public:
  /// Looks for ties in an evenly spaced sample of y. Returns nothing if too few readings are equal to move a median
  /// much, or if all are.
  static std::optional<TiedReadings> find(const Series& y) {
    constexpr Index most_sampled = 256;   // enough to tell the tied fraction to within a few hundredths
    constexpr Index fewest_tied = 3;      // two may be equal by symmetry or by chance
    constexpr Index at_least_one_in = 5;  // a smaller fraction of zero residuals lowers the median only mildly
    std::vector<Scalar> sample;
    for (Index k = 0, count = std::min(y.size(), most_sampled); k < count; ++k) {
      if (const auto value = y.at<Scalar>(k * y.size() / count); std::isfinite(value)) sample.push_back(value);
    }
    std::sort(sample.begin(), sample.end());
    Scalar commonest = 0;
    Index most = 0;
    for (auto run = sample.begin(); run != sample.end();) {
      const auto end = std::upper_bound(run, sample.end(), *run);
      if (end - run > most) {
        most = end - run;
        commonest = *run;
      }
      run = end;
    }
    if (most < fewest_tied || at_least_one_in * most < std::ssize(sample)) return std::nullopt;
    std::vector<Scalar> departures;
    for (Index i = 0; i < y.size(); ++i) {
      const Scalar departure = y.at<Scalar>(i) - commonest;
      if (departure != 0 && std::isfinite(departure)) departures.push_back(departure);
    }
    if (departures.empty()) return std::nullopt;
    return TiedReadings(commonest, resolution_fraction(commonest, departures));
  }

  Scalar value;  ///< that the tied readings have

  /// The floor, from the absolute residuals of the other readings, which it sorts, in a fit of so many parameters.
  Scalar least_residual(std::vector<Scalar>& others, Index parameters) const {
    if (others.empty()) return 0;
    std::sort(others.begin(), others.end());
    const Index count = std::ssize(others);
    // For Gaussian noise, about one residual in fifteen is below an eighth of the median. If none is, the other
    // readings are whole quanta from the curve or are outliers, and a tied reading may be off by the resolution.
    constexpr Scalar gap_ratio = 8;
    const bool has_gap_above_zero = gap_ratio * others.front() > others.data()[count / 2];
    if (has_gap_above_zero) return resolution_fraction_ * others.front();
    // Otherwise they show the noise themselves, apart from those that the fit makes vanish. Twice the lower quartile is
    // about the median of Gaussian noise, and stays so where most of the others are outliers.
    const Index vanishing = std::min(parameters - 1, count - 1);
    const Scalar median = others.data()[vanishing + (count - vanishing) / 2];
    const Scalar lower_quartile = others.data()[vanishing + (count - vanishing) / 4];
    return std::min(median, 2 * lower_quartile);
  }

 private:
  TiedReadings(Scalar its_value, Scalar its_fraction) : value(its_value), resolution_fraction_(its_fraction) {}

  Scalar resolution_fraction_;
};

}  // namespace residua::detail
