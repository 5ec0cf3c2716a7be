#pragma once

// What the type of a caller's list of numbers, such as a start, tells about its length and its scalar type.

#include <span>
#include <tuple>
#include <type_traits>

#include "residua/core/series.hpp"

namespace residua::detail {

/// The length of a list where its type tells it, else `dynamic`.
template <class T>
consteval int static_size() {
  if constexpr (EigenDense<T>) return T::SizeAtCompileTime;
  else if constexpr (std::is_bounded_array_v<T>) return static_cast<int>(std::extent_v<T>);
  else if constexpr (requires { std::tuple_size<T>::value; }) return static_cast<int>(std::tuple_size_v<T>);
  else if constexpr (requires { requires T::extent != std::dynamic_extent; }) return static_cast<int>(T::extent);
  else return dynamic;
}

/// Only the type of its result is used, by `Element`.
template <class List>
auto first_element(const List& list) {
  if constexpr (EigenDense<List>) return typename List::Scalar();
  else return std::ranges::range_value_t<const List>(*std::ranges::begin(list));
}

/// The type of the numbers in a list.
template <class List>
using Element = decltype(first_element(std::declval<const List&>()));

/// The type that a solve from this start computes in. A start of integers gives double.
template <class Start>
using ScalarOf = std::conditional_t<std::floating_point<Element<Start>>, Element<Start>, double>;

/// A list of numbers as an Eigen vector, of fixed size if the list's is.
template <class Scalar, Numbers List>
Vector<Scalar, static_size<List>()> to_vector(const List& list) {
  Vector<Scalar, static_size<List>()> result;
  if constexpr (EigenDense<List>) {
    result = list.matrix().template cast<Scalar>();
  } else {
    result.resize(std::ranges::ssize(list));
    Index j = 0;
    for (const auto number : list) result[j++] = static_cast<Scalar>(number);
  }
  return result;
}

}  // namespace residua::detail
