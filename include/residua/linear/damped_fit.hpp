#pragma once

#include <ostream>

#include "residua/statistics/fit.hpp"
#include "residua/statistics/report.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of DampedLeastSquares. Its cost and chi-square are of the data alone, and its rank is that of [A; L].
///
/// The covariance is s^2 (A'A + mu L'L)^-1, where s is the noise. That is the posterior covariance of x, for a prior
/// belief that each entry of L x is about s / sqrt(mu) in size. Where s is not stated, s^2 is estimated as
/// chi_square / (observations - effective_parameters). `degrees_of_freedom` is that divisor, rounded.
///
/// If A has more than 32 columns and fewer rows, L is a diagonal with no zero and there are no bounds, the covariance
/// is not formed and the errors are NaN.
template <std::floating_point Scalar, int N = dynamic>
struct DampedFit : Fit<Scalar, N> {
  Scalar mu = detail::not_a_number<Scalar>;                    ///< as given, or as cross-validation chose it
  Scalar effective_parameters = detail::not_a_number<Scalar>;  ///< the trace of the matrix that takes b to A x
};

/// Prints the report of the fit, and then mu and the effective number of parameters.
template <std::floating_point Scalar, int N>
std::ostream& operator<<(std::ostream& out, const DampedFit<Scalar, N>& fit) {
  out << static_cast<const Fit<Scalar, N>&>(fit);
  if (fit.status == Status::invalid_input) return out;
  if (detail::noise_mismatch(fit))
    out << "note: damping raises the scatter too; if you multiply the noise by a factor, divide mu by its square\n";
  return out << "mu " + detail::to_text(fit.mu, 6) + " leaves " + detail::to_text(fit.effective_parameters, 4) +
                    " effective parameters; the errors rest on it too\n";
}

}  // namespace residua::RESIDUA_TARGET
