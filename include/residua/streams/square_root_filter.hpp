#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// The state of RecursiveLeastSquares: the triangular factor [R z] of the exponentially weighted rows [x' y], updated
/// by one plane rotation for each parameter.
///
/// It is held as diag(1 / deviation) [U u] with U unit upper triangular. So forgetting changes one number in each row,
/// and a rotation need not wait for the square root of the one before.
///
/// "Direction j" is row j of the factor. deviation[j] is the standard deviation that parameter j would have, for unit
/// noise, if those after it were known. It is infinite until some row has excited direction j.
///
/// Three rules keep the covariance from winding up while the input is poor. Forgetting has a limit, an entry that
/// rounding could explain is ignored, and a sign test lifts the limit for a signal that is faint but real.
template <class Real, int N>
class SquareRootFilter {
  using V = NativeLanes<Real>;
  static constexpr int row_size = N == dynamic ? dynamic : static_cast<int>(padded(N + 1));

 public:
  using Vec = Vector<Real, N>;

  /// `forgetting` and `retention` come from Forgetting. `resolution` is the relative rounding of the inputs.
  SquareRootFilter(Index size, Real forgetting, Real retention, Real resolution)
      : growth_(1 / std::sqrt(forgetting)), max_growth_(1 / std::sqrt(retention)), resolution_(resolution) {
    rows_.setIdentity(padded(size + 1), size);
    for (auto* v : {&row, &input_sizes_, &term_sizes_}) v->setZero(padded(size + 1));
    for (Vec* v : {&parameters, &sign_scores_}) v->setZero(size);
    for (Vec* v : {&deviation_, &least_deviation_}) v->setConstant(size, infinity<Real>);
  }

  Vector<Real, row_size> row;  ///< [x' y], for the caller to fill before each update()
  Vec parameters;              ///< the solution of U p = u

  [[nodiscard]] Index size() const { return parameters.size(); }

  /// Entry (i, j) of [R z].
  [[nodiscard]] Real triangle(Index i, Index j) const { return (i == j ? 1 : i < j ? rows_(j, i) : 0) / deviation_[i]; }

  /// Ages the factor and rotates `row` into it. `error` is the prediction error of that row. Afterwards the last entry
  /// of `row` is the part of y that the earlier rows do not explain, and the others are destroyed.
  ///
  /// Returns the variance of that part for unit noise, 1 + x'(R'R)^-1 x. It is infinite if the row is the first to
  /// excite some direction, and NaN if it excites none.
  RESIDUA_KERNEL Real update(Real error) {
    for (Index k = 0; k <= size(); k += V::width) {
      const V magnitude = abs(V::load(&row[k]));
      magnitude.store(&input_sizes_[k]);
      magnitude.store(&term_sizes_[k]);
    }
    const bool error_has_sign = std::abs(error) > resolution_ * input_sizes_[size()];
    raise_rounding_limits();
    Real variance = 1;
    bool is_excited = false;
    for (Index j = 0; j < size(); ++j) {
      const bool is_at_limit = forget(j);
      if (!(std::isnormal(row[j]) && variance < overwhelming_ratio)) continue;
      // row[j] is now what the earlier directions leave of x[j]. It is information only if rounding cannot explain it.
      const Real rounding = (resolution_ + (std::isinf(deviation_[j]) ? new_direction_margin_ : 0)) * term_sizes_[j];
      if (std::abs(row[j]) <= rounding) {
        eliminate(j, 1, 0);
        continue;
      }
      if (is_at_limit && error_has_sign && max_gain_to_vote * input_sizes_[j] > std::abs(row[j])) {
        update_sign_test(j, (row[j] > 0) == (error > 0));
      }
      variance = rotate(j, variance);
      is_excited = true;
    }
    if (is_excited) back_substitute();
    return is_excited ? variance : not_a_number<Real>;
  }

 private:
  /// A row with this many times the information of all before it replaces them. The usual formulas would give the same
  /// to all digits, until they overflow.
  static constexpr Real overwhelming_ratio = 1e100;
  /// The sign test remembers about this many rows. By chance its score has the standard deviation sqrt(1024 / 2).
  static constexpr Real sign_test_memory = 1024;
  /// Seven of those standard deviations, which chance does not reach even in a very long stream.
  static constexpr Real significant_score = 158;
  /// Where elimination has made an entry this many times larger than x[j] was, it comes from the other inputs. It then
  /// says nothing about a signal in x[j], and has no vote in the sign test.
  static constexpr Real max_gain_to_vote = 16;

  /// Raises the limits below which an entry counts as rounding, since rounding builds up from row to row.
  void raise_rounding_limits() {
    // Each update adds a few roundings to the state. The limit stops at 6e-11 in double, to spare real information.
    constexpr Real rounding_per_row = 8 * epsilon<Real>;
    constexpr Real max_resolution = epsilon_to<Real>(2, 3);
    if (resolution_ < max_resolution) resolution_ += rounding_per_row;
    // The rounding of an input such as sin(w t) grows with t, and a direction that it excited would hold nothing but
    // magnified noise. So with forgetting, the margin for a new direction grows by one resolution in every so many
    // rows. It has a cap, or a weak but real input could never excite a new direction late in a stream.
    constexpr Real rows_per_resolution = 1000;
    constexpr auto max_margin = Real(1e-4);
    if (growth_ > 1 && new_direction_margin_ < max_margin) {
      new_direction_margin_ += std::max(resolution_, max_resolution) / rows_per_resolution;
    }
  }

  /// Lets deviation[j] grow, up to `max_growth_` times its least value. Returns whether that limit stopped it.
  bool forget(Index j) {
    const Real grown = deviation_[j] * growth_, limit = least_deviation_[j] * max_growth_;
    deviation_[j] = std::min(grown, limit);
    return grown > limit;
  }

  /// A weak input to a direction at the limit of forgetting is either noise, which must not move it, or a signal that
  /// has become faint, which must. Only a signal has a sign that is correlated with that of the error. Once that shows,
  /// the limit is reset and forgetting resumes.
  void update_sign_test(Index j, bool signs_agree) {
    sign_scores_[j] = sign_scores_[j] * (1 - 1 / sign_test_memory) + (signs_agree ? 1 : -1);
    if (std::abs(sign_scores_[j]) < significant_score) return;
    least_deviation_[j] = deviation_[j];
    sign_scores_[j] = 0;
  }

  /// Rotates the row into direction j. Takes the variance of the error from the earlier directions, and returns it with
  /// the part of this one added.
  Real rotate(Index j, Real variance) {
    const Real entry = row[j];
    const Real ratio = entry * deviation_[j];
    const Real new_variance = variance + ratio * ratio;
    if (ratio * ratio < overwhelming_ratio * variance) {
      const Real inverse = 1 / new_variance;
      eliminate(j, variance * inverse, ratio * inverse * deviation_[j]);
      deviation_[j] *= std::sqrt(variance * inverse);
    } else {
      eliminate(j, 0, 1 / entry);
      deviation_[j] = std::sqrt(variance) / std::abs(entry);
    }
    least_deviation_[j] = std::min(least_deviation_[j], deviation_[j]);
    return new_variance;
  }

  /// Eliminates entry j of `row` with row j of [U u], which itself becomes `kept` times itself plus `taken` times
  /// `row`. The loop starts on a whole register, and what it does to the entries up to j is never read.
  void eliminate(Index j, Real kept, Real taken) {
    const V multiplier = row[j], multiplier_size = std::max(std::abs(row[j]), input_sizes_[j]);
    Real *factor_row = &rows_(0, j), *new_row = row.data(), *sizes = term_sizes_.data();
    for (Index k = (j + 1) / V::width * V::width, last = size(); k <= last; k += V::width) {
      const V old = V::load(factor_row + k), entry = V::load(new_row + k);
      const V updated = multiply_add(old, V(kept), entry * taken);
      (entry - multiplier * old).store(new_row + k);
      multiply_add(multiplier_size, abs(old), V::load(sizes + k)).store(sizes + k);
      // An entry that dies away is flushed to zero. It would otherwise stay subnormal for good, and slow every update.
      select(abs(updated) < std::numeric_limits<Real>::min(), 0, updated).store(factor_row + k);
    }
  }

  /// Solves U p = u.
  void back_substitute() {
    // The parameters that were found last are read one at a time, since a vector load would stall on their stores.
    constexpr Index recent = 4;
    for (Index j = size() - 1; j >= 0; --j) {
      const Index recent_end = std::min(j + 1 + recent, size());
      Real value = rows_(size(), j) - dot(&rows_(recent_end, j), parameters.data() + recent_end, size() - recent_end);
      for (Index k = recent_end - 1; k > j; --k) value -= rows_(k, j) * parameters[k];
      parameters[j] = value;
    }
  }

  ColumnMatrix<Real, row_size, (N > stack_parameters ? dynamic : N)> rows_;  ///< column j holds row j of [U u]

  Vector<Real, row_size> input_sizes_;  ///< the magnitudes of the entries of `row` as it was given
  Vector<Real, row_size> term_sizes_;   ///< the sum of the magnitudes of the terms in each entry of `row`
  Vec deviation_;
  Vec least_deviation_;            ///< the least that each deviation has been since its limit was last reset
  Vec sign_scores_;                ///< for each direction, agreements less disagreements in sign, weighted by age
  Real growth_;                    ///< the factor by which forgetting raises a deviation in each update
  Real max_growth_;                ///< the most that a deviation may exceed its least value, as a factor
  Real resolution_;                ///< an entry below this share of its terms counts as rounding
  Real new_direction_margin_ = 0;  ///< is added to that share for a direction that no row has excited yet
};

}  // namespace residua::detail
