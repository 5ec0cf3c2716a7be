#pragma once

// The options that only a batch takes.

#include <memory>
#include <type_traits>
#include <utility>

#include "residua/core/series.hpp"
#include "residua/problem/noise.hpp"

namespace residua {  // the same in every build
namespace detail {

/// The caller's matrix as a Series per column. It views an lvalue, and owns a temporary or an evaluated expression.
class Table {
 public:
  Table() = default;
  /// One column that serves every curve.
  explicit Table(Series column) : first_(std::move(column)), columns_(1) {}

  /// An option takes a Table by value, to which these two convert. The compiler then follows the mark from there.
  template <OwningMatrix T>
  Table(T& matrix RESIDUA_LIFETIME_BOUND) : columns_(matrix.cols()) {
    view(matrix, {});
  }

  template <EigenNumbers T>
  Table(T&& matrix) : columns_(matrix.cols()) {  // NOLINT(bugprone-forwarding-*)
    if constexpr (InMemory<T> && Lasting<T>) {
      view(matrix, {});
    } else {
      const auto copy = std::make_shared<typename std::remove_cvref_t<T>::PlainObject>(std::forward<T>(matrix));
      view(*copy, copy);
    }
  }

  [[nodiscard]] Index rows() const { return first_.size(); }
  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] bool is_shared() const { return columns_ <= 1; }

  /// That of curve k.
  [[nodiscard]] Series column(Index k) const { return first_.shifted(is_shared() ? 0 : k * spacing_); }

 private:
  template <class Matrix>
  void view(const Matrix& matrix, std::shared_ptr<const void> owner) {
    constexpr Index bytes = sizeof(typename Matrix::Scalar);
    first_ = Series(matrix.data(), matrix.rows(), matrix.rowStride() * bytes, std::move(owner));
    spacing_ = matrix.colStride() * bytes;
  }

  Series first_;
  Index columns_ = 0;
  Index spacing_ = 0;
};

/// What the options of this file have in common.
struct BatchOption {};

template <NoiseKind Kind>
struct NoisePerCurve : BatchOption {
  explicit NoisePerCurve(Table values) : table(std::move(values)) {}

  static constexpr NoiseKind kind = Kind;
  Table table;
};

}  // namespace detail

/// Sigma with a column per curve: a matrix of the shape of Y, or a row with one value for all points of each curve.
struct SigmaPerCurve : detail::NoisePerCurve<NoiseKind::sigma> {
  explicit SigmaPerCurve(detail::Table matrix RESIDUA_LIFETIME_BOUND) : NoisePerCurve(std::move(matrix)) {}
};

/// ResidualWeights with a column per curve, in the same shapes.
struct ResidualWeightsPerCurve : detail::NoisePerCurve<NoiseKind::relative_weights> {
  explicit ResidualWeightsPerCurve(detail::Table matrix RESIDUA_LIFETIME_BOUND) : NoisePerCurve(std::move(matrix)) {}
};

/// Bounds with a row per parameter and a column per curve. A side with a single column holds for all curves.
struct BoundsPerCurve : detail::BatchOption {
  BoundsPerCurve(detail::Table lower_bounds RESIDUA_LIFETIME_BOUND, detail::Table upper_bounds RESIDUA_LIFETIME_BOUND)
      : lower(std::move(lower_bounds)), upper(std::move(upper_bounds)) {}

  detail::Table lower;
  detail::Table upper;
};

/// Calls `callback(Index done, Index total)` on the caller's thread as curves are finished, and last with all of them.
/// A callback that returns false cancels the curves that have not begun.
template <class Callback>
struct OnProgress : detail::BatchOption {
  explicit OnProgress(Callback function) : callback(std::move(function)) {}

  bool operator()(Index done, Index total) const {
    if constexpr (std::is_void_v<decltype(callback(done, total))>) return callback(done, total), true;
    else return callback(done, total);
  }

  mutable Callback callback;
};

}  // namespace residua
