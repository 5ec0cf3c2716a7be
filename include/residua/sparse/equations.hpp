#pragma once

#include <algorithm>
#include <cmath>

#include "residua/core/parallel.hpp"
#include "residua/sparse/factor/pattern.hpp"
#include "residua/sparse/layout.hpp"

namespace residua::detail {

/// The normal equations of a graph. Each batch of residuals is added straight into J'J and J'r, so J is never stored.
template <class Scalar>
class BlockEquations {
  using Vec = Vector<Scalar>;
  using Workspace = typename Group<Scalar>::Workspace;

 public:
  BlockEquations(const Graph<Scalar>& its_graph, int threads)
      : graph(its_graph), layout(graph), matrix(pattern()), gradient(matrix.unknowns()), threads_(threads) {
    for (const Group<Scalar>& group : graph.groups) {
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

  Scalar cost(const Vec& x) { return pass(x, false); }

  /// Fills the equations at x, and returns the cost there. NaN if a derivative is not finite.
  Scalar linearise(const Vec& x) {
    std::fill(matrix.values.begin(), matrix.values.end(), Scalar(0));
    gradient.setZero();
    const Scalar total = pass(x, true);
    diagonal = matrix.diagonal();
    return all_finite(diagonal.data(), diagonal.size()) ? total : not_a_number<Scalar>;
  }

  /// What the damping is a share of. A column of zeros has no gradient either, so any positive number serves for it.
  [[nodiscard]] Vec scale() const { return (diagonal.array() > 0).select(diagonal, 1); }

  /// The same, raised toward `earlier` as far as the largest entry of each block. An unknown whose column has faded
  /// beside those of its block, as y does in a range near y = 0, would otherwise take steps that no damping shortens.
  [[nodiscard]] Vec scale_within_blocks(const Vec& earlier) const {
    Vec result = scale();
    for (int node = 0; node < matrix.count(); ++node) {
      const Index first = matrix.firsts[node], end = first + matrix.size(node);
      const Scalar largest = *std::max_element(diagonal.data() + first, diagonal.data() + end);
      for (Index j = first; j < end; ++j) result[j] = std::max(result[j], std::min(earlier[j], largest));
    }
    return result;
  }

  void retract(const Vec& x, const Vec& step, Vec& to) const {
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const Index first = array.offset + block * array.stored;
      array.retract(&x[first], &step[matrix.firsts[node]], &to[first]);
    });
  }

  /// How much |r| can change when each parameter is rounded. On a curved manifold a block's largest number counts.
  [[nodiscard]] Scalar residual_noise(const Vec& x) const {
    Scalar squares = 0;
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const auto point = x.segment(array.offset + block * array.stored, array.stored);
      const Scalar largest = array.stored > array.dimension ? point.cwiseAbs().maxCoeff() : 0;
      for (int j = 0; j < array.dimension; ++j) {
        const Scalar rounding = epsilon<Scalar> * std::max(std::abs(point[j]), largest);
        squares += diagonal[matrix.firsts[node] + j] * rounding * rounding;
      }
    });
    return std::sqrt(squares);
  }

  /// For each unknown, the largest magnitude among the numbers of its block.
  [[nodiscard]] Vec magnitudes(const Vec& x) const {
    Vec result(matrix.unknowns());
    layout.each_node(graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      const auto point = x.segment(array.offset + block * array.stored, array.stored);
      result.segment(matrix.firsts[node], array.dimension).setConstant(point.cwiseAbs().maxCoeff());
    });
    return result;
  }

  /// The first residual whose values or derivatives at x are not finite, or have squares out of range.
  [[nodiscard]] Cause fault_at(const Vec& x) const {
    Cause tiny;
    for (Index g = 0; g < graph.groups.count(); ++g) {
      const Group<Scalar>& group = graph.groups[g];
      Workspace space(group);
      for (Index residual = 0; residual < group.count; ++residual) {
        const Index i = residual % block_rows;
        if (i == 0) group.evaluate(x.data(), residual / block_rows, true, space);
        for (auto slot = static_cast<int>(group.choices.count()); slot >= 0; --slot) {
          const bool is_value = slot == group.choices.count();
          if (!is_value && layout.node(group.choices[slot], residual) < 0) continue;
          const Index end = is_value ? space.rows.columns : group.column_of(slot + 1);
          for (Index j = group.column_of(slot); j < end; ++j) {
            const Scalar entry = space.rows(i, j);
            if (!std::isfinite(entry * entry)) {
              return Cause::at(is_value ? "residual # of group # is not finite, or too large to square"
                                        : "a derivative of residual # of group # is not finite, or too large to square",
                               residual, g);
            }
            if (is_value && entry != 0 && !tiny && !in_safe_range(entry * entry))
              tiny = Cause::at("residual # of group # cannot be squared; use other units", residual, g);
          }
        }
      }
    }
    return tiny;
  }

 private:
  using Product = typename Group<Scalar>::Product;

  [[nodiscard]] BlockPattern pattern() const {
    return BlockPattern(layout.sizes, [&](auto link) {
      for (const Group<Scalar>& group : graph.groups) {
        for (const Product& product : group.products) {
          for (Index i = 0; i < group.count && product.right < product.left; ++i) {
            const int a = layout.node(group.choices[product.left], i);
            const int b = layout.node(group.choices[product.right], i);
            if (a >= 0 && b >= 0) link(a, b);
          }
        }
      }
    });
  }

  [[nodiscard]] List<Index> places_of(const Group<Scalar>& group, const Product& product) const {
    List<Index> places(group.count, nowhere);
    for (Index i = 0; i < group.count; ++i) {
      const int a = layout.node(group.choices[product.left], i);
      if (a < 0) continue;
      if (product.right > product.left) {
        places[i] = matrix.firsts[a];
      } else if (const int b = layout.node(group.choices[product.right], i); b >= 0) {
        places[i] = a >= b ? matrix.offsets[matrix.entry(a, b)] : transposed(matrix.offsets[matrix.entry(b, a)]);
      }
    }
    return places;
  }

  Scalar pass(const Vec& x, bool with_jacobian) {
    long double total = 0;
    for (Index g = 0; g < graph.groups.count(); ++g) {
      const Group<Scalar>& group = graph.groups[g];
      const auto add = [&](Index batch, const Workspace& space) {
        total += space.cost;
        for (Index k = 0; with_jacobian && k < group.products.count(); ++k) {
          const Product& product = group.products[k];
          product.add(space.rows.middle_columns(group.column_of(product.left), 0),
                      space.rows.column(group.column_of(product.right)), &places_[g][k][batch * block_rows],
                      product.right > product.left ? gradient.data() : matrix.values.data());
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
