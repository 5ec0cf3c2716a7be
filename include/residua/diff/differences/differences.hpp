#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/core/parallel.hpp"
#include "residua/diff/differences/stencil.hpp"

namespace residua::detail {

/// Finite differences that check their own steps, and never leave the box.
///
/// A pass calls `fill` for each block of rows and then `retune`, which looks at how the function answered and says
/// whether the pass must be repeated with better steps. Forward differences serve on the way. At the end
/// they must pass a check, or else give way to central ones.
template <class Scalar>
class Differences {
 public:
  using Function = typename Stencil<Scalar>::Function;

  Differences(Index size, const Scalar* lower, const Scalar* upper)
      : size_(size), lower_(lower), upper_(upper), columns_(size) {
    std::fill_n(columns_.data(), size, Column());
  }

  bool central = false;
  bool checks = false;  ///< evaluate once more, to see whether forward differences predict a move of all parameters
  /// Where other processes hold more rows: merges in their response, and whether any of them took differences.
  FunctionRef<void(Response<Scalar>&, bool&)> share;

  /// Completes [J | f], of which f is given. With `only_gaps`, finite entries of J are kept.
  void fill(Function function, const Scalar* p, Index first, Block<Scalar> block, bool only_gaps) {
    Stencil<Scalar> stencil(function, p, size_, lower_, upper_, block.rows);
    for (Index j = 0; j < size_; ++j) {
      Scalar* column = block.column(j);
      if (only_gaps && first_not_finite(column, block.rows) < 0) continue;
      Scalar* slopes = only_gaps ? stencil.spare() : column;
      const Response<Scalar> response =
          stencil.apply(j, step(j, p[j]), central, first, block.rows, block.last_column(), slopes);
      for (Index i = 0; only_gaps && i < block.rows; ++i) {
        if (!std::isfinite(column[i])) column[i] = slopes[i];
      }
      one_at_a_time([&] { columns_[j].note(response); });
    }
    if (!checks || central || only_gaps) return;
    const Scalar miss = stencil.miss(first, block, [&](Index j) { return step(j, p[j]); });
    one_at_a_time([&] { check_.note({0, 0, miss}); });
  }

  /// Ends a pass over `rows` rows, which the function gives `rows_at_once` at a time. True if it must be repeated.
  bool retune(Function function, const Scalar* p, Index rows, Index rows_at_once) {
    bool changed = false;
    Scalar least_bend = infinity<Scalar>;
    if (share) share(check_.seen, check_.used);
    const Scalar miss = check_.used ? check_.seen.bend : infinity<Scalar>;
    check_ = {};
    checked_error_ = error_ = noise_ = 0;
    for (Index j = 0; j < size_; ++j) {
      Column& column = columns_[j];
      if (share) share(column.seen, column.used);
      if (!std::exchange(column.used, false) || lower_[j] == upper_[j]) continue;
      const Response<Scalar> seen = std::exchange(column.seen, {});
      const auto probe = [&](Scalar length) { return response(function, p, j, length, rows, rows_at_once); };
      if (column.just_tuned) {
        column.tuned = seen;
        column.tuned_central = central;
      } else if (column.has_outgrown_long_step(seen)) {
        column.step = {};  // The usual step stays if the function is no longer linear in this parameter.
        StepSearch<Scalar>(probe, p[j]).lengthen(column.step);
        column.just_tuned = changed = true;
      } else if (column.is_suspect(seen, central)) {
        column.step = StepSearch<Scalar>(probe, p[j]).find(column.step.length(p[j], true), rows == 1 && !share);
        column.just_tuned = changed = true;
      }
      checked_error_ = std::max(checked_error_, seen.is_felt() ? miss / seen.change : infinity<Scalar>);
      if (!seen.is_felt()) continue;
      error_ = std::max(error_, column.error(seen, central));
      noise_ = std::max(noise_, column.step.noise);
      least_bend = std::min(least_bend, seen.bend);
    }
    // Noise shows in every second difference. What shows only in some, or only did once, is curvature.
    noise_ = std::min(noise_, least_bend);
    // Each column is searched once at a point at most, or two that no step suits would take turns for ever.
    for (Index j = 0; !changed && j < size_; ++j) columns_[j].just_tuned = false;
    return changed;
  }

  /// Gives each parameter in which the function is linear a long step, which is exact but for rounding. True if any
  /// was.
  bool lengthen(Function function, const Scalar* p, Index rows, Index rows_at_once) {
    bool changed = false;
    for (Index j = 0; j < size_; ++j) {
      const auto probe = [&](Scalar length) { return response(function, p, j, length, rows, rows_at_once); };
      changed |= StepSearch<Scalar>(probe, p[j]).lengthen(columns_[j].step);
    }
    return changed;
  }

  /// Whether some step was found by a search, perhaps at another point, and the error is more than it need be.
  [[nodiscard]] bool may_be_stale() const {
    return error_ > 4 * Step::least_error && std::any_of(columns_.data(), columns_.data() + size_,
                                                         [](const Column& column) { return column.step.forward > 0; });
  }

  /// Returns to the usual steps, where those that were found belong to another point.
  void forget() { std::fill_n(columns_.data(), size_, Column()); }

  [[nodiscard]] Scalar step(Index j, Scalar parameter) const { return columns_[j].step.length(parameter, central); }

  /// The relative error of the last pass's worst column.
  [[nodiscard]] Scalar error() const { return error_; }
  /// An upper limit on it from the check, or infinity where there was none.
  [[nodiscard]] Scalar checked_error() const { return checked_error_; }
  /// The noise in a value of the function, where it was found to be more than rounding.
  [[nodiscard]] Scalar noise() const { return noise_; }

 private:
  using Step = DifferenceStep<Scalar>;

  struct Column {
    Step step;
    Response<Scalar> seen;   ///< in this pass
    Response<Scalar> tuned;  ///< in the first one after its last search
    bool tuned_central = false;
    bool used = false;
    bool just_tuned = false;

    void note(const Response<Scalar>& response) {
      seen.merge(response);
      used = true;
    }

    /// Whether a long step has become far less exact than when it was found. Terms that cancel, as those of a line far
    /// from the origin do, can grow while f does not, and their rounding grows with them.
    [[nodiscard]] bool has_outgrown_long_step(const Response<Scalar>& now) const {
      constexpr Scalar margin = 256;  // well beyond the chance variation of rounding errors
      return step.is_long() && now.is_felt() && now.error() > margin * step.error;
    }

    /// Whether the response is poor, and unlike the best that a search could find.
    [[nodiscard]] bool is_suspect(const Response<Scalar>& now, bool is_central) const {
      const bool known = tuned.size + tuned.change > 0 && tuned_central == is_central;
      if (known && !tuned.is_felt()) return now.is_felt();
      if (!now.is_felt()) return true;
      const auto doubt = [&](const Response<Scalar>& r) {
        constexpr Scalar margin = 1 / epsilon_to<Scalar>(1, 5);
        if (is_central) {
          return std::max(r.error() / (8 * epsilon_to<Scalar>(1, 3)), r.rounding() / r.change / Step::least_error);
        }
        const Scalar relative = r.change / r.size / Step::least_error;
        return std::max(relative, 1 / relative) / margin;
      };
      const bool is_alike = known && now.change < 8 * tuned.change && tuned.change < 8 * now.change;
      return doubt(now) > (is_alike ? std::max(Scalar(1), 8 * doubt(tuned)) : 1) ||
             (known && !is_alike && step.error > 64 * Step::least_error);
    }

    [[nodiscard]] Scalar error(const Response<Scalar>& now, bool is_central) const {
      const Scalar noise =
          (now.rounding() + (is_central ? std::min(step.noise, now.bend) : step.noise)) / (now.change + now.bend);
      if (!is_central || step.is_long()) return std::max(noise, step.error);
      const Scalar bend = now.error() < Scalar(0.1) ? now.error() : 0;  // more is a kink or a stationary point
      return noise + bend * bend / 6;
    }
  };

  Response<Scalar> response(Function function, const Scalar* p, Index j, Scalar length, Index rows,
                            Index rows_at_once) const {
    Stencil<Scalar> stencil(function, p, size_, lower_, upper_, rows_at_once);
    Response<Scalar> result;
    for (Index first = 0; first < rows; first += rows_at_once) {
      const Index count = std::min(rows_at_once, rows - first);
      function(p, first, count, stencil.spare(0));
      result.merge(stencil.apply(j, length, true, first, count, stencil.spare(0), stencil.spare(1)));
    }
    if (bool is_used = true; share) share(result, is_used);
    return result;
  }

  Index size_;
  const Scalar* lower_;
  const Scalar* upper_;
  Scratch<Column, stack_parameters> columns_;
  Column check_;
  Scalar error_ = 0;
  Scalar checked_error_ = infinity<Scalar>;
  Scalar noise_ = 0;
};

}  // namespace residua::detail
