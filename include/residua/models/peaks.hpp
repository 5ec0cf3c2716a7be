#pragma once

// Stock peaks. The amplitude of each is its height, and is negative for a dip.

#include <array>
#include <cmath>
#include <numbers>

#include "residua/models/features.hpp"
#include "residua/models/shape.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The base class of a peak whose parameters are its amplitude, centre and width, and optionally a mixing fraction.
template <class Derived, int Size>
struct PeakShape : Shape<Derived, Size> {
  static const char* name(int j) { return std::array{"amplitude", "centre", "width", "fraction"}.data()[j]; }
  static void canonicalise(BoundedParameters parameters) { parameters.make_positive(2); }

  /// Splits a peak into two that keep the area (2 * 0.8 / 1.6 = 1) and the variance (0.6^2 + 0.8^2 = 1) of a Gaussian.
  static bool split(double* left, double* right) {
    left[1] -= 0.6 * left[2];
    right[1] += 0.6 * right[2];
    left[2] = right[2] *= 0.8;
    left[0] = right[0] /= 1.6;
    return true;
  }

  static void propose(auto& clues) {
    // The mean of a window differs most from its neighbours' when it covers about this many widths of the peak.
    constexpr double widths_per_window = 2.5;
    find_features(clues, Feature::peak, 1, [&](double sign, double centre, double extent) {
      const double width = extent / widths_per_window;
      if constexpr (Size == 4) clues.propose({sign, centre, width, 0.5});  // The last is the Lorentzian fraction.
      else clues.propose({sign, centre, width});
    });
  }
};

/// ((x - centre) / width)^2, written with a reciprocal so that the division can leave the loop over x.
template <class X, class T>
T squared_distance(const X& x, const T& centre, const T& width) {
  const T distance = (x - centre) * (1 / width);
  return distance * distance;
}

}  // namespace detail

namespace models {

/// The peak amplitude exp(-u^2 / 2) with u = (x - centre) / width, so the width is the standard deviation.
struct Gaussian : detail::PeakShape<Gaussian, 3> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] * exp(-0.5F * detail::squared_distance(x, p[1], p[2]));
  }
};

/// The peak amplitude / (1 + u^2) with u = (x - centre) / width, so the width is the half width at half height.
struct Lorentzian : detail::PeakShape<Lorentzian, 3> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] / (1 + detail::squared_distance(x, p[1], p[2]));
  }
};

/// The peak amplitude (fraction / (1 + u^2) + (1 - fraction) 2^(-u^2)) with u = (x - centre) / width. It mixes a
/// Lorentzian and a Gaussian of the same half width at half height.
struct PseudoVoigt : detail::PeakShape<PseudoVoigt, 4> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    const T square = detail::squared_distance(x, p[1], p[2]);
    const T gaussian = exp(T(-std::numbers::ln2_v<long double>) * square);
    return p[0] * (gaussian + p[3] * (1 / (1 + square) - gaussian));
  }
};

/// A peak over two predictors: amplitude exp(-(u^2 + v^2) / 2) with
/// u = (x[0] - centre_x) / width_x and v = (x[1] - centre_y) / width_y.
struct Gaussian2d : detail::Shape<Gaussian2d, 5> {
  template <class X, class T>
  T value(const X& x, const T* p) const {
    return p[0] *
           exp(-0.5F * (detail::squared_distance(x[0], p[1], p[3]) + detail::squared_distance(x[1], p[2], p[4])));
  }

  static const char* name(int j) {
    return std::array{"amplitude", "centre_x", "centre_y", "width_x", "width_y"}.data()[j];
  }
  static constexpr bool takes(int dimension) { return dimension == 2; }

  static void canonicalise(detail::BoundedParameters parameters) {
    for (const int width : {3, 4}) parameters.make_positive(width);
  }

  static void propose(auto& clues) {
    detail::find_spots(clues, 1, [&](double sign, std::array<double, 2> centre, std::array<double, 2> extent) {
      clues.propose({sign, centre[0], centre[1], extent[0] / 2, extent[1] / 2});
    });
  }
};

}  // namespace models
}  // namespace residua::RESIDUA_TARGET
