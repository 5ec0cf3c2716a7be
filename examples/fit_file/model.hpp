#pragma once

// A sum of stock models that is chosen at run time. The library's own sums are types, so that a program would have to
// compile each one. This hands the terms to the same search for a start, which is why it reaches into residua::detail.

#include <algorithm>
#include <residua/residua.hpp>
#include <string>
#include <variant>
#include <vector>

#include "fit_file/command.hpp"

namespace fit_file {

namespace models = residua::models;
using residua::Index;

/// `Dimension` is 0 for a curve and 2 for a surface.
template <int Dimension>
class Model {
  using Shape =
      std::conditional_t<Dimension == 2, std::variant<models::Constant, models::Gaussian2d>,
                         std::variant<models::Constant, models::Line, models::Polynomial<2>, models::Polynomial<3>,
                                      models::Polynomial<4>, models::Polynomial<5>, models::Polynomial<6>,
                                      models::Exponential, models::PowerLaw, models::Gaussian, models::Lorentzian,
                                      models::PseudoVoigt, models::Logistic, models::DampedSinusoid>>;

 public:
  using Term = residua::detail::Term<Dimension>;

  /// From a text such as "gaussian+line".
  Model(std::string_view text, double origin) {
    std::vector<std::string> plain;
    readers::Cells words;
    readers::split_cells(text, '+', words);
    shapes_.reserve(words.size());  // the terms point at them
    for (const std::string_view word : words) {
      if (!add(Command::plain_name(word), origin)) {
        error = (Dimension == 0 ? "there is no model called " : "gaussian2d cannot be added to ") +
                readers::in_quotes(word);
        return;
      }
      const auto enter = [&](const auto& shape) {
        terms.emplace_back(shape, std::ssize(plain));
        for (int j = 0; j < shape.size; ++j) plain.emplace_back(shape.name(j));
      };
      std::visit(enter, shapes_.back());
    }
    names = residua::detail::numbered(plain);
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  std::string error;
  std::vector<Term> terms;
  residua::Names names{};

  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    typename Parameters::Scalar sum = 0;
    for (std::size_t k = 0; k < shapes_.size(); ++k) {
      sum += std::visit([&](const auto& shape) { return shape.value(x, p.data() + terms[k].offset); }, shapes_[k]);
    }
    return sum;
  }

 private:
  bool add(const std::string& name, double origin) {
    const auto offer = [&](const char* its_names, auto shape) {
      if constexpr (decltype(shape)::takes(Dimension)) {
        if (readers::is_one_of(name, its_names)) shapes_.emplace_back(shape);
      }
    };
    offer("constant polynomial0", models::Constant());
    offer("line linear polynomial1", models::Line(origin));
    offer("polynomial2 quadratic", models::Polynomial<2>(origin));
    offer("polynomial3 cubic", models::Polynomial<3>(origin));
    offer("polynomial4", models::Polynomial<4>(origin));
    offer("polynomial5", models::Polynomial<5>(origin));
    offer("polynomial6", models::Polynomial<6>(origin));
    offer("exponential", models::Exponential(origin));
    offer("powerlaw", models::PowerLaw());
    offer("gaussian", models::Gaussian());
    offer("lorentzian", models::Lorentzian());
    offer("pseudovoigt", models::PseudoVoigt());
    offer("logistic", models::Logistic());
    offer("dampedsinusoid", models::DampedSinusoid(origin));
    offer("gaussian2d", models::Gaussian2d());
    return shapes_.size() > terms.size();
  }

  std::vector<Shape> shapes_;
};

/// The options of a fit, as the command gives them.
class Options {
 public:
  Options(const Command& command, const residua::Names& names)
      : lower(names.names.size(), -HUGE_VAL), upper(names.names.size(), HUGE_VAL), start(names.names.size(), NAN) {
    for (const Setting& setting : command.settings) take(setting, names.names);
    for (std::size_t j = 0; j < start.size(); ++j) {
      if (start[j] < lower[j] || start[j] > upper[j])
        error = "the start of " + names.names[j] + " is out of its bounds";
    }
    bounds_ = {lower, upper};
    if (!command.settings.empty()) settings.bounds = &bounds_;
    settings.names = &names;
    if (command.is_poisson) settings.noise = residua::Poisson().noise<double>();
    if (command.loss == "huber") use(loss_.emplace<residua::Huber>(), command);
    if (command.loss == "softl1") use(loss_.emplace<residua::SoftL1>(), command);
    if (command.loss == "cauchy") use(loss_.emplace<residua::Cauchy>(), command);
    if (command.loss == "tukey") use(loss_.emplace<residua::Tukey>(), command);
  }
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

  std::string error;
  std::vector<double> lower, upper;
  std::vector<double> start;  ///< NaN where it is to be guessed
  residua::detail::Settings<double> settings;

 private:
  void take(const Setting& setting, const std::vector<std::string>& names) {
    const auto j = static_cast<std::size_t>(std::find(names.begin(), names.end(), readers::lower_case(setting.name)) -
                                            names.begin());
    if (j == names.size()) {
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

  template <class Loss>
  void use(Loss& loss, const Command& command) {
    loss.scale = command.loss_scale;
    settings.loss = residua::detail::LossRule<double>(loss);
  }

  residua::Bounds bounds_;
  std::variant<residua::Huber, residua::SoftL1, residua::Cauchy, residua::Tukey> loss_;
};

/// What `curve_fit` does for a stock model: guess, fit, and fit again if the signs were not the usual ones.
template <int Dimension, class X>
residua::Fit<double> fit(const Model<Dimension>& model, const X& x, const std::vector<double>& y,
                         const Options& options) {
  namespace detail = residua::detail;
  const auto predictors = detail::predictors_of(x);
  const detail::Series observed(y);
  const auto solve = [&](const Eigen::VectorXd& start) {
    return detail::fit_curve<residua::dynamic>(model, predictors, observed, start, options.settings);
  };

  // The other parameters are guessed with those that the user starts held in place.
  std::vector<double> lower = options.lower, upper = options.upper;
  for (std::size_t j = 0; j < lower.size(); ++j) {
    if (!std::isnan(options.start[j])) lower[j] = upper[j] = options.start[j];
  }
  const residua::Bounds held(lower, upper);
  auto searching = options.settings;
  searching.bounds = &held;
  const detail::Guess<Dimension> guess(model.terms, predictors, observed, searching);

  residua::Fit<double> result;
  if (guess.fault) {
    result.refuse("x = 0 is too far from the data for this model: give an --origin near them", guess.start.size());
    return result;
  }
  result = solve(guess.start);
  Eigen::VectorXd usual = result.parameters;
  for (const auto& term : model.terms) {
    term.tidy({&usual[term.offset], options.lower.data() + term.offset, options.upper.data() + term.offset});
  }
  return result.converged() && usual != result.parameters ? solve(usual) : result;
}

}  // namespace fit_file
