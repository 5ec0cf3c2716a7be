#pragma once

// Finds out how a user's model or functor can be called: with plain numbers or with dual numbers, with which vector of
// parameters, and whether it has derivatives of its own.

#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "residua/core/checked_parameters.hpp"
#include "residua/core/list_traits.hpp"
#include "residua/core/status.hpp"
#include "residua/diff/dual.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A model or functor that is to be differentiated by finite differences. `numeric` makes one.
template <class F>
struct Numeric {
  F function;  ///< the callable, or a reference to it

  /// Passes the arguments on to `function`, and returns its result.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    return function(arguments...);
  }
};

/// Wraps a generic model or functor so that it is called with plain numbers only, and differentiated by finite
/// differences. Use it for one that calls `std::exp` or a C library. A temporary is moved into the wrapper.
template <class F>
Numeric<F> numeric(F&& function) {
  return {std::forward<F>(function)};
}

/// The same for an lvalue, which is not copied and so must outlive the wrapper.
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

// These concepts probe a callable f(x..., p), where x... is the data of one observation and may be empty.
//
// Simply trying a call would instantiate the body of a generic callable, and one that does not compile for plain
// numbers would stop the build. So a probe puts an argument in braces. No template argument is deduced from braces, so
// the call is valid only if the callable declares a concrete type for that argument.
//
// Braces also pass where the type is deduced from another argument, as in f(T x, Vector<T, 3> p). A probe that has
// only some of its arguments in braces is therefore confirmed by a call without them.

// clang-format off
/// The callable takes plain numbers in all its arguments.
template <class F, class P, class... X>
concept TakesPlainArguments = is_numeric<F> || requires(F& f, P p, X... x) { f({x}..., {p}); };

/// It takes its parameters as the plain type P, but may be generic in its data.
template <class F, class P, class... X>
concept TakesPlainParameters = is_numeric<F> || requires(F& f, P p, X... x) { f(x..., {p}); f(x..., p); };

/// It takes its data as the plain types X, but may be generic in its parameters.
template <class F, class P, class... X>
concept TakesPlainData = requires(F& f, P p, X... x) { f({x}..., p); f(x..., p); };

/// It has a member `jacobian` that takes plain numbers in all its arguments.
template <class F, class P, class... X>
concept HasPlainJacobian = requires(F& f, P p, X... x) { f.jacobian({x}..., {p}); };

// These try the call itself, so they instantiate the body of a generic member whose return type is `auto`.
template <class F, class P, class... X>
concept HasJacobian = requires(F& f, P p, X... x) { f.jacobian(x..., p); };
template <class F, class P>
concept HasGradient = requires(F& f, P p) { f.gradient(p); };
template <class F, class P, class... Row>
concept HasHessian = requires(F& f, P p) { f.hessian(p, Row{}...); };
// clang-format on

template <class Result, class... Arguments>
auto last_argument(const std::function<Result(Arguments...)>&)
    -> std::remove_cvref_t<std::tuple_element_t<sizeof...(Arguments) - 1, std::tuple<Arguments...>>>;

/// The type of the last argument of a callable that has one signature. std::function's deduction guides find it.
template <class F>
using LastArgument = decltype(last_argument(std::function{std::declval<F&>()}));

/// Finds the Eigen vector that a callable declares as its last argument. The stock models specialise it.
template <class F, class Otherwise>
struct PlainParameters {
  using Type = Otherwise;
};
template <class F, class Otherwise>
  requires EigenDense<LastArgument<F>> && EigenPlain<LastArgument<F>>
struct PlainParameters<F, Otherwise> {
  using Type = LastArgument<F>;
};

/// The vector to pass to a callable of plain numbers. It is the Eigen type that the callable declares, if there is
/// one, so that no call has to convert it. Otherwise it is the solver's own vector.
template <class F, class Scalar, int N>
using ParametersFor = typename PlainParameters<F, Vector<Scalar, N>>::Type;

/// Refuses a start of `size` entries if the callable declares a vector of another fixed size.
template <class Parameters>
Cause check_parameter_count(Index size) {
  constexpr int declared = Parameters::SizeAtCompileTime;
  if (declared == dynamic || declared == size) return {};
  return {"the start has # entries, but the model takes #", size, declared};
}

/// Turns a temporary into a const lvalue, so that a callable may declare the argument as `auto&` too.
template <class T>
const T& as_const_lvalue(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace detail
}  // namespace residua
