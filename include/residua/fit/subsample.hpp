#pragma once

// Most iterations of a fit only find the neighbourhood of the minimum, which a few hundred of the observations do as
// well as a million. So a long fit is rehearsed on a thinned view of its data, and takes two or three passes over all.

#include <algorithm>

#include "residua/model/predictors.hpp"
#include "residua/problem/settings.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// The spacing of the rows that a rehearsal takes, or 1 where none would pay. It is prime, so that it does not fall in
/// step with the width of an image or the period of a signal.
inline Index rehearsal_stride(Index rows, Index parameters) {
  const Index fewest = std::max<Index>(256, 20 * parameters);
  if (rows < 5 * fewest) return 1;
  Index stride = rows / std::clamp<Index>(rows / 13, fewest, std::max<Index>({fewest, 6000, rows / 50}));
  const auto is_prime = [](Index number) {
    for (Index divisor = 2; divisor * divisor <= number; ++divisor) {
      if (number % divisor == 0) return false;
    }
    return true;
  };
  while (!is_prime(stride)) ++stride;
  return stride;
}

/// Returns `solve(x, y, start, settings)`, by way of a rehearsal where that is safe. The rehearsal only ever supplies a
/// start. Unless the full data then confirm at once that it is beside a minimum, and that this is no higher than the
/// caller's own start, that start is used. Each observation gives `rows_each` rows.
template <class Solve, int Dimension, class Scalar, int N>
Fit<Scalar, N> solve_rehearsed(Solve solve, const Predictors<Dimension>& x, const Series& y,
                               const Vector<Scalar, N>& start, const Settings<Scalar>& settings, Index rows_each = 1) {
  const Series* noise = settings.noise.values;
  const bool sizes_agree = x.size() == y.size() && (noise == nullptr || noise->size() == y.size());
  const bool shows_steps = settings.callback || settings.stopping.max_iterations || settings.stopping.max_evaluations;
  const bool needs_all_rows = settings.noise.kind == NoiseKind::correlated || (settings.loss && !settings.loss.scale);
  const Index rows = rows_each * y.size();
  const Index stride = sizes_agree && !shows_steps && !needs_all_rows ? rehearsal_stride(rows, start.size()) : 1;
  if (stride == 1) return solve(x, y, start, settings);

  Predictors<Dimension> few_x = x;
  for (Series& column : few_x.columns) column = column.every(stride);
  const Series few_noise = noise != nullptr ? noise->every(stride) : Series();
  CallersStart<Scalar> callers_start{start.data()};
  Settings<Scalar> rehearsed = settings;
  rehearsed.callers_start = &callers_start;
  Settings<Scalar> brief = rehearsed;
  if (noise != nullptr) brief.noise.values = &few_noise;
  brief.stopping = {.max_iterations = 100, .tolerance = 4e-3};
  brief.stage = Stage::rehearsal;
  const Fit<Scalar, N> rehearsal = solve(few_x, y.every(stride), start, brief);

  if (rehearsal.converged()) {
    rehearsed.stage = Stage::rehearsed;
    Fit<Scalar, N> fit = solve(x, y, rehearsal.parameters, rehearsed);
    if (fit.converged()) return fit;
  }
  return solve(x, y, start, settings);
}

}  // namespace residua::detail
