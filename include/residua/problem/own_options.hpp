#pragma once

// For a call that takes only some options, or keeps some to itself and hands the rest on to the fits that it runs.

#include <concepts>
#include <tuple>

#include "residua/problem/settings.hpp"

namespace residua::detail {

/// Noise that is Gaussian, and independent from row to row.
template <class T>
concept PointNoise = std::same_as<T, Sigma> || std::same_as<T, ResidualWeights>;

/// An option that says something of each parameter.
template <class T>
concept ParameterOption = std::same_as<T, Bounds> || std::same_as<T, Fixed> || std::same_as<T, Names>;

template <class Wanted, class... Options>
inline constexpr bool has_option = (std::same_as<Wanted, Options> || ...);

/// The option of this type, or else `usual`.
template <class Wanted, class... Options>
const Wanted& own_option(const Wanted& usual, const Options&... options) {
  static_assert((0 + ... + int{std::same_as<Wanted, Options>}) <= 1, "Pass each kind of option only once.");
  if constexpr (has_option<Wanted, Options...>) return std::get<const Wanted&>(std::tie(options...));
  else return usual;
}

template <bool Kept, class Option>
auto tie_if(const Option& option) {
  if constexpr (Kept) return std::tie(option);
  else return std::tuple<>();
}

/// Returns `call(options...)`, with those of the type `Own` left out.
template <class Own, class Call, class... Options>
auto call_without(const Call& call, const Options&... options) {
  return std::apply(call, std::tuple_cat(tie_if<!std::same_as<Own, Options>>(options)...));
}

/// The settings of all options but those of the type `Own`.
template <class Scalar, class Own, class... Options>
Settings<Scalar> settings_without(const Options&... options) {
  return call_without<Own>([](const auto&... rest) { return Settings<Scalar>(rest...); }, options...);
}

}  // namespace residua::detail
