#include <cmath>
#include <complex>
#include <residua/joint/complex_fit.hpp>
#include <residua/joint/data_sets.hpp>
#include <vector>

#include "reference/agreement.hpp"

namespace complex_data {

using namespace residua;
using namespace std::complex_literals;
using Eigen::VectorXd;
using reference::check_converged;
using reference::check_relative;
using reference::Values;

TEST_CASE("Complex functions and their derivatives agree with std::complex", "[complex]") {
  using T = detail::Forward<detail::OneLane<double>, 1>;
  const auto check = [](auto function) {
    for (const std::complex z : {0.3 + 0.8i, -2.0 + 0.1i, -0.7 - 1.9i, 4.0 - 0.2i, 0.0 + 1.0i}) {
      INFO("at " << z);
      const Complex<T> result = function(Complex<T>(T(z.real(), decltype(T::slopes)::unit(0)), z.imag()));
      const std::complex slope = (function(z + 1e-6) - function(z - 1e-6)) / 2e-6;
      CHECK(abs(std::complex(result.real().value[0], result.imag().value[0]) / function(z) - 1.0) < 1e-14);
      CHECK(abs(std::complex(result.real().slopes[0][0], result.imag().slopes[0][0]) - slope) < 1e-7 * abs(slope));
    }
  };
  check([](auto z) { return (2.0 - z * z) / (z + 3i) + 1.0 / z - z / 4.0; });
  check([](auto z) { return 1e200 / (1e200 * z) + 1e-200 / (z * 1e-200); });
  check([](auto z) { return conj(z) * norm(z) + abs(z) * 1i - 2i / (4 + arg(z)); });
  check([](auto z) { return exp(z) + log(z); });
  check([](auto z) { return sqrt(z); });
  check([](auto z) { return pow(z, 0.8) + pow(z, z); });
  check([](auto z) { return sin(z) + 2.0 * cos(z) + 3.0 * tan(z); });
  check([](auto z) { return sinh(z) + 2.0 * cosh(z) + 3.0 * tanh(z); });
  CHECK(tanh(Complex<double>(900, 1)).real() == Approx(1));
  CHECK(abs(pow(Complex<double>(0), 0.8)) == 0);
}

/// A resistor in series with a resistor and a constant-phase element in parallel.
const auto impedance = [](auto omega, const auto& p) { return p[0] + p[1] / (1.0 + pow(1i * omega * p[2], p[3])); };
const Eigen::Vector4d truth(20, 300, 1e-3, 0.8);

struct Sweep {
  VectorXd omega = VectorXd::LinSpaced(333, 0, 14).array().exp();
  std::vector<std::complex<double>> z;

  Sweep() {
    for (const double at : omega) z.push_back(impedance(at, truth) + std::polar(0.1, 1000 * at));
  }
};

TEST_CASE("An impedance is fitted on lanes as its parts are by differences", "[complex]") {
  const Sweep sweep;
  const VectorXd sigma = VectorXd::LinSpaced(333, 0.05, 0.2);
  const VectorXd start = Values{10, 100, 3e-3, 1};
  const auto parts = [&](const VectorXd& p) {
    VectorXd residuals(666);
    for (Index i = 0; i < 333; ++i) {
      const auto residual = (impedance(sweep.omega[i], p) - sweep.z.data()[i]) / sigma[i];
      residuals[i] = residual.real();
      residuals[333 + i] = residual.imag();
    }
    return residuals;
  };
  const auto expected = LevenbergMarquardt<double>{}.solve(parts, start, Sigma{1});
  check_relative(expected.parameters, truth, 1e-2);
  const auto check = [&](const Fit<double>& fit, int lanes) {
    check_converged(fit);
    check_relative(fit.parameters, expected.parameters, 1e-7);
    check_relative(fit.standard_errors(), expected.standard_errors(), 1e-5);
    CHECK_THAT(fit.chi_square, WithinRel(expected.chi_square, 1e-9));
    CHECK(fit.degrees_of_freedom == 662);
    CHECK(fit.lanes == lanes);
  };
  check(curve_fit(impedance, sweep.omega, sweep.z, start, Sigma{sigma}), lane_count<double>);
  const Eigen::Map<const Eigen::VectorXcd> z(sweep.z.data(), 333);
  check(curve_fit(numeric(impedance), sweep.omega, z, start, Sigma{sigma}), 1);

  // Behind a set of one real point, every block of the complex set begins on an imaginary part.
  DataSets sets(Shared{0});
  const std::vector<double> one{20};
  sets.add([](auto, const auto& p) { return p[0]; }, one, one, {10}, Sigma{1e9});
  auto joint = curve_fit(sets.add(impedance, sweep.omega, sweep.z, Eigen::Vector4d(start), Sigma{sigma}));
  --joint.degrees_of_freedom;
  check(joint, lane_count<double>);
}

TEST_CASE("A bad complex point is named by its own index, or left out whole", "[complex]") {
  Sweep sweep;
  const VectorXd start = truth;
  sweep.z[200].imag(std::nan(""));
  CHECK_THAT(curve_fit(impedance, sweep.omega, sweep.z, start).message(), EndsWith("y[200] is not finite"));
  sweep.omega[0] = std::nan("");
  CHECK_THAT(curve_fit(impedance, sweep.omega, sweep.z, start).message(), EndsWith("x[0] is not finite"));
  sweep.z[9] += 1000i;
  const auto fit = curve_fit(impedance, sweep.omega, sweep.z, start, OmitMissing{}, Cauchy{}, Fixed{3});
  check_converged(fit);
  CHECK(fit.observations == 662);
  check_relative(fit.parameters, truth, 1e-2);
}

}  // namespace complex_data
