#pragma once

// One model with its data, as a fit of several data sets or of complex data keeps it.

#include <complex>
#include <functional>
#include <memory>
#include <ranges>
#include <vector>

#include "residua/fit/curve_fit.hpp"
#include "residua/joint/complex_source.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

template <class T>
inline constexpr bool is_complex = false;
template <std::floating_point Number>
inline constexpr bool is_complex<std::complex<Number>> = true;

template <class T>
concept ComplexVector = EigenDense<T> && bool{T::IsVectorAtCompileTime} && is_complex<typename T::Scalar>;

template <class T>
concept ComplexRange =
    !EigenDense<T> && std::ranges::sized_range<const T> && is_complex<std::ranges::range_value_t<const T>>;

}  // namespace detail

/// A list of std::complex numbers: an Eigen vector or vector expression, or any sized range.
template <class T>
concept ComplexNumbers = detail::ComplexVector<T> || detail::ComplexRange<T>;

/// The y of a curve: a list of real or of complex numbers.
template <class T>
concept Ordinates = Numbers<T> || ComplexNumbers<T>;

namespace detail {

/// A copy that owns its numbers, converted to Scalar.
template <class Scalar>
Series copy_of(const Series& numbers) {
  Vector<Scalar> copy(numbers.size());
  for (Index i = 0; i < copy.size(); ++i) copy[i] = numbers.at<Scalar>(i);
  return Series(std::move(copy));
}

/// Copies y as one list if it is real, and as the real parts and the imaginary parts if it is complex. Where one part
/// is NaN both are made NaN, so that OmitMissing drops the whole point.
template <class Scalar, Ordinates Y>
std::vector<Series> parts_of(const Y& y) {
  if constexpr (Numbers<Y>) {
    return {copy_of<Scalar>(Series(y))};
  } else if constexpr (EigenDense<Y>) {
    const auto& stored = y.eval();
    return parts_of<Scalar>(std::span(stored.data(), static_cast<std::size_t>(stored.size())));
  } else {
    Vector<Scalar> real(std::ranges::ssize(y)), imaginary(real.size());
    Index i = 0;
    for (const auto& z : y) {
      const bool is_missing = std::isnan(z.real()) || std::isnan(z.imag());
      real[i] = is_missing ? not_a_number<Scalar> : static_cast<Scalar>(z.real());
      imaginary[i++] = is_missing ? not_a_number<Scalar> : static_cast<Scalar>(z.imag());
    }
    return {Series(std::move(real)), Series(std::move(imaginary))};
  }
}

/// A model and its data, with their types erased. It owns copies of x, y and the noise, and shares the model.
template <class Scalar>
struct DataSet {
  struct Sources {
    std::shared_ptr<Source<Scalar>> rows;  ///< has a row for each real y, and two for each complex one
    const Source<Scalar>* points;          ///< has a row for each x, and lives as long as `rows`
  };

  /// Makes a set whose model is compiled for N parameters, which may be `dynamic`. The caller fills in `columns`.
  template <int N, class Model, class X, Ordinates Y>
  static DataSet of(std::shared_ptr<Model> model, const X& x, const Y& y, const Noise<Scalar>& noise) {
    DataSet set{{}, parts_of<Scalar>(y), noise.kind, {}, noise.constant, {}, {}};
    if constexpr (Numbers<Y>) set.rounding = rounding_fault_of_y<Scalar>(Series(y));
    if (noise.values != nullptr) set.noise_values = copy_of<Scalar>(*noise.values);
    if constexpr (is_curve<X, Model, Scalar, N>()) {
      using Data = decltype(predictors_of(x));
      const auto data = std::make_shared<Data>(predictors_of(x));
      if (!set.rounding) set.rounding = rounding_fault_of_x<Scalar>(data->columns);
      for (Series& column : data->columns) column = copy_of<Scalar>(column);
      set.sources = [model, data](bool omit_missing) -> Sources {
        if constexpr (Numbers<Y>) {
          const auto rows = std::make_shared<CurveSource<Model, Data, Scalar, N, false>>(*model, *data, omit_missing);
          return {rows, rows.get()};
        } else {
          const auto rows = std::make_shared<ComplexSource<Model, Data, Scalar, N>>(*model, *data, omit_missing);
          return {rows, &rows->points};
        }
      };
    }
    return set;
  }

  [[nodiscard]] Noise<Scalar> noise() const {
    return {noise_kind, noise_values ? &*noise_values : nullptr, noise_constant, {}};
  }

  std::function<Sources(bool omit_missing)> sources;  ///< makes new sources for one fit
  std::vector<Series> y;                              ///< one part, or two if it is complex
  NoiseKind noise_kind;
  std::optional<Series> noise_values;
  Scalar noise_constant;
  std::vector<Index> columns;  ///< the index of each of its parameters among those of the fit
  Cause rounding;              ///< set if converting the data to Scalar lost too many digits
};

}  // namespace detail
}  // namespace residua
