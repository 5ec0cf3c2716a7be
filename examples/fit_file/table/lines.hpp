#pragma once

// Reading a text file line by line, and quoting it in messages. All the readers share this.

#include <algorithm>
#include <bit>
#include <fstream>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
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

/// The start of a text, fit to be shown: a control character, or a byte that is no part of UTF-8, becomes '?'.
inline std::string printable(std::string_view text, std::size_t most = 80) {
  std::string result;
  while (!text.empty() && result.size() < most) {
    const auto byte = [&](std::size_t k) { return k < text.size() ? static_cast<unsigned char>(text[k]) : 0U; };
    const auto length = static_cast<std::size_t>(std::max(std::countl_one(static_cast<unsigned char>(text[0])), 1));
    unsigned code = byte(0) & (0x7FU >> (length > 1 ? length : 0));
    bool is_whole = byte(0) < 0x80 || (length > 1 && length <= 4);
    for (std::size_t k = 1; k < length; ++k) {
      is_whole = is_whole && byte(k) >> 6 == 2;
      code = code << 6 | (byte(k) & 0x3FU);
    }
    // A code below this is a control character, or is encoded in more bytes than it needs.
    const unsigned least = length == 1 ? 0x20 : length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
    constexpr unsigned delete_character = 0x7F, last_code_point = 0x10FFFF;
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    const bool shows =
        is_whole && code >= least && code != delete_character && !is_surrogate && code <= last_code_point;
    result += shows ? text.substr(0, length) : text[0] == '\t' ? " " : "?";
    text.remove_prefix(shows ? length : 1);
  }
  return text.empty() ? result : result + "...";
}

inline std::string in_quotes(std::string_view text) { return '\'' + printable(text) + '\''; }

/// All that a stream holds, less any UTF-8 byte-order mark.
inline std::string read_text(std::istream& stream) {
  std::string text;
  for (char chunk[1 << 14]; stream.read(chunk, sizeof chunk).gcount() > 0;) {
    text.append(chunk, static_cast<std::size_t>(stream.gcount()));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

/// Takes the first line off a text, whether it ends in LF, CR LF or CR.
inline std::string_view take_line(std::string_view& text) {
  std::size_t length = 0;
  while (length < text.size() && text[length] != '\n' && text[length] != '\r') ++length;
  const std::string_view line = text.substr(0, length);
  text.remove_prefix(length);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

inline std::vector<std::string> split_lines(std::istream& stream) {
  const std::string text = read_text(stream);
  std::vector<std::string> lines;
  for (std::string_view rest = text; !rest.empty();) lines.emplace_back(take_line(rest));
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
