#pragma once

// The solvers never work on the Jacobian itself. Its rows are summed up in a small matrix as they are made, and sums of
// separate sets of rows, from other threads or processes, are merged.

#include "residua/diff/differences/step_search.hpp"
#include "residua/problem/observations.hpp"

namespace residua::detail {

/// A way to sum up the rows of [J | r] in a small matrix that starts at zero, such as J'J or a QR factor.
template <class Scalar>
struct Reduction {
  using Add = FunctionRef<void(const Block<Scalar>& from, const Block<Scalar>& total)>;
  Add add_rows;   ///< adds a block of rows, which it may overwrite
  Add add_total;  ///< merges the totals of two sets of rows
  /// An optional way to add rows straight from the caller's memory. It takes as many as it likes of a block's first
  /// rows, and returns their number. The others go to `add_rows`.
  FunctionRef<Index(Index first, Index count, const Block<Scalar>& total)> add_stored = {};
};

/// total += from.
template <class Scalar>
void add_entries(Block<Scalar> from, Block<Scalar> total) {
  for (Index j = 0; j < total.columns; ++j) add_multiple(Scalar(1), from.column(j), total.column(j), total.rows);
}

/// The processes among which the rows of one problem are spread, as under MPI. Each runs the same solve on its own
/// rows, and these calls combine what all of them have found, with the same bits everywhere. Anything else that looks
/// at rows, as `RowStream::each_block` does, sees only its own share and so must not steer the solve.
template <class Scalar>
class RowPartition {
 public:
  Index rows = 0;  ///< of all the processes, once open

  /// Turns this process's summary into that of all the data. Returns the first fault that any process has found.
  virtual Cause open(Cause own, DataSummary<Scalar>& data_summary) = 0;
  /// Turns this process's sums at p into those of all the rows.
  virtual void merge(const Scalar* p, Reduction<Scalar> reduction, Block<Scalar> total,
                     LossSums<Scalar>& loss_sums) = 0;
  /// The same for the model's response to a step of finite differences.
  virtual void merge(StepResponse<Scalar>& response, bool& is_used) = 0;

 protected:
  ~RowPartition() = default;
};

}  // namespace residua::detail
