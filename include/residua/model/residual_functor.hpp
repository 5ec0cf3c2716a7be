#pragma once

// The functor concept that every solver takes.

#include <type_traits>

#include "residua/model/callable.hpp"
#include "residua/model/return_value.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// A functor that takes plain numbers. Any other is taken to be generic, and is called with dual numbers.
template <class F, class Scalar, int N>
concept ConcreteFunctor = TakesPlainArguments<F, const ParametersFor<F, Scalar, N>>;

/// The number type in which a functor's values are computed: Scalar, or a dual number without derivatives.
template <class F, class Scalar, int N>
using FunctorNumber = std::conditional_t<ConcreteFunctor<F, Scalar, N>, Scalar, Forward<OneLane<Scalar>, 0>>;

/// The vector of parameters that a functor is called with for its values.
template <class F, class Scalar, int N>
using FunctorParameters = std::conditional_t<ConcreteFunctor<F, Scalar, N>, ParametersFor<F, Scalar, N>,
                                             Vector<FunctorNumber<F, Scalar, N>, N>>;

/// Whether a Result holds one number or a list of numbers that convert to T.
template <class Result, class T>
consteval bool holds_numbers() {
  if constexpr (std::is_void_v<Result>) return false;
  else if constexpr (is_optional<Result>) return holds_numbers<typename Result::value_type, T>();
  else if constexpr (Text<Result>) return false;  // its characters would convert
  // An Eigen expression passes here, so that it gets the advice to add .eval() when it is read.
  else if constexpr (EigenDense<Result>) return std::is_constructible_v<T, typename Result::Scalar>;
  else return std::is_constructible_v<T, decltype(entry_of(std::declval<const Result&>(), 0))>;
}

template <class Result, class T>
concept NumberOrListOf = holds_numbers<std::remove_cvref_t<Result>, T>();

template <class F, class Scalar, int N>
concept ReturnsResiduals = requires(F& f, const CheckedParameters<FunctorParameters<F, Scalar, N>>& p) {
  { f(p) } -> NumberOrListOf<FunctorNumber<F, Scalar, N>>;
};

}  // namespace detail

/// A callable `f(p)` that maps the parameters p, an Eigen vector of N entries, to the residuals r.
/// A solver minimises |r|^2 / 2.
///
/// It returns an Eigen vector, a std::array or a std::vector, always of the same length, or else one number, as an
/// `objective` does. End an Eigen expression with `.eval()`. Where it cannot be evaluated, it returns NaN or an empty
/// std::optional, and the solver shortens its step.
///
/// A generic functor is differentiated by dual numbers:
///
///     const auto rosenbrock = [](const auto& p) { return std::array{10 * (p[1] - p[0] * p[0]), 1 - p[0]}; };
///     const auto fit = residua::LevenbergMarquardt<double>{}.solve(rosenbrock, {-1.2, 1});
///
/// One that takes plain numbers, or is wrapped in `numeric`, is differentiated by finite differences. A functor that is
/// not wrapped may instead supply its derivatives, in members that take plain numbers and return Eigen matrices:
///
///     struct Rosenbrock {
///       Eigen::Vector2d operator()(const Eigen::Vector2d& p) const { return {10 * (p[1] - p[0] * p[0]), 1 - p[0]}; }
///
///       // Optional. Entry (i, j) is d r[i] / d p[j]. `check_jacobian` compares it with finite differences.
///       Eigen::Matrix2d jacobian(const Eigen::Vector2d& p) const {
///         return Eigen::Matrix2d{{-20 * p[0], 10}, {-1, 0}};
///       }
///
///       // Optional, for Newton and DampedNewton. Entry (j, k) is d^2 r[i] / d p[j] d p[k].
///       Eigen::Matrix2d hessian(const Eigen::Vector2d& /*p*/, Eigen::Index i) const {
///         return Eigen::Matrix2d{{i == 0 ? -20.0 : 0.0, 0}, {0, 0}};
///       }
///     };
///
/// The optional members of an objective are `gradient(p)` and `hessian(p)`.
template <class F, class Scalar = double, int N = dynamic>
concept ResidualFunctor = detail::ReturnsResiduals<std::remove_reference_t<F>, Scalar, N>;

}  // namespace residua
