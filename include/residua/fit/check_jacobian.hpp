#pragma once

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>

#include "residua/fit/curve_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// How a Jacobian compares with central differences of the values.
struct JacobianCheck {
  Index row = -1;  ///< the entry that is furthest off, or -1 if none is wrong
  Index column = -1;
  long double supplied = 0;
  long double expected = 0;
  Index wrong_entries = 0;
  Cause refusal;  ///< set where nothing could be compared

  [[nodiscard]] bool passed() const { return !refusal && wrong_entries == 0; }

  [[nodiscard]] std::string message() const {
    if (refusal) return "nothing was checked: " + refusal.message();
    if (passed()) return "the Jacobian agrees with finite differences";
    std::ostringstream text;
    text << "the Jacobian is wrong in row " << row << ", column " << column << ": it has " << supplied
         << " where finite differences give " << expected << " (wrong entries: " << wrong_entries << ")";
    return text.str();
  }
};

inline std::ostream& operator<<(std::ostream& out, const JacobianCheck& check) {
  return out << check.message() << '\n';
}

namespace detail {

template <class Scalar, int N>
JacobianCheck check_source(Source<Scalar>& source, const Vector<Scalar, N>& p) {
  JacobianCheck check;
  const Index size = p.size();
  Box<Scalar, N> box(size);
  if (source.derivatives == Derivatives::finite_differences) check.refusal = {"there is no jacobian member to check"};
  if (!check.refusal) check.refusal = box.enclose(p, nullptr, nullptr);
  if (!check.refusal) check.refusal = source.open(p.data(), size);
  if (!check.refusal && source.rows == 0) check.refusal = {"there are no residuals"};
  if (check.refusal) return check;

  const Buffer<Scalar, 1> supplied(source.rows, size + 1);
  const Buffer<Scalar, 1> expected(source.rows, size + 1);
  const auto values = [&](const Scalar* at, Index, Index count, Scalar* to) { source.fill(at, 0, {to, count, 1, 0}); };
  source.fill(p.data(), 0, supplied);
  values(p.data(), 0, source.rows, expected.last_column());
  if (const Index row = first_not_finite(expected.last_column(), source.rows); row >= 0) {
    check.refusal = MissingParameter::cause_in(expected.last_column()[row], Cause::at("residual # is not finite", row));
  }
  Differences<Scalar> differences(size, box.lower.data(), box.upper.data());
  differences.central = true;
  do differences.fill(values, p.data(), 0, expected, false);
  while (differences.retune(values, p.data(), source.rows, source.rows));
  if (source.fault) check.refusal = source.fault;
  if (check.refusal) return check;

  const Scalar relative = std::max(epsilon_to<Scalar>(1, 3), 16 * differences.error());
  Scalar worst = 0;
  for (Index j = 0; j < size; ++j) {
    Scalar largest = 0;
    for (Index i = 0; i < source.rows; ++i) largest = std::max(largest, std::abs(expected(i, j)));
    const Scalar step = differences.step(j, p[j]);
    for (Index i = 0; i < source.rows; ++i) {
      // What differences can resolve: a share of the entry, less of its column, and the rounding of the value.
      const Scalar rounding = 16 * (epsilon<Scalar> * std::abs(expected(i, size)) + differences.noise()) / step;
      const Scalar allowed = relative * (std::abs(expected(i, j)) + largest / 64) + rounding;
      const Scalar miss = std::isfinite(supplied(i, j)) ? std::abs(supplied(i, j) - expected(i, j)) : infinity<Scalar>;
      if (!(miss > allowed)) continue;
      ++check.wrong_entries;
      if (miss / allowed > worst) {
        worst = miss / allowed;
        check = {i, j, supplied(i, j), expected(i, j), check.wrong_entries, {}};
      }
    }
  }
  return check;
}

}  // namespace detail

/// Checks a residual functor's `jacobian` at p.
template <class F, Numbers Parameters>
requires(ResidualFunctor<F, detail::ScalarOf<Parameters>, detail::static_size<Parameters>()>)
    [[nodiscard]] JacobianCheck check_jacobian(F&& functor, const Parameters& p) {
  using Scalar = detail::ScalarOf<Parameters>;
  detail::FunctorSource<std::remove_reference_t<F>, Scalar, detail::static_size<Parameters>(), false, false> source(
      functor);
  return detail::check_source<Scalar>(source, detail::to_vector<Scalar>(p));
}

/// Checks a curve model's `jacobian` at each x.
template <class Model, Abscissae X, Numbers Parameters>
[[nodiscard]] JacobianCheck check_jacobian(Model&& model, const X& x, const Parameters& p) {
  using Scalar = detail::ScalarOf<Parameters>;
  auto data = detail::predictors_of(x);
  detail::CurveSource<std::remove_reference_t<Model>, decltype(data), Scalar, detail::static_size<Parameters>(), false>
      source(model, data);
  return detail::check_source<Scalar>(source, detail::to_vector<Scalar>(p));
}

/// Both with braced parameters.
template <class F, std::size_t Size>
[[nodiscard]] JacobianCheck check_jacobian(F&& functor, const double (&p)[Size]) {
  return check_jacobian(functor, detail::to_vector<double>(p));
}

template <class Model, Abscissae X, std::size_t Size>
[[nodiscard]] JacobianCheck check_jacobian(Model&& model, const X& x, const double (&p)[Size]) {
  return check_jacobian(model, x, detail::to_vector<double>(p));
}

}  // namespace residua::RESIDUA_TARGET
