#pragma once

// What can be told about a user's callable without instantiating a generic body on plain numbers. A probe passes its
// arguments in braces: nothing is deduced from them, so only a callable with concrete argument types accepts it.

#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "residua/core/checked_parameters.hpp"
#include "residua/core/start.hpp"
#include "residua/core/status.hpp"
#include "residua/diff/dual.hpp"

namespace residua {  // the same in every build

template <class F>
struct Numeric {
  F function;

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    return function(arguments...);
  }
};

/// Has a generic functor or model called with plain numbers, and differentiated by finite differences: for one that
/// calls `std::exp` or a C library. An lvalue is viewed.
template <class F>
Numeric<F> numeric(F&& function) {
  return {std::forward<F>(function)};
}
template <class F>
Numeric<F&> numeric(F& function RESIDUA_LIFETIME_BOUND) {
  return {function};
}

namespace detail {

template <class F>
inline constexpr bool is_numeric = false;
template <class F>
inline constexpr bool is_numeric<Numeric<F>> = true;
template <class F>
inline constexpr bool is_numeric<const F> = is_numeric<F>;

template <class T>
concept EigenPlain = std::derived_from<T, Eigen::PlainObjectBase<T>>;

template <class Result, class... Arguments>
auto last_argument(const std::function<Result(Arguments...)>&)
    -> std::remove_cvref_t<std::tuple_element_t<sizeof...(Arguments) - 1, std::tuple<Arguments...>>>;

template <class F, class Otherwise>
struct PlainParameters {
  using Type = Otherwise;
};
template <class F, class Otherwise>
requires EigenDense<decltype(last_argument(std::function{std::declval<F&>()}))> &&
    EigenPlain<decltype(last_argument(std::function{std::declval<F&>()}))>
struct PlainParameters<F, Otherwise> {
  using Type = decltype(last_argument(std::function{std::declval<F&>()}));
};

/// The vector to hand a concrete callable: the type that it declares, so that no call converts, or else the solver's.
template <class F, class Scalar, int N>
using ParametersFor = typename PlainParameters<F, Vector<Scalar, N>>::Type;

template <class Parameters>
Cause check_parameter_count(Index size) {
  constexpr int declared = Parameters::SizeAtCompileTime;
  return declared == dynamic || declared == size
             ? Cause()
             : Cause("the start has # entries, but the model takes #", size, declared);
}

/// p as a vector of plain numbers or of constant dual numbers.
template <class Parameters, class Scalar>
CheckedParameters<Parameters> copy_parameters(const Scalar* p, Index size) {
  CheckedParameters<Parameters> result;
  result.allocate(size);
  for (Index j = 0; j < size; ++j) result[j] = static_cast<typename Parameters::Scalar>(p[j]);
  return result;
}

/// A temporary argument as a constant, which `auto&` accepts too.
template <class T>
const T& as_argument(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// What an evaluation returned, or null if it failed.
template <class T>
const auto* unless_failed(const T& result) {
  if constexpr (is_optional<T>) {
    return result ? unless_failed(*result) : nullptr;
  } else {
    static_assert(
        !EigenDense<T> || requires { requires std::derived_from<T, typename T::PlainObject>; },
        "The functor returns an Eigen expression, which may refer to its dead locals: end it with .eval().");
    return &result;
  }
}

/// A list of numbers, as opposed to a single one.
template <class T>
concept Indexed = requires(const T& list) {
  list.size();
  list.data();
};

template <class T>
Index length_of(const T& result) {
  if constexpr (Indexed<T> || EigenDense<T>) return static_cast<Index>(result.size());
  else return 1;
}

/// The same where the type tells it, else `dynamic`.
template <class T>
consteval int static_length_of() {
  if constexpr (is_optional<T>) return static_length_of<typename T::value_type>();
  else if constexpr (Indexed<T> || EigenDense<T>) return static_size<T>();
  else return 1;
}

template <class T>
decltype(auto) entry_of(const T& result, Index i) {
  if constexpr (Indexed<T>) return result.data()[i];
  else if constexpr (EigenDense<T>) return result(i);
  else return (result);
}

}  // namespace detail
}  // namespace residua
