#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/function_ref.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// How a vector function f answers a step h in one parameter. Each is the largest over the entries of f.
template <class Scalar>
struct Response {
  Scalar size = 0;    ///< |f|
  Scalar change = 0;  ///< |h f'|
  Scalar bend = 0;    ///< the second difference: |h^2 f''| plus noise; infinite where f is not defined

  [[nodiscard]] Scalar rounding() const { return epsilon<Scalar> * size; }
  [[nodiscard]] bool is_felt() const { return change + bend > 16 * rounding(); }

  /// The relative error of a forward difference with this step, from curvature and noise together.
  [[nodiscard]] Scalar error() const { return change > 0 ? (bend + rounding()) / change : infinity<Scalar>; }

  void merge(const Response& other) {
    *this = {std::max(size, other.size), std::max(change, other.change), std::max(bend, other.bend)};
  }
};

/// A forward-difference step and the relative error that comes with it.
///
/// For noise e relative to f, and a length L over which f bends, the step is L sqrt(e) and its error sqrt(e). The best
/// central step is L e^(1/3) and its error e^(2/3), so both follow from this one.
template <class Scalar>
struct DifferenceStep {
  static constexpr Scalar least_error = epsilon_to<Scalar>(1, 2);

  Scalar forward = 0;  ///< 0 for the usual step, in proportion to the parameter
  Scalar error = least_error;
  Scalar noise = 0;    ///< in f, where more than rounding was found
  Scalar central = 0;  ///< 0 where it follows from `forward`, which takes a slope that is not small beside f''

  /// For a parameter in which f is linear, one long step serves both kinds of difference.
  [[nodiscard]] bool is_long() const { return error < least_error; }

  [[nodiscard]] Scalar length(Scalar parameter, bool is_central) const {
    if (is_central && central > 0) return std::max(central, shortest(parameter));
    const Scalar size = std::abs(parameter);
    const Scalar usual = least_error * (size > 0 ? size : 1);
    const Scalar widening = error == least_error ? 1 / epsilon_to<Scalar>(1, 6) : 1 / std::cbrt(error);
    return std::max((forward > 0 ? forward : usual) * (is_central && !is_long() ? widening : 1), shortest(parameter));
  }

  /// A few units in the last place.
  static Scalar shortest(Scalar parameter) {
    return std::max(2 * epsilon<Scalar> * std::abs(parameter), std::numeric_limits<Scalar>::min());
  }
};

/// Finds the step for one parameter from the function's own behaviour, where a step in proportion to the parameter
/// fails: a start near zero, a peak far from the origin, a function that rounds its values.
template <class Scalar>
class StepSearch {
  using Step = DifferenceStep<Scalar>;

 public:
  StepSearch(FunctionRef<Response<Scalar>(Scalar)> probe, Scalar parameter) : probe_(probe), parameter_(parameter) {}

  /// A function that `is_scalar` is an objective, whose slope is wanted most where it vanishes.
  Step find(Scalar length, bool is_scalar) const {
    const Response<Scalar> first = probe_(length);
    if (first.error() < usable) {
      // Mostly the step is only off by a factor, and the response tells which.
      const bool curved = first.bend > 8 * first.rounding();
      const Scalar factor = curved ? Step::least_error / first.error() : first.error() / Step::least_error;
      const Scalar guess = std::max(length * factor, Step::shortest(parameter_));
      const Scalar error = probe_(guess).error();
      // Where curvature and rounding are alike, the guess may go the wrong way.
      const Step better = error <= first.error() ? Step{guess, error} : Step{length, first.error()};
      if (error < 64 * Step::least_error) return {better.forward, std::max(better.error, Step::least_error)};
    }
    const Scalar felt = shortest_felt(length, first.is_felt());
    if (!std::isfinite(felt)) return {};
    Step step = climb(felt);
    // Where the least step is felt, it is not the rounding of the value that limits the slope.
    if (is_scalar && felt > 64 * Step::shortest(parameter_))
      step.central = find_central(felt, step.length(parameter_, true));
    return step;
  }

  /// Lengthens the step for as long as that shows no curvature. True if it has become a long one.
  bool lengthen(Step& step) const {
    Step best{0, epsilon_to<Scalar>(2, 3)};
    Scalar length = step.length(parameter_, true);
    for (int k = 0; k < 4 && best.error > 16 * epsilon<Scalar>; ++k) {
      length *= 64;
      const Scalar error = probe_(length).error();
      if (error < best.error) best = {length, error};
      else if (!(error < 16 * Step::least_error)) break;
    }
    if (best.forward > 0) step = best;
    return best.forward > 0;
  }

 private:
  static constexpr Scalar usable = Scalar(0.1);
  static constexpr Scalar rung = 4;

  /// By bisection on the logarithm. Infinite for a parameter that the function ignores.
  Scalar shortest_felt(Scalar length, bool is_felt) const {
    Scalar low = Step::shortest(parameter_);
    Scalar high = std::min(length, std::numeric_limits<Scalar>::max());
    for (Scalar factor = 16; !is_felt; factor *= factor) {
      low = high;
      high *= factor;
      if (!std::isfinite(high)) return high;
      is_felt = probe_(high).is_felt();
    }
    while (high > rung * low) {
      const Scalar middle = std::sqrt(low) * std::sqrt(high);
      (probe_(middle).is_felt() ? high : low) = middle;
    }
    return high;
  }

  /// Lengthens the step while noise gives way faster than curvature grows.
  Step climb(Scalar felt) const {
    Step best{0, infinity<Scalar>};
    Response<Scalar> response;
    Scalar length = felt;
    for (int k = 0, worse = 0; k < 24 && worse < 2 && best.error > Step::least_error; ++k, length *= rung) {
      const Scalar last_change = std::exchange(response, probe_(length)).change;
      // At an inflection the second difference is blind, but the change outgrows the step.
      if (k > 1 && response.change > std::max(rung * rung * last_change, response.bend)) break;
      // A function that rounds may move all its values by equal amounts, which looks like no error at all.
      const Scalar error = std::max(response.error(), felt / length / 16);
      if (error < best.error) {
        best = {length, std::max(error, Step::least_error), response.bend};
        worse = 0;
      } else if (k > 4) {
        ++worse;
      }
    }
    if (best.error < usable) return best;
    // No step sees a slope. Either the function is stationary, or it is flat here and answers only far away.
    const Response<Scalar> shorter = probe_(felt);
    const bool is_stationary = shorter.change < usable * shorter.bend && std::isfinite(shorter.bend);
    return is_stationary ? Step{std::max(felt, Step{}.length(parameter_, false))} : Step{};
  }

  /// A central difference is exact for a parabola, so its step may double until the slopes begin to part by the law of
  /// the third derivative. Where they never do, the `proposed` step stays, unless a longer one was as good as exact.
  Scalar find_central(Scalar felt, Scalar proposed) const {
    Response<Scalar> shorter = probe_(felt);
    Scalar last_gap = 0;
    bool is_exact = true;
    for (int k = 0, growths = 0; k < 10; ++k) {
      const Response<Scalar> longer = probe_(std::ldexp(felt, k + 1));
      if (!std::isfinite(longer.bend)) return proposed;
      const Scalar gap = std::abs(longer.change / 2 - shorter.change);
      growths = last_gap > shorter.rounding() / 4 && gap > 5 * last_gap && gap < 12 * last_gap ? growths + 1 : 0;
      if (growths == 2) return std::ldexp(felt, k - 2);
      is_exact = is_exact && gap <= 4 * shorter.rounding();
      last_gap = gap;
      shorter = longer;
    }
    return is_exact ? std::max(256 * felt, proposed) : proposed;
  }

  FunctionRef<Response<Scalar>(Scalar)> probe_;
  Scalar parameter_;
};

}  // namespace residua::detail
