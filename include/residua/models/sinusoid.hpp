#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "residua/models/shape.hpp"
#include "residua/models/tones.hpp"

namespace residua::models {

/// amplitude exp(-rate t) cos(2 pi frequency t + phase) with t = x - origin.
struct DampedSinusoid : detail::Shape<DampedSinusoid, 4> {
  DampedSinusoid() = default;
  explicit DampedSinusoid(double its_origin) : origin(its_origin) {}

  double origin = 0;

  template <class X, class T>
  T value(const X& x, const T* p) const {
    const T time = x - origin;
    return p[0] * exp(-p[1] * time) * cos(T(2 * std::numbers::pi_v<long double>) * p[2] * time + p[3]);
  }

  static const char* name(int j) { return std::array{"amplitude", "rate", "frequency", "phase"}.data()[j]; }
  static constexpr detail::Breadth breadth = detail::Breadth::wave;
  static constexpr int sorted_by = 2;
  static constexpr bool is_easy(int j) { return j == 0 || j == 3; }
  static constexpr bool moves(int j) { return is_easy(j); }

  static DampedSinusoid placed(const auto& sample, const double* /*p*/) { return DampedSinusoid(sample.low[0]); }
  bool adopt(const DampedSinusoid& copy, double* p) const {
    p[3] += turn * p[2] * (origin - copy.origin);
    return detail::rescale_amplitude(p[0], p[1] * (copy.origin - origin));
  }

  /// A positive frequency and amplitude, and a phase within half a turn of zero.
  static void tidy(detail::Bounded parameters) {
    double* p = parameters.p;
    const auto negate = [&](int j, double phase) {
      phase = wrapped(phase, parameters);
      if (!parameters.prefers(j, -p[j]) || !(parameters.allows(3, phase) || !parameters.allows(j, p[j]))) return;
      p[j] = -p[j];
      p[3] = phase;
    };
    negate(2, -p[3]);
    negate(0, p[3] + turn / 2);
    p[3] = wrapped(p[3], parameters);
  }

  static void propose(auto& clues) {
    detail::find_tones(clues, 2, [&](double rate, double frequency, double phase) {
      clues.propose({1, rate, frequency, phase});
    });
    // Less than a cycle or two makes no line in a spectrum.
    for (const double cycles : {0.5, 1.0}) clues.propose({1, 1 / clues.sample.span(), cycles / clues.sample.span(), 1});
  }

 private:
  static constexpr double turn = 2 * std::numbers::pi;

  /// The equivalent phase that is nearest to zero within the bounds, or else nearest to them.
  static double wrapped(double phase, detail::Bounded parameters) {
    const double lower = parameters.lower[3], upper = parameters.upper[3];
    const double middle =
        upper - lower < turn ? (lower + upper) / 2 : std::fmin(std::fmax(0, lower + turn / 2), upper - turn / 2);
    return std::abs(phase - middle) <= turn / 2 ? phase : middle + std::remainder(phase - middle, turn);
  }
};

}  // namespace residua::models
