#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "residua/models/periodogram.hpp"
#include "residua/models/shape.hpp"

namespace residua::models {

/// A damped oscillation: amplitude exp(-rate t) cos(2 pi frequency t + phase) with t = x - origin.
struct DampedSinusoid : detail::Shape<DampedSinusoid, 4> {
  DampedSinusoid() = default;
  /// The amplitude and the phase are those at x = origin, which should be near the data.
  explicit DampedSinusoid(double its_origin) : origin(its_origin) {}

  double origin = 0;  ///< the x from which the formula measures

  template <class X, class T>
  T value(const X& x, const T* p) const {
    const T time = x - origin;
    return p[0] * exp(-p[1] * time) * cos(T(2 * std::numbers::pi_v<long double>) * p[2] * time + p[3]);
  }

  static const char* name(int j) { return std::array{"amplitude", "rate", "frequency", "phase"}.data()[j]; }
  static constexpr detail::Breadth breadth = detail::Breadth::wave;
  static constexpr int sorted_by = 2;
  static constexpr bool is_linear(int j) { return j == 0 || j == 3; }
  static constexpr bool depends_on_origin(int j) { return is_linear(j); }

  static DampedSinusoid with_origin_in(const auto& sample, const double* /*p*/) {
    return DampedSinusoid(sample.low[0]);
  }
  bool convert_from(const DampedSinusoid& copy, double* p) const {
    p[3] += turn * p[2] * (origin - copy.origin);
    return detail::rescale_amplitude(p[0], p[1] * (copy.origin - origin));
  }

  /// Makes the frequency and the amplitude positive and brings the phase into [-pi, pi], as far as the bounds allow.
  static void canonicalise(detail::BoundedParameters parameters) {
    double* p = parameters.p;
    const auto negate = [&](int j, double phase) {
      phase = wrapped(phase, parameters);
      // A parameter that is within its bounds keeps its sign if the other sign would put the phase out of bounds.
      const bool would_break_bounds = parameters.allows(j, p[j]) && !parameters.allows(3, phase);
      if (!parameters.prefers_negated(j) || would_break_bounds) return;
      p[j] = -p[j];
      p[3] = phase;
    };
    negate(2, -p[3]);
    negate(0, p[3] + turn / 2);
    p[3] = wrapped(p[3], parameters);
  }

  static void propose(auto& clues) {
    detail::find_frequencies(
        clues, 2, [&](double rate, double frequency, double phase) { clues.propose({1, rate, frequency, phase}); });
    // An oscillation with only a cycle or so in the data makes no peak in the periodogram, so it is always proposed.
    for (const double cycles : {0.5, 1.0}) clues.propose({1, 1 / clues.sample.span(), cycles / clues.sample.span(), 1});
  }

 private:
  static constexpr double turn = 2 * std::numbers::pi;

  /// The equivalent phase that is nearest to zero within the bounds, or else nearest to them.
  static double wrapped(double phase, detail::BoundedParameters parameters) {
    const double lower = parameters.lower[3], upper = parameters.upper[3];
    const double middle =
        upper - lower < turn ? (lower + upper) / 2 : std::fmin(std::fmax(0, lower + turn / 2), upper - turn / 2);
    return std::abs(phase - middle) <= turn / 2 ? phase : middle + std::remainder(phase - middle, turn);
  }
};

}  // namespace residua::models
