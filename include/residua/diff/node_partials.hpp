#pragma once

#include "residua/core/types.hpp"

namespace residua::detail {

/// The derivatives of a reverse-mode dual number. Its gradient is `multiple` times that of one node of a recorded
/// graph, whose first nodes are the variables.
///
/// Functions of one argument and arithmetic with constants only change the multiple, so most operations record nothing.
/// Only where the gradients of two different nodes are added does `recorder->record(a, b)` make a new node for the sum.
template <class Value, class Recorder>
class NodePartials {
 public:
  NodePartials() = default;
  NodePartials(Recorder* recorder, int its_node, const Value& its_multiple)
      : multiple(its_multiple), node(its_node), recorder_(recorder) {}

  // Copied member by member, for the reason given in Dual.
  NodePartials(const NodePartials& other) : NodePartials(other.recorder_, other.node, other.multiple) {}
  NodePartials& operator=(const NodePartials& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    multiple = other.multiple;
    node = other.node;
    recorder_ = other.recorder_;
    return *this;
  }

  [[nodiscard]] bool is_zero() const { return recorder_ == nullptr; }

  /// Applies a linear function to the gradient.
  template <class Linear>
  [[nodiscard]] NodePartials map(Linear function) const {
    return is_zero() ? *this : NodePartials(recorder_, node, function(multiple));
  }

  friend NodePartials operator+(const NodePartials& a, const NodePartials& b) { return a.plus(b); }

  Value multiple = 0;
  int node = 0;

 private:
  [[nodiscard]] NodePartials plus(const NodePartials& b) const {
    if (is_zero()) return b;
    if (b.is_zero()) return *this;
    if (node == b.node) return {recorder_, node, multiple + b.multiple};
    return {recorder_, recorder_->record(*this, b), 1};
  }

  Recorder* recorder_ = nullptr;  ///< null for a constant
};

/// An adjoint times the weight of an edge, in the reverse sweep. It is zero for a zero adjoint even if the weight is
/// not finite, so that the side of a `select` that was not chosen cannot spoil the gradient.
struct AdjointProduct {
  template <class V>
  V operator()(V adjoint, V multiple) const {
    return select(adjoint == 0, 0, adjoint * multiple);
  }
};

}  // namespace residua::detail
