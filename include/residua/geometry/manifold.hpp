#pragma once

// The interface by which a solver moves a point that is not a plain vector, such as a rotation or a pose.

#include <algorithm>
#include <array>
#include <utility>

#include "residua/core/status.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// How a solver moves a Point. Specialise it for a type of your own, with these static members:
///
///     Scalar                the type of its numbers
///     dimension             the number of entries in a step, which is the size of the tangent space
///     stored                how many numbers hold a point
///     Rebind<T>             the same kind of point, made of T
///     load(numbers)         returns the Rebind<T> that `stored` numbers of type T hold
///     store(point, numbers) does the reverse, for Scalar
///     retract(point, step)  returns the Rebind<T> that a step leads to; smooth, and the point itself for a step of 0
///     perturb(point, step)  optional: a cheaper retract that is right to first order in the step
///     normalise(point)      optional: puts a start exactly on the manifold, or returns the Cause for refusing it
template <class Point>
struct Manifold {};

/// A type for which Manifold is specialised.
template <class Point>
concept OnManifold = std::floating_point<typename Manifold<Point>::Scalar> && (Manifold<Point>::dimension > 0) &&
                     (Manifold<Point>::stored >= Manifold<Point>::dimension);

namespace detail {

/// The stored numbers of a point, as a std::array.
template <OnManifold Point>
auto numbers_of(const Point& point) {
  std::array<typename Manifold<Point>::Scalar, Manifold<Point>::stored> numbers;
  Manifold<Point>::store(point, numbers.data());
  return numbers;
}

template <class Point>
concept Normalises = requires(Point& point) { Manifold<Point>::normalise(point); };

/// The manifold's `normalise`, if it has one.
template <OnManifold Point>
Cause normalise(Point& point) {
  if constexpr (Normalises<Point>) return Manifold<Point>::normalise(point);
  else return {};
}

template <class Point, class T>
concept Perturbs =
    requires(typename Manifold<Point>::template Rebind<T> point, Vector<T, Manifold<Point>::dimension> step) {
      Manifold<Point>::template perturb<T>(point, step);
    };

/// Attaches first derivatives to a point, given a step of dual numbers whose values are zero. It uses the manifold's
/// `perturb` if there is one, and otherwise its `retract`.
template <OnManifold Point, class T, class M = Manifold<Point>>
auto perturb(const typename M::template Rebind<T>& point, const Vector<T, M::dimension>& step) {
  if constexpr (Perturbs<Point, T>) return M::template perturb<T>(point, step);
  else return M::template retract<T>(point, step);
}

/// Scales a vector to unit length, without overflow or underflow. Returns false for a vector of zeros.
template <class Scalar, int N>
bool make_unit(Vector<Scalar, N>& vector) {
  const Scalar largest = vector.cwiseAbs().maxCoeff();
  if (!(largest > 0)) return false;
  vector /= largest;
  vector /= vector.norm();
  return true;
}

/// Calls visit(0), ..., visit(N - 1) without a loop. GCC would unroll a loop too late to see which derivatives of a
/// pose are zero.
template <int N, class Visit>
void unrolled(Visit visit) {
  [&]<int... K>(std::integer_sequence<int, K...>) { (visit(K), ...); }(std::make_integer_sequence<int, N>());
}

template <class T, int N>
Vector<T, N> load_vector(const T* numbers) {
  Vector<T, N> vector;
  unrolled<N>([&](int j) { vector[j] = numbers[j]; });
  return vector;
}

/// A base that declares the scalar type and the sizes of a manifold.
template <class Number, int Dimension, int Stored>
struct ManifoldSizes {
  using Scalar = Number;
  static constexpr int dimension = Dimension;
  static constexpr int stored = Stored;
};

}  // namespace detail

}  // namespace residua
