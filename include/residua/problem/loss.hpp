#pragma once

// The robust losses. With a loss rho of scale k, a fit is the M-estimate that minimises the sum of k^2 rho(r / k) over
// the weighted residuals r. The score function psi = rho' gives the influence that a residual has on the fit.

#include <bit>
#include <optional>
#include <utility>

#include "residua/core/scoped_value.hpp"
#include "residua/diff/dual.hpp"
#include "residua/simd/lane_bits.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// A loss and its derivatives at u, a residual in units of the loss's scale. Near zero, rho(u) = u^2 / 2.
template <class V>
struct LossTerms {
  V value;      ///< rho(u)
  V weight;     ///< psi(u) / u, the weight of iteratively reweighted least squares (IRLS)
  V curvature;  ///< psi'(u), which is rho''(u)
};

/// The base of every loss, which holds its scale. A loss adds three members:
/// - `terms(u)` returns the LossTerms of a register of residuals.
/// - `tuning` is the scale that is used if none is given, in robust standard deviations of the residuals. Those of the
///   named losses keep 95% of the efficiency of least squares on Gaussian noise.
/// - `rejects` says whether psi may fall to zero, so that distant points have no influence at all.
struct LossScale {
  LossScale() = default;
  explicit LossScale(double given) : scale(given) {}

  std::optional<double> scale;  ///< k, in the units of the weighted residuals; estimated from them if empty
};

}  // namespace detail

/// Huber's loss, which is quadratic up to the scale and linear beyond, so that an outlier has the influence of a point
/// at the scale. `Huber{k}` gives the scale, and `Huber{}` estimates it, as with each loss.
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

/// The loss sqrt(1 + u^2) - 1, a smooth form of Huber's.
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

/// The loss log(1 + u^2) / 2. The further an outlier lies, the less influence it has. The cost may have several minima.
struct Cauchy : detail::LossScale {
  using LossScale::LossScale;
  static constexpr double tuning = 2.385;
  static constexpr bool rejects = false;

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    const V square = u * u;
    const V total = 1 + square;
    const V weight = 1 / total;
    // This is log1p(square): the faster log of the rounded sum, with a first-order term for the sum's rounding error.
    return {0.5 * (log(total) + (square - (total - 1)) * weight), weight, weight * (2 * weight - 1)};
  }
};

/// Tukey's biweight, (1 - (1 - u^2)^3) / 6 up to the scale and constant beyond, where a point has no influence at all.
/// The cost may have several minima.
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

/// The caller's own loss, as `Loss{rho}` or `Loss{rho, k}`. rho(u) is a generic callable that is u^2 / 2 near zero and
/// does not fall as |u| grows. It may branch, and dual numbers give its derivatives.
template <class Function>
struct Loss : detail::LossScale {
  explicit Loss(Function function) : rho(std::move(function)) {}
  Loss(Function function, double its_scale) : LossScale(its_scale), rho(std::move(function)) {}

  static constexpr double tuning = 2;    ///< between those of Huber and Cauchy
  static constexpr bool rejects = true;  ///< the safe assumption about an unknown function

  template <class V>
  detail::LossTerms<V> terms(V u) const {
    // The fit may be running inside another model, whose record of divergent lanes must survive.
    const detail::ScopedValue own_record(detail::divergent_lane_bits, 0U);
    detail::LossTerms<V> result = terms_on_branch_of_lane_0(u);
    // Where rho branches, each pass finishes the pending lanes that take the same branch as the first of them.
    unsigned pending = std::exchange(detail::divergent_lane_bits, 0);
    while (pending != 0) {
      const auto is_pending = detail::lanes_of<V>(pending);
      const V first_pending = u[std::countr_zero(pending)];
      const detail::LossTerms<V> next = terms_on_branch_of_lane_0(select(is_pending, u, first_pending));
      result = {select(is_pending, next.value, result.value), select(is_pending, next.weight, result.weight),
                select(is_pending, next.curvature, result.curvature)};
      pending &= std::exchange(detail::divergent_lane_bits, 0);
    }
    return result;
  }

  Function rho;  ///< the callable

 private:
  /// Differentiates rho twice, by nested dual numbers. The result is right in the lanes that branch as lane 0 does.
  template <class V>
  detail::LossTerms<V> terms_on_branch_of_lane_0(V u) const {
    using Inner = detail::Forward<V, 1>;
    using Outer = detail::Forward<Inner, 1>;
    const Outer result = rho(Outer(Inner(u, detail::Partials<V, 1>::unit(0)), detail::Partials<Inner, 1>::unit(0)));
    const V curvature = result.slopes[0].slopes[0];
    return {result.value.value, select(u == 0, curvature, result.value.slopes[0] / u), curvature};
  }
};

/// An option that is a robust loss, such as Huber.
template <class T>
concept LossOption = std::derived_from<T, detail::LossScale>;

}  // namespace residua
