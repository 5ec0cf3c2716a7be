#pragma once

// Runs a model over the points of a batch. Each lane holds a different curve with its own parameters, so a register
// holds the same point of several curves.

#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "residua/batch/kernels.hpp"
#include "residua/model/curve_trace.hpp"
#include "residua/model/curve_traits.hpp"

namespace residua::detail {

/// Writes [J | f - y] to `rows` for `count` entries of the columns [x | y], which begin `spacing` apart.
///
/// At a branch in the model all lanes follow lane 0. For each point where some should have gone the other way, it
/// writes a bit mask of those lanes to `divergent`. It returns whether there is any such point.
/// It sets `is_folded` if the compiler has removed the arithmetic on zero derivatives.
template <class Data, class Model, class V, int N, class Scalar = typename V::Scalar>
RESIDUA_KERNEL bool run_curves(Model& model, const LaneArray<V, N>& p, const Scalar* columns, Index spacing,
                               Index count, Scalar* rows, unsigned* divergent, bool& is_folded) {
  constexpr Index stride = LaneRows<V, N>::stride;
  const ScopedValue own_record(divergent_lane_bits, 0U);  // The batch may be running inside another model.
  const ParameterWatch watch;
  const ForwardEvaluator<Model, Data, V, false, N> evaluator(model, p.entries, N);
  bool has_diverged = false;
  for (Index i = 0; i < count; i += V::width) {
    std::array<V, Data::count> x;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < Data::count; ++k) x[k] = V::load(columns + static_cast<Index>(k) * spacing + i);
    is_folded = evaluator.evaluate(x, rows + i, stride);
    Scalar* residual = rows + N * stride + i;
    (V::load(residual) - V::load(columns + Index{Data::count} * spacing + i)).store(residual);
    if (V::width > 1 && divergent_lane_bits != 0) [[unlikely]] {
      divergent[i / V::width] = std::exchange(divergent_lane_bits, 0);
      has_diverged = true;
    }
  }
  watch.mark<Scalar>({rows, count, N + 1, stride});
  return has_diverged;
}

/// Does what `run_curves` does, but replays a trace instead if the compiler has not folded away the model's zero
/// derivatives and the model has no branch.
template <class Data, class Model, class V, int N, class Scalar = typename V::Scalar>
class CurveRunner {
 public:
  explicit CurveRunner(Model& model) : model_(model) {}

  bool run(const LaneArray<V, N>& p, const Scalar* columns, Index spacing, Index count, Scalar* rows,
           unsigned* divergent) {
    if constexpr (is_traceable) {
      std::array<const Scalar*, Data::count> x;
      for (std::size_t k = 0; k < Data::count; ++k) x[k] = columns + static_cast<Index>(k) * spacing;
      if (!std::exchange(has_run_, true)) {
        // One point is enough to learn whether the zeros were folded.
        unsigned unused = 0;
        run_curves<Data>(model_, p, columns, spacing, V::width, rows, &unused, is_folded_);
        if (!is_folded_) trace(p, x);
      }
      const Block<Scalar> out{rows, count, N + 1, LaneRows<V, N>::stride};
      // A trace runs on several registers at once, so the lanes of each parameter are repeated to fill them.
      const auto parameter = [&](int j) {
        return ReplayLanes<Scalar>::of(
            gather_lanes<typename ReplayLanes<Scalar>::Values>([&](Index k) { return p[j][k % V::width]; }));
      };
      if (!program_.is_empty() && !program_.has_guards() && program_.run(x.data(), parameter, out)) {
        add_multiple(Scalar(-1), columns + Index{Data::count} * spacing, out.last_column(), count);
        return false;
      }
    }
    return run_curves<Data>(model_, p, columns, spacing, count, rows, divergent, is_folded_);
  }

 private:
  static constexpr bool is_traceable = CurveTraits<Model, Data, Scalar, N>::is_traceable;

  /// Traces the model at the first point of the curve in lane 0.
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

/// A CurveRunner with the type of its model erased, so that the batch's solver is compiled once for all models.
template <class V, int N>
class LaneModel {
  using Scalar = typename V::Scalar;
  using Rows = LaneRows<V, N>;

 public:
  using Run = FunctionRef<bool(const LaneArray<V, N>&, const Scalar*, Index, Index, Scalar*, unsigned*)>;
  explicit LaneModel(Run run) : run_(run) {}

  /// Fills `rows` with [J | f - y] for a block [x | y]. Each lane gets the outputs of its own branches.
  void fill(const LaneArray<V, N>& p, Block<Scalar> data, Rows& rows) {
    if (run_(p, data.data, data.stride, data.rows, rows.entries, divergent_.data()))
      redo_divergent_lanes(p, data, rows);
  }

 private:
  /// Evaluates each point with divergent lanes again. The first such lane is copied into all the lanes that are already
  /// right. They include lane 0, whose branches all lanes follow, so each round corrects at least one more.
  RESIDUA_OUTLINE void redo_divergent_lanes(const LaneArray<V, N>& p, Block<Scalar> data, Rows& rows) {
    Rows again;
    const Scratch<Scalar, 4 * V::width> point(data.columns * V::width);
    for (Index i = 0; i < data.rows; i += V::width) {
      for (unsigned left = std::exchange(divergent_.data()[i / V::width], 0); left != 0;) {
        const auto pending = lanes_of<V>(left);
        const auto refill = [&](V lanes) { return select(pending, lanes, lanes[std::countr_zero(left)]); };
        LaneArray<V, N> others;
        for (int j = 0; j < N; ++j) others[j] = refill(p[j]);
        for (Index k = 0; k < data.columns; ++k) refill(V::load(&data(i, k))).store(&point[k * V::width]);
        unsigned still_divergent = 0;
        run_(others, point.data(), V::width, V::width, again.entries, &still_divergent);
        for (int j = 0; j <= N; ++j) {
          select(pending, V::load(again.column(j)), V::load(rows.column(j) + i)).store(rows.column(j) + i);
        }
        left &= still_divergent;
      }
    }
  }

  Run run_;
  std::array<unsigned, Rows::most_points> divergent_{};  ///< a bit mask of lanes for each point
};

}  // namespace residua::detail
