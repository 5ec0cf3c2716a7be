#pragma once

// Fits of the stock models, which name their parameters and need no start. This header includes all the models.

#include "residua/models/conventions.hpp"
#include "residua/models/dynamic_sum.hpp"
#include "residua/models/guess.hpp"
#include "residua/models/peaks.hpp"
#include "residua/models/sinusoid.hpp"
#include "residua/models/trends.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// Whether the model can take an x of this type. If it cannot, a static_assert says why. The terms of a DynamicSum are
/// checked at run time instead, by `check_terms`.
template <class Model, class X>
consteval bool suits_stock_model() {
  if constexpr (!Abscissae<X>) {
    return is_curve<X, const Model, double, Model::size>();
  } else if constexpr (FixedStockModel<Model>) {
    constexpr bool suits = Model::takes(decltype(predictors_of(std::declval<const X&>()))::dimension);
    static_assert(suits, "Gaussian2d takes an x with two columns, and the other stock shapes a list of numbers.");
    return suits;
  } else {
    return true;
  }
}

/// Fits a stock model from a start, with the given solver or else the default one. The model is differentiated at its
/// own size, whatever the type of the start.
template <StockModel Model, class Data, class Scalar, int N, class... Solver>
Fit<Scalar, N> fit_stock_with(const Model& model, const Data& x, const Series& y, const Vector<Scalar, N>& start,
                              const Settings<Scalar>& settings, const Solver&... solver) {
  if (const Cause cause = check_terms(model, Data::dimension)) {
    Fit<Scalar, N> refused;
    refused.refuse(cause, start.size());
    return refused;
  }
  return with_conventions(model, start, settings, [&](const Vector<Scalar, N>& from, const Settings<Scalar>& amended) {
    return fit_curve<Model::size>(model, x, y, from, amended, solver...);
  });
}

/// The same from a call's options. Only a solver is passed on as a type, so that the fit is not compiled again for
/// each combination of the others.
template <StockModel Model, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_stock(const Model& model, const Data& x, const Series& y, const Vector<Scalar, N>& start,
                         const Options&... options) {
  const Settings<Scalar> settings(options...);
  if constexpr (count_of<Role::solver, Options...> == 0) return fit_stock_with(model, x, y, start, settings);
  else return fit_stock_with(model, x, y, start, settings, option_or<Role::solver>(options...));
}

template <class... Options>
inline constexpr bool begins_with_start = false;
template <class First, class... Rest>
inline constexpr bool begins_with_start<First, Rest...> = Numbers<First>;

}  // namespace detail

/// Returns the start that `curve_fit` would take for a stock model, together with the reason if it is of no use. The
/// options are those of `curve_fit`, of which the noise, a loss and Bounds affect the guess.
template <StockModel Model, class X, Numbers Y, class... Options>
[[nodiscard]] Guess checked_guess(const Model& model, const X& x, const Y& y, const Options&... options) {
  if constexpr (detail::suits_stock_model<Model, X>()) {
    return detail::guess_start(model, detail::predictors_of(x), detail::Series(y),
                               detail::Settings<double>(options...));
  } else {
    return {};
  }
}

/// Returns only the start of `checked_guess`, as a vector of the model's size.
template <StockModel Model, class X, Numbers Y, class... Options>
[[nodiscard]] Vector<double, Model::size> guess(const Model& model, const X& x, const Y& y, const Options&... options) {
  return checked_guess(model, x, y, options...).start;
}

/// Fits a stock model from a start, with the options of any `curve_fit`. The result has the model's names, and
/// conventional signs such as positive widths.
template <class Model, class X, Numbers Y, Numbers Start, class... Options>
  requires StockModel<Model>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  using Scalar = detail::ScalarOf<Start>;
  if constexpr (detail::suits_stock_model<std::remove_cvref_t<Model>, X>()) {
    return detail::fit_stock(model, detail::predictors_of(x), detail::Series(y), detail::to_vector<Scalar>(start),
                             options...);
  } else {
    return Fit<Scalar, detail::static_size<Start>()>();
  }
}

/// Fits a stock model from its own guess, with any options but Fixed. It returns a Fit<double> for every model, so a
/// program that fits several compiles the solver only once.
template <StockModel Model, class X, Numbers Y, class... Options>
  requires(!detail::begins_with_start<Options...>)
[[nodiscard]] auto curve_fit(const Model& model, const X& x, const Y& y, const Options&... options) {
  static_assert(detail::count_of<detail::Role::fixed, Options...> == 0,
                "Fixed holds parameters at their start: give a start, or fix them with equal Bounds.");
  if constexpr (detail::suits_stock_model<Model, X>()) {
    const auto data = detail::predictors_of(x);
    const detail::Series observed(y);
    const Guess guessed = detail::guess_start(model, data, observed, detail::Settings<double>(options...));
    auto fit = detail::fit_stock(model, data, observed, guessed.start, options...);
    if (!guessed.fault) return fit;

    // Bad data or options can spoil a guess, so the fit's own complaint about them comes first. It checks them before
    // it evaluates the model. A later refusal only says that the model is not finite at the useless start.
    const bool has_bad_input = fit.status == Status::invalid_input && fit.evaluations == 0;
    decltype(fit) refused;
    refused.refuse(has_bad_input ? fit.cause : guessed.fault, model.parameter_count());
    return refused;
  } else {
    // The type depends on Model, so that Fit<double> is not instantiated in every program that includes this header.
    return Fit<std::conditional_t<StockModel<Model>, double, void>>();
  }
}

}  // namespace residua::RESIDUA_TARGET
