#pragma once

#include <bit>
#include <optional>
#include <utility>

#include "residua/core/scoped_value.hpp"
#include "residua/diff/dual.hpp"

namespace residua {  // the same in every build
namespace detail {

/// A loss rho at the residual u, which is in units of the loss's scale. Near zero, rho(u) = u^2 / 2.
template <class V>
struct LossTerms {
  V value;      ///< rho(u)
  V weight;     ///< rho'(u) / u
  V curvature;  ///< rho''(u)
};

/// A loss has a scale k in the units of the weighted residuals, and adds k^2 rho(r / k) to the cost.
/// With no scale given, k is `tuning` times a robust estimate of the residuals' standard deviation.
struct LossScale {
  LossScale() = default;
  explicit LossScale(double given) : scale(given) {}

  std::optional<double> scale;
};

}  // namespace detail

// Each `tuning` keeps 95% of the efficiency of least squares when the noise is Gaussian after all.

/// Quadratic up to the scale and linear beyond: an outlier pulls, but no harder than a point at the scale.
struct Huber : detail::LossScale {
  using LossScale::LossScale;
  static constexpr double tuning = 1.345;
  static constexpr bool rejects = false;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const V size = abs(u);
    const V inside = min(size, V(1));
    return {inside * (size - 0.5 * inside), 1 / max(size, V(1)), select(size <= 1, V(1), V(0))};
  }
};

/// sqrt(1 + u^2) - 1: a smooth Huber.
struct SoftL1 : detail::LossScale {
  using LossScale::LossScale;
  static constexpr double tuning = 1.287;
  static constexpr bool rejects = false;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const V root = sqrt(1 + u * u);
    const V weight = 1 / root;
    return {u * u / (1 + root), weight, weight * weight * weight};
  }
};

/// log(1 + u^2) / 2: the further an outlier, the less it pulls.
struct Cauchy : detail::LossScale {
  using LossScale::LossScale;
  static constexpr double tuning = 2.385;
  static constexpr bool rejects = false;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const V square = u * u;
    const V whole = 1 + square;
    const V weight = 1 / whole;
    // log1p, from the faster log and what rounding took from the sum.
    return {0.5 * (log(whole) + (square - (whole - 1)) * weight), weight, weight * (2 * weight - 1)};
  }
};

/// Tukey's biweight (1 - (1 - u^2)^3) / 6: a point beyond the scale does not pull at all.
struct Tukey : detail::LossScale {
  using LossScale::LossScale;
  static constexpr double tuning = 4.685;
  static constexpr bool rejects = true;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const V square = min(u * u, V(1));
    const V rest = 1 - square;
    return {square * (1 + rest + rest * rest) * (1 / 6.L), rest * rest, rest * (1 - 5 * square)};
  }
};

/// The user's own loss: a generic callable rho(u) that is u^2 / 2 near zero and does not fall as |u| grows.
/// Dual numbers give its derivatives.
template <class Function>
struct Loss : detail::LossScale {
  explicit Loss(Function function) : rho(std::move(function)) {}
  Loss(Function function, double its_scale) : LossScale(its_scale), rho(std::move(function)) {}

  static constexpr double tuning = 2;
  static constexpr bool rejects = true;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const detail::ScopedValue own_strays(detail::stray_lanes, 0U);  // the fit may be running inside another model
    detail::LossTerms<V> result = terms_as_lane_0(u);
    // Where rho branches, each round settles the lanes that go the way of the first one left.
    for (unsigned left = std::exchange(detail::stray_lanes, 0); left != 0;
         left &= std::exchange(detail::stray_lanes, 0)) {
      typename V::Scalar pending[V::width];
      for (int k = 0; k < V::width; ++k) pending[k] = (left >> k & 1U) != 0 ? 1 : 0;
      const auto again = V::load(pending) != 0;
      const detail::LossTerms<V> next = terms_as_lane_0(select(again, u, V(u[std::countr_zero(left)])));
      result = {select(again, next.value, result.value), select(again, next.weight, result.weight),
                select(again, next.curvature, result.curvature)};
    }
    return result;
  }

  Function rho;

 private:
  template <class V>
  detail::LossTerms<V> terms_as_lane_0(V u) const {
    using Inner = detail::Forward<V, 1>;
    using Outer = detail::Forward<Inner, 1>;
    const Outer result = rho(Outer(Inner(u, detail::Partials<V, 1>::unit(0)), detail::Partials<Inner, 1>::unit(0)));
    const V curvature = result.slopes[0].slopes[0];
    return {result.value.value, select(u == 0, curvature, result.value.slopes[0] / u), curvature};
  }
};

template <class T>
concept LossOption = std::derived_from<T, detail::LossScale>;

}  // namespace residua
