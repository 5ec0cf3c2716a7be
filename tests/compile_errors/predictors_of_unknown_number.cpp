// error: a matrix with a fixed number of columns
#include <residua/residua.hpp>
#include <vector>

int main() {
  const auto model = [](const auto& t, const auto& p) { return p[0] * t[0] + t[1]; };
  return residua::curve_fit(model, Eigen::MatrixXd(3, 2), std::vector{1, 2, 3}, {1}).iterations;
}
