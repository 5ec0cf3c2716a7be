#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "residua/statistics/report.hpp"

namespace residua {  // the same in every build

/// The result of fitting several data sets. Its parameters are the shared ones, and then those of each set in turn.
template <std::floating_point Scalar>
struct JointFit : Fit<Scalar> {
  std::vector<std::vector<Index>> indices;  ///< parameter j of set k is parameters[indices[k][j]]
  Index bad_set = -1;                       ///< the set that a refusal is about, within which bad_index() counts

  /// The parameters of one set, shared ones included, in the order that its model takes them.
  [[nodiscard]] Vector<Scalar> parameters_of(std::size_t set) const { return this->parameters(indices[set]); }

  [[nodiscard]] Vector<Scalar> standard_errors_of(std::size_t set) const {
    Vector<Scalar> errors(std::ssize(indices[set]));
    for (Index j = 0; j < errors.size(); ++j) errors[j] = this->standard_error(indices[set].data()[j]);
    return errors;
  }

  [[nodiscard]] Square<Scalar> covariance_of(std::size_t set) const {
    return this->covariance()(indices[set], indices[set]);
  }

  [[nodiscard]] std::string message() const { return place() + Fit<Scalar>::message(); }

  friend std::ostream& operator<<(std::ostream& out, const JointFit& fit) {
    return out << fit.place() << static_cast<const Fit<Scalar>&>(fit);
  }

 private:
  [[nodiscard]] std::string place() const { return bad_set < 0 ? "" : "data set " + std::to_string(bad_set) + ": "; }
};

}  // namespace residua
