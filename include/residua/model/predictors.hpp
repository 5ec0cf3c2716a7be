#pragma once

// The forms that the x of a curve may take, and the one form in which the library holds them.

#include <algorithm>
#include <array>
#include <ranges>

#include "residua/core/list_traits.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// An Eigen matrix with a row for each observation and a fixed number of columns.
template <class X>
concept PredictorMatrix = EigenNumbers<X> && !Numbers<X> && X::ColsAtCompileTime != dynamic;

/// A range with a fixed-size vector for each observation.
template <class X>
concept PredictorRange =
    !EigenDense<X> && std::ranges::sized_range<const X> && Numbers<std::ranges::range_value_t<const X>> &&
    static_size<std::ranges::range_value_t<const X>>() != dynamic;

}  // namespace detail

/// The x of a curve: a list of numbers or, for several predictors, a matrix with a row per observation and a fixed
/// number of columns, or a range of fixed-size vectors.
template <class X>
concept Abscissae = Numbers<X> || detail::PredictorMatrix<X> || detail::PredictorRange<X>;

namespace detail {

/// The x of a curve, as a Series for each predictor. `Dimension` is the length of the vector that the model takes as
/// its x, or 0 if it takes a single number.
template <int Dimension>
struct Predictors {
  static constexpr int dimension = Dimension;
  static constexpr std::size_t count = std::max(Dimension, 1);

  /// The x of one observation as the model takes it, made of numbers of type T.
  template <class T>
  using Point = std::conditional_t<Dimension == 0, T, Vector<T, int{count}>>;

  /// Builds the Point whose predictor k is `entry(k)`.
  template <class T, class Entry>
    requires(Dimension == 0)
  static T point(Entry entry) {
    return entry(0);
  }

  /// This is an overload and not a branch of `if constexpr`, because GCC 12 copies a result that is declared in an
  /// inner block. It then no longer knows that the derivatives of x are zero.
  template <class T, class Entry>
    requires(Dimension > 0)
  static Point<T> point(Entry entry) {
    Point<T> result;
    RESIDUA_UNROLL
    for (int k = 0; k < Dimension; ++k) result[k] = entry(static_cast<std::size_t>(k));
    return result;
  }

  [[nodiscard]] Index size() const { return columns[0].size(); }

  std::array<Series, count> columns;
};

/// Builds the model's x from a register of each predictor. T is a dual number, or a plain one if V has one lane.
template <class T, class Data, class V>
auto make_point(const std::array<V, Data::count>& x) {
  return Data::template point<T>([&](std::size_t k) {
    if constexpr (Arithmetic<T>) return static_cast<T>(x[k].values);
    else return T::constant(x[k]);
  });
}

/// Returns the Predictors of x. They view x if it is stored with regular strides, and otherwise own a copy.
template <Abscissae X>
auto predictors_of(const X& x) {
  if constexpr (Numbers<X>) {
    return Predictors<0>{{Series(x)}};
  } else if constexpr (PredictorMatrix<X>) {
    Predictors<X::ColsAtCompileTime> result;
    for (std::size_t k = 0; k < result.count; ++k) {
      const auto column = x.col(static_cast<Index>(k));
      result.columns[k] = Series(column);
    }
    return result;
  } else {
    using Row = std::ranges::range_value_t<const X>;
    Predictors<static_size<Row>()> result;
    for (std::size_t k = 0; k < result.count && !std::ranges::empty(x); ++k) {
      if constexpr (std::ranges::contiguous_range<const X>) {
        result.columns[k] = Series(std::data(*std::ranges::data(x)) + k, std::ranges::ssize(x), sizeof(Row));
      } else {
        Vector<Element<Row>> column(std::ranges::ssize(x));
        Index i = 0;
        for (const Row& row : x) column[i++] = std::data(row)[k];
        result.columns[k] = Series(std::move(column));
      }
    }
    return result;
  }
}

}  // namespace detail
}  // namespace residua
