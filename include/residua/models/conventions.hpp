#pragma once

// What any fit of a stock model gains: the names of its parameters, their usual signs, and a floor for counts.

#include <algorithm>
#include <array>

#include "residua/models/shape.hpp"
#include "residua/problem/settings.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Rewrites p as the usual one of the parameters in the box that give the same curve. True if that changed it.
template <StockModel Model, class Scalar, int N>
bool tidy(const Model& model, Vector<Scalar, N>& p, const Box<Scalar, N>& box) {
  bool changed = false;
  each_term(model, [&]<class Form>(const Form&, Index offset) {
    std::array<double, Form::size> values{}, lower{}, upper{};
    for (std::size_t j = 0; j < values.size(); ++j) {
      values[j] = static_cast<double>((p.data() + offset)[j]);
      lower[j] = static_cast<double>((box.lower.data() + offset)[j]);
      upper[j] = static_cast<double>((box.upper.data() + offset)[j]);
    }
    const auto before = values;
    Form::tidy({values.data(), lower.data(), upper.data()});
    for (std::size_t j = 0; j < values.size(); ++j) {
      if (values[j] == before[j]) continue;
      const Index at = offset + static_cast<Index>(j);
      p[at] = std::clamp(static_cast<Scalar>(values[j]), box.lower[at], box.upper[at]);
      changed = true;
    }
  });
  return changed;
}

/// A fit that goes on from the parameters of `first`, in its box and with no callback. It counts the work of both.
template <class Scalar, int N, class Solve>
Fit<Scalar, N> resume(const Fit<Scalar, N>& first, Settings<Scalar> settings, const Solve& solve) {
  const Bounds box(first.box.lower, first.box.upper);
  if (first.box.bounded) settings.bounds = &box;
  settings.callback = {};
  Fit<Scalar, N> fit = solve(first.parameters, settings);
  fit.iterations += first.iterations;
  fit.evaluations += first.evaluations;
  return fit;
}

/// Empty bins pull a constant background down until some mean is zero, and the fit stalls at that edge. It then gets
/// the lower bound 0, if that raises the deviance by no more than one standard error would.
template <StockModel Model, class Scalar, int N, class Solve>
void floor_background(const Model& model, Fit<Scalar, N>& fit, const Settings<Scalar>& settings, const Solve& solve) {
  Fit<Scalar, N> floored = fit;
  each_term(model, [&]<class Form>(const Form&, Index j) {
    if (Form::breadth != Breadth::linear || Form::size != 1 || !(fit.box.lower[j] < 0 && fit.box.upper[j] > 0)) return;
    floored.box.lower[j] = 0;
    floored.box.bounded = true;
    floored.parameters[j] = std::max(fit.parameters[j], Scalar(0));
  });
  if (floored.box.lower == fit.box.lower) return;
  floored = resume(floored, settings, solve);
  if (!floored.converged()) return;
  if (floored.chi_square <= fit.chi_square + 1) fit = floored;
  else fit.cause = {"empty bins pull the background below zero; give it a lower bound of 0"};
}

/// Returns `solve(start, settings)`, with all of the above for a stock model.
template <class Model, class Scalar, int N, class Solve>
Fit<Scalar, N> with_conventions(const Model& model, const Vector<Scalar, N>& start, Settings<Scalar> settings,
                                const Solve& solve) {
  if constexpr (StockModel<Model>) {
    const Names names = model.names();
    if (settings.names == nullptr && start.size() == Model::size) settings.names = &names;
    Fit<Scalar, N> fit = solve(start, settings);
    if (fit.status == Status::stalled && fit.noise == NoiseKind::poisson) floor_background(model, fit, settings, solve);
    if (fit.status == Status::invalid_input || !tidy(model, fit.parameters, fit.box) || !fit.converged()) return fit;
    // The same minimum, written otherwise: a fit from there ends at once, with the covariance in the new terms.
    return resume(fit, settings, solve);
  } else {
    return solve(start, settings);
  }
}

}  // namespace residua::detail
