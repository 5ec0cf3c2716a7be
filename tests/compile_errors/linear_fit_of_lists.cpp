// error: write polynomial_fit(x, y, 1)
#include <residua/linear/linear_fit.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  return residua::linear_fit(x, x).iterations;
}
