#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/parallel.hpp"
#include "residua/sparse/factor/pattern.hpp"
#include "residua/sparse/layout.hpp"

namespace residua::detail {

/// The normal equations of a sparse problem. Each batch of residuals is added straight into J'J and J'r, so J is
/// never stored. A vector x holds the stored numbers of all blocks, whereas a step and the gradient hold the
/// unknowns of the nodes.
template <class Scalar>
class BlockNormalEquations {
  using Vec = Vector<Scalar>;
  using Workspace = typename ResidualGroup<Scalar>::Workspace;

 public:
  BlockNormalEquations(const Graph<Scalar>& its_graph, int threads)
      : graph(its_graph), layout(graph), matrix(pattern()), gradient(matrix.unknowns()), threads_(threads) {
    for (const ResidualGroup<Scalar>& group : graph.groups) {
      places_.emplace_back();
      for (const auto& product : group.products) places_.back().push_back(places_of(group, product));
    }
  }

  const Graph<Scalar>& graph;
  const Layout layout;
  BlockMatrix<Scalar> matrix;  ///< J'J
  Vec gradient;                ///< J'r
  Vec diagonal;                ///< of J'J
  int threads_used = 1;

  Scalar cost(const Vec& x) { return evaluate(x, false); }

  /// Fills in the equations at x, and returns the cost there, or NaN if a derivative is not finite.
  Scalar linearise(const Vec& x) {
    std::fill(matrix.values.begin(), matrix.values.end(), Scalar(0));
    gradient.setZero();
    const Scalar total = evaluate(x, true);
    diagonal = matrix.diagonal();
    return all_finite(diagonal.data(), diagonal.size()) ? total : not_a_number<Scalar>;
  }

  /// The diagonal D'D that the damping is relative to, which is that of J'J. A zero column of J has no gradient either,
  /// so any positive number serves for it.
  [[nodiscard]] Vec scale() const { return (diagonal.array() > 0).select(diagonal, 1); }

  /// The same with each entry raised toward its `earlier` value, as MINPACK does, but no higher than the largest entry
  /// of its block. An unknown whose column has become tiny beside the others of its block, as that of y does for the
  /// distance |(x, y)| near y = 0, would otherwise take steps that no damping shortens.
  [[nodiscard]] Vec scale_within_blocks(const Vec& earlier) const {
    Vec result = scale();
    for (int node = 0; node < matrix.count(); ++node) {
      const Index first = matrix.first_unknown[node], end = first + matrix.size(node);
      const Scalar largest = *std::max_element(diagonal.data() + first, diagonal.data() + end);
      for (Index j = first; j < end; ++j) result[j] = std::max(result[j], std::min(earlier[j], largest));
    }
    return result;
  }

  /// Moves each node of x by its part of the step, and writes it to `to`. The other blocks of `to` are left
  /// as they are.
  void retract(const Vec& x, const Vec& step, Vec& to) const {
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const Index first = array.offset + block * array.stored;
      array.retract(&x[first], &step[matrix.first_unknown[node]], &to[first]);
    });
  }

  /// How much |r| can change when each parameter is rounded. On a curved manifold the unknowns do not correspond to
  /// stored numbers, so the largest number of the block sets the rounding of them all.
  [[nodiscard]] Scalar residual_noise(const Vec& x) const {
    Scalar squares = 0;
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const auto point = x.segment(array.offset + block * array.stored, array.stored);
      const Scalar largest = array.stored > array.dimension ? point.cwiseAbs().maxCoeff() : 0;
      for (int j = 0; j < array.dimension; ++j) {
        const Scalar rounding = epsilon<Scalar> * std::max(std::abs(point[j]), largest);
        squares += diagonal[matrix.first_unknown[node] + j] * rounding * rounding;
      }
    });
    return std::sqrt(squares);
  }

  /// For each unknown, the largest magnitude among the numbers of its block.
  [[nodiscard]] Vec magnitudes(const Vec& x) const {
    Vec result(matrix.unknowns());
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const auto point = x.segment(array.offset + block * array.stored, array.stored);
      result.segment(matrix.first_unknown[node], array.dimension).setConstant(point.cwiseAbs().maxCoeff());
    });
    return result;
  }

  /// Names the first residual whose values or derivatives at x are not finite or too large to square. Failing that, it
  /// names the first whose square is too near underflow or overflow to keep its digits. It is empty if there is none.
  [[nodiscard]] Cause fault_at(const Vec& x) const {
    Cause badly_scaled;
    for (Index g = 0; g < graph.groups.count(); ++g) {
      const ResidualGroup<Scalar>& group = graph.groups[g];
      const auto slot_count = static_cast<int>(group.selections.count());
      Workspace space(group);
      for (Index residual = 0; residual < group.count; ++residual) {
        const Index i = residual % block_rows;
        if (i == 0) group.evaluate(x.data(), residual / block_rows, true, space);
        for (Index j = group.column_of(slot_count); j < space.rows.columns; ++j) {
          const Scalar value = space.rows(i, j);
          if (!std::isfinite(value * value))
            return Cause::at("residual # of group # is not finite, or too large to square", residual, g);
          if (value != 0 && !badly_scaled && !in_safe_range(value * value))
            badly_scaled = Cause::at("residual # of group # cannot be squared; use other units", residual, g);
        }
        for (int slot = 0; slot < slot_count; ++slot) {
          const bool is_held = layout.node(group.selections[slot], residual) < 0;
          if (is_held) continue;
          for (Index j = group.column_of(slot); j < group.column_of(slot + 1); ++j) {
            if (!std::isfinite(space.rows(i, j) * space.rows(i, j)))
              return Cause::at("a derivative of residual # of group # is not finite, or too large to square", residual,
                               g);
          }
        }
      }
    }
    return badly_scaled;
  }

 private:
  using Product = typename ResidualGroup<Scalar>::Product;

  /// The pattern of J'J, which has a block for each pair of nodes that share a residual.
  [[nodiscard]] BlockPattern pattern() const {
    return BlockPattern(layout.sizes, [&](auto link) {
      for (const ResidualGroup<Scalar>& group : graph.groups) {
        for (const Product& product : group.products) {
          if (!product.is_off_diagonal()) continue;
          for (Index i = 0; i < group.count; ++i) {
            const int a = layout.node(group.selections[product.left], i);
            const int b = layout.node(group.selections[product.right], i);
            if (a >= 0 && b >= 0) link(a, b);
          }
        }
      }
    });
  }

  /// For each residual of a group, the place in the gradient or the matrix to which this product is added.
  [[nodiscard]] List<Index> places_of(const ResidualGroup<Scalar>& group, const Product& product) const {
    List<Index> places(group.count, no_place);
    for (Index i = 0; i < group.count; ++i) {
      const int a = layout.node(group.selections[product.left], i);
      if (a < 0) continue;
      if (product.is_gradient()) {
        places[i] = matrix.first_unknown[a];
      } else if (const int b = layout.node(group.selections[product.right], i); b >= 0) {
        places[i] = a >= b ? matrix.offsets[matrix.entry(a, b)] : transposed_place(matrix.offsets[matrix.entry(b, a)]);
      }
    }
    return places;
  }

  /// Returns the cost at x and, if asked, adds to the equations. Threads evaluate the batches, which are then added in
  /// order, so the result does not depend on the number of threads.
  Scalar evaluate(const Vec& x, bool with_jacobian) {
    long double total = 0;
    for (Index g = 0; g < graph.groups.count(); ++g) {
      const ResidualGroup<Scalar>& group = graph.groups[g];
      const auto add = [&](Index batch, const Workspace& space) {
        total += space.cost;
        for (Index k = 0; with_jacobian && k < group.products.count(); ++k) {
          const Product& product = group.products[k];
          product.add(space.rows.middle_columns(group.column_of(product.left), 0),
                      space.rows.column(group.column_of(product.right)), &places_[g][k][batch * block_rows],
                      product.is_gradient() ? gradient.data() : matrix.values.data());
        }
      };
      const int used = parallel_for_ordered(
          threads_, group.batches(), [&] { return Workspace(group); },
          [&](Index batch, Workspace& space) { group.evaluate(x.data(), batch, with_jacobian, space); }, add);
      threads_used = std::max(threads_used, used);
    }
    return static_cast<Scalar>(total);
  }

  int threads_;
  List<List<List<Index>>> places_;  ///< by group, product and residual
};

}  // namespace residua::detail
