#pragma once

// Which columns of a table are x, y and sigma.

#include <algorithm>
#include <string>
#include <vector>

#include "readers/table.hpp"

namespace readers {

/// A column that a program needs.
struct Role {
  std::string label;         ///< what messages call it
  std::string usual_names;   ///< it takes the column that has one of these names, if the user chooses none
  std::string choice{};      ///< the user's: a name, or a number from 1
  bool is_optional = false;  ///< so it takes a column only by choice or by name
};

/// Gives each role a column: that chosen, else that with a usual name, else the next one left that is not of words.
class ColumnChoice {
 public:
  ColumnChoice(Table& table, const std::vector<Role>& roles) : found(roles.size(), nowhere), table_(table) {
    for (std::size_t k = 0; k < roles.size() && table.error.empty(); ++k) {
      if (!roles[k].choice.empty()) take_chosen(roles[k].choice, k);
    }
    for (std::size_t k = 0; k < roles.size() && table.error.empty(); ++k) {
      if (found[k] == nowhere) take_usual(roles[k], k);
    }
    if (table.error.empty()) take_in_order(roles);
    std::erase(found, nowhere);
  }

  std::vector<std::size_t> found;   ///< for each role, less the optional ones that have none
  std::vector<std::size_t> unused;  ///< the other columns that might have been meant

 private:
  static constexpr const char* choose = "Choose columns with --x, --y and --sigma, by name or by number.";

  [[nodiscard]] bool is_taken(std::size_t column) const { return std::count(found.begin(), found.end(), column) > 0; }

  template <class Predicate>
  [[nodiscard]] std::vector<std::size_t> columns_where(Predicate holds) const {
    std::vector<std::size_t> result;
    for (std::size_t k = 0; k < table_.columns().size(); ++k) {
      if (holds(k)) result.push_back(k);
    }
    return result;
  }

  void refuse(const std::string& message) {
    table_.error = message + ". There is ";
    const std::size_t count = table_.columns().size(), shown = std::min<std::size_t>(count, 20);
    for (std::size_t k = 0; k < shown; ++k) table_.error += (k > 0 ? ", " : "") + table_.describe(k);
    if (shown < count) table_.error += " and " + std::to_string(count - shown) + " more";
    table_.remedy = choose;
  }

  void take_chosen(const std::string& choice, std::size_t role) {
    const std::string wanted = lower_case(trimmed(choice));
    const auto& columns = table_.columns();
    auto matches = columns_where([&](std::size_t k) { return std::to_string(k + 1) == wanted; });
    if (matches.empty()) matches = columns_where([&](std::size_t k) { return columns[k].name == choice; });
    if (matches.empty()) matches = columns_where([&](std::size_t k) { return lower_case(columns[k].name) == wanted; });
    if (matches.empty())
      matches = columns_where([&](std::size_t k) { return lower_case(columns[k].bare_name()) == wanted; });
    if (matches.empty()) refuse("no column is " + in_quotes(choice));
    else if (matches.size() > 1) refuse("several columns are " + in_quotes(choice));
    else if (is_taken(matches[0])) refuse(table_.describe(matches[0]) + " is chosen twice");
    else found[role] = matches[0];
  }

  void take_usual(const Role& role, std::size_t place) {
    const auto matches = columns_where([&](std::size_t k) {
      const Column& column = table_.columns()[k];
      return is_one_of(column.bare_name(), role.usual_names) && !is_taken(k) &&
             (!role.is_optional || column.numbers > 0);
    });
    if (matches.size() > 1) refuse("several columns might be " + role.label);
    else if (matches.size() == 1) found[place] = matches[0];
  }

  /// Beside named columns, one with no name is a row counter. Where none has a name, none may be left over.
  void take_in_order(const std::vector<Role>& roles) {
    const auto& columns = table_.columns();
    const bool has_names =
        std::any_of(columns.begin(), columns.end(), [](const Column& column) { return !column.name.empty(); });
    unused = columns_where([&](std::size_t k) {
      const bool may_hold_numbers = has_names ? columns[k].numbers >= columns[k].words : columns[k].is_numeric();
      return !is_taken(k) && may_hold_numbers && columns[k].name.empty() != has_names;
    });
    bool has_guessed = false;
    for (std::size_t k = 0; k < roles.size(); ++k) {
      if (found[k] != nowhere || roles[k].is_optional) continue;
      if (unused.empty()) return table_.fail(table_.first_row(), "there is no column of numbers for " + roles[k].label);
      auto next = k > 0 ? std::upper_bound(unused.begin(), unused.end(), found[k - 1]) : unused.begin();
      if (next == unused.end()) next = unused.begin();
      found[k] = *next;
      unused.erase(next);
      has_guessed = true;
    }
    if (has_guessed && !has_names && !unused.empty()) {
      table_.fail(table_.first_row(), "there are more columns than are needed, and no header tells them apart", choose);
    }
  }

  Table& table_;
};

}  // namespace readers
