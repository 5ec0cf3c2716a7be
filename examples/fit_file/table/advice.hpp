#pragma once

// Why a cell or a row cannot be read, and what a user of fit_file can do about it.

#include <algorithm>
#include <string>
#include <vector>

#include "fit_file/table/dates.hpp"
#include "fit_file/table/layout.hpp"
#include "fit_file/table/units.hpp"

namespace readers {

namespace advice {

inline constexpr const char* other_lines = "If the line is no part of the table, start it with # or give --lines.";
inline constexpr const char* skip_missing = "To leave out such rows, give --skip-missing.";
inline constexpr const char* write_plain_numbers = "Write plain numbers, all in one unit and without its name or sign.";
inline constexpr const char* replace_dates =
    "Write the time that has elapsed instead, such as days since the first row, or choose other columns with --x and "
    "--y.";

}  // namespace advice

/// Says what a cell holds in place of a number.
inline Fault fault_in_cell(const Line& line, const Layout& layout, std::size_t column, std::string_view cell) {
  const std::string start = layout.describe(column) + " holds " + in_quotes(cell) + ", which ";
  if (const auto grouped = grouped_number_in(cell)) {
    std::string remedy = "To read such numbers, give --thousands " + name_of_mark(grouped->thousands_mark) + '.';
    if (cell.find(' ') != nowhere && layout.separator != ';' && layout.separator != ' ') {
      remedy += " If the blank is between two cells, give --separator space.";
    }
    return {&line, start + "has a mark for thousands", remedy};
  }
  if (is_written_date(cell)) return {&line, start + "is a date or a time of day", advice::replace_dates};
  const std::string other_columns = " Or choose other columns with --x and --y.";
  if (looks_numeric(cell) || is_amount(cell)) {
    return {&line, start + "is not a plain finite number", advice::write_plain_numbers + other_columns};
  }
  return {&line, start + "is not a number", advice::other_lines + other_columns};
}

/// A line of advice if a mark for thousands seems to have been taken for the separator, and otherwise nothing.
inline std::string advice_on_cut_numbers(const std::vector<Line>& lines, const Layout& layout) {
  Cells cells;
  std::size_t least_width = layout.columns.size();
  for (std::size_t k = layout.first_row; k < lines.size(); ++k) {
    split_cells(lines[k].text, layout.separator, cells);
    if (cells.size() > 1) least_width = std::min(least_width, cells.size());
  }
  for (std::size_t k = layout.first_row; k < lines.size(); ++k) {
    split_cells(lines[k].text, layout.separator, cells);
    const std::string_view cut = cut_number_in(cells, cells.size() > least_width);
    if (cut.empty()) continue;
    return "If " + in_quotes(cut) + " in line " + std::to_string(lines[k].index + 1) +
           " is one number, save the file without marks for thousands.\n";
  }
  return {};
}

}  // namespace readers
