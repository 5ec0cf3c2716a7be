#pragma once

// Turns the command line into a model and the options of a fit, and runs that fit.

#include <algorithm>
#include <cmath>
#include <residua/residua.hpp>
#include <string>
#include <vector>

#include "fit_file/command.hpp"

namespace fit_file {

using Model = residua::models::DynamicSum<>;

/// The model that the command names, as in "gaussian+line". `dimension` is 0 for a curve and 2 for a surface.
inline readers::Reading<Model> model_of(const Command& command, int dimension) {
  readers::Cells names;
  readers::split_cells(command.model, '+', names);
  Model model;
  for (const std::string_view name : names) {
    if (model.add(name, command.origin) && model.takes(dimension)) continue;
    const char* complaint = dimension == 0 ? "there is no model called " : "gaussian2d cannot be added to ";
    return {{}, complaint + readers::in_quotes(name)};
  }
  return {model};
}

/// What --bound, --fix and --start say about the parameters, with an entry for each.
class Constraints {
 public:
  Constraints(const Command& command, const std::vector<std::string>& names)
      : lower(names.size(), -HUGE_VAL), upper(names.size(), HUGE_VAL), start(names.size(), NAN) {
    for (const Setting& setting : command.settings) take(setting, names);
    for (std::size_t j = 0; j < start.size(); ++j) {
      if (start[j] < lower[j] || start[j] > upper[j]) error = "the start of " + names[j] + " is out of its bounds";
    }
  }

  std::string error;  ///< empty unless a name is unknown or the options contradict each other
  std::vector<double> lower, upper;
  std::vector<double> start;  ///< NaN where it is to be guessed

  /// Bounds that hold each parameter with a given start at that value, so that the others are guessed to suit it.
  [[nodiscard]] residua::Bounds bounds_for_guess() const {
    std::vector<double> held_lower = lower, held_upper = upper;
    for (std::size_t j = 0; j < start.size(); ++j) {
      if (!std::isnan(start[j])) held_lower[j] = held_upper[j] = start[j];
    }
    return {held_lower, held_upper};
  }

 private:
  void take(const Setting& setting, const std::vector<std::string>& names) {
    const auto found = std::find(names.begin(), names.end(), readers::lower_case(setting.name));
    const auto j = static_cast<std::size_t>(found - names.begin());
    if (found == names.end()) {
      error = "the model has no parameter " + readers::in_quotes(setting.name) + ". It has";
      for (const std::string& name : names) (error += ' ') += name;
    } else if (setting.is_start) {
      start[j] = setting.range.low;
    } else {
      lower[j] = std::max(lower[j], setting.range.low);
      upper[j] = std::min(upper[j], setting.range.high);
      if (lower[j] > upper[j]) error = "no value of " + names[j] + " is within all of its bounds";
    }
  }
};

/// Returns `call(options...)` with the command's loss, if it has one, as a further option.
template <class Call, class... Options>
auto with_loss(const Command& command, const Call& call, const Options&... options) {
  const auto scaled = [&](auto loss) {
    loss.scale = command.loss_scale;
    return loss;
  };
  if (command.loss == "huber") return call(options..., scaled(residua::Huber()));
  if (command.loss == "softl1") return call(options..., scaled(residua::SoftL1()));
  if (command.loss == "cauchy") return call(options..., scaled(residua::Cauchy()));
  if (command.loss == "tukey") return call(options..., scaled(residua::Tukey()));
  return call(options...);
}

/// Returns `call(options...)`, where the options are the noise and the loss that the command asks for.
template <class Call>
auto with_noise_and_loss(const Command& command, const std::vector<double>& sigma, const Call& call) {
  if (!sigma.empty()) return with_loss(command, call, residua::Sigma{sigma});
  if (command.is_poisson) return with_loss(command, call, residua::Poisson());
  return with_loss(command, call);
}

/// Guesses the start that the command leaves open, and fits the model from there. `sigma` may be empty.
template <class X>
residua::Fit<double> fit(const Command& command, const Model& model, const Constraints& constraints, const X& x,
                         const std::vector<double>& y, const std::vector<double>& sigma) {
  const residua::Bounds held = constraints.bounds_for_guess();
  const residua::Guess guess = with_noise_and_loss(
      command, sigma, [&](const auto&... options) { return residua::checked_guess(model, x, y, held, options...); });
  if (guess.fault) {
    residua::Fit<double> refused;
    refused.refuse("x = 0 is too far from the data for this model: give an --origin near them", guess.start.size());
    return refused;
  }

  const residua::Bounds bounds(constraints.lower, constraints.upper);
  return with_noise_and_loss(command, sigma, [&](const auto&... options) {
    if (command.settings.empty()) return residua::curve_fit(model, x, y, guess.start, options...);
    return residua::curve_fit(model, x, y, guess.start, bounds, options...);
  });
}

}  // namespace fit_file
