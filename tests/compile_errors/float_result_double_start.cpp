// hint: WriteAutoFitSinceTheStartSetsItsType
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](auto t, const auto& p) { return p[0] * t; };
  const residua::Fit<float, 1> fit = residua::curve_fit(model, x, x, {1});
  return fit.iterations;
}
