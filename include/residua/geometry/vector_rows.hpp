#pragma once

// The rows of a vector fit, whose observations have M residuals each: their order, their whitening and their loss. A
// block of n observations holds the first residual of each, then the second of each and so on, so that a register of
// observations fills whole registers of rows.

#include <algorithm>
#include <cmath>

#include "residua/problem/row_stream.hpp"
#include "residua/problem/vector_residual.hpp"

namespace residua::detail {

/// How the rows are divided into blocks, and which observation a row belongs to.
struct VectorLayout {
  Index observations;
  Index residuals;  ///< of each observation
  Index batch;      ///< observations in each block but the last

  /// How many observations a block should hold: a multiple of the lanes of any register, and if possible few enough for
  /// their rows to stay in the first-level cache.
  static Index observations_per_block(Index residuals, Index parameters) {
    const Index rows = parameters > most_parameters_in_full_block ? block_rows / 2 : block_rows;
    return std::max<Index>(rows / residuals / max_lanes, 1) * max_lanes;
  }

  [[nodiscard]] Index observation(Index row) const {
    const Index first = row / (residuals * batch) * batch;  // the first observation of the row's block
    const Index count = std::min(batch, observations - first);
    return first + (row - first * residuals) % count;
  }
};

/// Stores no more than `room` lanes, since the rows of the next residual follow without padding.
template <class V>
void store_some(V lanes, typename V::Scalar* to, Index room) {
  if (room >= V::width) [[likely]]
    return lanes.store(to);
  for (Index k = 0; k < room; ++k) to[k] = lanes[k];
}

/// Multiplies the residuals of each observation, and their derivatives, by the whitening matrix `root`.
template <int M, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void whiten_observations(Block<Scalar> block, const Square<Scalar, M>& root) {
  const Index n = block.rows / M;
  for (Index j = 0; j < block.columns; ++j) {
    for (Index i = 0; i < n; i += V::width) {
      V entries[M];
      RESIDUA_UNROLL
      for (int c = 0; c < M; ++c) entries[c] = V::load(&block(c * n + i, j), n - i);
      const auto store = [&](int c, V whitened) { store_some(whitened, &block(c * n + i, j), n - i); };
      whiten_vector<V>(
          Extent<M>(M), [&](int c, int k) { return root(c, k); }, [&](int k) { return entries[k]; }, store);
    }
  }
}

/// Applies a loss to the length of the M residuals of each observation.
///
/// The second derivative of such a cost is rho''(u) along the residual and rho'(u) / u across it. Both are replaced by
/// their mean over the M directions. That is right on average over the observations, so steps still converge fast, and
/// the formula for the errors under a scalar loss still applies.
template <LossOption Loss, int M>
class LossOfLength : public LossScale {
 public:
  static constexpr double tuning = Loss::tuning;
  static constexpr bool rejects = Loss::rejects;

  explicit LossOfLength(const Loss& loss) : LossScale(loss), loss_(loss) {}

  template <class V>
  [[nodiscard]] LossTerms<V> terms(V u) const {
    LossTerms<V> result = loss_.terms(u);
    result.curvature = (result.curvature + (M - 1) * result.weight) * (1.0L / M);
    return result;
  }

  /// This loss with its type erased. The result views this object.
  ///
  /// RobustScale assumes a median of 0.6745 sigma. The root mean square of M normal numbers has the median
  /// (1 - 2 / (9 M))^(3/2) (Wilson and Hilferty). The tuning constant corrects for that, and for the factor sqrt(M)
  /// between a root mean square and a length.
  template <class Scalar>
  [[nodiscard]] AnyLoss<Scalar> rule() const {
    AnyLoss<Scalar> result(*this);
    constexpr double median_of_one = 0.6745;
    const double median_of_rms = std::pow(1 - 2.0 / (9 * M), 1.5);
    result.tuning *= static_cast<Scalar>(std::sqrt(M) * median_of_one / median_of_rms);
    result.weigh = {this, [](const void* self, RowWeighting<Scalar> rows, Scalar its_scale, LossMode mode,
                             LossSums<Scalar>& loss_sums) {
                      static_cast<const LossOfLength*>(self)->weigh(rows, its_scale, mode, loss_sums);
                    }};
    return result;
  }

 private:
  /// Applies the loss to one row for each observation, which stands for the root mean square of its residuals, and
  /// copies the factors of that row to all M. Under LossMode::measure it writes that root mean square in their place.
  template <class Scalar, class V = NativeLanes<Scalar>>
  RESIDUA_KERNEL void weigh(RowWeighting<Scalar> rows, Scalar its_scale, LossMode mode,
                            LossSums<Scalar>& loss_sums) const {
    const Index n = rows.count / M;
    const Scalar row_scale = its_scale / std::sqrt(Scalar(M));
    const V inverse_scale = 1 / its_scale;
    Scalar rms[block_rows], of_residuals[block_rows], of_derivatives[block_rows];
    for (Index i = 0; i < n; i += V::width) {
      const auto in_scales = [&](int c) { return V::load(rows.residuals + c * n + i, n - i) * inverse_scale; };
      (vector_length<V>(Extent<M>(M), in_scales) * row_scale).store(rms + i);
      V(1).store(of_residuals + i);  // a residual of one comes back as the factor
      V::load(rows.factors + i, n - i).store(of_derivatives + i);
    }
    LossSums<Scalar> own;
    weigh_loss(*this, RowWeighting<Scalar>{n, of_residuals, of_derivatives, rms}, row_scale, mode, own);
    // These sums are later divided by the number of rows, so each observation must count M times.
    for (Scalar* sum :
         {&own.weight, &own.curvature, &own.curvature_squares, &own.floored_curvature, &own.unit_score_squares}) {
      *sum *= M;
    }
    loss_sums.add(own);
    for (int c = 0; c < M; ++c) {
      Scalar* residuals = rows.residuals + c * n;
      if (mode == LossMode::measure) {
        std::copy_n(rms, n, residuals);
        continue;
      }
      for (Index i = 0; i < n; i += V::width) {
        store_some(V::load(residuals + i, n - i) * V::load(of_residuals + i), residuals + i, n - i);
      }
      std::copy_n(of_derivatives, n, rows.factors + c * n);
    }
  }

  const Loss& loss_;
};

}  // namespace residua::detail
