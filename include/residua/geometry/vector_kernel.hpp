#pragma once

// The evaluator of a vector fit, for the loop in model/lane_loop.hpp. The functor takes the data of one observation and
// the parameters, and returns a fixed number of residuals.

#include <array>
#include <tuple>
#include <type_traits>

#include "residua/geometry/moving_chart.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/seed_and_store.hpp"

namespace residua::detail {

/// Describes the parameters of a functor in one way, whether the start is a point on a manifold or a plain vector.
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

/// Applies the probes of model/callable.hpp to a functor whose arguments before the parameters are listed in a tuple.
template <class F, class Arguments>
struct TupleProbe;
template <class F, class... X>
struct TupleProbe<F, std::tuple<X...>> {
  template <class P>
  static constexpr bool has_plain_parameters = TakesPlainParameters<F, P, X...>;
  template <class P>
  static constexpr bool has_plain_data = TakesPlainData<F, P, X...>;
};

/// Works out which arguments of the functor take plain numbers, and from that the types with which it is called.
template <class F, class Data, class Point>
struct VectorTraits {
  using Kind = ParameterKind<Point>;
  using Scalar = typename Kind::Scalar;
  using PlainData = typename Data::template Arguments<Scalar>;
  /// The simplest dual number, with which to probe for a generic argument.
  using Probe = Forward<OneLane<Scalar>, 0>;
  /// The vector that a functor of plain parameters declares, or else the solver's.
  using Declared = ParametersFor<F, Scalar, Kind::dimension>;

  static constexpr bool plain_p =
      TupleProbe<F, PlainData>::template has_plain_parameters<std::conditional_t<EigenPlain<Point>, Declared, Point>>;
  static constexpr bool plain_x = [] {
    constexpr bool are_records = std::same_as<PlainData, typename Data::template Arguments<Probe>>;
    if constexpr (plain_p || are_records) return true;
    else return TupleProbe<F, PlainData>::template has_plain_data<typename Kind::template Rebind<Probe>>;
  }();

  /// The lanes, the number type of the parameters and the residuals, and the number type of the data.
  using V = std::conditional_t<plain_x, OneLane<Scalar>, NativeLanes<Scalar>>;
  using T = std::conditional_t<plain_p, Scalar, Forward<V, derivatives_per_pass<Kind::dimension>>>;
  using X = std::conditional_t<plain_x, Scalar, T>;

  using Parameters =
      std::conditional_t<plain_p && EigenPlain<Point>, CheckedParameters<Declared>, typename Kind::template Rebind<T>>;
  using Result = decltype(std::declval<const Data&>().template call<X>(
      std::declval<F&>(), 0, std::array<V, Data::count>(), std::declval<const Parameters&>()));
  /// The number of residuals of each observation.
  static constexpr int residuals = static_length_of<Result>();
};

/// What a VectorEvaluator takes in place of a model: the functor, and the block of observations that it is to run on.
template <class F, class Data>
struct VectorBlock {
  F& functor;
  const Data& data;
  Index first;  ///< the first observation of the block

  /// The distance from the outputs of one residual to those of the next. If it is 0, they follow on as further columns,
  /// which is the order of a ResidualBuffer.
  Index residual_stride;
};

/// Writes the derivatives and the value of each residual, or only its value if the functor takes plain parameters.
template <class F, class Data, class Point>
class VectorEvaluator {
  using Traits = VectorTraits<F, Data, Point>;
  using Scalar = typename Traits::Scalar;
  using T = typename Traits::T;
  using Parameters = typename Traits::Parameters;
  static constexpr int dimension = Traits::Kind::dimension;
  static constexpr int per_pass = derivative_count<T>;
  static constexpr bool is_one_pass = Traits::plain_p || fits_one_pass<dimension>;

 public:
  using V = typename Traits::V;

  /// p is the vector of parameters, or the numbers that store a point on a manifold.
  VectorEvaluator(const VectorBlock<F, Data>& block, const Scalar* p, Index size)
      : block_(block), p_(p), size_(size), for_first_pass_(seeded(0)) {}

  void evaluate(const std::array<V, Data::count>& x, Scalar* to, Index stride) const {
    run_pass(0, for_first_pass_, x, to, stride);
    for (Index first = per_pass; !is_one_pass && first < size_; first += per_pass) {
      run_pass(first, seeded(first), x, to, stride);
    }
  }

 private:
  /// Returns the parameters for the pass that differentiates by entries `first` and on.
  [[nodiscard]] Parameters seeded(Index first) const
    requires EigenPlain<Point>
  {
    Parameters parameters;
    parameters.allocate(size_);
    seed_parameters(parameters, p_, first);
    return parameters;
  }

  /// On a manifold, the derivatives are those by the entries of a step from the point.
  [[nodiscard]] Parameters seeded([[maybe_unused]] Index first) const
    requires(!EigenPlain<Point>)
  {
    if constexpr (Traits::plain_p) {
      return constant_point<Point, T>(p_);
    } else {
      Vector<T, dimension> step;
      seed_zero_step(step, first);
      return perturb<Point, T>(constant_point<Point, T>(p_), step);
    }
  }

  void run_pass(Index first, const Parameters& p, const std::array<V, Data::count>& x, Scalar* to, Index stride) const {
    auto result = block_.data.template call<typename Traits::X>(block_.functor, block_.first, x, p);
    const Index derivatives = is_one_pass ? per_pass : size_;
    const Index residual_stride = block_.residual_stride > 0 ? block_.residual_stride : (derivatives + 1) * stride;
    store_residuals<T, Traits::residuals>(result, to, residual_stride, stride, first, derivatives);
  }

  VectorBlock<F, Data> block_;
  const Scalar* p_;
  Index size_;
  Parameters for_first_pass_;
};

}  // namespace residua::detail
