#pragma once

#include <functional>

#include "residua/diff/trace/symbol.hpp"

namespace residua::detail {

/// outer(inner(a, b), c) in one sweep, which spares storing and loading the inner result.
template <class Outer, class Inner>
struct Folded {
  template <class V>
  V operator()(V a, V b, V c) const {
    if constexpr (std::same_as<Outer, std::plus<>>) return multiply_add(a, b, c);
    else return Outer()(Inner()(a, b), c);
  }
};

template <class Operation, int Arity, class Node>
bool is_operation(const Node& node) {
  return node.operation == &sweep<decltype(node.constant), Operation, Arity>;
}

/// Takes a / b as a (1 / b) in a trace of arithmetic and exp alone. Anything else may have an edge, at which the last
/// digit of a quotient matters.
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
    node.operation = &sweep<Scalar, std::multiplies<>, 2>;
    node.operands[1] = node.operands[2];
  }
}

/// Folds into a node an operand that nothing else uses, if they are these two operations. `Outer` commutes.
template <class Outer, class Inner, class Scalar>
void fold(Trace<Scalar>& trace, typename Trace<Scalar>::Node& node) {
  for (std::size_t side = 0; side < 2 && is_operation<Outer, 2>(node); ++side) {
    auto& inner = trace[node.operands[side]];
    const int other = node.operands[1 - side];
    if (!is_operation<Inner, 2>(inner) || !inner.varies || inner.uses != 1 || node.operands[side] == other) continue;
    if (other == inner.operands[0] || other == inner.operands[1]) --trace[other].uses;
    node.operation = &sweep<Scalar, Folded<Outer, Inner>, 3>;
    node.operands = {inner.operands[0], inner.operands[1], other};
    inner.uses = 0;
  }
}

/// Leaves fewer sweeps, and counts the uses of each node. One that no output or test needs has none.
template <class Scalar>
void simplify(Trace<Scalar>& trace, const int* outputs, int output_count) {
  multiply_by_inverses(trace);
  for (int k = 0; k < output_count; ++k) ++trace[outputs[k]].uses;
  for (int index = trace.size() - 1; index >= 0; --index) {
    auto& node = trace[index];
    node.uses += node.is_test ? 1 : 0;
    if (node.uses > 0 && node.operation != nullptr) node.each_operand([&](int operand) { ++trace[operand].uses; });
  }
  for (int index = 0; index < trace.size(); ++index) {
    if (trace[index].uses == 0) continue;
    fold<std::multiplies<>, std::multiplies<>>(trace, trace[index]);
    fold<std::multiplies<>, std::minus<>>(trace, trace[index]);
    fold<std::plus<>, std::multiplies<>>(trace, trace[index]);
  }
}

}  // namespace residua::detail
