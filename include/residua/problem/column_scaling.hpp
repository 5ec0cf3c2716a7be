#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/core/block.hpp"

namespace residua::detail {

/// A power of two for each column of [J | r], by which it is multiplied so that its squares neither overflow nor
/// underflow. All are 1 for ordinary data, and then cost nothing.
template <class Scalar>
class ColumnScaling {
 public:
  explicit ColumnScaling(Index parameters) : size_(parameters), numbers_(2 * parameters + 1) {}

  /// Whether any column has ever been scaled.
  [[nodiscard]] bool is_active() const { return is_active_; }

  /// The unit in which the scaled residuals are measured.
  [[nodiscard]] Scalar unit() const { return is_active_ ? 1 / numbers_[size_] : 1; }

  /// The factor of each column of J over that of r.
  const Scalar* relative_factors() {
    Scalar* relative = numbers_.data() + size_ + 1;
    for (Index j = 0; j < size_; ++j) relative[j] = is_active_ ? numbers_[j] / numbers_[size_] : 1;
    return relative;
  }

  /// Scales a block of [J | r], or of r alone.
  void apply(const Block<Scalar>& rows) const {
    for (Index j = 0; is_active_ && j < rows.columns; ++j) {
      const Scalar own = numbers_[size_ + 1 - rows.columns + j];
      for (Index i = 0; own != 1 && i < rows.rows; ++i) rows(i, j) *= own;
    }
  }

  /// Chooses the factor of column j, which has this many rows and this largest magnitude. True if it has changed.
  bool adapt(Index j, Index rows, Scalar largest) {
    if (!(largest >= std::numeric_limits<Scalar>::min() && std::isfinite(largest))) return false;
    // The sum of the squares is at least that of the largest entry, of which the cost is a half, with a margin of 2.
    const bool fits =
        in_safe_range(largest * largest / 4) && in_safe_range(largest * largest * static_cast<Scalar>(rows));
    const Scalar next = fits ? 1 : std::ldexp(Scalar(1), -std::ilogb(largest));
    if (next == (is_active_ ? numbers_[j] : 1)) return false;
    if (!std::exchange(is_active_, true)) std::fill_n(numbers_.data(), size_ + 1, Scalar(1));
    numbers_[j] = next;
    return true;
  }

 private:
  Index size_;
  Scratch<Scalar, 2 * stack_parameters + 1> numbers_;  ///< the factors once active, and then the relative ones
  bool is_active_ = false;
};

}  // namespace residua::detail
