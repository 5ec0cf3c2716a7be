#pragma once

#include <algorithm>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/bounds.hpp"

namespace residua::detail {

/// The *free directions* of a quadratic model are those in which it does not change: the null space of J, with an
/// orthonormal basis in the caller's own units. Parameters that are held, or whose column is zero, take no part, since
/// no step moves them.
template <class Scalar, int N>
class FreeDirections {
 public:
  using Vec = Vector<Scalar, N>;

  /// The quadratic holds a triangular factor, whose columns count as dependent within `tolerance`.
  RESIDUA_OUTLINE FreeDirections(const Quadratic<Scalar, N>& quadratic, const Flags<N>& held, Scalar tolerance)
      : columns_(quadratic.size(), quadratic.size()) {
    const Index size = quadratic.size();
    const Flags<N> absent = held || quadratic.scale.array() == 0;
    const PivotedQr<Scalar> qr = quadratic.reveal_rank(absent, tolerance);
    qr.inverse_and_null_space(columns_);
    for (Index k = 0; k < qr.nullity(); ++k) {
      Vec direction = column(qr.rank() + k).cwiseProduct(quadratic.inverse_scale());
      // Gram-Schmidt, done twice so that it stays orthogonal where the units differ widely.
      for (int pass = 0; pass < 2; ++pass) direction -= part_of(direction);
      direction /= norm(direction);
      if (first_not_finite(direction.data(), size) < 0) std::copy_n(direction.data(), size, columns_.column(count_++));
    }
  }

  [[nodiscard]] Index count() const { return count_; }

  /// Free direction k.
  [[nodiscard]] Vec column(Index k) const { return Eigen::Map<const Vec>(columns_.column(k), columns_.rows); }

  /// The orthogonal projection of v onto the free directions.
  [[nodiscard]] Vec part_of(const Vec& v) const {
    Vec part = Vec::Zero(v.size());
    for (Index k = 0; k < count_; ++k) {
      add_multiple(dot(columns_.column(k), v.data(), v.size()), columns_.column(k), part.data(), v.size());
    }
    return part;
  }

  /// The shortest step from x that has the effect of `step`, or as near to that as the box allows.
  [[nodiscard]] Vec shortest(const Vec& step, const Vec& x, const Box<Scalar, N>& box) const {
    return step + box.feasible_part(x + step, -part_of(step));
  }

 private:
  SmallBuffer<Scalar> columns_;  ///< the first `count_` are the basis
  Index count_ = 0;
};

}  // namespace residua::detail
