// A sum that is chosen at run time is judged against known truths, and against the same sum as a type.

#include <cmath>
#include <random>
#include <residua/fit/bands.hpp>
#include <residua/joint/data_sets.hpp>
#include <residua/models/stock_fit.hpp>
#include <residua/procedures/profile.hpp>
#include <string>
#include <vector>

#include "reference/agreement.hpp"

namespace dynamic_sum {

using namespace residua;
using namespace residua::models;
using Eigen::VectorXd;
using reference::check_converged;
using reference::check_relative;
using reference::Values;

const VectorXd x = VectorXd::LinSpaced(201, 0, 10);

/// A model's values, plus a ripple that stands in for noise.
VectorXd measure(const auto& model, const Values& p, double ripple = 0.01) {
  VectorXd y(x.size());
  for (Index i = 0; i < x.size(); ++i) y[i] = model(x[i], p) + ripple * std::sin(static_cast<double>(i * i));
  return y;
}

void check_same(const auto& fit, const auto& expected) {
  check_converged(fit);
  check_relative(fit.parameters, expected.parameters, 1e-6);
  check_relative(fit.standard_errors(), expected.standard_errors(), 1e-5);
  CHECK(fit.names == expected.names);
}

void check_refused(const Summary& fit, const std::string& text) {
  CHECK(fit.status == Status::invalid_input);
  CHECK_THAT(fit.message(), ContainsSubstring(text));
}

TEST_CASE("A sum that is built at run time fits as the same sum does as a type", "[models]") {
  const auto fixed = Gaussian() + Gaussian() + Constant();
  DynamicSum model;
  for (int k = 0; k < 2; ++k) model += Gaussian();
  model += Constant();
  CHECK(model.parameter_count() == 7);

  const Values truth{-2, 3, 0.3, 5, 7, 0.5, 1};
  const VectorXd y = measure(fixed, truth);
  const auto expected = curve_fit(fixed, x, y);
  CHECK(guess(model, x, y) == guess(fixed, x, y));
  check_relative(curve_fit(model, x, y).parameters, truth, 0.01);
  check_same(curve_fit(model, x, y), expected);
  check_same(curve_fit(model, x, y, Values{-1, 3, -0.4, 4, 7, -0.4, 0}.vector()), expected);
  check_same(curve_fit(model, x, y, Cauchy{}), curve_fit(fixed, x, y, Cauchy{}));

  const Bounds bounds{{-9, 0, 0, 0, 0, 0.4, 0}, {9, 9, 9, 9, 9, 0.4, 9}};
  const auto bounded = curve_fit(model, x, y, bounds);
  CHECK(bounded.parameters[5] == 0.4);
  check_relative(bounded.parameters, curve_fit(fixed, x, y, bounds).parameters, 1e-6);
}

TEST_CASE("Terms are added by name, or from any other stock model", "[models]") {
  const auto check = [](const char* name, const auto& shape) {
    CAPTURE(name);
    DynamicSum model;
    REQUIRE(model.add(name, 1));
    CHECK(model.names().names == shape.names().names);
    const VectorXd p = VectorXd::LinSpaced(shape.size, 0.5, 2);
    CHECK_THAT(model(3.0, p), WithinRel(shape(3.0, p), 1e-14));
  };
  check("constant", Constant());
  check("Line", Line(1));
  check("quadratic", Polynomial<2>(1));
  check("cubic", Polynomial<3>(1));
  check("polynomial4", Polynomial<4>(1));
  check("polynomial5", Polynomial<5>(1));
  check("polynomial 6", Polynomial<6>(1));
  check("exponential", Exponential(1));
  check("PowerLaw", PowerLaw());
  check("gaussian", Gaussian());
  check("lorentzian", Lorentzian());
  check("pseudo_voigt", PseudoVoigt());
  check("logistic", Logistic());
  check("damped-sinusoid", DampedSinusoid(1));

  DynamicSum model = Gaussian() + Line();
  for (const char* name : {"", "gauss", "polynomial7"}) CHECK(!model.add(name));
  CHECK((Constant() + model + model).names().names ==
        (Constant() + Gaussian() + Line() + Gaussian() + Line()).names().names);
  model += model;
  CHECK(model.parameter_count() == 10);

  const DynamicSum<Polynomial<7>> longer = Polynomial<7>() + Constant();
  CHECK(longer(2.0, VectorXd::Ones(9).eval()) == 256);
}

TEST_CASE("A sum that is built at run time fits a surface", "[models]") {
  DynamicSum model;
  REQUIRE((model.add("gaussian2d") && model.add("constant")));
  const Values truth{9, 5, 6, 1, 2, 2};
  Eigen::MatrixX2d pixels(144, 2);
  VectorXd y(144);
  for (int row = 0, i = 0; row < 12; ++row) {
    for (int column = 0; column < 12; ++column, ++i) {
      pixels.row(i) << row, column;
      y[i] = (Gaussian2d() + Constant())(pixels.row(i), truth);
    }
  }
  check_relative(curve_fit(model, pixels, y).parameters, truth, 1e-7);
  check_refused(curve_fit(model, x, x), "Gaussian2d takes an x with two columns");
  check_refused(curve_fit(model + Line(), pixels, y), "Gaussian2d takes an x with two columns");
  CHECK(std::isnan(evaluate(model, 1.0, truth.vector())));
}

TEST_CASE("A sum that is built at run time keeps the background of counts at zero", "[models]") {
  const DynamicSum model = Gaussian() + Constant();
  std::mt19937 random(2);
  int floored = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const Values truth{5.0 + 3 * trial, 5, 0.3 + 0.02 * trial};
    std::vector<int> counts;
    for (const double at : x) counts.push_back(std::poisson_distribution<int>(Gaussian()(at, truth))(random));
    const auto fit = curve_fit(model, x, counts, Poisson{});
    check_converged(fit);
    if (!fit.at_lower_bound(3)) continue;
    ++floored;
    check_relative(fit.parameters.head(3), curve_fit(Gaussian(), x, counts, Poisson{}).parameters, 1e-5);
  }
  CHECK(floored > 5);
}

TEST_CASE("A sum that is built at run time goes wherever a stock model does", "[models]") {
  const DynamicSum model = Gaussian();
  const VectorXd y = measure(Gaussian(), {5, 4, 1.5});
  const auto fit = curve_fit(model, x, y), expected = curve_fit(Gaussian(), x, y);
  check_same(curve_fit(model, x, y, {4, 4, -1}), expected);
  check_relative(evaluate(model, x, {5, 4, 1.5}), evaluate(Gaussian(), x, {5, 4, 1.5}), 1e-13);
  check_relative(confidence_band(fit, model, x).error, confidence_band(expected, Gaussian(), x).error, 1e-5);
  CHECK_THAT(profile_interval(fit, 1, model, x, y).upper, WithinRel(fit.confidence_interval(1).upper, 1e-5));
  check_same(orthogonal_fit(model, x, y, fit.parameters, SigmaX{0.01}),
             orthogonal_fit(Gaussian(), x, y, fit.parameters, SigmaX{0.01}));

  DataSets sets(Shared{"centre", "width"});
  sets.add(model, x, y, {4, 4, 1}).add(model, x, VectorXd(2 * y), {9, 4, 1});
  const auto joint = curve_fit(sets);
  check_converged(joint);
  check_relative(joint.parameters(joint.indices[0]), fit.parameters, 1e-6);
}

TEST_CASE("An empty sum and a start of the wrong length are refused", "[models]") {
  const DynamicSum empty;
  check_refused(curve_fit(empty, x, x), "has no terms");
  check_refused(curve_fit(empty, x, x, VectorXd()), "has no terms");
  check_refused(curve_fit(empty, x, x, VectorXd::Ones(3).eval()), "has no terms");
  CHECK(checked_guess(empty, x, x).fault);

  const DynamicSum model = Gaussian() + Line();
  for (const Index size : {1, 4, 6, 40}) {
    const VectorXd start = VectorXd::Ones(size);
    const std::string text = "the start has " + std::to_string(size) + " entries, but the model takes 5";
    check_refused(curve_fit(model, x, x, start), text);
    check_refused(orthogonal_fit(model, x, x, start, SigmaX{0.01}), text);
    CHECK(curve_fit(DataSets().add(model, x, x, start)).status == Status::invalid_input);
    CHECK(std::isnan(evaluate(model, 1.0, start)));
  }
  VectorXd bad = x;
  bad[7] = std::nan("");
  check_refused(curve_fit(model, x, bad), "y[7] is not finite");
}

}  // namespace dynamic_sum
