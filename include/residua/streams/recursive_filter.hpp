#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/algebra/products.hpp"

namespace residua::detail {

/// The triangular factor [R z] of exponentially weighted rows [x' y], updated by a plane rotation per parameter.
///
/// It is held as diag(1 / spread) [U u] with a unit triangle U, so that forgetting touches one number per row and the
/// rotations need not wait for each other. spread[j] is the deviation of parameter j, for unit noise, were those after
/// it known. It is infinite until a row has reached direction j.
template <class Real, int N>
class SquareRootFilter {
  using V = NativeLanes<Real>;
  static constexpr int row_size = N == dynamic ? dynamic : static_cast<int>(padded(N + 1));

 public:
  using Vec = Vector<Real, N>;

  /// `resolution` is the relative rounding of the inputs.
  SquareRootFilter(Index size, Real forgetting, Real retention, Real resolution)
      : growth_(1 / std::sqrt(forgetting)), most_growth_(1 / std::sqrt(retention)), resolution_(resolution) {
    rows_.setIdentity(padded(size + 1), size);
    for (auto* v : {&row, &given_, &sizes_}) v->setZero(padded(size + 1));
    for (Vec* v : {&parameters, &evidence_}) v->setZero(size);
    for (Vec* v : {&spread_, &least_spread_}) v->setConstant(size, infinity<Real>);
  }

  Vector<Real, row_size> row;  ///< [x' y], for the caller to fill. absorb() destroys it.
  Vec parameters;              ///< the solution of U p = u

  [[nodiscard]] Index size() const { return parameters.size(); }

  /// Entry (i, j) of [R z].
  [[nodiscard]] Real root(Index i, Index j) const { return (i == j ? 1 : i < j ? rows_(j, i) : 0) / spread_[i]; }

  /// Forgets, and takes in `row`, whose prediction error is `error`. Returns the variance of that error for unit noise,
  /// 1 + x'(R'R)^-1 x: infinite if the row opens a new direction, and NaN if it reaches none.
  RESIDUA_KERNEL Real absorb(Real error) {
    for (Index k = 0; k <= size(); k += V::width) {
      const V magnitude = abs(V::load(&row[k]));
      magnitude.store(&given_[k]);
      magnitude.store(&sizes_[k]);
    }
    const bool has_sign = std::abs(error) > resolution_ * given_[size()];
    gather_rounding();
    Real variance = 1;
    bool is_excited = false;
    for (Index j = 0; j < size(); ++j) {
      const bool is_held = forget(j);
      if (!(std::isnormal(row[j]) && variance < overwhelming)) continue;
      // What is left of x[j] after the directions before it is news only if rounding cannot explain it.
      if (std::abs(row[j]) <= (resolution_ + (std::isinf(spread_[j]) ? opening_ : 0)) * sizes_[j]) {
        blend(j, 1, 0);
        continue;
      }
      if (is_held && has_sign && 16 * given_[j] > std::abs(row[j])) weigh_evidence(j, (row[j] > 0) == (error > 0));
      variance = rotate(j, variance);
      is_excited = true;
    }
    if (is_excited) solve();
    return is_excited ? variance : not_a_number<Real>;
  }

 private:
  /// A row that says this many times more than all before it leaves nothing of them.
  static constexpr Real overwhelming = 1e100;
  /// The rows over which evidence is gathered, and the score that chance does not reach: 7 deviations.
  static constexpr Real evidence_memory = 1024;
  static constexpr Real convincing = 158;

  /// Rounding gathers in the state from row to row. In an input such as sin(w t) it grows with time too, and a
  /// direction that it opened would hold nothing but magnified noise, so with forgetting that takes ever more.
  void gather_rounding() {
    constexpr Real most = epsilon_to<Real>(2, 3);
    if (resolution_ < most) resolution_ += 8 * epsilon<Real>;
    if (growth_ > 1 && opening_ < Real(1e-4)) opening_ += std::max(resolution_, most) / 1000;
  }

  /// Lets spread[j] grow, but not past `most_growth_` times the least that it has been. True where that stops it.
  bool forget(Index j) {
    const Real grown = spread_[j] * growth_, ceiling = least_spread_[j] * most_growth_;
    spread_[j] = std::min(grown, ceiling);
    return grown > ceiling;
  }

  /// A weak input to a direction that is being held is either noise, which must not move it, or a signal that has
  /// become faint, which must. A sign test tells them apart: only a signal goes with the errors. News that
  /// comes from the other inputs rather than x[j] has no vote.
  void weigh_evidence(Index j, bool agrees) {
    evidence_[j] = evidence_[j] * (1 - 1 / evidence_memory) + (agrees ? 1 : -1);
    if (std::abs(evidence_[j]) < convincing) return;
    least_spread_[j] = spread_[j];
    evidence_[j] = 0;
  }

  /// Rotates row[j] into direction j. Takes the variance that the directions before it gave, and returns the new one.
  Real rotate(Index j, Real variance) {
    const Real news = row[j], ratio = news * spread_[j], after = variance + ratio * ratio;
    if (ratio * ratio < overwhelming * variance) {
      const Real inverse = 1 / after;
      blend(j, variance * inverse, ratio * inverse * spread_[j]);
      spread_[j] *= std::sqrt(variance * inverse);
    } else {
      blend(j, 0, 1 / news);
      spread_[j] = std::sqrt(variance) / std::abs(news);
    }
    least_spread_[j] = std::min(least_spread_[j], spread_[j]);
    return after;
  }

  /// Eliminates entry j of the row with row j of [U u], which becomes `kept` times itself plus `taken` times the row.
  /// It starts on a whole register; what it does to the entries up to j is never read.
  void blend(Index j, Real kept, Real taken) {
    const V news = row[j], size_of_news = std::max(std::abs(row[j]), given_[j]);
    Real *unit = &rows_(0, j), *rest = row.data(), *sizes = sizes_.data();
    for (Index k = (j + 1) / V::width * V::width, last = size(); k <= last; k += V::width) {
      const V old = V::load(unit + k), entry = V::load(rest + k);
      const V blended = multiply_add(old, V(kept), entry * taken);
      (entry - news * old).store(rest + k);
      multiply_add(size_of_news, abs(old), V::load(sizes + k)).store(sizes + k);
      // An entry that dies away would otherwise stay subnormal for good, and slow every update.
      select(abs(blended) < std::numeric_limits<Real>::min(), 0, blended).store(unit + k);
    }
  }

  void solve() {
    for (Index j = size() - 1; j >= 0; --j) {
      const Index recent_end = std::min(j + 5, size());  // the parameters just found are not ready for a wide load
      Real value = rows_(size(), j) - dot(&rows_(recent_end, j), parameters.data() + recent_end, size() - recent_end);
      for (Index k = recent_end - 1; k > j; --k) value -= rows_(k, j) * parameters[k];
      parameters[j] = value;
    }
  }

  ColumnMatrix<Real, row_size, (N > stack_parameters ? dynamic : N)> rows_;  ///< column j holds row j of [U u]
  Vector<Real, row_size> given_;                                             ///< the magnitudes of the row as it came
  Vector<Real, row_size> sizes_;  ///< the sum of the magnitudes of the terms in each entry of `row`
  Vec spread_;
  Vec least_spread_;
  Vec evidence_;
  Real growth_;
  Real most_growth_;
  Real resolution_;
  Real opening_ = 0;  ///< what it takes beyond the resolution to open a direction
};

}  // namespace residua::detail
