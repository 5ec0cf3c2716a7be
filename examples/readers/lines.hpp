#pragma once

#include <fstream>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace readers {

/// What a reader returns: the contents of a file, or the reason why there are none.
template <class Contents>
struct Reading {
  Contents contents{};
  std::string error{};  ///< empty on success

  explicit operator bool() const { return error.empty(); }
};

/// A message about the line with this zero-based index.
inline std::string at_line(std::size_t index, const std::string& message) {
  return "line " + std::to_string(index + 1) + ": " + message;
}

/// The lines of a text, whether they end in LF, CR LF or CR.
inline std::vector<std::string> split_lines(std::istream& text) {
  std::vector<std::string> lines(1);
  char previous = '\0';
  for (char letter = '\0'; text.get(letter); previous = letter) {
    if (letter == '\n' && previous == '\r') continue;
    if (letter == '\n' || letter == '\r') {
      lines.emplace_back();
    } else {
      lines.back() += letter;
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

/// The numbers that make up `text`, if it holds exactly `count` of them and nothing else.
template <class Scalar = double>
std::optional<std::vector<Scalar>> parse_numbers(const std::string& text, std::size_t count) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  std::vector<Scalar> numbers;
  for (Scalar number{}; numbers.size() < count && stream >> number;) {
    if (!stream.eof() && !std::isspace(static_cast<char>(stream.peek()), stream.getloc())) return std::nullopt;
    numbers.push_back(number);
  }
  std::string rest;
  if (numbers.size() != count || stream >> rest) return std::nullopt;
  return numbers;
}

/// Runs `parse` on a file, and puts the file's name in front of any error.
template <class Parser>
auto read_file(const std::string& path, Parser parse) {
  std::ifstream file(path, std::ios::binary);
  auto reading = parse(file);
  if (!file.is_open() || file.bad()) reading.error = "cannot be read";
  if (!reading) reading.error = path + ": " + reading.error;
  return reading;
}

}  // namespace readers
