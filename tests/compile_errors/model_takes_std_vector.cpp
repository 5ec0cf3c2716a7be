// error: Write the model as
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](double t, const std::vector<double>& p) { return p[0] * t; };
  return residua::curve_fit(model, x, x, {1}).iterations;
}
