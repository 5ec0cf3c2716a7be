#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/algebra/qr.hpp"

namespace residua::detail {

/// The triangular factor of all the rows that it has been given, whatever their magnitudes.
///
/// Column j is multiplied by `stretch_[j]`, a power of two that keeps the square of its largest entry so far in range.
template <class Real, int Columns>
class RunningTriangle {
 public:
  explicit RunningTriangle(Index columns) {
    root_.setZero(columns, columns);
    stretch_.setOnes(columns);
    largest_.setZero(columns);
  }

  /// The factor, in the units of the rows.
  [[nodiscard]] Square<Real, Columns> root() const {
    RunningTriangle plain = *this;
    for (Index j = 0; j < root_.cols(); ++j) plain.restretch(j, 1);
    return std::move(plain.root_);
  }

  /// The largest magnitude that column j has held.
  [[nodiscard]] Real largest(Index j) const { return largest_[j]; }

  /// The rows are finite, and are destroyed.
  void absorb(Block<Real> rows) {
    for (Index j = 0; j < rows.columns; ++j) {
      make_room(j, largest_magnitude(rows.column(j), rows.rows));
      for (Index i = 0; stretch_[j] != 1 && i < rows.rows; ++i) rows(i, j) *= stretch_[j];
    }
    absorb_rows(rows, block_of(root_));
  }

  void merge(RunningTriangle other) {
    for (Index j = 0; j < root_.cols(); ++j) {
      make_room(j, other.largest_[j]);
      other.restretch(j, stretch_[j]);
    }
    absorb_rows(block_of(other.root_), block_of(root_));
  }

 private:
  void make_room(Index j, Real magnitude) {
    if (magnitude <= largest_[j]) return;
    largest_[j] = magnitude;
    const Real stretched = magnitude * stretch_[j];
    if (stretched > Real(1e-50) && stretched < Real(1e50)) return;
    restretch(j, std::ldexp(Real(1), -std::ilogb(std::max(magnitude, std::numeric_limits<Real>::min()))));
  }

  void restretch(Index j, Real factor) {
    const int shift = std::ilogb(factor) - std::ilogb(stretch_[j]);
    for (Index i = 0; shift != 0 && i <= j; ++i) root_(i, j) = std::ldexp(root_(i, j), shift);
    stretch_[j] = factor;
  }

  Square<Real, Columns> root_;
  Vector<Real, Columns> stretch_;
  Vector<Real, Columns> largest_;
};

}  // namespace residua::detail
