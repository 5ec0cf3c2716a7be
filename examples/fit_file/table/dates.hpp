#pragma once

// Dates and times of day in a single cell: those in words, such as Jan 07, and those that pass for numbers, such as
// 31.01 or 20240131.

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "fit_file/table/cells.hpp"

namespace readers {

/// Whether a word is the name of a month in English, German, French or Spanish, or its first three letters or more.
inline bool is_month(std::string_view word) {
  constexpr std::string_view months =
      " january february march april may june july august september october november december"
      " m\xC3\xA4rz mrz mai juni juli oktober dezember"
      " janvier f\xC3\xA9vrier mars avril juin juillet ao\xC3\xBBt septembre octobre novembre d\xC3\xA9\x63\x65mbre"
      " enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre";
  constexpr std::size_t shortest_abbreviation = 3;
  return word.size() >= shortest_abbreviation && word.find(' ') == nowhere &&
         months.find(' ' + lower_case(word)) != nowhere;
}

/// Whether a cell that is no number is a date or a time of day. It has digits, and either the name of a month, as in
/// Jan 07, or a colon, slash or dash between digits, as in 12:30. A label such as A1-2 has other letters too.
inline bool is_written_date(std::string_view cell) {
  constexpr std::string_view no_letters = "0123456789 .,:/-+'";
  constexpr std::string_view other_date_words =
      "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday st nd rd th of de am pm t "
      "z utc gmt";
  bool has_month = false, has_fields = std::count(cell.begin(), cell.end(), '.') == 2;
  for (std::size_t start = cell.find_first_not_of(no_letters); start != nowhere;) {
    const std::size_t end = cell.find_first_of(no_letters, start);
    const std::string_view word = cell.substr(start, end - start);
    if (is_month(word)) has_month = true;
    else if (!is_one_of(word, other_date_words)) return false;
    start = cell.find_first_not_of(no_letters, end);
  }
  for (std::size_t k = 1; k + 1 < cell.size(); ++k) {
    const bool is_divider = cell[k] == ':' || cell[k] == '/' || cell[k] == '-';
    has_fields = has_fields || (is_divider && is_digit(cell[k - 1]) && is_digit(cell[k + 1]));
  }
  return (has_month || has_fields) && cell.find_first_of(digits) != nowhere;
}

/// Whether four digits are taken for a year. The limit to two centuries leaves out Unix times until the year 2030, and
/// after it all but the few whose other digits happen to be a month, a day and an hour.
inline bool is_recent_year(double year) { return year >= 1900 && year < 2100; }

/// The time that a cell stands for under a pattern such as "D.MM" or "YYYYMMDDhhmm", counted in the pattern's
/// smallest unit. The letters are those of ISO 8601, and a single letter stands for one digit or two. `default_year`
/// is for a pattern without a year. There is no time if the cell has another shape, or no such day or hour exists.
inline std::optional<long long> time_in(std::string_view cell, std::string_view pattern, int default_year) {
  const auto has = [pattern](char letter) { return pattern.find(letter) != nowhere; };
  int year = default_year, month = 1, day = 1, hour = 0, minute = 0, second = 0;
  while (!pattern.empty()) {
    const char letter = pattern[0];
    const std::size_t length = std::min(pattern.find_first_not_of(letter), pattern.size());
    pattern.remove_prefix(length);
    if (letter == '.') {
      if (!cell.starts_with('.')) return std::nullopt;
      cell.remove_prefix(1);
      continue;
    }
    const std::size_t available = count_digits(cell), needed_later = std::min(pattern.find('.'), pattern.size());
    const std::size_t width = length == 1 && available == needed_later + 2 ? 2 : length;
    if (width > available) return std::nullopt;
    const int value = parse_integer(cell.substr(0, width)).value_or(0);
    cell.remove_prefix(width);
    if (letter == 'Y') year = width == 2 ? 2000 + value : value;
    else if (letter == 'M') month = value;
    else if (letter == 'D') day = value;
    else if (letter == 'h') hour = value;
    else if (letter == 'm') minute = value;
    else second = value;
  }
  const auto date = std::chrono::year(year) / month / day;
  if (!cell.empty() || !is_recent_year(year) || !date.ok() || hour >= 24 || minute >= 60 || second >= 60) {
    return std::nullopt;
  }
  if (has('M') && !has('D')) return 12 * year + month;
  long long time = std::chrono::sys_days(date).time_since_epoch().count();
  if (has('h')) time = 24 * time + hour;
  if (has('m')) time = 60 * time + minute;
  return has('s') ? 60 * time + second : time;
}

}  // namespace readers
