#pragma once

// The errors of a fit with a loss where Huber's formula fails: at a small scale, and on skewed counts. They come from a
// second estimate for which the formula holds, and from the distance between the two.

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/algebra/householder.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/statistics/count_bias.hpp"

namespace residua::detail {

/// The M-estimate of the same loss at another scale, with the model linearised at the fit, so that the model is
/// evaluated nowhere else. For counts, each score has its expectation under Poisson noise subtracted, which removes the
/// bias. It is found by reweighted least squares, starting from the fit.
///
/// It moves from the fit's parameters p only along the columns of a `basis` B, to p + B d. So the parameters that the
/// fit holds or leaves undetermined stay so, and the problem in d is well conditioned.
template <class Scalar>
class ReferenceEstimate {
 public:
  ReferenceEstimate(RowStream<Scalar>& stream, const Scalar* p, Block<Scalar> basis, Scalar scale)
      : stream_(stream),
        p_(p),
        basis_(basis),
        scale_(scale),
        size_(basis.columns),
        triangle_(size_ + 1, size_ + 1),
        offset_(size_) {
    std::fill_n(offset_.data(), size_, Scalar(0));
    if (stream.observations.is_poisson()) moments_.emplace(stream.settings.loss, scale);
  }

  /// Finds the estimate, and returns the sums of the loss. Like `factor`, they are from before its last, short step.
  RESIDUA_OUTLINE LossSums<Scalar> solve() {
    // After a step of less than half a standard error, the next is too short to change an interval.
    constexpr auto negligible_squares = Scalar(0.25);
    constexpr int most_steps = 20;  // This ends a search that does not settle.
    for (int steps = 1;; ++steps) {
      const LossSums<Scalar> loss_sums = sum_up();
      const Scalar step_squares = dot(triangle_.last_column(), triangle_.last_column(), size_);
      take_step();
      if (!(step_squares * loss_sums.weight > negligible_squares * loss_sums.score_squares) || steps == most_steps)
        return loss_sums;
    }
  }

  /// The triangular factor R of the reweighted rows J B, whose weights sum to LossSums::weight.
  [[nodiscard]] Block<Scalar> factor() const { return {triangle_.data, size_, size_, triangle_.stride}; }
  /// The coordinates d of the estimate.
  [[nodiscard]] const Scalar* offset() const { return offset_.data(); }

 private:
  using RowBlock = typename RowStream<Scalar>::RowBlock;

  /// Makes one pass over the rows, which sets the triangular factor of the reweighted [J B | r / scale].
  LossSums<Scalar> sum_up() {
    const ScopedValue without_loss(stream_.loss_mode, LossMode::ignore);
    LossSums<Scalar> loss_sums;
    triangle_.fill(0);
    stream_.each_block(p_, true, [&](const RowBlock& block) {
      const Index count = block.rows.rows;
      rows_.reshape(count, size_ + 1);
      rows_.fill(0);
      for (Index k = 0; k < size_; ++k) {
        for (Index j = 0; j < basis_.rows; ++j) {
          if (basis_(j, k) != 0) add_multiple(basis_(j, k), block.rows.column(j), rows_.column(k), count);
        }
        add_multiple(offset_[k], rows_.column(k), rows_.last_column(), count);
      }
      if (moments_) weigh_as_counts(block, loss_sums);
      else weigh_as_residuals(block, loss_sums);
      for (Index i = 0; i < count; ++i) rows_(i, size_) /= scale_;  // so that its squares cannot overflow
      absorb_rows<Scalar>(rows_, triangle_);
      return true;
    });
    if (stream_.settings.partition != nullptr) {
      const auto absorb = [](Block<Scalar> part, Block<Scalar> total) { absorb_rows(part, total); };
      stream_.settings.partition->merge(p_, {absorb, absorb}, triangle_, loss_sums);
    }
    // The column of a held parameter is zero, and so would be its pivot.
    for (Index k = 0; k < size_; ++k) triangle_(k, k) += triangle_(k, k) == 0 ? epsilon<Scalar> : 0;
    return loss_sums;
  }

  /// Reweights `rows_`, whose last column holds the change in the residuals from the fit to the estimate.
  void weigh_as_residuals(const RowBlock& block, LossSums<Scalar>& loss_sums) {
    const Index count = rows_.rows;
    spare_.reshape(count, 2);
    Scalar *residuals = rows_.last_column(), *factors = spare_.column(0), *copy = spare_.column(1);
    add_multiple(Scalar(1), block.rows.last_column(), residuals, count);
    std::copy_n(residuals, count, copy);  // A loss of vector residuals overwrites those that it measures.
    for (Index i = 0; i < count; ++i) factors[i] = block.factors[i] != 0 ? 1 : 0;
    LossSums<Scalar> unused;
    stream_.settings.loss.weigh({count, copy, factors, copy}, scale_, LossMode::measure, loss_sums);
    stream_.settings.loss.weigh({count, residuals, factors, residuals}, scale_, LossMode::irls, unused);
    scale_rows(rows_.middle_columns(0, size_), factors);
  }

  /// The same for counts, by Fisher scoring. The sums get the exact expectations in place of rho'' and rho'^2.
  void weigh_as_counts(const RowBlock& block, LossSums<Scalar>& loss_sums) {
    const Index count = rows_.rows;
    // `score_counts` takes the means and the counts in the first two columns, and leaves the scores in the first.
    spare_.reshape(count, 4);
    for (Index i = 0; i < count; ++i) {
      const bool is_kept = block.factors[i] != 0;
      spare_(i, 0) = is_kept ? mean_of(block, i) : 1;
      spare_(i, 1) = is_kept ? stream_.observations.y()->template at<Scalar>(block.first + i) : 1;
    }
    score_counts(stream_.settings.loss, scale_, spare_);
    Scalar* factors = spare_.column(1);  // The counts are no longer needed.
    for (Index i = 0; i < count; ++i) {
      factors[i] = 0;
      if (block.factors[i] == 0) continue;
      const Scalar f = mean_of(block, i);
      const auto [mean, variance, slope] = moments_->at(f);
      const Scalar score = spare_(i, 0) - mean;
      factors[i] = std::sqrt(slope / f) / block.factors[i];
      rows_(i, size_) = slope > 0 ? score / std::sqrt(slope) : 0;
      loss_sums.weight += slope;
      loss_sums.curvature += slope;
      loss_sums.curvature_squares += slope * slope;
      loss_sums.score_squares += (score / scale_) * (score / scale_);
      loss_sums.unit_score_squares += variance;
    }
    scale_rows(rows_.middle_columns(0, size_), factors);
  }

  /// The mean of count i at the estimate. The rows come divided by the root of the fit's mean.
  [[nodiscard]] Scalar mean_of(const RowBlock& block, Index i) const {
    // The linearised model may fall below zero, so it is trusted only down to this fraction of the fit's mean.
    constexpr Scalar least_fraction = 0.5;
    const Scalar root = 1 / block.factors[i];
    return root * std::max(root + rows_(i, size_), least_fraction * root);
  }

  /// Takes the Gauss-Newton step, by back substitution.
  void take_step() {
    Scalar* right = triangle_.last_column();
    for (Index k = size_ - 1; k >= 0; --k) {
      const Scalar step = right[k] / triangle_(k, k);
      add_multiple(-step, triangle_.column(k), right, k);
      offset_[k] -= step * scale_;
    }
  }

  RowStream<Scalar>& stream_;
  const Scalar* p_;
  Block<Scalar> basis_;
  Scalar scale_;
  Index size_;                                       ///< the number of coordinates
  std::optional<ScoreMomentTable<Scalar>> moments_;  ///< only for counts
  Buffer<Scalar, 1> triangle_;
  Buffer<Scalar, 1> rows_{0, 0};
  Buffer<Scalar, 1> spare_{0, 0};
  Scratch<Scalar, stack_parameters> offset_;
};

}  // namespace residua::detail
