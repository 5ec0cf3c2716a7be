#pragma once

// What translation units for different instruction sets have in common: a model type, options and results.

#include <residua/core/options.hpp>
#include <residua/statistics/fit.hpp>
#include <vector>

namespace toolchains {

struct Step {
  template <class T>
  T operator()(T x, const Eigen::Vector3<T>& p) const {
    return p[0] * exp(-p[1] * x) + (x < 2 ? 0 : p[2]);
  }
};

/// unit.cpp defines this for the number of doubles in its registers.
template <int Lanes>
residua::Fit<double, 3> fit_with(const std::vector<double>& x, const std::vector<double>& y,
                                 const residua::Sigma& sigma, const residua::Stopping& stopping);

}  // namespace toolchains
