// Measured neutron and muon spectra. The minima were computed with SciPy and confirmed in 30-digit arithmetic.

#include <numbers>
#include <residua/residua.hpp>

#include "readers/spectrum.hpp"
#include "reference/agreement.hpp"
#include "support/data.hpp"

namespace reference::spectra {
namespace {

struct Minimum {
  Values parameters;
  Values errors;
  double chi_square;
  int degrees_of_freedom;

  void check(const auto& fit, const Eigen::VectorXd& found) const {
    check_converged(fit);
    check_within(found, parameters, 1e-3 * errors);
    check_relative(fit.standard_errors(), errors, 1e-3);
    CHECK_THAT(fit.chi_square, WithinRel(chi_square, 1e-9));
    CHECK(fit.degrees_of_freedom == degrees_of_freedom);
  }
};

std::optional<readers::Spectrum> load(const std::string& name, readers::Range range = {}) {
  const auto path = support::data_path("spectra/" + name);
  if (!path) return std::nullopt;
  const auto file = readers::read_spectrum(*path, range);
  INFO(file.error);
  REQUIRE(file.error.empty());
  return file.contents;
}

auto fit_to(const readers::Spectrum& data, const auto& model, const auto& start) {
  return residua::curve_fit(model, data.x, data.y, start, residua::Sigma{data.sigma});
}

/// An exponential tail of the given rate, convolved with a Gaussian.
template <class T>
T blurred_tail(T offset, T rate, T width) {
  const T shift = rate * width * width;
  return exp(rate * (shift + 2 * offset) / 2) * erfc((shift + offset) / (width * std::numbers::sqrt2));
}

}  // namespace

TEST_CASE("A diffraction peak is fitted from a start close to overflow", "[reference][spectra]") {
  const auto data = load("ENGINX193749_calibration_spec651.txt", {26047.3026604, 26393.719109});
  if (!data) return;
  const auto model = [](auto x, const auto& p) {
    const auto tails = blurred_tail(x - p[5], p[3], p[6]) + blurred_tail(p[5] - x, p[4], p[6]);
    return p[0] + p[1] * x + p[2] * p[3] * p[4] / (2 * (p[3] + p[4])) * tails;
  };
  const Minimum minimum{{59.9567494, -0.002255050505, 3994.209564, 0.12846099, 0.0279172889, 26166.00052, 17.36012315},
                        {49.8299, 0.00190014, 175.165, 0.126662, 0.00304769, 6.56841, 4.25071},
                        56.3770208416,
                        59};
  const auto fit = fit_to(*data, model, Values{0, 0, 3527.31, 1, 0.05, 26185.9, 29.4219}.vector());
  minimum.check(fit, fit.parameters);
}

TEST_CASE("Two badly scaled neutron peaks are fitted from a poor start and a good one", "[reference][spectra]") {
  const auto data = load("EVS14188-90_peaks.txt");
  if (!data) return;
  const auto model = [](auto x, const auto& p) {
    return p[0] * exp(-pow((x - p[1]) / p[2], 2) / 2) + p[3] + p[4] * x + p[5] * exp(-pow((x - p[6]) / p[7], 2) / 2);
  };
  const Minimum minimum{{0.1139210404, 0.0003733259771, 5.577999282e-06, 0.001749725683, -3.502723262, 0.1305100184,
                         0.000166528859, 3.013225861e-05},
                        {0.0060426, 3.3782e-07, 3.41026e-07, 0.00261596, 6.4682, 0.00291849, 7.11661e-07, 8.71759e-07},
                        991.410002866,
                        1017};
  for (const Values& start : {Values{0.01, 0.00037, 1e-05, 0, 0, 0.0979798, 0.000167, 1e-05},
                              Values{0.0271028, 0.000371946, 1e-05, 0, 0, 0.0979798, 0.000167, 1.7267e-05}}) {
    INFO("from " << start.transpose());
    const auto fit = fit_to(*data, model, start.vector());
    Eigen::VectorXd found = fit.parameters;
    for (const int width : {2, 7}) found[width] = std::abs(found[width]);
    minimum.check(fit, found);
  }
}

TEST_CASE("A muon decay is fitted on SIMD lanes, and with a start sized at run time", "[reference][spectra]") {
  const auto data = load("HIFI_160973_muon_count_full.txt", {0.5, 15});
  if (!data) return;
  const auto model = [](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };
  const Minimum minimum{
      {54143.39129, 0.4516181021, -0.3196746008}, {37.8533, 0.000238101, 0.865992}, 1177.56196425, 904};
  const Eigen::Vector3d start{60000, 0.65, 0};

  const auto fixed = fit_to(*data, model, start);
  minimum.check(fixed, fixed.parameters);
  CHECK((fixed.lanes > 1) == (residua::lane_count<double> > 1));

  const auto dynamic = fit_to(*data, model, Eigen::VectorXd(start));
  minimum.check(dynamic, dynamic.parameters);
}

}  // namespace reference::spectra
