#pragma once

// Stock models that rise or fall: polynomials, the exponential, the power law and the logistic step.

#include <array>
#include <cmath>
#include <string>

#include "residua/models/features.hpp"
#include "residua/models/shape.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The base class of a polynomial in x - origin, whose parameters are its coefficients in ascending order.
template <class Derived, int Degree>
struct PolynomialShape : Shape<Derived, Degree + 1> {
  static_assert(Degree >= 0, "The degree of a polynomial is 0 or more.");

  PolynomialShape() = default;
  /// The coefficients are those of the powers of x - origin. They lose digits if the origin is far from the data.
  explicit PolynomialShape(double its_origin) : origin(its_origin) {}

  double origin = 0;  ///< the x from which the formula measures

  template <class X, class T>
  T value(const X& x, const T* p) const {
    T result = p[Degree];
    RESIDUA_UNROLL
    for (int k = Degree - 1; k >= 0; --k) result = result * (x - origin) + p[k];
    return result;
  }

  static constexpr Breadth breadth = Breadth::linear;
  static constexpr bool is_linear(int /*j*/) { return true; }
  static constexpr bool depends_on_origin(int j) { return j < Degree; }

  Derived with_origin_in(const auto& sample, const double* /*p*/) const {
    return Derived(sample.low[0] + sample.span() / 2);
  }

  /// Shifts the coefficients to this origin, by repeated synthetic division (a Taylor shift).
  bool convert_from(const Derived& copy, double* p) const {
    for (int done = 0; done < Degree; ++done) {
      for (int k = Degree - 1; k >= done; --k) p[k] += (origin - copy.origin) * p[k + 1];
    }
    return first_not_finite(p, Degree + 1) < 0;
  }
};

/// Proposes rates of both signs for a shape exp(-rate u), where u covers `span`, and multiplies each by `sign`. They
/// run from a curve that hardly bends to one that dies away within the length `first` at the low end of u, or within
/// `last` at the high end.
template <int Dimension>
void propose_decays(Clues<Dimension>& clues, double sign, double span, double first, double last) {
  // The candidates for the decay, which is rate * span, form a geometric sequence with this ratio. A fit converges from
  // a rate that is wrong by about that factor, so a finer one would only cost time.
  constexpr double ratio = 3;
  constexpr double always_reached = 10;  // so that even a few points get a steep candidate
  constexpr double most_decay = 1e9;     // ends the sequence where repeated values of x make `first` or `last` zero
  for (const double direction : {1, -1}) {
    const double steepest = std::fmin(span / (direction > 0 ? first : last), most_decay);
    for (double decay = 1 / ratio; decay < std::max(ratio * steepest, always_reached); decay *= ratio) {
      clues.propose({1, sign * direction * decay / span});
    }
  }
}

}  // namespace detail

namespace models {

/// A constant, named background. It takes an x with any number of predictors.
struct Constant : detail::Shape<Constant, 1> {
  template <class X, class T>
  T value(const X& /*x*/, const T* p) const {
    return p[0];
  }

  static const char* name(int /*j*/) { return "background"; }
  static constexpr detail::Breadth breadth = detail::Breadth::linear;
  static constexpr bool takes(int /*dimension*/) { return true; }
};

/// The straight line intercept + slope (x - origin).
struct Line : detail::PolynomialShape<Line, 1> {
  using PolynomialShape::PolynomialShape;
  static const char* name(int j) { return j == 0 ? "intercept" : "slope"; }
};

/// The polynomial c0 + c1 (x - origin) + c2 (x - origin)^2 + ...
template <int Degree>
struct Polynomial : detail::PolynomialShape<Polynomial<Degree>, Degree> {
  using detail::PolynomialShape<Polynomial, Degree>::PolynomialShape;
  static std::string name(int j) { return std::string("c") += std::to_string(j); }
};

/// The decay amplitude exp(-rate (x - origin)). A negative rate is growth.
struct Exponential : detail::Shape<Exponential, 2> {
  Exponential() = default;
  /// The amplitude is the value at x = origin. It can overflow if that is far from the data.
  explicit Exponential(double its_origin) : origin(its_origin) {}

  double origin = 0;  ///< the x from which the formula measures

  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] * exp(p[1] * (origin - x));
  }

  static const char* name(int j) { return j == 0 ? "amplitude" : "rate"; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;
  static constexpr bool depends_on_origin(int j) { return j == 0; }

  /// Puts the origin at the end of the data where the curve is largest, so that the exponential cannot overflow.
  static Exponential with_origin_in(const auto& sample, const double* p) {
    return Exponential(p[1] > 0 ? sample.low[0] : sample.high[0]);
  }
  bool convert_from(const Exponential& copy, double* p) const {
    return detail::rescale_amplitude(p[0], p[1] * (copy.origin - origin));
  }

  static void propose(auto& clues) {
    const auto& sample = clues.sample;
    // A decay that is over within fewer points than these cannot be told from an outlier.
    const Index few = std::min<Index>(3, sample.size() - 1);
    detail::propose_decays(clues, 1, sample.span(), sample[few].x[0] - sample.low[0],
                           sample.high[0] - sample[sample.size() - 1 - few].x[0]);
  }
};

/// The power law amplitude (x / unit)^exponent.
struct PowerLaw : detail::Shape<PowerLaw, 2> {
  PowerLaw() = default;
  /// The amplitude is the value at x = unit.
  explicit PowerLaw(double its_unit) : unit(its_unit) {}

  double unit = 1;  ///< the x at which the value is the amplitude

  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] * pow(x * (1 / unit), p[1]);
  }

  static const char* name(int j) { return j == 0 ? "amplitude" : "exponent"; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;
  static constexpr bool depends_on_origin(int j) { return j == 0; }

  /// Puts the unit at the end of the data where the curve is largest, so that the power cannot overflow.
  [[nodiscard]] PowerLaw with_origin_in(const auto& sample, const double* p) const {
    const double end = (p[1] > 0) == (unit > 0) ? sample.high[0] : sample.low[0];
    return PowerLaw(end / unit > 0 ? end : unit);
  }
  bool convert_from(const PowerLaw& copy, double* p) const {
    return detail::rescale_amplitude(p[0], p[1] * std::log(unit / copy.unit));
  }

  /// A power law is an exponential in log x, whose rate is minus the exponent.
  static void propose(auto& clues) {
    // Data that reach x = 0 have no finite span of log x, so a factor of about 20 in x is assumed.
    constexpr double assumed_span = 3;
    // The steepest candidates die away within these shares of the span, which are empirical.
    constexpr double first_share = 1.0 / 16, last_share = 1.0 / 32;
    const double logarithmic = std::abs(std::log(clues.sample.high[0] / clues.sample.low[0]));
    const double span = std::isnormal(logarithmic) ? logarithmic : assumed_span;
    detail::propose_decays(clues, -1, span, span * first_share, span * last_share);
  }
};

/// The step amplitude / (1 + exp(-rate (x - centre))). With a negative rate it falls from the amplitude to zero.
struct Logistic : detail::Shape<Logistic, 3> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    using detail::select;
    const T z = p[2] * (x - p[1]);
    const T tail = exp(-abs(z));  // unlike exp(-z), this cannot overflow
    return p[0] * select(z < 0, tail, T(1)) / (1 + tail);
  }

  static const char* name(int j) { return std::array{"amplitude", "centre", "rate"}.data()[j]; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;

  /// In a sum with a constant, both signs of the rate fit equally well. The positive one comes first, and so wins.
  static void propose(auto& clues) {
    // With rate = steepness / extent, about two thirds of the step lie within the window.
    constexpr double steepness = 3;
    for (const double direction : {1, -1}) {
      detail::find_features(clues, detail::Feature::step, 1, [&](double sign, double centre, double extent) {
        clues.propose({sign * direction, centre, steepness * direction / extent});
      });
    }
  }
};

}  // namespace models
}  // namespace residua::RESIDUA_TARGET
