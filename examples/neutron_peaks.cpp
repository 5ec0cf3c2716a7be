// Two neutron peaks on a sloping background, from VESUVIO at ISIS: a sum of stock models, in awkward units.
// Try: neutron_peaks DATA/spectra/EVS14188-90_peaks.txt

#include <iostream>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"
#include "readers/spectrum_argument.hpp"

int main(int count, char** arguments) {
  const auto spectra = readers::spectra_in_arguments(count, arguments, 1);
  if (spectra.empty()) return 2;
  const auto& [seconds, intensity, sigma] = spectra[0];

  using residua::models::Gaussian, residua::models::Line;
  const auto model = Gaussian() + Gaussian() + Line();
  const auto fit = residua::curve_fit(model, seconds, intensity, residua::Sigma{sigma});
  std::cout << fit;
  const plots::Data data{seconds, intensity, sigma, "Two neutron peaks", "time of flight (s)", "intensity"};
  plots::show(plots::fit_figure(fit, model, data), "neutron_peaks");
  return fit.converged() ? 0 : 1;
}
