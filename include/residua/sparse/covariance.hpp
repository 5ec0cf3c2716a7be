#pragma once

#include <algorithm>
#include <cmath>

#include "residua/sparse/equations.hpp"
#include "residua/sparse/system.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The joint covariance of some blocks, as `SparseProblem::covariance` returns it. Its rows are the entries of the
/// blocks' tangent spaces, in the order in which the blocks were named.
///
/// A held block has zeros. An unknown that the residuals do not determine has an infinite variance and NaN covariances.
template <std::floating_point Scalar>
struct BlockCovariance : Summary {
  Square<Scalar> matrix;  ///< the covariance, which is all NaN if the call was refused

  /// The square roots of the variances.
  [[nodiscard]] Vector<Scalar> standard_errors() const { return matrix.diagonal().cwiseSqrt(); }
};

namespace detail {

/// Computes column j of the inverse of H = J'J, given the factor of H + E with E = diag(damping). That is the column c
/// of (H + E)^-1, corrected to first order in E. Returns false if H does not determine unknown j.
///
/// The variance c[j] of a determined unknown hardly depends on E, whereas that of any other grows as 1 / E. So its
/// relative sensitivity to E, which is c'E c / c[j], tells the two apart without any threshold on a pivot.
template <class Scalar>
bool inverse_column(DampedSystem<Scalar>& system, const Vector<Scalar>& damping, Index j, Vector<Scalar>& column) {
  // Conjugate gradients, where they are used, give ten digits. Much more may be out of their reach.
  constexpr Scalar accuracy = epsilon_to<Scalar>(2, 3);
  // The sensitivity is near 1 for an undetermined unknown. The correction leaves an error of about its square.
  constexpr Scalar most_sensitivity = Scalar(1) / 128;
  column = Vector<Scalar>::Unit(damping.size(), j);
  if (!system.solve(column, accuracy)) return false;
  Vector<Scalar> correction = damping.cwiseProduct(column);
  const bool is_determined = correction.dot(column) <= most_sensitivity * column[j];
  if (!is_determined || !system.solve(correction, accuracy)) return false;
  column += correction;
  return true;
}

/// The variance of a weighted residual. It is 1 if any group states its noise, and is otherwise estimated
/// from the cost.
template <class Scalar>
Scalar noise_variance(const BlockNormalEquations<Scalar>& equations, Scalar cost) {
  Index freedom = -(equations.diagonal.array() > 0).count();
  for (const ResidualGroup<Scalar>& group : equations.graph.groups) {
    if (group.weights.is_absolute) return 1;
    freedom += (group.count - group.weights.dropped) * group.length;
  }
  return freedom > 0 ? 2 * cost / static_cast<Scalar>(freedom) : not_a_number<Scalar>;
}

/// Fills `result`, which must have the right size, with the covariance of the chosen blocks at x, or says
/// why it cannot.
template <class Scalar>
Cause compute_covariance(const Graph<Scalar>& graph, const Vector<Scalar>& x, const List<BlockSelection>& chosen,
                         FactorMemory memory, Square<Scalar>& result) {
  BlockNormalEquations<Scalar> equations(graph, 1);
  const Scalar cost = equations.linearise(x);
  if (!std::isfinite(cost)) return {"the residuals or their derivatives are not finite at this fit's parameters"};
  DampedSystem<Scalar> system(equations.matrix, equations.layout.eliminated, memory, 1);
  Scalar lambda = least_damping<Scalar>;
  if (!system.factor_barely_damped(equations.scale(), lambda)) return {"J'J cannot be factored"};
  const Vector<Scalar> damping = lambda * equations.scale();

  // For each row of the result, its unknown in J'J, or else the reason why it has none.
  constexpr Index held = -1, untouched = -2;
  List<Index> unknowns;
  for (const BlockSelection& selection : chosen) {
    for (const Index block : selection.indices) {
      const int node = equations.layout.node(selection.shape.array, block);
      const Index absent = graph.arrays[selection.shape.array].is_held[block] != 0 ? held : untouched;
      for (int k = 0; k < selection.shape.dimension; ++k)
        unknowns.push_back(node < 0 ? absent : equations.matrix.first_unknown[node] + k);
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
      result(i, j) = result(j, i) = unknowns[i] == held ? 0 : not_a_number<Scalar>;
    result(j, j) = infinity<Scalar>;
  }
  return {};
}

}  // namespace detail
}  // namespace residua
