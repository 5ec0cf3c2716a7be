#pragma once

// Compares a Jacobian that the user has written with finite differences.

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>

#include "residua/fit/curve_fit.hpp"
#include "residua/model/functor_source.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of `check_jacobian`: how a Jacobian compares with central differences of the values.
struct JacobianCheck {
  Index row = -1;            ///< the row of the entry that most exceeds its tolerance, or -1 if no entry is wrong
  Index column = -1;         ///< the column of that entry, or -1
  long double supplied = 0;  ///< that entry of the Jacobian
  long double expected = 0;  ///< its value by finite differences
  Index wrong_entries = 0;   ///< how many entries differ by more than finite differences can explain
  Cause refusal;             ///< why nothing could be compared, if that is so

  /// Whether the Jacobian was compared, and every entry agrees.
  [[nodiscard]] bool passed() const { return !refusal && wrong_entries == 0; }

  /// Returns a sentence that gives the outcome, and names the worst entry.
  [[nodiscard]] std::string message() const {
    if (refusal) return "nothing was checked: " + refusal.message();
    if (passed()) return "the Jacobian agrees with finite differences";
    std::ostringstream text;
    text << "the Jacobian is wrong in row " << row << ", column " << column << ": it has " << supplied
         << " where finite differences give " << expected << " (wrong entries: " << wrong_entries << ")";
    return text.str();
  }
};

/// Prints the check's message on a line of its own.
inline std::ostream& operator<<(std::ostream& out, const JacobianCheck& check) {
  return out << check.message() << '\n';
}

namespace detail {

/// A tolerance is this many times the estimated error of the differences. That estimate is rough, so with a much
/// smaller factor a correct Jacobian would fail.
inline constexpr int jacobian_safety_factor = 16;

/// Differences are not trusted beyond this relative error, whatever they estimate. It is the square root of the best
/// that central differences can reach, and still far below the error of a wrong formula.
template <class Scalar>
inline constexpr Scalar least_jacobian_tolerance = epsilon_to<Scalar>(1, 3);

/// The tolerance of each entry includes this fraction of that of the largest in its column. The truncation error of a
/// difference does not vanish where the derivative does, so an entry close to zero would otherwise fail.
template <class Scalar>
inline constexpr Scalar jacobian_column_fraction = Scalar(1) / 64;

/// Compares two blocks [J | f] at p, of which `expected` was filled by these differences.
template <class Scalar>
JacobianCheck compare_jacobians(const Block<Scalar>& supplied, const Block<Scalar>& expected,
                                const FiniteDifferences<Scalar>& differences, const Scalar* p) {
  JacobianCheck check;
  const Index size = expected.columns - 1;
  const Scalar relative = std::max(least_jacobian_tolerance<Scalar>, jacobian_safety_factor * differences.error());
  Scalar worst = 0;
  for (Index j = 0; j < size; ++j) {
    Scalar largest = 0;
    for (Index i = 0; i < expected.rows; ++i) largest = std::max(largest, std::abs(expected(i, j)));
    const Scalar step = differences.step(j, p[j]);
    for (Index i = 0; i < expected.rows; ++i) {
      const Scalar noise_in_value = epsilon<Scalar> * std::abs(expected(i, size)) + differences.noise();
      const Scalar rounding = jacobian_safety_factor * noise_in_value / step;
      const Scalar magnitude = std::abs(expected(i, j)) + largest * jacobian_column_fraction<Scalar>;
      const Scalar tolerance = relative * magnitude + rounding;
      const Scalar error = std::isfinite(supplied(i, j)) ? std::abs(supplied(i, j) - expected(i, j)) : infinity<Scalar>;
      if (!(error > tolerance)) continue;
      ++check.wrong_entries;
      if (error / tolerance > worst) {
        worst = error / tolerance;
        check = {i, j, supplied(i, j), expected(i, j), check.wrong_entries, {}};
      }
    }
  }
  return check;
}

/// Evaluates a source's Jacobian at p, both as the source gives it and by central differences, and compares the two.
template <class Scalar, int N>
JacobianCheck check_source(Source<Scalar>& source, const Vector<Scalar, N>& p) {
  JacobianCheck check;
  const Index size = p.size();
  Box<Scalar, N> box(size);
  if (source.derivatives == Derivatives::finite_differences) check.refusal = {"there is no jacobian member to check"};
  if (!check.refusal) check.refusal = box.set_up(p, nullptr, nullptr);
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
  FiniteDifferences<Scalar> differences(size, box.lower.data(), box.upper.data());
  differences.central = true;
  // The differences are repeated until their steps need no more adjusting.
  do differences.fill(values, p.data(), 0, expected, false);
  while (differences.adjust_steps(values, p.data(), source.rows, source.rows));
  if (source.fault) check.refusal = source.fault;
  return check.refusal ? check : compare_jacobians<Scalar>(supplied, expected, differences, p.data());
}

}  // namespace detail

/// Compares the `jacobian(p)` of a ResidualFunctor with central differences of its residuals at p.
template <class F, Numbers Parameters>
  requires(ResidualFunctor<F, detail::ScalarOf<Parameters>, detail::static_size<Parameters>()>)
[[nodiscard]] JacobianCheck check_jacobian(F&& functor, const Parameters& p) {
  using Scalar = detail::ScalarOf<Parameters>;
  detail::FunctorSource<std::remove_reference_t<F>, Scalar, detail::static_size<Parameters>(), false, false> source(
      functor);
  return detail::check_source<Scalar>(source, detail::to_vector<Scalar>(p));
}

/// Compares the `jacobian(x, p)` of a curve's model with central differences at p. Row i of the result is for x[i].
template <class Model, Abscissae X, Numbers Parameters>
[[nodiscard]] JacobianCheck check_jacobian(Model&& model, const X& x, const Parameters& p) {
  using Scalar = detail::ScalarOf<Parameters>;
  auto data = detail::predictors_of(x);
  detail::CurveSource<std::remove_reference_t<Model>, decltype(data), Scalar, detail::static_size<Parameters>(), false>
      source(model, data);
  return detail::check_source<Scalar>(source, detail::to_vector<Scalar>(p));
}

/// Checks a functor at braced parameters such as {1, 0.5}.
template <class F, std::size_t Size>
[[nodiscard]] JacobianCheck check_jacobian(F&& functor, const double (&p)[Size]) {
  return check_jacobian(functor, detail::to_vector<double>(p));
}

/// Checks a curve's model at braced parameters.
template <class Model, Abscissae X, std::size_t Size>
[[nodiscard]] JacobianCheck check_jacobian(Model&& model, const X& x, const double (&p)[Size]) {
  return check_jacobian(model, x, detail::to_vector<double>(p));
}

}  // namespace residua::RESIDUA_TARGET
