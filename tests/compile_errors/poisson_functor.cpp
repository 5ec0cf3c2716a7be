// error: Poisson needs the counts apart from the model
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto residuals = [](const auto& p) { return std::vector{p[0] - 3, p[0] - 4}; };
  return residua::LevenbergMarquardt<double>{}.solve(residuals, {1.0}, residua::Poisson{}).iterations;
}
