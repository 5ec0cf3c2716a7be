// A neutron diffraction peak from ENGIN-X at ISIS: back-to-back exponentials, blurred by a Gaussian.
// Try: diffraction_peak DATA/spectra/ENGINX193749_calibration_spec651.txt

#include <iostream>
#include <numbers>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"
#include "readers/spectrum_argument.hpp"

/// An exponential tail of the given rate, convolved with a Gaussian.
template <class T>
T blurred_tail(T offset, T rate, T width) {
  const T shift = rate * width * width;
  return exp(rate * (shift / 2 + offset)) * erfc((shift + offset) / (width * std::numbers::sqrt2));
}

int main(int count, char** arguments) {
  const auto spectra = readers::spectra_in_arguments(count, arguments, 1, {26047.3026604, 26393.719109});
  if (spectra.empty()) return 2;
  const auto& [time_of_flight, counts, sigma] = spectra[0];

  const auto model = [](auto x, const auto& p) {
    const auto area = p[2], rise = p[3], fall = p[4], offset = x - p[5], width = p[6];
    const auto tails = blurred_tail(offset, rise, width) + blurred_tail(-offset, fall, width);
    return p[0] + p[1] * x + area * rise * fall / (2 * (rise + fall)) * tails;
  };
  const residua::Names names{"intercept", "slope", "area", "rise", "fall", "centre", "width"};
  const auto fit = residua::curve_fit(model, time_of_flight, counts, {0, 0, 3527.31, 1, 0.05, 26185.9, 29.4219},
                                      residua::Sigma{sigma}, names);
  std::cout << fit;
  const plots::Data data{time_of_flight, counts, sigma, "A diffraction peak", "time of flight (µs)", "counts"};
  plots::show(plots::fit_figure(fit, model, data), "diffraction_peak");
  return fit.converged() ? 0 : 1;
}
