#pragma once

// A solver's `solve` from a start on a manifold. The user's functor of a point is wrapped as one of a plain vector.

#include <type_traits>

#include "residua/geometry/moving_chart.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::detail {

/// Presents a functor of a point as a functor of the solver's vector. It is generic if F is, and has a `jacobian` or a
/// `gradient` if F has.
template <class F, OnManifold Point>
struct ChartFunctor {
  using Vec = typename MovingChart<Point>::Vec;

  auto operator()(const Vec& x) const
    requires TakesPlainArguments<F, const Point>
  {
    return at(x);
  }
  template <class T>
    requires(!TakesPlainArguments<F, const Point>)
  auto operator()(const Vector<T, Manifold<Point>::dimension>& x) const {
    return at(x);
  }

  [[nodiscard]] auto jacobian(const Vec& x) const
    requires HasJacobian<F, const Point>
  {
    return functor.jacobian(chart.point_at(x));
  }
  [[nodiscard]] auto gradient(const Vec& x) const
    requires HasGradient<F, const Point>
  {
    return functor.gradient(chart.point_at(x));
  }

  [[nodiscard]] auto at(const auto& x) const {
    const auto point = chart.point_at(x);
    return functor(point);
  }

  F& functor;
  MovingChart<Point>& chart;
};

/// Lets the solver find the chart, by argument-dependent lookup.
template <class F, class Point>
MovingChart<Point>* chart_of(const ChartFunctor<F, Point>& functor) {
  return &functor.chart;
}

/// Implements `solver.solve(functor, start, options...)` for a start on a manifold, with residuals or an objective.
template <class Method, class Scalar, class F, class Point, class... Options>
auto solve_on_manifold(const Solver<Method, Scalar>& solver, F& functor, const Point& start,
                       const Options&... options) {
  static_assert(std::same_as<typename Manifold<Point>::Scalar, Scalar>,
                "Give the solver the scalar type of the start.");
  MovingChart<Point> chart(start);
  const auto solve = [&](const auto& x, const auto&... adapted) {
    if constexpr (is_objective<std::remove_const_t<F>>) {
      using Function = std::remove_reference_t<decltype((functor.function))>;
      return solver.solve(objective(ChartFunctor<Function, Point>{functor.function, chart}), x, adapted...);
    } else {
      return solver.solve(ChartFunctor<F, Point>{functor, chart}, x, adapted...);
    }
  };
  return chart.run(solve, options...);
}

}  // namespace residua::detail
