#pragma once

// Whether the points and commas in a table's numbers are surely decimal marks, and not marks for thousands.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "fit_file/table/entries.hpp"
#include "fit_file/table/thousands.hpp"

namespace readers {

namespace internal {

/// A whole number that is this many times the marked number in the next row, as in 899, 1.002, is out of scale with
/// it. Decimals such as 100, 36.788 change by less from row to row, and a mark for thousands makes a factor near 1000.
inline constexpr double suspect_ratio = 10;

/// Whether the mark in a number can only be for decimals, as in 0,5 or 999.5.
inline bool settles_mark(const Entry& entry) { return entry.number.mark != '\0' && !entry.number.may_be_grouped; }

template <class Predicate>
const Entry* first_entry(const std::vector<Entries>& columns, Predicate holds) {
  for (const Entries& column : columns) {
    if (const auto entry = std::find_if(column.begin(), column.end(), holds); entry != column.end()) return &*entry;
  }
  return nullptr;
}

/// Whether a column only rises or only falls, with its marked numbers multiplied by `factor`.
inline bool is_monotonic(const Entries& column, double factor) {
  const auto value = [&](const Entry& entry) { return entry.number.value * (entry.number.mark != '\0' ? factor : 1); };
  const auto is_less = [&](const Entry& a, const Entry& b) { return value(a) < value(b); };
  return std::is_sorted(column.begin(), column.end(), is_less) ||
         std::is_sorted(column.rbegin(), column.rend(), is_less);
}

/// A marked number that fits the whole number next to it better if its mark is for thousands: the whole number is out
/// of scale with it, or only thousands put the column in order. There is none if the column settles its mark.
inline const Entry* likely_thousands(const Entries& column) {
  if (std::any_of(column.begin(), column.end(), settles_mark)) return nullptr;
  const bool only_thousands_are_in_order = is_monotonic(column, 1000) && !is_monotonic(column, 1);
  for (std::size_t k = 1; k < column.size(); ++k) {
    const Entry *whole = &column[k - 1], *marked = &column[k];
    if (whole->number.mark == marked->number.mark) continue;
    if (whole->number.mark != '\0') std::swap(whole, marked);
    const bool is_out_of_scale = std::abs(whole->number.value) >= suspect_ratio * std::abs(marked->number.value);
    if (is_out_of_scale || only_thousands_are_in_order) return marked;
  }
  return nullptr;
}

/// The refusal of a number such as 1,234, whose mark is ambiguous.
inline Fault doubtful_mark(const Entry& entry, bool is_decimal_elsewhere) {
  const std::string name = name_of_mark(entry.number.mark);
  return {entry.line, "the mark in " + in_quotes(entry.text) + " may be for decimals or for thousands",
          "If it is for decimals, give --decimal " + name + ". If it is for thousands, " +
              (is_decimal_elsewhere ? "save the file without it." : "give --thousands " + name + '.')};
}

}  // namespace internal

/// Refuses a table unless the numbers that are used share one decimal mark: the `given_mark`, or else the file's own.
/// In 1,234, and in 1.234 between semicolons, the mark is in doubt until another number settles it. Elsewhere 1.234
/// is how most programs write a decimal, so it is in doubt only where the rest of its column speaks for thousands.
inline std::optional<Fault> check_marks(const std::vector<Entries>& columns, char given_mark, char separator) {
  using namespace internal;
  const Entry* marked = first_entry(columns, [](const Entry& entry) { return entry.number.mark != '\0'; });
  if (marked == nullptr) return std::nullopt;
  const Entry* settling = first_entry(columns, settles_mark);
  const char mark = given_mark != '\0' ? given_mark : (settling != nullptr ? settling : marked)->number.mark;

  const auto has_other_mark = [&](const Entry& entry) {
    return entry.number.mark != '\0' && entry.number.mark != mark;
  };
  if (const Entry* odd = first_entry(columns, has_other_mark)) {
    std::string remedy = "Save the file with one decimal mark.";
    if (odd->number.may_be_grouped) {
      remedy += " If this one is for thousands, give --thousands " + name_of_mark(odd->number.mark) + '.';
    }
    return Fault{odd->line, in_quotes(odd->text) + " does not have the table's decimal mark", remedy};
  }
  if (given_mark != '\0') return std::nullopt;
  if (mark == ',' || separator == ';') {
    return settling != nullptr ? std::nullopt : std::optional(doubtful_mark(*marked, false));
  }
  for (const Entries& column : columns) {
    if (const Entry* entry = likely_thousands(column)) return doubtful_mark(*entry, settling != nullptr);
  }
  return std::nullopt;
}

}  // namespace readers
