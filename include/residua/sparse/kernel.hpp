#pragma once

// The only code that depends on the type of a group's functor. It runs on columns of numbers with a row per residual:
// in go the datum and then the points; out come the derivatives by each unknown in turn, and last the values.

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "residua/geometry/manifolds.hpp"
#include "residua/model/curve_kernel.hpp"

namespace residua::detail {

/// `Arguments` are the functor's, of which the first is a datum if `HasDatum`.
template <class Functor, class Scalar, bool HasDatum, OnManifold... Arguments>
struct BlockKernel {
  template <class Point, class T>
  using On = typename Manifold<Point>::template Rebind<T>;

  static constexpr std::array stored{Manifold<Arguments>::stored...};
  static constexpr std::array dimensions = [] {
    std::array all{Manifold<Arguments>::dimension...};
    if (HasDatum) all[0] = 0;
    return all;
  }();

  static constexpr int before(std::size_t k, const std::array<int, sizeof...(Arguments)>& counts) {
    return k == 0 ? 0 : counts[k - 1] + before(k - 1, counts);
  }
  static constexpr int inputs = before(sizeof...(Arguments), stored);
  static constexpr int unknowns = before(sizeof...(Arguments), dimensions);
  static constexpr int length = static_length_of<std::remove_cvref_t<
      std::invoke_result_t<const Functor&, const On<Arguments, Forward<NativeLanes<Scalar>, 0>>&...>>>();
  static_assert(length > 0,
                "A residual has a fixed size: return one number, a std::array or a fixed-size Eigen vector.");

  /// The derivatives by `Count` unknowns from `First` on, and then the values.
  template <int First, int Count>
  class Pass {
   public:
    using V = NativeLanes<Scalar>;
    using T = Forward<V, Count>;

    Pass(const Functor& functor, const Scalar* /*p*/, Index /*size*/) : functor_(functor) {}

    void evaluate(const std::array<V, std::size_t{inputs}>& numbers, Scalar* to, Index stride) const {
      auto result = [&]<std::size_t... K>(std::index_sequence<K...>) {
        return functor_(as_argument(argument<Arguments, K>(numbers.data()))...);
      }
      (std::index_sequence_for<Arguments...>());
      const auto* values = unless_failed(result);
      RESIDUA_UNROLL
      for (int m = 0; m < length; ++m) {
        T value = values != nullptr ? as_number<T>(entry_of(*values, m)) : T(not_a_number<Scalar>);
        RESIDUA_UNROLL
        for (int j = 0; j < Count; ++j) value.slopes[j].store(to + (j * length + m) * stride);
        value.value.store(to + (Count * length + m) * stride);
      }
    }

   private:
    /// The point, moved by a step of zero that carries the derivatives.
    template <class Point, std::size_t K>
    static On<Point, T> argument(const V* numbers) {
      using M = Manifold<Point>;
      constexpr int first_number = before(K, stored);
      constexpr int first_unknown = before(K, dimensions) - First;
      T constants[M::stored];
      RESIDUA_UNROLL
      for (int k = 0; k < M::stored; ++k) constants[k] = T::constant(numbers[first_number + k]);
      if constexpr (std::max(first_unknown, 0) >= std::min(first_unknown + dimensions[K], Count)) {
        return M::load(constants);
      } else {
        Vector<T, M::dimension> step;
        RESIDUA_UNROLL
        for (int j = 0; j < M::dimension; ++j) step[j] = T(V(0), Partials<V, Count>::unit(first_unknown + j));
        return M::template retract<T>(M::load(constants), step);
      }
    }

    const Functor& functor_;
  };

  /// Fills in the values alone where `out` has room for no more.
  static void evaluate(const Functor& functor, Block<Scalar> in, Block<Scalar> out) {
    std::array<const Scalar*, std::size_t{inputs}> columns;
    for (int k = 0; k < inputs; ++k) columns.data()[k] = in.column(k);
    if (out.columns == length) run_lanes<Pass<0, 0>>(functor, in.data, 0, columns, out);
    else differentiate<0>(functor, columns, out);
  }

 private:
  /// A dual number carries at most 16 derivatives, so more take several passes.
  template <int First>
  static void differentiate(const Functor& functor, const std::array<const Scalar*, std::size_t{inputs}>& columns,
                            Block<Scalar> out) {
    constexpr int count = std::min(unknowns - First, 16);
    run_lanes<Pass<First, count>>(functor, columns[0], 0, columns,
                                  out.middle_columns(Index{First} * length, Index{count + 1} * length));
    if constexpr (First + count < unknowns) differentiate<First + count>(functor, columns, out);
  }
};

}  // namespace residua::detail
