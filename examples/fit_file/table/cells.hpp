#pragma once

// The pieces of a table in plain text: its lines, the cells of a line, and the number in a cell.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fit_file/table/decimal.hpp"
#include "fit_file/table/lines.hpp"

namespace readers {

using Cells = std::vector<std::string_view>;

inline constexpr std::string_view blanks = " \t";
inline constexpr std::string_view digits = "0123456789";
inline constexpr std::string_view typeset_minus = "\xE2\x88\x92";
inline constexpr std::size_t nowhere = std::string_view::npos;
inline constexpr std::size_t digits_per_group = 3;  ///< between two marks for thousands

inline bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return result;
}

/// Whether `word` is among the words of a list such as "one two three", in any letter case.
inline bool is_one_of(std::string_view word, std::string_view list) {
  const bool is_word = !word.empty() && word.size() <= list.size() && word.find(' ') == nowhere;
  return is_word && (' ' + std::string(list) + ' ').find(' ' + lower_case(word) + ' ') != nowhere;
}

/// Whether any word of a name such as "Start date" or "price_unit" is in such a list.
inline bool has_word_of(std::string_view name, std::string_view list) {
  constexpr std::string_view dividers = " _-./([])";
  for (std::size_t start = name.find_first_not_of(dividers); start != nowhere;) {
    const std::size_t end = name.find_first_of(dividers, start);
    if (is_one_of(name.substr(start, end - start), list)) return true;
    start = name.find_first_not_of(dividers, end);
  }
  return false;
}

/// A word without the brackets and stops around it, as in "(mV)" or "Jan.".
inline std::string_view without_punctuation(std::string_view word, std::string_view punctuation = ".,;:()[]") {
  word.remove_prefix(std::min(word.find_first_not_of(punctuation), word.size()));
  return word.substr(0, word.find_last_not_of(punctuation) + 1);
}

inline std::string_view without_sign(std::string_view cell) {
  if (cell.starts_with(typeset_minus)) return cell.substr(typeset_minus.size());
  return cell.substr(cell.starts_with('-') || cell.starts_with('+') ? 1 : 0);
}

/// Whether a cell starts as a number or a limit such as <0.5 does. A name such as 1/T does not.
inline bool looks_numeric(std::string_view cell) {
  if (cell.starts_with('<') || cell.starts_with('>') || cell.starts_with('~')) cell.remove_prefix(1);
  cell = without_sign(cell);
  if (cell.starts_with("1/") && cell.size() > 2 && !is_digit(cell[2])) return false;
  if (cell.starts_with('.')) cell.remove_prefix(1);
  return !cell.empty() && is_digit(cell[0]);
}

/// Whether a cell is one of the ways in which people and programs write that there is no value.
inline bool is_missing(std::string_view cell) {
  return cell.empty() || is_one_of(cell, "nan -nan na n/a #n/a #nv null none - -- ?");
}

/// Whether a cell is what a failed calculation leaves in place of a number, such as inf or #DIV/0!.
inline bool is_failure(std::string_view cell) {
  if (!cell.starts_with('#')) return is_one_of(without_sign(cell), "inf infinity");
  return cell.size() > 2 && cell.find_first_of(blanks) == nowhere && (cell.back() == '!' || cell.back() == '?');
}

/// A parsed number, with what the checks of its decimal mark need to know.
struct Number {
  double value = 0;
  char mark = '\0';             ///< the point or comma in it, if it has one
  bool may_be_grouped = false;  ///< as in 1,234, where the mark might also set off the thousands
};

/// The finite number that fills a cell. Its decimal mark is a point or a comma, and its exponent follows E or D.
inline std::optional<Number> number_in(std::string_view cell) {
  const std::string_view size = without_sign(cell);
  char plain[512];
  if (!looks_numeric(cell) || size.size() > sizeof plain) return std::nullopt;
  Number number;
  for (std::size_t k = 0; k < size.size(); ++k) {
    plain[k] = size[k] == ',' ? '.' : size[k] == 'D' || size[k] == 'd' ? 'e' : size[k];
    if (plain[k] != '.') continue;
    if (size[k] == ',' && (k + 1 == size.size() || !is_digit(size[k + 1]))) return std::nullopt;
    number.mark = size[k];
    number.may_be_grouped = k >= 1 && k <= digits_per_group && size[0] != '0' &&
                            size.size() == k + 1 + digits_per_group && size.find_first_not_of(digits, k + 1) == nowhere;
  }
  const std::optional<double> value = parse_decimal({plain, size.size()});
  if (!value) return std::nullopt;
  number.value = size.size() < cell.size() && cell[0] != '+' ? -*value : *value;
  return number;
}

/// Takes a cell in double quotes off a line. Quotes that do not enclose a whole cell are ordinary characters.
inline std::optional<std::string_view> take_quoted(std::string_view& line, char separator) {
  if (!line.starts_with('"')) return std::nullopt;
  std::size_t close = line.find('"', 1);
  while (close != nowhere && line.substr(close).starts_with("\"\"")) close = line.find('"', close + 2);
  if (close == nowhere) return std::nullopt;
  std::size_t end = close + 1;
  while (separator != ' ' && end < line.size() && line[end] != separator && is_blank(line[end])) ++end;
  if (end < line.size() && line[end] != separator && !is_blank(line[end])) return std::nullopt;
  const std::string_view cell = line.substr(1, close - 1);
  line.remove_prefix(end);
  return trimmed(cell);
}

/// Splits a line at a separator, where ' ' stands for any run of blanks. A blank and # after a number start a comment.
inline void split_cells(std::string_view line, char separator, Cells& cells) {
  const auto separates = [&](char letter) { return separator == ' ' ? is_blank(letter) : letter == separator; };
  for (cells.clear();; line.remove_prefix(1)) {
    while (!line.empty() && is_blank(line[0]) && (separator == ' ' || line[0] != separator)) line.remove_prefix(1);
    if (separator == ' ' && line.empty()) return;
    const bool is_comment = line.starts_with("# ") || (separator == ' ' && line.starts_with('#'));
    if (is_comment && !cells.empty() && looks_numeric(cells.back())) return;
    if (const auto cell = take_quoted(line, separator)) {
      cells.push_back(*cell);
    } else {
      std::size_t end = 0;
      while (end < line.size() && !separates(line[end])) ++end;
      const std::string_view text = cells.emplace_back(trimmed(line.substr(0, end)));
      const std::size_t hash = text.find('#');
      if (hash != nowhere && looks_numeric(text) && is_blank(text[hash - 1])) {
        cells.back() = trimmed(text.substr(0, hash));
        return;
      }
      line.remove_prefix(end);
    }
    if (line.empty()) return;
  }
}

/// What follows the #, % or // of a comment line. A row whose first cell is #N/A, #REF! or ##### is not one.
inline std::optional<std::string_view> comment_in(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('#') && !line.starts_with('%') && !line.starts_with("//")) return std::nullopt;
  const std::string_view first = line.substr(0, line.find_first_of(",; \t"));
  const std::string_view rest = trimmed(line.substr(std::min(first.size() + 1, line.size())));
  const bool overflows =
      first.size() > 2 && first.find_first_not_of('#') == nowhere && !rest.empty() && line[first.size()] != ' ';
  if (is_missing(first) || ((is_failure(first) || overflows) && rest.find_first_of(digits) != nowhere)) return {};
  return line.substr(std::min(line.find_first_not_of(line[0]), line.size()));
}

/// Takes a line off a text, together with the next ones if a quoted cell runs on into them. Only text without digits is
/// joined in this way, so that a stray quote cannot swallow a row of numbers. `count` rises by the number of lines.
inline std::string_view take_record(std::string_view& text, std::size_t& count) {
  const auto is_open = [](std::string_view line) { return std::count(line.begin(), line.end(), '"') % 2 == 1; };
  std::string_view record = take_line(text);
  ++count;
  if (record.find('"') == nowhere || comment_in(record)) return record;
  for (bool open = is_open(record); open;) {
    const std::size_t close = text.find_first_of("\"0123456789");
    if (close == nowhere || text[close] != '"' || text.substr(close + 1).find_first_of(",;\t\r\n") != 0) break;
    for (const char* quote = text.data() + close; text.data() <= quote; ++count) {
      const std::string_view line = take_line(text);
      record = {record.data(), line.data() + line.size()};
      open = open != is_open(line);
    }
  }
  return record;
}

}  // namespace readers
