#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "residua/statistics/report.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The result of fitting several data sets. Its parameters are the shared ones, followed by each set's own in turn.
template <std::floating_point Scalar>
struct JointFit : Fit<Scalar> {
  std::vector<std::vector<Index>> indices;  ///< parameter j of set k is parameters[indices[k][j]]
  Index bad_set = -1;                       ///< the set that was refused, or -1; bad_index() counts within it

  /// The parameters of one set, shared ones included, in the order that its model takes them.
  [[nodiscard]] Vector<Scalar> parameters_of(std::size_t set) const { return this->parameters(indices[set]); }

  /// The standard errors of one set's parameters, in the same order.
  [[nodiscard]] Vector<Scalar> standard_errors_of(std::size_t set) const {
    Vector<Scalar> errors(std::ssize(indices[set]));
    for (Index j = 0; j < errors.size(); ++j) errors[j] = this->standard_error(indices[set].data()[j]);
    return errors;
  }

  /// The covariance of one set's parameters, in the same order.
  [[nodiscard]] Square<Scalar> covariance_of(std::size_t set) const {
    return this->covariance()(indices[set], indices[set]);
  }

  /// The status and its cause in a sentence, which names the set if one was refused.
  [[nodiscard]] std::string message() const { return prefix() + Fit<Scalar>::message(); }

  /// Prints the report of the fit.
  friend std::ostream& operator<<(std::ostream& out, const JointFit& fit) {
    return out << fit.prefix() << static_cast<const Fit<Scalar>&>(fit);
  }

 private:
  [[nodiscard]] std::string prefix() const { return bad_set < 0 ? "" : "data set " + std::to_string(bad_set) + ": "; }
};

}  // namespace residua
