#pragma once

#include <cmath>
#include <utility>

#include "residua/problem/least_squares_problem.hpp"

namespace residua {  // the same in every build

/// A smooth scalar function to minimise, as opposed to residuals to square.
template <class F>
struct Objective {
  F function;
};

/// Marks `function(p)` as an objective. It may have members `gradient(p)` and `hessian(p)`. An lvalue is viewed.
template <class F>
Objective<F> objective(F&& function) {
  return {std::forward<F>(function)};
}
template <class F>
Objective<F&> objective(F& function RESIDUA_LIFETIME_BOUND) {
  return {function};
}

namespace detail {

/// The problem of an objective, which streams as the one row [gradient | value]. It has the members of
/// LeastSquaresProblem.
template <class Number>
class ObjectiveProblem {
 public:
  using Scalar = Number;
  static constexpr bool is_squares = false;

  explicit ObjectiveProblem(RowStream<Scalar>& its_stream) : stream(its_stream) { stream.differences.central = true; }

  RowStream<Scalar>& stream;

  Scalar cost(const Scalar* p, Order /*order*/) { return cost_alone(p); }

  Scalar cost_alone(const Scalar* p) {
    Scalar value = 0;
    read(p, {&value, 1, 1, 1});
    return value;
  }

  template <int N>
  bool expand(const Scalar* p, Order /*order*/, Quadratic<Scalar, N>& quadratic) {
    const Index size = stream.size;
    const Scratch<Scalar, stack_parameters + 1> row(size + 1);
    read(p, {row.data(), 1, size + 1, 1});
    if (first_not_finite(row.data(), size) >= 0 && !std::exchange(stream.mends_gaps, true)) {
      read(p, {row.data(), 1, size + 1, 1});
    }
    std::copy_n(row.data(), size, quadratic.gradient.data());
    return first_not_finite(row.data(), size + 1) < 0;
  }

  bool exact_hessian(const Scalar* p, Block<Scalar> hessian) {
    const Scalar one = 1;
    hessian.fill(0);
    return stream.source.add_hessian(p, 0, 1, &one, hessian);
  }

  [[nodiscard]] Scalar noise() const { return stream.differences.noise(); }
  [[nodiscard]] Scalar unit() const { return 1; }

 private:
  void read(const Scalar* p, Block<Scalar> row) {
    const auto add = [](Block<Scalar> from, Block<Scalar> total) { add_entries(from, total); };
    stream.reduce(p, row.columns > 1, {add, add}, row);
  }
};

}  // namespace detail
}  // namespace residua
