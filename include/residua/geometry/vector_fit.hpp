#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/fit/fit_source.hpp"
#include "residua/geometry/solve.hpp"
#include "residua/geometry/vector_data.hpp"
#include "residua/geometry/vector_source.hpp"

namespace residua::RESIDUA_TARGET {

/// The data of a vector fit: what may be the x of a curve, a std::tuple of such lists as std::tie makes it, or a
/// random-access range of the caller's own records.
template <class Data>
concept VectorData = detail::ListsOfNumbers<Data> || detail::Records<Data>;

namespace detail {

/// The number of residuals that the functor gives for each observation.
template <class F, class Data, class Point>
inline constexpr int residuals_of = VectorTraits<F, Data, Point>::residuals;

/// Makes the source of these data, and returns the fit that `use` makes of it. `chart` is null for a plain vector.
template <class Point, int N, class F, class Data, class Scalar, class... Options>
Fit<Scalar, N> with_vector_source(F& functor, Data data, Index size, Chart<Scalar>* chart, Settings<Scalar> settings,
                                  SourceUser<Scalar, N> use, const Options&... options) {
  constexpr int residuals = residuals_of<F, Data, Point>;
  static_assert(residuals > 0, "Return an observation's residuals as a std::array or a fixed-size Eigen vector.");
  // The source applies a noise matrix itself, and takes it out of the settings, so the fit must be told afterwards.
  const NoiseKind noise = settings.noise.kind;
  VectorSource<F, Data, Point> source(functor, data, size, settings);
  source.chart = chart;
  const auto solve = [&] {
    Fit<Scalar, N> fit = use(source, nullptr, settings);
    if (noise == NoiseKind::correlated) {
      fit.noise = noise;
      fit.scatter.of_observation = not_a_number<Scalar>;
    }
    return fit;
  };
  if constexpr (count_of<Role::loss, Options...> != 0 && residuals > 1) {
    const auto& loss = option_or<Role::loss>(options...);
    const LossOfLength<std::remove_cvref_t<decltype(loss)>, residuals> of_length(loss);
    settings.loss = of_length.template rule<Scalar>();
    return solve();
  } else {
    return solve();
  }
}

/// vector_fit, once the start is a vector.
template <class Point, class F, class Given, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_vectors(F& functor, const Given& given, const Vector<Scalar, N>& start, Chart<Scalar>* chart,
                           const Options&... options) {
  static_assert((!std::same_as<Options, Poisson> && ...),
                "Poisson needs the counts apart from the model: use curve_fit.");
  const Settings<Scalar> settings(options...);
  if constexpr (Records<Given>) {
    static_assert(count_of<Role::missing, Options...> == 0,
                  "OmitMissing cannot look inside records: give those observations zero ResidualWeights.");
    const auto solve = [&](Source<Scalar>& source, const Series* y, const Settings<Scalar>& amended) {
      return fit_source(source, y, start, amended, options...);
    };
    return with_vector_source<Point, N>(functor, RecordData<Scalar, Given>(given), start.size(), chart, settings,
                                        SourceUser<Scalar, N>(solve), options...);
  } else {
    const auto fit = [&]<class Data>(std::type_identity<Data>, const auto& all) {
      const auto with_source = [&](const auto& columns, const Series& /*y*/, const Settings<Scalar>& how,
                                   SourceUser<Scalar, N> use) {
        return with_vector_source<Point, N>(functor, Data(columns), start.size(), chart, how, use, options...);
      };
      // There is no y apart from the columns, so the first stands in for it and gives the number of observations.
      return fit_data(with_source, all, all.columns[0], residuals_of<F, Data, Point>, start, settings, options...);
    };
    const auto of_lists = [&](const auto&... lists) { return with_columns<Scalar>(fit, predictors_of(lists)...); };
    if constexpr (Abscissae<Given>) return of_lists(given);
    else return std::apply(of_lists, given);
  }
}

}  // namespace detail

/// Minimises the sum over the data of |functor(datum, p)|^2, where each datum gives a few residuals: a number, a
/// std::array or a fixed-size Eigen vector. A tuple of lists gives the functor an argument from each.
///
/// The start is a list of numbers, or a point on a Manifold. The options are those of curve_fit except Poisson, but a
/// sigma, a weight, a noise matrix and a loss each apply to an observation as a whole.
template <class F, VectorData Data, class Start, class... Options>
  requires(Numbers<Start> || OnManifold<Start>)
[[nodiscard]] auto vector_fit(F&& functor, const Data& data, const Start& start, const Options&... options) {
  if constexpr (detail::ManifoldStart<Start>) {
    detail::MovingChart<Start> chart(start);
    detail::Chart<typename Manifold<Start>::Scalar>* const moving = &chart;
    const auto solve = [&](const auto& x, const auto&... adapted) {
      return detail::fit_vectors<Start>(functor, data, x, moving, adapted...);
    };
    return chart.run(solve, options...);
  } else {
    using Scalar = detail::ScalarOf<Start>;
    auto p = detail::to_vector<Scalar>(start);
    return detail::fit_vectors<decltype(p)>(functor, data, p, static_cast<detail::Chart<Scalar>*>(nullptr), options...);
  }
}

/// The same from a braced start.
template <class F, VectorData Data, std::size_t Size, class... Options>
[[nodiscard]] auto vector_fit(F&& functor, const Data& data, const double (&start)[Size], const Options&... options) {
  return vector_fit(functor, data, detail::to_vector<double>(start), options...);
}

}  // namespace residua::RESIDUA_TARGET
