#pragma once

// Ways of picking options out of a parameter pack by their type. They serve a call that accepts only some options, or
// that has options of its own and passes the rest on to the fits that it runs.

#include <concepts>
#include <tuple>

#include "residua/problem/settings.hpp"

namespace residua::detail {

/// An option for Gaussian noise that is independent from row to row.
template <class T>
concept PointNoise = std::same_as<T, Sigma> || std::same_as<T, ResidualWeights>;

/// An option that refers to the parameters by their positions.
template <class T>
concept ParameterOption = std::same_as<T, Bounds> || std::same_as<T, Fixed> || std::same_as<T, Names>;

template <class Wanted, class... Options>
inline constexpr int count_of_type = (0 + ... + int{std::same_as<Wanted, Options>});
template <class Wanted, class... Options>
inline constexpr bool has_option = (std::same_as<Wanted, Options> || ...);

/// The option of the type `Wanted`, or `fallback` if there is none.
template <class Wanted, class... Options>
const Wanted& own_option(const Wanted& fallback, const Options&... options) {
  static_assert(count_of_type<Wanted, Options...> <= 1, "Pass each kind of option only once.");
  if constexpr (has_option<Wanted, Options...>) return std::get<const Wanted&>(std::tie(options...));
  else return fallback;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// A tuple with a reference to the option if `Kept`, and else an empty one, for std::tuple_cat to filter a pack.
template <bool Kept, class Option>
auto tie_if(const Option& option) {
  if constexpr (Kept) return std::tie(option);
  else return std::tuple<>();
}

/// Returns `call(options...)`, with those of the types `Own` left out.
template <class... Own, class Call, class... Options>
auto call_without(const Call& call, const Options&... options) {
  return std::apply(call, std::tuple_cat(tie_if<!has_option<Options, Own...>>(options)...));
}

/// The settings of all options but those of the type `Own`.
template <class Scalar, class Own, class... Options>
Settings<Scalar> settings_without(const Options&... options) {
  return call_without<Own>([](const auto&... rest) { return Settings<Scalar>(rest...); }, options...);
}

}  // namespace residua::detail
