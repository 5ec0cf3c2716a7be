#include "residua/diff/hessian.hpp"

#include "support/catch.hpp"

namespace diff::hessian {

using namespace residua::detail;

static_assert(!std::is_constructible_v<double, Forward<NativeLanes<double>, 2>>, "A derivative would be lost.");
static_assert(!std::is_constructible_v<int, Forward<OneLane<double>, 0>>);

TEST_CASE("Nested dual numbers give the exact Hessian, across tiles", "[diff]") {
  // exp(w'p) has the Hessian exp(w'p) w w', and lgamma'' is pi^2 / 6 at 1.
  const Eigen::VectorXd weights = Eigen::VectorXd::LinSpaced(6, -1, 1.5);
  const Eigen::VectorXd p = Eigen::VectorXd::LinSpaced(6, 1, 2);
  const auto function = [&](const auto& at) { return exp(weights.dot(at)) + lgamma(at[0]) + pow(at[5], at[0]); };
  Eigen::MatrixXd expected = exp(weights.dot(p)) * weights * weights.transpose();
  expected(0, 0) += std::numbers::pi * std::numbers::pi / 6 + 2 * log(2) * log(2);
  expected(0, 5) += 1 + log(2);

  residua::Square<double> found = residua::Square<double>::Zero(6, 6);
  add_exact_hessian<residua::dynamic>(function, p.data(), block_of(found));
  for (int j = 0; j < 6; ++j) {
    for (int i = 0; i <= j; ++i) CHECK_THAT(found(i, j), WithinAbs(expected(i, j), 1e-13));
  }
}

}  // namespace diff::hessian
