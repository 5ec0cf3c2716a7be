#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "residua/core/bounds.hpp"
#include "residua/core/result.hpp"
#include "residua/problem/noise.hpp"
#include "residua/statistics/uncertainty.hpp"

namespace residua {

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
  detail::Box<Scalar, N> box{N == dynamic ? 0 : N};

  /// The number of independent combinations of the free parameters that the data determine.
  [[nodiscard]] Index rank() const { return uncertainty.rank(); }
  [[nodiscard]] bool undetermined(Index j) const { return !uncertainty.determines(j); }
  [[nodiscard]] bool fixed(Index j) const { return box.bounded && box.fixes(j); }
  [[nodiscard]] bool at_lower_bound(Index j) const { return box.bounded && this->parameters[j] == box.lower[j]; }
  [[nodiscard]] bool at_upper_bound(Index j) const { return box.bounded && this->parameters[j] == box.upper[j]; }

  /// Whether the errors come from the scatter of the residuals rather than from a stated noise.
  [[nodiscard]] bool errors_are_scaled() const {
    const bool is_stated = noise != NoiseKind::unknown && noise != NoiseKind::relative_weights;
    return !is_stated || (loss_scale > 0 && loss_scale < 1);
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
    return symmetric([&](Index i, Index j) { return correlation(i, j); });
  }

  [[nodiscard]] Scalar correlation(Index i, Index j) const {
    if (fixed(i) || fixed(j)) return i == j ? 1 : 0;
    const auto is_free = [&](Index k) { return !undetermined(k) && !at_lower_bound(k) && !at_upper_bound(k); };
    return this->converged() && is_free(i) && is_free(j) ? uncertainty.correlation(i, j) : detail::not_a_number<Scalar>;
  }

  [[nodiscard]] Square<Scalar, N> covariance() const {
    const Vector<Scalar, N> errors = standard_errors();
    return symmetric([&](Index i, Index j) {
      if (fixed(i) || fixed(j)) return Scalar(0);
      return (i == j ? 1 : correlation(i, j)) * errors[i] * errors[j];
    });
  }

  void refuse(const Cause& why, Index size) {
    Result<Scalar, N>::refuse(why, size);
    uncertainty.clear(size);
    box.bounded = false;
  }

 private:
  template <class Entry>
  [[nodiscard]] Square<Scalar, N> symmetric(Entry entry) const {
    Square<Scalar, N> result;
    result.resize(this->parameters.size(), this->parameters.size());
    for (Index j = 0; j < result.cols(); ++j) {
      for (Index i = 0; i <= j; ++i) result(i, j) = result(j, i) = entry(i, j);
    }
    return result;
  }
};

}  // namespace residua
