#pragma once

// The report that `std::cout << fit` prints.

#include <algorithm>
#include <cmath>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "residua/core/function_ref.hpp"
#include "residua/statistics/fit.hpp"
#include "residua/statistics/noise_check.hpp"
#include "residua/statistics/number_text.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// Writes the report of a fit. It views the fit, with its numbers as long doubles, so that it is compiled once for all
/// types and sizes.
struct Report {
  /// What decides whether a parameter has a standard error.
  enum class State { free, fixed, undetermined, at_lower_bound, at_upper_bound };
  /// What is printed of one parameter.
  struct Parameter {
    long double value;
    long double error;
    State state;
  };

  const Summary& summary;                              ///< the status, and what the solve took
  const std::vector<std::string>& names;               ///< empty where the parameters are called p[j]
  Index size;                                          ///< the number of parameters
  FunctionRef<Parameter(Index)> parameter;             ///< gives parameter j
  FunctionRef<long double(Index, Index)> correlation;  ///< gives that of parameters i and j
  int digits;                                          ///< the decimal digits that the fit's scalar type always holds
  long double chi_square;                              ///< for counts, the deviance
  long double p_value;                                 ///< left out if NaN
  long double r_squared;                               ///< left out if NaN
  long double loss_scale;                              ///< 0 with no loss
  Index degrees_of_freedom;                            ///< of chi-square
  NoiseKind noise;                                     ///< which noise option the fit was given
  bool has_standard_errors;                            ///< as in Fit
  bool errors_are_scaled;                              ///< as opposed to absolute
  bool has_few_counts;                                 ///< too few for a p-value, or for a loss to be unbiased
  std::optional<double> noise_ratio;                   ///< the scatter over the stated noise, if it calls for a warning

  /// The whole report. That of a refused fit is only the cause.
  [[nodiscard]] std::string text() const {
    if (summary.status == Status::invalid_input) return summary.message() + '\n';
    return summary.message(names) + '\n' + values() + goodness() + kind_of_errors() + effort() + noise_note() +
           notes() + correlations();
  }

 private:
  /// The count, and then the singular or the plural.
  static std::string counted(Index count, const char* one, const char* many) {
    return std::to_string(count) + (count == 1 ? one : many);
  }

  [[nodiscard]] std::string name(Index j) const { return name_of(j, names); }

  /// A line for each parameter, with its error if it has one.
  [[nodiscard]] std::string values() const {
    std::size_t width = 0;
    for (Index j = 0; j < size; ++j) width = std::max(width, name(j).size());
    std::string lines;
    for (Index j = 0; j < size; ++j) {
      const auto [value, error, state] = parameter(j);
      lines += "  " + name(j).append(width - name(j).size(), ' ') + " = ";
      if (state == State::fixed) lines += to_text(value, digits) + " (fixed)";
      else if (std::isnan(error) || !has_standard_errors)
        lines += to_text(value, std::min(digits, digits_without_error));
      else lines += with_error(value, error, digits);
      lines += '\n';
    }
    return lines;
  }

  /// A line on the goodness of fit.
  [[nodiscard]] std::string goodness() const {
    std::string line = (noise == NoiseKind::poisson ? "chi-square (deviance) " : "chi-square ") +
                       to_text(chi_square, 6) + " on " + counted(degrees_of_freedom, " degree", " degrees") +
                       " of freedom";
    if (degrees_of_freedom > 0) {
      line += ", reduced " + to_text(chi_square / static_cast<long double>(degrees_of_freedom), 4);
    }
    if (!std::isnan(p_value)) line += ", p-value " + to_text(p_value, 2);
    if (!std::isnan(r_squared)) line += ", R^2 " + to_text(r_squared, 6);
    return line + '\n';
  }

  /// A line on where the errors come from, or why there are none.
  [[nodiscard]] const char* kind_of_errors() const {
    if (!has_standard_errors) return "no errors are given, since the fit did not converge\n";
    if (errors_are_scaled && degrees_of_freedom <= 0) {
      return "no errors are given, since no degree of freedom is left to judge the noise by\n";
    }
    if (errors_are_scaled) return "standard errors are scaled by the scatter of the residuals\n";
    return noise == NoiseKind::poisson ? "standard errors are absolute, from Poisson statistics\n"
                                       : "standard errors are absolute, from the stated noise\n";
  }

  /// A line on the iterations, the derivatives, and the lanes and threads that ran.
  [[nodiscard]] std::string effort() const {
    std::string line = counted(summary.iterations, " iteration", " iterations") + " with ";
    line.append(to_string(summary.derivatives)).append(" on " + counted(summary.lanes, " lane", " lanes"));
    return line + (summary.threads > 1 ? " and " + std::to_string(summary.threads) + " threads\n" : "\n");
  }

  /// Two lines on a scatter that is far from the stated noise: what it does to the errors, and how to mend that.
  [[nodiscard]] std::string noise_note() const {
    if (!noise_ratio) return "";
    const long double ratio = *noise_ratio;
    const bool has_loss = loss_scale > 0, is_counts = noise == NoiseKind::poisson;
    std::string lines = has_loss ? "note: apart from outliers, the scatter is " : "note: the scatter is ";
    lines += with_digits(ratio, 2) + (is_counts ? " times that of Poisson counts" : " times the stated noise");
    // The errors of a fit with a loss already follow the scatter in part, through the points that count as outliers.
    lines += has_loss ? ", so the errors may be " : ", so the errors are ";
    lines += with_digits(std::max(ratio, 1 / ratio), 2) + (ratio > 1 ? " times too small\n" : " times too large\n");
    lines += ratio > 1 ? "      check that the model suits the data; if it does, " : "      to match the scatter, ";
    if (is_counts) return lines + "divide y by " + with_digits(ratio * ratio, 2) + " to make it scatter as counts do\n";
    return lines + "multiply each stated standard deviation by " + with_digits(ratio, 2) + '\n';
  }

  /// A line for each thing that calls for care in reading the values.
  [[nodiscard]] std::string notes() const {
    std::string lines;
    for (Index j = 0; j < size; ++j) {
      const State state = parameter(j).state;
      if (state == State::undetermined) lines += "note: " + name(j) + " is undetermined: other values fit as well\n";
      if (state == State::at_lower_bound || state == State::at_upper_bound) {
        lines += "note: " + name(j) + (state == State::at_lower_bound ? " is on its lower" : " is on its upper") +
                 " bound; it has no error, and the others take it as fixed\n";
      }
    }
    if (loss_scale > 0) {
      lines += "note: the robust loss has the scale " + to_text(loss_scale, 4) + "; chi-square includes outliers\n";
    }
    if (has_few_counts) {
      lines += loss_scale > 0 ? "note: the counts are low enough for a robust loss to bias the fit\n"
                              : "note: the counts are too low for the deviance to give a p-value\n";
    }
    return lines;
  }

  /// A line for each of the first few strong correlations, with enough digits to tell it from 1.
  [[nodiscard]] std::string correlations() const {
    constexpr long double strong = 0.9L;  // fixing one of such a pair would more than halve the error of the other
    constexpr Index most_listed = 6;      // all pairs of four parameters; more would bury the rest of the report
    constexpr int fewest_decimals = 3, most_decimals = 9;
    constexpr long double least_gap = 1e-9L;  // from 1, that the most decimals can show
    std::string lines;
    Index count = 0;
    for (Index i = 0; i < size; ++i) {
      for (Index j = i + 1; j < size; ++j) {
        const long double value = correlation(i, j);
        if (!(std::abs(value) >= strong)) continue;
        if (++count > most_listed) return lines + "note: further pairs are strongly correlated\n";
        const long double gap = std::max(1 - std::abs(value), least_gap);
        const int decimals = std::clamp(1 - decimal_exponent(gap, 2), fewest_decimals, most_decimals);
        lines += "note: " + name(i) + " and " + name(j) + " are strongly correlated (" +
                 to_text(value, decimals, std::ios::fixed) + ")\n";
      }
    }
    return lines;
  }
};

}  // namespace detail

/// Prints the report: the status, the values with their errors, the goodness of fit, and notes on what needs care.
/// It neither reads nor changes the stream's formatting.
template <std::floating_point Scalar, int N>
std::ostream& operator<<(std::ostream& out, const Fit<Scalar, N>& fit) {
  using State = detail::Report::State;
  const auto parameter = [&](Index j) {
    const State state = fit.fixed(j)            ? State::fixed
                        : fit.undetermined(j)   ? State::undetermined
                        : fit.at_lower_bound(j) ? State::at_lower_bound
                        : fit.at_upper_bound(j) ? State::at_upper_bound
                                                : State::free;
    return detail::Report::Parameter{fit.parameters[j], fit.standard_error(j), state};
  };
  const auto correlation = [&](Index i, Index j) -> long double { return fit.correlation(i, j); };
  const std::string text = detail::Report{.summary = fit,
                                          .names = fit.names,
                                          .size = fit.parameters.size(),
                                          .parameter = parameter,
                                          .correlation = correlation,
                                          .digits = std::numeric_limits<Scalar>::digits10,
                                          .chi_square = fit.chi_square,
                                          .p_value = fit.p_value(),
                                          .r_squared = fit.r_squared,
                                          .loss_scale = fit.loss_scale,
                                          .degrees_of_freedom = fit.degrees_of_freedom,
                                          .noise = fit.noise,
                                          .has_standard_errors = fit.has_standard_errors(),
                                          .errors_are_scaled = fit.errors_are_scaled(),
                                          .has_few_counts = fit.scatter.has_few_counts,
                                          .noise_ratio = detail::noise_mismatch(fit)}
                               .text();
  return out.write(text.data(), std::ssize(text));
}

}  // namespace residua
