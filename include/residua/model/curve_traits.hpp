#pragma once

#include <type_traits>

#include "residua/model/curve_kernel.hpp"

namespace residua::detail {

// clang-format off
template <class Model, class X, class P>
concept ConcreteInBoth = requires(Model& model, X x, P p) { model({x}, {p}); };

// A braced argument also passes where T is deduced from the other one, as in f(T x, Vector<T, 3> p). So each one-sided
// probe is confirmed without braces.
template <class Model, class X, class P>
concept ConcreteInP = requires(Model& model, X x, P p) { model(x, {p}); model(x, p); };
template <class Model, class X, class P>
concept ConcreteInX = requires(Model& model, X x, P p) { model({x}, p); model(x, p); };

template <class Model, class X, class P>
concept ConcreteJacobian = requires(Model& model, X x, P p) { model.jacobian({x}, {p}); };
template <class Model, class X, class P>
concept CallableJacobian = requires(Model& model, X x, P p) { model.jacobian(x, p); };
// clang-format on

/// Which of its arguments a model takes as plain numbers, and so how it is run.
template <class Model, class Data, class Scalar, int N>
struct CurveTraits {
  template <class T>
  using Point = typename Data::template Point<T>;
  using Probe = Forward<OneLane<Scalar>, 0>;
  /// A float fits any concrete number type without narrowing, which braces forbid.
  using PlainPoint = std::conditional_t<Data::dimension == 0, float, Point<Scalar>>;

  using Plain = ParametersFor<Model, Scalar, N>;

  // Each later probe may instantiate a generic body, so it is made only where the earlier ones fail.
  static constexpr bool plain_p = [] {
    if constexpr (is_numeric<Model> || ConcreteInBoth<Model, PlainPoint, Plain>) return true;
    else return ConcreteInP<Model, Point<Probe>, Plain>;
  }();
  static constexpr bool plain_x = [] {
    if constexpr (plain_p) return true;
    else return ConcreteInX<Model, PlainPoint, Vector<Probe, N>>;
  }();

  using V = std::conditional_t<plain_x, OneLane<Scalar>, NativeLanes<Scalar>>;
  using Constant = Forward<V, 0>;
  using Values = ValueEvaluator<Model, Data, V, std::conditional_t<plain_x, Scalar, Constant>,
                                std::conditional_t<plain_p, Plain, Vector<Constant, N>>, false>;

  static constexpr bool plain_jacobian = ConcreteJacobian<Model, PlainPoint, Plain>;
  static constexpr bool supplies_jacobian() {
    using T = Forward<NativeLanes<Scalar>, 0>;
    if constexpr (plain_jacobian) return true;
    else return CallableJacobian<Model, Point<T>, CheckedVector<T, N>>;
  }
  using Jacobian = std::conditional_t<plain_jacobian, ValueEvaluator<Model, Data, OneLane<Scalar>, Scalar, Plain, true>,
                                      ValueEvaluator<Model, Data, NativeLanes<Scalar>, Forward<NativeLanes<Scalar>, 0>,
                                                     Vector<Forward<NativeLanes<Scalar>, 0>, N>, true>>;

  /// A forward pass costs in proportion to the parameters, and a tape costs the same for any number.
  static constexpr bool by_tape = N == dynamic || N > most_forward;
  using Duals = std::conditional_t<
      by_tape, ReverseEvaluator<Model, Data, std::conditional_t<plain_x, V, UnrolledLanes<Scalar, 2>>, plain_x, N>,
      ForwardEvaluator<Model, Data, std::conditional_t<plain_x, V, UnrolledLanes<Scalar, N <= 5 ? 2 : 1>>, plain_x, N>>;

  static constexpr Derivatives derivatives = supplies_jacobian() ? Derivatives::supplied
                                             : plain_p           ? Derivatives::finite_differences
                                                                 : Derivatives::dual_numbers;

  /// With fewer parameters, a forward pass is fast even where it computes its zeros, unless it makes calls.
  static constexpr bool is_traceable = derivatives == Derivatives::dual_numbers && V::width > 1 &&
                                       (by_tape || N >= (RESIDUA_INLINES_HELPERS ? 6 : 3));

  static consteval bool is_callable() {
    using T = std::conditional_t<derivatives == Derivatives::dual_numbers, typename Duals::T, Constant>;
    if constexpr (plain_x) {
      return true;
    } else if constexpr (std::is_invocable_v<Model&, Point<T>&, const CheckedVector<T, N>&>) {
      static_assert(!std::is_void_v<std::invoke_result_t<Model&, Point<T>&, const CheckedVector<T, N>&>>,
                    "A curve's model returns one number, and this one returns nothing: add `return`.");
      return true;
    } else {
      return false;
    }
  }
};

}  // namespace residua::detail
