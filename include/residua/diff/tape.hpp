#pragma once

#include "residua/core/scratch.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// Reverse-mode differentiation, for parameters that are many or counted at run time: a gradient costs a few times the
/// value, however long it is. The first nodes are the variables; each later one is a sum of two earlier ones.
template <class Value>
class Tape {
 public:
  /// The derivatives of a dual number, as a multiple of those of one node. Functions of one argument and arithmetic
  /// with constants only change the multiple, so most operations record nothing.
  class Partials {
   public:
    Partials() = default;
    Partials(Tape* tape, int node, const Value& multiple) : multiple_(multiple), tape_(tape), node_(node) {}

    [[nodiscard]] bool is_zero() const { return tape_ == nullptr; }

    template <class Linear>
    [[nodiscard]] Partials map(Linear function) const {
      return {tape_, node_, function(multiple_)};
    }

    friend Partials operator+(const Partials& a, const Partials& b) {
      if (a.is_zero()) return b;
      if (b.is_zero()) return a;
      if (a.node_ == b.node_) return {a.tape_, a.node_, a.multiple_ + b.multiple_};
      return {a.tape_, a.tape_->record(a, b), 1};
    }

   private:
    friend Tape;
    Value multiple_ = 0;
    Tape* tape_ = nullptr;
    int node_ = 0;
  };

  explicit Tape(Index variables) : nodes_(2 * variables), variables_(static_cast<int>(variables)), size_(variables_) {
    for (int j = 0; j < variables_; ++j) nodes_[j].adjoint = 0;
  }

  Partials variable(Index j) { return {this, static_cast<int>(j), 1}; }

  /// Calls `take(j, derivative)` for each variable, and clears the tape for the next evaluation.
  template <class Take>
  void unwind(const Partials& result, Take take) {
    Node* const nodes = nodes_.data();
    const int variables = variables_;
    if (!result.is_zero()) nodes[result.node_].adjoint = result.multiple_;
    for (int k = size_ - 1; k >= variables; --k) {
      const Node node = nodes[k];
      // A term that the result does not use adds nothing, even if its own derivative is not finite.
      const auto unused = node.adjoint == 0;
      nodes[node.left].adjoint += select(unused, 0, node.adjoint * node.left_multiple);
      nodes[node.right].adjoint += select(unused, 0, node.adjoint * node.right_multiple);
    }
    for (int j = 0; j < variables; ++j) {
      take(j, nodes[j].adjoint);
      nodes[j].adjoint = 0;
    }
    size_ = variables;
  }

  /// Public only for the friend of Partials.
  int record(const Partials& a, const Partials& b) {
    const int index = size_++;
    if (index == nodes_.capacity()) [[unlikely]]
      nodes_.reserve(2 * Index{index}, index);
    nodes_[index] = {0, a.multiple_, b.multiple_, a.node_, b.node_};
    return index;
  }

 private:
  struct Node {
    Value adjoint;
    Value left_multiple;
    Value right_multiple;
    int left;
    int right;
  };

  Scratch<Node, 4 * stack_parameters> nodes_;
  int variables_;
  int size_;
};

}  // namespace residua::detail
