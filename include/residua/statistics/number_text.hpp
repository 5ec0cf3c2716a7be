#pragma once

// Writes numbers for reports, rounded to suit their errors, whatever the locale and the state of the caller's stream.

#include <algorithm>
#include <cmath>
#include <locale>
#include <sstream>
#include <string>

#include "residua/core/target.hpp"

namespace residua::detail {

/// The most digits of a value that has no error to round it by. More would mostly show where the iteration stopped.
inline constexpr int digits_without_error = 12;
/// A number whose leading digit is below this power of ten is written with an exponent, as by printf's %g.
inline constexpr int least_plain_exponent = -4;

/// The number as a stream prints it, but without the sign of a NaN or a zero. `precision` counts significant digits, or
/// with a fixed or scientific `style` those after the point.
inline std::string to_text(long double number, int precision, std::ios::fmtflags style = std::ios::dec) {
  if (std::isnan(number)) return "nan";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.setf(style, std::ios::floatfield);
  text.precision(precision);
  text << (number == 0 ? 0 : number);
  return text.str();
}

/// The power of ten of the leading digit of a finite number, once it is rounded to so many digits.
inline int decimal_exponent(long double number, int digits) {
  const std::string text = to_text(number, digits - 1, std::ios::scientific);
  return std::stoi(text.substr(text.find('e') + 1));
}

/// A finite, nonzero number rounded to so many significant digits, with an exponent if it is very large or small.
inline std::string with_digits(long double number, int digits) {
  constexpr int most_plain_exponent = 3;  // a larger number would end in a row of zeros that are not significant
  const int leading = decimal_exponent(number, digits);
  if (leading < least_plain_exponent || leading > most_plain_exponent) {
    return to_text(number, digits - 1, std::ios::scientific);
  }
  const long double unit = std::pow(10.L, leading + 1 - digits);
  return to_text(std::round(number / unit) * unit, std::max(digits - 1 - leading, 0), std::ios::fixed);
}

/// "value +/- error", with two digits of the error and the value to the same place. A value too small to reach that
/// place keeps two digits of its own. `digits` is how many the scalar type always holds. An error that is zero or not
/// finite says nothing about where to round.
inline std::string with_error(long double value, long double error, int digits) {
  if (!(error > 0 && std::isfinite(error) && std::isfinite(value))) {
    return to_text(value, error == 0 ? digits : std::min(digits, digits_without_error)) + " +/- " + to_text(error, 2);
  }
  const int place = decimal_exponent(error, 2) - 1;  // the power of ten of the last digit that is printed
  const int most_digits = digits + 2;                // further digits would only spell out the binary fraction
  const long double unit = std::pow(10.L, place);
  if (value != 0 && std::abs(value) < unit) return with_digits(value, 2) + " +/- " + with_digits(error, 2);

  const auto to_place = [&](long double number) { return std::round(number / unit) * unit; };
  // A number of very many units is left for the stream to round, since dividing it by the unit could change its digits.
  constexpr long double most_units = 1e9L;
  const auto rounded = [&](long double number) {
    return std::abs(number) < most_units * unit ? to_place(number) : number;
  };
  const int leading = rounded(value) == 0 ? place : decimal_exponent(rounded(value), most_digits);

  // Without an exponent, the numbers may end in two zeros that are not significant, or have twelve decimals.
  constexpr int highest_plain_place = 2, lowest_plain_place = -12;
  const bool is_plain = place <= highest_plain_place && place >= lowest_plain_place && leading - place < most_digits &&
                        std::max(leading, place + 1) >= least_plain_exponent;
  if (is_plain) {
    const auto plain = [&](long double number) {
      // A stream cannot round to tens or hundreds.
      return to_text(place > 0 ? to_place(number) : rounded(number), std::max(-place, 0), std::ios::fixed);
    };
    return plain(value) + " +/- " + plain(error);
  }
  const int decimals = std::min(leading - place, most_digits - 1);
  return (rounded(value) == 0 ? "0" : to_text(rounded(value), decimals, std::ios::scientific)) + " +/- " +
         to_text(error, 1, std::ios::scientific);
}

}  // namespace residua::detail
