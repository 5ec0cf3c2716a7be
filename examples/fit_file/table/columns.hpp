#pragma once

// Which columns of a table are x, y and sigma.

#include <algorithm>
#include <string>
#include <vector>

#include "fit_file/table/table.hpp"

namespace readers {

/// A column that a program needs.
struct Role {
  std::string label;         ///< what messages call it
  std::string usual_names;   ///< the column with one of these names is taken, if the user chooses none
  std::string choice{};      ///< the user's choice: a name, or a number from 1
  bool is_optional = false;  ///< if so, a column is taken only by choice or by name
};

/// Gives each role a column: the one that the user chose, or else one with a usual name, or else the next one that does
/// not hold labels. If that fails, it sets the error of the table.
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
    for (std::size_t k = 0; k < roles.size() && table.error.empty(); ++k) check_not_empty(roles[k], found[k]);
    std::erase(found, nowhere);
  }

  std::vector<std::size_t> found;   ///< the column of each role, leaving out optional roles that have none
  std::vector<std::size_t> unused;  ///< the other columns that might have been meant
  std::vector<std::size_t> labels;  ///< the columns of words that were passed over on the way to x and y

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
             (!role.is_optional || column.numbers > 0 || table_.contents()[k].are_mostly_values());
    });
    if (matches.size() > 1) refuse("several columns might be " + role.label);
    else if (matches.size() == 1) found[place] = matches[0];
  }

  [[nodiscard]] bool is_numeric(std::size_t column) const { return table_.columns()[column].is_numeric(); }
  [[nodiscard]] bool is_empty(std::size_t column) const {
    return !is_numeric(column) && table_.contents()[column].are_empty();
  }

  /// Whether the column will be refused for what it holds, whatever the options are.
  [[nodiscard]] bool is_surely_refused(std::size_t column) const {
    const std::string_view cell = table_.first_cell(column);
    return is_empty(column) || !(number_in(cell) || grouped_number_in(cell) || is_missing(cell));
  }

  /// Sorts the columns that no role has taken into `labels` and `unused`. Under a header, those without a name are
  /// neither if they are empty, or if they come first, as the row counters of pandas and R do.
  void sort_columns(bool has_header) {
    bool is_before_names = has_header, is_before_numbers = true;
    for (std::size_t k = 0; k < table_.columns().size(); ++k) {
      const std::string& name = table_.columns()[k].name;
      const bool is_unnamed = name.empty() || name == "Unnamed: 0";  // as pandas names a counter that it reads back
      is_before_names = is_before_names && is_unnamed;
      if (is_before_names || (has_header && is_unnamed && is_empty(k))) continue;
      is_before_numbers = is_before_numbers && !is_numeric(k);
      if (!is_taken(k))
        (!is_numeric(k) && table_.contents()[k].are_labels(is_before_numbers) ? labels : unused).push_back(k);
    }
  }

  /// Gives the roles that are left the next columns. Without a header, no column of numbers may be left over.
  void take_in_order(const std::vector<Role>& roles) {
    const auto& columns = table_.columns();
    const bool has_header =
        std::any_of(columns.begin(), columns.end(), [](const Column& column) { return !column.name.empty(); });
    sort_columns(has_header);
    std::vector<std::size_t> guessed;
    for (std::size_t k = 0; k < roles.size(); ++k) {
      if (found[k] != nowhere || roles[k].is_optional) continue;
      if (unused.empty()) return refuse_for_lack_of(roles[k]);
      auto next = k > 0 ? std::upper_bound(unused.begin(), unused.end(), found[k - 1]) : unused.begin();
      if (next == unused.end()) next = unused.begin();
      guessed.push_back(found[k] = *next);
      unused.erase(next);
    }
    const std::size_t last_guess = guessed.empty() ? 0 : *std::max_element(guessed.begin(), guessed.end());
    std::erase_if(labels, [&](std::size_t k) { return k >= last_guess; });
    if (has_header) return;
    std::erase_if(unused, [&](std::size_t k) { return !is_numeric(k); });
    const bool has_better_message =
        std::any_of(guessed.begin(), guessed.end(), [&](std::size_t k) { return is_surely_refused(k); });
    if (!guessed.empty() && !unused.empty() && !has_better_message) {
      table_.fail(table_.first_row(), "there are more columns than are needed, and no header tells them apart",
                  table_.advice_on_cut_numbers() + choose);
    }
  }

  void refuse_for_lack_of(const Role& role) {
    std::string message = "there is no column of numbers for " + role.label;
    if (!labels.empty()) {
      message +=
          ", since " + table_.describe(labels[0]) + " holds words such as " + in_quotes(table_.first_cell(labels[0]));
    } else if (is_empty(0)) {
      message += ", and " + table_.describe(0) + " has no value in any row";
    }
    table_.fail(table_.first_row(), message, std::string("Give each a column of plain numbers. ") + choose);
  }

  /// Refuses an empty column with its own message, since the usual advice to skip missing values would leave no rows.
  void check_not_empty(const Role& role, std::size_t column) {
    if (column == nowhere || !is_empty(column)) return;
    table_.fail(table_.first_row(),
                table_.describe(column) + ", which would be " + role.label + ", has no value in any row",
                "Fill it in, or choose other columns with --x, --y and --sigma.");
  }

  Table& table_;
};

}  // namespace readers
