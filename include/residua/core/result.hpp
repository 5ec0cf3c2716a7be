#pragma once

#include <ostream>
#include <span>
#include <string>

#include "residua/core/status.hpp"
#include "residua/core/types.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// How a solve ended and what it took.
struct Summary {
  Status status = Status::invalid_input;  ///< how the solve ended
  Cause cause;                            ///< why, where there is more to say than the status does
  int iterations = 0;   ///< steps taken or rejected by a trust region; a small fit leaves out its last step
  int evaluations = 0;  ///< points at which the cost was evaluated, not counting those of finite differences
  Derivatives derivatives = Derivatives::supplied;  ///< how the Jacobian or the gradient was found
  int lanes = 1;                                    ///< observations that the model evaluated at once
  int threads = 1;                                  ///< threads that ran

  /// Whether the parameters are at a local minimum.
  [[nodiscard]] bool converged() const { return status == Status::converged; }

  /// The status and its cause, in a sentence. It calls parameter j `names[j]`, or else p[j].
  [[nodiscard]] std::string message(std::span<const std::string> names = {}) const {
    return std::string(to_string(status)) + ": " + (cause ? cause : Cause(detail::usual_cause(status))).message(names);
  }

  /// The index of the first bad entry of refused input, or -1.
  [[nodiscard]] Index bad_index() const { return cause.index(); }
};

/// What every solve returns. An unfinished one holds the best point that it saw, and a refused one holds NaN.
template <std::floating_point Scalar, int N = dynamic>
struct Result : Summary {
  Vector<Scalar, N> parameters;  ///< where the solve ended
  Scalar cost =
      detail::not_a_number<Scalar>;  ///< |r|^2 / 2, the sum of a loss, half of Poisson's deviance, or an objective

  /// Turns this into the result of a call with `size` parameters that is refused.
  void refuse(const Cause& why, Index size) {
    status = Status::invalid_input;
    cause = why;
    parameters.setConstant(size, detail::not_a_number<Scalar>);
    cost = detail::not_a_number<Scalar>;
  }
};

/// Writes the status, the cost and the parameters, on two lines.
template <class Scalar, int N>
std::ostream& operator<<(std::ostream& out, const Result<Scalar, N>& result) {
  out << result.message() << "\ncost " << result.cost << " after " << result.iterations << " iterations, at";
  for (const Scalar value : result.parameters) out << ' ' << value;
  return out << '\n';
}

}  // namespace residua
