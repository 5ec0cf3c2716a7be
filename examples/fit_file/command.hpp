#pragma once

// The command line of fit_file.

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fit_file/plots/gnuplot.hpp"
#include "fit_file/table/table.hpp"

namespace fit_file {

inline constexpr const char* help = R"(Usage: fit_file MODEL FILE [OPTION...]
Fits a model to a table of numbers in a text file, or on the standard input if FILE is -, and prints the report.

MODEL is one of these, or a sum such as gaussian+gaussian+line. Here t = x - origin and u = (x - centre) / width.
  constant           background
  line               intercept + slope t
  polynomialN        c0 + c1 t + ... + cN t^N, for N up to 6; also quadratic and cubic
  exponential        amplitude exp(-rate t)
  power_law          amplitude x^exponent
  gaussian           amplitude exp(-u^2 / 2)
  lorentzian         amplitude / (1 + u^2)
  pseudo_voigt       amplitude (fraction / (1 + u^2) + (1 - fraction) 2^(-u^2))
  logistic           amplitude / (1 + exp(-rate (x - centre)))
  damped_sinusoid    amplitude exp(-rate t) cos(2 pi frequency t + phase)
  gaussian2d         a Gaussian in two columns, x and x2; it adds only to itself and to constant

Columns, by name in any letter case or by number from 1:
  --x COLUMN, --y COLUMN    by default those named x and y, or else the first two that do not hold labels
  --x2 COLUMN               the second predictor of gaussian2d
  --sigma COLUMN            the standard deviation of each y; by default a column named sigma, error or the like.
                            --sigma none takes the noise from the scatter of the residuals instead
The fit:
  --noise NUMBER            one standard deviation for every y
  --poisson                 y are counts
  --range LOW:HIGH          use only these x; either end may be left out
  --bound NAME=LOW:HIGH     keep a parameter within bounds; either end may be left out
  --fix NAME=NUMBER         hold a parameter
  --start NAME=NUMBER       start a parameter here rather than at its guess
  --loss NAME[:SCALE]       resist outliers, with huber, soft_l1, cauchy or tukey
  --origin NUMBER           where t is 0; give one near the data if x is a year or a time stamp
The file:
  --skip-missing            leave out rows with an empty cell, NaN or n/a, instead of stopping
  --lines FIRST:LAST        read only these lines; either end may be left out
  --separator NAME          comma, semicolon, tab or space, where it is not found from the file
  --decimal NAME            point or comma, likewise
  --thousands NAME          point, comma, apostrophe or space, to read numbers such as 1.002 or 1'002 as 1002
  --no-dates                numbers that look like dates or times of day, such as 31.01, are plain numbers
  --no-units                words beside the numbers that look like changing units, such as mV and V, are labels
The results:
  --plot PICTURE            draw data, fit, band and residuals with gnuplot, into a .png, .svg or .pdf file
  --digits                  also list each value and its standard error with every digit

The exit status is 0 if the fit converged, 1 if it did not, and 2 for a fault in the command or a file.
)";

/// What --bound, --fix or --start says of one parameter.
struct Setting {
  std::string name;
  readers::Range range;
  bool is_start = false;
};

/// The arguments of the program. If they are wrong, `error` says how.
struct Command {
  explicit Command(std::span<char* const> words) {
    std::vector<std::string> plain;
    for (std::size_t k = 0; k < words.size() && error.empty(); ++k) {
      const std::string_view word = words[k];
      const std::size_t equals = word.find('=');
      if (word == "--help" || word == "-h") wants_help = true;
      else if (word == "--poisson") is_poisson = true;
      else if (word == "--skip-missing") format.skips_missing = true;
      else if (word == "--no-dates") format.checks_dates = false;
      else if (word == "--no-units") format.checks_units = false;
      else if (word == "--digits") wants_digits = true;
      else if (word == "-" || !word.starts_with('-')) plain.emplace_back(word);
      else if (equals != readers::nowhere) take(word.substr(0, equals), word.substr(equals + 1));
      else take(word, ++k < words.size() ? words[k] : "");
    }
    if (!error.empty()) return;
    if (plain.size() == 2) {
      model = plain[0];
      path = plain[1];
    } else {
      error = "give a model and a file, as in: fit_file line data.csv";
    }
    if (int{is_poisson} + int{noise.has_value()} + int{!sigma.empty() && sigma != "none"} > 1) {
      error = "give only one of --sigma, --noise and --poisson";
    }
    if (format.thousands_mark != '\0' && format.thousands_mark == format.decimal_mark) {
      error = "--decimal and --thousands cannot be the same mark";
    }
  }

  std::string error;
  std::string model, path, picture;
  std::string x, x2, y, sigma;
  std::string loss;  ///< in lower case, without _ or -
  std::optional<double> noise, loss_scale;
  double origin = 0;
  readers::Range range;
  readers::TableFormat format;
  std::vector<Setting> settings;
  bool is_poisson = false, wants_digits = false, wants_help = false;

  /// A name in lower case and without _, - or blanks, so that SoftL1, soft_l1 and soft-l1 compare equal.
  static std::string plain_name(std::string_view name) {
    std::string result = readers::lower_case(name);
    std::erase_if(result, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
    return result;
  }

 private:
  void take(std::string_view option, std::string_view value) {
    option_ = option;
    value_ = value;
    if (option == "--x" || option == "-x") x = value;
    else if (option == "--y" || option == "-y") y = value;
    else if (option == "--x2") x2 = value;
    else if (option == "--sigma") sigma = value;
    else if (option == "--noise") noise = positive(value);
    else if (option == "--origin") origin = number(value);
    else if (option == "--range") range = ends(value);
    else if (option == "--bound" || option == "--fix" || option == "--start") take_setting();
    else if (option == "--loss") take_loss();
    else if (option == "--lines") take_lines();
    else if (option == "--separator") format.separator = mark({"comma", "semicolon", "tab", "space"}, ",;\t ");
    else if (option == "--decimal") format.decimal_mark = mark({"point", "comma"}, ".,");
    else if (option == "--thousands") format.thousands_mark = mark({"point", "comma", "apostrophe", "space"}, ".,' ");
    else if (option == "--plot") require(!plots::terminal_for(picture = value).empty(), "a .png, .svg or .pdf file");
    else error = "there is no option " + readers::in_quotes(option);
    require(!value.empty(), "a value");
  }

  /// Unless the condition holds, records that the present option takes `what`. Only the first error is kept.
  void require(bool holds, const std::string& what) {
    if (!holds && error.empty())
      error = std::string(option_) + " takes " + what + ", not " + readers::in_quotes(value_);
  }

  double number(std::string_view text) {
    const auto parsed = readers::number_in(readers::trimmed(text));
    require(parsed && parsed->mark != ',', "numbers such as 2, -0.5 or 1e-3");
    return parsed ? parsed->value : 0;
  }

  double positive(std::string_view text) {
    const double value = number(text);
    require(value > 0, "a positive number");
    return value;
  }

  /// Parses LOW:HIGH, of which either end may be left out.
  readers::Range ends(std::string_view text) {
    const std::size_t colon = text.find(':');
    require(colon != readers::nowhere, "a range, LOW:HIGH");
    readers::Range result;
    if (const auto low = text.substr(0, colon); !low.empty() && low != "-inf") result.low = number(low);
    if (const auto high = text.substr(colon + 1); !high.empty() && high != "inf") result.high = number(high);
    require(result.low <= result.high, "the lower end first");
    return result;
  }

  /// The character among `marks` that the option gives, either as itself or by its entry in `names`.
  char mark(std::initializer_list<const char*> names, const char* marks) {
    std::string list;
    for (const char* name : names) {
      if (plain_name(value_) == name || value_ == std::string_view(marks, 1)) return *marks;
      list += (list.empty() ? "" : " or ") + std::string(name);
      ++marks;
    }
    require(false, list);
    return '\0';
  }

  void take_setting() {
    const std::size_t equals = value_.find('=');
    require(equals != readers::nowhere, "a parameter's name, = and a value");
    const std::string_view rest = value_.substr(equals + 1);
    const readers::Range values = option_ == "--bound" ? ends(rest) : readers::Range{number(rest), number(rest)};
    settings.push_back({std::string(value_.substr(0, equals)), values, option_ == "--start"});
  }

  void take_loss() {
    const std::size_t colon = value_.find(':');
    loss = plain_name(value_.substr(0, colon));
    require(readers::is_one_of(loss, "huber softl1 cauchy tukey"), "huber, soft_l1, cauchy or tukey");
    if (colon != readers::nowhere) loss_scale = positive(value_.substr(colon + 1));
  }

  void take_lines() {
    const auto [first, last] = ends(value_);
    require((first >= 1 || std::isinf(first)) && last >= 1 && first == std::floor(first) && last == std::floor(last),
            "line numbers from 1");
    constexpr double no_limit = 1e18;  // stands in for infinity, and fits a std::size_t
    format.first_line = static_cast<std::size_t>(std::clamp(first, 1.0, no_limit));
    format.last_line = static_cast<std::size_t>(std::clamp(last, 1.0, no_limit));
  }

  std::string_view option_, value_;  ///< the option that is being parsed
};

}  // namespace fit_file
