#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/iteration/solve_source.hpp"
#include "residua/model/functor_source.hpp"
#include "residua/model/matrix_source.hpp"
#include "residua/model/objective.hpp"
#include "residua/statistics/report.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

namespace detail {

/// A start that is a point on a Manifold, such as a rotation, and not a plain vector.
template <class Start>
concept ManifoldStart = !EigenPlain<Start> && Manifold<Start>::dimension > 0;

/// The Chart of a functor. Only those that geometry/solve.hpp makes have one, and it adds an overload for them.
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

/// The base of every iterative solver. It gives `Method` its `solve` functions, which make a Source of the caller's
/// functor and pass it to `solve_source`.
///
/// A method has two members of its own: `order`, which says what derivatives it needs, and `descend(loop)`, which runs
/// the SolveLoop with its Path and its Control. It may also hide the defaults at the end of the public section.
template <class Method, std::floating_point Number>
class Solver {
 public:
  /// The floating-point type in which the solver computes.
  using Scalar = Number;

  /// Minimises half the sum of the squares of a ResidualFunctor's residuals and returns a Fit, or minimises an
  /// `objective(f)` and returns a Result.
  ///
  /// `start` is a list of numbers, whose type says whether the size is fixed. The options are any of Bounds, Fixed,
  /// Stopping and a callback, and for residuals also noise, a loss and Names.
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
      return solve_as<ObjectiveProblem<Scalar>>(source, nullptr, start, options...);
    } else {
      static_assert(ResidualFunctor<F, Scalar, size>,
                    "Write the residuals as [](const auto& p) { return std::array{...}; }: one argument, and a "
                    "std::array, a std::vector or an Eigen vector of numbers as the result.");
      FunctorSource<std::remove_reference_t<F>, Scalar, size, false, with_hessian> source(functor);
      source.chart = chart_of(functor);
      return solve_as<LeastSquaresProblem<Scalar>>(source, nullptr, start, options...);
    }
  }

  /// The same from a point on a Manifold, which the functor takes in place of a vector.
  template <class F, ManifoldStart Point, class... Options>
    requires(!EigenDense<F>)
  [[nodiscard]] auto solve(F&& functor, const Point& start, const Options&... options) const {
    return solve_on_manifold(*this, functor, start, options...);
  }

  /// The same from a braced start such as {1, 0.5}.
  template <class F, std::size_t Size, class... Options>
    requires(!EigenDense<F>)
  [[nodiscard]] auto solve(F&& functor, const Scalar (&start)[Size], const Options&... options) const {
    return solve(functor, to_vector<Scalar>(start), options...);
  }

  /// Minimises |A x - b|^2 / 2 by iteration from `start`, and returns a Fit.
  template <DesignMatrix Matrix, Numbers Values, Numbers Start, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Start& start, const Options&... options) const {
    const auto& stored = in_memory(a);
    MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
    const Series y(b);
    return solve_as<LeastSquaresProblem<Scalar>>(source, &y, start, options...);
  }

  /// The same from a braced start.
  template <DesignMatrix Matrix, Numbers Values, std::size_t Size, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Scalar (&start)[Size],
                           const Options&... options) const {
    return solve(a, b, to_vector<Scalar>(start), options...);
  }

  /// The limit on iterations where Stopping sets none.
  static constexpr int default_iterations = 2000;
  /// Whether the method can begin with a SmallFit. If so, its `uses_small_fit()` says whether it does.
  static constexpr bool has_small_fit = false;
  /// Whether it guards its steps, so that the cost never rises.
  [[nodiscard]] bool is_damped() const { return true; }
  /// Whether it has another way to descend, for a second attempt after a failure.
  [[nodiscard]] bool has_second_attempt() const { return false; }
  /// Says what is wrong with the method's own settings, if anything is.
  [[nodiscard]] Cause fault() const { return {}; }

 private:
  template <Problem P, class Start, class... Options>
  auto solve_as(Source<Scalar>& source, const Series* y, const Start& start, const Options&... options) const {
    static_assert(count_of<Role::solver, Options...> == 0,
                  "A solver is an option of curve_fit, not of another solver.");
    return solve_source<P>(static_cast<const Method&>(*this), source, y, to_vector<Scalar>(start),
                           Settings<Scalar>(options...));
  }
};

}  // namespace detail
}  // namespace residua
