#pragma once

#include <type_traits>

#include "residua/geometry/moving_chart.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::detail {

template <class F, class Point>
concept TakesPlainPoint = is_numeric<F> || requires(F& f, const Point& point) {
  f({point});
};

template <class F, class Point>
concept HasJacobianAt = requires(F& f, const Point& point) {
  f.jacobian(point);
};

template <class F, class Point>
concept HasGradientAt = requires(F& f, const Point& point) {
  f.gradient(point);
};

/// A functor of a point, as one of the solver's vector. It is generic, and has derivatives, where F is and has.
template <class F, OnManifold Point>
struct ThroughChart {
  using Vec = typename MovingChart<Point>::Vec;

  auto operator()(const Vec& x) const requires TakesPlainPoint<F, Point> { return at(x); }
  template <class T>
  requires(!TakesPlainPoint<F, Point>) auto operator()(const Vector<T, Manifold<Point>::dimension>& x) const {
    return at(x);
  }

  [[nodiscard]] auto jacobian(const Vec& x) const requires HasJacobianAt<F, Point> {
    return functor.jacobian(chart.beside(x));
  }
  [[nodiscard]] auto gradient(const Vec& x) const requires HasGradientAt<F, Point> {
    return functor.gradient(chart.beside(x));
  }

  [[nodiscard]] auto at(const auto& x) const {
    const auto point = chart.beside(x);
    return functor(point);
  }

  F& functor;
  MovingChart<Point>& chart;
};

template <class F, class Point>
MovingChart<Point>* chart_of(const ThroughChart<F, Point>& functor) {
  return &functor.chart;
}

/// What a solver's `solve` does with a start on a manifold.
template <class Method, class Scalar, class F, class Point, class... Options>
auto solve_on_manifold(const Solver<Method, Scalar>& solver, F& functor, const Point& start,
                       const Options&... options) {
  static_assert(std::same_as<typename Manifold<Point>::Scalar, Scalar>,
                "Give the solver the scalar type of the start.");
  MovingChart<Point> chart(start);
  const auto solve = [&](const auto& x, const auto&... adapted) {
    if constexpr (is_objective<std::remove_const_t<F>>) {
      using Function = std::remove_reference_t<decltype((functor.function))>;
      return solver.solve(objective(ThroughChart<Function, Point>{functor.function, chart}), x, adapted...);
    } else {
      return solver.solve(ThroughChart<F, Point>{functor, chart}, x, adapted...);
    }
  };
  return chart.run(solve, options...);
}

}  // namespace residua::detail
