#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Recovers A and b from a functor that is meant to be r(x) = A x - b, and checks at a few points that it is.
template <class Scalar, int N>
class AffineFunctor {
 public:
  using Vec = Vector<Scalar, N>;

  /// Reads the functor at the origin, where its value is -b with no rounding and its Jacobian is A.
  AffineFunctor(Source<Scalar>& functor, const Vec& start) : functor_(functor), size_(start.size()) {
    fault_ = Box<Scalar, N>(size_).set_up(start, nullptr, nullptr);
    if (!fault_) fault_ = functor.open(start.data(), size_);
    if (fault_) return;
    rows_.reshape(functor.rows, size_ + 2);
    Vec point = Vec::Zero(size_);
    const bool by_differences = functor.derivatives == Derivatives::finite_differences;
    functor.fill(point.data(), 0, by_differences ? rows_.middle_columns(size_, 1) : rows_.middle_columns(0, size_ + 1));
    for (Index i = 0; i < rows_.rows; ++i) rows_(i, size_) = -rows_(i, size_);
    for (Index j = 0; by_differences && j < size_; ++j) find_column_by_differences(j, point);
    fault_ = functor.fault;
    for (Index i = 0; i < rows_.rows && !fault_; ++i) {
      for (Index j = 0; j <= size_; ++j) {
        if (std::isfinite(rows_(i, j))) continue;
        const Cause not_finite = Cause::at("residual # is not finite everywhere, so it is not affine", i);
        fault_ = MissingParameter::cause_in(rows_(i, j), not_finite);
      }
    }
    check_at(start);
  }

  /// Returns `solve(source, y, start)` for the recovered A and b. The fit is refused unless the functor agrees with
  /// A x - b at the start, at the solution and at one arbitrary point.
  template <class Outcome, class Solve>
  Outcome solve(const Vec& start, Solve solve) {
    if (!fault_) {
      const auto a = rows_.middle_columns(0, size_).matrix();
      MatrixSource<decltype(a), Scalar> source(a);
      Outcome fit = solve(source, Series(rows_.column(size_), rows_.rows, sizeof(Scalar)), start);
      fit.derivatives = functor_.derivatives;
      if (fit.status != Status::invalid_input) {
        check_at(fit.parameters);
        check_at(arbitrary_point(fit.parameters, start));
      }
      if (!fault_) return fit;
    }
    Outcome refused;
    refused.refuse(fault_, size_);
    return refused;
  }

 private:
  /// Where b is below this share of the change that a step makes, it leaves no trace in the difference.
  static constexpr Scalar negligible_offset = epsilon_to<Scalar>(3, 2);
  /// A residual may differ from A x - b by this share of the size of its terms: 2e-9 in double. That is far above
  /// rounding, to leave room for larger terms that cancel inside the functor.
  static constexpr Scalar affine_tolerance = epsilon_to<Scalar>(9, 16);

  const Scalar* values_at(const Vec& point) {
    functor_.fill(point.data(), 0, rows_.middle_columns(size_ + 1, 1));
    return rows_.last_column();
  }

  /// Finds column j of A by a forward difference from `point`, the origin. That is exact if the step is a power of two
  /// and so long that b is lost beside the change. So ever longer steps are tried, until one is or the values overflow.
  void find_column_by_differences(Index j, Vec& point) {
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
      if (offset < negligible_offset * change) break;
    }
    point[j] = 0;
  }

  /// A point of about the size of the solution and the start, with the opposite signs to the solution. Its irregular
  /// factors make it unlikely that a nonlinear functor agrees with A x - b there by chance.
  [[nodiscard]] Vec arbitrary_point(const Vec& solution, const Vec& start) const {
    Vec point = solution;
    for (Index j = 0; j < size_; ++j) {
      const Scalar size = std::abs(solution[j]) + std::abs(start[j]);
      const Scalar factor = Scalar(0.37) + static_cast<Scalar>(j % 7) / 11;
      point[j] = (size > 0 ? size : 1) * factor * (solution[j] > 0 ? -1 : 1);
    }
    return point;
  }

  /// Sets the fault if the functor differs from A x - b at this point.
  void check_at(const Vec& point) {
    if (fault_) return;
    const Scalar* values = values_at(point);
    fault_ = functor_.fault;
    for (Index i = 0; i < rows_.rows && !fault_; ++i) {
      Scalar expected = -rows_(i, size_);
      Scalar size = std::abs(expected);
      for (Index j = 0; j < size_; ++j) {
        expected += rows_(i, j) * point[j];
        size += std::abs(rows_(i, j) * point[j]);
      }
      if (std::abs(values[i] - expected) <= affine_tolerance * size) continue;
      fault_ = Cause::at("residual # is not affine in the parameters; use LevenbergMarquardt", i);
    }
  }

  Source<Scalar>& functor_;
  Index size_;
  SmallBuffer<Scalar> rows_{0, 0};  ///< [A b], and a column for the functor's values
  Cause fault_;
};

}  // namespace residua::detail
