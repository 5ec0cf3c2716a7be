#pragma once

// Reweighting, which lets Gauss-Newton minimise a Poisson deviance or a robust loss. Let s be the derivative of a row's
// cost by its model value, and h a positive approximation of the second derivative. Least squares on the rows
// [sqrt(h) J | s / sqrt(h)] then has the cost's true gradient, and the sum of h J'J for its Hessian.
//
// A single fit and a batch share the two loops here. In a batch each lane holds a curve, so they return a sum per lane.

#include <optional>

#include "residua/algebra/products.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/problem/loss.hpp"

namespace residua::detail {

/// The sums over the rows that [J r]'[J r] does not hold. Those of a loss are in units of its scale. Each pass sets
/// the first two, and only LossMode::measure sets the rest, which the standard errors need.
template <class Scalar>
struct LossSums {
  Scalar deviance = 0;           ///< half the Poisson deviance
  Scalar loss = 0;               ///< of rho(u)
  Scalar squares = 0;            ///< of u^2
  Scalar weight = 0;             ///< of psi(u) / u
  Scalar curvature = 0;          ///< of psi'(u)
  Scalar curvature_squares = 0;  ///< of psi'(u)^2
  Scalar floored_curvature = 0;  ///< of the h of LossMode::newton
  Scalar score_squares = 0;      ///< of psi(u)^2
  /// What `score_squares` would be if the inliers had exactly the stated noise, in the units of the weighted residuals.
  /// A row with the weight w counts as an inlier by the fraction w. That part of its (w r)^2 is replaced by its
  /// expectation under unit variance, by Stein's identity E[r g(r)] = E[g'(r)] with g = w^3 r.
  Scalar unit_score_squares = 0;

  void add(const LossSums& other) {
    for (const auto sum : {&LossSums::deviance, &LossSums::loss, &LossSums::squares, &LossSums::weight,
                           &LossSums::curvature, &LossSums::curvature_squares, &LossSums::floored_curvature,
                           &LossSums::score_squares, &LossSums::unit_score_squares}) {
      this->*sum += other.*sum;
    }
  }
};

/// The columns of a block of rows that the noise and the loss work on. All three are padded. The residuals are weighted
/// in place, while the weights of J gather in `factors`, so that J is multiplied only once.
template <class Scalar>
struct RowWeighting {
  Index count;
  Scalar* residuals;
  Scalar* factors;  ///< what each row of J is to be multiplied by; zero drops the row
  /// What the loss is a function of: the weighted residuals, or for counts the deviance residuals.
  const Scalar* loss_residuals;
};

/// Whether the last register of a column may be only partly filled. In a batch it never is, which saves the tests.
enum class LastRegister { full, partial };

/// `lanes` with zeros after the first `count`.
template <class V>
V zero_after(Index count, V lanes) {
  return count >= V::width ? lanes : select(V::first(count), lanes, 0);
}

/// The cost f - y - y log(f / y) of a count y with the mean f, which is half its deviance, and its row for Fisher
/// scoring, where h is the expected second derivative 1 / f.
template <class V>
struct CountTerms {
  /// The floor on f in the h of an empty bin, which would grow without limit as f goes to 0 although the cost is only
  /// f. It changes the steps but not the gradient. A much lower floor lets one empty bin swamp J'J.
  static constexpr auto least_mean = typename V::Scalar(1e-6);

  CountTerms(V f, V y) : is_below_count(f < y) {
    const auto is_empty = y == 0;
    const V ratio = select(is_empty, 1, f / y);
    cost = select(is_empty, select(f < 0, not_a_number<float>, f), y * ((ratio - 1) - log(ratio)));
    const V deviation = sqrt(select(is_empty, max(f, least_mean), f));
    factor = 1 / deviation;
    residual = select(is_empty, deviation + 0 * cost, (f - y) * factor);  // 0 * cost passes a NaN on
  }

  [[nodiscard]] V deviance_residual() const { return select(is_below_count, -1, V(1)) * sqrt(2 * abs(cost)); }

  typename V::Condition is_below_count;
  V cost;      ///< NaN for a negative mean
  V factor;    ///< sqrt(h)
  V residual;  ///< s / sqrt(h)
};

/// Turns the model values in `rows.residuals` into rows for Fisher scoring, and returns the cost in each lane. A row
/// whose weight is zero is dropped. The deviance residuals are stored unless their pointer is null.
template <class V, LastRegister Last, class Scalar>
RESIDUA_KERNEL V reweight_for_counts(RowWeighting<Scalar> rows, const Scalar* counts, const Scalar* weights,
                                     Scalar* deviance_residuals) {
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const Index available = Last == LastRegister::full ? V::width : rows.count - i;
    const CountTerms<V> terms(V::load(rows.residuals + i, available), V::load(counts + i, available));
    const auto is_kept = V::load(weights + i, available) != 0;
    select(is_kept, terms.factor, 0).store(rows.factors + i);
    select(is_kept, terms.residual, 0).store(rows.residuals + i);
    if (deviance_residuals != nullptr) select(is_kept, terms.deviance_residual(), 0).store(deviance_residuals + i);
    total += zero_after(available, select(is_kept, terms.cost, 0));
  }
  return total;
}

/// The same for the rows of one fit, whose weights are in `rows.factors`. It adds the cost to `loss_sums`.
template <class Scalar, class V = UnrolledLanes<Scalar, 2>>
void weigh_counts(RowWeighting<Scalar> rows, const Scalar* counts, Scalar* deviance_residuals,
                  LossSums<Scalar>& loss_sums) {
  const V costs = reweight_for_counts<V, LastRegister::partial>(rows, counts, rows.factors, deviance_residuals);
  loss_sums.deviance += sum(costs);
}

/// What a pass does with the loss.
enum class LossMode {
  irls,     ///< reweights with h = psi(u) / u, as IRLS does, which never overshoots but converges only linearly
  newton,   ///< reweights with h = psi'(u) or its floor, as Newton's method does, which is fast near the minimum
  measure,  ///< leaves the rows as they are, and fills in the LossSums
  ignore,   ///< does nothing, so that the rows are weighted only for the noise
};

/// psi'(u), but at least a fraction of the IRLS weight, since psi' is zero or negative for an outlier.
template <class V>
V floored_curvature(const LossTerms<V>& terms) {
  // The value is empirical. Near 1 it would bring back the slow convergence of IRLS, and near 0 a step would be far too
  // long in a direction that only outliers determine.
  constexpr double least_fraction = 1. / 64;
  return max(terms.curvature, terms.weight * least_fraction);
}

/// What a loss multiplies a row by.
template <class V>
struct LossFactors {
  V of_jacobian;
  V of_residual;

  /// For any h, given the weight psi(u) / u.
  static LossFactors for_curvature(V h, V weight) {
    const V root = sqrt(h);
    return {root, select(root == 0, 0, weight / root)};
  }

  /// The same where h is the weight itself, which needs no division.
  static LossFactors for_irls(V weight) {
    const V root = sqrt(weight);
    return {root, root};
  }
};

/// Multiplies each row by the LossFactors `factors_of(terms)`, and returns the sum of rho in each lane.
template <LastRegister Last, class Loss, class Scalar, class V, class FactorsOf>
RESIDUA_KERNEL V reweight_for_loss(const Loss& loss, RowWeighting<Scalar> rows, V inverse_scale, FactorsOf factors_of) {
  V total = 0;
  for (Index i = 0; i < rows.count; i += V::width) {
    const Index available = Last == LastRegister::full ? V::width : rows.count - i;
    const V u = V::load(rows.loss_residuals + i, available) * inverse_scale;
    const LossTerms<V> terms = loss.terms(u);
    // A bounded loss would take an infinite residual for an outlier, so 0 * u makes the cost NaN.
    const V cost = Loss::rejects ? terms.value + 0 * u : terms.value;
    const LossFactors<V> factors = factors_of(terms);
    (V::load(rows.residuals + i) * factors.of_residual).store(rows.residuals + i);
    (V::load(rows.factors + i) * factors.of_jacobian).store(rows.factors + i);
    total += zero_after(available, cost);
  }
  return total;
}

/// Adds the rows that are not dropped to each sum of the loss in `loss_sums`.
template <class Loss, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_loss_sums(const Loss& loss, RowWeighting<Scalar> rows, Scalar scale,
                                  LossSums<Scalar>& loss_sums) {
  constexpr int sum_count = 8;  // the members of LossSums after `deviance`, in their order
  const V inverse_scale = 1 / scale;
  V sums[sum_count] = {0, 0, 0, 0, 0, 0, 0, 0};
  for (Index i = 0; i < rows.count; i += V::width) {
    const V r = V::load(rows.loss_residuals + i, rows.count - i);
    const V u = r * inverse_scale;
    const LossTerms<V> terms = loss.terms(u);
    const auto& [value, w, curvature] = terms;
    const auto is_kept = V::first(rows.count - i) & (V::load(rows.factors + i, rows.count - i) != 0);
    const V unit_score_squares = w * w * (3 * curvature - 2 * w) + (1 - w) * (w * r) * (w * r);
    const V parts[sum_count] = {
        value, u * u, w, curvature, curvature * curvature, floored_curvature(terms), u * w * u * w, unit_score_squares};
    RESIDUA_UNROLL
    for (int k = 0; k < sum_count; ++k) sums[k] += select(is_kept, parts[k], 0);
  }
  loss_sums.add({0, sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3]), sum(sums[4]), sum(sums[5]), sum(sums[6]),
                 sum(sums[7])});
}

/// Applies a loss to the rows of one fit as `mode` says, and adds to `loss_sums`.
template <class Loss, class Scalar, class V = UnrolledLanes<Scalar, 2>>
void weigh_loss(const Loss& loss, RowWeighting<Scalar> rows, Scalar scale, LossMode mode, LossSums<Scalar>& loss_sums) {
  if (mode == LossMode::ignore) return;
  if (mode == LossMode::measure) return add_loss_sums(loss, rows, scale, loss_sums);
  const auto factors_of = [mode](const LossTerms<V>& terms) {
    return mode == LossMode::irls ? LossFactors<V>::for_irls(terms.weight)
                                  : LossFactors<V>::for_curvature(floored_curvature(terms), terms.weight);
  };
  loss_sums.loss += sum(reweight_for_loss<LastRegister::partial>(loss, rows, V(1 / scale), factors_of));
}

/// Any loss option or none, with its type erased. It views the option, and its members are those of a loss.
template <class Scalar>
struct AnyLoss {
  AnyLoss() = default;

  template <LossOption Loss>
  explicit AnyLoss(const Loss& loss)
      : weigh(&loss, weigh_with<Loss>),
        scale(loss.scale),
        tuning(static_cast<Scalar>(Loss::tuning)),
        rejects(Loss::rejects) {}

  /// Whether there is a loss.
  explicit operator bool() const { return static_cast<bool>(weigh); }

  FunctionRef<void(RowWeighting<Scalar>, Scalar, LossMode, LossSums<Scalar>&)> weigh;  ///< calls weigh_loss
  std::optional<double> scale;
  Scalar tuning = 1;
  bool rejects = false;

 private:
  template <class Loss>
  static void weigh_with(const void* loss, RowWeighting<Scalar> rows, Scalar its_scale, LossMode mode,
                         LossSums<Scalar>& loss_sums) {
    weigh_loss(*static_cast<const Loss*>(loss), rows, its_scale, mode, loss_sums);
  }
};

/// Multiplies each row of a padded block by its factor. A zero factor gives zeros, even where the row held a NaN.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void scale_rows(Block<Scalar> block, const Scalar* factors) {
  for (Index i = 0; i < block.rows; i += V::width) {
    const V factor = V::load(factors + i, block.rows - i);
    Scalar* entry = block.data + i;
    if (any(factor == 0)) [[unlikely]] {
      for (Index j = 0; j < block.columns; ++j) {
        select(factor == 0, 0, V::load(entry + j * block.stride)).store(entry + j * block.stride);
      }
    }
    for (Index j = 0; j < block.columns; ++j, entry += block.stride) (V::load(entry) * factor).store(entry);
  }
}

}  // namespace residua::detail
