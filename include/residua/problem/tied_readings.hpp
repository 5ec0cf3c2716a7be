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

/// The step in which readings were recorded, as a share of the least of their distances from a tied value. That least
/// distance is one step if the next few are its multiples. Otherwise these readings are outliers, and the step is less.
template <class Scalar>
Scalar step_share(const std::vector<Scalar>& distances) {
  constexpr Scalar nearby = 4;                // further readings may be outliers, which need not lie on any grid
  constexpr auto unevenness = Scalar(0.1);    // of the steps of a converter, or of steps printed with few digits
  constexpr Scalar below_outliers = 1 / 16.;  // small enough to take their pull, and far above rounding
  const Scalar least = *std::min_element(distances.begin(), distances.end());
  const auto fits = [&](Scalar distance) {
    return distance > nearby * least || is_multiple(distance, least, unevenness * least);
  };
  return std::all_of(distances.begin(), distances.end(), fits) ? 1 : below_outliers;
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
    std::vector<Scalar> distances;
    for (Index i = 0; i < y.size(); ++i) {
      if (const Scalar distance = std::abs(y.at<Scalar>(i) - commonest); distance > 0) distances.push_back(distance);
    }
    return distances.empty() ? std::nullopt : std::optional(TiedReadings(commonest, step_share(distances)));
  }

  Scalar value;

  /// From the absolute residuals of the other readings, which it sorts, in a fit of so many parameters.
  Scalar least_residual(std::vector<Scalar>& others, Index parameters) const {
    if (others.empty()) return 0;
    std::sort(others.begin(), others.end());
    const Index count = std::ssize(others);
    // Gaussian noise has a tenth of its residuals below an eighth of their median. Where there are none, the others lie
    // whole steps from the curve, and a tied reading may be off by a step too.
    if (8 * others.front() > others.data()[count / 2]) return step_share_ * others.front();
    // Otherwise they show the noise themselves, apart from those that the fit makes vanish. Twice the lower quartile is
    // about the median of Gaussian noise, and stays so where most of the others are outliers.
    const Index vanishing = std::min(parameters - 1, count - 1);
    const auto quantile = [&](Index parts) { return others.data()[vanishing + (count - vanishing) / parts]; };
    return std::min(quantile(2), 2 * quantile(4));
  }

 private:
  TiedReadings(Scalar its_value, Scalar its_step_share) : value(its_value), step_share_(its_step_share) {}

  Scalar step_share_;
};

}  // namespace residua::detail
