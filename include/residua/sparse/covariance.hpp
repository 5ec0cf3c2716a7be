#pragma once

#include <algorithm>
#include <cmath>

#include "residua/sparse/equations.hpp"
#include "residua/sparse/system.hpp"

namespace residua {  // the same in every build

/// The joint covariance of some blocks, in their tangent spaces and in the order in which they were named.
///
/// A held block has zeros. An unknown that the residuals do not determine has an infinite variance, and NaN beside it.
template <std::floating_point Scalar>
struct BlockCovariance : Summary {
  Square<Scalar> matrix;  ///< NaN if the call was refused

  [[nodiscard]] Vector<Scalar> standard_errors() const { return matrix.diagonal().cwiseSqrt(); }
};

namespace detail {

/// Column j of (H + E)^-1 for a slight diagonal E, less the first-order effect of E.
///
/// The variance of an unknown that H determines hardly depends on E. That of any other grows as 1 / E, so the share
/// c'E c / c[j] by which the column c depends on E tells the two apart, with no pivot to hold against a threshold.
/// False for such an unknown.
template <class Scalar>
bool inverse_column(DampedSystem<Scalar>& system, const Vector<Scalar>& damping, Index j, Vector<Scalar>& column) {
  constexpr Scalar accuracy = epsilon_to<Scalar>(2, 3);
  column = Vector<Scalar>::Unit(damping.size(), j);
  if (!system.solve(column, accuracy)) return false;
  Vector<Scalar> correction = damping.cwiseProduct(column);
  if (!(correction.dot(column) <= column[j] / 128) || !system.solve(correction, accuracy)) return false;
  column += correction;
  return true;
}

/// The variance of a weighted residual: 1 where any group states its noise, and otherwise what the fit's scatter says.
template <class Scalar>
Scalar noise_variance(const BlockEquations<Scalar>& equations, Scalar cost) {
  Index freedom = -(equations.diagonal.array() > 0).count();
  for (const Group<Scalar>& group : equations.graph.groups) {
    if (group.weights.is_absolute) return 1;
    freedom += (group.count - group.weights.dropped) * group.length;
  }
  return freedom > 0 ? 2 * cost / static_cast<Scalar>(freedom) : not_a_number<Scalar>;
}

/// Fills `result`, which has the right size already, or says why it cannot.
template <class Scalar>
Cause measure_blocks(const Graph<Scalar>& graph, const Vector<Scalar>& x, const List<Choice>& chosen,
                     FactorMemory memory, Square<Scalar>& result) {
  constexpr Index held = -1, untouched = -2;
  BlockEquations<Scalar> equations(graph, 1);
  const Scalar cost = equations.linearise(x);
  if (!std::isfinite(cost)) return {"the residuals or their derivatives are not finite at this fit's parameters"};
  DampedSystem<Scalar> system(equations.matrix, equations.layout.eliminated, memory, 1);
  Scalar share = least_damping<Scalar>;
  if (!system.factor_barely_damped(equations.scale(), share)) return {"J'J cannot be factored"};
  const Vector<Scalar> damping = share * equations.scale();

  List<Index> unknowns;
  for (const Choice& choice : chosen) {
    for (const Index block : choice.indices) {
      const int node = equations.layout.node(choice.shape.array, block);
      const Index absent = graph.arrays[choice.shape.array].is_held[block] != 0 ? held : untouched;
      for (int k = 0; k < choice.shape.dimension; ++k)
        unknowns.push_back(node < 0 ? absent : equations.matrix.firsts[node] + k);
    }
  }
  const Scalar variance = noise_variance(equations, cost);
  List<Index> undetermined;
  Vector<Scalar> column;
  result.setZero();
  for (Index j = 0; j < unknowns.count(); ++j) {
    if (unknowns[j] == held) continue;
    const bool is_determined = unknowns[j] >= 0 && inverse_column(system, damping, unknowns[j], column);
    if (!is_determined) undetermined.push_back(j);
    for (Index i = 0; i <= j && is_determined; ++i)
      result(i, j) = result(j, i) = unknowns[i] < 0 ? 0 : variance * column[unknowns[i]];
  }
  for (const Index j : undetermined) {
    for (Index i = 0; i < unknowns.count(); ++i)
      result(i, j) = result(j, i) = i == j ? infinity<Scalar> : unknowns[i] == held ? 0 : not_a_number<Scalar>;
  }
  return {};
}

}  // namespace detail
}  // namespace residua
