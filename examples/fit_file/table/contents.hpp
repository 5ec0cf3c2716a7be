#pragma once

// Tells a column of labels from one that was meant for numbers but cannot be read. The search for x and y skips the
// first kind. It must not skip the second, or the next one would be fitted in its place.

#include <string_view>
#include <vector>

#include "fit_file/table/dates.hpp"
#include "fit_file/table/layout.hpp"
#include "fit_file/table/units.hpp"

namespace readers {

/// The cells of one column, counted over all the rows.
struct Contents {
  std::size_t values = 0;  ///< numbers, and what stands in for them, such as $801, Jan 07 or #DIV/0!
  std::size_t words = 0;

  /// Whether the column holds labels. If it `is_leading`, before the first numeric column where labels usually stand, a
  /// few of them may look like numbers, as in A1, B1, 2C.
  [[nodiscard]] bool are_labels(bool is_leading) const { return words > values && (is_leading || values == 0); }
  [[nodiscard]] bool are_mostly_values() const { return values > words; }
  [[nodiscard]] bool are_empty() const { return values == 0 && words == 0; }

  void count(std::string_view cell) {
    constexpr std::string_view placeholders = "missing error err tbd pending unknown nd n.d. n.a. . ...";
    if (is_missing(cell) || is_one_of(cell, placeholders)) return;
    const bool overflows = cell.starts_with("###");  // a spreadsheet's column was too narrow for the number
    const bool is_value =
        looks_numeric(cell) || is_failure(cell) || overflows || is_amount(cell) || is_written_date(cell);
    ++(is_value ? values : words);
  }
};

/// The contents of each column. Those that the layout has found to be numeric are not counted.
inline std::vector<Contents> survey_contents(const std::vector<Line>& lines, const Layout& layout) {
  const std::vector<Column>& columns = layout.columns;
  std::vector<Contents> contents(columns.size());
  if (std::all_of(columns.begin(), columns.end(), [](const Column& column) { return column.is_numeric(); })) {
    return contents;
  }
  Cells cells;
  for (std::size_t row = layout.first_row; row < lines.size(); ++row) {
    split_cells(lines[row].text, layout.separator, cells);
    for (std::size_t k = 0; k < std::min(cells.size(), columns.size()); ++k) {
      if (!columns[k].is_numeric()) contents[k].count(cells[k]);
    }
  }
  return contents;
}

}  // namespace readers
