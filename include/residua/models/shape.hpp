#pragma once

#include <cmath>
#include <tuple>

#include "residua/models/sum.hpp"

namespace residua::detail {

/// The order in which a guess places terms: what is broad comes first.
enum class Breadth { linear, trend, wave, local };

/// The parameters of one term, with their bounds.
struct Bounded {
  double* p;
  const double* lower;
  const double* upper;

  [[nodiscard]] bool allows(int j, double value) const { return value >= lower[j] && value <= upper[j]; }

  /// Whether `value` is a better way to write parameter j than the present one: within bounds and, unless the present
  /// one is not, positive.
  [[nodiscard]] bool prefers(int j, double value) const { return allows(j, value) && (value > 0 || !allows(j, p[j])); }

  /// For a parameter whose sign does not matter.
  void make_positive(int j) const {
    if (prefers(j, -p[j])) p[j] = -p[j];
  }
};

/// What the stock shapes share. Each defines `value(x, p)`, `name(j)` and, unless it is linear, `propose(clues)`.
///
/// A shape with an origin is guessed about another, within the data: `placed(sample, p)` is that copy of the shape, and
/// `adopt(copy, p)` rewrites the copy's parameters for this one, or says that they are out of range.
template <class Derived, int Size>
struct Shape : Stock {
  static constexpr int size = Size;
  static constexpr Breadth breadth = Breadth::local;
  static constexpr int sorted_by = 1;  ///< the parameter that puts several terms of this shape in order

  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    return self().value(x, p.data());
  }

  [[nodiscard]] std::tuple<Derived> terms() const { return std::tuple<Derived>(self()); }
  [[nodiscard]] Names names() const { return names_of(self()); }

  static constexpr bool takes(int dimension) { return dimension == 0; }

  /// Whether parameter j only scales the shape, or mixes fixed forms of it, so that it needs no search.
  static constexpr bool is_easy(int j) { return j == 0; }

  /// Whether parameter j depends on the origin.
  static constexpr bool moves(int /*j*/) { return false; }

  Derived placed(const auto& /*sample*/, const double* /*p*/) const { return self(); }
  bool adopt(const Derived& /*copy*/, double* /*p*/) const { return true; }

  /// Turns two copies of the parameters into halves that add up to about the same curve. False if there is no such
  /// rule.
  static bool split(double* /*left*/, double* /*right*/) { return false; }

  /// Chooses the usual one among the parameters that give the same curve.
  static void tidy(Bounded /*parameters*/) {}

 private:
  [[nodiscard]] const Derived& self() const { return static_cast<const Derived&>(*this); }
};

/// Multiplies an amplitude by exp(logarithm). False if that leaves no room to compute with it.
inline bool rescale_amplitude(double& amplitude, double logarithm) {
  const bool vanishes = amplitude == 0;
  amplitude *= std::exp(logarithm);
  return std::abs(logarithm) < 650 && (vanishes || std::isnormal(amplitude));
}

}  // namespace residua::detail
