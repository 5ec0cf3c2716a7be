// error: The model comes first
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](auto t, const auto& p) { return p[0] * t; };
  return residua::curve_fit(x, x, model, {1}).iterations;
}
