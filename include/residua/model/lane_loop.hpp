#pragma once

// The loop that runs a user's model over a block of observations, with one observation in each SIMD lane. Curves,
// complex curves, orthogonal fits, vector fits and sparse problems all share it.
//
// What differs between them is the *evaluator*, a class with these members:
//
//     Evaluator(model, p, size)   prepares the `size` parameters p for the model
//     V                           the type of the lanes
//     evaluate(x, to, stride)     calls the model on a register of each input, and writes a register of each output,
//                                 `stride` apart; it may return whether its zero derivatives were folded away
//     finish()                    optional: writes any outputs that `evaluate` has put off

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/checked_parameters.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The rows of a block whose outputs are wrong. At a branch in the model all lanes follow lane 0, and these rows were
/// in lanes that should have gone the other way.
struct DivergentLanes {
  std::array<std::uint16_t, block_rows> rows;
  Index count = 0;
  bool is_folded = false;  ///< whether the compiler removed the arithmetic on zero derivatives

  /// Adds the lanes that have just diverged in the register that begins at row `first`, and clears the thread's record
  /// of them. Lanes from row `end` on are padding.
  RESIDUA_OUTLINE void collect(Index first, Index end) {
    for (unsigned lanes = std::exchange(divergent_lane_bits, 0); lanes != 0; lanes &= lanes - 1) {
      const Index row = first + std::countr_zero(lanes);
      if (row < end) rows.data()[count++] = static_cast<std::uint16_t>(row);
    }
  }
};

/// Runs the evaluator once over the columns x, fills a padded block with its outputs, and lists the divergent lanes.
/// The evaluator is built here, so that the optimiser sees which derivatives are zero and what depends on p alone.
template <class Evaluator, class Model, class Scalar, std::size_t Count>
RESIDUA_KERNEL void run_kernel(Model& model, const Scalar* p, Index size, std::array<const Scalar*, Count> x,
                               const Block<Scalar>& block, DivergentLanes& divergent) {
  using V = typename Evaluator::V;
  // The compiler knows that no store can change a local copy, and so keeps it in registers.
  const Block<Scalar> out{block.data, block.rows, block.columns, block.stride};
  // This fit may be running inside another model, whose record of divergent lanes must survive.
  const ScopedValue own_record(divergent_lane_bits, 0U);
  const ParameterWatch watch;
  Evaluator evaluator(model, p, size);
  for (Index i = 0; i < out.rows; i += V::width) {
    std::array<V, Count> lanes;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < Count; ++k) lanes[k] = V::load(x[k] + i, out.rows - i);
    constexpr bool reports_folding = !std::is_void_v<decltype(evaluator.evaluate(lanes, out.data, 0))>;
    if constexpr (reports_folding) divergent.is_folded = evaluator.evaluate(lanes, out.data + i, out.stride);
    else evaluator.evaluate(lanes, out.data + i, out.stride);
    if (V::width > 1 && divergent_lane_bits != 0) [[unlikely]]
      divergent.collect(i, out.rows);
  }
  if constexpr (requires { evaluator.finish(); }) evaluator.finish();
  watch.mark(out);
}

/// Packs the divergent rows into registers of their own, evaluates them again by `run`, and corrects them in `out`.
/// Some may diverge again, but lane 0 never does, so each round leaves fewer.
template <class Scalar, std::size_t Count, class Run>
RESIDUA_OUTLINE void redo_divergent_rows(DivergentLanes& divergent, std::array<const Scalar*, Count> x,
                                         Block<Scalar> out, Run run) {
  // This many rows fill several registers of any width, and their outputs still fit on the stack.
  constexpr Index rows_per_round = 64;
  const Buffer<Scalar, rows_per_round*(stack_parameters + 1)> results(rows_per_round, out.columns);
  Scalar gathered[Count][rows_per_round];
  std::array<const Scalar*, Count> columns;
  while (divergent.count > 0) {
    const Index count = std::min(rows_per_round, divergent.count);
    divergent.count -= count;
    std::uint16_t* rows = divergent.rows.data() + divergent.count;
    for (std::size_t k = 0; k < Count; ++k) {
      for (Index i = 0; i < count; ++i) gathered[k][i] = x[k][rows[i]];
      columns[k] = gathered[k];
    }
    DivergentLanes again;
    run(columns, results.middle_rows(0, count), again);
    for (Index j = 0; j < out.columns; ++j) {
      for (Index i = 0; i < count; ++i) out(rows[i], j) = results(i, j);
    }
    for (Index i = 0; i < again.count; ++i) rows[i] = rows[again.rows.data()[i]];
    divergent.count += again.count;
  }
}

/// Fills a padded block of at most `block_rows` rows with the evaluator's outputs at the columns x. Each row gets the
/// outputs of the branches that its own observation takes.
template <class Evaluator, class Model, class Scalar, std::size_t Count>
void run_lanes(Model& model, const Scalar* p, Index size, std::array<const Scalar*, Count> x,
               const Block<Scalar>& out) {
  const auto run = [&](std::array<const Scalar*, Count> points, const Block<Scalar>& to, DivergentLanes& divergent) {
    run_kernel<Evaluator>(model, p, size, points, to, divergent);
  };
  DivergentLanes divergent;
  run(x, out, divergent);
  if constexpr (Evaluator::V::width > 1) {
    // With the type of `run` erased, the second pass is compiled once for all models.
    using Run = FunctionRef<void(std::array<const Scalar*, Count>, const Block<Scalar>&, DivergentLanes&)>;
    if (divergent.count > 0) redo_divergent_rows(divergent, x, out, Run(run));
  }
}

}  // namespace residua::detail
