#pragma once

#include <ostream>

#include "residua/statistics/fit.hpp"

namespace residua {

template <class Scalar, int N>
std::ostream& operator<<(std::ostream& out, const Fit<Scalar, N>& fit) {
  out << fit.message() << '\n';
  for (Index j = 0; j < fit.parameters.size(); ++j) {
    out << "  p[" << j << "] = " << fit.parameters[j] << " +/- " << fit.standard_error(j) << '\n';
  }
  return out << "chi-square " << fit.chi_square << " on " << fit.degrees_of_freedom << " degrees of freedom\n";
}

}  // namespace residua
