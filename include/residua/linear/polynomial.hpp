#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/linear/linear_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// A fitted polynomial. Its `parameters` multiply the Chebyshev polynomials T_k(t), with t = (x - centre) / half_width
/// from -1 to 1 over the data. Unlike powers of x, these stay far from dependent at any degree and any origin.
template <std::floating_point Scalar>
struct PolynomialFit : Fit<Scalar> {
  Scalar centre = 0;
  Scalar half_width = 1;

  [[nodiscard]] Index degree() const { return this->parameters.size() - 1; }

  /// The value at x, by Clenshaw's recurrence.
  template <Arithmetic X>
  Scalar operator()(X x) const {
    const Scalar t = (static_cast<Scalar>(x) - centre) / half_width;
    Scalar next = 0;
    Scalar after = 0;
    for (Index k = degree(); k > 0; --k) after = std::exchange(next, this->parameters[k] + 2 * t * next - after);
    return this->parameters[0] + t * next - after;
  }

  template <Numbers X>
  Vector<Scalar> operator()(const X& x) const {
    return detail::to_vector<Scalar>(x).unaryExpr([&](Scalar one) { return (*this)(one); });
  }

  /// The standard error of the value at x.
  template <Arithmetic X>
  [[nodiscard]] Scalar error(X x) const {
    const Scalar t = (static_cast<Scalar>(x) - centre) / half_width;
    Vector<Scalar> terms = Vector<Scalar>::Ones(degree() + 1);
    for (Index k = 1; k <= degree(); ++k) terms[k] = k == 1 ? t : 2 * t * terms[k - 1] - terms[k - 2];
    return this->uncertainty.error(terms);
  }

  template <Numbers X>
  [[nodiscard]] Vector<Scalar> error(const X& x) const {
    return detail::to_vector<Scalar>(x).unaryExpr([&](Scalar one) { return error(one); });
  }

  /// The c of c[0] + c[1] (x - origin) + c[2] (x - origin)^2 + ... Their sum cancels if the origin is far from the
  /// data.
  [[nodiscard]] Vector<Scalar> coefficients(Scalar origin = 0) const {
    const Square<long double> powers = powers_about(origin);
    Vector<long double> sum = Vector<long double>::Zero(degree() + 1);
    for (Index k = 0; k <= degree(); ++k) sum += powers.col(k) * static_cast<long double>(this->parameters[k]);
    return sum.template cast<Scalar>();
  }

  /// Their standard errors.
  [[nodiscard]] Vector<Scalar> coefficient_errors(Scalar origin = 0) const {
    const Square<long double> powers = powers_about(origin);
    Vector<Scalar> errors(degree() + 1);
    for (Index i = 0; i <= degree(); ++i) {
      errors[i] = this->uncertainty.error(Vector<Scalar>(powers.row(i).transpose().template cast<Scalar>()));
    }
    return errors;
  }

 private:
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

namespace detail {

/// The rows of a Chebyshev series over the range of x.
template <class Scalar>
class ChebyshevSource final : public Source<Scalar> {
  using V = Wide<Scalar>;

 public:
  explicit ChebyshevSource(Series x) : x_(std::move(x)) {
    this->rows = x_.size();
    this->lanes = V::width;
    V low = infinity<Scalar>;
    V high = -infinity<Scalar>;
    each_block(0, x_.size(), [&](Index, Index count, const Scalar* values) {
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(values + i, count - i);
        const V finite = value + value * 0;  // NaN for infinity, so that neither widens the range
        low = min(low, finite);
        high = max(high, finite);
      }
    });
    Scalar least = low[0];
    Scalar most = high[0];
    for (int k = 1; k < V::width; ++k)
      std::tie(least, most) = std::pair(std::min(least, low[k]), std::max(most, high[k]));
    if (least <= most) centre = least / 2 + most / 2;
    if (least < most) half_width = std::max(most / 2 - least / 2, std::numeric_limits<Scalar>::min());
  }

  Scalar centre = 0;
  Scalar half_width = 1;

  Cause open(const Scalar* /*p*/, Index size) override {
    size_ = size;
    return {};
  }

  void fill(const Scalar* p, Index first, Block<Scalar> block) override {
    if (block.columns == 1) block.stride = 0;  // the terms are overwritten by their sum
    each_block(first, block.rows, [&](Index offset, Index count, const Scalar* values) {
      write_terms(p, values, block.middle_rows(offset, count));
    });
  }

  bool add_hessian(const Scalar*, Index, Index, const Scalar*, Block<Scalar>) override { return true; }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    each_block(first, count, [&](Index offset, Index here, const Scalar* values) {
      for (Index i = 0; i < here; ++i) weights[offset + i] = std::isnan(values[i]) ? 0 : weights[offset + i];
    });
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    return std::isfinite(x_.at<Scalar>(row)) ? Cause() : Cause::at("x[#] is not finite", row);
  }

 private:
  template <class Visit>
  void each_block(Index first, Index count, Visit visit) const {
    Scalar converted[block_rows];
    for (Index offset = 0; offset < count; offset += block_rows) {
      const Index here = std::min(block_rows, count - offset);
      visit(offset, here, x_.read(first + offset, here, converted));
    }
  }

  RESIDUA_KERNEL void write_terms(const Scalar* p, const Scalar* x, Block<Scalar> block) const {
    const V middle = centre;
    const V inverse = 1 / half_width;
    const Index size = size_;
    for (Index i = 0; i < block.rows; i += V::width) {
      const V t = (V::load(x + i, block.rows - i) - middle) * inverse;
      V before = t;  // T_-1 is T_1
      V term = 1 + t * 0;
      V total = 0;
      for (Index k = 0; k < size; ++k) {
        term.store(block.column(k) + i);
        total = multiply_add(term, V(p[k]), total);
        before = std::exchange(term, multiply_add(t + t, term, -before));
      }
      total.store(block.column(size) + i);
    }
  }

  Series x_;
  Index size_ = 0;
};

}  // namespace detail

/// Fits a polynomial to y, with no design matrix. It takes the options of curve_fit that name no parameter.
template <Numbers X, Numbers Y, class... Options>
[[nodiscard]] auto polynomial_fit(const X& x, const Y& y, Index degree, const Options&... options) {
  static_assert(!detail::has_box<Options...>,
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
