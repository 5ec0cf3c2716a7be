#pragma once

#include <type_traits>

#include "residua/model/curve_evaluators.hpp"

namespace residua::detail {

/// Up to this many parameters, a forward pass runs on two registers of observations at once, whose operations overlap.
/// With more, the derivatives of both no longer fit the processor's registers.
inline constexpr int most_parameters_on_two_registers = 5;

/// With fewer parameters than this, a forward pass is about as fast as a trace even if it computes its zero
/// derivatives. The limit is lower for a compiler that leaves a model's helpers as calls, which slow the forward pass.
inline constexpr int fewest_parameters_to_trace = RESIDUA_INLINES_HELPERS ? 6 : 3;

/// Works out which arguments of a curve's model(x, p) take plain numbers, and from that chooses its derivatives, its
/// lanes and its evaluators.
template <class Model, class Data, class Scalar, int N>
struct CurveTraits {
  /// The model's x, made of numbers of type T.
  template <class T>
  using Point = typename Data::template Point<T>;
  /// The simplest dual number, with which to probe for a generic argument.
  using Probe = Forward<OneLane<Scalar>, 0>;
  /// The x with which to probe for a plain argument. Braces forbid narrowing, and a float fits any floating-point type.
  using PlainPoint = std::conditional_t<Data::dimension == 0, float, Point<Scalar>>;
  /// The p of a model that takes plain numbers.
  using Plain = ParametersFor<Model, Scalar, N>;

  // A probe may instantiate the body of a generic model, so each is made only if those before it have failed.
  static constexpr bool plain_p = [] {
    if constexpr (TakesPlainArguments<Model, Plain, PlainPoint>) return true;
    else return TakesPlainParameters<Model, Plain, Point<Probe>>;
  }();
  static constexpr bool plain_x = [] {
    if constexpr (plain_p) return true;
    else return TakesPlainData<Model, Vector<Probe, N>, PlainPoint>;
  }();

  /// The lanes: a model that takes a plain x sees one observation at a time.
  using V = std::conditional_t<plain_x, OneLane<Scalar>, NativeLanes<Scalar>>;
  using Constant = Forward<V, 0>;
  /// The evaluator of the values alone.
  using Values = ValueEvaluator<Model, Data, V, std::conditional_t<plain_x, Scalar, Constant>,
                                std::conditional_t<plain_p, Plain, Vector<Constant, N>>>;

  /// A generic `jacobian` member runs on all lanes, whatever the model itself takes.
  using JacobianNumber = Forward<NativeLanes<Scalar>, 0>;
  static constexpr bool has_plain_jacobian = HasPlainJacobian<Model, Plain, PlainPoint>;
  static constexpr bool has_jacobian = [] {
    if constexpr (has_plain_jacobian) return true;
    else return HasJacobian<Model, CheckedVector<JacobianNumber, N>, Point<JacobianNumber>>;
  }();
  /// The evaluator of the model's own derivatives.
  using Jacobian = std::conditional_t<
      has_plain_jacobian, JacobianEvaluator<Model, Data, OneLane<Scalar>, Scalar, Plain>,
      JacobianEvaluator<Model, Data, NativeLanes<Scalar>, JacobianNumber, Vector<JacobianNumber, N>>>;

  /// A forward pass costs in proportion to the parameters, and a tape costs the same for any number of them.
  static constexpr bool uses_tape = !fits_one_pass<N>;
  static constexpr int registers = uses_tape || N <= most_parameters_on_two_registers ? 2 : 1;
  using DualLanes = std::conditional_t<plain_x, V, UnrolledLanes<Scalar, registers>>;
  /// The evaluator of the derivatives and the value by dual numbers.
  using Duals = std::conditional_t<uses_tape, ReverseEvaluator<Model, Data, DualLanes, plain_x, N>,
                                   ForwardEvaluator<Model, Data, DualLanes, plain_x, N>>;

  static constexpr Derivatives derivatives = has_jacobian ? Derivatives::supplied
                                             : plain_p    ? Derivatives::finite_differences
                                                          : Derivatives::dual_numbers;

  /// Whether a trace (see curve_trace.hpp) is possible, and may be faster than `Duals`.
  static constexpr bool is_traceable =
      derivatives == Derivatives::dual_numbers && V::width > 1 && (uses_tape || N >= fewest_parameters_to_trace);

  /// Whether the model accepts the arguments that it will be given. If it does not, the caller says what to write.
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
