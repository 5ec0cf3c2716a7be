// error: Write the model as
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  return residua::curve_fit([](auto t, auto a, auto b) { return a + b * t; }, x, x, {1, 1}).iterations;
}
