#pragma once

#include <limits>
#include <string>
#include <vector>

#include "readers/lines.hpp"

namespace readers {

struct Spectrum {
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> sigma;  ///< the one-sigma error of y
};

/// The values of x to keep, both ends included.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// Reads the three columns X Y E. Blank lines are skipped, and # starts a comment.
inline Reading<Spectrum> parse_spectrum(std::istream& text, Range range = {}) {
  const auto lines = split_lines(text);
  Spectrum spectrum;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string line = lines[index].substr(0, lines[index].find('#'));
    if (parse_numbers(line, 0)) continue;
    const auto row = parse_numbers(line, 3);
    if (!row) return {{}, at_line(index, "expected the 3 numbers X Y E")};
    if ((*row)[0] < range.low || (*row)[0] > range.high) continue;
    spectrum.x.push_back((*row)[0]);
    spectrum.y.push_back((*row)[1]);
    spectrum.sigma.push_back((*row)[2]);
  }
  if (spectrum.x.empty()) return {{}, "no point lies in the range"};
  return {spectrum};
}

inline Reading<Spectrum> read_spectrum(const std::string& path, Range range = {}) {
  return read_file(path, [&](std::istream& text) { return parse_spectrum(text, range); });
}

}  // namespace readers
