#pragma once

#include <algorithm>

#include "residua/problem/streamed_problem.hpp"

namespace residua::detail {

/// The Problem of minimising an objective. Its stream has the one row [gradient | value].
template <class Scalar>
class ObjectiveProblem : public StreamedProblem<Scalar> {
 public:
  using StreamedProblem<Scalar>::stream;
  static constexpr bool is_least_squares = false;

  /// Any finite differences are central, since the error of forward ones would swamp the gradient near a minimum.
  explicit ObjectiveProblem(RowStream<Scalar>& its_stream) : StreamedProblem<Scalar>(its_stream) {
    stream.differences.central = true;
  }

  Scalar cost(const Scalar* p, Linearisation /*wanted_next*/) {
    Scalar value = 0;
    read(p, {&value, 1, 1, 1});
    return value;
  }

  /// The loop never takes an objective's value from a pass with derivatives.
  Scalar cost_as_differentiated(const Scalar* p) { return cost(p, Linearisation::none); }

  /// Writes the gradient alone. Entries that are not finite, as that of sqrt(x * x) at 0, are redone by differences.
  template <int N>
  bool linearise(const Scalar* p, Linearisation /*form*/, Quadratic<Scalar, N>& quadratic) {
    const Index size = stream.size;
    const Scratch<Scalar, stack_parameters + 1> row(size + 1);
    read(p, {row.data(), 1, size + 1, 1});
    if (first_not_finite(row.data(), size) >= 0 && stream.begin_repairs()) {
      read(p, {row.data(), 1, size + 1, 1});
    }
    std::copy_n(row.data(), size, quadratic.gradient.data());
    return first_not_finite(row.data(), size + 1) < 0;
  }

  bool hessian(const Scalar* p, Block<Scalar> matrix) {
    const Scalar one = 1;
    matrix.fill(0);
    return stream.source.add_hessian(p, 0, 1, &one, matrix) && is_upper_triangle_finite(matrix);
  }

  [[nodiscard]] Accuracy<Scalar> accuracy() const { return {.residual_noise = stream.differences.noise()}; }
  void forget_tuning() { stream.differences.reset_steps(); }
  [[nodiscard]] Scalar unit() const { return 1; }

 private:
  /// Evaluates the whole row at p, or only the value if `row` has one column.
  void read(const Scalar* p, Block<Scalar> row) {
    const auto add = [](Block<Scalar> from, Block<Scalar> total) { add_entries(from, total); };
    stream.reduce(p, row.columns > 1, {add, add}, row);
  }
};

}  // namespace residua::detail
