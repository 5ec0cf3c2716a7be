// error: Pass only one of Sigma
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3}, y{2, 4, 7};
  const auto line = [](auto at, const auto& p) { return p[0] * at; };
  return residua::curve_fit(line, x, y, {1.0}, residua::Sigma{0.1}, residua::Poisson{}).iterations;
}
