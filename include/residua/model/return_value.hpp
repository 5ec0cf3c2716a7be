#pragma once

// Reads what a user's model or functor returns: one number, a list of numbers, or a std::optional of either, which is
// empty if the evaluation failed.

#include <concepts>
#include <optional>

#include "residua/core/list_traits.hpp"

namespace residua::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// Points to the number or list in a result, or is null if the evaluation failed.
template <class T>
const auto* value_or_null(const T& result) {
  if constexpr (is_optional<T>) {
    return result ? value_or_null(*result) : nullptr;
  } else {
    static_assert(
        !EigenDense<T> || requires { requires std::derived_from<T, typename T::PlainObject>; },
        "The functor returns an Eigen expression, which may refer to its local variables: end it with .eval().");
    return &result;
  }
}

/// A list whose entries are contiguous in memory, such as a std::array, a std::vector or an Eigen vector.
template <class T>
concept ContiguousList = requires(const T& list) {
  list.size();
  list.data();
};

/// The number of entries in a list, or 1 for a single number.
template <class T>
Index length_of(const T& result) {
  if constexpr (ContiguousList<T> || EigenDense<T>) return static_cast<Index>(result.size());
  else return 1;
}

/// The number of entries if the type fixes it, and otherwise `dynamic`.
template <class T>
consteval int static_length_of() {
  if constexpr (is_optional<T>) return static_length_of<typename T::value_type>();
  else if constexpr (ContiguousList<T> || EigenDense<T>) return static_size<T>();
  else return 1;
}

/// Entry i of a list, or the single number itself.
template <class T>
decltype(auto) entry_of(const T& result, Index i) {
  if constexpr (ContiguousList<T>) return result.data()[i];
  else if constexpr (EigenDense<T>) return result(i);
  else return (result);
}

/// Converts the result of a curve's model to the number type T. A failed evaluation becomes NaN.
template <class T, class Result>
T as_number(const Result& result) {
  if constexpr (is_optional<Result>) {
    return result ? as_number<T>(*result) : T(not_a_number<float>);
  } else if constexpr (std::convertible_to<Result, T>) {
    return static_cast<T>(result);
  } else {
    static_assert(never<Result>,
                  "A curve's model returns one number: write [](auto x, const auto& p) { return ...; }.");
  }
}

}  // namespace residua::detail
