#pragma once

// Absolute errors rest on the stated noise alone. This is the test of that noise against the scatter of the residuals,
// for the warning in the report.

#include <cmath>
#include <optional>

#include "residua/statistics/distributions.hpp"
#include "residua/statistics/fit.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// Outliers raise even the median residual, but it takes more than a third of the points to raise it by this factor.
inline constexpr double most_rise_of_median = 2;

/// Whether a scatter of `ratio` times the stated noise is far enough from it to matter. NaN is not.
inline bool is_far_from_stated_noise(double ratio, bool has_loss) {
  // If the errors are too small by this factor, a 95% interval covers only 81% of the time.
  constexpr double warning_factor = 1.5;
  // A median is a rougher measure in both directions, so with a loss the larger factor holds for both.
  const double factor = has_loss ? most_rise_of_median : warning_factor;
  return ratio > factor || ratio < 1 / factor;
}

/// The scatter of the residuals in units of the stated noise, if the errors are absolute and the two differ by more
/// than chance explains and by enough to matter. With a loss, it is the scatter of the points that are not outliers.
template <class Scalar, int N>
std::optional<double> noise_mismatch(const Fit<Scalar, N>& fit) {
  // A fit with the right noise gets a warning in each direction at most this often.
  constexpr double false_alarms = 1e-3;
  // The median of n residuals tells as much about Gaussian noise as the sum of the squares of this share of them.
  constexpr double efficiency_of_median = 0.37;
  if (!fit.has_standard_errors() || fit.errors_are_scaled() || fit.degrees_of_freedom <= 0) return {};
  const bool has_loss = fit.loss_scale > 0;
  const auto freedom = static_cast<double>(fit.degrees_of_freedom);
  const double ratio = has_loss ? static_cast<double>(fit.scatter.of_inliers)
                                : static_cast<double>(fit.scatter.root_cost) / std::sqrt(freedom);
  if (!std::isfinite(ratio)) return {};
  const Index degrees =
      has_loss ? static_cast<Index>(std::ceil(efficiency_of_median * freedom)) : fit.degrees_of_freedom;
  const auto tail_above = [&](double its_ratio) {
    return chi_square_tail(its_ratio * its_ratio * static_cast<double>(degrees), degrees);
  };
  if (ratio > 1) {
    const double without_outliers = has_loss ? ratio / most_rise_of_median : ratio;
    if (is_far_from_stated_noise(ratio, has_loss) && tail_above(without_outliers) < false_alarms) return ratio;
    return {};
  }
  // Data that lie exactly on the curve were made without noise, so no factor would suit them.
  if (ratio == 0 || fit.r_squared == 1) return {};
  // Whole counts can match their means exactly, and a bin that is nearly always empty adds little to the deviance. The
  // bias of the deviance is about as large as both effects, so they are allowed for by adding it.
  const double raised = std::sqrt(ratio * ratio + static_cast<double>(fit.scatter.deviance_bias) / freedom);
  if (raised < 1 && is_far_from_stated_noise(raised, has_loss) && 1 - tail_above(raised) < false_alarms) return ratio;
  return {};
}

}  // namespace detail
}  // namespace residua
