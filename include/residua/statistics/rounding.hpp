#pragma once

// Numbers as text, whatever the locale and the state of the caller's stream.

#include <algorithm>
#include <cmath>
#include <locale>
#include <sstream>
#include <string>

#include "residua/core/target.hpp"

namespace residua::detail {

/// `precision` counts significant digits, or with a fixed or scientific `style` those after the point.
inline std::string to_text(long double number, int precision, std::ios::fmtflags style = {}) {
  if (std::isnan(number)) return "nan";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.setf(style, std::ios::floatfield);
  text.precision(precision);
  text << (number == 0 ? 0 : number);
  return text.str();
}

/// The power of ten of the leading digit of a finite number, once it is rounded to so many digits.
inline int magnitude(long double number, int digits) {
  const std::string text = to_text(number, digits - 1, std::ios::scientific);
  return std::stoi(text.substr(text.find('e') + 1));
}

/// A finite number that is not zero, rounded to so many significant digits. It has an exponent unless it is of everyday
/// size.
inline std::string with_digits(long double number, int digits) {
  const int leading = magnitude(number, digits);
  if (leading < -4 || leading > 3) return to_text(number, digits - 1, std::ios::scientific);
  const long double unit = std::pow(10.L, leading + 1 - digits);
  return to_text(std::round(number / unit) * unit, std::max(digits - 1 - leading, 0), std::ios::fixed);
}

/// "value +/- error", with two digits of the error and the value to the same place. A value too small to reach that
/// place keeps two digits of its own. `digits` is how many the scalar type always holds. An error that is zero or not
/// finite says nothing about where to round.
inline std::string with_error(long double value, long double error, int digits) {
  if (!(error > 0 && std::isfinite(error) && std::isfinite(value))) {
    return to_text(value, error == 0 ? digits : std::min(digits, 12)) + " +/- " + to_text(error, 2);
  }
  const int place = magnitude(error, 2) - 1;
  const int most = digits + 2;  // beyond these there is only the binary expansion
  const long double unit = std::pow(10.L, place);
  if (value != 0 && std::abs(value) < unit) return with_digits(value, 2) + " +/- " + with_digits(error, 2);
  const auto rounded = [&](long double number) {
    return std::abs(number) < 1e9L * unit ? std::round(number / unit) * unit : number;
  };
  const int leading = rounded(value) == 0 ? place : magnitude(rounded(value), most);
  if (place <= 2 && leading - place < most && place >= -12 && std::max(leading, place + 1) >= -4) {
    const int decimals = std::max(-place, 0);
    const auto whole = [&](long double number) {
      return place > 0 ? std::round(number / unit) * unit : rounded(number);
    };
    return to_text(whole(value), decimals, std::ios::fixed) + " +/- " +
           to_text(whole(error), decimals, std::ios::fixed);
  }
  const int decimals = std::min(leading - place, most - 1);
  return (rounded(value) == 0 ? "0" : to_text(rounded(value), decimals, std::ios::scientific)) + " +/- " +
         to_text(error, 1, std::ios::scientific);
}

}  // namespace residua::detail
