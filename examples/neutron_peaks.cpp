// Two neutron peaks on a sloping background, from VESUVIO at ISIS: a sum of stock models, in awkward units.
// Try: neutron_peaks DATA/spectra/EVS14188-90_peaks.txt

#include <iostream>
#include <residua/residua.hpp>

#include "readers/spectrum_argument.hpp"

int main(int count, char** arguments) {
  const auto spectra = readers::spectra_in_arguments(count, arguments, 1);
  if (spectra.empty()) return 2;
  const auto& [seconds, intensity, sigma] = spectra[0];

  using residua::models::Gaussian, residua::models::Line;
  const auto fit = residua::curve_fit(Gaussian() + Gaussian() + Line(), seconds, intensity, residua::Sigma{sigma});
  std::cout << fit;
  return fit.converged() ? 0 : 1;
}
