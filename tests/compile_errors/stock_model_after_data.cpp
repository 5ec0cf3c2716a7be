// error: The model comes first
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = residua::models::Line();
  return residua::curve_fit(x, x, model).iterations;
}
