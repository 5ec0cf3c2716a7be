// Usage: mixed LANES, the most doubles that a register of this processor holds.
// Calls each unit that the processor can run, and checks that it ran its own code.

#include <cstdlib>
#include <string>

#include "toolchains/checks.hpp"
#include "toolchains/units.hpp"

int main(int count, char** arguments) {
  if (count != 2) return std::cerr << "Usage: mixed LANES\n", 2;
  std::vector<double> x, y;
  constexpr int points = 5000;  // enough to share between two threads
  for (int i = 0; i < points; ++i) {
    x.push_back(0.05 * (i * 37 % 101));
    y.push_back(5 * exp(-0.7 * x.back()) + (x.back() < 2 ? 0 : 1));
  }

  toolchains::Checks check;
  const auto call = [&](int lanes, int threads, auto fit_with) {
    if (lanes > std::stoi(arguments[1])) return;
    const auto fit = fit_with(x, y, residua::Sigma{0.1}, residua::Stopping{.max_iterations = 50}, residua::Threads{2});
    const std::string name = " of the unit with " + std::to_string(lanes) + (threads > 1 ? " and OpenMP" : "");
    check("the lanes" + name, fit.lanes == lanes);
    check("the threads" + name, fit.threads == threads);
    check("the result" + name, fit.converged() && fit.parameters.isApprox(Eigen::Vector3d{5, 0.7, 1}, 1e-9));
    check("the noise" + name, fit.noise == residua::NoiseKind::sigma && fit.covariance().allFinite());
  };
  call(2, 1, toolchains::fit_with<2, false>);
  call(2, 2, toolchains::fit_with<2, true>);
  call(4, 1, toolchains::fit_with<4, false>);
  call(8, 1, toolchains::fit_with<8, false>);
  return check.exit_status();
}
