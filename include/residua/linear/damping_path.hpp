#pragma once

#include <algorithm>
#include <cmath>

#include "residua/linear/generalised_svd.hpp"

namespace residua::RESIDUA_TARGET {

/// The minima of |A x - b|^2 + mu |L x|^2 for every mu >= 0, as DampedLeastSquares::path returns them. Every call gives
/// NaN if the path was refused, or for a negative mu.
///
/// It holds the generalised singular value decomposition of A and L. Where a direction has the values c in A and s in
/// L, damping multiplies the undamped solution along it by the filter factor c^2 / (c^2 + mu s^2).
template <std::floating_point Scalar>
class DampingPath : public Summary {
 public:
  /// A path of `size` parameters that is refused for the cause `why`.
  DampingPath(const Cause& why, Index size) : svd_(size) { cause = why; }

  /// The path of a reduced problem, for DampedLeastSquares to call.
  template <int N>
  DampingPath(const detail::ReducedProblem<Scalar, N>& reduced, const detail::Penalty<Scalar>& penalty)
      : svd_(reduced.size()),
        unit_(reduced.unit),
        observations_(static_cast<Scalar>(reduced.stream.observations.data_summary.count)) {
    if (svd_.compute(reduced, penalty)) status = Status::converged;
    else cause = {"A and the damping have a null direction in common, so no mu gives one minimum"};
  }

  /// The solution x for this mu.
  [[nodiscard]] Vector<Scalar> parameters(Scalar mu) const {
    Vector<Scalar> x = Vector<Scalar>::Constant(svd_.directions.rows(), zero_or_nan(mu));
    for (Index k = 0; k < svd_.count(); ++k) {
      if (svd_.c[k] == 0) continue;
      const Scalar coordinate = filter_factor(k, mu) * svd_.beta[k] / svd_.c[k];
      detail::add_multiple(coordinate, &svd_.directions(0, k), x.data(), x.size());
    }
    return x;
  }

  /// The weighted |A x - b|^2 for this mu.
  [[nodiscard]] Scalar chi_square(Scalar mu) const { return squares(mu) * unit_ * unit_; }

  /// |L x| for this mu. Plotted against the root of chi-square, it makes the L-curve.
  [[nodiscard]] Scalar penalty_norm(Scalar mu) const {
    const auto part = [&](Index k) {
      return svd_.c[k] == 0 ? 0 : filter_factor(k, mu) * svd_.beta[k] * (svd_.s[k] / svd_.c[k]);
    };
    return zero_or_nan(mu) + detail::norm_of(svd_.count(), part) * unit_;
  }

  /// The effective number of parameters for this mu: the trace of the matrix that takes b to A x.
  [[nodiscard]] Scalar effective_parameters(Scalar mu) const {
    Scalar sum = zero_or_nan(mu);
    for (Index k = 0; k < svd_.count(); ++k) sum += filter_factor(k, mu);
    return sum;
  }

  /// The score of generalised cross-validation, m chi_square / (m - effective_parameters)^2 for m observations. It
  /// estimates the mean squared error of predicting an observation from the others.
  [[nodiscard]] Scalar cross_validation(Scalar mu) const { return score(mu) * unit_ * unit_; }

  /// The mu with the lowest cross-validation score, or zero if mu has no effect. It searches a grid in log mu over the
  /// whole range in which mu matters, and then finer grids around the best point.
  [[nodiscard]] Scalar cross_validated_mu() const {
    Scalar low = detail::infinity<Scalar>;
    Scalar high = -low;
    for (Index k = 0; k < svd_.count(); ++k) {
      if (svd_.c[k] == 0 || svd_.s[k] == 0) continue;
      const Scalar halfway = 2 * std::log(svd_.c[k] / svd_.s[k]);  // the log mu at which this filter factor is 1/2
      low = std::min(low, halfway - search_margin);
      high = std::max(high, halfway + search_margin);
    }
    if (!(low < high)) return zero_or_nan(0);
    Scalar best = low;
    for (Scalar step = coarsest_step; step > finest_step; step /= 4) {
      Scalar least = detail::infinity<Scalar>;
      for (Index k = 0; k <= static_cast<Index>((high - low) / step); ++k) {
        const Scalar exponent = low + static_cast<Scalar>(k) * step;
        const Scalar value = score(std::exp(exponent));
        if (!(value < least)) continue;
        least = value;
        best = exponent;
      }
      low = std::max(low, best - step);
      high = std::min(high, best + step);
    }
    return std::exp(best);
  }

 private:
  /// This far in log mu from where a filter factor is 1/2, it is within 1e-6 of 0 or 1.
  static constexpr Scalar search_margin = 14;
  /// A filter factor falls over several units of log mu, so a grid of this step misses no dip in the score.
  static constexpr auto coarsest_step = Scalar(0.25);
  /// The search ends with mu to about five digits. The score is flat at its minimum, so more would change nothing.
  static constexpr auto finest_step = Scalar(1e-5);

  /// The value that each result starts from, so that it is NaN for a refused path or a bad mu.
  [[nodiscard]] Scalar zero_or_nan(Scalar mu) const {
    return converged() && mu >= 0 ? 0 : detail::not_a_number<Scalar>;
  }

  /// mu s^2 / c^2, the strength of the penalty over that of the data in direction k.
  [[nodiscard]] Scalar damping_ratio(Index k, Scalar mu) const {
    if (svd_.c[k] == 0) return detail::infinity<Scalar>;
    const Scalar ratio = svd_.s[k] / svd_.c[k];
    return ratio == 0 ? 0 : mu * ratio * ratio;
  }

  [[nodiscard]] Scalar filter_factor(Index k, Scalar mu) const { return 1 / (1 + damping_ratio(k, mu)); }

  /// One minus the filter factor, without cancellation.
  [[nodiscard]] Scalar damped_share(Index k, Scalar mu) const { return 1 / (1 + 1 / damping_ratio(k, mu)); }

  /// Chi-square for residuals in `unit_`.
  [[nodiscard]] Scalar squares(Scalar mu) const {
    Scalar sum = zero_or_nan(mu) + svd_.remaining_squares;
    for (Index k = 0; k < svd_.count(); ++k) {
      const Scalar residual = damped_share(k, mu) * svd_.beta[k];
      sum += residual * residual;
    }
    return sum;
  }

  /// The cross-validation score for residuals in `unit_`.
  [[nodiscard]] Scalar score(Scalar mu) const {
    Scalar freedom = observations_ - static_cast<Scalar>((svd_.c.array() != 0).count());
    for (Index k = 0; k < svd_.count(); ++k) freedom += svd_.c[k] == 0 ? 0 : damped_share(k, mu);
    return observations_ * squares(mu) / freedom / freedom;
  }

  detail::GeneralisedSvd<Scalar> svd_;
  Scalar unit_ = 1;  ///< in which `svd_` measures b and the residuals
  Scalar observations_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
