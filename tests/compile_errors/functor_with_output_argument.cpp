// error: Write the residuals as
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto residuals = [](const auto& p, auto& r) { r[0] = p[0] - 3; };
  return residua::LevenbergMarquardt<double>{}.solve(residuals, std::vector{1.0}).iterations;
}
