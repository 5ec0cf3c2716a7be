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

namespace residua {  // the same in every build
namespace detail {

/// What bands, profiles and tests need to know about the residuals. None is a square, so none overflows.
template <class Scalar>
struct Scatter {
  Scalar root_cost = not_a_number<Scalar>;       ///< sqrt(2 cost)
  Scalar of_cost = not_a_number<Scalar>;         ///< 2 cost rises by its square over one standard error
  Scalar of_residual = not_a_number<Scalar>;     ///< the standard deviation of a weighted residual
  Scalar of_observation = not_a_number<Scalar>;  ///< that of y, where it is the same for all
  Scalar doubt = 0;              ///< twice the relative variance that a loss's measured curvature gives an error
  bool sets_loss_scale = false;  ///< the scale of the loss was estimated from them
  bool has_few_counts = false;   ///< so few that a Poisson deviance is no chi-square variable
};

}  // namespace detail

/// The result of a least-squares problem, with its statistics. It refers to neither the data nor the model.
///
/// A standard error is infinite for a parameter that the data do not determine, and 0 for a fixed one. It is NaN where
/// none can be given: the fit did not converge, it has no degrees of freedom to judge the noise by, or the parameter
/// ended on a bound. The errors of the others then take that parameter as fixed.
template <std::floating_point Scalar, int N = dynamic>
struct Fit : Result<Scalar, N> {
  /// The sum of the squared weighted residuals, whatever the loss. For Poisson counts, the deviance.
  Scalar chi_square = detail::not_a_number<Scalar>;
  /// 1 - chi_square / that of the best constant.
  Scalar r_squared = detail::not_a_number<Scalar>;
  Index observations = 0;        ///< not counting dropped rows
  Index degrees_of_freedom = 0;  ///< observations - rank()
  NoiseKind noise = NoiseKind::unknown;
  Scalar loss_scale = 0;           ///< as given or estimated; 0 with no loss
  std::vector<std::string> names;  ///< empty unless Names were given

  detail::Uncertainty<Scalar, N> uncertainty;
  detail::Scatter<Scalar> scatter;
  detail::Box<Scalar, N> box{N == dynamic ? 0 : N};

  /// The number of independent combinations of the free parameters that the data determine.
  [[nodiscard]] Index rank() const { return uncertainty.rank(); }
  [[nodiscard]] bool undetermined(Index j) const { return !uncertainty.determines(j); }
  [[nodiscard]] bool fixed(Index j) const { return box.bounded && box.fixes(j); }
  [[nodiscard]] bool at_lower_bound(Index j) const { return box.bounded && this->parameters[j] == box.lower[j]; }
  [[nodiscard]] bool at_upper_bound(Index j) const { return box.bounded && this->parameters[j] == box.upper[j]; }

  /// Whether the errors come from the scatter of the residuals rather than from a stated noise. They do with a loss
  /// whose scale is estimated from that scatter, or is so small that ordinary points count as outliers.
  [[nodiscard]] bool errors_are_scaled() const {
    const bool is_stated = noise != NoiseKind::unknown && noise != NoiseKind::relative_weights;
    return !is_stated || scatter.sets_loss_scale || (loss_scale > 0 && loss_scale < 1);
  }

  [[nodiscard]] Scalar standard_error(Index j) const {
    if (fixed(j)) return 0;
    if (undetermined(j)) return detail::infinity<Scalar>;
    return at_lower_bound(j) || at_upper_bound(j) ? detail::not_a_number<Scalar> : uncertainty.error(j);
  }

  [[nodiscard]] Vector<Scalar, N> standard_errors() const {
    Vector<Scalar, N> errors = this->parameters;
    for (Index j = 0; j < errors.size(); ++j) errors[j] = standard_error(j);
    return errors;
  }

  /// Entries are 0 for a fixed parameter, and NaN for an undetermined one or one on a bound.
  [[nodiscard]] Square<Scalar, N> correlation() const {
    Square<Scalar, N> result;
    uncertainty.correlations(result);
    for (Index j = 0; j < result.cols(); ++j) {
      for (Index i = 0; i <= j; ++i) result(i, j) = result(j, i) = qualify(i, j, i == j ? 1 : result(i, j));
    }
    return result;
  }

  [[nodiscard]] Scalar correlation(Index i, Index j) const { return qualify(i, j, uncertainty.correlation(i, j)); }

  [[nodiscard]] Square<Scalar, N> covariance() const {
    Square<Scalar, N> result;
    uncertainty.covariances(result);
    for (Index j = 0; j < result.cols(); ++j) {
      if (is_free(j)) continue;
      for (Index i = 0; i < result.rows(); ++i) result(i, j) = result(j, i) = qualify(i, j, 0);
      result(j, j) = standard_error(j);  // 0, infinity or NaN
    }
    return result;
  }

  /// How many standard errors an interval reaches to each side: Student's t for scaled errors, else the normal value.
  /// A loss makes the errors themselves less sure, which takes degrees of freedom by Satterthwaite's rule.
  [[nodiscard]] Scalar critical_value(Confidence confidence = {}) const {
    const double level = confidence.level;
    const bool is_doubtful = scatter.doubt > Scalar(1e-9) && degrees_of_freedom > 0;
    if (!errors_are_scaled() && !is_doubtful) return static_cast<Scalar>(normal_critical_value(level));
    Index degrees = degrees_of_freedom;
    if (is_doubtful) {
      const double own = errors_are_scaled() ? 1 / static_cast<double>(degrees) : 0;
      degrees = std::max<Index>(std::llround(1 / (own + static_cast<double>(scatter.doubt))), 1);
    }
    return static_cast<Scalar>(student_critical_value(level, degrees));
  }

  /// The value -/+ critical_value() standard errors, cut off at the bounds. NaN where the error is.
  [[nodiscard]] Interval<Scalar> confidence_interval(Index j, Confidence confidence = {}) const {
    return interval(j, critical_value(confidence));
  }

  /// A row per parameter: the lower end, then the upper.
  [[nodiscard]] Eigen::Matrix<Scalar, N, 2> confidence_intervals(Confidence confidence = {}) const {
    const Scalar reach = critical_value(confidence);
    Eigen::Matrix<Scalar, N, 2> ends;
    ends.resize(this->parameters.size(), 2);
    for (Index j = 0; j < ends.rows(); ++j) {
      const auto [lower, upper] = interval(j, reach);
      ends(j, 0) = lower;
      ends(j, 1) = upper;
    }
    return ends;
  }

  [[nodiscard]] Scalar reduced_chi_square() const {
    return degrees_of_freedom > 0 ? chi_square / static_cast<Scalar>(degrees_of_freedom) : detail::not_a_number<Scalar>;
  }

  /// The chance of a chi-square as large as this, if the model and the stated noise are right. It is NaN where
  /// chi-square tests nothing: for noise that is not absolute, with a loss, and for very low counts.
  [[nodiscard]] Scalar p_value() const {
    if (!is_likelihood() || errors_are_scaled() || scatter.has_few_counts) return detail::not_a_number<Scalar>;
    return static_cast<Scalar>(chi_square_tail(static_cast<double>(chi_square), degrees_of_freedom));
  }

  /// Akaike's criterion -2 log L + 2 rank(), less the terms that are the same for all models of these data and noise.
  [[nodiscard]] Scalar aic() const { return criterion(2); }
  /// Schwarz's criterion, with log(observations) in place of 2.
  [[nodiscard]] Scalar bic() const { return criterion(std::log(static_cast<Scalar>(observations))); }

  void refuse(const Cause& why, Index size) {
    Result<Scalar, N>::refuse(why, size);
    uncertainty.clear(size);
    box.bounded = false;
  }

  /// A likely mistake. Compilers print the name of the first parameter.
  template <std::floating_point WriteAutoFitSinceTheStartSetsItsType, int Size>
  operator Fit<WriteAutoFitSinceTheStartSetsItsType, Size>() const = delete;

 private:
  [[nodiscard]] bool is_likelihood() const { return this->converged() && loss_scale == 0; }

  /// With scaled errors the likelihood is at its best variance, chi_square / observations.
  [[nodiscard]] Scalar criterion(Scalar penalty) const {
    if (!is_likelihood() || (errors_are_scaled() && degrees_of_freedom <= 0)) return detail::not_a_number<Scalar>;
    const auto count = static_cast<Scalar>(observations);
    const Scalar misfit =
        errors_are_scaled() ? count * (2 * std::log(scatter.root_cost) - std::log(count)) : chi_square;
    return misfit + penalty * static_cast<Scalar>(rank());
  }

  [[nodiscard]] Interval<Scalar> interval(Index j, Scalar reach) const {
    const Scalar half = fixed(j) ? 0 : reach * standard_error(j);
    const Interval<Scalar> free{this->parameters[j] - half, this->parameters[j] + half};
    if (!box.bounded) return free;
    return {std::max(free.lower, box.lower[j]), std::min(free.upper, box.upper[j])};
  }

  [[nodiscard]] bool is_free(Index j) const { return !undetermined(j) && !at_lower_bound(j) && !at_upper_bound(j); }

  /// A correlation as it is reported.
  [[nodiscard]] Scalar qualify(Index i, Index j, Scalar value) const {
    if (fixed(i) || fixed(j)) return i == j ? 1 : 0;

    return this->converged() && is_free(i) && is_free(j) ? value : detail::not_a_number<Scalar>;
  }
};

}  // namespace residua
