#pragma once

#include "residua/simd/lanes.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A direction: an Eigen vector that a solver keeps at unit length. As a start it may have any length but zero, since
/// the solver normalises it. The constructors do not.
template <class Scalar, int N = 3>
  requires(N >= 2)
class UnitVector : public Vector<Scalar, N> {
 public:
  /// Points along the last axis.
  UnitVector() : Vector<Scalar, N>(Vector<Scalar, N>::Unit(N - 1)) {}
  /// Copies any Eigen vector of N entries.
  template <class Derived>
  UnitVector(const Eigen::MatrixBase<Derived>& direction) : Vector<Scalar, N>(direction) {}
  /// Takes the N entries.
  template <std::convertible_to<Scalar>... Entries>
    requires(sizeof...(Entries) == N)
  UnitVector(const Entries&... entries) : Vector<Scalar, N>(static_cast<Scalar>(entries)...) {}

  /// Returns an orthonormal basis of the tangent space, as columns. Steps, and so a fit's covariance, are along them.
  ///
  /// They are the other axes, after the Householder reflection that takes the last axis to this direction or its
  /// opposite.
  [[nodiscard]] Eigen::Matrix<Scalar, N, N - 1> tangents() const {
    using detail::select;
    // Any choice of tangents is discontinuous somewhere. This one jumps where the last entry is `jump_at`, which avoids
    // the simple directions where answers tend to lie, and is far from -1, where the formula is singular.
    constexpr double jump_at = -0.53;
    const Vector<Scalar, N>& x = *this;
    const Scalar sign = select(x[N - 1] < Scalar(jump_at), Scalar(-1), Scalar(1));
    const Scalar scale = -1 / (1 + sign * x[N - 1]);
    Eigen::Matrix<Scalar, N, N - 1> columns;
    RESIDUA_UNROLL
    for (int j = 0; j < N - 1; ++j) {
      RESIDUA_UNROLL
      for (int i = 0; i < N - 1; ++i) columns(i, j) = scale * x[i] * x[j];
      columns(j, j) += 1;
      columns(N - 1, j) = -sign * x[j];
    }
    return columns;
  }
};

template <class Derived>
UnitVector(const Eigen::MatrixBase<Derived>&) -> UnitVector<typename Derived::Scalar, Derived::SizeAtCompileTime>;
template <class Scalar, class... More>
  requires(sizeof...(More) > 0)
UnitVector(Scalar, More...) -> UnitVector<Scalar, 1 + sizeof...(More)>;

}  // namespace residua
