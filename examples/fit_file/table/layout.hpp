#pragma once

// What can be told about a table before its numbers are read: the separator, the header, and where the rows begin.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "fit_file/table/entries.hpp"
#include "fit_file/table/thousands.hpp"

namespace readers {

/// A column's name, and the votes of a sample of rows on whether it is numeric.
struct Column {
  std::string name;
  std::size_t numbers = 0;  ///< the votes of the rows in which its cell looks like a number
  std::size_t words = 0;    ///< the votes of the rows in which its cell is other text

  [[nodiscard]] bool is_numeric() const { return numbers > 0 && numbers >= words; }

  /// The name without a unit that follows it in brackets.
  [[nodiscard]] std::string_view bare_name() const {
    return trimmed(std::string_view(name).substr(0, name.find_first_of("([", 1)));
  }
};

/// The structure of a table, inferred from its lines.
class Layout {
 public:
  Layout() = default;

  /// A separator of '\0' is found from the lines. There are no columns if no line holds a number.
  Layout(const std::vector<Line>& lines, char its_separator) : separator(its_separator) {
    if (separator == '\0') choose_separator(lines);
    survey_columns(lines);
    if (columns.empty()) return;
    has_row_names_ = lines.back().text.starts_with('"') && !lines.back().text.ends_with('"');
    find_rows(lines);
  }

  char separator = '\0';
  std::vector<Column> columns;
  std::size_t usual_width = 0;  ///< the number of cells that most rows have
  std::size_t least_width = 0;  ///< the fewest cells that a row may have, which reach the last numeric column
  std::size_t titles = 0;       ///< the number of lines above the header
  std::size_t first_row = 0;    ///< its index among the lines; any header lies between the titles and it

  /// What messages call a column, such as "column 2 (signal)".
  [[nodiscard]] std::string describe(std::size_t column) const {
    const std::string& name = columns[column].name;
    return "column " + std::to_string(column + 1) + (name.empty() ? "" : " (" + printable(name, 40) + ')');
  }

  /// Names the columns from this line. It returns false, and changes nothing, if the line cannot be their header.
  bool take_names(std::string_view line) {
    if (kind_of(line) != Kind::header) return false;
    const Cells names = names_in(line);
    columns.resize(names.size());
    for (std::size_t k = 0; k < names.size(); ++k) columns[k].name = names[k];
    return true;
  }

 private:
  /// What a line looks like. A damaged row is meant as data but cannot be read, and so is refused rather than skipped.
  enum class Kind { title, header, damaged_row, row };

  static bool is_unit(std::string_view cell) { return cell.starts_with('(') || cell.starts_with('['); }
  static bool is_word(std::string_view cell) { return !looks_numeric(cell) && !is_missing(cell) && !is_failure(cell); }

  /// The weight of a line in the votes on the separator and the columns. It is highest if the line is all numbers, so
  /// that a few rows outvote many lines of prose.
  /// With `allows_groups`, 1 002 counts as one number, so that its blank is not taken for the separator.
  static std::size_t vote(const Cells& cells, bool allows_groups = true) {
    std::size_t numbers = 0, filled = 0;
    for (const std::string_view cell : cells) {
      numbers += number_in(cell) || (allows_groups && grouped_number_in(cell)) ? 1 : 0;
      filled += cell.empty() ? 0 : 1;
    }
    // A row such as "1 s,801 mV" must outvote the one bare number that splitting it at its blanks would give.
    constexpr std::size_t amounts_alone = 2, numbers_among_words = 8, numbers_alone = 64;
    if (numbers == 0 && cells.size() > 1 && std::all_of(cells.begin(), cells.end(), looks_numeric))
      return amounts_alone;
    if (numbers < 2) return numbers;
    return numbers < filled ? numbers_among_words : numbers_alone;
  }

  /// Visits the cells of about a thousand lines, spread over the table from its end.
  template <class Visit>
  static void sample(const std::vector<Line>& lines, char separator, Visit visit) {
    constexpr std::size_t most_lines = 1000;  // enough to outvote any titles, and quick for a file of any size
    Cells cells;
    for (std::size_t k = 0; k < lines.size(); k += lines.size() / most_lines + 1) {
      split_cells(lines[lines.size() - 1 - k].text, separator, cells);
      visit(cells);
    }
  }

  /// Whether a line shows that its comma is a separator, as x,y and 1,801 and 3,1 002 do. The line 3,1 102 does not,
  /// since it may be the numbers 3,1 and 102, or 3 and 1 102.
  static bool shows_comma_separates(const Line& line) {
    const std::string_view text = trimmed(line.text);
    const std::size_t comma = text.find(','), blank = text.find_last_of(blanks);
    if (comma == nowhere) return false;
    if (blank == nowhere || !looks_numeric(text.substr(comma + 1))) return true;
    return text[blank + 1] == '0' && count_digits(text.substr(blank + 1)) == digits_per_group;
  }

  /// Chooses the separator with which most lines look like rows.
  void choose_separator(const std::vector<Line>& lines) {
    std::size_t most = 0;
    for (const char candidate : {'\t', ';', ',', ' '}) {
      std::size_t votes = 1;
      const bool allows_groups = candidate != ',' || std::any_of(lines.begin(), lines.end(), shows_comma_separates);
      sample(lines, candidate, [&](const Cells& cells) { votes += cells.size() > 1 ? vote(cells, allows_groups) : 0; });
      if (votes > most) separator = candidate;
      most = std::max(most, votes);
    }
  }

  /// Finds the usual number of cells in a row, and which columns are numeric.
  void survey_columns(const std::vector<Line>& lines) {
    std::map<std::size_t, std::size_t> votes;
    sample(lines, separator, [&](const Cells& cells) { votes[cells.size()] += vote(cells); });
    std::size_t most = 0;
    for (const auto& [width, count] : votes) {
      if (count > most) usual_width = width;
      most = std::max(most, count);
    }
    columns.resize(usual_width);
    sample(lines, separator, [&](const Cells& cells) {
      if (cells.size() != usual_width) return;
      const std::size_t weight = vote(cells);
      for (std::size_t k = 0; k < usual_width; ++k) {
        columns[k].numbers += looks_numeric(cells[k]) ? weight : 0;
        columns[k].words += is_word(cells[k]) ? weight : 0;
      }
    });
    for (std::size_t k = 0; k < usual_width; ++k) least_width = columns[k].is_numeric() ? k + 1 : least_width;
  }

  /// Splits a line as a header. Between blanks, a unit in brackets belongs to the name before it. R's write.table
  /// starts each row with its name in quotes and leaves that column out of the header, so an empty name is put in.
  [[nodiscard]] Cells names_in(std::string_view line) const {
    Cells cells, names;
    split_cells(line, separator, cells);
    for (const std::string_view cell : cells) {
      if (separator != ' ' || names.empty() || is_unit(names.back()) || !is_unit(cell)) names.push_back(cell);
      else names.back() = {names.back().data(), cell.data() + cell.size()};
    }
    const bool omits_row_names = has_row_names_ && names.size() > 1 && names.size() + 1 == usual_width &&
                                 line.starts_with('"') && line.ends_with('"');
    if (omits_row_names) names.insert(names.begin(), "");
    return names;
  }

  /// Classifies a line by what it has in the numeric columns.
  [[nodiscard]] Kind kind_of(std::string_view line) const {
    const Cells cells = names_in(line);
    std::size_t numbers = 0, words = 0, others = 0, filled = 0, numeric_anywhere = 0;
    bool has_marker = false;  // such as NaN or #DIV/0!, which no header holds
    for (std::size_t k = 0; k < cells.size(); ++k) {
      filled += cells[k].empty() ? 0 : 1;
      numeric_anywhere += looks_numeric(cells[k]) ? 1 : 0;
      if (k >= usual_width || !columns[k].is_numeric() || cells[k].empty()) continue;
      ++(number_in(cells[k]) ? numbers : is_word(cells[k]) ? words : others);
      has_marker = has_marker || !(is_word(cells[k]) || looks_numeric(cells[k]));
    }
    if (numbers > 1 && words == 0 && cells.size() == usual_width) return Kind::row;
    const bool has_shape = separator == ' ' ? cells.size() == usual_width : filled > 1;
    if (has_shape && numbers == 0 && words > 0 && !has_marker) return Kind::header;
    const bool has_data_in_place = numbers + others > 0 && (filled <= usual_width || words == 0);
    const bool is_mostly_numeric = 2 * numeric_anywhere > filled;
    const bool starts_numeric = filled > 0 && looks_numeric(cells[0]);
    return has_data_in_place || is_mostly_numeric || starts_numeric ? Kind::damaged_row : Kind::title;
  }

  static bool names_axes(const Cells& names) {
    return std::count_if(names.begin(), names.end(), [](std::string_view name) { return is_one_of(name, "x y"); }) == 2;
  }

  /// Whether the line of words at `place` may be a damaged row, so that the line above it is the header and no title.
  [[nodiscard]] bool may_be_row(const std::vector<Line>& lines, std::size_t place) const {
    const Line &line = lines[place], &header = lines[place - 1];
    const Cells names = names_in(header.text), cells = names_in(line.text);
    if (names_axes(cells)) return false;
    if (names_axes(names) || std::any_of(cells.begin(), cells.end(), looks_numeric)) return true;
    if (kind_of(line.text) == Kind::title) return cells.size() < usual_width;
    // A title reads like prose, stands apart, or is one of several.
    const bool is_prose = separator == ' ' || std::any_of(names.begin(), names.end(), [&](std::string_view name) {
                            return name.empty() || name.substr(0, name.find_first_of("([") - 1).find(' ') != nowhere ||
                                   name.ends_with(':');
                          });
    const bool is_spaced = header.text.find(", ") != nowhere && line.text.find(", ") == nowhere;
    return !is_prose && !is_spaced && names.size() == cells.size() && header.index + 1 == line.index &&
           (place < 2 || kind_of(lines[place - 2].text) == Kind::title);
  }

  /// Finds the first row and the header. It starts at the first sound row, and goes up over any damaged ones until it
  /// meets a header, a line of units or a title.
  void find_rows(const std::vector<Line>& lines) {
    const auto above = [&](std::size_t count) { return lines[first_row - count].text; };
    while (first_row < lines.size() && kind_of(lines[first_row].text) != Kind::row) ++first_row;
    if (first_row == lines.size()) {
      first_row = 0;
      while (first_row + 1 < lines.size() && kind_of(lines[first_row].text) < Kind::damaged_row) ++first_row;
    }
    Cells units;
    for (; first_row > 0; --first_row) {
      if (kind_of(above(1)) == Kind::damaged_row) continue;
      if (first_row < 2 || kind_of(above(2)) != Kind::header) break;
      units = names_in(above(1));
      if (std::all_of(units.begin(), units.end(), [](std::string_view cell) { return cell.empty() || is_unit(cell); }))
        break;
      units.clear();
      if (!may_be_row(lines, first_row - 1)) break;
    }
    const std::size_t height = units.empty() ? 1 : 2;
    titles = first_row > 0 && take_names(above(height)) ? first_row - height : first_row;
    for (std::size_t k = 0; k < std::min(units.size(), columns.size()); ++k) {
      if (!units[k].empty()) (columns[k].name += ' ') += units[k];
    }
  }

  bool has_row_names_ = false;
};

}  // namespace readers
