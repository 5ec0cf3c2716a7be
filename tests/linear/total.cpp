#include <residua/residua.hpp>

#include "linear/systems.hpp"

namespace total_tests {

using namespace residua;
using namespace systems;

TEST_CASE("With an exact column of ones, total least squares gives the orthogonal line", "[linear]") {
  const VectorXd t = uniform(GENERATE(12, 3000), 1, 1);
  const VectorXd x = t + 0.1 * uniform(t.size(), 1, 2);
  const VectorXd y = 2 * t.array() + 1 + 0.1 * uniform(t.size(), 1, 3).array();
  MatrixXd a(t.size(), 2);
  a << VectorXd::Ones(t.size()), x;
  const auto fit = total_least_squares(a, y, Sigma{0.05}, ExactColumns{1});

  const VectorXd dx = x.array() - x.mean();
  const VectorXd dy = y.array() - y.mean();
  const double slope = std::tan(std::atan2(2 * dx.dot(dy), dx.squaredNorm() - dy.squaredNorm()) / 2);
  const VectorXd line = vector({y.mean() - slope * x.mean(), slope});
  CHECK(distance(fit.parameters, line) < 1e-12);

  // The distances (A p - y) / sqrt(1 + slope^2) over sigma, and their derivatives by hand.
  const double stretch = 1 + slope * slope;
  const VectorXd distances = (times(a, line) - y) / std::sqrt(stretch) / 0.05;
  MatrixXd jacobian = a / std::sqrt(stretch) / 0.05;
  jacobian.col(1) -= distances * (slope / stretch);
  CHECK(fit.chi_square == Approx(distances.squaredNorm()));
  CHECK(distance(fit.covariance(), inverse(cross(jacobian, jacobian))) < 1e-11);
  CHECK(distance(total_least_squares(a, y, ExactColumns{2}, Stopping{}).parameters, solution(a, y)) < 1e-12);
}

TEST_CASE("Total least squares solves the shifted normal equations at the least singular value", "[linear]") {
  const System s(GENERATE(6, 200), 6, GENERATE(0.0, 0.3));
  const auto fit = total_least_squares(s.a, s.b);
  const MatrixXd shifted = inverse(cross(s.a, s.a) - fit.chi_square * MatrixXd::Identity(6, 6));
  CHECK(distance(fit.parameters, times(shifted, cross(s.a, s.b))) < 1e-9);
  CHECK(fit.chi_square <= linear_fit(s.a, s.b).chi_square + 1e-25);
  CHECK(distance(total_least_squares(1e170 * s.a, 1e170 * s.b).parameters, fit.parameters) < 1e-9);
}

TEST_CASE("Total least squares refuses a problem with no single answer", "[linear]") {
  check_refused(total_least_squares(MatrixXd{{1, 0}, {0, 0}, {0, 0}}, vector({1, 1, 1})), "no single x");
  check_refused(total_least_squares(MatrixXd(vector({1, 0})), vector({0, GENERATE(1.0, 2.0)})), "no single x");
  const System s(2, 3);
  check_refused(total_least_squares(s.a, s.b), "an observation for each");
  check_refused(total_least_squares(s.a, s.b, ExactColumns{4}), "ExactColumns");
}

}  // namespace total_tests
