#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/core/parallel.hpp"
#include "residua/diff/differences/stencil.hpp"
#include "residua/diff/differences/step_monitor.hpp"
#include "residua/diff/differences/step_search.hpp"

namespace residua::detail {

/// A Jacobian by finite differences that test their own steps, and never evaluate outside the bounds.
///
/// A pass over the data calls `fill` for each block of rows, and then `adjust_steps`. That looks at how the function
/// responded to each step, searches for a better step where the response was poor, and says whether the pass must be
/// repeated. Forward differences serve during the iteration. They are too rough to decide convergence, so near the end
/// the caller has them verified, or else switches to central ones.
template <class Scalar>
class FiniteDifferences {
 public:
  using Function = typename Stencil<Scalar>::Function;

  /// For `size` parameters. It keeps a view of their bounds. One that may never be needed can put off setting its
  /// steps, and then `reset_steps` must precede its first use.
  FiniteDifferences(Index size, const Scalar* lower, const Scalar* upper, bool sets_steps = true)
      : size_(size), lower_(lower), upper_(upper), columns_(size) {
    if (sets_steps) reset_steps();
  }

  /// Whether the differences are central, which takes two evaluations for each parameter in place of one.
  bool central = false;
  /// Whether forward differences are verified, by one more evaluation after a step in all parameters at once.
  bool verifies = false;
  /// Set where other processes hold more rows. It merges in their response, and whether any of them took differences.
  FunctionRef<void(StepResponse<Scalar>&, bool&)> merge_across_ranks;

  /// Completes the block [J | f] of the rows from `first` on, of which f is given. With `keeps_finite`, only the
  /// entries of J that are not finite are replaced. Several threads may call it at once.
  RESIDUA_OUTLINE void fill(Function function, const Scalar* p, Index first, Block<Scalar> block, bool keeps_finite) {
    Stencil<Scalar> stencil(function, p, size_, lower_, upper_, block.rows);
    for (Index j = 0; j < size_; ++j) {
      Scalar* column = block.column(j);
      if (keeps_finite && first_not_finite(column, block.rows) < 0) continue;
      Scalar* slopes = keeps_finite ? stencil.spare_column(0) : column;
      const StepResponse<Scalar> response =
          stencil.differentiate(j, step(j, p[j]), central, first, block.rows, block.last_column(), slopes);
      for (Index i = 0; keeps_finite && i < block.rows; ++i) {
        if (!std::isfinite(column[i])) column[i] = slopes[i];
      }
      one_at_a_time([&] { columns_[j].pass.add(response); });
    }
    if (!verifies || central || keeps_finite) return;
    const Scalar error = stencil.prediction_error(first, block, [&](Index j) { return step(j, p[j]); });
    one_at_a_time([&] { verification_.add({.second_difference = error}); });
  }

  /// Ends a pass over `rows` rows, which the function gives `rows_at_once` at a time, and replaces the steps that were
  /// poor. True if there were any, so that the pass must be repeated.
  RESIDUA_OUTLINE bool adjust_steps(Function function, const Scalar* p, Index rows, Index rows_at_once) {
    const PassResponse verification = end_pass(verification_);
    const Scalar prediction_error = verification.is_taken ? verification.response.second_difference : infinity<Scalar>;
    bool changed = false;
    Scalar min_second_difference = infinity<Scalar>;
    checked_error_ = error_ = noise_ = 0;
    for (Index j = 0; j < size_; ++j) {
      Column& column = columns_[j];
      const auto [response, is_taken] = end_pass(column.pass);
      if (!is_taken || lower_[j] == upper_[j]) continue;
      const auto probe = probe_of(function, p, j, rows, rows_at_once);
      if (column.was_searched_here) {
        column.set_baseline(response, central);
      } else if (column.has_outgrown_long_step(response)) {
        column.step = {};  // The default step stays if the function is no longer linear in this parameter.
        StepSearch<Scalar>(probe, p[j]).lengthen(column.step);
        column.was_searched_here = changed = true;
      } else if (column.needs_search(response, central)) {
        const bool is_objective = rows == 1 && !merge_across_ranks;
        column.step = StepSearch<Scalar>(probe, p[j]).find(column.step.length(p[j], true), is_objective);
        column.was_searched_here = changed = true;
      }
      checked_error_ =
          std::max(checked_error_, response.is_resolved() ? prediction_error / response.change : infinity<Scalar>);
      if (!response.is_resolved()) continue;
      error_ = std::max(error_, column.error(response, central));
      noise_ = std::max(noise_, column.step.noise);
      min_second_difference = std::min(min_second_difference, response.second_difference);
    }
    // Noise shows in the second difference of every column. What shows only in some, or only did once, is curvature.
    noise_ = std::min(noise_, min_second_difference);
    // A column is searched at most once at a point, or two columns that no step suits would take turns for ever.
    for (Index j = 0; !changed && j < size_; ++j) columns_[j].was_searched_here = false;
    return changed;
  }

  /// Gives each parameter in which the function is linear a long step, whose difference is exact but for rounding. True
  /// if there was such a parameter.
  bool lengthen(Function function, const Scalar* p, Index rows, Index rows_at_once) {
    bool changed = false;
    for (Index j = 0; j < size_; ++j) {
      const auto probe = probe_of(function, p, j, rows, rows_at_once);
      changed |= StepSearch<Scalar>(probe, p[j]).lengthen(columns_[j].step);
    }
    return changed;
  }

  /// Whether new steps might lessen the error, because some step was found by a search, perhaps at another point.
  [[nodiscard]] bool steps_may_be_stale() const {
    // An error within this factor of that of the best forward difference is not worth new searches.
    constexpr Scalar margin = 4;
    const bool is_poor = error_ > margin * DifferenceStep<Scalar>::ideal_error;
    // The error of a step that was made for a kink cannot be estimated.
    return std::any_of(columns_.data(), columns_.data() + size_, [&](const Column& column) {
      return column.step.central > 0 || (is_poor && column.step.forward > 0);
    });
  }

  /// Returns to the default steps, for when those that were found belong to another point.
  void reset_steps() { std::fill_n(columns_.data(), size_, Column()); }

  /// The length of the step in parameter j, where that has the value `parameter`.
  [[nodiscard]] Scalar step(Index j, Scalar parameter) const { return columns_[j].step.length(parameter, central); }

  /// An estimate of the relative error of the worst column in the last pass.
  [[nodiscard]] Scalar error() const { return error_; }
  /// An upper limit on that error if the pass was verified, and else infinity.
  [[nodiscard]] Scalar checked_error() const { return checked_error_; }
  /// The absolute noise in a value of the function, where it was found to be more than rounding.
  [[nodiscard]] Scalar noise() const { return noise_; }

 private:
  /// The response to one step, over the blocks of the pass so far.
  struct PassResponse {
    StepResponse<Scalar> response;
    bool is_taken = false;  ///< whether any block has taken the step

    void add(const StepResponse<Scalar>& of_block) {
      response.merge(of_block);
      is_taken = true;
    }
  };

  struct Column : StepMonitor<Scalar> {
    PassResponse pass;
    bool was_searched_here = false;  ///< whether its step was found at the present parameters
  };

  /// Returns the response over the rows of all processes, and clears it for the next pass.
  PassResponse end_pass(PassResponse& pass) const {
    if (merge_across_ranks) merge_across_ranks(pass.response, pass.is_taken);
    return std::exchange(pass, {});
  }

  /// A function that takes a length, and returns the response of all rows to a central step in parameter j.
  auto probe_of(const Function& function, const Scalar* p, Index j, Index rows, Index rows_at_once) const {
    return [=, this, &function](Scalar length) {
      Stencil<Scalar> stencil(function, p, size_, lower_, upper_, rows_at_once);
      Scalar* values = stencil.spare_column(0);
      StepResponse<Scalar> response;
      for (Index first = 0; first < rows; first += rows_at_once) {
        const Index count = std::min(rows_at_once, rows - first);
        function(p, first, count, values);
        response.merge(stencil.differentiate(j, length, true, first, count, values, stencil.spare_column(1)));
      }
      if (bool is_taken = true; merge_across_ranks) merge_across_ranks(response, is_taken);
      return response;
    };
  }

  Index size_;
  const Scalar* lower_;
  const Scalar* upper_;
  Scratch<Column, stack_parameters> columns_;
  PassResponse verification_;  ///< holds the error of the prediction, as the second difference that it is
  Scalar error_ = 0;
  Scalar checked_error_ = infinity<Scalar>;
  Scalar noise_ = 0;
};

}  // namespace residua::detail
