// error: The start comes before the options
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](auto t, const auto& p) { return p[0] * t; };
  return residua::curve_fit(model, x, x, residua::Sigma{0.1}, {1}).iterations;
}
