#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "residua/core/bounds.hpp"
#include "residua/core/result.hpp"
#include "residua/problem/noise.hpp"
#include "residua/statistics/distributions.hpp"
#include "residua/statistics/interval.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// The sizes of the residuals and of the noise that intervals, bands and profiles need. They are stored as standard
/// deviations rather than variances, which could overflow.
template <class Scalar>
struct Scatter {
  Scalar root_cost = not_a_number<Scalar>;  ///< sqrt(2 cost)
  /// The square root of the rise in 2 cost when one parameter moves by its standard error and the others follow.
  Scalar of_cost = not_a_number<Scalar>;
  Scalar of_residual = not_a_number<Scalar>;     ///< the standard deviation of a weighted residual
  Scalar of_observation = not_a_number<Scalar>;  ///< that of y, or NaN unless it is the same for all observations
  /// With a loss and absolute errors, the standard deviation of the weighted residuals apart from outliers. It is
  /// measured only if there is a sign that the stated noise is wrong, and is NaN otherwise.
  Scalar of_inliers = not_a_number<Scalar>;
  Scalar deviance_bias = 0;  ///< for counts, about how far the expected deviance may be from the degrees of freedom
  /// What a loss adds to 1 / degrees of freedom in Satterthwaite's rule. The errors are divided by the mean of psi',
  /// which is itself estimated, and this is twice the relative variance of that mean.
  Scalar inverse_loss_degrees = 0;
  bool is_loss_scale_estimated = false;  ///< whether the scale of the loss was estimated from the residuals
  bool has_few_counts = false;  ///< whether the counts are too low for the deviance to be distributed as chi-square
};

}  // namespace detail

/// The result of a least-squares problem: the status, parameters and cost of a Result, with their statistics. It refers
/// to neither the data nor the model. `std::cout << fit` prints a report.
///
/// A standard error is infinite for a parameter that the data do not determine, and 0 for a fixed one. It is NaN where
/// none can be given: the fit has failed, it has no degrees of freedom to estimate the noise from, or the
/// parameter ended on a bound. In the last case the errors of the others take that parameter as fixed.
template <std::floating_point Scalar, int N = dynamic>
struct Fit : Result<Scalar, N> {
  /// The sum of the squared weighted residuals, whatever the loss. For Poisson counts, the deviance.
  Scalar chi_square = detail::not_a_number<Scalar>;
  /// R^2, which is 1 - chi_square / that of the best constant. NaN where there is no y, as for a functor.
  Scalar r_squared = detail::not_a_number<Scalar>;
  Index observations = 0;                ///< the rows that were fitted: not those omitted or of zero weight
  Index degrees_of_freedom = 0;          ///< observations - rank()
  NoiseKind noise = NoiseKind::unknown;  ///< which noise option the fit was given
  Scalar loss_scale = 0;                 ///< the scale of the robust loss, as given or estimated; 0 with no loss
  std::vector<std::string> names;        ///< of the parameters; empty unless Names were given

  // These three are for the library's own use. The functions below read them.
  detail::Uncertainty<Scalar, N> uncertainty;        ///< the covariance, in factored form
  detail::Scatter<Scalar> scatter;                   ///< the sizes of the residuals and of the noise
  detail::Box<Scalar, N> box{N == dynamic ? 0 : N};  ///< the bounds, which are equal for a fixed parameter

  /// The status and its cause, in a sentence that calls a parameter by its name.
  [[nodiscard]] std::string message() const { return Summary::message(names); }

  /// Whether the fit has ended where errors can be given. It has if it converged, and also if it is `flat` only because
  /// some parameters have no finite best value. Those are then undetermined, and the others have their errors.
  [[nodiscard]] bool has_standard_errors() const {
    return this->converged() || (this->status == Status::flat && uncertainty.is_of_limit());
  }

  /// The number of independent combinations of the free parameters that the data determine.
  [[nodiscard]] Index rank() const { return uncertainty.rank(); }
  /// Whether the data leave parameter j undetermined: other values of it fit as well, if other parameters follow.
  [[nodiscard]] bool undetermined(Index j) const { return !uncertainty.determines(j); }
  /// Whether parameter j was held at its start, by Fixed or by equal bounds.
  [[nodiscard]] bool fixed(Index j) const { return box.bounded && box.fixes(j); }
  /// Whether parameter j ended exactly on its lower bound, as a fixed one does too.
  [[nodiscard]] bool at_lower_bound(Index j) const { return box.bounded && this->parameters[j] == box.lower[j]; }
  /// Whether parameter j ended exactly on its upper bound, as a fixed one does too.
  [[nodiscard]] bool at_upper_bound(Index j) const { return box.bounded && this->parameters[j] == box.upper[j]; }

  /// Whether the errors are scaled by the scatter of the residuals, as they are where the size of the noise was not
  /// stated. They also are with a loss whose scale is estimated, or is below one sigma, so that ordinary points count
  /// as outliers. Otherwise they are absolute, and follow from the stated noise.
  [[nodiscard]] bool errors_are_scaled() const {
    const bool is_stated = noise != NoiseKind::unknown && noise != NoiseKind::relative_weights;
    return !is_stated || scatter.is_loss_scale_estimated || (loss_scale > 0 && loss_scale < 1);
  }

  /// The standard error of parameter j. It is 0 if j is fixed, infinite if it is undetermined, and NaN if it is on a
  /// bound or the fit can give no errors.
  [[nodiscard]] Scalar standard_error(Index j) const {
    if (fixed(j)) return 0;
    if (undetermined(j)) return detail::infinity<Scalar>;
    return at_lower_bound(j) || at_upper_bound(j) ? detail::not_a_number<Scalar> : uncertainty.error(j);
  }

  /// The standard_error of each parameter.
  [[nodiscard]] Vector<Scalar, N> standard_errors() const {
    Vector<Scalar, N> errors = this->parameters;
    for (Index j = 0; j < errors.size(); ++j) errors[j] = standard_error(j);
    return errors;
  }

  /// The correlation matrix of the parameters. A fixed parameter has the row and column of the identity. Other entries
  /// are NaN for a parameter that is undetermined or on a bound, and if the fit has no standard errors.
  [[nodiscard]] Square<Scalar, N> correlation() const {
    Square<Scalar, N> result;
    uncertainty.correlations(result);
    for (Index j = 0; j < result.cols(); ++j) {
      for (Index i = 0; i <= j; ++i) result(i, j) = result(j, i) = as_reported(i, j, i == j ? 1 : result(i, j));
    }
    return result;
  }

  /// Entry (i, j) of that matrix, without forming the rest.
  [[nodiscard]] Scalar correlation(Index i, Index j) const { return as_reported(i, j, uncertainty.correlation(i, j)); }

  /// The covariance matrix of the parameters, with the squares of the standard errors on its diagonal. Off the diagonal
  /// it is 0 for a fixed parameter, and NaN for one that is undetermined or on a bound.
  [[nodiscard]] Square<Scalar, N> covariance() const {
    Square<Scalar, N> result;
    uncertainty.covariances(result);
    for (Index j = 0; j < result.cols(); ++j) {
      if (is_free(j)) continue;
      for (Index i = 0; i < result.rows(); ++i) result(i, j) = result(j, i) = as_reported(i, j, 0);
      result(j, j) = standard_error(j);  // 0, infinity or NaN
    }
    return result;
  }

  /// The half-width of a confidence interval, in standard errors: Student's t for scaled errors, and else the normal
  /// value. A loss makes the errors themselves less certain, which lowers the degrees of freedom by Satterthwaite's
  /// rule. NaN unless the level is in (0, 1).
  [[nodiscard]] Scalar critical_value(Confidence confidence = {}) const {
    // This much stands for a billion degrees of freedom, where t is normal. Less could overflow an Index when inverted.
    constexpr auto negligible = Scalar(1e-9);
    const double level = confidence.level;
    const bool loss_lowers_degrees = scatter.inverse_loss_degrees > negligible && degrees_of_freedom > 0;
    if (!errors_are_scaled() && !loss_lowers_degrees) return static_cast<Scalar>(normal_critical_value(level));
    Index degrees = degrees_of_freedom;
    if (loss_lowers_degrees) {
      const double from_scaling = errors_are_scaled() ? 1 / static_cast<double>(degrees) : 0;
      const auto from_loss = static_cast<double>(scatter.inverse_loss_degrees);
      degrees = std::max<Index>(std::llround(1 / (from_scaling + from_loss)), 1);
    }
    return static_cast<Scalar>(student_critical_value(level, degrees));
  }

  /// The confidence interval of parameter j: critical_value() standard errors to each side of its value, cut off at its
  /// bounds. The ends are NaN if the error is. Where the model bends within the errors, use profile_interval.
  [[nodiscard]] Interval<Scalar> confidence_interval(Index j, Confidence confidence = {}) const {
    return interval(j, critical_value(confidence));
  }

  /// The confidence_interval of each parameter as a row of a matrix: the lower end, then the upper.
  [[nodiscard]] Eigen::Matrix<Scalar, N, 2> confidence_intervals(Confidence confidence = {}) const {
    const Scalar critical = critical_value(confidence);
    Eigen::Matrix<Scalar, N, 2> ends;
    ends.resize(this->parameters.size(), 2);
    for (Index j = 0; j < ends.rows(); ++j) {
      const auto [lower, upper] = interval(j, critical);
      ends(j, 0) = lower;
      ends(j, 1) = upper;
    }
    return ends;
  }

  /// chi_square / degrees_of_freedom, or NaN if that is zero. It is near 1 if the model and the stated noise are right.
  [[nodiscard]] Scalar reduced_chi_square() const {
    return degrees_of_freedom > 0 ? chi_square / static_cast<Scalar>(degrees_of_freedom) : detail::not_a_number<Scalar>;
  }

  /// The probability of a chi-square at least as large as this, if the model and the stated noise are right. It is NaN
  /// where chi-square tests nothing: for scaled errors, with a loss, for very low counts and without convergence.
  [[nodiscard]] Scalar p_value() const {
    if (!is_maximum_likelihood() || errors_are_scaled() || scatter.has_few_counts) return detail::not_a_number<Scalar>;
    return static_cast<Scalar>(chi_square_tail(static_cast<double>(chi_square), degrees_of_freedom));
  }

  /// Akaike's information criterion -2 log L + 2 rank(), which is lower for a better model. It leaves out the terms
  /// that no model changes, so compare only fits of the same data and noise. NaN with a loss or without convergence.
  [[nodiscard]] Scalar aic() const { return information_criterion(2); }
  /// The Bayesian (Schwarz's) information criterion, which is aic() with log(observations) in place of the 2.
  [[nodiscard]] Scalar bic() const { return information_criterion(std::log(static_cast<Scalar>(observations))); }

  /// For the library's own use: turns this into the result of a call with `size` parameters that is refused.
  void refuse(const Cause& why, Index size) {
    Result<Scalar, N>::refuse(why, size);
    uncertainty.clear(size);
    box.bounded = false;
  }

  /// Rejects `Fit<double> fit = curve_fit(...)` where the start gives the fit another type. Compilers print the name of
  /// the first template parameter, which says what to write.
  template <std::floating_point WriteAutoFitSinceTheStartSetsItsType, int Size>
  operator Fit<WriteAutoFitSinceTheStartSetsItsType, Size>() const = delete;

 private:
  /// Whether the fit is one of maximum likelihood, which an M-estimate is not.
  [[nodiscard]] bool is_maximum_likelihood() const { return this->converged() && loss_scale == 0; }

  /// -2 log L + penalty * rank(). With scaled errors, L is taken at the variance chi_square / observations.
  [[nodiscard]] Scalar information_criterion(Scalar penalty) const {
    if (!is_maximum_likelihood() || (errors_are_scaled() && degrees_of_freedom <= 0))
      return detail::not_a_number<Scalar>;
    const auto count = static_cast<Scalar>(observations);
    const Scalar minus_two_log_l =
        errors_are_scaled() ? count * (2 * std::log(scatter.root_cost) - std::log(count)) : chi_square;
    return minus_two_log_l + penalty * static_cast<Scalar>(rank());
  }

  [[nodiscard]] Interval<Scalar> interval(Index j, Scalar critical) const {
    const Scalar half_width = fixed(j) ? 0 : critical * standard_error(j);
    const Interval<Scalar> free{this->parameters[j] - half_width, this->parameters[j] + half_width};
    if (!box.bounded) return free;
    return {std::max(free.lower, box.lower[j]), std::min(free.upper, box.upper[j])};
  }

  [[nodiscard]] bool is_free(Index j) const { return !undetermined(j) && !at_lower_bound(j) && !at_upper_bound(j); }

  /// What is reported for entry (i, j) of the correlation matrix, where `value` was computed for it.
  [[nodiscard]] Scalar as_reported(Index i, Index j, Scalar value) const {
    if (fixed(i) || fixed(j)) return i == j ? 1 : 0;
    return has_standard_errors() && is_free(i) && is_free(j) ? value : detail::not_a_number<Scalar>;
  }
};

}  // namespace residua
