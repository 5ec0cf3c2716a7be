#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "residua/linear/linear_fit.hpp"
#include "residua/model/curve_source.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

template <class F>
concept HasOneSignature = requires(const F& f) {
  std::function{f};
};

/// The argument of the first function that is not generic, or void.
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

/// The model p[0] f(x) + p[1] g(x) + ..., for basis_fit and for all that takes a curve's model.
/// A function may return a list of numbers, and then takes a parameter for each.
template <class... Functions>
class Basis {
  using Plain = typename detail::PlainArgument<Functions...>::Type;
  static constexpr bool is_generic = std::is_void_v<Plain>;
  struct Unused;

 public:
  explicit Basis(Functions... functions) : functions_(std::move(functions)...) {}

  template <class X, class Parameters>
  requires is_generic auto operator()(const X& x, const Parameters& p) const { return combine(x, p); }

  template <class Parameters>
  auto operator()(const std::conditional_t<is_generic, Unused, Plain>& x, const Parameters& p) const {
    return combine(x, p);
  }

  /// The number of terms at a plain x, or at one of constant dual numbers for a generic basis.
  template <class X>
  [[nodiscard]] Index size(const X& x) const {
    return std::apply([&](const auto&... f) { return (detail::length_of(f(x)) + ...); }, functions_);
  }

  /// The same where the types tell it, and else `dynamic`.
  template <class X>
  static consteval int static_size() {
    constexpr bool is_known = ((terms<Functions, X> != dynamic) && ...);
    return is_known && (terms<Functions, X> + ...) <= detail::stack_parameters ? (terms<Functions, X> + ...) : dynamic;
  }

 private:
  template <class F, class X>
  static constexpr int terms =
      detail::static_length_of<std::remove_cvref_t<std::invoke_result_t<const F&, const X&>>>();

  /// NaN unless p has an entry for each term.
  template <class X, class Parameters>
  auto combine(const X& x, const Parameters& p) const {
    using T = typename Parameters::Scalar;
    T sum = 0;
    Index next = 0;
    const auto add = [&](const auto& result) {
      const auto& values = *detail::unless_failed(result);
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

template <class X>
struct PredictorNumbers {
  using Type = X;
};
template <PredictorRange X>
struct PredictorNumbers<X> {
  using Type = std::ranges::range_value_t<const X>;
};

/// The first x that is finite, as a point of numbers T. Zeros stand in where there is none.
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

/// Fits a sum of basis functions to y, with no design matrix. `basis` is a Basis, or one function that returns a list.
/// Generic functions run on every SIMD lane. x and the options are those of curve_fit.
template <class Functions, Abscissae X, Numbers Y, class... Options>
[[nodiscard]] auto basis_fit(const Functions& basis, const X& x, const Y& y, const Options&... options) {
  if constexpr (detail::is_basis<Functions>) {
    using Scalar = detail::ScalarFor<typename detail::PredictorNumbers<X>::Type, Y>;
    const auto data = detail::predictors_of(x);
    using Data = std::remove_const_t<decltype(data)>;
    using Traits = detail::CurveTraits<const Functions, Data, Scalar, dynamic>;
    const auto point =
        detail::first_finite_point<std::conditional_t<Traits::plain_x, Scalar, typename Traits::Probe>, Scalar>(data);
    constexpr int size = Functions::template static_size<decltype(point)>();
    detail::CurveSource<const Functions, Data, Scalar, size, false> source(
        basis, data, detail::count_of<detail::Role::missing, Options...> > 0);
    const Vector<Scalar, size> start = Vector<Scalar, size>::Zero(basis.size(point));
    return detail::solve_linear(source, detail::Series(y), start, options...);
  } else {
    return basis_fit(Basis(basis), x, y, options...);
  }
}

}  // namespace residua::RESIDUA_TARGET
