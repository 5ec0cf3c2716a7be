#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/core/lanes.hpp"
#include "residua/diff/step_search.hpp"

namespace residua::detail {

/// Finite differences that check their own steps, and never leave the box.
///
/// A pass calls `fill` for each block of rows and then `retune`, which looks at how the function answered and says
/// whether the pass must be repeated with better steps. Forward differences serve on the way. At the end
/// they must pass a check, or else give way to central ones.
template <class Scalar>
class Differences {
 public:
  /// Writes rows first, ..., first + count - 1 of the function at p, to a padded column.
  using Function = FunctionRef<void(const Scalar* p, Index first, Index count, Scalar* values)>;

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
    Stencil stencil(*this, function, p, block.rows);
    for (Index j = 0; j < size_; ++j) {
      Scalar* column = block.column(j);
      if (only_gaps && first_not_finite(column, block.rows) < 0) continue;
      Scalar* slopes = only_gaps ? stencil.spare() : column;
      const Response<Scalar> response =
          stencil.apply(j, step(j, p[j]), central, first, block.rows, block.last_column(), slopes);
      for (Index i = 0; only_gaps && i < block.rows; ++i) {
        if (!std::isfinite(column[i])) column[i] = slopes[i];
      }
#ifdef _OPENMP
#pragma omp critical(residua_differences)
#endif
      columns_[j].note(response);
    }
    if (!checks || central || only_gaps) return;
    const Scalar miss = stencil.miss(first, block);
#ifdef _OPENMP
#pragma omp critical(residua_differences)
#endif
    check_.note({0, 0, miss});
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
      if (column.just_tuned) {
        column.tuned = seen;
        column.tuned_central = central;
      } else if (column.is_suspect(seen, central)) {
        const auto probe = [&](Scalar length) { return response(function, p, j, length, rows, rows_at_once); };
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

  /// Evaluates the function at one or two points beside p.
  class Stencil {
   public:
    Stencil(const Differences& owner, Function function, const Scalar* p, Index rows)
        : owner_(owner), function_(function), p_(owner.size_), values_(rows, 4) {
      std::copy_n(p, owner.size_, p_.data());
    }

    [[nodiscard]] Scalar* spare(Index k = 0) const { return values_.column(2 + k); }

    /// Writes the slopes of `count` rows in parameter j, where their values are `here`.
    Response<Scalar> apply(Index j, Scalar length, bool central, Index first, Index count, const Scalar* here,
                           Scalar* slopes) {
      const Scalar above = owner_.upper_[j] - p_[j];
      const Scalar below = p_[j] - owner_.lower_[j];
      const Scalar room = std::max(above, below);
      if (room == 0) {
        std::fill_n(slopes, count, Scalar(0));
        return {};
      }
      const bool straddles = std::min(above, below) >= length;
      const Scalar step = straddles ? length : std::min(length, room / 2) * (above >= below ? 1 : -1);
      const Scalar near = evaluate(j, step, first, count, values_.column(0));
      if (!central) {
        const Response<Scalar> response = forward(near, count, here, slopes);
        if (std::isfinite(response.bend)) return response;
      }
      const Scalar far = evaluate(j, straddles ? -step : 2 * step, first, count, values_.column(1));
      return combine(near, far, count, here, slopes);
    }

    /// The most by which a row of [J | f] fails to predict a step of all parameters, back where the box allows it. That
    /// adds up the curvature and the noise of all columns.
    Scalar miss(Index first, const Block<Scalar>& block) {
      using V = Wide<Scalar>;
      const Scratch<Scalar, stack_parameters> moved(owner_.size_);
      for (Index j = 0; j < owner_.size_; ++j) {
        const Scalar length = owner_.step(j, p_[j]);
        moved[j] = p_[j] - length >= owner_.lower_[j] ? p_[j] - length : std::min(p_[j] + 2 * length, owner_.upper_[j]);
      }
      function_(moved.data(), first, block.rows, values_.column(0));
      V most = 0;
      for (Index i = 0; i < block.rows; i += V::width) {
        const V value = V::load(block.last_column() + i);
        V rest = V::load(values_.column(0) + i) - value;
        for (Index j = 0; j < owner_.size_; ++j) rest -= (moved[j] - p_[j]) * V::load(block.column(j) + i);
        most = max(most, select(V::first(block.rows - i) & isfinite(value),
                                select(isnan(rest), infinity<Scalar>, abs(rest)), 0));
      }
      return largest_lane(most);
    }

   private:
    /// Returns the step as it was really taken, after rounding.
    Scalar evaluate(Index j, Scalar step, Index first, Index count, Scalar* values) {
      const Scalar origin = p_[j];
      p_[j] = std::clamp(origin + step, owner_.lower_[j], owner_.upper_[j]);
      function_(p_.data(), first, count, values);
      return std::exchange(p_[j], origin) - origin;
    }

    /// A change of one unit in the last place is rounding, and would pass for a slope on a plateau.
    template <class V>
    static V slope_of(V rise, V value, Scalar step) {
      return select(abs(rise) <= epsilon<Scalar> * abs(value), 0, rise * (1 / step));
    }

    /// The slope of the line through two points. The bend is not finite if some row is not defined at one of them.
    Response<Scalar> forward(Scalar step, Index count, const Scalar* here, Scalar* slopes) const {
      using V = Wider<Scalar, 2>;
      const Scalar* there = values_.column(0);
      V size = 0, change = 0, poison = 0;
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(here + i, count - i);
        const V rise = V::load(there + i, count - i) - value;
        slope_of(rise, value, step).store(slopes + i);
        size = max(size, abs(value));
        change = max(change, abs(rise));
        poison = multiply_add(rise, V(0), poison);
      }
      return {largest_lane(size), largest_lane(change), sum(poison)};
    }

    /// The slope of the parabola through three. Where one side is not defined, the other serves alone.
    Response<Scalar> combine(Scalar near, Scalar far, Index count, const Scalar* here, Scalar* slopes) const {
      using V = Wide<Scalar>;
      V size = 0;
      V change = 0;
      V bend = 0;
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(here + i, count - i);
        const V one = V::load(values_.column(0) + i, count - i) - value;
        const V other = (V::load(values_.column(1) + i, count - i) - value) * (near / far);
        const V second = one - other;
        const V rise =
            select(isfinite(second), one + second * (near / (far - near)), select(isfinite(one), one, other));
        slope_of(rise, value, near).store(slopes + i);
        const auto counts = isfinite(value);  // a row that has no weight may hold anything
        size = max(size, select(counts, abs(value), 0));
        change = max(change, select(isfinite(rise), abs(rise), 0));
        bend = max(bend, select(counts & !isfinite(rise + second), infinity<Scalar>, abs(second)));
      }
      return {largest_lane(size), largest_lane(change), largest_lane(bend)};
    }

    const Differences& owner_;
    Function function_;
    Scratch<Scalar, stack_parameters> p_;
    Buffer<Scalar, 4 * (block_rows + 16)> values_;
  };

  Response<Scalar> response(Function function, const Scalar* p, Index j, Scalar length, Index rows,
                            Index rows_at_once) const {
    Stencil stencil(*this, function, p, rows_at_once);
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
