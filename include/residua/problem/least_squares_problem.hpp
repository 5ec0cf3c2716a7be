#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/packed.hpp"
#include "residua/core/checked_parameters.hpp"
#include "residua/problem/column_scaling.hpp"
#include "residua/problem/difference_schedule.hpp"
#include "residua/problem/robust_scale.hpp"
#include "residua/problem/streamed_problem.hpp"

namespace residua::detail {

/// Once |J d| / |r| is below this, the residuals change little from step to step. The curvature of a loss can then be
/// trusted, which converges faster than its weights alone.
inline constexpr double ratio_for_loss_curvature = 0.25;

/// The Problem of minimising |r|^2 / 2, or the sum of a loss or of Poisson's deviance, over a stream of rows [J | r].
///
/// One pass over the rows gives the cost and the derivatives together, as a small matrix of sums. The sums of the last
/// pass are kept, so `linearise` after `cost` at the same point needs no second pass.
template <class Scalar>
class LeastSquaresProblem : public StreamedProblem<Scalar> {
 public:
  using StreamedProblem<Scalar>::stream;
  static constexpr bool is_least_squares = true;

  explicit LeastSquaresProblem(RowStream<Scalar>& its_stream)
      : StreamedProblem<Scalar>(its_stream),
        size_(stream.size),
        sums_(size_ + 1, size_ + 1),
        point_(size_),
        scaling_(size_),
        schedule_(stream),
        loss_scale_(stream) {}

  /// Prepares a solve from p, by choosing the first scale of a loss.
  void begin(const Scalar* p) {
    if (stream.settings.loss) loss_scale_.begin(p);
  }

  /// For a start near the minimum: uses the curvature of a loss, and verifies forward differences, from the first
  /// iteration.
  void expect_minimum_nearby() {
    stream.loss_mode = LossMode::newton;
    schedule_.verify();
  }

  /// A source that streams its rows gives the derivatives in the same pass, since most trial points are accepted. A
  /// functor of the whole residual vector is asked for them only once they are needed.
  Scalar cost(const Scalar* p, Linearisation wanted_next) {
    sum_up(p, stream.source.fills_all_rows ? Linearisation::none : wanted_next);
    return cost_;
  }

  /// Finite differences take their values from the same code as `cost` does, so they are left out.
  RESIDUA_OUTLINE Scalar cost_as_differentiated(const Scalar* p) {
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      scaling_.apply(rows);
      total(0, 0) += dot(rows.last_column(), rows.last_column(), rows.rows);
    };
    const auto add_total = [](Block<Scalar> part, Block<Scalar> total) { add_entries(part, total); };
    Scalar residual_squares = 0;
    const auto loss_sums =
        stream.reduce(p, !stream.takes_differences(), {add_rows, add_total}, {&residual_squares, 1, 1, 1});
    return cost_of(loss_sums, residual_squares);
  }

  template <int N>
  bool linearise(const Scalar* p, Linearisation form, Quadratic<Scalar, N>& quadratic) {
    if (!find_sums(p, form)) return false;
    const Scalar* factors = scaling_.relative_factors();
    if (form == Linearisation::qr_factor) quadratic.from_qr_factor(sums_, factors);
    else if (form == Linearisation::normal_equations) quadratic.from_products(sums_, factors);
    else quadratic.from_diagonal(sums_, factors);
    return true;
  }

  /// Writes J'J + sum of r[i] H(r[i]). Where that is not to be had, the caller takes differences of the gradient, so
  /// any differences within the gradient become central.
  bool hessian(const Scalar* p, Block<Scalar> matrix) {
    const bool is_exact = exact_hessian(p, matrix) && is_upper_triangle_finite(matrix);
    if (!is_exact) stream.differences.central = true;
    return is_exact;
  }

  [[nodiscard]] Accuracy<Scalar> accuracy() const {
    const DataSummary<Scalar>& data = stream.observations.data_summary;
    const Scalar jacobian_error = stream.takes_differences() ? stream.differences.error() : 0;
    return {.rows = stream.all_rows(),
            .data_norm = data_norm(),
            .residual_noise = stream.differences.noise() * data.weight / unit(),
            .jacobian_error = jacobian_error,
            .rank_tolerance = std::max(rounding_in_rank(),
                                       std::min(derivative_error_margin * jacobian_error, loosest_rank_tolerance)),
            .is_jacobian_exact = !stream.takes_differences()};
  }

  [[nodiscard]] Scalar unit() const { return scaling_.unit(); }

  RESIDUA_OUTLINE bool rescale(const Scalar* p) {
    Scalar largest = 0;
    find_largest_entries(p, false, &largest);
    return rescale_column(size_, largest);
  }

  void note_relative_decrement(Scalar ratio) {
    stream.loss_mode = ratio < Scalar(ratio_for_loss_curvature) ? LossMode::newton : LossMode::irls;
    schedule_.note_relative_decrement(ratio);
  }

  /// First makes any finite differences accurate, and then brings the scale of a loss up to date.
  Improvement improve(const Scalar* p, const CandidateMinimum<Scalar>& candidate) {
    const Improvement of_derivatives = schedule_.improve(p, candidate);
    if (of_derivatives != Improvement::none) return of_derivatives;
    return loss_scale_.update(p, candidate.has_levelled_off) ? Improvement::cost : Improvement::none;
  }

  void forget_tuning() {
    schedule_.forget_steps();
    loss_scale_.forget_rounds();
  }

  /// In a column of small norm, rounding in the model's value can exceed the difference that the default step makes.
  [[nodiscard]] Scalar untuned_jacobian_error(const Scalar* p, const Scalar* column_lengths) const {
    const Scalar rounding = epsilon<Scalar> * norm_of(size_, [&](Index j) { return column_lengths[j] * p[j]; });
    Scalar error = accuracy().jacobian_error;
    for (Index j = 0; stream.takes_differences() && j < size_; ++j) {
      if (column_lengths[j] > 0)
        error = std::max(error, rounding / column_lengths[j] / stream.differences.step(j, p[j]));
    }
    return error;
  }

  // The rest is not part of the Problem concept. It serves the warm starts, the linear solvers and the statistics.

  /// Whether the cost at p is below `limit`. Each row adds a term that is not negative, so the sum stops once it
  /// reaches the limit.
  bool costs_less(const Scalar* p, Scalar limit) {
    if (scaling_.is_active()) return cost(p, Linearisation::none) < limit;
    return cost_until<BlockOrder::spread>(p, limit) < limit;
  }

  /// That of `accuracy`, without the work of the rest.
  [[nodiscard]] Scalar data_norm() const { return stream.observations.data_summary.size / unit(); }

  /// Whether a pass is so short that the general loop's bookkeeping shows beside it, and threads could not help.
  [[nodiscard]] bool is_small() const {
    constexpr Index most_rows = 16 * block_rows;
    return size_ <= max_packed_size && stream.source.rows <= most_rows && stream.settings.partition == nullptr;
  }

  /// The cost at p, and [J r]'[J r] as a packed triangle. This is the pass of a small problem: it does without the
  /// threads, the scaling and the kept sums of `cost`. The products may be left out if the cost exceeds `highest`.
  template <int N>
  RESIDUA_KERNEL Scalar cost_and_products(const Scalar* p, Scalar highest, PackedProducts<Scalar, N>& products) {
    if (stream.source.fills_all_rows && highest < infinity<Scalar>) {
      if (const Scalar cost = cost_until<BlockOrder::in_turn>(p, infinity<Scalar>); !(cost <= highest)) return cost;
    }
    LossSums<Scalar> loss_sums;
    do {
      loss_sums = stream.each_block(p, true, [&](const auto& block) {
        pack_products<N>(block.rows, block.first > 0, products);
        return true;
      });
    } while (stream.adjust_steps(p));
    note_derivatives();
    const int last = Extent<N>(size_).size();
    return cost_of(loss_sums, products[packed_index(last, last)]);
  }

  /// Whether `note_relative_decrement` has any effect.
  [[nodiscard]] bool adapts_to_progress() const { return stream.takes_differences() || !is_sum_of_squares(); }

  /// Whether the last derivatives are too rough to decide convergence, given the smallest pivot of the scaled J'J.
  [[nodiscard]] bool is_jacobian_too_rough(Scalar smallest_pivot) const {
    return schedule_.is_too_rough(smallest_pivot);
  }

  /// Whether those derivatives may be poor because they were tuned at another point.
  [[nodiscard]] bool may_need_retuning() const { return stream.differences.steps_may_be_stale(); }

  /// How the loss weighed the rows of the last linearisation.
  [[nodiscard]] LossMode loss_mode() const { return loss_mode_; }

  /// After a linearisation by QR: the norm of the residuals that would remain after the Gauss-Newton step.
  [[nodiscard]] Scalar remaining_residual_norm() const { return std::abs(sums_(size_, size_)); }

 private:
  /// However rough J is, columns that differ by more than this count as independent, or real ones would be dropped.
  static constexpr auto loosest_rank_tolerance = Scalar(1e-3);

  /// False with a loss or Poisson counts, whose rows are reweighted and whose cost is summed apart.
  [[nodiscard]] bool is_sum_of_squares() const { return !stream.settings.loss && !stream.observations.is_poisson(); }

  /// What rounding alone does to the rank. It is worked out once, and only if needed, since most small fits do without.
  [[nodiscard]] Scalar rounding_in_rank() const {
    if (rounding_in_rank_ == 0) {
      // The rows may be the triangular factor of many more observations.
      rounding_in_rank_ =
          rank_tolerance<Scalar>(std::max(stream.all_rows(), stream.observations.data_summary.count), size_);
    }
    return rounding_in_rank_;
  }

  /// The sum of the squares of column j of [J | r], in the last pass.
  [[nodiscard]] Scalar squares(Index j) const {
    return kept_ == Linearisation::qr_factor ? dot(sums_.column(j), sums_.column(j), j + 1) : sums_(j, j);
  }

  /// A model that has read outside p gives a NaN that says so, which ends the solve.
  RESIDUA_OUTLINE void note_missing_parameter(Scalar nan) const {
    stream.source.fault = MissingParameter::cause_in(nan, stream.source.fault);
  }

  /// The cost, from the sums of a pass.
  [[nodiscard]] Scalar cost_of(const LossSums<Scalar>& loss_sums, Scalar residual_squares) const {
    if (std::isnan(residual_squares)) [[unlikely]]
      note_missing_parameter(residual_squares);
    if (is_sum_of_squares()) return residual_squares / 2;
    const Scalar loss_unit = stream.loss_scale / unit();
    return stream.settings.loss ? loss_sums.loss * loss_unit * loss_unit : loss_sums.deviance / unit() / unit();
  }

  /// The cost at p, or that of the first blocks once it has reached `limit`.
  template <BlockOrder Order>
  Scalar cost_until(const Scalar* p, Scalar limit) {
    Scalar residual_squares = 0;
    Scalar cost = 0;
    const auto add = [&](const auto& block) {
      residual_squares += dot(block.rows.data, block.rows.data, block.rows.rows);
      cost = cost_of(block.loss_sums, residual_squares);
      return cost < limit;
    };
    stream.template each_block<Order>(p, false, add);
    return cost;
  }

  void note_derivatives() {
    schedule_.note_pass();
    loss_mode_ = stream.loss_mode;
  }

  /// Makes one pass over the rows at p, and keeps its sums and its cost.
  void sum_up(const Scalar* p, Linearisation form) {
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      scaling_.apply(rows);
      if (form == Linearisation::qr_factor) return absorb_rows(rows, total);
      if (form != Linearisation::gradient) return add_products(rows, total);
      for (Index j = 0; j <= size_; ++j) {
        if (j < size_) total(j, j) += dot(rows.column(j), rows.column(j), rows.rows);
        total(j, size_) += dot(rows.column(j), rows.last_column(), rows.rows);
      }
    };
    const auto add_total = [&](Block<Scalar> part, Block<Scalar> total) {
      form == Linearisation::qr_factor ? absorb_rows(part, total) : add_entries(part, total);
    };
    const bool with_jacobian = form != Linearisation::none;
    const Block<Scalar> total = with_jacobian ? Block<Scalar>(sums_) : Block<Scalar>{&sums_(size_, size_), 1, 1, 1};
    const LossSums<Scalar> loss_sums = stream.reduce(p, with_jacobian, {add_rows, add_total}, total);
    kept_ = form;
    std::copy_n(p, size_, point_.data());
    if (with_jacobian) note_derivatives();
    cost_ = cost_of(loss_sums, squares(size_));
    // In a QR factor, a derivative that is not finite spoils the residuals' column too.
    if (form == Linearisation::qr_factor && is_sum_of_squares() && !std::isfinite(cost_))
      sum_up(p, Linearisation::none);
  }

  /// Makes the kept sums those at p in this form. False if they cannot be made finite.
  bool find_sums(const Scalar* p, Linearisation form) {
    if (kept_ != form || !std::equal(p, p + size_, point_.data())) sum_up(p, form);
    if (!std::isfinite(cost_)) return false;
    for (Index j = 0; j < size_; ++j) {
      if (kept_ != form || !in_safe_range(squares(j))) return repair_sums(p, form);
    }
    return true;
  }

  /// For a column of J that is zero, not finite, or too large or small to square. An exact derivative that is not
  /// finite is redone by differences, and a column that is out of range is scaled.
  RESIDUA_OUTLINE bool repair_sums(const Scalar* p, Linearisation form) {
    const Scratch<Scalar, stack_parameters + 1> largest(size_ + 1);
    const auto is_finite = [&] { return first_not_finite(largest.data(), size_) < 0; };
    find_largest_entries(p, true, largest.data());
    bool has_changed = kept_ != form;
    if (!is_finite() && !stream.takes_differences() && stream.begin_repairs()) {
      has_changed = true;
      find_largest_entries(p, true, largest.data());
    }
    if (!is_finite()) return false;
    for (Index j = 0; j < size_; ++j) has_changed |= rescale_column(j, largest[j]);
    if (has_changed) sum_up(p, form);
    return kept_ == form;
  }

  /// Writes the largest magnitude in each column of [J | r] or of r alone, or infinity where there is a NaN.
  void find_largest_entries(const Scalar* p, bool with_jacobian, Scalar* largest) {
    const auto take = [](Block<Scalar> rows, Block<Scalar> total) {
      for (Index j = 0; j < rows.columns; ++j) {
        total(0, j) = std::max(total(0, j), largest_magnitude(rows.column(j), rows.rows));
      }
    };
    stream.reduce(p, with_jacobian, {take, take}, {largest, 1, with_jacobian ? size_ + 1 : 1, 1});
  }

  bool rescale_column(Index j, Scalar largest) {
    const bool has_changed = scaling_.adapt(j, stream.all_rows(), largest);
    if (has_changed) kept_ = Linearisation::none;
    return has_changed;
  }

  bool exact_hessian(const Scalar* p, Block<Scalar> matrix) {
    if (!is_sum_of_squares() || stream.observations.whiten || stream.takes_differences()) return false;
    if (stream.settings.partition != nullptr) return false;
    const SmallBuffer<Scalar> products(size_ + 1, size_ + 1);
    products.fill(0);
    matrix.fill(0);
    bool is_available = true;
    stream.each_block(p, true, [&](const auto& block) {
      add_products<Scalar>(block.rows, products);
      // The source's Hessians are not weighted, so each is multiplied by its weighted residual and its weight.
      if (block.factors != nullptr) scale_rows(block.rows.middle_columns(size_, 1), block.factors);
      is_available = stream.source.add_hessian(p, block.first, block.rows.rows, block.rows.last_column(), matrix);
      return is_available;
    });
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i <= j; ++i) matrix(i, j) = (matrix(i, j) + products(i, j)) / unit() / unit();
    }
    return is_available;
  }

  Index size_;
  SmallBuffer<Scalar> sums_;                  ///< of the last pass
  Scratch<Scalar, stack_parameters> point_;   ///< where that pass was made
  Linearisation kept_ = Linearisation::none;  ///< the form of those sums
  Scalar cost_ = 0;
  LossMode loss_mode_ = LossMode::irls;
  ColumnScaling<Scalar> scaling_;
  DifferenceSchedule<Scalar> schedule_;
  RobustScale<Scalar> loss_scale_;
  mutable Scalar rounding_in_rank_ = 0;
};

}  // namespace residua::detail
