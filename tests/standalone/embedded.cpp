// A fit as a small device runs it: with no heap, no exceptions and no run-time type information.
// Flags: -fno-exceptions -fno-rtti

// clang-format off
#include "support/allocations.hpp"
// clang-format on

#include <array>
#include <iostream>
#include <residua/residua.hpp>

int main() {
  std::array<double, 700> x{};
  std::array<short, 700> y{};
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = double(i * 37 % 700) / 100;
    y[i] = static_cast<short>(round(5000 * exp(-0.7 * x[i]) + (x[i] > 3 ? 100 : 0) + (i % 50 == 0 ? 900 : 0)));
  }
  const auto model = [](auto t, const auto& p) { return p[0] * exp(-p[1] * t) + (t > 3 ? p[2] : 0); };
  const auto redundant = [](double t, const Eigen::Vector3d& p) { return p[0] * exp(-p[1] * t + p[2]); };
  const auto valley = [](const auto& p) { return std::array{10 * (p[1] - p[0] * p[0]), 1 - p[0], p[2] - p[1]}; };

  int failures = 0;
  const auto check = [&](const char* what, auto holds) {
    const long before = support::allocations;
    Eigen::internal::set_is_malloc_allowed(false);
    const bool held = holds();
    Eigen::internal::set_is_malloc_allowed(true);
    const long count = support::allocations - before;
    std::cout << what << (held ? ": right, " : ": wrong, ") << count << " allocations\n";
    failures += held && count == 0 ? 0 : 1;
  };

  check("bounds, a loss and covariance", [&] {
    const auto fit = residua::curve_fit(model, x, y, {1000, 1, 0}, residua::Bounds{{0, 0, 0}, {1e4, 10, 1e3}},
                                        residua::Cauchy{2.0}, residua::Sigma{0.3});
    return fit.converged() && abs(fit.parameters[1] - 0.7) < 1e-4 && fit.covariance().allFinite();
  });
  check("differences and a deficient rank", [&] {
    const auto fit = residua::curve_fit(redundant, x, y, {1000, 1, 0});
    return fit.converged() && fit.rank() == 2;
  });
  check("a model that is traced", [&] {
    const auto decays = [](auto t, const auto& p) {
      decltype(t) sum = 0;
      for (int k = 0; k < 6; ++k) sum += p[k] * exp(-0.35 * k * t);
      return sum;
    };
    return residua::curve_fit(decays, x, y, {1, 1, 1, 1, 1, 1}).rank() == 6;
  });
  check("a functor",
        [&] { return residua::LevenbergMarquardt<>{}.solve(valley, {-1.2, 1, 0}).parameters.isOnes(1e-9); });
  check("a refusal", [&] { return residua::curve_fit(model, x, y, {1, NAN, 0}).bad_index() == 1; });
  return failures;
}
