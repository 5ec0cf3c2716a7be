/// A user's first fit. With the argument 1 it must also run on more than one lane.
#include <residua/residua.hpp>

#include <cmath>
#include <iostream>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
  std::vector<double> x;
  std::vector<double> y;
  for (int i = 0; i <= 100; ++i) {
    const double t = 0.01 * i;
    x.push_back(t);
    y.push_back(std::exp(t * t + 2 * t + 1));
  }

  auto model = [](auto t, const auto& p) { return exp(p[0] * t * t + p[1] * t + p[2]); };
  auto fit = residua::curve_fit(model, x, y, Eigen::Vector3d{0.5, 0.5, 0.5});
  std::cout << fit << '\n';

  if (!fit.converged() || !fit.parameters.isApprox(Eigen::Vector3d{1, 2, 1}, 1e-7)) {
    std::cerr << "expected the parameters 1, 2, 1\n";
    return 1;
  }
  const bool expect_simd = argc > 1 && std::string_view(argv[1]) == "1";
  if (expect_simd && fit.lanes <= 1) {
    std::cerr << "xsimd is present, but the fit ran on one lane\n";
    return 1;
  }
#ifdef EIGEN_DONT_PARALLELIZE
  std::cerr << "the settings of residua::openmp reached a program that did not ask for them\n";
  return 1;
#else
  return 0;
#endif
}
