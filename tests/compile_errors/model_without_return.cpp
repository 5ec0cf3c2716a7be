// error: A curve's model returns one number
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  return residua::curve_fit([](auto t, const auto& p) { p[0] + t; }, x, x, {1}).iterations;
}
