#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/fit/fit_source.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// Whether x and the model can make a curve. If they cannot, a static_assert says what to write instead.
template <class X, class Model, class Scalar, int N>
consteval bool is_curve() {
  static_assert(Abscissae<X>,
                "x is a list of numbers or, for several predictors, a matrix with a fixed number of columns such as "
                "Eigen::MatrixX2d, or a range of fixed-size vectors.");
  if constexpr (Abscissae<X>) {
    using Traits = CurveTraits<Model, decltype(predictors_of(std::declval<const X&>())), Scalar, N>;
    static_assert(Traits::is_callable(),
                  "Write the model as [](auto x, const auto& p) { return ...; }. Inside it, write exp for std::exp, "
                  "decltype(x) for double, and decltype(x)(0) to return 0.");
    return Traits::is_callable();
  }
  return false;
}

}  // namespace detail

/// Fits `model(x, p)` to the observations y by least squares, and returns a Fit with the parameters, their errors and
/// the status. The type of `start` sets the scalar type and whether the number of parameters is fixed.
///
///     const auto decay = [](auto t, const auto& p) { return p[0] * exp(-p[1] * t) + p[2]; };
///     const auto fit = residua::curve_fit(decay, time, signal, {1, 1, 0}, residua::Sigma{0.1});
///
/// The options are any of noise, a loss, Bounds, Fixed, OmitMissing, Names, Threads, Stopping, a callback, and a solver
/// to use in place of LevenbergMarquardt.
template <class Model, class X, Numbers Y, Numbers Start, class... Options>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  using Scalar = detail::ScalarOf<Start>;
  constexpr int size = detail::static_size<Start>();
  if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, size>()) {
    return detail::fit_curve<size>(model, detail::predictors_of(x), detail::Series(y), detail::to_vector<Scalar>(start),
                                   detail::Settings<Scalar>(options...), options...);
  } else {
    return Fit<Scalar, size>();
  }
}

/// The same from a braced start such as {1, 0.5}.
template <class Model, class X, Numbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                             const Options&... options) {
  return curve_fit(model, x, y, detail::to_vector<double>(start), options...);
}

/// The same from a braced start of floats or long doubles.
template <class Model, class X, Numbers Y, std::floating_point Scalar, std::size_t Size, class... Options>
  requires(!std::same_as<Scalar, double>)
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const Scalar (&start)[Size],
                             const Options&... options) {
  return curve_fit(model, x, y, detail::to_vector<Scalar>(start), options...);
}

/// Says what is wrong with a y that no other overload takes. Its start needs a conversion, so it is the last choice.
template <class Model, class X, class Y, class... Options>
  requires(!Numbers<Y>)
Fit<double> curve_fit(const Model&, const X&, const Y&, const detail::ParameterList&, const Options&...) {
  static_assert(!Numbers<Model>, "The model comes first: write curve_fit(model, x, y, start).");
  static_assert(Numbers<Y>, "y is a list of numbers: pass Y.col(k) for a matrix, and std::span(y, n) for a pointer.");
  return {};
}

}  // namespace residua::RESIDUA_TARGET
