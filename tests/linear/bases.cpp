#include <residua/residua.hpp>

#include "linear/systems.hpp"
#include "support/printed.hpp"

namespace bases_tests {

using namespace residua;
using namespace systems;

TEST_CASE("A basis gives the fit of its design matrix, however it is written", "[linear]") {
  const VectorXd x = uniform(GENERATE(7, 1001), 1, 1);
  VectorXd y = x.array().exp() + 0.1 * uniform(x.size(), 1, 2).array();
  MatrixXd a(x.size(), 3);
  a << VectorXd::Ones(x.size()), x.array().sin(), x.cwiseMax(0);
  const auto expected = linear_fit(a, y);
  const auto check = [&](const auto& fit, int lanes) {
    CHECK(distance(fit.parameters, expected.parameters) < 1e-12);
    CHECK(distance(fit.covariance(), expected.covariance()) < 1e-10);
    CHECK(fit.lanes == lanes);
  };
  const Basis parts{[](auto) { return 1; }, [](auto t) { return std::vector{sin(t), t > 0 ? t : 0}; }};
  check(basis_fit(parts, x, y), lane_count<double>);
  check(basis_fit([](double t) { return vector({1, std::sin(t), std::max(t, 0.0)}); }, x, y), 1);
  CHECK(distance(evaluate(parts, x, expected.parameters), times(a, expected.parameters)) < 1e-14);

  VectorXd with_gap = x;
  with_gap[0] = missing;
  check_refused(basis_fit(parts, with_gap, y), "x[0]", 0);
  CHECK(basis_fit(parts, with_gap, y, OmitMissing{}).observations == x.size() - 1);
}

TEST_CASE("A basis of several predictors and of known length gives a fixed-size fit", "[linear]") {
  Eigen::MatrixX2d x = uniform(50, 2, 3).array() + 1;
  const VectorXd y = 3 * x.col(0).cwiseProduct(x.col(1)).array() - x.col(1).array().log();
  const auto basis = [](const auto& t) { return std::array{t[0] * t[1], log(t[1])}; };
  const Fit<double, 2> fit = basis_fit(basis, x, y);
  CHECK(distance(fit.parameters, vector({3, -1})) < 1e-13);
  x(17, 1) = -1;
  check_refused(basis_fit(basis, x, y), "observation 17", 17);
}

TEST_CASE("A polynomial fit has the coefficients and errors of the fit of powers", "[linear]") {
  const VectorXd x = uniform(203, 1, 4).array() + 0.5;
  const VectorXd y = x.array().exp() + 0.1 * uniform(203, 1, 5).array();
  const Index degree = GENERATE(0, 1, 4);
  MatrixXd powers(203, degree + 1);
  for (Index k = 0; k <= degree; ++k) powers.col(k) = x.array().pow(static_cast<double>(k));
  const auto expected = linear_fit(powers, y);
  const auto fit = polynomial_fit(x, y, degree);
  CHECK(distance(fit.coefficients(), expected.parameters) < 1e-11);
  CHECK(distance(fit.coefficient_errors(), expected.standard_errors()) < 1e-9);
  CHECK(distance(fit(x), times(powers, expected.parameters)) < 1e-12);
  CHECK(fit.error(1) == Approx(std::sqrt(expected.covariance().sum())));
  CHECK(fit.error(x).squaredNorm() == Approx(fit.reduced_chi_square() * static_cast<double>(degree + 1)));
  CHECK(distance(polynomial_fit(x, y, degree, Huber{0.02}).coefficients(),
                 linear_fit(powers, y, Huber{0.02}).parameters) < 1e-6);
}

TEST_CASE("The report of a polynomial shows both its Chebyshev series and its powers", "[linear]") {
  const std::string text = printed(polynomial_fit(vector({1, 2, 3, 4}), vector({6, 5, 7, 10}), 1));
  CHECK_THAT(text, ContainsSubstring("chebyshev_0 = 7.00"));
  CHECK_THAT(text, EndsWith("in powers of x:\n  c0 = 3.5 +/- 1.8\n  c1 = 1.40 +/- 0.65\n"));
}

TEST_CASE("Polynomials stay accurate against Unix time and at high degree", "[linear]") {
  std::vector<long> times;
  std::vector<double> cubic;
  std::vector<double> wave;
  for (int k = 0; k < 1000; ++k) {
    times.push_back(1700000000 + k);
    cubic.push_back(5 + k * (0.25 + k * (-1e-3 + k * 2e-6)));
    wave.push_back(std::sin(k / 25.0));
  }
  const VectorXd found = polynomial_fit(times, cubic, 3).coefficients(1700000000);
  CHECK(distance(found.cwiseQuotient(vector({5, 0.25, -1e-3, 2e-6})), VectorXd::Ones(4)) < 1e-12);
  const auto fit = polynomial_fit(times, wave, 60);
  CHECK(fit.rank() == 61);
  CHECK_THAT(fit(1700000123.5), WithinAbs(std::sin(123.5 / 25), 1e-13));
}

TEST_CASE("A polynomial fit refuses what it cannot do, and flags what the data leave open", "[linear]") {
  const VectorXd y = vector({1, 2, 3, 4});
  check_refused(polynomial_fit(y, y, -1), "degree");
  check_refused(polynomial_fit(y, y, 4), "degree");
  check_refused(polynomial_fit(vector({1, 2, inf, 4}), y, 0), "x[2]", 2);
  CHECK(polynomial_fit(vector({missing, 4, 6, 8}), y, 1, OmitMissing{})(10) == Approx(5));
  const auto upright = polynomial_fit(vector({7, 7, 7, 7}), y, 1);
  CHECK(upright(7) == Approx(2.5));
  CHECK(upright.error(7) == Approx(std::sqrt(5.0 / 12)));
  CHECK(upright.error(8) == inf);
}

}  // namespace bases_tests
