// error: Write the residuals as
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto residuals = [](const auto& p) { std::vector{p[0] - 3, p[0] - 4}; };
  return residua::LevenbergMarquardt<double>{}.solve(residuals, {1.0}).iterations;
}
