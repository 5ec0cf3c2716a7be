#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "readers/lines.hpp"

namespace readers {

/// One value for each year, with none left out.
struct Yearly {
  int first_year = 0;
  std::vector<double> values;
};

/// A row with its quotes and separators turned into spaces. Beside semicolons or tabs, a comma is a decimal mark.
inline std::string plain_row(std::string row) {
  if (row.starts_with("\xEF\xBB\xBF")) row.erase(0, 3);
  const bool has_decimal_comma = row.find_first_of(";\t") != std::string::npos;
  for (char& letter : row) {
    if (letter == ',') letter = has_decimal_comma ? '.' : ' ';
    if (letter == ';' || letter == '"') letter = ' ';
  }
  return row.substr(0, row.find('#'));
}

/// Reads rows of a year and a value. Blank rows are skipped, and so are titles and a header above the first row.
inline Reading<Yearly> parse_yearly(std::istream& text) {
  const auto lines = split_lines(text);
  Yearly series;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string line = plain_row(lines[index]);
    const auto begin = line.find_first_not_of(" \t");
    if (begin == std::string::npos) continue;
    const auto row = parse_numbers(line, 2);
    // A line that starts with a number is a row gone wrong rather than a title.
    const bool starts_with_number = parse_numbers(line.substr(0, line.find_first_of(" \t", begin)), 1).has_value();
    if (series.values.empty() && !starts_with_number) continue;
    if (!row || std::abs((*row)[0]) > 1e6) return {{}, at_line(index, "expected a year and a value")};
    const auto year = static_cast<int>(std::floor((*row)[0]));
    if (series.values.empty()) series.first_year = year;
    const int expected = series.first_year + static_cast<int>(series.values.size());
    if (year != expected) return {{}, at_line(index, "expected the year " + std::to_string(expected))};
    series.values.push_back((*row)[1]);
  }
  if (series.values.empty()) return {{}, "there is no row of a year and a value"};
  return {series};
}

inline Reading<Yearly> read_yearly(const std::string& path) { return read_file(path, parse_yearly); }

}  // namespace readers
