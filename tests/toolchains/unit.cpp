// Compiled once for each instruction set, and once with OpenMP.

#include <residua/fit/curve_fit.hpp>

#include "toolchains/units.hpp"

template <>
residua::Fit<double, 3> toolchains::fit_with<residua::lane_count<double>, toolchains::has_openmp>(
    const std::vector<double>& x, const std::vector<double>& y, const residua::Sigma& sigma,
    const residua::Stopping& stopping, residua::Threads threads) {
  return residua::curve_fit(Step{}, x, y, {3, 1, 0}, sigma, stopping, threads);
}
