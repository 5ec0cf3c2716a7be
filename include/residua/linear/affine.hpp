#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/linear/direct/solve.hpp"

namespace residua::detail {

/// The A and b of a functor that is meant to be r(x) = A x - b, and the test that it is.
template <class Scalar, int N>
class Affine {
 public:
  using Vec = Vector<Scalar, N>;

  /// Reads the functor at the origin, where its value is -b with no rounding.
  Affine(Source<Scalar>& functor, const Vec& start) : functor_(functor), size_(start.size()) {
    fault = Box<Scalar, N>(size_).enclose(start, nullptr, nullptr);
    if (!fault) fault = functor.open(start.data(), size_);
    if (fault) return;
    rows_.reshape(functor.rows, size_ + 2);
    Vec point = Vec::Zero(size_);
    const bool by_differences = functor.derivatives == Derivatives::finite_differences;
    functor.fill(point.data(), 0, by_differences ? rows_.middle_columns(size_, 1) : rows_.middle_columns(0, size_ + 1));
    for (Index i = 0; i < rows_.rows; ++i) rows_(i, size_) = -rows_(i, size_);
    for (Index j = 0; by_differences && j < size_; ++j) take_differences(j, point);
    fault = functor.fault;
    for (Index i = 0; i < rows_.rows && !fault; ++i) {
      for (Index j = 0; j <= size_; ++j) {
        if (std::isfinite(rows_(i, j))) continue;
        fault = MissingParameter::cause_in(rows_(i, j),
                                           Cause::at("residual # is not finite everywhere, so it is not affine", i));
      }
    }
    check_at(start);
  }

  Cause fault;

  /// Returns `solve(source, y, start)` if the functor agrees with A x - b at the solution, and at a point of no note.
  template <class Outcome, class Solve>
  Outcome solve(const Vec& start, Solve solve) {
    if (!fault) {
      const auto a = rows_.middle_columns(0, size_).matrix();
      MatrixSource<decltype(a), Scalar> source(a);
      Outcome fit = solve(source, Series(rows_.column(size_), rows_.rows, sizeof(Scalar)), start);
      fit.derivatives = functor_.derivatives;
      if (fit.status != Status::invalid_input) check_around(fit.parameters, start);
      if (!fault) return fit;
    }
    Outcome refused;
    refused.refuse(fault, size_);
    return refused;
  }

 private:
  const Scalar* values_at(const Vec& point) {
    functor_.fill(point.data(), 0, rows_.middle_columns(size_ + 1, 1));
    return rows_.last_column();
  }

  /// A step that is a power of two, and so long that b is lost beside it, gives a column of A exactly. It is shortened
  /// where the values overflow, and lengthened where the column is tiny.
  void take_differences(Index j, Vec& point) {
    constexpr int most = std::numeric_limits<Scalar>::max_exponent;
    std::fill_n(rows_.column(j), rows_.rows, not_a_number<Scalar>);
    for (const int exponent : {0, most / 16, most / 4, most / 2, most - most / 8}) {
      const Scalar step = point[j] = std::ldexp(Scalar(1), exponent);
      const Scalar* values = values_at(point);
      if (first_not_finite(values, rows_.rows) >= 0) break;
      Scalar change = 0;
      Scalar offset = 0;
      for (Index i = 0; i < rows_.rows; ++i) {
        rows_(i, j) = (values[i] + rows_(i, size_)) / step;
        change = std::max(change, std::abs(values[i] + rows_(i, size_)));
        offset = std::max(offset, std::abs(rows_(i, size_)));
      }
      if (offset < epsilon_to<Scalar>(3, 2) * change) break;
    }
    point[j] = 0;
  }

  void check_around(Vec point, const Vec& start) {
    check_at(point);
    for (Index j = 0; j < size_; ++j) {
      const Scalar size = std::abs(point[j]) + std::abs(start[j]);
      point[j] = (size > 0 ? size : 1) * (Scalar(0.37) + static_cast<Scalar>(j % 7) / 11) * (point[j] > 0 ? -1 : 1);
    }
    check_at(point);
  }

  /// The margin leaves room for terms that cancel inside the functor.
  void check_at(const Vec& point) {
    if (fault) return;
    const Scalar* values = values_at(point);
    fault = functor_.fault;
    for (Index i = 0; i < rows_.rows && !fault; ++i) {
      Scalar expected = -rows_(i, size_);
      Scalar size = std::abs(expected);
      for (Index j = 0; j < size_; ++j) {
        expected += rows_(i, j) * point[j];
        size += std::abs(rows_(i, j) * point[j]);
      }
      if (std::abs(values[i] - expected) <= epsilon_to<Scalar>(9, 16) * size) continue;
      fault = Cause::at("residual # is not affine in the parameters; use LevenbergMarquardt", i);
    }
  }

  Source<Scalar>& functor_;
  Index size_;
  SmallBuffer<Scalar> rows_{0, 0};  ///< [A b], and a column for values
};

}  // namespace residua::detail
