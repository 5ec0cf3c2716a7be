#pragma once

// Overloads that catch the likely wrong calls of curve_fit. Each fails to compile with one sentence that says what to
// write, where the compiler would otherwise list every candidate.

#include "residua/fit/curve_fit.hpp"
#include "residua/models/stock_model.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

template <class T>
concept Option = (role_of<T>() != Role::none);

/// Whether the arguments after y have no start: they are absent, or begin with an option or a single number.
template <class... Rest>
inline constexpr bool lacks_start = true;
template <class First, class... Rest>
inline constexpr bool lacks_start<First, Rest...> = Arithmetic<First> || Option<First>;

template <class Model, class... Rest>
concept CannotGuess = !StockModel<Model> && lacks_start<Rest...>;

template <class T>
concept NotNumbers = !Numbers<T>;

}  // namespace detail

/// Rejects a call that has no start, for a model that cannot guess one.
template <class Model, Abscissae X, Numbers Y, class... Rest>
  requires detail::CannotGuess<Model, Rest...>
Fit<double> curve_fit(const Model&, const X&, const Y&, const Rest&...) {
  static_assert(detail::never<Model>,
                "Give a start after y, as one list such as {1, 0.5}: only a stock model guesses its own.");
  return {};
}

/// Rejects a call with an option before the start.
template <class Model, class X, class Y, detail::Option First, std::size_t Size, class... Rest>
Fit<double> curve_fit(const Model&, const X&, const Y&, const First&, const double (&)[Size], const Rest&...) {
  static_assert(detail::never<Model>, "The start comes before the options: write curve_fit(model, x, y, start, ...).");
  return {};
}

/// Rejects a call with the data before the model.
template <Numbers X, Numbers Y, detail::NotNumbers Model, class... Rest>
Fit<double> curve_fit(const X&, const Y&, const Model&, const Rest&...) {
  static_assert(detail::never<Model>, "The model comes first: write curve_fit(model, x, y, start).");
  return {};
}

}  // namespace residua::RESIDUA_TARGET
