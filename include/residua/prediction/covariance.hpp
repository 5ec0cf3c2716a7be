#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/ldlt.hpp"
#include "residua/algebra/qr.hpp"
#include "residua/prediction/signal.hpp"
#include "residua/prediction/stability.hpp"
#include "residua/streams/accumulator_fit.hpp"

namespace residua::detail {

/// The covariance method: least squares on the rows [x[t-1] ... x[t-p] | x[t]] for t = p, ..., N - 1.
template <class Scalar>
class ForwardFit {
 public:
  ForwardFit(const Signal<Scalar>& signal, Index order) : coefficients(order), errors(order + 1) {
    if (!solve_products(signal, order)) solve_rows(signal, order);
    // `errors` holds the last column of the rows' triangular factor. The order m leaves its entries from m on.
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

  /// False if the signal calls for an unstable predictor. Orders beyond one that is exact only fit rounding, so they
  /// are given up where they bring instability.
  bool make_stable(const Signal<Scalar>& signal) {
    if (stabilise(coefficients, reflection)) return true;
    const Index order = coefficients.size();
    Index enough = 0;
    while (enough < order && errors[enough] > epsilon<Scalar> * errors[0]) ++enough;
    if (enough == order) return false;
    ForwardFit lower(signal, enough);
    if (!stabilise(lower.coefficients, lower.reflection)) return false;
    coefficients.setZero().head(enough) = lower.coefficients;
    reflection.setZero().head(enough) = lower.reflection;
    errors[order] = lower.errors[enough];
    return true;
  }

 private:
  /// The delay of column j.
  static Index lag(Index j, Index order) { return j == order ? 0 : j + 1; }

  /// From the normal equations, in N p operations: each diagonal of the sums of x[t-i] x[t-j] follows from its first
  /// entry by adding a product at one end and dropping one at the other. False where that leaves under half the digits.
  bool solve_products(const Signal<Scalar>& signal, Index order) {
    Vector<Scalar> head(order), tail(order);
    signal.read(0, order, head.data());
    signal.read(signal.size() - order, order, tail.data());
    Square<Scalar> sums(order + 1, order + 1);  // the lower triangle, by delay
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
    if (!factor.factor(entry) || !(factor.inverse_root(inverse) * energy <= 1 / epsilon_to<Scalar>(1, 2))) return false;
    errors[order] = 1 / inverse(order, order);
    for (Index j = 0; j < order; ++j) {
      coefficients[j] = -inverse(j, order) * errors[order];
      errors[j] = dot(&inverse(0, j), &sums(1, 0), j + 1);
    }
    return true;
  }

  /// By QR of the rows, for a signal that is all but predictable.
  RESIDUA_OUTLINE void solve_rows(const Signal<Scalar>& signal, Index order) {
    Square<Scalar> root = Square<Scalar>::Zero(order + 1, order + 1);
    const Buffer<Scalar, 1> rows(block_rows, order + 1);
    for (Index first = order; first < signal.size(); first += block_rows) {
      const Index count = std::min(block_rows, signal.size() - first);
      for (Index j = 0; j <= order; ++j) signal.read(first - lag(j, order), count, rows.column(j));
      absorb_rows(rows.middle_rows(0, count), block_of(root));
    }
    errors = root.col(order);
    if (order == 0) return;
    const Bygones<Scalar> bygones{.observations = signal.size() - order};
    coefficients = solve_triangle<Scalar, dynamic>(block_of(root), bygones, Settings<Scalar>()).parameters;
  }
};

}  // namespace residua::detail
