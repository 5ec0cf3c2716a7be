// error: orthogonal_fit needs independent Gaussian noise
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3}, y{2, 4, 7};
  const auto line = [](auto at, const auto& p) { return p[0] * at; };
  return residua::orthogonal_fit(line, x, y, {1.0}, residua::SigmaX{0.1}, residua::Poisson{}).iterations;
}
