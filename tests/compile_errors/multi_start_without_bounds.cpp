// error: multi_start draws its starts inside Bounds
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3}, y{2, 4, 7};
  const auto line = [](auto at, const auto& p) { return p[0] * at; };
  return residua::multi_start(line, x, y, {1.0}, residua::Starts{.count = 8}).failures;
}
