// Flags: -DEIGEN_DONT_VECTORIZE
// Eigen then allocates with plain malloc, which does not align a vector of dual numbers for wide registers.

#include <cstddef>
#include <iostream>
#include <residua/residua.hpp>

int main() {
  bool is_aligned = true;
  const auto model = [&](auto x, const auto& p) {
    using T = decltype(x);
    const Eigen::VectorX<T> terms = p * x;  // on the heap, as p itself is
    is_aligned = is_aligned && alignof(T) <= alignof(std::max_align_t);
    return terms[0] + terms[1] * x;
  };
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(100, 0, 1);
  const Eigen::VectorXd y = x.array() * (2 + 3 * x.array());
  const Eigen::VectorXd truth = Eigen::Vector2d(2, 3);
  const auto fit = residua::curve_fit(model, x, y, Eigen::VectorXd::Ones(2).eval());
  std::cout << fit;
  return is_aligned && fit.parameters.isApprox(truth, 1e-12) && residua::evaluate(model, x, truth).isApprox(y) ? 0 : 1;
}
