#pragma once

#include <algorithm>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "residua/core/deadline.hpp"
#include "residua/core/result.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The result of curve_fit_batch, with a column or an entry for each curve. The members mean what they do in a Fit.
template <std::floating_point Scalar, int N = dynamic>
struct BatchFit {
  /// A matrix with a row for each parameter and a column for each curve.
  using Columns = detail::ColumnMatrix<Scalar, N, dynamic>;

  Columns parameters;                ///< NaN for a curve that was refused, cancelled, or not begun in time
  Vector<Scalar> chi_square;         ///< the sum of the squared weighted residuals, or for counts the deviance
  Vector<Index> degrees_of_freedom;  ///< the observations less the parameters that they determine
  Vector<int> iterations;            ///< the steps that each fit took
  std::vector<Status> status;        ///< how each fit ended
  Index refitted = 0;  ///< how many curves were fitted one at a time, as by curve_fit, and not side by side in lanes
  int threads = 1;     ///< how many threads ran

  Columns errors;                 ///< what standard_errors() returns
  Cause refusal;                  ///< why the whole call was refused, if it was
  std::map<Index, Cause> causes;  ///< by the index of the curve, where there is more to say than its status

  /// The number of curves.
  [[nodiscard]] Index size() const { return std::ssize(status); }

  /// Whether curve k converged.
  [[nodiscard]] bool converged(Index k) const { return status_of(k) == Status::converged; }
  /// How many curves converged.
  [[nodiscard]] Index converged_count() const { return std::ranges::count(status, Status::converged); }
  /// Whether every curve converged.
  [[nodiscard]] bool converged() const { return !refusal && converged_count() == size(); }

  /// The standard errors of all curves, in the shape of `parameters`.
  [[nodiscard]] const Columns& standard_errors() const { return errors; }
  /// The standard errors of curve k.
  [[nodiscard]] Vector<Scalar, N> standard_errors(Index k) const { return errors.col(k); }

  /// The status of curve k and its cause, in a sentence.
  [[nodiscard]] std::string message(Index k) const { return summary(k).message(); }
  /// The index of the first bad entry of curve k if that curve was refused, or -1.
  [[nodiscard]] Index bad_index(Index k) const { return summary(k).bad_index(); }

  /// A sentence that says how many curves converged, and why the first of the others failed.
  [[nodiscard]] std::string message() const {
    if (refusal) return Summary{.cause = refusal}.message();
    std::string text = std::to_string(converged_count()) + " of " + std::to_string(size()) + " curves converged";
    for (Index k = 0; k < size(); ++k) {
      if (!converged(k)) return text + "; curve " + std::to_string(k) + ": " + message(k);
    }
    return text;
  }

  /// For the library's own use: makes room for `count` curves, none of which has begun.
  void resize(Index parameter_count, Index count) {
    parameters.resize(parameter_count, count);
    errors.resize(parameter_count, count);
    chi_square.resize(count);
    degrees_of_freedom.resize(count);
    iterations.resize(count);
    status.assign(static_cast<std::size_t>(count), Status::stopped);
  }

  /// For the library's own use: gives curve k this status, and NaN or zero for all its results.
  void leave(Index k, Status why) {
    status.data()[k] = why;
    for (Index j = 0; j < errors.rows(); ++j) parameters(j, k) = errors(j, k) = detail::not_a_number<Scalar>;
    chi_square[k] = detail::not_a_number<Scalar>;
    degrees_of_freedom[k] = iterations[k] = 0;
  }

 private:
  [[nodiscard]] Status status_of(Index k) const { return status.data()[k]; }

  [[nodiscard]] Summary summary(Index k) const {
    // Only the time limit leaves a curve out of budget before it has been evaluated.
    if (status_of(k) == Status::out_of_budget && std::isnan(chi_square[k]))
      return {.status = status_of(k), .cause = detail::time_limit_cause()};
    const auto found = causes.find(k);
    return {.status = status_of(k), .cause = found != causes.end() ? found->second : refusal};
  }
};

/// Prints `fits.message()` on a line.
template <std::floating_point Scalar, int N>
std::ostream& operator<<(std::ostream& out, const BatchFit<Scalar, N>& fits) {
  return out << fits.message() << '\n';
}

}  // namespace residua
