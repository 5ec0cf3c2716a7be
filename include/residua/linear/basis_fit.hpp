#pragma once

// Linear least squares for a sum of basis functions, whose values are computed block by block and never stored whole.

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "residua/linear/solve_linear.hpp"
#include "residua/model/curve_source.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// A callable that is neither generic nor overloaded, so that the type of its argument can be deduced.
template <class F>
concept HasOneSignature = requires(const F& f) { std::function{f}; };

/// The argument type of the first function that is not generic, or void if all are generic.
template <class... Functions>
struct PlainArgument {
  using Type = void;
};
template <class F, class... Rest>
struct PlainArgument<F, Rest...> : PlainArgument<Rest...> {};
template <HasOneSignature F, class... Rest>
struct PlainArgument<F, Rest...> {
  using Type = decltype(last_argument(std::function{std::declval<const F&>()}));
};

}  // namespace detail

/// The model p[0] f(x) + p[1] g(x) + ... of the functions f, g, ... It serves basis_fit, and any call that takes the
/// model of a curve, such as evaluate. A function may return a list of numbers, and then has a parameter for each.
template <class... Functions>
class Basis {
  using Plain = typename detail::PlainArgument<Functions...>::Type;
  static constexpr bool is_generic = std::is_void_v<Plain>;
  struct Unused;  ///< stands in for void as the type of an argument

 public:
  /// Takes the functions of x, in the order of their parameters.
  explicit Basis(Functions... functions) : functions_(std::move(functions)...) {}

  /// The value of the model at x, where all functions are generic. It is NaN unless p has an entry for each term.
  template <class X, class Parameters>
    requires is_generic
  auto operator()(const X& x, const Parameters& p) const {
    return weighted_sum(x, p);
  }

  /// The value of the model at x, where some function takes only plain numbers.
  template <class Parameters>
  auto operator()(const std::conditional_t<is_generic, Unused, Plain>& x, const Parameters& p) const {
    return weighted_sum(x, p);
  }

  /// The number of terms, found by calling the functions at x. For a generic basis, x may hold dual numbers.
  template <class X>
  [[nodiscard]] Index size(const X& x) const {
    return std::apply([&](const auto&... f) { return (detail::length_of(f(x)) + ...); }, functions_);
  }

  /// The number of terms for an x of type X, if the return types fix it and it is at most 32. Otherwise `dynamic`.
  template <class X>
  static consteval int static_size() {
    constexpr bool is_known = ((terms<Functions, X> != dynamic) && ...);
    return is_known && (terms<Functions, X> + ...) <= detail::stack_parameters ? (terms<Functions, X> + ...) : dynamic;
  }

 private:
  /// The number of values that the function F returns, or `dynamic`.
  template <class F, class X>
  static constexpr int terms =
      detail::static_length_of<std::remove_cvref_t<std::invoke_result_t<const F&, const X&>>>();

  template <class X, class Parameters>
  auto weighted_sum(const X& x, const Parameters& p) const {
    using T = typename Parameters::Scalar;
    T sum = 0;
    Index next = 0;
    const auto add = [&](const auto& result) {
      const auto& values = *detail::value_or_null(result);
      const Index count = detail::length_of(values);
      RESIDUA_UNROLL
      for (Index k = 0; k < count; ++k, ++next) {
        if (next < p.size()) sum += p[next] * static_cast<T>(detail::entry_of(values, k));
      }
    };
    std::apply([&](const auto&... f) { (add(f(x)), ...); }, functions_);
    return next == p.size() ? sum : T(sum * detail::not_a_number<double>);
  }

  std::tuple<Functions...> functions_;
};

namespace detail {

template <class T>
inline constexpr bool is_basis = false;
template <class... Functions>
inline constexpr bool is_basis<Basis<Functions...>> = true;

/// The type from which ScalarFor takes the number type of x: its element for a range of vectors, and else X itself.
template <class X>
struct PredictorNumbers {
  using Type = X;
};
template <PredictorRange X>
struct PredictorNumbers<X> {
  using Type = std::ranges::range_value_t<const X>;
};

/// The point at which to count the terms: the first finite x, or else zero, in numbers of type T.
template <class T, class Scalar, class Data>
auto first_finite_point(const Data& data) {
  const auto is_finite = [&](Index row) {
    return std::ranges::all_of(data.columns, [&](const Series& x) { return std::isfinite(x.at<Scalar>(row)); });
  };
  Index row = 0;
  while (row < data.size() && !is_finite(row)) ++row;
  return Data::template point<T>(
      [&](std::size_t k) { return T(row < data.size() ? data.columns[k].template at<Scalar>(row) : 0); });
}

}  // namespace detail

/// Fits a sum of basis functions to y, and returns a Fit with their coefficients as its parameters.
///
/// `basis` is a Basis, or one function that returns a list. If all functions are generic, they run on SIMD lanes. x and
/// the options are those of curve_fit.
template <class Functions, Abscissae X, Numbers Y, class... Options>
[[nodiscard]] auto basis_fit(const Functions& basis, const X& x, const Y& y, const Options&... options) {
  if constexpr (detail::is_basis<Functions>) {
    using Scalar = detail::ScalarFor<typename detail::PredictorNumbers<X>::Type, Y>;
    const auto data = detail::predictors_of(x);
    using Data = std::remove_const_t<decltype(data)>;
    using Traits = detail::CurveTraits<const Functions, Data, Scalar, dynamic>;
    using Number = std::conditional_t<Traits::plain_x, Scalar, typename Traits::Probe>;
    const auto point = detail::first_finite_point<Number, Scalar>(data);
    constexpr int size = Functions::template static_size<decltype(point)>();
    constexpr bool omits_missing = detail::count_of < detail::Role::missing, Options... >> 0;
    detail::CurveSource<const Functions, Data, Scalar, size, false> source(basis, data, omits_missing);
    const Vector<Scalar, size> start = Vector<Scalar, size>::Zero(basis.size(point));
    return detail::solve_linear(source, detail::Series(y), start, options...);
  } else {
    return basis_fit(Basis(basis), x, y, options...);
  }
}

}  // namespace residua::RESIDUA_TARGET
