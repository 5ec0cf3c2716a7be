// Muon spin precession in the four detector groups of MuSR at ISIS: data sets that share a damping and a frequency.
// clang-format off
// Try: muon_precession DATA/spectra/MUSR62260_bkwd.txt DATA/spectra/MUSR62260_bottom.txt DATA/spectra/MUSR62260_fwd.txt DATA/spectra/MUSR62260_top.txt
// clang-format on

#include <iostream>
#include <numbers>
#include <residua/residua.hpp>

#include "fit_file/plots/fit.hpp"
#include "readers/spectrum_argument.hpp"

int main(int count, char** arguments) {
  const auto spectra = readers::spectra_in_arguments(count, arguments, 4, {0.1, 15});
  if (spectra.empty()) return 2;

  const auto model = [](auto t, const auto& p) {
    return p[0] * exp(-pow(p[1] * t, 2)) * cos(2 * std::numbers::pi * p[2] * t + p[3]) + p[4];
  };
  const residua::Names names{"amplitude", "damping", "frequency", "phase", "background"};
  const auto similar = residua::models::DampedSinusoid() + residua::models::Constant();

  residua::DataSets sets(residua::Shared{"damping", "frequency"});
  for (const auto& [microseconds, asymmetry, sigma] : spectra) {
    auto start = residua::guess(similar, microseconds, asymmetry, residua::Sigma{sigma});
    start[1] = 0.01;  // the stock model has an exponential envelope, so its rate is no guess for a Gaussian one
    sets.add(model, microseconds, asymmetry, start, residua::Sigma{sigma}, names);
  }
  const auto fit = residua::curve_fit(sets);
  std::cout << fit;

  for (std::size_t set = 0; set < fit.indices.size(); ++set) {
    const auto curve = [&](auto t, const auto& all) { return model(t, all(fit.indices[set])); };
    const auto& [microseconds, asymmetry, sigma] = spectra[set];
    const std::string number = std::to_string(set + 1);
    const plots::Data data{microseconds, asymmetry, sigma, "Detector group " + number, "time (µs)", "asymmetry"};
    plots::show(plots::fit_figure(fit, curve, data), "muon_precession_" + number);
  }
  return fit.converged() ? 0 : 1;
}
