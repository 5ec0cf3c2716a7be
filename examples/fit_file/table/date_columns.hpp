#pragma once

// Whether a column of numbers is really one of dates or times of day. One cell cannot tell, since 31.01 is both.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "fit_file/table/dates.hpp"
#include "fit_file/table/entries.hpp"

namespace readers {

namespace internal {

/// How likely it is that a column of true numbers has the shape of a pattern in every row. The likelier it is,
/// the more evidence is needed for dates.
enum class Chance { none, slight, fair, high };

struct DatePattern {
  std::string_view fields;  ///< see `time_in`
  Chance chance = Chance::fair;
  bool shows_order = false;  ///< whether rows that are in order only as times are enough evidence
};

inline constexpr DatePattern date_patterns[] = {
    {"YYYYMMDD", Chance::none},
    {"YYYYMMDDhh", Chance::none},
    {"YYYYMMDDhhmm", Chance::none},
    {"YYYYMMDDhhmmss", Chance::none},
    {"YYYYMMDD.hhmm", Chance::none},
    {"YYYYMMDD.hhmmss", Chance::none},
    {"DMMYYYY", Chance::none},
    {"MDDYYYY", Chance::none},
    {"YYYYMM", Chance::none},
    {"YYYY.MM", Chance::none},
    {"YYYY.MMDD", Chance::slight},
    {"M.YYYY", Chance::fair, true},
    {"MYYYY", Chance::fair, true},
    {"YYMMDD", Chance::slight},
    {"DMMYY", Chance::fair, true},
    {"MDDYY", Chance::fair, true},
    {"D.MM", Chance::fair, true},
    {"D.M"},
    {"M.DD"},
    {"MDD", Chance::high},
    {"DMM", Chance::high},
    {"YYYY.M"},
    {"YY.MM"},
    {"M.YY"},
    {"YYMM"},
    {"hh.mm"},
    {"h.mm", Chance::high},
    {"hhmm"},
    {"hmm", Chance::high},
    {"hmmss"},
};

/// The length of the year or the day after which a pattern starts again, in its smallest unit, or else infinity.
inline double period_of(std::string_view fields, int default_year) {
  if (fields.find('Y') != nowhere) return HUGE_VAL;
  if (fields.find('M') != nowhere) return std::chrono::year(default_year).is_leap() ? 366 : 365;
  return fields.ends_with('s') ? 24 * 60 * 60 : 24 * 60;
}

/// The differences between successive values, leaving out repeats. One across the end of a period goes the short way.
inline std::vector<double> steps_of(const std::vector<double>& values, double period = HUGE_VAL) {
  std::vector<double> steps;
  for (std::size_t k = 1; k < values.size(); ++k) {
    if (values[k] != values[k - 1]) steps.push_back(std::remainder(values[k] - values[k - 1], period));
  }
  return steps;
}

inline bool are_equal_steps(double a, double b) {
  // This is far above rounding, and far below the last digit of any pattern that is judged by its steps.
  constexpr double tolerance = 1e-7;
  return std::abs(a - b) < tolerance;
}

/// The number of steps that equal the step before them.
inline std::size_t count_even(const std::vector<double>& steps) {
  std::size_t count = 0;
  for (std::size_t k = 1; k < steps.size(); ++k) count += are_equal_steps(steps[k], steps[k - 1]) ? 1 : 0;
  return count;
}

/// Whether all steps go the same way, and together less than once round the period.
inline bool is_one_way(const std::vector<double>& steps, double period = HUGE_VAL) {
  double length = 0;
  for (const double step : steps) {
    if (step * steps[0] < 0) return false;
    length += std::abs(step);
  }
  return length < period;
}

/// Whether the steps from row to row make more sense between these times than between the numbers as they stand.
inline bool steps_favour_times(const Entries& column, const std::vector<double>& times, DatePattern pattern,
                               double period) {
  std::vector<double> numbers;
  for (const Entry& entry : column) numbers.push_back(entry.number.value);
  const std::vector<double> as_numbers = steps_of(numbers), as_times = steps_of(times, period);
  // Where the steps are the same, so is the fit, as for 29.01, 30.01, 31.01.
  if (std::equal(as_numbers.begin(), as_numbers.end(), as_times.begin(), as_times.end(), are_equal_steps)) return false;
  if (pattern.shows_order && is_one_way(as_times, period) && !is_one_way(as_numbers)) return true;

  const std::size_t even_times = count_even(as_times), even_numbers = count_even(as_numbers);
  // Two equal steps are a common coincidence, so it takes three, and at least half of all the steps.
  const bool is_mostly_even = even_times >= 2 && 2 * even_times + 1 >= as_times.size();
  // A new month or hour spoils two pairs of steps between numbers, but only one at either end of the column. That is
  // too little for the commonest shapes, where 0.30, 0.40, 0.50, 1.00 is a series that stops with a longer step.
  const std::size_t least_gain = pattern.chance == Chance::high ? 2 : 1;
  if (is_mostly_even && even_times >= even_numbers + least_gain) return true;
  // A zero in front, as in 01.02 or 0930, is how dates are written and seldom how numbers are.
  const bool is_padded = std::any_of(column.begin(), column.end(), [](const Entry& entry) {
    return entry.text.starts_with('0') && count_digits(entry.text) > 1;
  });
  return (is_padded || pattern.chance == Chance::slight) && even_times >= even_numbers;
}

}  // namespace internal

/// Whether the name of a column says that it holds dates or times of day. "Time" and "day" do not, since they as often
/// name the time that has elapsed.
inline bool names_dates(std::string_view name) {
  return has_word_of(name, "date dates datum fecha datetime yyyymmdd yyyymm yymmdd clock uhrzeit hhmm hhmmss");
}

/// Whether every cell of a column fits one pattern of date or time, and something more speaks for that reading: the
/// name of the column, or, in a predictor, the pattern itself or the steps from row to row.
inline bool holds_dates(const Entries& column, std::string_view name, bool is_predictor) {
  using namespace internal;
  const bool is_named = names_dates(name);
  if (column.empty() || (!is_named && !is_predictor)) return false;
  constexpr int common_year = 2001, leap_year = 2000;
  for (const DatePattern& pattern : date_patterns) {
    for (const int year : {common_year, leap_year}) {
      std::vector<double> times;
      for (const Entry& entry : column) {
        const auto time = time_in(entry.text, pattern.fields, year);
        if (!time) break;
        times.push_back(static_cast<double>(*time));
      }
      if (times.size() < column.size()) continue;
      if (is_named || pattern.chance == Chance::none) return true;
      if (steps_favour_times(column, times, pattern, period_of(pattern.fields, year))) return true;
    }
  }
  return false;
}

/// Whether a number could be the day, the hour or the year of a date whose month, or AM or PM, is in the next cell.
inline bool may_be_part_of_date(const Entry& entry) {
  const double value = entry.number.value;
  return value == std::floor(value) && ((value >= 1 && value <= 31) || is_recent_year(value));
}

/// The first row in which a column of months, or of AM and PM, changes. It is `nowhere` for any other column.
inline std::size_t find_month_change(const Cells& column) {
  const std::string_view first = column.empty() ? "" : without_punctuation(column[0]);
  std::size_t change = nowhere;
  for (std::size_t row = 0; row < column.size(); ++row) {
    const std::string_view word = without_punctuation(column[row]);
    if (!is_month(word) && !is_one_of(word, "am pm")) return nowhere;
    if (change == nowhere && word != first) change = row;
  }
  return change;
}

}  // namespace readers
