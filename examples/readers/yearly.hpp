#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "fit_file/table/columns.hpp"

namespace readers {

/// One value for each year, with none left out.
struct Yearly {
  int first_year = 0;
  std::vector<double> values;
};

/// Reads a table whose rows are a year and a value.
inline Reading<Yearly> parse_yearly(std::istream& text) {
  Table table(text);
  Rows rows = table.read(ColumnChoice(table, {{"the year", "year"}, {"the value", "value"}}).found);
  constexpr double latest_year = 1e6;  // a larger number is no year, and might not fit an int
  Yearly series;
  for (std::size_t k = 0; k < rows.lines.size() && table.error.empty(); ++k) {
    const double year = std::floor(rows.columns[0][k]);
    if (std::abs(year) > latest_year) table.fail(rows.lines[k], "expected a year and a value");
    else if (k == 0) series.first_year = static_cast<int>(year);
    const int expected = series.first_year + static_cast<int>(k);
    if (year != expected) table.fail(rows.lines[k], "expected the year " + std::to_string(expected));
  }
  if (!table.error.empty()) return {{}, table.error};
  series.values = std::move(rows.columns[1]);
  return {std::move(series)};
}

inline Reading<Yearly> read_yearly(const std::string& path) { return read_file(path, parse_yearly); }

}  // namespace readers
