#pragma once

#include <limits>
#include <ostream>

#include "residua/diff/dual_functions.hpp"
#include "residua/diff/partials.hpp"
#include "residua/simd/lanes.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

// No sentence of ours can precede a compiler's complaint about the body of a model, but that complaint names the type.
namespace write_exp_not_std_exp_and_auto_not_double {

/// A value with its derivatives: the type T that generic models are called with.
///
/// `Value` is Lanes, or another Dual for second derivatives. `Slopes` is Partials or Tape::Partials. Operators and
/// functions are hidden friends, so that plain numbers convert on either side and unqualified calls find them.
template <class Value, class Slopes>
class Dual : public DualFunctions<Dual<Value, Slopes>, Value> {
 public:
  using Scalar = typename Value::Scalar;
  using Condition = typename Value::Condition;

  Dual() : value(0) {}
  template <Arithmetic A>
  Dual(A number) : value(number) {}
  /// 1 or 0, as in `(x > p[0]) * p[1]`.
  Dual(Condition condition) : value(select(condition, Value(1), Value(0))) {}
  Dual(const Value& its_value, const Slopes& its_slopes) : value(its_value), slopes(its_slopes) {}

  // Member by member: GCC copies a whole aggregate of this size through memory, which costs more than the model.
  Dual(const Dual& other) : value(other.value), slopes(other.slopes) {}
  Dual& operator=(const Dual& other) {
    value = other.value;
    slopes = other.slopes;
    return *this;
  }

  static Dual constant(const Value& its_value) { return {its_value, Slopes()}; }
  [[nodiscard]] bool is_constant() const { return slopes.is_zero(); }

  /// The chain rule: these derivatives times `factor`.
  [[nodiscard]] Slopes times(const Value& factor) const {
    return slopes.map([&](const Value& slope) { return slope * factor; });
  }

  /// The same where `factor` may be infinite. A derivative of zero stays zero, as that of sqrt(p x) does at x = 0.
  [[nodiscard]] Slopes times_steep(const Value& factor) const {
    const Condition steep = isinf(factor);
    return slopes.map([&](const Value& slope) { return select(steep & (slope == 0), Value(0), slope * factor); });
  }

  /// f(this), given its value and a function that gives f', which is not called for a constant.
  template <class Derivative>
  [[nodiscard]] Dual chain(const Value& result, Derivative derivative) const {
    if (is_constant()) return constant(result);
    return {result, times(derivative())};
  }

  friend Dual operator+(const Dual& a) { return a; }
  friend Dual operator-(const Dual& a) {
    return {-a.value, a.slopes.map([](const Value& slope) { return -slope; })};
  }
  friend Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slopes + b.slopes}; }
  friend Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slopes + (-b).slopes}; }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.times(b.value) + b.times(a.value)};
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    if (a.is_constant() && b.is_constant()) return constant(a.value / b.value);
    const Value inverse = 1 / b.value;
    const Value result = quotient(a.value, b.value, inverse);
    return {result, a.times(inverse) + b.times(result * -inverse)};
  }
  /// What Lanes offers under this name, for nesting.
  friend Dual quotient(const Dual& a, const Dual& b, const Dual& /*inverse*/) { return a / b; }

  Dual& operator+=(const Dual& b) { return *this = *this + b; }
  Dual& operator-=(const Dual& b) { return *this = *this - b; }
  Dual& operator*=(const Dual& b) { return *this = *this * b; }
  Dual& operator/=(const Dual& b) { return *this = *this / b; }

  friend Condition operator<(const Dual& a, const Dual& b) { return a.value < b.value; }
  friend Condition operator<=(const Dual& a, const Dual& b) { return a.value <= b.value; }
  friend Condition operator>(const Dual& a, const Dual& b) { return a.value > b.value; }
  friend Condition operator>=(const Dual& a, const Dual& b) { return a.value >= b.value; }
  friend Condition operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
  friend Condition operator!=(const Dual& a, const Dual& b) { return a.value != b.value; }
  friend Condition isnan(const Dual& a) { return isnan(a.value); }
  friend Condition isinf(const Dual& a) { return isinf(a.value); }
  friend Condition isfinite(const Dual& a) { return isfinite(a.value); }

  /// `condition ? a : b` with no branch. Both are evaluated, and the one that is not chosen may be NaN.
  friend Dual select(Condition condition, const Dual& a, const Dual& b) {
    return {select(condition, a.value, b.value), a.slopes.map([&](const Value& slope) {
              return select(condition, slope, Value(0));
            }) + b.slopes.map([&](const Value& slope) { return select(condition, Value(0), slope); })};
  }
  friend Dual select(bool condition, const Dual& a, const Dual& b) { return condition ? a : b; }

  /// The value in lane 0, for looking inside a model.
  friend std::ostream& operator<<(std::ostream& out, const Dual& a) { return out << number_in(a); }

  // Likely mistakes. A conversion to a number cannot join them: even a deleted one makes `?:` ambiguous.
  template <class TheModelTakesXThenPAndThisIsOneNumber>
  void operator[](TheModelTakesXThenPAndThisIsOneNumber) const = delete;
  template <Arithmetic A>
  friend auto operator+=(A& /*sum*/, const Dual& /*term*/) {
    static_assert(never<A>,
                  "A plain number cannot hold derivatives: begin the sum with `decltype(x) sum = 0` or, where x is not "
                  "auto, with `auto sum = 0 * p[0]`.");
  }

  Value value;
  Slopes slopes;
};

}  // namespace write_exp_not_std_exp_and_auto_not_double
using write_exp_not_std_exp_and_auto_not_double::Dual;

/// The plain value of a number of any kind, in lane 0.
template <class T>
auto number_in(const T& a) {
  if constexpr (Arithmetic<T>) return a;
  else if constexpr (requires { a.value; }) return number_in(a.value);
  else return a[0];
}

/// A forward-mode dual number with N derivatives. With none it evaluates a generic model for its value alone.
template <class Value, int N>
using Forward = Dual<Value, Partials<Value, N>>;

}  // namespace residua::detail
RESIDUA_END_INLINE

template <class Value, class Slopes>
struct std::numeric_limits<residua::detail::Dual<Value, Slopes>> : std::numeric_limits<typename Value::Scalar> {};

namespace Eigen {

template <class Value, class Slopes>
struct NumTraits<residua::detail::Dual<Value, Slopes>> : NumTraits<typename Value::Scalar> {
  using Real = residua::detail::Dual<Value, Slopes>;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = Real;
  enum { RequireInitialization = 1 };  // NOLINT(readability-identifier-naming)
};

template <class Value, class Slopes, std::floating_point Number, class Operation>
struct ScalarBinaryOpTraits<residua::detail::Dual<Value, Slopes>, Number, Operation> {
  using ReturnType = residua::detail::Dual<Value, Slopes>;
};

template <class Value, class Slopes, std::floating_point Number, class Operation>
struct ScalarBinaryOpTraits<Number, residua::detail::Dual<Value, Slopes>, Operation> {
  using ReturnType = residua::detail::Dual<Value, Slopes>;
};

}  // namespace Eigen
