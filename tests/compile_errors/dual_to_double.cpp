// error: write_exp_not_std_exp_and_auto_not_double
#include <residua/residua.hpp>
#include <vector>

int main() {
  const std::vector<double> x{1, 2, 3};
  const auto model = [](auto t, const auto& p) {
    const double slope = p[0];
    return slope * t;
  };
  return residua::curve_fit(model, x, x, {1}).iterations;
}
