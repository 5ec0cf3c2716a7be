#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/fit/curve_fit.hpp"
#include "residua/models/conventions.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/procedures/orthogonal_source.hpp"

namespace residua::RESIDUA_TARGET {

/// Fits `model(x, p)` to y where x is uncertain too (orthogonal distance regression), and returns a Fit. It minimises,
/// over p and a shift d of each x, the sum of
///   ((model(x + d, p) - y) / sigma_y)^2 + |d / sigma_x|^2.
///
/// It needs SigmaX, and takes the options of curve_fit except Poisson and noise matrices. With Sigma the errors are
/// absolute. Otherwise they are scaled by the scatter, and SigmaX is relative to a sigma_y of 1, or of 1 /
/// ResidualWeights.
template <class Model, class X, Numbers Y, Numbers Start, class... Options>
[[nodiscard]] auto orthogonal_fit(Model&& model, const X& x, const Y& y, const Start& start,
                                  const Options&... options) {
  using Scalar = detail::ScalarOf<Start>;
  constexpr int size = detail::static_size<Start>();
  static_assert(detail::has_option<SigmaX, Options...>,
                "orthogonal_fit needs the noise of x: pass residua::SigmaX{s}, or SigmaX{1} for plain distances.");
  static_assert(((!NoiseOption<Options> || detail::PointNoise<Options>) && ...),
                "orthogonal_fit needs independent Gaussian noise in y: pass Sigma, ResidualWeights or neither.");
  if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, size>()) {
    const SigmaX exact(0);
    const SigmaX& sigma_x = detail::own_option(exact, options...);
    auto data = detail::predictors_of(x);
    const detail::Series observed(y);
    const auto solve = [&](const Vector<Scalar, size>& from, const detail::Settings<Scalar>& settings) {
      detail::OrthogonalSource<std::remove_reference_t<Model>, decltype(data), Scalar, size> source(
          model, data, observed, sigma_x, settings);
      return detail::fit_source<Scalar>(source, nullptr, from, settings, options...);
    };
    return detail::with_conventions(model, detail::to_vector<Scalar>(start),
                                    detail::settings_without<Scalar, SigmaX>(options...), solve);
  } else {
    return Fit<Scalar, size>();
  }
}

/// The same from a braced start.
template <class Model, class X, Numbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto orthogonal_fit(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                                  const Options&... options) {
  return orthogonal_fit(model, x, y, detail::to_vector<double>(start), options...);
}

namespace detail {

/// Calls orthogonal_fit if SigmaX is among the options, and otherwise curve_fit.
template <class Model, class X, class Y, class Start, class... Options>
auto curve_or_orthogonal_fit(Model& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  if constexpr (has_option<SigmaX, Options...>) return orthogonal_fit(model, x, y, start, options...);
  else return curve_fit(model, x, y, start, options...);
}

}  // namespace detail
}  // namespace residua::RESIDUA_TARGET
