#pragma once

// Runs a model on the points of a batch, with parameters of its own in each lane.

#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "residua/batch/kernels.hpp"
#include "residua/model/curve_trace.hpp"
#include "residua/model/curve_traits.hpp"

namespace residua::detail {

/// Writes [J | f - y] for `count` entries of the columns [x | y], which lie `spacing` apart. Notes in `strays` the
/// lanes of each point that took another lane's branch, and returns whether there are any.
template <class Data, class Model, class V, int N, class Scalar = typename V::Scalar>
RESIDUA_KERNEL bool run_curves(Model& model, const LaneArray<V, N>& p, const Scalar* columns, Index spacing,
                               Index count, Scalar* rows, unsigned* strays, bool& is_folded) {
  constexpr Index stride = LaneRows<V, N>::stride;
  const ScopedValue own_strays(stray_lanes, 0U);  // as in run_kernel
  const ParameterWatch watch;
  const ForwardEvaluator<Model, Data, V, false, N> evaluator(model, p.entries, N);
  bool has_strays = false;
  for (Index i = 0; i < count; i += V::width) {
    std::array<V, Data::count> x;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < Data::count; ++k) x[k] = V::load(columns + static_cast<Index>(k) * spacing + i);
    is_folded = evaluator.evaluate(x, rows + i, stride);
    Scalar* residual = rows + N * stride + i;
    (V::load(residual) - V::load(columns + Index{Data::count} * spacing + i)).store(residual);
    if (V::width > 1 && stray_lanes != 0) [[unlikely]] {
      strays[i / V::width] = std::exchange(stray_lanes, 0);
      has_strays = true;
    }
  }
  watch.mark<Scalar>({rows, count, N + 1, stride});
  return has_strays;
}

/// The same by a trace, for a model whose zero derivatives the optimiser has lost sight of and that has no branch.
template <class Data, class Model, class V, int N, class Scalar = typename V::Scalar>
class CurveRunner {
 public:
  explicit CurveRunner(Model& model) : model_(model) {}

  bool run(const LaneArray<V, N>& p, const Scalar* columns, Index spacing, Index count, Scalar* rows,
           unsigned* strays) {
    if constexpr (is_traceable) {
      std::array<const Scalar*, Data::count> x;
      for (std::size_t k = 0; k < Data::count; ++k) x[k] = columns + static_cast<Index>(k) * spacing;
      if (!std::exchange(has_run_, true)) {
        unsigned unused = 0;
        run_curves<Data>(model_, p, columns, spacing, V::width, rows, &unused, is_folded_);
        if (!is_folded_) trace(p, x);
      }
      const Block<Scalar> out{rows, count, N + 1, LaneRows<V, N>::stride};
      const auto parameter = [&](int j) {
        return Sweeping<Scalar>::of(
            gather_lanes<typename Sweeping<Scalar>::Values>([&](Index k) { return p[j][k % V::width]; }));
      };
      if (!program_.is_empty() && !program_.has_tests() && program_.run(x.data(), parameter, out)) {
        add_multiple(Scalar(-1), columns + Index{Data::count} * spacing, out.last_column(), count);
        return false;
      }
    }
    return run_curves<Data>(model_, p, columns, spacing, count, rows, strays, is_folded_);
  }

 private:
  static constexpr bool is_traceable = CurveTraits<Model, Data, Scalar, N>::is_traceable;

  void trace(const LaneArray<V, N>& p, std::array<const Scalar*, Data::count> x) {
    Scalar first[N];
    for (int j = 0; j < N; ++j) first[j] = p[j][0];
    trace_curve<Data, N>(model_, x, first, N, program_);
  }

  Model& model_;
  std::conditional_t<is_traceable, Program<Scalar>, std::tuple<>> program_;
  bool has_run_ = false;
  bool is_folded_ = false;
};

/// A model, with its type erased.
template <class V, int N>
class LaneModel {
  using Scalar = typename V::Scalar;
  using Rows = LaneRows<V, N>;

 public:
  using Run = FunctionRef<bool(const LaneArray<V, N>&, const Scalar*, Index, Index, Scalar*, unsigned*)>;
  explicit LaneModel(Run run) : run_(run) {}

  /// Fills `rows` from a block [x | y]. Each lane is right for its own branches.
  void fill(const LaneArray<V, N>& p, Block<Scalar> data, Rows& rows) {
    if (run_(p, data.data, data.stride, data.rows, rows.entries, strays_.data())) settle_strays(p, data, rows);
  }

 private:
  /// Runs each such point again, with the first stray in lane 0, which is always right, and in all settled lanes.
  RESIDUA_OUTLINE void settle_strays(const LaneArray<V, N>& p, Block<Scalar> data, Rows& rows) {
    Rows again;
    const Scratch<Scalar, 4 * V::width> point(data.columns * V::width);
    for (Index i = 0; i < data.rows; i += V::width) {
      for (unsigned left = std::exchange(strays_.data()[i / V::width], 0); left != 0;) {
        const auto pending = lanes_of<V>(left);
        const auto led = [&](V lanes) { return select(pending, lanes, lanes[std::countr_zero(left)]); };
        LaneArray<V, N> others;
        for (int j = 0; j < N; ++j) others[j] = led(p[j]);
        for (Index k = 0; k < data.columns; ++k) led(V::load(&data(i, k))).store(&point[k * V::width]);
        unsigned strays = 0;
        run_(others, point.data(), V::width, V::width, again.entries, &strays);
        for (int j = 0; j <= N; ++j) {
          select(pending, V::load(again.column(j)), V::load(rows.column(j) + i)).store(rows.column(j) + i);
        }
        left &= strays;
      }
    }
  }

  Run run_;
  std::array<unsigned, Rows::most_points> strays_{};
};

}  // namespace residua::detail
