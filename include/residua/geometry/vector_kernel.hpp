#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <type_traits>

#include "residua/geometry/moving_chart.hpp"
#include "residua/model/curve_kernel.hpp"

namespace residua::detail {

/// The parameters that a functor takes, for a start that is a plain vector or a point on a manifold.
template <class Point>
struct ParameterKind {
  using Scalar = typename Manifold<Point>::Scalar;
  static constexpr int dimension = Manifold<Point>::dimension;
  template <class T>
  using Rebind = typename Manifold<Point>::template Rebind<T>;
};
template <class Number, int N>
struct ParameterKind<Vector<Number, N>> {
  using Scalar = Number;
  static constexpr int dimension = N;
  template <class T>
  using Rebind = CheckedVector<T, N>;
};

// As for a curve, nothing is deduced from an argument in braces, so only a concrete type accepts one.
template <class F, class Arguments, class Parameters>
inline constexpr bool takes_plain_parameters = false;
template <class F, class... X, class Parameters>
inline constexpr bool takes_plain_parameters<F, std::tuple<X...>, Parameters> = requires(F& f, X... x, Parameters p) {
  f(x..., {p});
  f(x..., p);
};

template <class F, class Arguments, class Parameters>
inline constexpr bool takes_plain_data = false;
template <class F, class... X, class Parameters>
inline constexpr bool takes_plain_data<F, std::tuple<X...>, Parameters> = requires(F& f, X... x, Parameters p) {
  f({x}..., p);
  f(x..., p);
};

/// Which of its arguments a functor of one observation takes as plain numbers, and so how it is run.
template <class F, class Data, class Point>
struct VectorTraits {
  using Kind = ParameterKind<Point>;
  using Scalar = typename Kind::Scalar;
  using PlainData = typename Data::template Arguments<Scalar>;
  using Probe = Forward<OneLane<Scalar>, 0>;
  /// The vector that a functor of plain parameters declares, or else the solver's.
  using Declared = ParametersFor<F, Scalar, Kind::dimension>;

  static constexpr bool plain_p =
      is_numeric<F> || takes_plain_parameters<F, PlainData, std::conditional_t<EigenPlain<Point>, Declared, Point>>;
  static consteval bool has_plain_data() {
    if constexpr (plain_p || std::same_as<PlainData, typename Data::template Arguments<Probe>>) return true;
    else return takes_plain_data<F, PlainData, typename Kind::template Rebind<Probe>>;
  }

  /// Derivatives carried by one evaluation. More parameters take several.
  static constexpr int slopes = plain_p                                                         ? 0
                                : Kind::dimension != dynamic && Kind::dimension <= most_forward ? Kind::dimension
                                                                                                : 8;

  using V = std::conditional_t<has_plain_data(), OneLane<Scalar>, NativeLanes<Scalar>>;
  using T = std::conditional_t<plain_p, Scalar, Forward<V, slopes>>;
  using X = std::conditional_t<has_plain_data(), Scalar, T>;
  using Parameters =
      std::conditional_t<plain_p && EigenPlain<Point>, CheckedParameters<Declared>, typename Kind::template Rebind<T>>;
  using Result = decltype(std::declval<const Data&>().template call<X>(
      std::declval<F&>(), 0, std::array<V, Data::count>(), std::declval<const Parameters&>()));
  static constexpr int residuals = static_length_of<Result>();
};

/// A block of observations, as the evaluator's model.
template <class F, class Data>
struct VectorBlock {
  F& functor;
  const Data& data;
  Index first;
  Index gap;  ///< from the outputs of one residual to those of the next; 0 where they follow on as further columns
};

/// The residuals of a register of observations, with their derivatives unless the functor takes plain parameters.
/// `p` is the vector of parameters, or the numbers of a point on a manifold.
template <class F, class Data, class Point>
class VectorEvaluator {
  using Traits = VectorTraits<F, Data, Point>;
  using Scalar = typename Traits::Scalar;
  using T = typename Traits::T;
  static constexpr int slopes = Traits::slopes;
  static constexpr bool is_one_pass = slopes == 0 || slopes == Traits::Kind::dimension;

 public:
  using V = typename Traits::V;

  VectorEvaluator(const VectorBlock<F, Data>& block, const Scalar* p, Index size)
      : block_(block), p_(p), size_(is_one_pass && slopes > 0 ? slopes : size), seeded_(seed(0)) {}

  void evaluate(const std::array<V, Data::count>& x, Scalar* to, Index stride) const {
    evaluate_from(0, seeded_, x, to, stride);
    for (Index left = slopes; !is_one_pass && left < size_; left += slopes)
      evaluate_from(left, seed(left), x, to, stride);
  }

 private:
  /// The parameters, with the derivatives by entries `left` and on.
  [[nodiscard]] typename Traits::Parameters seed(Index left) const {
    constexpr bool is_vector = EigenPlain<Point>;
    std::conditional_t<is_vector, typename Traits::Parameters, Vector<T, Traits::Kind::dimension>> entries;
    if constexpr (is_vector) entries.allocate(size_);
    const auto set = [&](Index j) {
      const Scalar value = is_vector ? p_[j] : 0;
      if constexpr (slopes == 0) entries[j] = value;
      else entries[j] = {value, Partials<V, slopes>::unit(j - left)};
    };
    if constexpr (slopes == Traits::Kind::dimension) unrolled<slopes>(set);
    else
      for (Index j = 0; j < size_; ++j) set(j);
    if constexpr (is_vector) return entries;
    else if constexpr (slopes == 0) return constant_point<Point, T>(p_);
    else return perturb<Point, T>(constant_point<Point, T>(p_), entries);
  }

  void evaluate_from(Index left, const typename Traits::Parameters& p, const std::array<V, Data::count>& x, Scalar* to,
                     Index stride) const {
    auto result = block_.data.template call<typename Traits::X>(block_.functor, block_.first, x, p);
    const auto* residuals = unless_failed(result);
    const Index last = slopes > 0 ? size_ : 0;
    const Index gap = block_.gap > 0 ? block_.gap : (last + 1) * stride;
    RESIDUA_UNROLL
    for (int c = 0; c < Traits::residuals; ++c) {
      const T residual = !is_optional<decltype(result)> || residuals != nullptr
                             ? static_cast<T>(entry_of(*residuals, c))
                             : T(not_a_number<Scalar>);
      if constexpr (slopes > 0) {
        RESIDUA_UNROLL
        for (int j = 0; j < slopes; ++j) {
          if (is_one_pass || left + j < size_) residual.slopes[j].store(to + c * gap + (left + j) * stride);
        }
      }
      lanes_in<V>(residual).store(to + c * gap + last * stride);
    }
  }

  VectorBlock<F, Data> block_;
  const Scalar* p_;
  Index size_;
  typename Traits::Parameters seeded_;
};

}  // namespace residua::detail
