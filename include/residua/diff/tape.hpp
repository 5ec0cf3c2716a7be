#pragma once

#include <algorithm>
#include <utility>

#include "residua/core/scratch.hpp"
#include "residua/diff/node_partials.hpp"

namespace residua::detail {

/// A tape for reverse-mode differentiation, used where the parameters are many or counted at run time. A gradient costs
/// a few times as much as the value, however long it is.
///
/// An evaluation of the model records a graph. Its first nodes are the variables, and the gradient of each later node
/// is a weighted sum of those of two earlier ones. The reverse sweep then passes the adjoint of each node, which is the
/// derivative of the result by that node, back to its two sources.
///
/// Successive evaluations mostly record the same graph with other weights. Up to `Run` of them form a *run*, which is
/// swept together, a node at a time. The inner loops then look up no index and wait for no earlier result.
template <class Value, int Run>
class Tape {
  using Scalar = typename Value::Scalar;

 public:
  using Partials = NodePartials<Value, Tape>;

  explicit Tape(Index variables)
      : variables_(static_cast<int>(variables)), nodes_(variables + spare_nodes), is_reached_(variables) {}

  /// The derivatives with which variable j starts.
  Partials variable(Index j) { return {this, static_cast<int>(j), 1}; }

  /// Ends an evaluation. Once `flush` has been called, the derivative of its result by variable j is at
  /// `to + j * stride`. The `to` of successive evaluations must be adjacent. A stride of 0 discards the derivatives.
  void close(const Partials& result, Scalar* to, Index stride) {
    const GraphShape shape{std::exchange(size_, 0), result.is_zero() ? -1 : result.node};
    if (stride == 0) return;
    if (slot_ == 0 || !has_graph_of_run(shape)) [[unlikely]]
      begin_run(shape, to, stride);
    results_[slot_] = result.multiple;
    if (++slot_ == Run) flush();
  }

  /// Does the reverse sweep of the evaluations in the run, and writes their derivatives.
  RESIDUA_KERNEL void flush() {
    const int count = std::exchange(slot_, 0);
    if (count == 0) return;
    is_reached_.reserve(variables_ + shape_.size, 0);
    std::fill_n(is_reached_.data(), variables_ + shape_.size, false);
    if (shape_.result >= 0) add_to_adjoints(shape_.result, count, [&](int k) { return results_[k]; });
    for (int index = shape_.size - 1; index >= 0; --index) {
      const Node& node = nodes_[index];
      for (int side = 0; side < 2 && is_reached_[variables_ + index]; ++side) {
        add_to_adjoints(side == 0 ? node.sources.left : node.sources.right, count,
                        [&](int k) { return AdjointProduct()(node.adjoints[k], node.multiples[side][k]); });
      }
    }
    for (int j = 0; j < variables_; ++j) {
      if (!is_reached_[j]) add_to_adjoints(j, count, [](int) { return Value(0); });
    }
  }

 private:
  friend Partials;

  /// The tape starts with room for a node for each variable and these few more, which suits a sum of terms. It doubles
  /// when that runs out.
  static constexpr int spare_nodes = 4;
  /// Up to this many nodes stay on the stack. Each holds the weights of a whole run, which is more than a kilobyte.
  static constexpr int inline_nodes = 16;

  struct Sources {
    int left;
    int right;
    bool operator==(const Sources&) const = default;
  };
  struct Node {
    Value multiples[2][Run];  ///< the weights of the two sources, in each evaluation
    Value adjoints[Run];
    Sources sources;  ///< in the evaluations of this run
    Sources latest;   ///< in the latest evaluation
  };
  struct GraphShape {
    int size;    ///< the number of nodes, not counting the variables
    int result;  ///< the node of the result, or -1 for a constant
    bool operator==(const GraphShape&) const = default;
  };

  /// Adds a node for the sum of two gradients, and returns its number.
  int record(const Partials& a, const Partials& b) {
    const int index = size_++;
    if (index == nodes_.capacity()) [[unlikely]]
      nodes_.reserve(2 * Index{index}, index);
    Node& node = nodes_[index];
    const int slot = slot_;
    node.latest = {a.node, b.node};
    node.multiples[0][slot] = a.multiple;
    node.multiples[1][slot] = b.multiple;
    return variables_ + index;
  }

  /// Whether the latest evaluation has recorded the same graph as the earlier ones of the run.
  [[nodiscard]] bool has_graph_of_run(GraphShape shape) const {
    return shape == shape_ && std::all_of(nodes_.data(), nodes_.data() + shape.size,
                                          [](const Node& node) { return node.sources == node.latest; });
  }

  /// Sweeps the earlier evaluations, and makes the latest the first of a new run.
  RESIDUA_OUTLINE void begin_run(GraphShape shape, Scalar* to, Index stride) {
    const int slot = slot_;
    flush();
    for (int index = 0; index < shape.size; ++index) {
      Node& node = nodes_[index];
      node.sources = node.latest;
      for (int side = 0; side < 2 && Run > 1 && slot > 0; ++side) node.multiples[side][0] = node.multiples[side][slot];
    }
    shape_ = shape;
    to_ = to;
    stride_ = stride;
  }

  /// Adds term(k) to the adjoint of a node in each evaluation k. The adjoints of the variables are the derivatives that
  /// are wanted, so they are summed straight into the output. The first term is stored, so that nothing needs clearing.
  template <class Term>
  void add_to_adjoints(int node, int count, Term term) {
    Scalar* to =
        node < variables_ ? to_ + node * stride_ : reinterpret_cast<Scalar*>(nodes_[node - variables_].adjoints);
    if (std::exchange(is_reached_[node], true)) {
      for (int k = 0; k < count; ++k) (Value::load(to + k * Value::width) + term(k)).store(to + k * Value::width);
    } else {
      for (int k = 0; k < count; ++k) term(k).store(to + k * Value::width);
    }
  }

  int variables_;
  int size_ = 0;  ///< nodes of the evaluation in progress, not counting the variables
  int slot_ = 0;  ///< its place in the run
  GraphShape shape_{};
  Scalar* to_ = nullptr;
  Index stride_ = 0;
  Value results_[Run];  ///< the multiple of its node that the result of each evaluation is
  Scratch<Node, inline_nodes> nodes_;
  Scratch<bool, 4 * stack_parameters> is_reached_;  ///< whether the sweep has written the adjoints of a node
};

}  // namespace residua::detail
