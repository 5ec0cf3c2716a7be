#pragma once

#include <iostream>
#include <vector>

#include "readers/spectrum.hpp"

namespace readers {

/// The spectra in the `wanted` files that a program's arguments name. Otherwise it says what is wrong and gives none.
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
