#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/fit/fit_source.hpp"
#include "residua/fit/subsample.hpp"
#include "residua/geometry/solve.hpp"
#include "residua/geometry/vector_data.hpp"
#include "residua/geometry/vector_source.hpp"

namespace residua::RESIDUA_TARGET {

/// The data of a vector fit: what may be the x of a curve, a std::tuple of such lists as std::tie makes it, or a
/// random-access range of the caller's own records.
template <class Data>
concept VectorData = detail::ListsOfNumbers<Data> || detail::Records<Data>;

namespace detail {

template <class F, class Data, class Point>
inline constexpr int residuals_of = VectorTraits<F, Data, Point>::residuals;

/// One solve, with settings that were made from the options and then amended. `chart` is null for a plain vector.
template <class Point, class F, class Data, class Scalar, int N, class... Options>
Fit<Scalar, N> solve_vectors(F& functor, Data data, const Vector<Scalar, N>& start, Chart<Scalar>* chart,
                             Settings<Scalar> settings, const Options&... options) {
  constexpr int residuals = residuals_of<F, Data, Point>;
  static_assert(residuals > 0, "Return an observation's residuals as a std::array or a fixed-size Eigen vector.");
  const NoiseKind noise = settings.noise.kind;
  VectorSource<F, Data, Point> source(functor, data, start.size(), settings);
  source.chart = chart;
  const auto solve = [&] {
    Fit<Scalar, N> fit = fit_source<Scalar>(source, nullptr, start, settings, options...);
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

template <class Point, class F, class Given, class Scalar, int N, class... Options>
Fit<Scalar, N> fit_vectors(F& functor, const Given& given, const Vector<Scalar, N>& start, Chart<Scalar>* chart,
                           const Options&... options) {
  static_assert((!std::same_as<Options, Poisson> && ...),
                "Poisson needs the counts apart from the model: use curve_fit.");
  const Settings<Scalar> settings(options...);
  if constexpr (Records<Given>) {
    static_assert(count_of<Role::missing, Options...> == 0,
                  "OmitMissing cannot look inside records: give those observations zero ResidualWeights.");
    return solve_vectors<Point>(functor, RecordData<Scalar, Given>(given), start, chart, settings, options...);
  } else {
    const auto fit = [&]<class Data>(std::type_identity<Data>, const auto& all) {
      const auto solve = [&](const auto& columns, const Series& /*y*/, const Vector<Scalar, N>& from,
                             const Settings<Scalar>& amended) {
        return solve_vectors<Point>(functor, Data(columns), from, chart, amended, options...);
      };
      if (count_of<Role::solver, Options...> != 0) return solve(all, all.columns[0], start, settings);
      return solve_rehearsed(solve, all, all.columns[0], start, settings, residuals_of<F, Data, Point>);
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
/// The start is a list of numbers, or a point on a Manifold. The options are those of curve_fit, but a sigma, a weight,
/// a noise matrix and a loss each apply to an observation as a whole.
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
