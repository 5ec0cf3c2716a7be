#pragma once

// Evaluates the functor of a group of residuals. No other code of a sparse problem depends on the functor's type.
//
// The input has a row for each residual, and its columns hold the numbers of the datum and then those of each parameter
// block. The output has a row for each residual too. Its columns hold the derivatives of the residual's entries by the
// first unknown, then those by the second and so on, and last their values.

#include <algorithm>
#include <array>
#include <utility>

#include "residua/geometry/manifolds.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/lane_loop.hpp"
#include "residua/model/seed_and_store.hpp"

namespace residua::detail {

/// Runs a functor on lanes of dual numbers. `Arguments` are the plain types of its arguments: a datum if `HasDatum`,
/// and then the parameter blocks.
template <class Functor, class Scalar, bool HasDatum, OnManifold... Arguments>
struct BlockKernel {
  /// An argument made of numbers of type T.
  template <class Point, class T>
  using Rebind = typename Manifold<Point>::template Rebind<T>;

  /// For each argument, how many numbers store it and how many unknowns it has. A datum has no unknowns.
  static constexpr std::array stored{Manifold<Arguments>::stored...};
  static constexpr std::array dimensions = [] {
    std::array all{Manifold<Arguments>::dimension...};
    if (HasDatum) all[0] = 0;
    return all;
  }();

  static constexpr int sum_of_first(std::size_t k, const std::array<int, sizeof...(Arguments)>& counts) {
    return k == 0 ? 0 : counts[k - 1] + sum_of_first(k - 1, counts);
  }
  static constexpr int inputs = sum_of_first(sizeof...(Arguments), stored);
  static constexpr int unknowns = sum_of_first(sizeof...(Arguments), dimensions);

  /// The number of entries in a residual.
  static constexpr int length = static_length_of<std::remove_cvref_t<
      std::invoke_result_t<const Functor&, const Rebind<Arguments, Forward<NativeLanes<Scalar>, 0>>&...>>>();
  static_assert(length > 0,
                "A residual has a fixed size: return one number, a std::array or a fixed-size Eigen vector.");

  /// The evaluator (see model/lane_loop.hpp) that writes the derivatives by `Count` unknowns from `First` on, and then
  /// the values. The parameters are among its inputs, since each residual has its own, so it takes no p.
  template <int First, int Count>
  class Pass {
   public:
    using V = NativeLanes<Scalar>;
    using T = Forward<V, Count>;

    Pass(const Functor& functor, const Scalar* /*p*/, Index /*size*/) : functor_(functor) {}

    void evaluate(const std::array<V, std::size_t{inputs}>& numbers, Scalar* to, Index stride) const {
      auto result = [&]<std::size_t... K>(std::index_sequence<K...>) {
        return functor_(as_const_lvalue(argument<Arguments, K>(numbers.data()))...);
      }(std::index_sequence_for<Arguments...>());
      store_residuals<T, length>(result, to, stride, length * stride);
    }

   private:
    /// Builds argument K from the inputs. If this pass differentiates by any of its unknowns, it is moved by a step of
    /// zero that carries their derivatives.
    template <class Point, std::size_t K>
    static Rebind<Point, T> argument(const V* numbers) {
      using M = Manifold<Point>;
      constexpr int first_number = sum_of_first(K, stored);
      constexpr int first_unknown = sum_of_first(K, dimensions);
      constexpr bool is_constant =
          std::max(first_unknown, First) >= std::min(first_unknown + dimensions[K], First + Count);
      T constants[M::stored];
      RESIDUA_UNROLL
      for (int k = 0; k < M::stored; ++k) constants[k] = T::constant(numbers[first_number + k]);
      if constexpr (is_constant) {
        return M::load(constants);
      } else {
        Vector<T, M::dimension> step;
        seed_zero_step(step, First - first_unknown);
        return M::template retract<T>(M::load(constants), step);
      }
    }

    const Functor& functor_;
  };

  /// Fills `out` with the derivatives and the values, or with the values alone if it has only `length` columns.
  static void evaluate(const Functor& functor, Block<Scalar> in, Block<Scalar> out) {
    std::array<const Scalar*, std::size_t{inputs}> columns;
    for (int k = 0; k < inputs; ++k) columns.data()[k] = in.column(k);
    if (out.columns == length) run_lanes<Pass<0, 0>>(functor, no_parameters, 0, columns, out);
    else differentiate<0>(functor, columns, out);
  }

 private:
  static constexpr const Scalar* no_parameters = nullptr;

  /// Makes as many passes as the unknowns from `First` on need. Each overwrites the values of the pass before it.
  template <int First>
  static void differentiate(const Functor& functor, const std::array<const Scalar*, std::size_t{inputs}>& columns,
                            Block<Scalar> out) {
    constexpr int count = std::min(unknowns - First, max_forward_derivatives);
    run_lanes<Pass<First, count>>(functor, no_parameters, 0, columns,
                                  out.middle_columns(Index{First} * length, Index{count + 1} * length));
    if constexpr (First + count < unknowns) differentiate<First + count>(functor, columns, out);
  }
};

}  // namespace residua::detail
