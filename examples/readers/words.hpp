#pragma once

#include <algorithm>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "fit_file/table/decimal.hpp"
#include "fit_file/table/lines.hpp"

namespace readers {

/// The words of a large text, line by line. Blank lines are skipped, and # starts a comment.
/// The first failure is kept in `error`, and after it nothing more is read.
class Words {
 public:
  explicit Words(std::istream& text) : text_(read_text(text)), rest_(text_) {}
  Words(const Words&) = delete;
  Words& operator=(const Words&) = delete;

  std::string error;

  [[nodiscard]] std::size_t bytes_left() const { return rest_.size(); }
  [[nodiscard]] std::size_t line_index() const { return std::max<std::size_t>(lines_, 1) - 1; }
  [[nodiscard]] bool line_has_more() const { return error.empty() && !line_.empty(); }

  void fail(const std::string& message) {
    if (error.empty()) error = at_line(line_index(), message);
  }

  /// Moves to the next line that has a word. It returns false at the end of the text, and fails if the present line has
  /// a word left over.
  bool next_line() {
    if (line_has_more()) fail("expected the end of the line, but found " + in_quotes(word()));
    while (error.empty() && line_.empty() && !rest_.empty()) {
      line_ = take_line(rest_);
      line_ = line_.substr(0, line_.find('#'));
      skip_blanks();
      ++lines_;
    }
    return line_has_more();
  }

  /// Takes the next word off the line. It is empty at the end of the line.
  std::string_view word() {
    const std::string_view result = {line_.begin(), std::find_if(line_.begin(), line_.end(), is_blank)};
    line_.remove_prefix(result.size());
    skip_blanks();
    return result;
  }

  /// The next word as an integer or a finite double. `what` names it in a failure, which gives zero.
  template <class Number = double>
  Number number(const char* what) {
    const std::string_view text = word();
    std::optional<Number> value;
    if constexpr (std::is_integral_v<Number>) value = parse_integer<Number>(text);
    else value = parse_decimal(text);
    if (value) return *value;
    const char* nothing = rest_.empty() ? "the end of the file" : "the end of the line";
    fail(std::string("expected ") + what + ", but found " + (text.empty() ? nothing : in_quotes(text)));
    return 0;
  }

 private:
  static constexpr auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };

  void skip_blanks() { line_ = {std::find_if_not(line_.begin(), line_.end(), is_blank), line_.end()}; }

  std::string text_;
  std::string_view rest_;
  std::string_view line_;
  std::size_t lines_ = 0;
};

}  // namespace readers
