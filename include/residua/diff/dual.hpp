#pragma once

// Automatic differentiation by dual numbers. A dual number holds a value and its derivatives by the parameters, and
// each operation on it applies the chain rule, as with Ceres's Jet. The rules are written once, here and in
// dual_functions.hpp. They serve forward mode, the tape and the trace, which differ only in how values and
// derivatives are held.

#include <limits>
#include <ostream>

#include "residua/diff/dual_functions.hpp"
#include "residua/diff/partials.hpp"
#include "residua/simd/lanes.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

// The library cannot add a hint to a compiler's error in the body of a model. But such an error names the type of the
// dual number, so the name of its namespace gives the hint.
namespace write_exp_not_std_exp_and_auto_not_double {

/// A value with its derivatives: the type T that generic models are called with.
///
/// `Value` is Lanes, a Symbol while tracing, or another Dual for second derivatives. `Slopes` holds the derivatives: it
/// is Partials in forward mode, and NodePartials in reverse mode. Operators and functions are hidden friends, so that
/// plain numbers convert on either side and unqualified calls find them.
template <class Value, class Slopes>
class Dual : public DualFunctions<Dual<Value, Slopes>, Value> {
 public:
  using Scalar = typename Value::Scalar;
  using Condition = typename Value::Condition;

  Dual() : value(0) {}
  template <Arithmetic A>
  Dual(A number) : value(number) {}
  /// A comparison converts to 1 or 0, as in `(x > p[0]) * p[1]`.
  Dual(Condition condition) : value(select(condition, Value(1), Value(0))) {}
  Dual(const Value& its_value, const Slopes& its_slopes) : value(its_value), slopes(its_slopes) {}

  // Copied member by member: GCC would copy so large an aggregate through memory, which costs more than the model.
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

  /// The same where `factor` may be infinite. A derivative of zero then stays zero rather than becoming NaN, as that of
  /// sqrt(p x) by p must at x = 0.
  [[nodiscard]] Slopes times_unbounded(const Value& factor) const {
    const Condition is_infinite = isinf(factor);
    return slopes.map([&](const Value& slope) { return select(is_infinite & (slope == 0), Value(0), slope * factor); });
  }

  /// The dual number f(this), from the value of f and a function that gives f'. That is not called for a constant.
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
  /// The same call as on Lanes, which the division of nested dual numbers makes.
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
    const auto where_true = [&](const Value& slope) { return select(condition, slope, Value(0)); };
    const auto where_false = [&](const Value& slope) { return select(condition, Value(0), slope); };
    return {select(condition, a.value, b.value), a.slopes.map(where_true) + b.slopes.map(where_false)};
  }
  friend Dual select(bool condition, const Dual& a, const Dual& b) { return condition ? a : b; }

  /// Prints the value in lane 0, for debugging a model.
  friend std::ostream& operator<<(std::ostream& out, const Dual& a) { return out << first_lane_value(a); }

  // These two turn likely mistakes in a model into errors that explain them. A conversion to a plain number cannot be
  // caught in the same way, since even a deleted one makes `?:` ambiguous.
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

/// The value in lane 0 of a dual number or of lanes. A plain number is returned as it is.
template <class T>
auto first_lane_value(const T& a) {
  if constexpr (Arithmetic<T>) return a;
  else if constexpr (requires { a.value; }) return first_lane_value(a.value);
  else return a[0];
}

/// A forward-mode dual number with N derivatives. With none it evaluates a generic model for its value alone.
template <class Value, int N>
using Forward = Dual<Value, Partials<Value, N>>;

}  // namespace residua::detail
RESIDUA_END_INLINE

// These let a model use dual numbers with std::numeric_limits, and in Eigen expressions together with plain numbers.

template <class Value, class Slopes>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): the standard allows this for a type of the program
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
