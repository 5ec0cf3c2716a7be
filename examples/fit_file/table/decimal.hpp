#pragma once

// The conversion of a decimal number from text, which all the readers share.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace readers {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// The number of digits that a text starts with.
inline std::size_t count_digits(std::string_view text) {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
}

/// The whole number that fills a text, with or without a sign.
template <class Integer = int>
std::optional<Integer> parse_integer(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Integer value = 0;
  const auto [stop, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The double nearest to a text such as -12.5e3, unless the number is beyond the range of double.
///
/// libc++ has no std::from_chars for double before version 20, and std::strtod expects the decimal mark of the current
/// locale. So strtod is given the same number without a mark, as -125e2, which every locale reads alike.
inline std::optional<double> parse_decimal(std::string_view text) {
  const auto take = [&](std::size_t count) {
    const std::string_view start = text.substr(0, count);
    text.remove_prefix(count);
    return start;
  };
  const std::string_view sign = take(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  const std::string_view whole = take(count_digits(text));
  take(text.starts_with('.') ? 1 : 0);
  const std::string_view fraction = take(count_digits(text));
  const bool has_exponent = text.starts_with('e') || text.starts_with('E');
  const std::optional<int> exponent = has_exponent ? parse_integer(text.substr(1)) : 0;
  if ((whole.empty() && fraction.empty()) || !exponent || (!has_exponent && !text.empty())) return std::nullopt;

  std::string plain(sign);
  plain.append(whole).append(fraction);
  const bool is_zero = plain.find_first_of("123456789") == std::string::npos;
  plain.append("e").append(std::to_string(*exponent - static_cast<long long>(fraction.size())));
  const double value = std::strtod(plain.c_str(), nullptr);
  if (std::isinf(value) || (value == 0 && !is_zero)) return std::nullopt;
  return value;
}

}  // namespace readers
