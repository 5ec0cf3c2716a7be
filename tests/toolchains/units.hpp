#pragma once

// What translation units with different flags have in common: a model type, options and results.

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

#ifdef _OPENMP
constexpr bool has_openmp = true;
#else
constexpr bool has_openmp = false;
#endif

/// unit.cpp defines this for the number of doubles in its registers, and for whether it has OpenMP.
template <int Lanes, bool HasOpenMp>
residua::Fit<double, 3> fit_with(const std::vector<double>& x, const std::vector<double>& y,
                                 const residua::Sigma& sigma, const residua::Stopping& stopping,
                                 residua::Threads threads);

}  // namespace toolchains
