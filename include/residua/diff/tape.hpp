#pragma once

#include <algorithm>
#include <utility>

#include "residua/core/scratch.hpp"
#include "residua/diff/node_partials.hpp"

namespace residua::detail {

/// Reverse-mode differentiation, for parameters that are many or counted at run time: a gradient costs a few times the
/// value, however long it is. The first nodes are the variables; each later one is a weighted sum of two earlier ones.
///
/// Successive evaluations mostly record the same nodes with other weights. Up to `Run` of them are therefore unwound
/// together, a node at a time, in loops that neither look up an index nor wait for an earlier result.
template <class Value, int Run>
class Tape {
  using Scalar = typename Value::Scalar;

 public:
  using Partials = NodePartials<Value, Tape>;

  explicit Tape(Index variables)
      : variables_(static_cast<int>(variables)), nodes_(variables + 4), is_reached_(variables) {}

  Partials variable(Index j) { return {this, static_cast<int>(j), 1}; }

  /// Ends an evaluation. By the time `flush` returns, its derivative by variable j is at `to + j * stride`. Those of
  /// successive evaluations go side by side. With a stride of 0 they are not wanted.
  void close(const Partials& result, Scalar* to, Index stride) {
    const Shape shape{std::exchange(size_, 0), result.is_zero() ? -1 : result.node};
    if (stride == 0) return;
    if (slot_ == 0 || !continues(shape)) [[unlikely]]
      begin_run(shape, to, stride);
    results_[slot_] = result.multiple;
    if (++slot_ == Run) flush();
  }

  RESIDUA_KERNEL void flush() {
    const int count = std::exchange(slot_, 0);
    if (count == 0) return;
    is_reached_.reserve(variables_ + shape_.size, 0);
    std::fill_n(is_reached_.data(), variables_ + shape_.size, false);
    if (shape_.result >= 0) add_to(shape_.result, count, [&](int k) { return results_[k]; });
    for (int index = shape_.size - 1; index >= 0; --index) {
      const Node& node = nodes_[index];
      for (int side = 0; side < 2 && is_reached_[variables_ + index]; ++side) {
        add_to(side == 0 ? node.sources.left : node.sources.right, count,
               [&](int k) { return UsedProduct()(node.adjoints[k], node.multiples[side][k]); });
      }
    }
    for (int j = 0; j < variables_; ++j) {
      if (!is_reached_[j]) add_to(j, count, [](int) { return Value(0); });
    }
  }

 private:
  friend Partials;

  struct Sources {
    int left;
    int right;
    bool operator==(const Sources&) const = default;
  };
  struct Node {
    Value multiples[2][Run];
    Value adjoints[Run];
    Sources sources;  ///< in this run
    Sources latest;   ///< in the latest evaluation
  };
  struct Shape {
    int size;
    int result;
    bool operator==(const Shape&) const = default;
  };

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

  [[nodiscard]] bool continues(Shape shape) const {
    return shape == shape_ && std::all_of(nodes_.data(), nodes_.data() + shape.size,
                                          [](const Node& node) { return node.sources == node.latest; });
  }

  /// Unwinds the earlier evaluations, and makes the latest the first of a run.
  RESIDUA_OUTLINE void begin_run(Shape shape, Scalar* to, Index stride) {
    const int slot = slot_;
    flush();
    for (int index = 0; index < shape.size; ++index) {
      Node& node = nodes_[index];
      node.sources = node.latest;
      for (int side = 0; side < 2 && slot > 0; ++side) node.multiples[side][0] = node.multiples[side][slot];
    }
    shape_ = shape;
    to_ = to;
    stride_ = stride;
  }

  /// The adjoints of a variable are the output itself.
  template <class Term>
  void add_to(int node, int count, Term term) {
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
  Shape shape_{};
  Scalar* to_ = nullptr;
  Index stride_ = 0;
  Value results_[Run];
  Scratch<Node, 16> nodes_;
  Scratch<bool, 4 * stack_parameters> is_reached_;
};

}  // namespace residua::detail
