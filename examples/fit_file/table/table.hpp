#pragma once

// The reader of tables of numbers, as people and programs save them. docs/fit-file.md has its rules.
//
// A Table splits the text into lines, and a Layout finds the separator, the header and the first row. ColumnChoice, in
// columns.hpp, picks x, y and sigma. Table::read then parses those columns, and refuses any that might be misread.

#include <algorithm>
#include <istream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "fit_file/table/advice.hpp"
#include "fit_file/table/contents.hpp"
#include "fit_file/table/marks.hpp"
#include "fit_file/table/meanings.hpp"

namespace readers {

/// What the user may say about a file. A separator or a decimal mark of '\0' is found from the file.
struct TableFormat {
  char separator = '\0';
  char decimal_mark = '\0';
  std::size_t first_line = 1;
  std::size_t last_line = nowhere;
  bool skips_missing = false;
  char thousands_mark = '\0';  ///< none is read unless it is given
  bool checks_dates = true;    ///< false if numbers that look like dates are plain numbers
  bool checks_units = true;    ///< false if words that look like units are labels
};

/// The values of x to keep, both ends included.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// Some columns of a table, as numbers.
struct Rows {
  std::vector<std::vector<double>> columns;
  std::vector<Line> lines;  ///< where each row came from; they view the table
  std::size_t missing = 0;  ///< the rows left out for a missing value
  std::size_t outside = 0;  ///< the rows left out because their x is out of range
};

/// A text file that holds a table. No line after the header is skipped in silence: each is a comment, is read as a row,
/// or is refused. The first failure is kept in `error`.
class Table {
 public:
  explicit Table(std::istream& stream, TableFormat format = {}) : text_(read_text(stream)), format_(format) {
    if (format.thousands_mark == '.') format_.decimal_mark = ',';
    if (format.thousands_mark == ',') format_.decimal_mark = '.';
    std::vector<Line> comments;
    std::size_t count = 0;
    for (std::string_view rest = text_; !rest.empty() && count < format.last_line && error.empty();) {
      const std::size_t index = count;
      if (index + 1 < format.first_line) {
        take_line(rest);
        ++count;
        continue;
      }
      const Line line{take_record(rest, count), index};
      if (line.text.find('\0') != nowhere) {
        error = at_line(index, "this is not plain text, but UTF-16 or a workbook perhaps: save it as CSV in UTF-8");
      } else if (const auto comment = comment_in(line.text)) {
        comments.push_back({*comment, index});
      } else if (!is_empty(line.text)) {
        lines_.push_back(line);
      }
    }
    if (!error.empty()) return;
    layout_ = Layout(lines_, format.separator);
    if (lines_.empty()) error = "there is no row of numbers";
    else if (layout_.columns.empty()) fail(lines_.back(), "there is no row of numbers", advice::write_plain_numbers);
    else if (layout_.titles == layout_.first_row) take_names_from(comments);
    contents_ = survey_contents(lines_, layout_);
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  std::string error;
  std::string remedy;  ///< what a user of fit_file can do about the error

  [[nodiscard]] const std::vector<Column>& columns() const { return layout_.columns; }
  [[nodiscard]] const Line& first_row() const { return lines_[layout_.first_row]; }
  [[nodiscard]] std::vector<Line> titles() const { return {lines_.data(), lines_.data() + layout_.titles}; }

  /// What kinds of cell each column holds, for the columns that are not numeric.
  [[nodiscard]] const std::vector<Contents>& contents() const { return contents_; }
  [[nodiscard]] std::string describe(std::size_t column) const { return layout_.describe(column); }

  /// What a column holds in the first row.
  [[nodiscard]] std::string_view first_cell(std::size_t column) const {
    Cells cells;
    split_cells(first_row().text, layout_.separator, cells);
    return column < cells.size() ? cells[column] : "";
  }

  [[nodiscard]] std::string advice_on_cut_numbers() const { return readers::advice_on_cut_numbers(lines_, layout_); }

  /// Refuses the table because of this line, unless it has been refused already.
  void fail(const Line& line, const std::string& message, const std::string& its_remedy = "") {
    if (!error.empty()) return;
    error = at_line(line.index, message + ": " + in_quotes(line.text));
    remedy = its_remedy;
  }

  /// The numbers in these columns, for the rows in which the first of them, the predictor, is within the range.
  Rows read(const std::vector<std::size_t>& wanted, Range range = {}) {
    Rows rows{std::vector<std::vector<double>>(wanted.size()), {}};
    std::vector<Entries> entries(wanted.size());
    Cells cells;
    for (std::size_t k = layout_.first_row; k < lines_.size() && error.empty(); ++k) {
      const Line& line = lines_[k];
      split_cells(line.text, layout_.separator, cells);
      check_width(line, cells);
      bool is_complete = true;
      for (std::size_t j = 0; j < wanted.size(); ++j) {
        const std::string_view cell = wanted[j] < cells.size() ? cells[wanted[j]] : "";
        if (const auto number = read_cell(line, wanted[j], cell)) entries[j].push_back({&line, cell, *number});
        else is_complete = false;
      }
      if (!is_complete) {
        ++rows.missing;
      } else if (const double x = entries[0].back().number.value; x < range.low || x > range.high) {
        ++rows.outside;
      } else {
        for (std::size_t j = 0; j < wanted.size(); ++j) rows.columns[j].push_back(entries[j].back().number.value);
        rows.lines.push_back(line);
      }
    }
    if (error.empty()) check_columns(wanted, entries, rows.lines);
    if (rows.lines.empty() && error.empty()) {
      error = rows.outside > 0 ? "no point lies in the range" : "every row has a missing value";
    }
    return rows;
  }

 private:
  void fail(const std::optional<Fault>& fault) {
    if (fault) fail(*fault->line, fault->message, fault->remedy);
  }

  /// Whether a line holds only separators, or is a rule such as -----.
  static bool is_empty(std::string_view line) {
    const bool is_rule = line.find_first_not_of("-=+ \t") == nowhere && trimmed(line).find_first_of(blanks) > 2;
    return is_rule || line.find_first_not_of(",;\" \t") == nowhere;
  }

  /// Takes the last comment above the rows as the header, if it fits the columns. Many programs write it there.
  void take_names_from(const std::vector<Line>& comments) {
    const auto last = std::find_if(comments.rbegin(), comments.rend(), [&](const Line& comment) {
      return comment.index < first_row().index && !is_empty(comment.text);
    });
    if (last == comments.rend()) return;
    Layout named = layout_;
    if (!named.take_names(trimmed(last->text)) || named.columns.size() != columns().size()) return;
    const auto is_x = [](const Column& column) { return is_one_of(column.bare_name(), "x"); };
    const bool is_prose =
        is_one_of(named.columns[0].name, "y") && std::none_of(named.columns.begin(), named.columns.end(), is_x);
    if (!is_prose) layout_ = named;  // "# y values" must not swap the axes
  }

  /// Refuses a row with too many or too few cells, since they may be in the wrong columns.
  void check_width(const Line& line, const Cells& cells) {
    std::size_t filled = cells.size();
    while (filled > 0 && cells[filled - 1].empty()) --filled;
    // A comma within a number pushes the rest of the row along, perhaps into a column of notes.
    const bool is_shifted = cells.size() > layout_.usual_width && number_in(cells[layout_.least_width]);
    const bool is_short = cells.size() < std::min(columns().size(), layout_.least_width);
    if (filled <= columns().size() && !is_short && !is_shifted) return;
    const std::size_t expected = std::min(columns().size(), layout_.usual_width);
    fail(line, "expected " + std::to_string(expected) + " cells, but found " + std::to_string(cells.size()),
         advice_on_cut_numbers() + advice::other_lines);
  }

  /// The number in a cell. If there is none, the table is refused, unless the value is missing and may be skipped.
  std::optional<Number> read_cell(const Line& line, std::size_t column, std::string_view cell) {
    if (format_.thousands_mark != '\0') {
      const auto grouped = grouped_number_in(cell);
      if (grouped && grouped->thousands_mark == format_.thousands_mark) return grouped->number;
    }
    if (const auto number = number_in(cell)) return number;
    if (!is_missing(cell)) fail(fault_in_cell(line, layout_, column, cell));
    else if (!format_.skips_missing) fail(line, describe(column) + " has no value", advice::skip_missing);
    return std::nullopt;
  }

  /// Checks for the misreadings that only a whole column shows: dates, changing units, a row of totals, and marks for
  /// thousands. An ambiguous mark is reported last, since a date such as 31.01 or a change from 899 mV to 1.002 V would
  /// be its real cause.
  void check_columns(const std::vector<std::size_t>& wanted, std::vector<Entries>& entries,
                     const std::vector<Line>& kept) {
    for (std::size_t j = 0; j < wanted.size() && format_.checks_dates; ++j) {
      fail(check_dates(entries[j], layout_, wanted[j], j == 0));
    }
    const std::optional<Fault> wrong_mark = check_marks(entries, format_.decimal_mark, layout_.separator);
    // The unit of a row that is left out does not matter, except that the predictor decides which rows those are.
    std::vector<bool> is_kept(lines_.back().index + 1);
    for (const Line& line : kept) is_kept[line.index] = true;
    for (std::size_t j = 0; j < wanted.size() && format_.checks_units; ++j) {
      if (j > 0) std::erase_if(entries[j], [&](const Entry& entry) { return !is_kept[entry.line->index]; });
      fail(check_units(entries[j], layout_, wanted[j]));
    }
    fail(check_last_row(kept, layout_));
    fail(wrong_mark);
  }

  std::string text_;
  TableFormat format_;
  std::vector<Line> lines_;
  Layout layout_;
  std::vector<Contents> contents_;
};

}  // namespace readers
