#pragma once

#include <functional>

#include "residua/diff/trace/trace.hpp"
#include "residua/simd/lane_math.hpp"

namespace residua::detail {

/// Defines a function object `Name` for an operation on lanes, since a Trace tells operations apart by their types.
#define RESIDUA_OPERATION(Name, parameters, result) \
  struct Name {                                     \
    template <class V>                              \
    auto operator() parameters const {              \
      return result;                                \
    }                                               \
  };

// A condition is held as 1 or 0.
RESIDUA_OPERATION(IsLess, (V a, V b), select(a < b, V(1), 0))
RESIDUA_OPERATION(IsAtMost, (V a, V b), select(a <= b, V(1), 0))
RESIDUA_OPERATION(IsEqual, (V a, V b), select(a == b, V(1), 0))
RESIDUA_OPERATION(Choose, (V condition, V a, V b), select(condition == 0, b, a))
RESIDUA_OPERATION(Quotient, (V a, V b, V inverse), quotient(a, b, inverse))

/// A number with the interface of Lanes, which records in a Trace each operation on it. It also carries its value for
/// the traced row, which decides the branches. A symbol that belongs to no trace is a constant, and arithmetic on
/// constants alone records nothing.
template <class Number>
class Symbol {
 public:
  using Scalar = Number;

  class Condition;

  Symbol() = default;
  template <Arithmetic A>
  Symbol(A number) : value(static_cast<Scalar>(number)) {}
  Symbol(Trace<Scalar>& trace, int node, Scalar its_value) : value(its_value), trace_(&trace), node_(node) {}

  /// Computes an operation on up to three symbols, and records it unless all are constants.
  template <class Operation, class... Rest>
  RESIDUA_OUTLINE static Symbol apply(const Symbol& first, const Rest&... rest) {
    Symbol result = Operation()(OneLane<Scalar>(first.value), OneLane<Scalar>(rest.value)...)[0];
    for (const Symbol* operand : {&first, &rest...})
      result.trace_ = result.trace_ != nullptr ? result.trace_ : operand->trace_;
    if (result.trace_ == nullptr) return result;
    const int nodes[] = {first.node_in(*result.trace_), rest.node_in(*result.trace_)...};
    constexpr int last = sizeof...(Rest);
    result.node_ = result.trace_->operation(&apply_to_rows<Scalar, Operation, last + 1>, nodes[0],
                                            nodes[std::min(last, 1)], nodes[last]);
    return result;
  }

  /// The node of this symbol. A constant is added to the trace first.
  [[nodiscard]] int node_in(Trace<Scalar>& trace) const { return trace_ != nullptr ? node_ : trace.constant(value); }
  /// Whether this is the given constant for all rows.
  [[nodiscard]] bool is(Scalar constant) const { return trace_ == nullptr && value == constant; }

  friend Symbol operator+(const Symbol& a, const Symbol& b) {
    // a + a is recorded as a product, which `simplify` can fuse with its neighbours.
    if (a.trace_ != nullptr && a.trace_ == b.trace_ && a.node_ == b.node_) return a * 2;
    return a.is(0) ? b : b.is(0) ? a : apply<std::plus<>>(a, b);
  }
  friend Symbol operator*(const Symbol& a, const Symbol& b) {
    return a.is(1) ? b : b.is(1) ? a : apply<std::multiplies<>>(a, b);
  }
  friend Symbol operator-(const Symbol& a, const Symbol& b) { return apply<std::minus<>>(a, b); }
  friend Symbol operator/(const Symbol& a, const Symbol& b) { return apply<std::divides<>>(a, b); }
  friend Symbol operator-(const Symbol& a) { return a * -1; }
  Symbol& operator+=(const Symbol& b) { return *this = *this + b; }
  Symbol& operator-=(const Symbol& b) { return *this = *this - b; }
  friend Symbol quotient(const Symbol& a, const Symbol& b, const Symbol& inverse) {
    return a.is(1) ? inverse : apply<Quotient>(a, b, inverse);
  }

  friend Condition operator<(const Symbol& a, const Symbol& b) { return Condition(apply<IsLess>(a, b)); }
  friend Condition operator<=(const Symbol& a, const Symbol& b) { return Condition(apply<IsAtMost>(a, b)); }
  friend Condition operator==(const Symbol& a, const Symbol& b) { return Condition(apply<IsEqual>(a, b)); }
  friend Condition operator>(const Symbol& a, const Symbol& b) { return b < a; }
  friend Condition operator>=(const Symbol& a, const Symbol& b) { return b <= a; }
  friend Condition operator!=(const Symbol& a, const Symbol& b) { return !(a == b); }
  friend Condition isnan(const Symbol& a) { return a != a; }  // NOLINT(misc-redundant-expression)
  friend Condition isinf(const Symbol& a) { return abs(a) == infinity<Scalar>; }
  friend Condition isfinite(const Symbol& a) { return abs(a) < infinity<Scalar>; }

  friend Symbol select(const Condition& condition, const Symbol& a, const Symbol& b) { return condition.choose(a, b); }

  Scalar value = 0;  ///< in the traced row

 private:
  Trace<Scalar>* trace_ = nullptr;  ///< null for a constant
  int node_ = 0;
};

/// The result of comparing symbols, held as a symbol that is 1 or 0.
template <class Number>
class Symbol<Number>::Condition {
 public:
  explicit Condition(const Symbol& flag) : flag_(flag) {}

  /// The model branches on this condition. That records a guard, which passes the rows that go the same way.
  operator bool() const {
    if (Trace<Scalar>* trace = flag_.trace_) {
      const int expected = trace->constant(flag_.value);
      trace->operation(&apply_to_rows<Scalar, std::equal_to<>, 2>, flag_.node_, expected, expected, true);
    }
    return flag_.value != 0;
  }

  friend bool all(const Condition& a) { return a; }
  friend Condition operator!(const Condition& a) { return Condition(1 - a.flag_); }
  friend Condition operator&(const Condition& a, const Condition& b) { return Condition(a.flag_ * b.flag_); }
  friend Condition operator|(const Condition& a, const Condition& b) { return 0 < a.flag_ + b.flag_; }

  /// `select`, which records both sides and so needs no guard.
  [[nodiscard]] Symbol choose(const Symbol& a, const Symbol& b) const {
    if (flag_.trace_ != nullptr) flag_.trace_->has_select = true;
    return apply<Choose>(flag_, a, b);
  }

 private:
  Symbol flag_;
};

/// Defines the <cmath> function `name` on symbols.
#define RESIDUA_ON_SYMBOLS(name)                                                  \
  RESIDUA_OPERATION(Of_##name, (V a, auto... more), name(a, more...))             \
  template <class Scalar, class... More>                                          \
  Symbol<Scalar> name(const Symbol<Scalar>& a, const More&... more) {             \
    return Symbol<Scalar>::template apply<Of_##name>(a, Symbol<Scalar>(more)...); \
  }

// clang-format off
RESIDUA_ON_SYMBOLS(abs)   RESIDUA_ON_SYMBOLS(sqrt)  RESIDUA_ON_SYMBOLS(cbrt)   RESIDUA_ON_SYMBOLS(hypot)
RESIDUA_ON_SYMBOLS(exp)   RESIDUA_ON_SYMBOLS(exp2)  RESIDUA_ON_SYMBOLS(expm1)  RESIDUA_ON_SYMBOLS(pow)
RESIDUA_ON_SYMBOLS(log)   RESIDUA_ON_SYMBOLS(log2)  RESIDUA_ON_SYMBOLS(log10)  RESIDUA_ON_SYMBOLS(log1p)
RESIDUA_ON_SYMBOLS(sin)   RESIDUA_ON_SYMBOLS(cos)   RESIDUA_ON_SYMBOLS(tan)    RESIDUA_ON_SYMBOLS(atan2)
RESIDUA_ON_SYMBOLS(asin)  RESIDUA_ON_SYMBOLS(acos)  RESIDUA_ON_SYMBOLS(atan)   RESIDUA_ON_SYMBOLS(fmod)
RESIDUA_ON_SYMBOLS(sinh)  RESIDUA_ON_SYMBOLS(cosh)  RESIDUA_ON_SYMBOLS(tanh)   RESIDUA_ON_SYMBOLS(copysign)
RESIDUA_ON_SYMBOLS(asinh) RESIDUA_ON_SYMBOLS(acosh) RESIDUA_ON_SYMBOLS(atanh)  RESIDUA_ON_SYMBOLS(round)
RESIDUA_ON_SYMBOLS(erf)   RESIDUA_ON_SYMBOLS(erfc)  RESIDUA_ON_SYMBOLS(lgamma) RESIDUA_ON_SYMBOLS(tgamma)
RESIDUA_ON_SYMBOLS(floor) RESIDUA_ON_SYMBOLS(ceil)  RESIDUA_ON_SYMBOLS(trunc)

#undef RESIDUA_ON_SYMBOLS
#undef RESIDUA_OPERATION

}  // namespace residua::detail
// clang-format on
