#pragma once

// Fits of the stock models, which name their parameters and need no start.

#include "residua/models/conventions.hpp"
#include "residua/models/guess.hpp"
#include "residua/models/peaks.hpp"
#include "residua/models/sinusoid.hpp"
#include "residua/models/trends.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

template <class Model, class X>
consteval bool suits_stock_model() {
  if constexpr (Abscissae<X>) {
    constexpr bool suits = Model::takes(decltype(predictors_of(std::declval<const X&>()))::dimension);
    static_assert(suits, "Gaussian2d takes an x with two columns, and the other stock shapes a list of numbers.");
    return suits;
  } else {
    return is_curve<X, const Model, double, Model::size>();
  }
}

/// The model is differentiated at its own fixed size, whatever the type of the start.
template <StockModel Model, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_stock(const Model& model, const Data& x, const Series& y, const Vector<Scalar, N>& start,
                         const Options&... options) {
  return with_conventions(model, start, Settings<Scalar>(options...), [&](const auto& from, const auto& settings) {
    return fit_curve<Model::size>(model, x, y, from, settings, options...);
  });
}

template <class... Options>
inline constexpr bool begins_with_start = false;
template <class First, class... Rest>
inline constexpr bool begins_with_start<First, Rest...> = Numbers<First>;

}  // namespace detail

/// The start that `curve_fit` takes for a stock model when it is given none. It heeds noise, a loss and Bounds.
template <StockModel Model, class X, Numbers Y, class... Options>
[[nodiscard]] Vector<double, Model::size> guess(const Model& model, const X& x, const Y& y, const Options&... options) {
  if constexpr (detail::suits_stock_model<Model, X>()) {
    return detail::guess_for(model, detail::predictors_of(x), detail::Series(y), detail::Settings<double>(options...))
        .start;
  } else {
    return {};
  }
}

/// Fits a stock model from a start. The result has the model's names, and positive widths.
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

/// Fits a stock model from its own guess. The result has one type for all models, and they share one solver.
template <StockModel Model, class X, Numbers Y, class... Options>
requires(!detail::begins_with_start<Options...>)
    [[nodiscard]] auto curve_fit(const Model& model, const X& x, const Y& y, const Options&... options) {
  static_assert(detail::count_of<detail::Role::fixed, Options...> == 0,
                "Fixed holds parameters at their start: give a start, or fix them with equal Bounds.");
  if constexpr (detail::suits_stock_model<Model, X>()) {
    const auto data = detail::predictors_of(x);
    const detail::Series observed(y);
    const auto guessed = detail::guess_for(model, data, observed, detail::Settings<double>(options...));
    auto fit = detail::fit_stock(model, data, observed, guessed.start, options...);
    if (!guessed.fault) return fit;
    decltype(fit) refused;  // for its own fault, unless the data have one
    const bool has_bad_data = fit.status == Status::invalid_input && !fit.message().ends_with("at the start");
    refused.refuse(has_bad_data ? fit.cause : guessed.fault, Model::size);
    return refused;
  } else {
    return Fit<std::conditional_t<StockModel<Model>, double, void>>();
  }
}

}  // namespace residua::RESIDUA_TARGET
