#pragma once

#include <algorithm>

#include "residua/core/types.hpp"

namespace residua::detail {

/// The least and the greatest of some numbers. It begins empty.
template <class Scalar>
struct Range {
  Scalar low = infinity<Scalar>;
  Scalar high = -infinity<Scalar>;

  /// Widens the range to hold a value, unless that is NaN.
  void include(Scalar value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// It is 0 for an empty range.
  [[nodiscard]] Scalar width() const { return std::max(high - low, Scalar(0)); }

  /// The point that lies this fraction of the way from `low` to `high`.
  [[nodiscard]] Scalar at(Scalar fraction) const { return low + fraction * width(); }
};

}  // namespace residua::detail
