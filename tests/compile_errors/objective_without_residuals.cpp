// error: This solver needs residuals
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto bowl = residua::objective([](const auto& p) { return p[0] * p[0]; });
  return residua::LevenbergMarquardt<double>{}.solve(bowl, std::vector{1.0}).iterations;
}
