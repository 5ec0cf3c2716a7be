#pragma once

#include <algorithm>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "residua/core/result.hpp"

namespace residua {  // the same in every build

/// The fits of a batch, with a column or an entry per curve. Each means what it does in a Fit.
template <std::floating_point Scalar, int N = dynamic>
struct BatchFit {
  using Columns = detail::ColumnMatrix<Scalar, N, dynamic>;

  Columns parameters;  ///< NaN for a curve that was refused or cancelled
  Vector<Scalar> chi_square;
  Vector<Index> degrees_of_freedom;
  Vector<int> iterations;
  std::vector<Status> status;
  Index refitted = 0;  ///< curves that were fitted one at a time, as by curve_fit, rather than side by side
  int threads = 1;     ///< threads that ran

  Columns errors;
  Cause refusal;                  ///< why the whole call was refused, if it was
  std::map<Index, Cause> causes;  ///< of the curves whose status does not say it all

  [[nodiscard]] Index size() const { return std::ssize(status); }

  [[nodiscard]] bool converged(Index k) const { return status_of(k) == Status::converged; }
  [[nodiscard]] Index converged_count() const { return std::ranges::count(status, Status::converged); }
  /// Whether every curve did.
  [[nodiscard]] bool converged() const { return !refusal && converged_count() == size(); }

  [[nodiscard]] const Columns& standard_errors() const { return errors; }
  [[nodiscard]] Vector<Scalar, N> standard_errors(Index k) const { return errors.col(k); }

  /// The status of curve k and its cause, in a sentence.
  [[nodiscard]] std::string message(Index k) const { return summary(k).message(); }
  /// The first bad entry of a curve that was refused, or -1.
  [[nodiscard]] Index bad_index(Index k) const { return summary(k).bad_index(); }

  /// How many curves converged, and why the first that did not failed.
  [[nodiscard]] std::string message() const {
    if (refusal) return Summary{.cause = refusal}.message();
    std::string text = std::to_string(converged_count()) + " of " + std::to_string(size()) + " curves converged";
    for (Index k = 0; k < size(); ++k) {
      if (!converged(k)) return text + "; curve " + std::to_string(k) + ": " + message(k);
    }
    return text;
  }

  /// Makes room for `count` curves, none of which has begun.
  void resize(Index parameter_count, Index count) {
    parameters.resize(parameter_count, count);
    errors.resize(parameter_count, count);
    chi_square.resize(count);
    degrees_of_freedom.resize(count);
    iterations.resize(count);
    status.assign(static_cast<std::size_t>(count), Status::stopped);
  }

  /// Gives a curve that has not been fitted its status, and NaN.
  void leave(Index k, Status why) {
    status.data()[k] = why;
    for (Index j = 0; j < errors.rows(); ++j) parameters(j, k) = errors(j, k) = detail::not_a_number<Scalar>;
    chi_square[k] = detail::not_a_number<Scalar>;
    degrees_of_freedom[k] = iterations[k] = 0;
  }

 private:
  [[nodiscard]] Status status_of(Index k) const { return status.data()[k]; }

  [[nodiscard]] Summary summary(Index k) const {
    const auto found = causes.find(k);
    return {.status = status_of(k), .cause = found != causes.end() ? found->second : refusal};
  }
};

template <class Scalar, int N>
std::ostream& operator<<(std::ostream& out, const BatchFit<Scalar, N>& fits) {
  return out << fits.message() << '\n';
}

}  // namespace residua
