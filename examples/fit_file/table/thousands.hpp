#pragma once

// Numbers that are written with marks for thousands, such as 1,002.5 or 1'002.

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "fit_file/table/cells.hpp"

namespace readers {

/// What the options --decimal and --thousands call a mark.
inline std::string name_of_mark(char mark) {
  return mark == '.' ? "point" : mark == ',' ? "comma" : mark == ' ' ? "space" : "apostrophe";
}

/// Takes a mark for thousands off a text, and returns its plain form, or '\0' if the text starts with none.
inline char take_thousands_mark(std::string_view& text) {
  constexpr std::pair<std::string_view, char> spellings[] = {
      {".", '.'},
      {",", ','},
      {"'", '\''},
      {" ", ' '},
      {"\xE2\x80\x99", '\''},  // typeset apostrophe
      {"\xC2\xA0", ' '},       // no-break space
      {"\xE2\x80\x89", ' '},   // thin space
      {"\xE2\x80\xAF", ' '},   // narrow no-break space
  };
  for (const auto& [spelling, mark] : spellings) {
    if (!text.starts_with(spelling)) continue;
    text.remove_prefix(spelling.size());
    return mark;
  }
  return '\0';
}

/// Whether a text could stand before the first mark for thousands.
inline bool is_first_group(std::string_view text) {
  return !text.empty() && text.size() <= digits_per_group && count_digits(text) == text.size() && text[0] != '0';
}

struct GroupedNumber {
  Number number;
  char thousands_mark = '\0';
};

/// The number that fills a cell, if its digits are in groups of three with the same mark between them.
inline std::optional<GroupedNumber> grouped_number_in(std::string_view cell) {
  std::string_view rest = without_sign(cell);
  if (!is_first_group(rest.substr(0, count_digits(rest)))) return std::nullopt;
  rest.remove_prefix(count_digits(rest));
  std::string plain(cell.substr(0, cell.size() - rest.size()));
  char thousands_mark = '\0';
  for (std::string_view group = rest;; rest = group) {
    const char mark = take_thousands_mark(group);
    if (mark == '\0' || count_digits(group) != digits_per_group) break;
    if (thousands_mark != '\0' && mark != thousands_mark) break;
    thousands_mark = mark;
    plain += group.substr(0, digits_per_group);
    group.remove_prefix(digits_per_group);
  }
  const auto number = number_in(plain.append(rest));
  if (thousands_mark == '\0' || !number || number->mark == thousands_mark) return std::nullopt;
  return GroupedNumber{{number->value, number->mark}, thousands_mark};
}

/// Two adjacent cells, with the separator between them, that could be one number which its mark for thousands has cut
/// in two. A pair such as 1,002 is the likeliest, since a number of its own seldom starts with 0. Failing that, it is
/// the last pair if the row `is_too_long`, and otherwise none.
inline std::string_view cut_number_in(const Cells& cells, bool is_too_long) {
  std::string_view result;
  for (std::size_t k = 1; k < cells.size(); ++k) {
    const std::string_view left = cells[k - 1], right = cells[k];
    if (!is_first_group(without_sign(left)) || left.data() + left.size() + 1 != right.data()) continue;
    const std::string_view both(left.data(), left.size() + 1 + right.size());
    if (!grouped_number_in(both)) continue;
    if (right[0] == '0') return both;
    if (is_too_long) result = both;
  }
  return result;
}

}  // namespace readers
