#pragma once

// A measured spectrum, read with the table reader of fit_file.

#include <string>
#include <utility>
#include <vector>

#include "fit_file/table/columns.hpp"

namespace readers {

struct Spectrum {
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> sigma;  ///< the one-sigma error of y
};

/// Reads a table with the columns X Y E.
inline Reading<Spectrum> parse_spectrum(std::istream& text, Range range = {}) {
  Table table(text);
  Rows rows = table.read(ColumnChoice(table, {{"X", "x"}, {"Y", "y"}, {"E", "e sigma"}}).found, range);
  if (!table.error.empty()) return {{}, table.error};
  return {{std::move(rows.columns[0]), std::move(rows.columns[1]), std::move(rows.columns[2])}};
}

inline Reading<Spectrum> read_spectrum(const std::string& path, Range range = {}) {
  return read_file(path, [&](std::istream& text) { return parse_spectrum(text, range); });
}

}  // namespace readers
