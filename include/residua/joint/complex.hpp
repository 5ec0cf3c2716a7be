#pragma once

#include <complex>
#include <concepts>
#include <type_traits>

#include "residua/diff/dual.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// A real number that may be combined with a Complex<T>: a plain one, or a T.
template <class Real, class T>
concept RealOperand = Arithmetic<Real> || std::same_as<Real, T>;

/// A complex number whose parts are a generic model's T. It has the operations and functions of std::complex that are
/// listed below, with the same meanings except as noted at `sqrt` and `pow`; call them unqualified.
///
/// The standard leaves std::complex<T> unspecified unless T is a floating-point type, and its implementations branch on
/// each part. Nothing here branches, so a model that uses it still runs on SIMD lanes.
template <class T>
class Complex {
 public:
  /// Zero.
  Complex() = default;
  /// From its two parts.
  Complex(const T& real_part, const T& imaginary_part) : re_(real_part), im_(imaginary_part) {}
  /// From a real number.
  template <RealOperand<T> Real>
  Complex(const Real& number) : re_(static_cast<T>(number)) {}
  /// From a constant, such as the literal 1i.
  template <std::floating_point Number>
  Complex(const std::complex<Number>& z) : re_(static_cast<T>(z.real())), im_(static_cast<T>(z.imag())) {}

  /// The real and the imaginary part.
  [[nodiscard]] T real() const { return re_; }
  [[nodiscard]] T imag() const { return im_; }

  friend Complex operator+(const Complex& z) { return z; }
  friend Complex operator-(const Complex& z) { return {-z.re_, -z.im_}; }
  friend Complex operator+(const Complex& a, const Complex& b) { return {a.re_ + b.re_, a.im_ + b.im_}; }
  friend Complex operator-(const Complex& a, const Complex& b) { return {a.re_ - b.re_, a.im_ - b.im_}; }
  friend Complex operator*(const Complex& a, const Complex& b) {
    return {a.re_ * b.re_ - a.im_ * b.im_, a.re_ * b.im_ + a.im_ * b.re_};
  }
  friend Complex operator/(const Complex& a, const Complex& b) { return a * b.inverse(); }

  // These overloads for a real operand take half the work of converting it to a complex one.
  template <RealOperand<T> Real>
  friend Complex operator*(const Complex& z, const Real& factor) {
    return {z.re_ * static_cast<T>(factor), z.im_ * static_cast<T>(factor)};
  }
  template <RealOperand<T> Real>
  friend Complex operator*(const Real& factor, const Complex& z) {
    return z * factor;
  }
  template <RealOperand<T> Real>
  friend Complex operator/(const Complex& z, const Real& divisor) {
    return z * (1 / static_cast<T>(divisor));
  }
  template <RealOperand<T> Real>
  friend Complex operator/(const Real& number, const Complex& z) {
    return z.inverse() * number;
  }

  Complex& operator+=(const Complex& b) { return *this = *this + b; }
  Complex& operator-=(const Complex& b) { return *this = *this - b; }
  Complex& operator*=(const Complex& b) { return *this = *this * b; }
  Complex& operator/=(const Complex& b) { return *this = *this / b; }

  friend T real(const Complex& z) { return z.re_; }
  friend T imag(const Complex& z) { return z.im_; }
  friend T norm(const Complex& z) { return z.re_ * z.re_ + z.im_ * z.im_; }
  friend T abs(const Complex& z) { return z.length(); }
  friend T arg(const Complex& z) { return z.angle(); }
  friend Complex conj(const Complex& z) { return {z.re_, -z.im_}; }

  // The branch cuts are those of std::complex, except that sqrt takes an imaginary part of -0 to be on the upper side.
  friend Complex exp(const Complex& z) { return z.exponential(); }
  friend Complex log(const Complex& z) { return z.logarithm(); }
  friend Complex sqrt(const Complex& z) { return z.square_root(); }
  friend Complex sinh(const Complex& z) { return z.hyperbolic(true); }
  friend Complex cosh(const Complex& z) { return z.hyperbolic(false); }
  friend Complex tanh(const Complex& z) { return z.hyperbolic_tangent(); }
  friend Complex sin(const Complex& z) { return -sinh(z.times_i()).times_i(); }
  friend Complex cos(const Complex& z) { return cosh(z.times_i()); }
  friend Complex tan(const Complex& z) { return -tanh(z.times_i()).times_i(); }

  /// exp(exponent log(base)). Zero to any power is taken to be zero, which a spectrum needs at zero frequency.
  friend Complex pow(const Complex& base, const Complex& exponent) {
    const auto is_zero = (base.re_ == 0) & (base.im_ == 0);
    return select_complex(is_zero, T(0), exp(exponent * log(select_complex(is_zero, T(1), base))));
  }

 private:
  template <class Condition>
  static T select_real(Condition condition, const T& a, const T& b) {
    if constexpr (Arithmetic<T>) return condition ? a : b;
    else return select(condition, a, b);
  }
  template <class Condition>
  static Complex select_complex(Condition condition, const Complex& a, const Complex& b) {
    return {select_real(condition, a.re_, b.re_), select_real(condition, a.im_, b.im_)};
  }

  [[nodiscard]] Complex times_i() const { return {-im_, re_}; }

  /// 1 / z. It scales z first, so that no square overflows or underflows. The scale cancels, so it needs no
  /// derivatives.
  [[nodiscard]] Complex inverse() const {
    using std::abs;
    T scale;
    if constexpr (Arithmetic<T>) scale = 1 / (abs(re_) + abs(im_));
    else scale = T::constant(1 / (abs(re_.value) + abs(im_.value)));
    const Complex unit = *this * scale;
    return conj(unit) * (1 / norm(unit)) * scale;
  }

  [[nodiscard]] T length() const {
    using std::hypot;
    return hypot(re_, im_);
  }
  [[nodiscard]] T angle() const {
    using std::atan2;
    return atan2(im_, re_);
  }
  [[nodiscard]] Complex exponential() const {
    using std::cos, std::exp, std::sin;
    return Complex(cos(im_), sin(im_)) * exp(re_);
  }
  [[nodiscard]] Complex logarithm() const {
    using std::log;
    return {log(length()), angle()};
  }

  /// The larger part of the root comes from a sum that cannot cancel, and the smaller part is derived from the larger.
  [[nodiscard]] Complex square_root() const {
    using std::abs, std::sqrt;
    const T larger = sqrt((length() + abs(re_)) / 2);
    const T smaller = im_ / select_real(larger == 0, T(1), 2 * larger);
    const T side = select_real(im_ < 0, T(-1), T(1));
    return select_complex(re_ < 0, {side * smaller, side * larger}, {larger, smaller});
  }

  /// sinh z if `is_sine`, and otherwise cosh z.
  [[nodiscard]] Complex hyperbolic(bool is_sine) const {
    using std::cos, std::cosh, std::sin, std::sinh;
    return {(is_sine ? sinh(re_) : cosh(re_)) * cos(im_), (is_sine ? cosh(re_) : sinh(re_)) * sin(im_)};
  }

  /// tanh(a + i b) = (tanh a + i sin b cos b sech^2 a) / (cos^2 b + tanh^2 a sin^2 b), which overflows for no a.
  [[nodiscard]] Complex hyperbolic_tangent() const {
    using std::abs, std::cos, std::exp, std::sin, std::tanh;
    const T t = tanh(re_), s = sin(im_), c = cos(im_);
    const T decay = exp(-2 * abs(re_));
    return Complex(t, s * c * 4 * decay / ((1 + decay) * (1 + decay))) / (c * c + t * t * s * s);
  }

  T re_ = 0;
  T im_ = 0;
};

template <class T>
inline constexpr bool is_dual = false;
template <class Value, class Slopes>
inline constexpr bool is_dual<Dual<Value, Slopes>> = true;
template <class T>
concept DualNumber = is_dual<T>;

// Arithmetic between a std::complex, such as the literal 1i, and a model's T gives a Complex<T>.
// clang-format off
template <class F, DualNumber T> auto operator+(const std::complex<F>& z, const T& a) { return Complex<T>(z) + a; }
template <class F, DualNumber T> auto operator+(const T& a, const std::complex<F>& z) { return a + Complex<T>(z); }
template <class F, DualNumber T> auto operator-(const std::complex<F>& z, const T& a) { return Complex<T>(z) - a; }
template <class F, DualNumber T> auto operator-(const T& a, const std::complex<F>& z) { return a - Complex<T>(z); }
template <class F, DualNumber T> auto operator*(const std::complex<F>& z, const T& a) { return Complex<T>(z) * a; }
template <class F, DualNumber T> auto operator*(const T& a, const std::complex<F>& z) { return a * Complex<T>(z); }
template <class F, DualNumber T> auto operator/(const std::complex<F>& z, const T& a) { return Complex<T>(z) / a; }
template <class F, DualNumber T> auto operator/(const T& a, const std::complex<F>& z) { return a / Complex<T>(z); }
// clang-format on

}  // namespace detail

/// The complex number of a generic model, as in `residua::Complex(p[0], p[1])`.
using detail::Complex;

}  // namespace residua
