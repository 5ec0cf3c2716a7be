#pragma once

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "residua/core/parallel.hpp"
#include "residua/diff/differences/differences.hpp"
#include "residua/problem/reduction.hpp"

namespace residua::detail {

/// A full block of this many parameters, with its spare columns, fits in the first-level cache. With more, up to
/// `stack_parameters`, blocks are half as long, which also keeps them on the stack.
inline constexpr Index most_parameters_in_full_block = 9;

/// The order in which the blocks of rows are visited.
enum class BlockOrder {
  in_turn,
  spread,  ///< so that the first few are spread over all the rows, for a caller that may stop early
};

/// Makes the rows [J | r] of a problem, a block at a time. Each block goes through the same stages in place: the source
/// fills it, finite differences supply what derivatives it lacks, and the noise and then the loss weigh it.
template <class Scalar>
class RowStream {
 public:
  RowStream(Source<Scalar>& its_source, const Series* y, const Settings<Scalar>& its_settings, Index its_size,
            const Scalar* lower, const Scalar* upper)
      : source(its_source),
        settings(its_settings),
        size(its_size),
        observations(its_source, y, its_settings),
        differences(its_size, lower, upper, /*sets_steps=*/false) {}

  Source<Scalar>& source;
  const Settings<Scalar>& settings;
  const Index size;  ///< the number of parameters
  Observations<Scalar> observations;
  FiniteDifferences<Scalar> differences;

  Scalar loss_scale = 1;  ///< in use now; the problem may change it between rounds
  LossMode loss_mode = LossMode::irls;
  int threads_used = 1;

  /// Checks the source and the data, and prepares the workspace. It comes before any other call.
  Cause open(const Scalar* start) {
    if (settings.partition == nullptr) return open_own_rows(start);
    const Cause cause = open_own_rows(start);
    differences.merge_across_ranks = {
        settings.partition, [](const void* partition, StepResponse<Scalar>& response, bool& is_used) {
          const_cast<RowPartition<Scalar>*>(static_cast<const RowPartition<Scalar>*>(partition))
              ->merge(response, is_used);
        }};
    return settings.partition->open(cause, observations.data_summary);
  }

  /// The number of rows, with those that other processes hold.
  [[nodiscard]] Index all_rows() const {
    return settings.partition != nullptr ? settings.partition->rows : source.rows;
  }
  [[nodiscard]] bool takes_differences() const { return source.derivatives == Derivatives::finite_differences; }

  /// The range of x, with that of other processes. It is empty where there is no x. `p` is the current point.
  RESIDUA_OUTLINE Range<Scalar> range_of_x(const Scalar* p) {
    Range<Scalar> range;
    source.include_x(range);
    if (settings.partition == nullptr) return range;
    // Merged totals start at zero, so each process sends a 1 as well, which shows whether a total has been set.
    Scalar ends[] = {range.low, range.high, 1};
    const auto widen = [](Block<Scalar> from, Block<Scalar> total) {
      const bool is_first = std::exchange(total(0, 2), Scalar(1)) == 0;
      total(0, 0) = is_first ? from(0, 0) : std::min(total(0, 0), from(0, 0));
      total(0, 1) = is_first ? from(0, 1) : std::max(total(0, 1), from(0, 1));
    };
    LossSums<Scalar> unused;
    settings.partition->merge(p, {widen, widen}, {ends, 1, 3, 1}, unused);
    return {ends[0], ends[1]};
  }

  /// From now on, a derivative that is not finite is redone by differences. False if that was so already.
  bool begin_repairs() {
    if (!repairs_derivatives_ && !takes_differences()) differences.reset_steps();
    return !std::exchange(repairs_derivatives_, true);
  }

  /// A finished block of rows.
  struct RowBlock {
    Index first;                        ///< the index of its first row
    Block<Scalar> rows;                 ///< the last column holds the residuals
    const Scalar* factors;              ///< what the rows of J were multiplied by, or null
    const Scalar* loss_residuals;       ///< the residuals before the loss; valid only in LossMode::measure
    const LossSums<Scalar>& loss_sums;  ///< over the blocks so far
  };

  /// Calls `visit(block)` for each RowBlock at p, on this thread, until it returns false.
  template <BlockOrder Order = BlockOrder::in_turn, class Visit>
  LossSums<Scalar> each_block(const Scalar* p, bool with_jacobian, Visit visit) {
    begin_pass_at(p);
    LossSums<Scalar> loss_sums;
    for (Index done = 0; done < source.rows; done += rows_at_once_) {
      const Index first = Order == BlockOrder::in_turn ? done : spread_block(done / rows_at_once_) * rows_at_once_;
      if (!visit(produce(p, first, with_jacobian, workspace_, loss_sums))) break;
    }
    return loss_sums;
  }

  /// Adds up a number from each of the processes that share the rows, all of which must be at p.
  Scalar sum_over_processes(const Scalar* p, Scalar own) const {
    if (settings.partition == nullptr) return own;
    LossSums<Scalar> unused;
    const auto add = [](Block<Scalar> from, Block<Scalar> total) { add_entries(from, total); };
    settings.partition->merge(p, {add, add}, {&own, 1, 1, 1}, unused);
    return own;
  }

  /// Sums up all rows in `total`. Chunks of a fixed size are summed apart and then merged in order, which keeps
  /// rounding low on long data and the bits the same for any number of threads.
  LossSums<Scalar> reduce(const Scalar* p, bool with_jacobian, Reduction<Scalar> reduction, Block<Scalar> total) {
    begin_pass_at(p);
    LossSums<Scalar> loss_sums;
    do {
      total.fill(0);
      const Index chunks = (source.rows + chunk_rows() - 1) / chunk_rows();
      loss_sums = chunks == 1 ? reduce_chunk(p, 0, with_jacobian, reduction, workspace_, total)
                              : reduce_chunks(p, chunks, with_jacobian, reduction, total);
      if (settings.partition != nullptr) settings.partition->merge(p, reduction, total, loss_sums);
    } while (with_jacobian && adjust_steps(p));
    return loss_sums;
  }

  /// Ends a pass with derivatives. True if it must be repeated, because its finite differences were poor.
  bool adjust_steps(const Scalar* p) {
    return (takes_differences() || repairs_derivatives_) &&
           differences.adjust_steps(values(), p, source.rows, rows_at_once_);
  }

  /// Gives each parameter in which the model is linear a long step of differences. True if any has got one.
  bool lengthen_steps(const Scalar* p) {
    begin_pass_at(p);
    return differences.lengthen(values(), p, source.rows, rows_at_once_);
  }

 private:
  /// Beside [J | r], the workspace has a column for the rows' factors, one for deviance residuals, and one for y.
  static constexpr Index spare_columns = 3;
  /// A Jacobian that must be stored whole may take 8 GiB in double.
  static constexpr double most_entries = 0x1p30;
  /// A chunk is long enough to be worth a thread's while, and short enough to keep rounding in its sums low.
  static constexpr Index blocks_in_chunk = 16;
  using Workspace = Buffer<Scalar, (block_rows / 2 + max_lanes) * (stack_parameters + 1 + spare_columns)>;

  Cause open_own_rows(const Scalar* start) {
    if (const Cause cause = source.open(start, size)) return cause;
    if (const Cause cause = observations.open()) return cause;
    if (takes_differences()) differences.reset_steps();
    const bool whole = source.fills_all_rows || observations.whiten;
    const bool is_halved = size > most_parameters_in_full_block && size <= stack_parameters;
    rows_at_once_ = whole ? source.rows : std::min(source.rows, is_halved ? block_rows / 2 : block_rows);
    if (source.fixed_block_rows > 0) rows_at_once_ = std::min(source.rows, source.fixed_block_rows);
    if (static_cast<double>(rows_at_once_) * static_cast<double>(size + 1) > most_entries) {
      return {"the Jacobian of # by # would have to be stored, and is too large", source.rows, size};
    }
    rows_at_once_ = std::max<Index>(rows_at_once_, 1);  // A process may hold no rows.
    workspace_.reshape(rows_at_once_, size + 1 + spare_columns);
    return {};
  }

  [[nodiscard]] Index chunk_rows() const {
    if (rows_at_once_ == source.rows) return rows_at_once_;  // This spares a small fit the division.
    return std::max<Index>(blocks_in_chunk * block_rows / rows_at_once_, 1) * rows_at_once_;
  }

  /// Block k of BlockOrder::spread. Steps of the golden section leave the smallest gaps, and reach every block if they
  /// share no factor with the count.
  [[nodiscard]] Index spread_block(Index k) const {
    const Index blocks = (source.rows + rows_at_once_ - 1) / rows_at_once_;
    auto step = static_cast<Index>(static_cast<double>(blocks) / std::numbers::phi);
    while (std::gcd(step, blocks) != 1) ++step;
    return k * step % blocks;
  }

  /// On a manifold, the derivatives of a pass are by a step from the point that p stands for.
  void begin_pass_at(const Scalar* p) const {
    if (source.chart != nullptr) source.chart->begin_pass_at(p);
  }

  /// The source's values alone, as finite differences ask for them.
  typename FiniteDifferences<Scalar>::Function values() const {
    return {&source, [](const void* self, const Scalar* p, Index first, Index count, Scalar* to) {
              const_cast<Source<Scalar>*>(static_cast<const Source<Scalar>*>(self))->fill(p, first, {to, count, 1, 0});
            }};
  }

  /// Takes the block that begins at row `first` through all the stages.
  RowBlock produce(const Scalar* p, Index first, bool with_jacobian, const Block<Scalar>& workspace,
                   LossSums<Scalar>& loss_sums) {
    const Index count = std::min(rows_at_once_, source.rows - first);
    RowBlock block{
        first, {workspace.data, count, with_jacobian ? size + 1 : 1, workspace.stride}, nullptr, nullptr, loss_sums};
    const Block<Scalar>& rows = block.rows;
    const Block<Scalar> jacobian = rows.middle_columns(0, rows.columns - 1);
    const bool by_differences = with_jacobian && takes_differences();
    if (by_differences) source.fill(p, first, rows.middle_columns(size, 1));
    else source.fill(p, first, rows);
    if (by_differences || (with_jacobian && repairs_derivatives_))
      differences.fill(values(), p, first, rows, !by_differences);

    Scalar* factors = workspace.column(size + 1);
    Scalar* loss_residuals = settings.loss && observations.is_poisson() ? workspace.column(size + 2) : nullptr;
    const RowWeighting<Scalar> weighing{count, rows.last_column(), factors,
                                        loss_residuals != nullptr ? loss_residuals : rows.last_column()};
    const bool has_factors = observations.is_weighted() || settings.loss;
    observations.weigh(first, weighing, has_factors, loss_residuals, workspace.column(size + 3), loss_sums);
    if (observations.whiten) {
      scale_rows(jacobian, factors);
      observations.whiten(rows);
    }
    if (settings.loss) settings.loss.weigh(weighing, loss_scale, loss_mode, loss_sums);
    if (has_factors && with_jacobian) scale_rows(jacobian, factors);
    block.factors = has_factors ? factors : nullptr;
    block.loss_residuals = weighing.loss_residuals;
    return block;
  }

  LossSums<Scalar> reduce_chunk(const Scalar* p, Index chunk, bool with_jacobian, Reduction<Scalar> reduction,
                                const Block<Scalar>& workspace, Block<Scalar> total) {
    LossSums<Scalar> loss_sums;
    const Index end = std::min(source.rows, (chunk + 1) * chunk_rows());
    for (Index first = chunk * chunk_rows(); first < end; first += rows_at_once_) {
      const Index count = std::min(rows_at_once_, end - first);
      const Index taken = reduction.add_stored ? reduction.add_stored(first, count, total) : 0;
      if (taken < count) reduction.add_rows(produce(p, first + taken, with_jacobian, workspace, loss_sums).rows, total);
    }
    return loss_sums;
  }

  /// The sums of one chunk, before they are merged.
  struct ChunkSums {
    SmallBuffer<Scalar> total;
    LossSums<Scalar> loss_sums = {};
  };

  /// Sums up each chunk by itself, on one thread or several, and merges the chunks in order.
  RESIDUA_OUTLINE LossSums<Scalar> reduce_chunks(const Scalar* p, Index chunks, bool with_jacobian,
                                                 Reduction<Scalar> reduction, Block<Scalar> total) {
    LossSums<Scalar> loss_sums;
    const auto compute = [&](Index chunk, const Block<Scalar>& workspace, ChunkSums& sums) {
      sums.total.fill(0);
      sums.loss_sums = reduce_chunk(p, chunk, with_jacobian, reduction, workspace, sums.total);
    };
    const auto merge = [&](const ChunkSums& sums) {
      reduction.add_total(sums.total, total);
      loss_sums.add(sums.loss_sums);
    };
    if (threads_for(settings.threads, chunks) > 1) {
      threads_used = share_chunks(chunks, total, compute, merge);
      return loss_sums;
    }
    // One thread uses the stream's own workspace, which spares the stack a second one.
    ChunkSums sums{{total.rows, total.columns}};
    for (Index chunk = 0; chunk < chunks; ++chunk) {
      compute(chunk, workspace_, sums);
      merge(sums);
    }
    return loss_sums;
  }

  /// Gives each thread a workspace, and sums of the shape of `total`. Returns how many threads ran.
  template <class Compute, class Merge>
  RESIDUA_OUTLINE int share_chunks(Index chunks, Block<Scalar> total, Compute compute, Merge merge) const {
    struct Own {
      Workspace workspace;
      ChunkSums sums;
    };
    const auto make_own = [&] { return Own{{workspace_.rows, workspace_.columns}, {{total.rows, total.columns}}}; };
    return parallel_for_ordered(
        settings.threads, chunks, make_own, [&](Index chunk, Own& own) { compute(chunk, own.workspace, own.sums); },
        [&](Index /*chunk*/, const Own& own) { merge(own.sums); });
  }

  bool repairs_derivatives_ = false;
  Index rows_at_once_ = 0;
  Workspace workspace_{0, 0};
};

}  // namespace residua::detail
