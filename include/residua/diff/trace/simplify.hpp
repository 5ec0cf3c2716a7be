#pragma once

// Rewrites a Trace so that its replay takes fewer and cheaper loops over the rows.

#include <functional>

#include "residua/diff/trace/symbol.hpp"

namespace residua::detail {

/// outer(inner(a, b), c) in one loop, which saves storing and loading the inner result. A sum is only ever fused
/// with a product.
template <class Outer, class Inner>
struct Fused {
  template <class V>
  V operator()(V a, V b, V c) const {
    if constexpr (std::same_as<Outer, std::plus<>>) return multiply_add(a, b, c);
    else return Outer()(Inner()(a, b), c);
  }
};

template <class Operation, int Arity, class Node>
bool is_operation(const Node& node) {
  return node.operation == &apply_to_rows<decltype(node.constant), Operation, Arity>;
}

/// Replaces a / b by a (1 / b), whose inverse the derivatives need anyway, if the trace has only arithmetic and exp.
/// Any other function may have a jump or an edge of its domain, at which the last digit of a quotient matters.
template <class Scalar>
void multiply_by_inverses(Trace<Scalar>& trace) {
  for (int index = 0; index < trace.size(); ++index) {
    const auto& node = trace[index];
    const bool is_smooth = node.operation == nullptr || is_operation<std::multiplies<>, 2>(node) ||
                           is_operation<std::plus<>, 2>(node) || is_operation<std::minus<>, 2>(node) ||
                           is_operation<std::divides<>, 2>(node) || is_operation<Quotient, 3>(node) ||
                           is_operation<Of_exp, 1>(node);
    if (!is_smooth) return;
  }
  for (int index = 0; index < trace.size(); ++index) {
    auto& node = trace[index];
    if (!is_operation<Quotient, 3>(node)) continue;
    node.operation = &apply_to_rows<Scalar, std::multiplies<>, 2>;
    node.operands[1] = node.operands[2];
  }
}

/// Fuses an `Outer` node with an `Inner` operand that nothing else uses. `Outer` must be commutative.
template <class Outer, class Inner, class Scalar>
void fuse(Trace<Scalar>& trace, typename Trace<Scalar>::Node& node) {
  for (std::size_t side = 0; side < 2 && is_operation<Outer, 2>(node); ++side) {
    auto& inner = trace[node.operands[side]];
    const int other = node.operands[1 - side];
    if (!is_operation<Inner, 2>(inner) || !inner.varies) continue;
    if (inner.uses != 1 || node.operands[side] == other) continue;  // Its result is needed a second time.
    // An operand of both nodes has been counted twice, and is now used once.
    if (other == inner.operands[0] || other == inner.operands[1]) --trace[other].uses;
    node.operation = &apply_to_rows<Scalar, Fused<Outer, Inner>, 3>;
    node.operands = {inner.operands[0], inner.operands[1], other};
    inner.uses = 0;
  }
}

/// Applies these rewrites, and counts the uses of each node. A node that no output or guard needs gets none, and
/// is not replayed.
template <class Scalar>
void simplify(Trace<Scalar>& trace, const int* outputs, int output_count) {
  multiply_by_inverses(trace);
  for (int k = 0; k < output_count; ++k) ++trace[outputs[k]].uses;
  for (int index = trace.size() - 1; index >= 0; --index) {
    auto& node = trace[index];
    node.uses += node.is_guard ? 1 : 0;
    if (node.uses > 0 && node.operation != nullptr) node.each_operand([&](int operand) { ++trace[operand].uses; });
  }
  for (int index = 0; index < trace.size(); ++index) {
    if (trace[index].uses == 0) continue;
    fuse<std::multiplies<>, std::multiplies<>>(trace, trace[index]);
    fuse<std::multiplies<>, std::minus<>>(trace, trace[index]);
    fuse<std::plus<>, std::multiplies<>>(trace, trace[index]);
  }
}

}  // namespace residua::detail
