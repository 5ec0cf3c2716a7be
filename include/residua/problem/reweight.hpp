#pragma once

// A cost that is not a sum of squares becomes one by reweighting. With s and h the first derivative of a row's cost by
// its model value and a positive stand-in for the second, the row [sqrt(h) J | s / sqrt(h)] gives the right gradient.

#include <optional>

#include "residua/algebra/products.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/problem/loss.hpp"

namespace residua::detail {

/// Sums over the rows of a pass that [J r]'[J r] does not hold. Those of a loss are in units of its scale.
template <class Scalar>
struct LossSums {
  Scalar deviance = 0;   ///< Poisson's, halved
  Scalar loss = 0;       ///< rho
  Scalar squares = 0;    ///< u^2; this and the rest only when measuring
  Scalar weight = 0;     ///< rho' / u
  Scalar curvature = 0;  ///< rho''
  Scalar curvature_squares = 0;
  Scalar floored_curvature = 0;  ///< what stands in for rho'' near the minimum
  Scalar score_squares = 0;      ///< rho'^2
  /// What `score_squares` would be if the inliers had unit variance. It splits rho'^2 into the share w that is an
  /// inlier's and the rest, and replaces the first by Stein's identity E[r g(r)] = E[g'(r)]. Not in units of the scale.
  Scalar unit_score_squares = 0;

  void add(const LossSums& other) {
    for (const auto sum : {&LossSums::deviance, &LossSums::loss, &LossSums::squares, &LossSums::weight,
                           &LossSums::curvature, &LossSums::curvature_squares, &LossSums::floored_curvature,
                           &LossSums::score_squares, &LossSums::unit_score_squares}) {
      this->*sum += other.*sum;
    }
  }
};

template <class V>
V floored_curvature(const LossTerms<V>& terms) {
  return max(terms.curvature, terms.weight * (1. / 64));
}

/// A block's rows on their way through noise and loss. All three columns are padded.
template <class Scalar>
struct Weighing {
  Index count;
  Scalar* residuals;
  Scalar* factors;        ///< for the rows of J; zero drops a row
  const Scalar* misfits;  ///< what a loss judges: the residuals themselves, or Poisson's deviance residuals
};

enum class LossMode {
  cautious,  ///< h = rho' / u, which never overshoots
  curved,    ///< h = rho'' where that is positive enough, which converges fast
  measure,   ///< leave the rows as they are, and sum up what error bars need
};

/// The Fisher-scoring row of a count y with mean f, whose cost is f - y - y log(f / y).
template <class V>
struct CountTerms {
  CountTerms(V f, V y) : is_low(f < y) {
    // The information 1 / f of an empty bin has no limit as f goes to 0, although its cost is only f.
    constexpr auto least_mean = typename V::Scalar(1e-6);
    const auto empty = y == 0;
    const V ratio = select(empty, 1, f / y);
    cost = select(empty, select(f < 0, not_a_number<float>, f), y * ((ratio - 1) - log(ratio)));
    const V deviation = sqrt(select(empty, max(f, least_mean), f));
    factor = 1 / deviation;
    residual = select(empty, deviation + 0 * cost, (f - y) * factor);
  }

  /// The deviance residual.
  [[nodiscard]] V misfit() const { return select(is_low, -1, V(1)) * sqrt(2 * abs(cost)); }

  typename V::Condition is_low;
  V cost, factor, residual;
};

/// Turns model values into Fisher-scoring rows for the counts.
template <class Scalar, class V = UnrolledLanes<Scalar, 2>>
RESIDUA_KERNEL void weigh_counts(Weighing<Scalar> rows, const Scalar* counts, Scalar* misfits,
                                 LossSums<Scalar>& loss_sums) {
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const CountTerms<V> terms(V::load(rows.residuals + i, rows.count - i), V::load(counts + i, rows.count - i));
    const auto kept = V::load(rows.factors + i, rows.count - i) != 0;
    select(kept, terms.factor, 0).store(rows.factors + i);
    select(kept, terms.residual, 0).store(rows.residuals + i);
    if (misfits != nullptr) select(kept, terms.misfit(), 0).store(misfits + i);
    total += select(kept & V::first(rows.count - i), terms.cost, 0);
  }
  loss_sums.deviance += sum(total);
}

template <class Loss, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void measure_loss(const Loss& loss, Weighing<Scalar> rows, Scalar scale, LossSums<Scalar>& loss_sums) {
  const V inverse_scale = 1 / scale;
  V sums[8] = {0, 0, 0, 0, 0, 0, 0, 0};
  for (Index i = 0; i < rows.count; i += V::width) {
    const V misfit = V::load(rows.misfits + i, rows.count - i);
    const V u = misfit * inverse_scale;
    const LossTerms<V> terms = loss.terms(u);
    const auto& [value, w, curvature] = terms;
    const auto counted = V::first(rows.count - i) & (V::load(rows.factors + i, rows.count - i) != 0);
    const V unit_score_squares = w * w * (3 * curvature - 2 * w) + (1 - w) * (w * misfit) * (w * misfit);
    const V parts[] = {
        value, u * u, w, curvature, curvature * curvature, floored_curvature(terms), u * w * u * w, unit_score_squares};
    RESIDUA_UNROLL
    for (int k = 0; k < 8; ++k) sums[k] += select(counted, parts[k], 0);
  }
  loss_sums.add({0, sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3]), sum(sums[4]), sum(sums[5]), sum(sums[6]),
                 sum(sums[7])});
}

template <class Loss, class Scalar, class V = UnrolledLanes<Scalar, 2>>
RESIDUA_KERNEL void weigh_loss(const Loss& loss, Weighing<Scalar> rows, Scalar scale, LossMode mode,
                               LossSums<Scalar>& loss_sums) {
  if (mode == LossMode::measure) return measure_loss(loss, rows, scale, loss_sums);
  const V inverse_scale = 1 / scale;
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const V u = V::load(rows.misfits + i, rows.count - i) * inverse_scale;
    const LossTerms<V> terms = loss.terms(u);
    const auto& [rho, weight, curvature] = terms;
    const V value = Loss::rejects ? rho + 0 * u : rho;  // a residual that is not finite is a failure, not an outlier
    const V root = sqrt(mode == LossMode::cautious ? weight : floored_curvature(terms));
    const V residual_factor = mode == LossMode::cautious ? root : select(root == 0, 0, weight / root);
    (V::load(rows.residuals + i) * residual_factor).store(rows.residuals + i);
    (V::load(rows.factors + i) * root).store(rows.factors + i);
    total += rows.count - i >= V::width ? value : select(V::first(rows.count - i), value, 0);
  }
  loss_sums.loss += sum(total);
}

/// Any loss option, with its type erased.
template <class Scalar>
struct LossRule {
  LossRule() = default;

  template <LossOption Loss>
  explicit LossRule(const Loss& loss)
      : weigh(
            &loss,
            [](const void* self, Weighing<Scalar> rows, Scalar its_scale, LossMode mode, LossSums<Scalar>& loss_sums) {
              weigh_loss(*static_cast<const Loss*>(self), rows, its_scale, mode, loss_sums);
            }),
        scale(loss.scale),
        tuning(static_cast<Scalar>(Loss::tuning)),
        rejects(Loss::rejects) {}

  explicit operator bool() const { return static_cast<bool>(weigh); }

  FunctionRef<void(Weighing<Scalar>, Scalar, LossMode, LossSums<Scalar>&)> weigh;
  std::optional<double> scale;
  Scalar tuning = 1;
  bool rejects = false;  ///< whether far points may have no pull at all
};

/// Multiplies each row of a padded block by its factor. A zero factor gives zeros, whatever the row held.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void scale_rows(Block<Scalar> block, const Scalar* factors) {
  for (Index i = 0; i < block.rows; i += V::width) {
    const V factor = V::load(factors + i, block.rows - i);
    Scalar* entry = block.data + i;
    if (any(factor == 0)) [[unlikely]] {
      for (Index j = 0; j < block.columns; ++j)
        select(factor == 0, 0, V::load(entry + j * block.stride)).store(entry + j * block.stride);
    }
    for (Index j = 0; j < block.columns; ++j, entry += block.stride) (V::load(entry) * factor).store(entry);
  }
}

}  // namespace residua::detail
