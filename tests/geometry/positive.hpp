#pragma once

#include <residua/residua.hpp>

/// A manifold of the user's own: a number that stays above zero.
template <class T>
struct Positive {
  T value;
};

template <>
struct residua::Manifold<Positive<double>> {
  using Scalar = double;
  static constexpr int dimension = 1;
  static constexpr int stored = 1;
  template <class T>
  using Rebind = Positive<T>;

  template <class T>
  static Positive<T> load(const T* numbers) {
    return {numbers[0]};
  }
  static void store(const Positive<double>& point, double* numbers) { numbers[0] = point.value; }
  template <class T>
  static Positive<T> retract(const Positive<T>& point, const Vector<T, 1>& step) {
    return {point.value * exp(step[0])};
  }
};
