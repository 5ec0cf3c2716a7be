#pragma once

// Checks that the numbers of a column mean what a fit takes them to mean: amounts of one quantity, in one unit.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "fit_file/table/advice.hpp"
#include "fit_file/table/date_columns.hpp"
#include "fit_file/table/layout.hpp"
#include "fit_file/table/units.hpp"

namespace readers {

namespace internal {

/// The cells of a column in the rows that these entries come from.
inline Cells cells_beside(const Entries& entries, const Layout& layout, std::size_t column) {
  Cells result, cells;
  for (const Entry& entry : entries) {
    split_cells(entry.line->text, layout.separator, cells);
    result.push_back(column < cells.size() ? cells[column] : "");
  }
  return result;
}

inline bool names_units(std::string_view name) {
  return has_word_of(name, "unit units uom einheit unit\xC3\xA9 unidad currency");
}

/// The columns of words that may say something about the numbers in `column`: its two neighbours, and the first one
/// after it that is named for units.
inline std::vector<std::size_t> words_about(const Layout& layout, std::size_t column) {
  const std::vector<Column>& columns = layout.columns;
  std::vector<std::size_t> result;
  if (column > 0 && !columns[column - 1].is_numeric()) result.push_back(column - 1);
  for (std::size_t k = column + 1; k < columns.size(); ++k) {
    if (columns[k].is_numeric()) continue;
    if (k == column + 1 || names_units(columns[k].name)) result.push_back(k);
    if (names_units(columns[k].name)) break;
  }
  return result;
}

}  // namespace internal

/// Refuses dates that pass for numbers, and a predictor that is only one part of a date, as 7 is of 7 Jan.
inline std::optional<Fault> check_dates(const Entries& entries, const Layout& layout, std::size_t column,
                                        bool is_predictor) {
  const std::string& name = layout.columns[column].name;
  const auto fault = [&](const Entry& entry, const std::string& what) {
    return Fault{entry.line, layout.describe(column) + " holds " + in_quotes(entry.text) + what,
                 std::string(advice::replace_dates) + " If these are plain numbers, give --no-dates."};
  };
  if (holds_dates(entries, name, is_predictor)) {
    return fault(entries[0], ", and every row of it reads as a date or a time of day");
  }
  const bool may_be_part = is_predictor && (name.empty() || names_dates(name) || has_word_of(name, "day year hour")) &&
                           std::all_of(entries.begin(), entries.end(), may_be_part_of_date);
  if (!may_be_part) return std::nullopt;
  for (const std::size_t other : internal::words_about(layout, column)) {
    const Cells words = internal::cells_beside(entries, layout, other);
    if (const std::size_t row = find_month_change(words); row != nowhere) {
      return fault(entries[row], ", which with " + in_quotes(words[row]) + " reads as a date or a time of day");
    }
  }
  return std::nullopt;
}

/// Refuses numbers whose unit, in a column of its own, is not the same in every row.
inline std::optional<Fault> check_units(const Entries& entries, const Layout& layout, std::size_t column) {
  for (const std::size_t other : internal::words_about(layout, column)) {
    const std::string& name = layout.columns[other].name;
    const Cells words = internal::cells_beside(entries, layout, other);
    const auto change = find_unit_change(words, name.empty() || internal::names_units(name));
    if (!change) continue;
    // Between two columns of numbers, a unit belongs to the one before it. Only a currency may belong to either.
    const bool follows_other_numbers = other < column && other > 0 && layout.columns[other - 1].is_numeric();
    if (follows_other_numbers && !is_currency(words[change->to])) continue;
    const Entry& entry = entries[change->to];
    return Fault{entry.line,
                 layout.describe(column) + " holds " + in_quotes(entry.text) + ", and its unit changes from " +
                     in_quotes(words[change->from]) + " to " + in_quotes(words[change->to]),
                 "Write the whole column in one unit. If " + layout.describe(other) +
                     " does not hold its units, give --no-units."};
  }
  return std::nullopt;
}

/// Refuses a last row that sums up the others. Its label is in a column that is not used, so nothing else would stop
/// it. A label that other rows have too is a category.
inline std::optional<Fault> check_last_row(const std::vector<Line>& rows, const Layout& layout) {
  Cells cells;
  const auto label_of = [&](const Line& line) {
    split_cells(line.text, layout.separator, cells);
    return cells.empty() ? "" : without_punctuation(cells[0]);
  };
  if (rows.empty()) return std::nullopt;
  const std::string_view label = label_of(rows.back());
  const bool is_summary =
      has_word_of(label, "total totals subtotal sum mean average median sd std stdev summe gesamt") &&
      std::none_of(rows.begin(), rows.end() - 1, [&](const Line& row) { return label_of(row) == label; });
  if (!is_summary) return std::nullopt;
  return Fault{&rows.back(), "the row " + in_quotes(label) + " seems to sum up the others",
               std::string(advice::other_lines) + " If it is a measurement, give it another label."};
}

}  // namespace readers
