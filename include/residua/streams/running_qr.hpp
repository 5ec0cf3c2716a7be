#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/algebra/pivoted_qr.hpp"

namespace residua::detail {

/// The triangular factor R of a QR factorisation to which rows can be added, whatever their magnitudes.
///
/// Column j is stored multiplied by `scale_[j]`, a power of two that keeps the square of its largest entry in range.
template <class Real, int Columns>
class RunningQr {
 public:
  explicit RunningQr(Index columns) {
    triangle_.setZero(columns, columns);
    scale_.setOnes(columns);
    largest_.setZero(columns);
  }

  /// R, in the units of the rows.
  [[nodiscard]] Square<Real, Columns> triangle() const {
    RunningQr unscaled = *this;
    for (Index j = 0; j < triangle_.cols(); ++j) unscaled.set_scale(j, 1);
    return std::move(unscaled.triangle_);
  }

  /// The largest magnitude in column j of all the rows so far.
  [[nodiscard]] Real largest(Index j) const { return largest_[j]; }

  /// Adds rows, which must be finite and are overwritten.
  void add(Block<Real> rows) {
    for (Index j = 0; j < rows.columns; ++j) {
      keep_in_range(j, largest_magnitude(rows.column(j), rows.rows));
      for (Index i = 0; scale_[j] != 1 && i < rows.rows; ++i) rows(i, j) *= scale_[j];
    }
    absorb_rows(rows, block_of(triangle_));
  }

  /// Adds all the rows that `other` has taken.
  void merge(RunningQr other) {
    for (Index j = 0; j < triangle_.cols(); ++j) {
      keep_in_range(j, other.largest_[j]);
      other.set_scale(j, scale_[j]);
    }
    absorb_rows(block_of(other.triangle_), block_of(triangle_));
  }

 private:
  /// Between these magnitudes, sums of squares are far from overflow and underflow in double. Ordinary data lie within
  /// them, and so are never scaled.
  static constexpr auto least_safe_entry = Real(1e-50);
  static constexpr auto most_safe_entry = Real(1e50);

  /// Notes an entry of this magnitude in column j, and rescales the column if its largest entry is then out of range.
  void keep_in_range(Index j, Real magnitude) {
    if (magnitude <= largest_[j]) return;
    largest_[j] = magnitude;
    const Real scaled = magnitude * scale_[j];
    if (scaled > least_safe_entry && scaled < most_safe_entry) return;
    set_scale(j, std::ldexp(Real(1), -std::ilogb(std::max(magnitude, std::numeric_limits<Real>::min()))));
  }

  void set_scale(Index j, Real scale) {
    const int shift = std::ilogb(scale) - std::ilogb(scale_[j]);
    for (Index i = 0; shift != 0 && i <= j; ++i) triangle_(i, j) = std::ldexp(triangle_(i, j), shift);
    scale_[j] = scale;
  }

  Square<Real, Columns> triangle_;
  Vector<Real, Columns> scale_;
  Vector<Real, Columns> largest_;
};

}  // namespace residua::detail
