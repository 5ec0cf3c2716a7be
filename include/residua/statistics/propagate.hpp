#pragma once

// The errors of functions of the parameters, to first order: a function with the gradient g has the variance g'C g.

#include <cmath>
#include <ostream>
#include <type_traits>

#include "residua/model/functor_source.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::RESIDUA_TARGET {

/// Estimates of many quantities, such as a curve at many points, with an entry of each vector for each. If the call was
/// refused, all are NaN.
template <std::floating_point Scalar>
struct Band {
  Vector<Scalar> value;  ///< at the fitted parameters
  Vector<Scalar> error;  ///< the standard errors; infinite where the data do not determine the quantity
  Vector<Scalar> lower;  ///< the lower ends of the intervals, each of which holds for its own quantity alone
  Vector<Scalar> upper;  ///< the upper ends
  Cause refusal;         ///< why nothing could be computed, if so

  /// The number of quantities.
  [[nodiscard]] Index size() const { return value.size(); }
  /// The refusal in a sentence, or an empty string.
  [[nodiscard]] std::string message() const { return refusal.message(); }
  /// The estimate of quantity i.
  Estimate<Scalar> operator[](Index i) const { return {{lower[i], upper[i]}, value[i], error[i], refusal}; }

  /// For the library's own use: sets `count` estimates to NaN, and the refusal, which may be empty.
  void refuse(const Cause& why, Index count) {
    for (auto* column : {&value, &error, &lower, &upper}) column->setConstant(count, detail::not_a_number<Scalar>);
    refusal = why;
  }
};

/// Prints a line for each estimate, or the cause of a refusal.
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const Band<Scalar>& band) {
  if (band.refusal) return out << band.message() << '\n';
  for (Index i = 0; i < band.size(); ++i) out << band[i] << '\n';
  return out;
}

namespace detail {

/// The standard error of a function with this gradient, which it overwrites. Parameters on a bound count as fixed, as
/// they do in the fit, and the error is NaN if the function depends on those alone.
template <class Scalar, int N>
Scalar error_of_function(const Fit<Scalar, N>& fit, Vector<Scalar, N>& gradient) {
  bool depends_on_bound = false;
  for (Index j = 0; j < gradient.size(); ++j) {
    if (fit.fixed(j)) gradient[j] = 0;
    const bool is_on_bound = fit.at_lower_bound(j) || fit.at_upper_bound(j);
    if (gradient[j] == 0 || !is_on_bound || fit.undetermined(j)) continue;
    depends_on_bound = true;
    gradient[j] = 0;
  }
  if (first_not_finite(gradient.data(), gradient.size()) >= 0) return not_a_number<Scalar>;
  const Scalar error = fit.uncertainty.error(gradient);
  return error == 0 && depends_on_bound ? not_a_number<Scalar> : error;
}

/// The estimate of each row of a source, at the fit's parameters. Finite differences stay inside the fit's bounds.
template <class Scalar, int N>
Band<Scalar> estimate_rows(const Fit<Scalar, N>& fit, Source<Scalar>& source, Confidence confidence) {
  const Index size = fit.parameters.size();
  const Scalar* p = fit.parameters.data();
  const Settings<Scalar> plain;
  RowStream<Scalar> stream(source, nullptr, plain, size, fit.box.lower.data(), fit.box.upper.data());
  Cause fault = fit.status == Status::invalid_input ? Cause("the fit was refused") : confidence.fault();
  if (!fault && (source.fills_all_rows || source.rows > 0)) fault = stream.open(p);
  Band<Scalar> band;
  band.refuse(fault, source.rows);  // with or without a fault, this sizes the band
  if (fault) return band;

  stream.differences.central = true;
  stream.begin_repairs();
  Vector<Scalar, N> gradient = fit.parameters;
  const auto take = [&](const auto& block) {
    for (Index i = 0; i < block.rows.rows; ++i) {
      for (Index j = 0; j < size; ++j) gradient[j] = block.rows(i, j);
      band.value[block.first + i] = block.rows(i, size);
      band.error[block.first + i] =
          std::isnan(block.rows(i, size)) ? not_a_number<Scalar> : error_of_function(fit, gradient);
    }
    return true;
  };
  // The pass is repeated while the steps of finite differences turn out to be poor.
  do stream.each_block(p, true, take);
  while (stream.adjust_steps(p));
  const Scalar critical = fit.critical_value(confidence);
  band.lower = band.value - critical * band.error;
  band.upper = band.value + critical * band.error;
  // A function that reads outside p leaves a NaN that holds the index.
  fault = source.fault;
  for (Index i = 0; i < band.size() && !fault; ++i) fault = MissingParameter::cause_in(band.value[i]);
  if (fault) band.refuse(fault, source.rows);
  return band;
}

/// Whether the function gives a list rather than one number.
template <class F, class Scalar, int N>
consteval bool gives_list() {
  using Parameters = CheckedParameters<FunctorParameters<F, Scalar, N>>;
  return ContiguousList<
      std::remove_cvref_t<decltype(*value_or_null(std::declval<F&>()(std::declval<const Parameters&>())))>>;
}

}  // namespace detail

/// The value, standard error and interval of `function(p)` at the fit's parameters: an Estimate, or a Band if the
/// function returns a list. A generic function is differentiated by dual numbers, and any other by differences.
///
/// The error is finite wherever the data determine the function, even if they do not determine its parameters.
template <std::floating_point Scalar, int N, class F>
[[nodiscard]] auto propagate(const Fit<Scalar, N>& fit, F&& function, Confidence confidence = {}) {
  static_assert(ResidualFunctor<F, Scalar, N>, "Write the function as [](const auto& p) { return ...; }.");
  using Function = std::remove_reference_t<F>;
  detail::FunctorSource<Function, Scalar, N, false, false> source(function);
  if constexpr (detail::gives_list<Function, Scalar, N>()) {
    return detail::estimate_rows<Scalar>(fit, source, confidence);
  } else {
    source.rows = 1;
    return detail::estimate_rows<Scalar>(fit, source, confidence)[0];
  }
}

}  // namespace residua::RESIDUA_TARGET
