#include <cmath>

#include "statistics/samples.hpp"

namespace goodness {

using namespace samples;
using residua::curve_fit;

TEST_CASE("Scaled errors take Student's t, and the likelihood at its best variance", "[goodness]") {
  const Line line;
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start);
  const double half = student_95_of_2 * std::sqrt(2.1 / 5);
  CHECK(fit.confidence_interval(1).lower == Approx(1.4 - half));
  CHECK(fit.confidence_intervals()(1, 1) == Approx(1.4 + half));
  CHECK(fit.reduced_chi_square() == Approx(2.1));
  CHECK(fit.r_squared == Approx(0.7));
  CHECK(fit.aic() == Approx(4 * std::log(4.2 / 4) + 4));
  CHECK(fit.bic() == Approx(4 * std::log(4.2 / 4) + 2 * std::log(4)));
  CHECK(std::isnan(fit.p_value()));
  CHECK(std::isnan(fit.confidence_interval(1, 95).lower));

  const auto huge = curve_fit(polynomial, line.x, 1e170 * line.y, VectorXd(1e170 * line.start));
  CHECK(huge.aic() - fit.aic() == Approx(8 * std::log(1e170)));
}

TEST_CASE("Absolute errors take the normal distribution, and give a p-value", "[goodness]") {
  const Line line;
  const auto fit = curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{2});
  CHECK(fit.confidence_interval(1).upper == Approx(1.4 + normal_95 * 2 / std::sqrt(5)));
  CHECK(fit.p_value() == Approx(std::exp(-1.05 / 2)));
  CHECK(fit.aic() == Approx(1.05 + 4));
  CHECK(fit.bic() == Approx(1.05 + 2 * std::log(4)));

  const auto robust = curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{2}, residua::Huber{100});
  check_same_fit(robust, fit);
  CHECK(std::isnan(robust.p_value()));
  CHECK(std::isnan(robust.aic()));
}

TEST_CASE("Differences of AIC between Poisson fits are those of the likelihood", "[goodness]") {
  const Decay data(40);
  const VectorXd counts = Random(2).counts(data.exact / 2);
  const auto direct = [&](const residua::Fit<double>& fit, const VectorXd& means) {
    return 2 * (means.array() - counts.array() * means.array().log()).sum() + 2 * double(fit.parameters.size());
  };
  const auto level = curve_fit(polynomial, data.x, counts, list({1}), residua::Poisson{});
  const auto falling = curve_fit(decay, data.x, counts, data.truth, residua::Poisson{});
  CHECK(level.aic() - falling.aic() == Approx(direct(level, residua::evaluate(polynomial, data.x, level.parameters)) -
                                              direct(falling, residua::evaluate(decay, data.x, falling.parameters))));
  CHECK(level.r_squared == Approx(0).margin(1e-12));
  CHECK(std::isnan(falling.p_value()));
  CHECK(curve_fit(decay, data.x, Random(2).counts(50 * data.exact), data.truth, residua::Poisson{}).p_value() > 1e-4);
}

TEST_CASE("Intervals stay inside the bounds, and claim nothing that the fit does not support", "[goodness]") {
  const Line line;
  const auto bounded = curve_fit(polynomial, line.x, line.y, line.start, residua::Bounds{{0, 0}, {}});
  CHECK(bounded.confidence_interval(1).lower == 0);
  const auto held = curve_fit(polynomial, line.x, line.y, line.start, residua::Fixed{0}, residua::Bounds{{}, {9, 1.5}});
  CHECK(held.confidence_interval(0).lower == 1);
  CHECK(held.confidence_interval(0).upper == 1);
  CHECK(std::isnan(held.confidence_interval(1).lower));
  CHECK(curve_fit(redundant, line.x, line.y, list({1, 1, 0.1})).confidence_interval(0).upper == infinity);

  const auto exact = curve_fit(polynomial, line.x, line.y, list({1, 1, 1, 1}));
  CHECK(std::isnan(exact.confidence_interval(0).upper));
  CHECK(std::isnan(exact.reduced_chi_square()));
  CHECK(std::isnan(exact.aic()));
}

}  // namespace goodness
