#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/iteration/run.hpp"
#include "residua/model/functor_source.hpp"
#include "residua/model/matrix_source.hpp"
#include "residua/statistics/report.hpp"

namespace residua {  // the same in every build

namespace detail {

template <class T>
inline constexpr bool is_objective = false;
template <class F>
inline constexpr bool is_objective<Objective<F>> = true;

/// A start that is more than a plain vector, and that geometry/ knows how to move.
template <class Start>
concept ManifoldStart = !EigenPlain<Start> && Manifold<Start>::dimension > 0;

/// Null, but for the functors that geometry/ makes.
std::nullptr_t chart_of(const auto& /*functor*/) { return nullptr; }

/// Refuses at compile time the options that need observations y, which a functor does not show.
template <class... Options>
consteval bool suits_a_functor() {
  static_assert((!std::same_as<Options, Poisson> && ...),
                "Poisson needs the counts apart from the model: use curve_fit or linear_fit.");
  static_assert(
      count_of<Role::missing, Options...> == 0,
      "OmitMissing needs the data apart from the model: use curve_fit, or give those rows zero ResidualWeights.");
  return true;
}

/// The `solve` functions that all iterative solvers share.
///
/// `Method` says how much curvature it needs (`order`), its `default_iterations`, whether it guards its steps
/// (`is_damped`), whether it `tries_again` after a failure, whether it begins with the SmallFit (`has_shortcut`), what
/// is wrong with its own settings (`fault`), and which path and control it walks with (`descend`).
template <class Method, std::floating_point Number>
class Solver {
 public:
  using Scalar = Number;

  /// Minimises half the sum of the squares of a ResidualFunctor's residuals, or an `objective(f)`.
  template <class F, Numbers Start, class... Options>
  requires(!EigenDense<F> && !ManifoldStart<Start>)
      [[nodiscard]] auto solve(F&& functor, const Start& start, const Options&... options) const {
    constexpr int size = static_size<Start>();
    constexpr bool with_hessian = Method::order == Order::newton;
    static_assert(suits_a_functor<Options...>());
    if constexpr (is_objective<std::remove_cvref_t<F>>) {
      using Function = std::remove_reference_t<decltype((functor.function))>;
      static_assert(
          Method::order != Order::gauss_newton,
          "This solver needs residuals: minimise an objective with DampedNewton, Newton, Lbfgs or GradientDescent.");
      static_assert(
          count_of<Role::noise, Options...> + count_of<Role::loss, Options...> + count_of<Role::names, Options...> == 0,
          "Noise, a loss and Names apply to residuals, and an objective has none.");
      static_assert(ResidualFunctor<Function, Scalar, size>,
                    "Write the objective as [](const auto& p) { return ...; }.");
      FunctorSource<Function, Scalar, size, true, with_hessian> source(functor.function);
      source.chart = chart_of(functor.function);
      return run_on<ObjectiveProblem<Scalar>>(source, nullptr, start, options...);
    } else {
      static_assert(ResidualFunctor<F, Scalar, size>,
                    "Write the residuals as [](const auto& p) { return std::array{...}; }, with one argument.");
      FunctorSource<std::remove_reference_t<F>, Scalar, size, false, with_hessian> source(functor);
      source.chart = chart_of(functor);
      return run_on<LeastSquaresProblem<Scalar>>(source, nullptr, start, options...);
    }
  }

  /// The same from a point on a Manifold, which the functor takes in place of a vector.
  template <class F, ManifoldStart Point, class... Options>
  requires(!EigenDense<F>) [[nodiscard]] auto solve(F&& functor, const Point& start, const Options&... options) const {
    return solve_on_manifold(*this, functor, start, options...);
  }

  /// The same from a braced start.
  template <class F, std::size_t Size, class... Options>
  requires(!EigenDense<F>)
      [[nodiscard]] auto solve(F&& functor, const Scalar (&start)[Size], const Options&... options) const {
    return solve(functor, to_vector<Scalar>(start), options...);
  }

  /// Minimises |A x - b|^2 / 2.
  template <DesignMatrix Matrix, Numbers Values, Numbers Start, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Start& start, const Options&... options) const {
    const auto& stored = in_memory(a);
    MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
    const Series y(b);
    return run_on<LeastSquaresProblem<Scalar>>(source, &y, start, options...);
  }

  template <DesignMatrix Matrix, Numbers Values, std::size_t Size, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Scalar (&start)[Size],
                           const Options&... options) const {
    return solve(a, b, to_vector<Scalar>(start), options...);
  }

  // What most methods say.
  static constexpr int default_iterations = 2000;
  static constexpr bool has_shortcut = false;
  [[nodiscard]] bool is_damped() const { return true; }
  [[nodiscard]] bool tries_again() const { return false; }
  [[nodiscard]] Cause fault() const { return {}; }

 private:
  template <class Problem, class Start, class... Options>
  auto run_on(Source<Scalar>& source, const Series* y, const Start& start, const Options&... options) const {
    static_assert(count_of<Role::solver, Options...> == 0,
                  "A solver is an option of curve_fit, not of another solver.");
    return run<Problem>(static_cast<const Method&>(*this), source, y, to_vector<Scalar>(start),
                        Settings<Scalar>(options...));
  }
};

}  // namespace detail
}  // namespace residua
