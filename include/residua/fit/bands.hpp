#pragma once

// Confidence bands for a fitted curve, and prediction bands for new observations of it.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "residua/fit/evaluate.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/statistics/propagate.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The prediction interval of a count, with whole numbers for its ends. The skewness of counts moves both ends up by
/// (critical^2 - 1) / 6, by the Cornish-Fisher expansion. The interval includes zero if an empty bin is more probable
/// than the tail that it may leave out.
template <class Scalar>
Interval<Scalar> interval_of_count(Scalar mean, Scalar error, Scalar critical, Confidence confidence) {
  const Scalar centre = mean + (critical * critical - 1) / 6;
  const bool may_be_empty = std::exp(-mean) > static_cast<Scalar>((1 - confidence.level) / 2);
  const Scalar lower = std::max(std::round(centre - critical * error), Scalar(0));
  return {may_be_empty && lower > 0 ? 0 : lower, std::max(std::round(centre + critical * error), Scalar(0))};
}

/// What is wrong with the noise of `count` new observations, if anything.
template <class Scalar, int N>
Cause check_new_noise(const Fit<Scalar, N>& fit, const Noise<Scalar>& noise, Index count) {
  // A fit that has no estimate of the noise at all gives NaN rather than a refusal.
  const bool has_common_noise = !std::isnan(fit.scatter.of_observation) || std::isnan(fit.scatter.of_residual);
  if (noise.kind == NoiseKind::unknown && !has_common_noise) {
    return {"the noise differs between observations, so pass that of the new ones as Sigma or ResidualWeights"};
  }
  if (noise.values != nullptr && noise.values->size() != count) {
    return {"the noise has # entries for # new observations", noise.values->size(), count};
  }
  for (Index i = 0; i < count; ++i) {
    const Scalar given = noise.at(i);
    if (!(given > 0 && std::isfinite(given))) {
      return Cause::at("the noise of new point # is not positive and finite", i);
    }
  }
  return {};
}

/// The standard deviation of new observation i, whose expected value is `mean`.
template <class Scalar, int N>
Scalar deviation_of_new(const Fit<Scalar, N>& fit, const Noise<Scalar>& noise, Index i, Scalar mean) {
  if (noise.kind == NoiseKind::sigma) return noise.at(i);
  if (noise.kind == NoiseKind::relative_weights) return fit.scatter.of_residual / noise.at(i);
  return fit.noise == NoiseKind::poisson ? fit.scatter.of_residual * std::sqrt(mean) : fit.scatter.of_observation;
}

/// Widens a confidence band into a prediction band, by the given noise or, if its kind is unknown, by the fit's own.
template <class Scalar, int N>
Band<Scalar> add_noise(const Fit<Scalar, N>& fit, Band<Scalar> band, const Noise<Scalar>& noise,
                       Confidence confidence) {
  if (const Cause cause = band.refusal ? band.refusal : check_new_noise(fit, noise, band.size())) {
    band.refuse(cause, band.size());
    return band;
  }
  const Scalar critical = fit.critical_value(confidence);
  const bool are_counts = fit.noise == NoiseKind::poisson && noise.kind == NoiseKind::unknown;
  for (Index i = 0; i < band.size(); ++i) {
    const Scalar value = band.value[i];
    const Scalar error = std::hypot(band.error[i], deviation_of_new(fit, noise, i, value));
    const auto [lower, upper] = are_counts ? interval_of_count(value, error, critical, confidence)
                                           : Interval<Scalar>{value - critical * error, value + critical * error};
    band.error[i] = error;
    band.lower[i] = lower;
    band.upper[i] = upper;
  }
  return band;
}

/// The same at a single point.
template <class Scalar, int N>
Estimate<Scalar> add_noise(const Fit<Scalar, N>& fit, const Estimate<Scalar>& one, const Noise<Scalar>& noise,
                           Confidence confidence) {
  Band<Scalar> band;
  band.refuse(one.refusal, 1);
  band.value[0] = one.value;
  band.error[0] = one.error;
  return add_noise(fit, std::move(band), noise, confidence)[0];
}

/// Tells the overloads that take a model from those that take a design matrix in its place.
template <class T>
concept NotAMatrix = !EigenDense<T>;

}  // namespace detail

/// The fitted curve `model(x, p)` with its standard error and confidence interval, to first order: an Estimate at one
/// x, and a Band at a list of them. Each interval holds for its own point, and not for the whole curve at once.
template <std::floating_point Scalar, int N, detail::NotAMatrix Model, class X>
[[nodiscard]] auto confidence_band(const Fit<Scalar, N>& fit, Model&& model, const X& x, Confidence confidence = {}) {
  if constexpr (detail::OnePoint<X>) {
    return confidence_band(fit, model, detail::list_of(x), confidence)[0];
  } else if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, N>()) {
    auto data = detail::predictors_of(x);
    detail::CurveSource<std::remove_reference_t<Model>, decltype(data), Scalar, N, false> source(model, data);
    return detail::estimate_rows<Scalar>(fit, source, confidence);
  }
}

/// The same for a linear fit, at rows of a design matrix: an Estimate for a row vector, and else a Band.
template <std::floating_point Scalar, int N, DesignMatrix Matrix>
[[nodiscard]] auto confidence_band(const Fit<Scalar, N>& fit, const Matrix& rows, Confidence confidence = {}) {
  const auto& stored = detail::in_memory(rows);
  detail::MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
  if constexpr (Matrix::RowsAtCompileTime == 1) return detail::estimate_rows<Scalar>(fit, source, confidence)[0];
  else return detail::estimate_rows<Scalar>(fit, source, confidence);
}

/// The interval in which a new observation at x will lie, if its noise is like that of the data: an Estimate at one x,
/// and a Band at a list of them. For counts the ends are whole numbers. It is refused if the noise of the data differs
/// between observations, since that of the new ones must then be given.
template <std::floating_point Scalar, int N, detail::NotAMatrix Model, class X>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, Model&& model, const X& x, Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, model, x, confidence), {}, confidence);
}

/// The same for new observations with this Sigma, or with these ResidualWeights in the units of the fit's weights.
template <std::floating_point Scalar, int N, detail::NotAMatrix Model, class X, detail::PointNoise Option>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, Model&& model, const X& x, const Option& noise,
                                   Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, model, x, confidence), noise.template noise<Scalar>(), confidence);
}

/// The prediction band of a linear fit, at rows of a design matrix.
template <std::floating_point Scalar, int N, DesignMatrix Matrix>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, const Matrix& rows, Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, rows, confidence), {}, confidence);
}

/// The same for new observations with this Sigma or these ResidualWeights.
template <std::floating_point Scalar, int N, DesignMatrix Matrix, detail::PointNoise Option>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, const Matrix& rows, const Option& noise,
                                   Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, rows, confidence), noise.template noise<Scalar>(), confidence);
}

}  // namespace residua::RESIDUA_TARGET
