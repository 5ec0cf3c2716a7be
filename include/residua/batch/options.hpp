#pragma once

// The options that only a batch takes.

#include <concepts>
#include <type_traits>
#include <utility>

#include "residua/batch/table.hpp"
#include "residua/problem/noise.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// The base of the options that a single fit does not take.
struct BatchOption {};

/// The base of SigmaPerCurve and ResidualWeightsPerCurve.
template <NoiseKind Kind>
struct NoisePerCurve : BatchOption {
  explicit NoisePerCurve(Table values) : table(std::move(values)) {}

  static constexpr NoiseKind kind = Kind;
  Table table;
};

}  // namespace detail

/// Sigma with a column per curve: a matrix of the shape of Y, or a row with one value for all points of each curve.
/// Like the next two options, it views an lvalue and owns a temporary.
struct SigmaPerCurve : detail::NoisePerCurve<NoiseKind::sigma> {
  explicit SigmaPerCurve(detail::Table matrix RESIDUA_LIFETIME_BOUND) : NoisePerCurve(std::move(matrix)) {}
};

/// ResidualWeights with a column per curve, in the shapes that SigmaPerCurve takes.
struct ResidualWeightsPerCurve : detail::NoisePerCurve<NoiseKind::relative_weights> {
  explicit ResidualWeightsPerCurve(detail::Table matrix RESIDUA_LIFETIME_BOUND) : NoisePerCurve(std::move(matrix)) {}
};

/// Lower and upper bounds, each a matrix with a row per parameter and a column per curve. A matrix with a single column
/// holds for all curves.
struct BoundsPerCurve : detail::BatchOption {
  BoundsPerCurve(detail::Table lower_bounds RESIDUA_LIFETIME_BOUND, detail::Table upper_bounds RESIDUA_LIFETIME_BOUND)
      : lower(std::move(lower_bounds)), upper(std::move(upper_bounds)) {}

  detail::Table lower;  ///< a view of the lower bounds
  detail::Table upper;  ///< a view of the upper bounds
};

/// Calls `callback(Index done, Index total)` on the caller's thread as curves are finished, and last with all of them.
/// A callback that returns false cancels the curves that have not begun.
template <std::invocable<Index, Index> Callback>
struct OnProgress : detail::BatchOption {
  explicit OnProgress(Callback function) : callback(std::move(function)) {}

  /// Calls the callback, and returns whether the batch is to go on.
  bool operator()(Index done, Index total) const {
    if constexpr (std::is_void_v<decltype(callback(done, total))>) {
      callback(done, total);
      return true;
    } else {
      return callback(done, total);
    }
  }

  mutable Callback callback;  ///< it may change its own state in a call
};

}  // namespace residua
