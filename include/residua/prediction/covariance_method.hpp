#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/householder.hpp"
#include "residua/algebra/ldlt.hpp"
#include "residua/prediction/signal.hpp"
#include "residua/prediction/stability.hpp"
#include "residua/streams/triangle_fit.hpp"

namespace residua::detail {

/// Linear prediction of order p by the covariance method: least squares on the rows [x[t-1] ... x[t-p] | x[t]], for
/// t = p, ..., N - 1.
template <class Scalar>
class CovarianceFit {
 public:
  CovarianceFit(const Signal<Scalar>& signal, Index order) : coefficients(order), errors(order + 1) {
    if (!solve_normal_equations(signal, order)) solve_by_qr(signal, order);
    // `errors` now holds the last column of the triangular factor of the rows. The squared error of order m is the sum
    // of the squares of its entries from m on.
    Scalar squares = 0;
    for (Index m = order; m >= 0; --m) {
      squares += errors[m] * errors[m];
      errors[m] = squares / static_cast<Scalar>(signal.size() - order);
    }
    reflection = step_down(coefficients);
  }

  Vector<Scalar> coefficients;  ///< of least norm, where the signal leaves a choice
  Vector<Scalar> reflection;
  Vector<Scalar> errors;  ///< the mean squared error of each order up to p, over the same rows

  /// Makes the predictor stable, or returns false if the signal calls for an unstable one. Where a lower order predicts
  /// the signal exactly, the further coefficients only fit rounding, so they are dropped if they cause the instability.
  bool make_stable(const Signal<Scalar>& signal) {
    if (stabilise(coefficients, reflection)) return true;
    const Index order = coefficients.size();
    Index exact_order = 0;
    while (exact_order < order && errors[exact_order] > epsilon<Scalar> * errors[0]) ++exact_order;
    if (exact_order == order) return false;
    CovarianceFit lower(signal, exact_order);
    if (!stabilise(lower.coefficients, lower.reflection)) return false;
    coefficients.setZero().head(exact_order) = lower.coefficients;
    reflection.setZero().head(exact_order) = lower.reflection;
    errors[order] = lower.errors[exact_order];
    return true;
  }

 private:
  /// The delay of the sample in column j of a row.
  static Index lag(Index j, Index order) { return j == order ? 0 : j + 1; }

  /// Solves the normal equations, which take only N p operations to form: along a diagonal, each sum of x[t-i] x[t-j]
  /// follows from the one before by adding a product at one end and dropping one at the other. Returns false if they
  /// are too ill-conditioned.
  bool solve_normal_equations(const Signal<Scalar>& signal, Index order) {
    // Past this condition number the normal equations keep fewer than half the digits.
    constexpr Scalar max_condition = 1 / epsilon_to<Scalar>(1, 2);
    Vector<Scalar> head(order), tail(order);
    signal.read(0, order, head.data());
    signal.read(signal.size() - order, order, tail.data());
    Square<Scalar> sums(order + 1, order + 1);  // the lower triangle, indexed by the two delays
    sums.col(0) = signal.lagged_products(order, order);
    for (Index j = 1; j <= order; ++j) {
      for (Index i = j; i <= order; ++i) {
        sums(i, j) = sums(i - 1, j - 1) + (head[order - i] * head[order - j] - tail[order - i] * tail[order - j]);
      }
    }
    const auto entry = [&](Index i, Index j) { return j == order ? sums(lag(i, order), 0) : sums(j + 1, i + 1); };
    Ldlt<Scalar, dynamic> factor(order + 1);
    Square<Scalar> inverse;  // of the triangular factor
    const Scalar energy = sums(0, 0) + dot(head.data(), head.data(), order);
    if (!factor.factor(entry) || !(factor.inverse_root(inverse) * energy <= max_condition)) return false;
    errors[order] = 1 / inverse(order, order);
    for (Index j = 0; j < order; ++j) {
      coefficients[j] = -inverse(j, order) * errors[order];
      errors[j] = dot(&inverse(0, j), &sums(1, 0), j + 1);
    }
    return true;
  }

  /// Solves by QR of the rows, in N p^2 operations. That is needed where the signal is almost exactly predictable.
  RESIDUA_OUTLINE void solve_by_qr(const Signal<Scalar>& signal, Index order) {
    Square<Scalar> triangle = Square<Scalar>::Zero(order + 1, order + 1);
    const Buffer<Scalar, 1> rows(block_rows, order + 1);
    for (Index first = order; first < signal.size(); first += block_rows) {
      const Index count = std::min(block_rows, signal.size() - first);
      for (Index j = 0; j <= order; ++j) signal.read(first - lag(j, order), count, rows.column(j));
      absorb_rows(rows.middle_rows(0, count), block_of(triangle));
    }
    errors = triangle.col(order);
    if (order == 0) return;
    const StreamSummary<Scalar> summary{.observations = signal.size() - order};
    coefficients = solve_triangle<Scalar, dynamic>(block_of(triangle), summary, Settings<Scalar>()).parameters;
  }
};

}  // namespace residua::detail
