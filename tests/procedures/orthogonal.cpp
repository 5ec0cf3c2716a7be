#include <cmath>
#include <functional>

#include "residua/models/peaks.hpp"
#include "residua/procedures/orthogonal_fit.hpp"
#include "statistics/samples.hpp"

namespace orthogonal {

using namespace samples;
using reference::check_relative;
using residua::orthogonal_fit;
using residua::Sigma;
using residua::SigmaX;

TEST_CASE("The Pearson-York line has its published values and errors", "[orthogonal]") {
  const VectorXd x = list({0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4});
  const VectorXd y = list({5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5});
  const SigmaX sigma_x{list({1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1}).array().rsqrt().eval()};
  const VectorXd weights = list({1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500}).cwiseSqrt();
  const auto fit = orthogonal_fit(polynomial, x, y, list({1, 0}), sigma_x, Sigma{weights.cwiseInverse()});
  check_relative(fit.parameters, list({5.47991022403, -0.48053340745}), 1e-7);
  check_relative(fit.standard_errors(), list({0.2949707354931, 0.05798500900077}), 1e-5);
  CHECK(fit.covariance()(0, 1) == Approx(-0.01647254465812).epsilon(1e-4));
  CHECK(fit.chi_square == Approx(11.86635319406).epsilon(1e-10));
  CHECK(fit.lanes == residua::lane_count<double>);
  const auto scaled = orthogonal_fit(polynomial, x, y, list({1, 0}), sigma_x, residua::ResidualWeights{weights});
  check_relative(scaled.standard_errors(), list({0.3592465225511, 0.07062026952877}), 1e-5);
}

/// The same problem with every shift of x among the parameters, after the model's three.
template <class Model>
void check_against_joint(const residua::Fit<double>& fit, Model model, const MatrixXd& x, const VectorXd& y,
                         double sigma_x, double sigma_y) {
  const std::function<VectorXd(const VectorXd&)> residuals = [&](const VectorXd& q) {
    const MatrixXd moved = x + sigma_x * q.tail(x.size()).reshaped(x.rows(), x.cols());
    return (VectorXd(y.size() + x.size()) << (model(moved, q.head(3)) - y) / sigma_y, q.tail(x.size())).finished();
  };
  VectorXd start = VectorXd::Zero(3 + x.size());
  start.head(3) = fit.parameters;
  const auto joint = residua::LevenbergMarquardt<double>{}.solve(residuals, start, Sigma{1});
  reference::check_converged(fit);
  check_relative(fit.parameters, joint.parameters.head(3), 1e-6);
  check_relative(fit.standard_errors(), joint.standard_errors().head(3), 1e-4);
  CHECK(fit.chi_square == Approx(joint.chi_square).epsilon(1e-9));
}

TEST_CASE("A curve equals the fit that has every shift as a parameter", "[orthogonal]") {
  const double sigma_y = GENERATE(0.2, 0.01);
  const Decay data(70, sigma_y);
  const VectorXd x = data.x + 0.15 * Random(2).normal(70), start = list({3, 0.4, 0.5});
  const auto fit = orthogonal_fit(decay, x, data.y, start, SigmaX{0.15}, Sigma{sigma_y});
  const auto model = [](const MatrixXd& at, const VectorXd& p) { return residua::evaluate(decay, VectorXd(at), p); };
  check_against_joint(fit, model, x, data.y, 0.15, sigma_y);

  const auto plain = [](double at, const VectorXd& p) { return p[0] * std::exp(-p[1] * at) + p[2]; };
  check_same_fit(orthogonal_fit(plain, x, data.y, start, SigmaX{0.15}, Sigma{sigma_y}), fit);
}

TEST_CASE("So does a surface with a branch, however its SigmaX is written", "[orthogonal]") {
  const auto surface = [](const auto& x, const auto& p) {
    return p[0] * sin(x[0]) * x[1] + (x[1] > 0 ? p[1] : p[2]) * x[1] * x[1];
  };
  Random random(3);
  const Eigen::MatrixX2d exact = random.normal(60).reshaped(30, 2);
  const Eigen::MatrixX2d x = exact + 0.05 * random.normal(60).reshaped(30, 2);
  const VectorXd y = residua::evaluate(surface, exact, list({2, 1, -1})) + 0.03 * random.normal(30);
  const auto solve = [&](const SigmaX& sigma) {
    return orthogonal_fit(surface, x, y, list({1, 1, 1}), sigma, Sigma{0.03});
  };
  const auto model = [&](const MatrixXd& at, const VectorXd& p) {
    return residua::evaluate(surface, Eigen::MatrixX2d(at), p);
  };
  check_against_joint(solve(SigmaX{0.05}), model, x, y, 0.05, 0.03);
  check_same_fit(solve(SigmaX{list({0.05, 0})}), solve(SigmaX{Eigen::RowVector2d{0.05, 0}.replicate(30, 1)}));
  CHECK_THAT(solve(SigmaX{MatrixXd::Ones(30, 3)}).message(), ContainsSubstring("3 columns for 2 predictors"));
}

TEST_CASE("An exact x gives the ordinary fit, with bounds, a loss and names", "[orthogonal]") {
  const Decay data(300);
  const VectorXd y = data.exact + 0.05 * Random(4).contaminated(300, 0.1), start = list({3, 0.4, 0.5});
  const residua::Bounds bounds{{}, {9, 0.65, 9}};
  const auto fit =
      orthogonal_fit(decay, data.x, y, start, bounds, SigmaX{0}, residua::Cauchy{}, residua::Names{"a", "k", "c"});
  check_same_fit(fit, residua::curve_fit(decay, data.x, y, start, bounds, residua::Cauchy{}));
  CHECK(fit.at_upper_bound(1));
  CHECK(fit.names[1] == "k");
}

TEST_CASE("A stock model keeps its names and its positive width", "[orthogonal]") {
  const VectorXd x = VectorXd::LinSpaced(40, -3, 5);
  const VectorXd y = 2 / (1 + ((x.array() - 1) / 0.7).square()) + 0.001 * Random(7).normal(40).array();
  const auto fit = orthogonal_fit(residua::models::Lorentzian(), x, y, list({1.8, 1.1, -0.6}), SigmaX{1});
  CHECK(fit.names == std::vector<std::string>{"amplitude", "centre", "width"});
  check_relative(fit.parameters, list({2, 1, 0.7}), 0.01);
  CHECK(fit.correlation(0, 2) < 0);  // a higher peak must be narrower
}

TEST_CASE("A nearly exact y gives the regression of x on y", "[orthogonal]") {
  const Line line;
  const VectorXd inverse = residua::curve_fit(polynomial, line.y, line.x, line.start).parameters;
  const auto fit = orthogonal_fit(polynomial, line.x, line.y, line.start, SigmaX{1}, Sigma{1e-12});
  reference::check_converged(fit);
  check_relative(fit.parameters, list({-inverse[0] / inverse[1], 1 / inverse[1]}), 1e-6);
}

TEST_CASE("Points whose nearest is a kink are at their distance from it", "[orthogonal]") {
  const auto vee = [](auto x, const auto& p) { return p[0] * abs(x - p[1]) + p[2]; };
  const VectorXd exact = VectorXd::LinSpaced(41, -1, 3);
  Random random(6);
  VectorXd x = exact + 0.1 * random.normal(41),
           y = residua::evaluate(vee, exact, list({2, 1, 1})) + 0.1 * random.normal(41);
  x.segment(19, 2) << 0.9, 1.15;
  y.segment(19, 2) << 0.85, 0.8;
  const std::function<VectorXd(const VectorXd&)> distances = [&](const VectorXd& p) {
    const Eigen::ArrayXd across = (x.array() - p[1]).abs(), up = y.array() - p[2];
    const Eigen::ArrayXd along = ((across + p[0] * up) / (1 + p[0] * p[0])).max(0);
    return VectorXd(((across - along).square() + (up - p[0] * along).square()).sqrt());
  };
  check_same_fit(orthogonal_fit(vee, x, y, list({1.8, 1.1, 0.9}), SigmaX{1}),
                 residua::LevenbergMarquardt<double>{}.solve(distances, list({1.8, 1.1, 0.9})));
}

TEST_CASE("Intervals cover a slope that the ordinary fit underestimates", "[orthogonal]") {
  const VectorXd exact = VectorXd::LinSpaced(200, 0, 10);
  Random random(5);
  int covered = 0, ordinary = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const VectorXd x = exact + 0.7 * random.normal(200), y = 2 * exact + 0.5 * random.normal(200);
    const auto fit = orthogonal_fit(polynomial, x, y, list({1, 1}), SigmaX{0.7}, Sigma{0.5});
    covered += fit.confidence_interval(1).contains(2) ? 1 : 0;
    ordinary += residua::curve_fit(polynomial, x, y, list({1, 1})).confidence_interval(1).contains(2) ? 1 : 0;
  }
  CHECK_THAT(covered / 1000.0, WithinAbs(0.95, 0.025));
  CHECK(ordinary < 300);
}

TEST_CASE("Bad rows are refused by index, or left out on request", "[orthogonal]") {
  Decay data(20);
  VectorXd sigma_x = VectorXd::Constant(20, 0.1), sigma_y = sigma_x;
  const auto solve = [&](const auto&... more) {
    return orthogonal_fit(decay, data.x, data.y, data.truth, SigmaX{sigma_x}, Sigma{sigma_y}, more...);
  };
  const auto expected = orthogonal_fit(decay, data.x.tail(19), data.y.tail(19), data.truth, SigmaX{0.1}, Sigma{0.1});
  for (VectorXd* column : {&data.x, &data.y, &sigma_x, &sigma_y}) {
    const double kept = std::exchange((*column)[0], missing);
    CHECK(solve().bad_index() == 0);
    check_same_fit(solve(residua::OmitMissing{}), expected);
    (*column)[0] = kept;
  }
  sigma_x[7] = -1;
  CHECK_THAT(solve().message(), ContainsSubstring("SigmaX[7]"));
  sigma_x = list({1, 1});
  CHECK_THAT(solve().message(), ContainsSubstring("2 entries for 20"));
}

}  // namespace orthogonal
