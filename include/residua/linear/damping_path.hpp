#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/linear/direct/jacobi.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/linear/penalty.hpp"

namespace residua::RESIDUA_TARGET {

/// The minima of |A x - b|^2 + mu |L x|^2 for every mu >= 0, from one factorisation. A refused path gives NaN.
///
/// It holds directions that both terms keep apart. Along direction k the data have the strength c[k] and the penalty
/// s[k], so the fit takes the share c^2 / (c^2 + mu s^2) of what the data ask for there.
template <std::floating_point Scalar>
class DampingPath : public Summary {
 public:
  /// A refused path.
  DampingPath(const Cause& why, Index size) : directions_(size, 0) { cause = why; }

  template <int N>
  DampingPath(const detail::Reduced<Scalar, N>& reduced, const detail::Penalty<Scalar>& penalty)
      : unit_(reduced.unit), observations_(static_cast<Scalar>(reduced.stream.observations.data_summary.count)) {
    status = Status::converged;
    if (penalty.is_scaling() && reduced.rows.rows < reduced.size()) separate_rows(reduced, penalty);
    else separate_columns(reduced, penalty);
  }

  [[nodiscard]] Vector<Scalar> parameters(Scalar mu) const {
    Vector<Scalar> x = Vector<Scalar>::Constant(directions_.rows(), zero_or_nan(mu));
    for (Index k = 0; k < data_.size(); ++k) {
      if (data_[k] != 0)
        detail::add_multiple(share(k, mu) * asked_[k] / data_[k], &directions_(0, k), x.data(), x.size());
    }
    return x;
  }

  /// |A x - b|^2, weighted.
  [[nodiscard]] Scalar chi_square(Scalar mu) const { return misfit(mu) * unit_ * unit_; }

  /// |L x|, which with the root of chi-square makes the L-curve.
  [[nodiscard]] Scalar penalty_norm(Scalar mu) const {
    const auto part = [&](Index k) { return data_[k] == 0 ? 0 : share(k, mu) * asked_[k] * (penalty_[k] / data_[k]); };
    return zero_or_nan(mu) + detail::norm_of(data_.size(), part) * unit_;
  }

  /// The trace of the matrix that takes b to A x.
  [[nodiscard]] Scalar effective_parameters(Scalar mu) const {
    Scalar sum = zero_or_nan(mu);
    for (Index k = 0; k < data_.size(); ++k) sum += share(k, mu);
    return sum;
  }

  /// The score of generalised cross-validation, m chi_square / (m - effective_parameters)^2 for m observations. It
  /// estimates the mean squared error of predicting an observation from the others.
  [[nodiscard]] Scalar cross_validation(Scalar mu) const { return score(mu) * unit_ * unit_; }

  /// The mu of the lowest score: the best of a grid over all the range in which mu matters, then of finer grids.
  [[nodiscard]] Scalar cross_validated_mu() const {
    Scalar low = detail::infinity<Scalar>;
    Scalar high = -low;
    for (Index k = 0; k < data_.size(); ++k) {
      if (data_[k] == 0 || penalty_[k] == 0) continue;
      const Scalar turn = 2 * std::log(data_[k] / penalty_[k]);
      low = std::min(low, turn - margin);
      high = std::max(high, turn + margin);
    }
    if (!(low < high)) return zero_or_nan(0);
    Scalar best = low;
    for (Scalar step = Scalar(0.25); step > Scalar(1e-5); step /= 4) {
      Scalar least = detail::infinity<Scalar>;
      for (Index k = 0; k <= static_cast<Index>((high - low) / step); ++k) {
        const Scalar exponent = low + static_cast<Scalar>(k) * step;
        const Scalar value = score(std::exp(exponent));
        if (!(value < least)) continue;
        least = value;
        best = exponent;
      }
      low = std::max(low, best - step);
      high = std::min(high, best + step);
    }
    return std::exp(best);
  }

 private:
  /// This far in log mu from where a direction's share is a half, it is within 1e-6 of its limit.
  static constexpr Scalar margin = 14;

  [[nodiscard]] Scalar zero_or_nan(Scalar mu) const {
    return converged() && mu >= 0 ? 0 : detail::not_a_number<Scalar>;
  }

  /// mu s^2 / c^2.
  [[nodiscard]] Scalar odds(Index k, Scalar mu) const {
    if (data_[k] == 0) return detail::infinity<Scalar>;
    const Scalar ratio = penalty_[k] / data_[k];
    return ratio == 0 ? 0 : mu * ratio * ratio;
  }
  [[nodiscard]] Scalar share(Index k, Scalar mu) const { return 1 / (1 + odds(k, mu)); }
  [[nodiscard]] Scalar rest(Index k, Scalar mu) const { return 1 / (1 + 1 / odds(k, mu)); }

  [[nodiscard]] Scalar misfit(Scalar mu) const {
    Scalar sum = zero_or_nan(mu) + remaining_residual_norm_;
    for (Index k = 0; k < data_.size(); ++k) sum += (rest(k, mu) * asked_[k]) * (rest(k, mu) * asked_[k]);
    return sum;
  }

  [[nodiscard]] Scalar score(Scalar mu) const {
    Scalar freedom = observations_ - static_cast<Scalar>((data_.array() != 0).count());
    for (Index k = 0; k < data_.size(); ++k) freedom += data_[k] == 0 ? 0 : rest(k, mu);
    return observations_ * misfit(mu) / freedom / freedom;
  }

  void resize(Index size, Index count) {
    directions_.setZero(size, count);
    for (Vector<Scalar>* v : {&data_, &penalty_, &asked_}) v->setZero(count);
  }

  /// For a wide A and a diagonal L: the singular vectors of (A / L)', which has few columns.
  template <int N>
  void separate_rows(const detail::Reduced<Scalar, N>& reduced, const detail::Penalty<Scalar>& penalty) {
    const Index size = reduced.size();
    const Index count = reduced.rows.rows;
    const Scalar length = detail::norm_of(size, [&](Index j) { return reduced.scale[j] / penalty(j, j); });
    const Scalar inverse = length > 0 ? 1 / length : 1;
    const detail::SmallBuffer<Scalar> stack(size + 1, count);  // the last row turns into U'b
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < size; ++j) stack(j, i) = reduced.unscaled(i, j) / penalty(j, j) * inverse;
      stack(size, i) = -reduced.rows(i, size);
    }
    detail::orthogonalise<Scalar>(stack, size);
    resize(size, count);
    for (Index k = 0; k < count; ++k) {
      const Scalar value = std::sqrt(detail::dot(stack.column(k), stack.column(k), size));
      asked_[k] = stack(size, k);
      if (value <= reduced.tolerance()) continue;
      data_[k] = value;
      penalty_[k] = inverse / unit_;
      for (Index j = 0; j < size; ++j) directions_(j, k) = stack(j, k) / value * inverse / penalty(j, j);
    }
  }

  /// For any L: the generalised singular vectors, from orthonormal columns that span [A; t L]. The factor t makes the
  /// two parts about equally strong.
  template <int N>
  void separate_columns(const detail::Reduced<Scalar, N>& reduced, const detail::Penalty<Scalar>& penalty) {
    const Index size = reduced.size();
    const Index top = reduced.rows.rows;
    const Index bottom = penalty.rows(size);
    const Scalar balance = balance_of(reduced, penalty);
    const detail::SmallBuffer<Scalar> stack(top + bottom + size, size);  // [A; t L; I]
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i < top; ++i) stack(i, j) = reduced.unscaled(i, j);
      for (Index i = 0; i < bottom; ++i) stack(top + i, j) = balance * penalty(i, j);
      for (Index i = 0; i < size; ++i) stack(top + bottom + i, j) = Scalar(i == j);
    }
    if (!orthonormalise(stack, top + bottom, reduced.tolerance())) {
      *this = DampingPath({"A and the damping have a null direction in common, so no mu gives one minimum"}, size);
      return;
    }
    detail::orthogonalise<Scalar>(stack, top, bottom);
    resize(size, size);
    Vector<Scalar> residuals = Vector<Scalar>::Map(reduced.rows.last_column(), top);
    for (Index k = 0; k < size; ++k) {
      const Scalar* column = stack.column(k);
      const Scalar data = std::sqrt(detail::dot(column, column, top));
      const Scalar strength = std::sqrt(detail::dot(column + top, column + top, bottom));
      std::copy_n(column + top + bottom, size, &directions_(0, k));
      // Rounding in the columns of A, or in those of L, could explain a part that is as short as this.
      const auto rounding = [&](auto length) {
        return reduced.tolerance() * detail::norm_of(size, [&](Index j) { return length(j) * directions_(j, k); });
      };
      if (data <= rounding([&](Index j) { return reduced.scale[j]; })) continue;
      data_[k] = data;
      penalty_[k] = strength <= reduced.tolerance() ? 0 : strength / balance / unit_;
      asked_[k] = -detail::dot(column, residuals.data(), top) / data;
      detail::add_multiple(asked_[k] / data, column, residuals.data(), top);
    }
    remaining_residual_norm_ = detail::dot(residuals.data(), residuals.data(), top);
  }

  /// The geometric mean of the ratios of the columns' lengths.
  template <int N>
  static Scalar balance_of(const detail::Reduced<Scalar, N>& reduced, const detail::Penalty<Scalar>& penalty) {
    Scalar sum = 0;
    Scalar count = 0;
    for (Index j = 0; j < reduced.size(); ++j) {
      const Scalar length = detail::norm_of(penalty.rows(reduced.size()), [&](Index i) { return penalty(i, j); });
      if (length == 0 || reduced.scale[j] == 0) continue;
      sum += std::log(reduced.scale[j] / length);
      ++count;
    }
    return count > 0 ? std::exp(sum / count) : 1;
  }

  /// Gram-Schmidt, twice over, judged by the first `count` rows. False if the columns are dependent there.
  static bool orthonormalise(detail::Block<Scalar> block, Index count, Scalar tolerance) {
    for (Index j = 0; j < block.columns; ++j) {
      Scalar* column = block.column(j);
      for (int round = 0; round < 3; ++round) {
        for (Index k = 0; round > 0 && k < j; ++k) {
          detail::add_multiple(-detail::dot(block.column(k), column, count), block.column(k), column, block.rows);
        }
        const Scalar length = detail::norm_of(count, [&](Index i) { return column[i]; });
        if (!(length > (round > 0 ? tolerance : 0))) return false;
        for (Index i = 0; i < block.rows; ++i) column[i] /= length;
      }
    }
    return true;
  }

  Square<Scalar> directions_;
  Vector<Scalar> data_;                 ///< c; zero where the data say nothing
  Vector<Scalar> penalty_;              ///< s
  Vector<Scalar> asked_;                ///< the part of b that each direction can explain
  Scalar remaining_residual_norm_ = 0;  ///< the chi-square that no mu removes
  Scalar unit_ = 1;                     ///< of b and of the residuals
  Scalar observations_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
