#pragma once

// Tables of numbers as people and programs save them. docs/fit-file.md has the rules.

#include <algorithm>
#include <istream>
#include <limits>
#include <string>
#include <vector>

#include "readers/layout.hpp"

namespace readers {

/// What the user may say about a file. A separator or a decimal mark of '\0' is found from the file.
struct TableFormat {
  char separator = '\0';
  char decimal_mark = '\0';
  std::size_t first_line = 1;
  std::size_t last_line = nowhere;
  bool skips_missing = false;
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
  std::size_t outside = 0;  ///< and those whose first column is out of range
};

/// Every line from the first row on is read or refused. The first failure is kept in `error`.
class Table {
 public:
  explicit Table(std::istream& stream, TableFormat format = {}) : text_(read_text(stream)), format_(format) {
    std::vector<Line> comments;
    std::size_t count = 0;
    for (std::string_view rest = text_; !rest.empty() && count < format.last_line && error.empty();) {
      const std::size_t index = count;
      const Line line{index + 1 < format.first_line ? (++count, take_line(rest), "") : take_record(rest, count), index};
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
    else if (layout_.columns.empty()) fail(lines_.back(), "there is no row of numbers");
    else if (layout_.titles == layout_.first_row) take_names_from(comments);
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  std::string error;
  std::string remedy;  ///< the options of fit_file that would get past the error, if any would

  [[nodiscard]] const std::vector<Column>& columns() const { return layout_.columns; }
  [[nodiscard]] const Line& first_row() const { return lines_[layout_.first_row]; }
  [[nodiscard]] std::vector<Line> titles() const { return {lines_.data(), lines_.data() + layout_.titles}; }

  /// As in "column 2 (signal)".
  [[nodiscard]] std::string describe(std::size_t column) const {
    const std::string& name = columns()[column].name;
    return "column " + std::to_string(column + 1) + (name.empty() ? "" : " (" + printable(name, 40) + ')');
  }

  void fail(const Line& line, const std::string& message, const char* its_remedy = "") {
    if (!error.empty()) return;
    error = at_line(line.index, message + ": " + in_quotes(line.text));
    remedy = its_remedy;
  }

  /// The numbers in these columns, for the rows in which the first of them is within the range.
  Rows read(const std::vector<std::size_t>& wanted, Range range = {}) {
    Rows rows{std::vector<std::vector<double>>(wanted.size()), {}};
    Cells cells;
    std::vector<double> values;
    for (std::size_t k = layout_.first_row; k < lines_.size() && error.empty(); ++k) {
      split_cells(lines_[k].text, layout_.separator, cells);
      check_width(lines_[k], cells);
      values.clear();
      for (const std::size_t column : wanted) {
        const auto value = read_cell(lines_[k], column, column < cells.size() ? cells[column] : "");
        if (value) values.push_back(*value);
      }
      if (values.size() < wanted.size()) {
        ++rows.missing;
      } else if (values[0] < range.low || values[0] > range.high) {
        ++rows.outside;
      } else {
        for (std::size_t j = 0; j < values.size(); ++j) rows.columns[j].push_back(values[j]);
        rows.lines.push_back(lines_[k]);
      }
    }
    if (doubtful_line_ != nullptr) {
      fail(*doubtful_line_, "the mark in " + in_quotes(doubtful_cell_) + " may be for decimals or for thousands",
           "If it is for decimals, give --decimal comma or --decimal point. If not, save the file without it.");
    }
    if (rows.lines.empty() && error.empty()) {
      error = rows.outside > 0 ? "no point lies in the range" : "every row has a missing value";
    }
    return rows;
  }

 private:
  static constexpr const char* other_lines = "If the line is no part of the table, start it with # or give --lines.";

  /// Bare separators, or a rule such as -----.
  static bool is_empty(std::string_view line) {
    const bool is_rule = line.find_first_not_of("-=+ \t") == nowhere && trimmed(line).find_first_of(blanks) > 2;
    return is_rule || line.find_first_not_of(",;\" \t") == nowhere;
  }

  /// Many programs write the header as the last comment above the rows.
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

  void check_width(const Line& line, const Cells& cells) {
    std::size_t filled = cells.size();
    while (filled > 0 && cells[filled - 1].empty()) --filled;
    // A comma within a number pushes the rest of the row along, perhaps into a column of notes.
    const bool is_shifted = cells.size() > layout_.usual_width && number_in(cells[layout_.least_width]);
    if (filled <= columns().size() && cells.size() >= layout_.least_width && !is_shifted) return;
    const std::size_t expected = std::min(columns().size(), layout_.usual_width);
    fail(line, "expected " + std::to_string(expected) + " cells, but found " + std::to_string(cells.size()),
         other_lines);
  }

  std::optional<double> read_cell(const Line& line, std::size_t column, std::string_view cell) {
    if (const auto number = number_in(cell)) {
      if (number->mark != '\0') check_mark(line, cell, *number);
      return number->value;
    }
    if (!is_missing(cell)) {
      fail(line, describe(column) + " holds " + in_quotes(cell) + ", which is not a plain finite number",
           looks_numeric(cell) ? "Write numbers without units or marks for thousands, or choose other columns."
                               : other_lines);
    } else if (!format_.skips_missing) {
      fail(line, describe(column) + " has no value", "To leave out such rows, give --skip-missing.");
    }
    return std::nullopt;
  }

  /// All numbers share one decimal mark. A comma, or a point between semicolons, is in doubt until some number shows
  /// that it is not for thousands.
  void check_mark(const Line& line, std::string_view cell, const Number& number) {
    const bool is_first = format_.decimal_mark == '\0';
    if (is_first) format_.decimal_mark = number.mark;
    if (number.mark != format_.decimal_mark) {
      const bool blames_earlier = doubtful_line_ != nullptr && !number.may_be_grouped;
      fail(blames_earlier ? *doubtful_line_ : line,
           in_quotes(blames_earlier ? doubtful_cell_ : cell) + " does not have the table's decimal mark",
           "Save the file with one decimal mark, and with no marks for thousands.");
    } else if (!number.may_be_grouped) {
      doubtful_line_ = nullptr;
    } else if (is_first && (number.mark == ',' || layout_.separator == ';')) {
      doubtful_line_ = &line;
      doubtful_cell_ = cell;
    }
  }

  std::string text_;
  TableFormat format_;
  std::vector<Line> lines_;
  Layout layout_;
  const Line* doubtful_line_ = nullptr;
  std::string_view doubtful_cell_;
};

}  // namespace readers
