#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/fit/rehearsal.hpp"
#include "residua/problem/curve_source.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"

namespace residua {
namespace detail {

template <class X, class Model, class Scalar, int N>
consteval bool is_curve() {
  static_assert(Abscissae<X>,
                "x is a list of numbers or, for several predictors, a matrix with a fixed number of columns such as "
                "Eigen::MatrixX2d, or a range of fixed-size vectors.");
  if constexpr (Abscissae<X>) {
    using Traits = CurveTraits<Model, decltype(predictors_of(std::declval<const X&>())), Scalar, N>;
    static_assert(Traits::is_callable(), "Write the model as [](auto x, const auto& p) { return ...; }.");
    return Traits::is_callable();
  }
  return false;
}

}  // namespace detail

/// Fits `model(x, p)` to the observations y, from the parameters `start`, whose type sets that of the result.
///
/// The options are any of noise, a loss, Bounds, Fixed, OmitMissing, Names, Threads, Stopping, a callback, and a solver
/// to use in place of LevenbergMarquardt.
template <class Model, class X, Numbers Y, Numbers Start, class... Options>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  using Scalar = detail::ScalarOf<Start>;
  constexpr int size = detail::static_size<Start>();
  if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, size>()) {
    const LevenbergMarquardt<Scalar> usual;
    const auto& solver = detail::option_or<detail::Role::solver>(options..., usual);
    using Solver = std::remove_cvref_t<decltype(solver)>;
    static_assert(std::same_as<typename Solver::Scalar, Scalar>, "Give the solver the scalar type of the start.");
    using Data = decltype(detail::predictors_of(x));
    const auto solve = [&](const Data& data, const detail::Series& observed, const Vector<Scalar, size>& from,
                           const detail::Settings<Scalar>& settings) {
      detail::CurveSource<std::remove_reference_t<Model>, Data, Scalar, size, Solver::order == detail::Order::newton>
          source(model, data, settings.omit_missing);
      return detail::run<detail::Squares<Scalar>>(solver, source, &observed, from, settings);
    };
    const Data data = detail::predictors_of(x);
    const detail::Settings<Scalar> settings(options...);
    // A solver that the caller names takes exactly its own steps.
    if constexpr (detail::count_of < detail::Role::solver, Options... >> 0)
      return solve(data, detail::Series(y), detail::to_vector<Scalar>(start), settings);
    else return detail::solve_rehearsed(solve, data, detail::Series(y), detail::to_vector<Scalar>(start), settings);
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

}  // namespace residua
