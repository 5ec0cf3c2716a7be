// Flags: -DEIGEN_DEFAULT_TO_ROW_MAJOR
// Eigen's switch for the default storage order changes no result. Eigen's own QR gives the expected values.

#include <Eigen/QR>
#include <iostream>
#include <residua/residua.hpp>

int main() {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(300, 0, 4);
  Eigen::MatrixXd a(x.size(), 3);
  a << Eigen::VectorXd::Ones(x.size()), x, x.cwiseAbs2();
  const Eigen::VectorXd b = a * Eigen::Vector3d(1, 2, 3) + (0.1 * (77 * x).array().sin()).matrix();
  const Eigen::VectorXd expected = a.householderQr().solve(b);
  const Eigen::MatrixXd information = a.transpose().lazyProduct(a);

  int failures = 0;
  const auto check = [&](const char* call, const residua::Fit<double>& fit) {
    if (fit.parameters.isApprox(expected, 1e-9) && fit.covariance().lazyProduct(information).isIdentity(1e-6)) return;
    std::cout << call << " is wrong: " << fit;
    ++failures;
  };
  const residua::Sigma one{1};
  const auto parabola = [](auto t, const auto& p) { return p[0] + t * (p[1] + t * p[2]); };
  check("linear_fit", residua::linear_fit(a, b, one));
  check("curve_fit",
        residua::curve_fit(parabola, x, b, Eigen::VectorXd::Ones(3).eval(), one,
                           residua::Stopping{.step_tolerance = 1e-300}));  // It keeps the fit off the lane solver.
  residua::LinearAccumulator<double> accumulator(3);
  residua::RecursiveLeastSquares<double> recursive(3);
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    accumulator.add(a.row(i), b[i], one);
    static_cast<void>(recursive.update(a.row(i), b[i], one));
  }
  check("LinearAccumulator", accumulator.fit());
  check("RecursiveLeastSquares", recursive.fit());
  return failures;
}
