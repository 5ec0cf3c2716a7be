// error: end it with .eval()
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> start{1, 2};
  return residua::LevenbergMarquardt<double>{}.solve([](const auto& p) { return p + p; }, start).iterations;
}
