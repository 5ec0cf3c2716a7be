#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <string>
#include <utility>

#include "residua/linear/chebyshev_source.hpp"
#include "residua/linear/solve_linear.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of polynomial_fit, which can be called like the polynomial itself.
///
/// Its `parameters` multiply the Chebyshev polynomials T_k(t), where t = (x - centre) / half_width runs from -1 to 1
/// over the data. Unlike powers of x, these stay well-conditioned at any degree and any origin.
template <std::floating_point Scalar>
struct PolynomialFit : Fit<Scalar> {
  Scalar centre = 0;      ///< the middle of the range of x
  Scalar half_width = 1;  ///< half the length of that range

  /// The highest power of x.
  [[nodiscard]] Index degree() const { return this->parameters.size() - 1; }

  /// The value at x, by Clenshaw's recurrence.
  template <Arithmetic X>
  Scalar operator()(X x) const {
    const Scalar t = to_unit_interval(static_cast<Scalar>(x));
    Scalar b1 = 0;  // b[k + 1] and b[k + 2] in b[k] = parameters[k] + 2 t b[k + 1] - b[k + 2]
    Scalar b2 = 0;
    for (Index k = degree(); k > 0; --k) b2 = std::exchange(b1, this->parameters[k] + 2 * t * b1 - b2);
    return this->parameters[0] + t * b1 - b2;
  }

  /// The value at each x of a list.
  template <Numbers X>
  Vector<Scalar> operator()(const X& x) const {
    return detail::to_vector<Scalar>(x).unaryExpr([&](Scalar one) { return (*this)(one); });
  }

  /// The standard error of the value at x.
  template <Arithmetic X>
  [[nodiscard]] Scalar error(X x) const {
    const Scalar t = to_unit_interval(static_cast<Scalar>(x));
    Vector<Scalar> terms = Vector<Scalar>::Ones(degree() + 1);
    for (Index k = 1; k <= degree(); ++k) terms[k] = k == 1 ? t : 2 * t * terms[k - 1] - terms[k - 2];
    return this->uncertainty.error(terms);
  }

  /// The standard error of the value at each x of a list.
  template <Numbers X>
  [[nodiscard]] Vector<Scalar> error(const X& x) const {
    return detail::to_vector<Scalar>(x).unaryExpr([&](Scalar one) { return error(one); });
  }

  /// The coefficients c of the same polynomial as c[0] + c[1] (x - origin) + c[2] (x - origin)^2 + ... Evaluating that
  /// form loses digits if the origin is far from the data.
  [[nodiscard]] Vector<Scalar> coefficients(Scalar origin = 0) const {
    const Square<long double> powers = powers_about(origin);
    Vector<long double> sum = Vector<long double>::Zero(degree() + 1);
    for (Index k = 0; k <= degree(); ++k) sum += powers.col(k) * static_cast<long double>(this->parameters[k]);
    return sum.template cast<Scalar>();
  }

  /// The standard errors of coefficients(origin).
  [[nodiscard]] Vector<Scalar> coefficient_errors(Scalar origin = 0) const {
    const Square<long double> powers = powers_about(origin);
    Vector<Scalar> errors(degree() + 1);
    for (Index i = 0; i <= degree(); ++i) {
      errors[i] = this->uncertainty.error(Vector<Scalar>(powers.row(i).transpose().template cast<Scalar>()));
    }
    return errors;
  }

 private:
  [[nodiscard]] Scalar to_unit_interval(Scalar x) const { return (x - centre) / half_width; }

  /// Column k holds the coefficients of T_k in powers of x - origin.
  [[nodiscard]] Square<long double> powers_about(long double origin) const {
    const long double slope = 1 / static_cast<long double>(half_width);
    const long double offset = (origin - static_cast<long double>(centre)) * slope;
    Square<long double> powers = Square<long double>::Zero(degree() + 1, degree() + 1);
    powers(0, 0) = 1;
    for (Index k = 1; k <= degree(); ++k) {
      for (Index i = 0; i <= k; ++i) {
        const long double times_t = offset * powers(i, k - 1) + (i > 0 ? slope * powers(i - 1, k - 1) : 0);
        powers(i, k) = k == 1 ? times_t : 2 * times_t - powers(i, k - 2);
      }
    }
    return powers;
  }
};

/// Prints the report, with the parameters labelled as Chebyshev coefficients, and then those of the powers of x.
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const PolynomialFit<Scalar>& fit) {
  Fit<Scalar> series = fit;
  for (Index k = std::ssize(fit.names); k <= fit.degree(); ++k) {
    series.names.push_back("chebyshev_" + std::to_string(k));
  }
  out << series;
  if (!fit.converged()) return out;
  const Vector<Scalar> values = fit.coefficients(), errors = fit.coefficient_errors();
  std::string text = "in powers of x:\n";
  for (Index k = 0; k <= fit.degree(); ++k) {
    text += "  c" + std::to_string(k) + " = " +
            detail::with_error(values[k], errors[k], std::numeric_limits<Scalar>::digits10) + '\n';
  }
  return out.write(text.data(), std::ssize(text));
}

/// Fits a polynomial of the given degree to the points (x, y), and returns a PolynomialFit. It stores no design matrix.
///
/// It takes the options of curve_fit other than Bounds and Fixed. The degree must be less than the number of points.
template <Numbers X, Numbers Y, class... Options>
[[nodiscard]] auto polynomial_fit(const X& x, const Y& y, Index degree, const Options&... options) {
  static_assert(!detail::has_bounds_or_fixed<Options...>,
                "The parameters of polynomial_fit are not those of powers of x: to bound these, use basis_fit.");
  using Scalar = detail::ScalarFor<X, Y>;
  detail::ChebyshevSource<Scalar> source{detail::Series(x)};
  PolynomialFit<Scalar> fit;
  if (degree < 0 || degree >= source.rows) {
    fit.refuse({"the degree is #, but must be from 0 to one less than the # observations", degree, source.rows},
               std::clamp<Index>(degree, 0, source.rows) + 1);
    return fit;
  }
  const Vector<Scalar> start = Vector<Scalar>::Zero(degree + 1);
  fit = {detail::solve_linear(source, detail::Series(y), start, options...), source.centre, source.half_width};
  return fit;
}

}  // namespace residua::RESIDUA_TARGET
