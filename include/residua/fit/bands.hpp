#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "residua/fit/evaluate.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/statistics/propagate.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The whole numbers that hold a new count. Its skew moves both ends up by (reach^2 - 1) / 6 (Cornish and Fisher).
template <class Scalar>
Interval<Scalar> interval_of_count(Scalar mean, Scalar error, Scalar reach, Confidence confidence) {
  const Scalar centre = mean + (reach * reach - 1) / 6;
  const bool may_be_empty = std::exp(-mean) > static_cast<Scalar>((1 - confidence.level) / 2);
  const Scalar lower = std::max(std::round(centre - reach * error), Scalar(0));
  return {may_be_empty && lower > 0 ? 0 : lower, std::max(std::round(centre + reach * error), Scalar(0))};
}

template <class Scalar, int N>
Cause check_new_noise(const Fit<Scalar, N>& fit, const Noise<Scalar>& noise, Index count) {
  const bool is_common = !std::isnan(fit.scatter.of_observation) || std::isnan(fit.scatter.of_residual);
  if (noise.kind == NoiseKind::unknown && !is_common) {
    return {"the noise differs between observations, so pass that of the new ones as Sigma or ResidualWeights"};
  }
  if (noise.values != nullptr && noise.values->size() != count) {
    return {"the noise has # entries for # new observations", noise.values->size(), count};
  }
  for (Index i = 0; i < count; ++i) {
    const Scalar given = noise.at(i);
    if (!(given > 0 && std::isfinite(given)))
      return Cause::at("the noise of new point # is not positive and finite", i);
  }
  return {};
}

/// Widens a confidence band by the noise of new observations: that given, or if none is, the fit's own.
template <class Scalar, int N>
Band<Scalar> add_noise(const Fit<Scalar, N>& fit, Band<Scalar> band, const Noise<Scalar>& noise,
                       Confidence confidence) {
  if (const Cause cause = band.refusal ? band.refusal : check_new_noise(fit, noise, band.size())) {
    band.refuse(cause, band.size());
    return band;
  }
  const Scalar reach = fit.critical_value(confidence);
  const bool are_counts = fit.noise == NoiseKind::poisson && noise.kind == NoiseKind::unknown;
  for (Index i = 0; i < band.size(); ++i) {
    const Scalar given = noise.at(i);
    const Scalar deviation = are_counts                         ? fit.scatter.of_residual * std::sqrt(band.value[i])
                             : noise.kind == NoiseKind::unknown ? fit.scatter.of_observation
                             : noise.kind == NoiseKind::sigma   ? given
                                                                : fit.scatter.of_residual / given;
    const Scalar error = band.error[i] = std::hypot(band.error[i], deviation);
    const auto [lower, upper] = are_counts
                                    ? interval_of_count(band.value[i], error, reach, confidence)
                                    : Interval<Scalar>{band.value[i] - reach * error, band.value[i] + reach * error};
    band.lower[i] = lower;
    band.upper[i] = upper;
  }
  return band;
}

template <class Scalar, int N>
Estimate<Scalar> add_noise(const Fit<Scalar, N>& fit, const Estimate<Scalar>& one, const Noise<Scalar>& noise,
                           Confidence confidence) {
  Band<Scalar> band;
  band.refuse(one.refusal, 1);
  band.value[0] = one.value;
  band.error[0] = one.error;
  return add_noise(fit, std::move(band), noise, confidence)[0];
}

}  // namespace detail

/// Where the true curve lies, point by point: an Estimate at one x, and a Band at many.
template <class Scalar, int N, class Model, class X>
requires(!EigenDense<Model>) [[nodiscard]] auto confidence_band(const Fit<Scalar, N>& fit, Model&& model, const X& x,
                                                                Confidence confidence = {}) {
  if constexpr (detail::OnePoint<X>) {
    return confidence_band(fit, model, detail::list_of(x), confidence)[0];
  } else if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, N>()) {
    auto data = detail::predictors_of(x);
    detail::CurveSource<std::remove_reference_t<Model>, decltype(data), Scalar, N, false> source(model, data);
    return detail::estimate_rows<Scalar>(fit, source, confidence);
  }
}

/// The same for a linear fit, at rows of a design matrix: an Estimate for a row vector, and else a Band.
template <class Scalar, int N, DesignMatrix Matrix>
[[nodiscard]] auto confidence_band(const Fit<Scalar, N>& fit, const Matrix& rows, Confidence confidence = {}) {
  const auto& stored = detail::in_memory(rows);
  detail::MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
  if constexpr (Matrix::RowsAtCompileTime == 1) return detail::estimate_rows<Scalar>(fit, source, confidence)[0];
  else return detail::estimate_rows<Scalar>(fit, source, confidence);
}

/// Where a new observation will lie, if its noise is like that of the data. For counts the ends are whole numbers.
template <class Scalar, int N, class Model, class X>
requires(!EigenDense<Model>) [[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, Model&& model, const X& x,
                                                                Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, model, x, confidence), {}, confidence);
}

/// The same for new observations with this Sigma, or these ResidualWeights on the scale of the fit's.
template <class Scalar, int N, class Model, class X, detail::PointNoise Option>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, Model&& model, const X& x, const Option& noise,
                                   Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, model, x, confidence), noise.template noise<Scalar>(), confidence);
}

template <class Scalar, int N, DesignMatrix Matrix>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, const Matrix& rows, Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, rows, confidence), {}, confidence);
}

template <class Scalar, int N, DesignMatrix Matrix, detail::PointNoise Option>
[[nodiscard]] auto prediction_band(const Fit<Scalar, N>& fit, const Matrix& rows, const Option& noise,
                                   Confidence confidence = {}) {
  return detail::add_noise(fit, confidence_band(fit, rows, confidence), noise.template noise<Scalar>(), confidence);
}

}  // namespace residua::RESIDUA_TARGET
