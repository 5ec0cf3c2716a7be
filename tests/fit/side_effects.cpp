// Models that call the library themselves, and callbacks that change the model.

#include "fit/samples.hpp"

namespace fit::side_effects {

using Eigen::VectorXd;
using residua::curve_fit;
using samples::list;

TEST_CASE("A model that branches may evaluate or fit another", "[fit][nested]") {
  const samples::Decay inner(9);
  const auto branching = residua::Loss{[](auto u) { return abs(u) < 1 ? u * u / 2 : abs(u) - 0.5; }, 0.01};
  const std::array<std::function<bool()>, 3> calls{
      [&] { return residua::evaluate(samples::decay, 1.0, inner.start) > 0; },
      [&] { return curve_fit(samples::decay, inner.x, inner.y, inner.start, branching).converged(); },
      [&] { return residua::curve_fit_batch(samples::decay, inner.x, inner.y, Eigen::Vector3d(3, 1, 0)).converged(); }};
  const auto& call = calls.at(GENERATE(0U, 1U, 2U));
  const auto model = [&](auto x, const auto& p) {
    const auto value = x < 5 ? p[0] : p[1] + p[2] * x;
    return call() ? value : 0 * value;
  };
  // The branches alternate, so that every register takes both.
  VectorXd x(40), y(40);
  for (int i = 0; i < 40; ++i) {
    x[i] = i % 2 == 0 ? 0.1 * i : 5 + 0.1 * i;
    y[i] = i % 2 == 0 ? 1 : 2 + 0.5 * x[i];
  }
  const VectorXd truth = list({1, 2, 0.5});
  samples::check_close(residua::evaluate(model, x, truth), y, 1e-15);
  samples::check_close(curve_fit(model, x, y, list({3, 1, 0})).parameters, truth, 1e-12);
  const auto fits =
      residua::curve_fit_batch(model, x.reshaped(20, 2).eval(), y.reshaped(20, 2).eval(), Eigen::Vector3d(3, 1, 0));
  samples::check_close(fits.parameters.col(1), truth, 1e-12);
}

TEST_CASE("A fit follows a constant that its callback changes, at any iteration", "[fit][callback]") {
  const samples::Decay data(200);
  double gain = 1;
  const auto model = [&](auto x, const auto& p) { return gain * p[0] * exp(-p[1] * x) + p[2]; };
  const auto residuals = [&](const VectorXd& p) { return VectorXd(residua::evaluate(model, data.x, p) - data.y); };
  const auto expected = curve_fit(model, data.x, data.y, data.start);
  int moment = 0, calls = 0;
  const residua::OnIteration change{[&](const auto& /*state*/) { gain = calls++ >= moment ? 1 : gain; }};
  const auto check = [&](const auto& solve) {
    gain = 2, calls = 0, moment = 1000;
    static_cast<void>(solve());
    // The last call shows the result, and comes too late to change it.
    const int moments = calls - 1;
    CHECK(moments >= 3);
    for (moment = 0; moment < moments; ++moment) {
      CAPTURE(moment);
      gain = 2, calls = 0;
      samples::check_same(solve(), expected, 1e-6);
    }
  };
  check([&] { return curve_fit(model, data.x, data.y, data.start, change); });
  check([&] { return residua::LevenbergMarquardt<>{}.solve(residuals, data.start, change); });
}

}  // namespace fit::side_effects
