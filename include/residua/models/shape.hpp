#pragma once

// The base class of the stock shapes, with the hooks by which a shape takes part in the guess of a start.

#include <cmath>
#include <tuple>

#include "residua/models/sum.hpp"

namespace residua::detail {

/// How much of the data a shape explains. A guess places terms in this order, so that a background or a trend has been
/// subtracted before it looks for a peak.
enum class Breadth {
  linear,  ///< a background that is linear in all its parameters, and so needs no search
  trend,   ///< a rise or a fall
  wave,    ///< an oscillation
  local,   ///< a peak
};

/// A view of the parameters of one term, and of their bounds.
struct BoundedParameters {
  double* p;
  const double* lower;
  const double* upper;

  [[nodiscard]] bool allows(int j, double value) const { return value >= lower[j] && value <= upper[j]; }

  /// Whether parameter j should change its sign, where both signs give the same curve. A sign that is within the
  /// bounds is preferred, and if both are, the positive one.
  [[nodiscard]] bool prefers_negated(int j) const { return allows(j, -p[j]) && (-p[j] > 0 || !allows(j, p[j])); }

  /// Gives the preferred sign to a parameter, such as a width, whose sign does not affect the curve.
  void make_positive(int j) const {
    if (prefers_negated(j)) p[j] = -p[j];
  }
};

/// The base class of a stock shape with `Size` parameters, of which the first is its amplitude.
///
/// The shape defines `value(x, p)`, `name(j)` and, unless its breadth is linear, `propose(clues)`, which offers
/// candidate starts. It may also hide any of the hooks below. See StockModel for the other members.
template <class Derived, int Size>
struct Shape : Stock {
  static constexpr int size = Size;

  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    return self().value(x, p.data());
  }

  [[nodiscard]] std::tuple<Derived> terms() const { return std::tuple<Derived>(self()); }
  [[nodiscard]] Names names() const { return names_of(self()); }
  static constexpr Index parameter_count() { return Size; }
  static constexpr bool takes(int dimension) { return dimension == 0; }

  template <class Visit>
  void for_each_term(Visit visit) const {
    visit(self(), Index{0});
  }

  static constexpr Breadth breadth = Breadth::local;

  /// The parameter by which a guess sorts several terms of this shape.
  static constexpr int sorted_by = 1;

  /// Whether parameter j is a linear coefficient, so that a short fit finds it while the others are held. A phase
  /// counts as one, since with its amplitude it is the polar form of two.
  static constexpr bool is_linear(int j) { return j == 0; }

  /// Whether parameter j of a given curve changes when the shape's origin is moved.
  static constexpr bool depends_on_origin(int /*j*/) { return false; }

  /// A copy of the shape whose origin lies within the data. The guess works on that copy, since an amplitude that
  /// refers to a distant origin can overflow and is badly conditioned.
  Derived with_origin_in(const auto& /*sample*/, const double* /*p*/) const { return self(); }

  /// Converts p from the parameters of such a copy to those that give this shape the same curve. It returns false if
  /// they are out of the range of double.
  bool convert_from(const Derived& /*copy*/, double* /*p*/) const { return true; }

  /// Turns two copies of a term's parameters into two terms that add up to about the same curve. It returns false if
  /// the shape has no rule for that.
  static bool split(double* /*left*/, double* /*right*/) { return false; }

  /// Where several sets of parameters give the same curve, chooses the conventional one, such as a positive width.
  static void canonicalise(BoundedParameters /*parameters*/) {}

 private:
  [[nodiscard]] const Derived& self() const { return static_cast<const Derived&>(*this); }
};

/// Multiplies an amplitude by exp(logarithm). It returns false if the factor or the result is too near to overflow or
/// underflow for a fit to work with.
inline bool rescale_amplitude(double& amplitude, double logarithm) {
  // exp overflows at 709.8. The margin, a factor of 1e26, leaves room for the derivatives and the steps of the fit.
  constexpr double largest_logarithm = 650;
  const bool was_zero = amplitude == 0;
  amplitude *= std::exp(logarithm);
  return std::abs(logarithm) < largest_logarithm && (was_zero || std::isnormal(amplitude));
}

}  // namespace residua::detail
