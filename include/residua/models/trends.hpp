#pragma once

// Stock models that rise or fall: polynomials, the exponential, the power law and the logistic step.

#include <array>
#include <cmath>
#include <string>

#include "residua/models/features.hpp"
#include "residua/models/shape.hpp"

namespace residua {  // the same in every build
namespace detail {

template <class Derived, int Degree>
struct PolynomialShape : Shape<Derived, Degree + 1> {
  static_assert(Degree >= 0, "The degree of a polynomial is 0 or more.");

  PolynomialShape() = default;
  explicit PolynomialShape(double its_origin) : origin(its_origin) {}

  double origin = 0;

  template <class X, class T>
  T value(const X& x, const T* p) const {
    T result = p[Degree];
    RESIDUA_UNROLL
    for (int k = Degree - 1; k >= 0; --k) result = result * (x - origin) + p[k];
    return result;
  }

  static constexpr Breadth breadth = Breadth::linear;
  static constexpr bool is_easy(int /*j*/) { return true; }
  static constexpr bool moves(int j) { return j < Degree; }

  Derived placed(const auto& sample, const double* /*p*/) const { return Derived(sample.low[0] + sample.span() / 2); }

  /// Taylor's shift, by repeated Horner steps.
  bool adopt(const Derived& copy, double* p) const {
    for (int done = 0; done < Degree; ++done) {
      for (int k = Degree - 1; k >= done; --k) p[k] += (origin - copy.origin) * p[k + 1];
    }
    return first_not_finite(p, Degree + 1) < 0;
  }
};

/// Proposes exponents, in factors of three, for a shape exp(-exponent u): from those that hardly bend it over the
/// `span` of u to those that leave only the `first` or the `last` stretch of it.
template <int Dimension>
void propose_decays(Clues<Dimension>& clues, double sign, double span, double first, double last) {
  for (const double direction : {1, -1}) {
    const double steepest = std::fmin(span / (direction > 0 ? first : last), 1e9);
    for (double decay = 1.0 / 3; decay < std::max(3 * steepest, 10.0); decay *= 3) {
      clues.propose({1, sign * direction * decay / span});
    }
  }
}

}  // namespace detail

namespace models {

/// background, whatever x is.
struct Constant : detail::Shape<Constant, 1> {
  template <class X, class T>
  T value(const X& /*x*/, const T* p) const {
    return p[0];
  }

  static const char* name(int /*j*/) { return "background"; }
  static constexpr detail::Breadth breadth = detail::Breadth::linear;
  static constexpr bool takes(int /*dimension*/) { return true; }
};

/// intercept + slope (x - origin).
struct Line : detail::PolynomialShape<Line, 1> {
  using PolynomialShape::PolynomialShape;
  static const char* name(int j) { return j == 0 ? "intercept" : "slope"; }
};

/// c0 + c1 (x - origin) + c2 (x - origin)^2 + ...
template <int Degree>
struct Polynomial : detail::PolynomialShape<Polynomial<Degree>, Degree> {
  using detail::PolynomialShape<Polynomial, Degree>::PolynomialShape;
  static std::string name(int j) { return std::string("c") += std::to_string(j); }
};

/// amplitude exp(-rate (x - origin)). A negative rate is growth.
struct Exponential : detail::Shape<Exponential, 2> {
  Exponential() = default;
  explicit Exponential(double its_origin) : origin(its_origin) {}

  double origin = 0;

  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] * exp(p[1] * (origin - x));
  }

  static const char* name(int j) { return j == 0 ? "amplitude" : "rate"; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;
  static constexpr bool moves(int j) { return j == 0; }

  /// About the end at which it is largest.
  static Exponential placed(const auto& sample, const double* p) {
    return Exponential(p[1] > 0 ? sample.low[0] : sample.high[0]);
  }
  bool adopt(const Exponential& copy, double* p) const {
    return detail::rescale_amplitude(p[0], p[1] * (copy.origin - origin));
  }

  static void propose(auto& clues) {
    const auto& sample = clues.sample;
    const Index few = std::min<Index>(3, sample.size() - 1);
    detail::propose_decays(clues, 1, sample.span(), sample[few].x[0] - sample.low[0],
                           sample.high[0] - sample[sample.size() - 1 - few].x[0]);
  }
};

/// amplitude (x / unit)^exponent.
struct PowerLaw : detail::Shape<PowerLaw, 2> {
  PowerLaw() = default;
  explicit PowerLaw(double its_unit) : unit(its_unit) {}

  double unit = 1;

  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] * pow(x * (1 / unit), p[1]);
  }

  static const char* name(int j) { return j == 0 ? "amplitude" : "exponent"; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;
  static constexpr bool moves(int j) { return j == 0; }

  /// About the end at which it is largest.
  [[nodiscard]] PowerLaw placed(const auto& sample, const double* p) const {
    const double end = (p[1] > 0) == (unit > 0) ? sample.high[0] : sample.low[0];
    return PowerLaw(end / unit > 0 ? end : unit);
  }
  bool adopt(const PowerLaw& copy, double* p) const {
    return detail::rescale_amplitude(p[0], p[1] * std::log(unit / copy.unit));
  }

  static void propose(auto& clues) {
    const double logarithmic = std::abs(std::log(clues.sample.high[0] / clues.sample.low[0]));
    const double span = std::isnormal(logarithmic) ? logarithmic : 3;
    detail::propose_decays(clues, -1, span, span / 16, span / 32);
  }
};

/// amplitude / (1 + exp(-rate (x - centre))). With a negative rate it starts at the amplitude and ends at zero.
struct Logistic : detail::Shape<Logistic, 3> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    using detail::select;
    const T z = p[2] * (x - p[1]);
    const T tail = exp(-abs(z));  // which cannot overflow
    return p[0] * select(z < 0, tail, T(1)) / (1 + tail);
  }

  static const char* name(int j) { return std::array{"amplitude", "centre", "rate"}.data()[j]; }
  static constexpr detail::Breadth breadth = detail::Breadth::trend;

  /// Beside a constant both signs of the rate fit alike, and the one that is proposed first is kept.
  static void propose(auto& clues) {
    for (const double direction : {1, -1}) {
      detail::find_features(clues, detail::Feature::step, 1, [&](double sign, double centre, double extent) {
        clues.propose({sign * direction, centre, 3 * direction / extent});
      });
    }
  }
};

}  // namespace models
}  // namespace residua
