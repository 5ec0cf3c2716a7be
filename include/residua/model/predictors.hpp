#pragma once

#include <algorithm>
#include <array>
#include <ranges>

#include "residua/core/start.hpp"

namespace residua {  // the same in every build
namespace detail {

template <class X>
concept PredictorMatrix = EigenNumbers<X> && !Numbers<X> && X::ColsAtCompileTime != dynamic;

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

/// The x of a curve, as a Series per predictor. `Dimension` is 0 where the model takes a number rather than a vector.
template <int Dimension>
struct Predictors {
  static constexpr int dimension = Dimension;
  static constexpr std::size_t count = std::max(Dimension, 1);

  /// What the model takes, made of numbers of type T.
  template <class T>
  using Point = std::conditional_t<Dimension == 0, T, Vector<T, int{count}>>;

  template <class T, class Entry>
  requires(Dimension == 0) static T point(Entry entry) { return entry(0); }

  /// Apart from the other, since GCC 12 copies a result that is declared in an inner block. It then no longer knows
  /// that the derivatives of x are zero.
  template <class T, class Entry>
  requires(Dimension > 0) static Point<T> point(Entry entry) {
    Point<T> result;
    RESIDUA_UNROLL
    for (int k = 0; k < Dimension; ++k) result[k] = entry(static_cast<std::size_t>(k));
    return result;
  }

  [[nodiscard]] Index size() const { return columns[0].size(); }

  std::array<Series, count> columns;
};

/// Views x where it lies in memory, and copies it where it does not.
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
