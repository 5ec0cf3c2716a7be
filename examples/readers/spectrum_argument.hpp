#pragma once

#include <iostream>
#include <vector>

#include "readers/spectrum.hpp"

namespace readers {

/// Reads the spectra in the files that a program's arguments name, of which there must be `wanted`. On any failure it
/// prints the reason and returns an empty list.
inline std::vector<Spectrum> spectra_in_arguments(int count, char** arguments, int wanted, Range range = {}) {
  if (count != wanted + 1) {
    std::cerr << "give " << wanted << (wanted == 1 ? " file" : " files") << " with the columns X Y E\n";
    return {};
  }
  std::vector<Spectrum> spectra;
  for (int k = 1; k < count; ++k) {
    const auto file = read_spectrum(arguments[k], range);
    if (!file) {
      std::cerr << file.error << '\n';
      return {};
    }
    spectra.push_back(file.contents);
  }
  return spectra;
}

}  // namespace readers
