#pragma once

// The rows of observations with M residuals each. A block of n observations holds the first residual of each, then the
// second of each and so on, so that a register of observations fills whole registers of rows.

#include <algorithm>
#include <cmath>

#include "residua/problem/reweight.hpp"

namespace residua::detail {

/// Which observation a row belongs to.
struct VectorLayout {
  Index observations;
  Index residuals;
  Index batch;  ///< observations in each block but the last

  /// As many as fit the rows that a stream would take at once for this many parameters, in whole registers.
  static Index batch_for(Index residuals, Index parameters) {
    return std::max<Index>((parameters > 9 ? block_rows / 2 : block_rows) / residuals / 16, 1) * 16;
  }

  [[nodiscard]] Index observation(Index row) const {
    const Index first = row / (residuals * batch) * batch;
    return first + (row - first * residuals) % std::min(batch, observations - first);
  }
};

/// Writes no more than `room` lanes.
template <class V>
void store_some(V lanes, typename V::Scalar* to, Index room) {
  if (room >= V::width) [[likely]]
    return lanes.store(to);
  for (Index k = 0; k < room; ++k) to[k] = lanes[k];
}

/// Multiplies the residuals of each observation, and their derivatives, by a matrix.
template <int M, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void mix_residuals(Block<Scalar> block, const Square<Scalar, M>& matrix) {
  const Index n = block.rows / M;
  for (Index j = 0; j < block.columns; ++j) {
    for (Index i = 0; i < n; i += V::width) {
      V entries[M];
      RESIDUA_UNROLL
      for (int c = 0; c < M; ++c) entries[c] = V::load(&block(c * n + i, j), n - i);
      RESIDUA_UNROLL
      for (int c = 0; c < M; ++c) {
        V mixed = 0;
        RESIDUA_UNROLL
        for (int d = 0; d < M; ++d) mixed += matrix(c, d) * entries[d];
        store_some(mixed, &block(c * n + i, j), n - i);
      }
    }
  }
}

/// A loss of the length of each observation's residuals.
///
/// Its curvature is rho'' along the residual and rho' / u across it. The mean over all directions stands in for both,
/// which is right on average over the observations, so steps converge fast and the error bars of a scalar loss apply.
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

  /// An estimated scale is sqrt(M) times that for single residuals. The estimate takes a median misfit to be 0.6745
  /// standard deviations, but that of M together is (1 - 2 / 9M)^(3/2) of them (Wilson and Hilferty).
  template <class Scalar>
  [[nodiscard]] LossRule<Scalar> rule() const {
    LossRule<Scalar> result(*this);
    result.tuning *= static_cast<Scalar>(std::sqrt(M) * 0.6745 / std::pow(1 - 2.0 / (9 * M), 1.5));
    result.weigh = {this, [](const void* self, Weighing<Scalar> rows, Scalar its_scale, LossMode mode,
                             LossSums<Scalar>& loss_sums) {
                      static_cast<const LossOfLength*>(self)->weigh(rows, its_scale, mode, loss_sums);
                    }};
    return result;
  }

 private:
  /// Weighs a row for each observation, whose misfit is the root mean square, and hands its factors on to all M.
  /// When measuring, it leaves that misfit in all M instead.
  template <class Scalar, class V = NativeLanes<Scalar>>
  RESIDUA_KERNEL void weigh(Weighing<Scalar> rows, Scalar its_scale, LossMode mode, LossSums<Scalar>& loss_sums) const {
    const Index n = rows.count / M;
    const Scalar row_scale = its_scale / std::sqrt(Scalar(M));
    const V inverse_scale = 1 / its_scale;
    Scalar misfits[block_rows], of_residuals[block_rows], of_derivatives[block_rows];
    for (Index i = 0; i < n; i += V::width) {
      V squares = 0;
      RESIDUA_UNROLL
      for (int c = 0; c < M; ++c) {
        const V u = V::load(rows.residuals + c * n + i, n - i) * inverse_scale;
        squares += u * u;
      }
      (sqrt(squares) * row_scale).store(misfits + i);
      V(1).store(of_residuals + i);
      V::load(rows.factors + i, n - i).store(of_derivatives + i);
    }
    LossSums<Scalar> own;
    weigh_loss(*this, Weighing<Scalar>{n, of_residuals, of_derivatives, misfits}, row_scale, mode, own);
    for (Scalar* of_each_row :
         {&own.weight, &own.curvature, &own.curvature_squares, &own.floored_curvature, &own.unit_score_squares}) {
      *of_each_row *= M;
    }
    loss_sums.add(own);
    for (int c = 0; c < M; ++c) {
      Scalar* residuals = rows.residuals + c * n;
      if (mode == LossMode::measure) {
        std::copy_n(misfits, n, residuals);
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
