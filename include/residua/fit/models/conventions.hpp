#pragma once

// What any fit of a stock model gains: the names of its parameters, and their usual signs.

#include <algorithm>
#include <array>

#include "residua/fit/models/shape.hpp"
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

/// Returns `solve(start, settings)`, which for a stock model is given its names and is tidied.
template <class Model, class Scalar, int N, class Solve>
Fit<Scalar, N> with_conventions(const Model& model, const Vector<Scalar, N>& start, Settings<Scalar> settings,
                                const Solve& solve) {
  if constexpr (StockModel<Model>) {
    const Names names = model.names();
    if (settings.names == nullptr && start.size() == Model::size) settings.names = &names;
    Fit<Scalar, N> fit = solve(start, settings);
    if (fit.status == Status::invalid_input || !tidy(model, fit.parameters, fit.box) || !fit.converged()) return fit;

    // The same minimum, written otherwise: a fit from there ends at once, with the covariance in the new terms.
    settings.callback = {};
    Fit<Scalar, N> tidied = solve(fit.parameters, settings);
    tidied.iterations += fit.iterations;
    tidied.evaluations += fit.evaluations;
    return tidied;
  } else {
    return solve(start, settings);
  }
}

}  // namespace residua::detail
