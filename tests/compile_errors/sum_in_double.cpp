// error: begin the sum with
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](auto t, const auto& p) {
    double sum = 0;
    sum += p[0] * t;
    return sum;
  };
  return residua::curve_fit(model, x, x, {1}).iterations;
}
