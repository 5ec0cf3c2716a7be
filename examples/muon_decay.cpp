// Muon decay on the HiFi spectrometer at ISIS: a stock model, which needs no start.
// Try: muon_decay DATA/spectra/HIFI_160973_muon_count_full.txt

#include <iostream>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"
#include "readers/spectrum_argument.hpp"

int main(int count, char** arguments) {
  const auto spectra = readers::spectra_in_arguments(count, arguments, 1, {0.5, 15});
  if (spectra.empty()) return 2;
  const auto& [microseconds, counts, sigma] = spectra[0];

  const auto model = residua::models::Exponential() + residua::models::Constant();
  const auto fit = residua::curve_fit(model, microseconds, counts, residua::Sigma{sigma});
  std::cout << fit;
  const plots::Data data{microseconds, counts, sigma, "Muon decay", "time (µs)", "counts"};
  plots::show(plots::fit_figure(fit, model, data), "muon_decay");
  return fit.converged() ? 0 : 1;
}
