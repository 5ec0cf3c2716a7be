#pragma once

// What every fit of a stock model does beyond that of any other model: it names the parameters, and gives them their
// conventional signs.

#include <algorithm>
#include <array>
#include <limits>

#include "residua/iteration/monitor.hpp"
#include "residua/models/shape.hpp"
#include "residua/problem/settings.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Rewrites p in the conventional form of the same curve, as far as the box allows. It returns whether p changed.
template <StockModel Model, class Scalar, int N>
bool canonicalise_terms(const Model& model, Vector<Scalar, N>& p, const Box<Scalar, N>& box) {
  bool changed = false;
  model.for_each_term([&]<class Form>(const Form& /*shape*/, Index offset) {
    // A DynamicSum compiles this for every shape, including those with more parameters than a fixed-size p has.
    if constexpr (N == dynamic || Form::size <= N) {
      std::array<double, Form::size> values{}, lower{}, upper{};
      for (std::size_t j = 0; j < values.size(); ++j) {
        values[j] = static_cast<double>((p.data() + offset)[j]);
        lower[j] = static_cast<double>((box.lower.data() + offset)[j]);
        upper[j] = static_cast<double>((box.upper.data() + offset)[j]);
      }
      const auto before = values;
      Form::canonicalise({values.data(), lower.data(), upper.data()});
      for (std::size_t j = 0; j < values.size(); ++j) {
        if (values[j] == before[j]) continue;
        const Index at = offset + static_cast<Index>(j);
        p[at] = std::clamp(static_cast<Scalar>(values[j]), box.lower[at], box.upper[at]);
        changed = true;
      }
    }
  });
  return changed;
}

/// Fits again from the parameters of `first`, within its box. The two fits share the caller's limits, and the callback
/// and the result count the iterations and evaluations of both.
template <class Scalar, int N, class Solve>
Fit<Scalar, N> refit_from(const Fit<Scalar, N>& first, Settings<Scalar> settings, const Solve& solve) {
  const Bounds box(first.box.lower, first.box.upper);
  if (first.box.bounded) settings.bounds = &box;
  Stopping& stopping = settings.stopping;
  if (stopping.max_iterations || stopping.max_evaluations) {
    const Budget whole(stopping, std::numeric_limits<int>::max());
    if (stopping.max_iterations) stopping.max_iterations = std::max(whole.most_iterations - first.iterations, 0);
    stopping.max_evaluations = std::max(whole.most_evaluations - first.evaluations, 1);
  }
  const auto count_both = [&first, callback = settings.callback](const Iteration<Scalar>& state) {
    Iteration<Scalar> counted = state;
    counted.iteration += first.iterations;
    counted.evaluations += first.evaluations;
    return callback(counted);
  };
  if (settings.callback) settings.callback = count_both;
  Fit<Scalar, N> fit = solve(first.parameters, settings);
  fit.iterations += first.iterations;
  fit.evaluations += first.evaluations;
  return fit;
}

/// Returns `solve(start, settings)`. For a stock model it adds the names and the signs.
template <class Model, class Scalar, int N, class Solve>
Fit<Scalar, N> with_conventions(const Model& model, const Vector<Scalar, N>& start, Settings<Scalar> settings,
                                const Solve& solve) {
  if constexpr (StockModel<Model>) {
    const Names names = model.names();
    const Cause bad_start = check_stock_start(model, start.size());
    if (settings.names == nullptr && !bad_start) settings.names = &names;
    // Even a bad start goes to the solve, which refuses it at once, because under MPI all ranks must enter it together.
    Fit<Scalar, N> fit = solve(start, settings);
    if (!FixedStockModel<Model> && bad_start) fit.refuse(bad_start, start.size());
    if (fit.status == Status::invalid_input) return fit;

    const bool signs_changed = canonicalise_terms(model, fit.parameters, fit.box);
    // The new parameters are the same minimum, so a fit from them ends at once. It is run for their covariance.
    if (signs_changed && fit.has_standard_errors()) return refit_from(fit, settings, solve);
    return fit;
  } else {
    return solve(start, settings);
  }
}

}  // namespace residua::detail
