#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>

#include "residua/core/result.hpp"
#include "residua/prediction/signal.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of linear_prediction, which keeps no reference to the signal. It is the model
///
///   x[t] - mean = the sum over k of coefficients[k] (x[t-1-k] - mean) + e[t].
///
/// The filters take the samples that came before as `history`, oldest first, of which the last order() count. Where it
/// is shorter, the missing samples are taken to equal `mean`. A refused predictor gives NaN.
template <std::floating_point Scalar>
struct LinearPredictor : Summary {
  /// The type of the coefficients and of the signals that the filters return.
  using Vec = Vector<Scalar>;

  Vec coefficients;  ///< entry k multiplies the sample k + 1 steps back
  Vec reflection;    ///< entry m is the partial autocorrelation: the last coefficient at order m + 1
  Scalar mean = 0;   ///< zero without RemoveMean

  Scalar error_variance = detail::not_a_number<Scalar>;   ///< the mean square of e
  Scalar error_deviation = detail::not_a_number<Scalar>;  ///< its root, which is in range whenever the signal is
  /// The prediction gain: the mean square of the signal about `mean` over that of e, in decibels. It is 0 for silence,
  /// and for an exact predictor it stops at the precision of Scalar.
  Scalar gain = detail::not_a_number<Scalar>;

  /// The number of coefficients.
  [[nodiscard]] Index order() const { return coefficients.size(); }

  /// Whether all poles of synthesise() are inside the unit circle, so that forecasts die away to the mean.
  [[nodiscard]] bool stable() const { return converged() && (reflection.array().abs() < 1).all(); }

  /// The analysis filter: returns e[t] for each sample of the signal.
  template <Numbers Samples, Numbers History = std::array<Scalar, 0>>
  [[nodiscard]] Vec prediction_error(const Samples& signal, const History& history = {}) const {
    return run_analysis(detail::Series(signal), detail::Series(history));
  }

  /// The synthesis filter, which undoes prediction_error(): returns the signal that has these errors e[t].
  template <Numbers Samples, Numbers History = std::array<Scalar, 0>>
  [[nodiscard]] Vec synthesise(const Samples& error, const History& history = {}) const {
    return run_synthesis(detail::Series(error), detail::Series(history), mean);
  }

  /// The expected values of the `steps` samples that follow `history`.
  template <Numbers History>
  [[nodiscard]] Vec forecast(const History& history, Index steps) const {
    const Vec no_error = Vec::Zero(std::max<Index>(steps, 0));
    return synthesise(no_error, history);
  }

  /// The standard errors of a forecast of `steps` samples, with the coefficients taken as exact.
  [[nodiscard]] Vec forecast_errors(Index steps) const {
    Vec result = Vec::Zero(std::max<Index>(steps, 0));
    if (steps > 0) result[0] = 1;
    result = run_synthesis(detail::Series(result), {}, 0);  // the impulse response
    Scalar squares = 0;
    for (Scalar& value : result) value = error_deviation * std::sqrt(squares += value * value);
    return result;
  }

 private:
  /// Slides a window over `size` samples, and calls `filter(first, count, now)` for each piece. The filter writes the
  /// signal less `level` to now[0], ..., now[count - 1], and finds the order() samples before those in front of `now`.
  template <class Filter>
  void each_piece(Index size, const detail::Series& history, Scalar level, Filter filter) const {
    Vec window(order() + std::min(size, detail::piece_samples));
    for (Index k = 1; k <= order(); ++k) {
      window[order() - k] = k <= history.size() ? history.at<Scalar>(history.size() - k) - level : 0;
    }
    for (Index first = 0; first < size; first += detail::piece_samples) {
      const Index count = std::min(detail::piece_samples, size - first);
      filter(first, count, window.data() + order());
      std::copy(window.data() + count, window.data() + count + order(), window.data());
    }
  }

  [[nodiscard]] Vec run_analysis(const detail::Series& signal, const detail::Series& history) const {
    Vec error(signal.size());
    each_piece(signal.size(), history, mean, [&](Index first, Index count, Scalar* now) {
      const Scalar* samples = signal.read(first, count, now);
      for (Index i = 0; i < count; ++i) error[first + i] = now[i] = samples[i] - mean;
      for (Index k = 0; k < order(); ++k) detail::add_multiple(-coefficients[k], now - 1 - k, &error[first], count);
    });
    return error;
  }

  [[nodiscard]] Vec run_synthesis(const detail::Series& error, const detail::Series& history, Scalar level) const {
    // The most recent samples are added last and one at a time, since a vector load would stall on their stores.
    constexpr Index recent = 8;
    const Index earlier = order() - std::min(order(), recent);
    const Vec reversed = coefficients.reverse();
    Vec signal(error.size());
    each_piece(error.size(), history, level, [&](Index first, Index count, Scalar* now) {
      const Scalar* input = error.read(first, count, now);
      for (Index i = 0; i < count; ++i) {
        const Scalar* past = now + i - order();
        Scalar value = input[i] + detail::dot(reversed.data(), past, earlier);
        for (Index k = earlier; k < order(); ++k) value += reversed[k] * past[k];
        now[i] = value;
        signal[first + i] = value + level;
      }
    });
    return signal;
  }
};

/// Prints the status, the error and the gain, and then each coefficient with its reflection coefficient.
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const LinearPredictor<Scalar>& predictor) {
  out << predictor.message() << '\n';
  if (predictor.status == Status::invalid_input) return out;
  out << "order " << predictor.order() << ", mean " << predictor.mean << ", error variance " << predictor.error_variance
      << ", prediction gain " << predictor.gain << " dB\n";
  for (Index k = 0; k < predictor.order(); ++k) {
    out << "  a[" << k << "] = " << predictor.coefficients[k] << "  (reflection " << predictor.reflection[k] << ")\n";
  }
  return out;
}

}  // namespace residua::RESIDUA_TARGET
